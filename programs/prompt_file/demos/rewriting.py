"""Writing a prompt file again with other demos and a hint, and with all else as the user saved it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from programs.prompt_file.demos.asking import Asking
from programs.prompt_file.demos.block_writing import NewDemo, with_blocks
from programs.prompt_file.demos.cues import without_cues
from programs.prompt_file.demos.shots import Shot, asking_in, own_text, shots_in
from programs.prompt_file.demos.tool_calls import as_arguments, copy_of, is_result, parts_of
from programs.prompt_file.editing import ROLE, Path, Turn, with_turns, with_values
from programs.prompt_file.file import PromptFile
from programs.prompt_file.jinja import escaped
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.caching import CLAUDE_MARK, OPENAI_MARK, blocks_of

_PARAGRAPH_BREAK = re.compile(r"\n(?:\s*\n|[-=#*_]{3,}[ \t]*\n)+")


@dataclass(frozen=True)
class Rewrite:
    """`replies` has a shot's new reply, or None to take the shot out. `added` are new demos, as question and reply.

    Unless it `keeps_cues`, each bare "Let's think step by step" is taken out.
    """

    replies: Mapping[Shot, str | None] = field(default_factory=dict)
    added: Sequence[NewDemo] = ()
    hint: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    keeps_cues: bool = True


def rewritten(file: PromptFile, asking: Asking, rewrite: Rewrite) -> PromptFile:
    new = _rewritten(file, asking, rewrite)
    compact = [(asked, _PARAGRAPH_BREAK.sub("\n", reply)) for asked, reply in rewrite.added]
    if compact == [*rewrite.added] or _reads_back(new, rewrite.added):
        return new
    # Inside a text, a blank line in these replies would pass for the end of a demo.
    return _rewritten(file, asking, replace(rewrite, added=compact))


def _reads_back(file: PromptFile, added: Sequence[NewDemo]) -> bool:
    try:
        shots = shots_in(file, asking_in(file))
    except BadInput:
        return False
    return any(not shot.block for shot in shots) or all(any(reply in s.reply for s in shots) for _, reply in added)


def _rewritten(file: PromptFile, asking: Asking, rewrite: Rewrite) -> PromptFile:
    first = next(iter(rewrite.replies), None)
    as_turns = not first.block if first else asking.start == 0 and asking.message > 0
    # New calls go first, as nothing may come between an old call and its result.
    home = first.turns[0] if first and first.call else asking.message
    turns: list[Turn] = []
    for index, message in enumerate(file.messages):
        if index == home and as_turns:
            turns += _new_turns(file, asking, rewrite.added, first)
        if (values := _kept(message, index, rewrite)) is None:
            continue
        text = _new_text(file, index, asking, replace(rewrite, added=()) if as_turns else rewrite)
        if text != own_text(message):
            if not text and index > asking.message:
                continue  # The reply was begun with a cue alone.
            values[_text_path(with_values(message, values))] = text
        turns.append(Turn(index, _whole_content(message, values)))
    if first and first.rules and turns[0].source > 0:
        turns[0] = _with_rules(file, turns[0], first.rules)
    for index in sorted(set(range(len(file.messages))) - {turn.source for turn in turns}):
        _hand_on_mark(file, index, turns)
    return with_turns(file, turns, rewrite.settings)


def _with_rules(file: PromptFile, turn: Turn, rules: str) -> Turn:
    """The turn that has become the first, with the rules that stood in the old one."""
    source = file.messages[turn.source]
    message = with_values(source, turn.values)
    values = {**turn.values, _text_path(message): f"{escaped(rules)}\n\n{own_text(message)}"}
    return Turn(turn.source, _whole_content(source, values))


def _kept(message: Mapping[str, Any], index: int, rewrite: Rewrite) -> dict[Path, Any] | None:
    """The message's new arguments or remaining parts, or None if it goes with a demo.

    In Anthropic's API, one message may hold the result of a demo's call and the next question.
    """
    values: dict[Path, Any] = {}
    parts = parts_of(message)
    for shot, reply in rewrite.replies.items():
        if reply is None and index in shot.turns:
            drops_result = index > shot.message
            parts = [
                part for part in parts if is_result(part) != drops_result and any(map(is_result, parts_of(message)))
            ]
            if not parts:
                return None
            values[("content",)] = parts
        elif shot.call and index == shot.message and reply not in (None, shot.reply):
            values[shot.call.path] = as_arguments(shot.call, str(reply))
    return values


def _whole_content(message: Mapping[str, Any], values: dict[Path, Any]) -> dict[Path, Any]:
    """One change, where there would be another inside it."""
    return {("content",): with_values(message, values)["content"]} if ("content",) in values else values


def _new_turns(file: PromptFile, asking: Asking, added: Sequence[NewDemo], like: Shot | None) -> Iterator[Turn]:
    for number, (asked, reply) in enumerate(added):
        yield Turn(asking.message, {ROLE: "user", ("content",): escaped(asked)})
        if not (like and like.call):
            yield Turn(asking.message, {ROLE: "assistant", ("content",): escaped(reply)})
            continue
        # Mistral takes no other id than nine letters and digits.
        new_id = digest([number, asked])[:9]
        for index in like.turns[1:]:
            copy = copy_of(file.messages[index], like.call, new_id, reply)
            changed = {(key,): value for key, value in copy.items() if value != file.messages[index][key]}
            yield Turn(index, {ROLE: copy["role"], **changed})


def _hand_on_mark(file: PromptFile, dropped: int, turns: list[Turn]) -> None:
    """The cache mark of a demo that is taken out goes to the last new one, the one before it or the system message."""
    message = file.messages[dropped]
    mark = {key: block[key] for block in blocks_of(message) for key in (CLAUDE_MARK, OPENAI_MARK) if key in block}
    roles = (message["role"], "system", "developer")
    heirs = [
        at
        for at, (source, values) in enumerate(turns)
        if values.get(ROLE, source < dropped and file.messages[source]["role"]) in roles
    ]
    if mark and heirs:
        source, values = turns[heirs[-1]]
        if blocks := blocks_of(with_values(file.messages[source], values)):
            others = {path: value for path, value in values.items() if path[0] != "content"}
            turns[heirs[-1]] = Turn(source, {**others, ("content",): [*blocks[:-1], blocks[-1] | mark]})


def _new_text(file: PromptFile, index: int, asking: Asking, rewrite: Rewrite) -> str:
    text = own_text(file.messages[index])
    replies = {shot: reply for shot, reply in rewrite.replies.items() if shot.message == index and not shot.call}
    told = next((at for at, m in enumerate(file.messages) if m["role"] in ("system", "developer")), asking.message)
    # In the message that asks, the hint goes ahead of the demos and the question.
    hint = rewrite.hint if index == told == asking.message else ""
    if any(shot.block for shot in replies):
        text = with_blocks(text, replies, rewrite.added, hint)
    elif index == asking.message:
        demos = () if rewrite.replies else (_as_a_block(*demo) for demo in rewrite.added)
        lead = "".join(f"{escaped(each)}\n\n" for each in (hint, *demos) if each)
        text = text[: asking.start] + lead + text[asking.start :]
    elif replies and (reply := next(iter(replies.values()))) not in (None, next(iter(replies)).reply):
        text = escaped(str(reply))
    if rewrite.hint and index == told != asking.message:
        text = text.rstrip("\n") + f"\n\n{escaped(rewrite.hint)}" + text[len(text.rstrip("\n")) :]
    if rewrite.keeps_cues:
        return text
    return without_cues(text) or ("" if index > asking.message else text)


def _as_a_block(asked: str, reply: str) -> str:
    return asked + ("" if asked[-1:].isspace() else " " if asked.endswith(":") else "\n") + reply


def _text_path(message: Mapping[str, Any]) -> Path:
    if isinstance(content := message["content"], str):
        return ("content",)
    return ("content", max(at for at, part in enumerate(content) if "text" in part), "text")
