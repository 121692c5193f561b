"""Writing a prompt file again with other demos and a hint, and with all else as the user saved it."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import yaml

from programs.prompt_file.file import PromptFile
from programs.prompt_file.jinja import escaped
from programs.prompt_file.nodes import Edit, Node, edited, json_nodes, separator, written_as, yaml_nodes
from programs.prompt_file.shots import MARKS, Asking, Shot, has_an_unclear_end, own_text
from stepdial.errors import BadInput
from stepdial.models.caching import CLAUDE_MARK, OPENAI_MARK, blocks_of

Path = tuple[Any, ...]
_ROLE: Path = ("role",)


@dataclass(frozen=True)
class Rewrite:
    """`replies` has a shot's new reply, or None to take the shot out. `added` are new demos, as question and reply."""

    replies: Mapping[Shot, str | None] = field(default_factory=dict)
    added: Sequence[tuple[str, str]] = ()
    hint: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)


class _Turn(NamedTuple):
    """A copy of the file's message number `source`, with new values at these paths."""

    source: int
    values: Mapping[Path, Any]


def rewritten(file: PromptFile, asking: Asking, rewrite: Rewrite) -> PromptFile:
    # New demos stand where the old ones did.
    home = next((shot.message for shot in rewrite.replies if shot.block), asking.message)
    as_turns = asking.start == 0 and home == asking.message > 0
    turns: list[_Turn] = []
    dropped = {shot.message for shot, reply in rewrite.replies.items() if reply is None and not shot.block}
    for index, message in enumerate(file.messages):
        if index == asking.message and as_turns:
            for demo in rewrite.added:
                pairs = zip(("user", "assistant"), map(escaped, demo), strict=True)
                turns += [_Turn(index, {_ROLE: role, ("content",): text}) for role, text in pairs]
        if not dropped & {index, index + 1}:
            text = _new_text(file, index, asking, rewrite, rewrite.added if index == home and not as_turns else ())
            turns.append(_Turn(index, {} if text == own_text(message) else {_text_path(message): text}))
    for index in sorted(set(range(len(file.messages))) - {turn.source for turn in turns}):
        _hand_on_mark(file, index, turns)
    if file.syntax == "text":
        return file.with_text(turns[0].values.get(("content",), file.data) + file.text[len(file.data) :])
    return _with_turns(file, turns, rewrite.settings if isinstance(file.data, dict) else {})


def _hand_on_mark(file: PromptFile, dropped: int, turns: list[_Turn]) -> None:
    """The cache mark of a demo that is taken out goes to the last new one, the one before it or the system message."""
    message = file.messages[dropped]
    mark = {key: block[key] for block in blocks_of(message) for key in (CLAUDE_MARK, OPENAI_MARK) if key in block}
    roles = (message["role"], "system", "developer")
    heirs = [
        at
        for at, (source, values) in enumerate(turns)
        if values.get(_ROLE, source < dropped and file.messages[source]["role"]) in roles
    ]
    if mark and heirs:
        source, values = turns[heirs[-1]]
        if blocks := blocks_of(_with_values(file.messages[source], values)):
            role = {_ROLE: values[_ROLE]} if _ROLE in values else {}
            turns[heirs[-1]] = _Turn(source, {**role, ("content",): [*blocks[:-1], blocks[-1] | mark]})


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


def _with_turns(file: PromptFile, turns: Sequence[_Turn], settings: Mapping[str, Any]) -> PromptFile:
    """Edited in place. YAML whose anchors or layout do not survive that is written anew."""
    listed = [turn for turn in turns if len(file.places[turn.source]) > 1]
    # A completion's prompt, and a system message beside the list, are plain values of the body.
    apart = {(*file.places[t.source], *p[1:]): v for t in turns if t not in listed for p, v in t.values.items()}
    values = {**apart, **{(key,): value for key, value in settings.items()}}
    wanted = _with_values(file.data, values)
    if listed:
        messages = [_with_values(file.messages[turn.source], turn.values) for turn in listed]
        wanted = messages if isinstance(wanted, list) else wanted | {"messages": messages}
    if wanted == file.data:
        return file
    with suppress(BadInput, LookupError, ValueError):
        if (new := file.with_text(_edited_in_place(file, listed, values))).data == wanted:
            return new
    if file.syntax == "json":
        return file.with_text(json.dumps(wanted, indent=2, ensure_ascii=False) + "\n")
    return file.with_text(yaml.safe_dump(wanted, sort_keys=False, allow_unicode=True, width=120))


def _edited_in_place(file: PromptFile, listed: Sequence[_Turn], values: Mapping[Path, Any]) -> str:
    text = file.text
    root = json_nodes(text) if file.syntax == "json" else yaml_nodes(text)
    edits = [_replacing(root.at(path), value, text) for path, value in values.items() if path[0] in root.children]
    if new_keys := [path for path in values if path[0] not in root.children]:
        end, quote = max(child.end for child in root.children.values()), json.dumps if file.syntax == "json" else str
        pairs = (f"{separator(text, root)}{quote(path[0])}: {json.dumps(values[path])}" for path in new_keys)
        edits.append((end, end, "".join(pairs)))
    if listed:
        parent = root.at(file.places[-1][:-2])
        items, first, written = parent.children, len(file.places) - len(parent.children), ""
        for source, changes in listed:
            index, item = source - first, items[source - first]
            # What stood before a message, such as a comment, stays with it. A new demo is a copy, with its own role.
            keeps_its_gap = index > 0 and _ROLE not in changes
            gap = text[items[index - 1].end : item.start] if keeps_its_gap else separator(text, parent)
            inside = [_replacing(item.at(path), value, text) for path, value in changes.items()]
            written += (gap if written else "") + edited(text[: item.end], inside)[item.start :]
        edits.append((items[0].start, items[len(items) - 1].end, written))
    return edited(text, edits)


def _replacing(node: Node, value: Any, text: str) -> Edit:
    is_a_bare_word = text[node.start].isalpha() and re.fullmatch("user|assistant", str(value))
    return node.start, node.end, value if is_a_bare_word else written_as(value, node, text)


def _with_values(data: Any, values: Mapping[Path, Any]) -> Any:
    data = deepcopy(data)
    for path, value in values.items():
        reduce(getitem, path[:-1], data)[path[-1]] = value
    return data
