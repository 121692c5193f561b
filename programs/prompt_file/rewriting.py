"""Writing a prompt file again with other demos and a hint, and with all else as the user saved it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from programs.prompt_file.editing import ROLE, Path, Turn, with_turns, with_values
from programs.prompt_file.file import PromptFile
from programs.prompt_file.jinja import escaped
from programs.prompt_file.nodes import Edit, edited
from programs.prompt_file.shots import MARKS, Asking, Shot, has_an_unclear_end, own_text
from stepdial.models.caching import CLAUDE_MARK, OPENAI_MARK, blocks_of


@dataclass(frozen=True)
class Rewrite:
    """`replies` has a shot's new reply, or None to take the shot out. `added` are new demos, as question and reply."""

    replies: Mapping[Shot, str | None] = field(default_factory=dict)
    added: Sequence[tuple[str, str]] = ()
    hint: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)


def rewritten(file: PromptFile, asking: Asking, rewrite: Rewrite) -> PromptFile:
    # New demos stand where the old ones did.
    home = next((shot.message for shot in rewrite.replies if shot.block), asking.message)
    as_turns = asking.start == 0 and home == asking.message > 0
    turns: list[Turn] = []
    dropped = {shot.message for shot, reply in rewrite.replies.items() if reply is None and not shot.block}
    for index, message in enumerate(file.messages):
        if index == asking.message and as_turns:
            for demo in rewrite.added:
                pairs = zip(("user", "assistant"), map(escaped, demo), strict=True)
                turns += [Turn(index, {ROLE: role, ("content",): text}) for role, text in pairs]
        if not dropped & {index, index + 1}:
            text = _new_text(file, index, asking, rewrite, rewrite.added if index == home and not as_turns else ())
            turns.append(Turn(index, {} if text == own_text(message) else {_text_path(message): text}))
    for index in sorted(set(range(len(file.messages))) - {turn.source for turn in turns}):
        _hand_on_mark(file, index, turns)
    return with_turns(file, turns, rewrite.settings)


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
            role = {ROLE: values[ROLE]} if ROLE in values else {}
            turns[heirs[-1]] = Turn(source, {**role, ("content",): [*blocks[:-1], blocks[-1] | mark]})


def _new_text(file: PromptFile, index: int, asking: Asking, rewrite: Rewrite, added: Sequence[tuple[str, str]]) -> str:
    text, shots = own_text(file.messages[index]), [shot for shot in rewrite.replies if shot.message == index]
    edits: list[Edit] = []
    for shot in shots:
        if (reply := rewrite.replies[shot]) is None and shot.block:
            start, end = shot.block
            edits.append((start, len(text) - len(text[end:].lstrip("\n")), ""))
        elif reply is not None and reply != shot.reply:
            edits.append((*shot.reply_span, escaped(reply)))
    inserted: dict[int, str] = {}
    first = min((shot.block[0] for shot in shots if shot.block), default=asking.start)
    told = next((at for at, m in enumerate(file.messages) if m["role"] in ("system", "developer")), asking.message)
    if rewrite.hint and index == told == asking.message:
        inserted[first] = f"{escaped(rewrite.hint)}\n\n"
    elif rewrite.hint and index == told:
        text = text.rstrip("\n") + f"\n\n{escaped(rewrite.hint)}" + text[len(text.rstrip("\n")) :]
    if added:
        inserted[first] = inserted.get(first, "") + _blocks(added, own_text(file.messages[index]), shots)
    return edited(text, [*edits, *((at, at, new) for at, new in inserted.items())])


def _blocks(added: Sequence[tuple[str, str]], text: str, old: Sequence[Shot]) -> str:
    """New demos for the inside of a text, with the heading, the spacing and the rule of the `old` ones there."""
    before = gap = between = after = ""
    ending = "\n\n"
    if old and (first := old[0].block) and (last := old[-1].block):
        asked, reply, rest = old[0].asked_span, old[0].reply_span, text[last[1] :]
        before, between, after = text[first[0] : asked[0]], text[asked[1] : reply[0]], text[reply[1] : first[1]]
        gap = text[asked[0] + len(text[slice(*asked)].rstrip()) : asked[1]]
        ending = rest.removesuffix(rest.lstrip("\n"))
    # What stands between an old question and its reply is a mark already.
    needs_marks = not between and any(has_an_unclear_end(reply) for _, reply in added)
    opens, turns, closes = MARKS if needs_marks else ("", between, "")
    blocks = []
    for number, (question, answer) in enumerate(added, 1):
        space = gap or ("" if question[-1:].isspace() else " " if question.endswith(":") else "\n")
        heading = re.sub(r"\d+", str(number), before, count=1)
        blocks.append(f"{heading}{opens}{escaped(question)}{space}{turns}{escaped(answer)}{closes}{after}")
    return "\n\n".join(blocks) + ending


def _text_path(message: Mapping[str, Any]) -> Path:
    if isinstance(content := message["content"], str):
        return ("content",)
    return ("content", max(at for at, part in enumerate(content) if "text" in part), "text")
