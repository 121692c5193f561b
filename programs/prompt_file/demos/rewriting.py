"""Writing a prompt file again with other demos and a hint, and with all else as the user saved it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from programs.prompt_file.demos.asking import Asking
from programs.prompt_file.demos.block_writing import NewDemo, with_blocks
from programs.prompt_file.demos.cues import without_cues
from programs.prompt_file.demos.shots import Shot, asking_in, shots_in, texts_of
from programs.prompt_file.demos.tool_calls import as_arguments, copy_of, is_result, parts_of
from programs.prompt_file.editing import ROLE, Path, Turn, with_turns, with_values
from programs.prompt_file.file import PromptFile
from programs.prompt_file.jinja import escaped, rendered
from programs.prompt_file.nodes import edited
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
        texts = _new_texts(file, index, asking, replace(rewrite, added=()) if as_turns else rewrite)
        if texts != texts_of(message):
            if not any(texts) and index > asking.message:
                continue  # The reply was begun with a cue alone.
            values |= _with_texts(with_values(message, values), texts)
        turn = Turn(index, values)
        turns.append(_with_content(turn, with_values(message, values)["content"]) if ("content",) in values else turn)
    moved: list[Any] = []
    if first and first.rules and rewrite.replies[first] is None:
        moved = _hand_on_rules(file, first, turns)
    for index, message in enumerate(file.messages):
        kept = (with_values(message, values) for source, values in turns if source == index and ROLE not in values)
        if not any(_marks(parts_of(each)) for each in kept):
            _hand_on_mark(file, index, turns, moved)
    return with_turns(file, turns, rewrite.settings)


def _hand_on_rules(file: PromptFile, first: Shot, turns: list[Turn]) -> list[Any]:
    """The rules of a demo that is taken out go to the turn in its place. Returns the parts that move whole."""
    at, rules, moved = first.turns[0], first.rules, []
    for part in parts_of(file.messages[at]):
        if (text := rendered(part.get("text", ""), {})) and rules.startswith(text):
            rules = rules.removeprefix(text)
            moved.append(part)
    message = with_values(file.messages[turns[at].source], turns[at].values)
    opening, *rest = texts_of(message)
    message = with_values(message, _with_texts(message, [escaped(rules) + opening, *rest]))
    turns[at] = _with_content(turns[at], [*moved, *blocks_of(message)] if moved else message["content"])
    return moved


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


def _with_content(turn: Turn, content: Any) -> Turn:
    """One change, where there would be others inside it."""
    others = {path: value for path, value in turn.values.items() if path[0] != "content"}
    return Turn(turn.source, {**others, ("content",): content})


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


def _hand_on_mark(file: PromptFile, dropped: int, turns: list[Turn], moved: Sequence[Any]) -> None:
    """The cache mark of a demo that is taken out goes to the last new one, the one before it or the system message."""
    message = file.messages[dropped]
    mark = _marks([part for part in parts_of(message) if part not in moved])
    roles = (message["role"], "system", "developer")
    heirs = [
        at
        for at, (source, values) in enumerate(turns)
        if values.get(ROLE, source < dropped and file.messages[source]["role"]) in roles
    ]
    if mark and heirs:
        source, values = turns[heirs[-1]]
        if blocks := blocks_of(with_values(file.messages[source], values)):
            turns[heirs[-1]] = _with_content(turns[heirs[-1]], [*blocks[:-1], blocks[-1] | mark])


def _marks(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: part[key] for part in parts for key in (CLAUDE_MARK, OPENAI_MARK) if key in part}


def _new_texts(file: PromptFile, index: int, asking: Asking, rewrite: Rewrite) -> list[str]:
    texts = texts_of(file.messages[index])
    replies = {shot: reply for shot, reply in rewrite.replies.items() if shot.message == index and not shot.call}
    told = next((at for at, m in enumerate(file.messages) if m["role"] in ("system", "developer")), asking.message)
    # In the message that asks, the hint goes ahead of the demos and the question.
    hint = rewrite.hint if index == told == asking.message else ""
    if parts := sorted({shot.part for shot in replies if shot.block}):
        for part in parts:
            own = {shot: reply for shot, reply in replies.items() if shot.part == part}
            texts[part] = with_blocks(texts[part], own, *((rewrite.added, hint) if part == parts[0] else ((), "")))
    elif index == asking.message:
        demos = () if rewrite.replies else (_as_a_block(*demo) for demo in rewrite.added)
        lead = "".join(f"{escaped(each)}\n\n" for each in (hint, *demos) if each)
        texts[asking.part] = edited(texts[asking.part], [(asking.start, asking.start, lead)])
    elif replies and (reply := next(iter(replies.values()))) not in (None, next(iter(replies)).reply):
        texts[-1] = escaped(str(reply))
    if rewrite.hint and index == told != asking.message:
        end = len(texts[-1].rstrip("\n"))
        texts[-1] = edited(texts[-1], [(end, end, f"\n\n{escaped(rewrite.hint)}")])
    if rewrite.keeps_cues:
        return texts
    bare = list(map(without_cues, texts))
    return bare if any(bare) or index > asking.message else texts


def _as_a_block(asked: str, reply: str) -> str:
    return asked + ("" if asked[-1:].isspace() else " " if asked.endswith(":") else "\n") + reply


def _with_texts(message: Mapping[str, Any], texts: Sequence[str]) -> dict[Path, Any]:
    """The changes that give the message these texts. No API takes an empty part, so its mark goes to the one before."""
    if isinstance(message["content"], str):
        return {("content",): texts[0]}
    places = [at for at, part in enumerate(message["content"]) if "text" in part]
    values: dict[Path, Any] = {("content", at, "text"): text for at, text in zip(places, texts, strict=False)}
    if all(map(str.strip, texts)) or not any(map(str.strip, texts)):
        return values
    kept: list[dict[str, Any]] = []
    for part in with_values(message, values)["content"]:
        if "text" not in part or part["text"].strip():
            kept.append(part)
        elif kept:
            kept[-1] |= _marks([part])
    return {("content",): kept}
