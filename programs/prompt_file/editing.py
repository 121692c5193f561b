"""Saving a prompt file with other turns and settings, in its own syntax and layout."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import yaml

from programs.prompt_file.file import PromptFile
from programs.prompt_file.nodes import Edit, Node, edited, json_nodes, separator, written_as, yaml_nodes
from stepdial.errors import BadInput

Path = tuple[Any, ...]
ROLE: Path = ("role",)


class Turn(NamedTuple):
    """A copy of the file's message number `source`, with new values at these paths."""

    source: int
    values: Mapping[Path, Any]


def with_turns(file: PromptFile, turns: Sequence[Turn], settings: Mapping[str, Any]) -> PromptFile:
    """The file with these turns, and these settings if it has a place for any.

    It is edited in place. YAML whose anchors or layout do not survive that is written anew.
    """
    if file.syntax == "text":
        return file.with_text(turns[0].values.get(("content",), file.data) + file.text[len(file.data) :])
    settings = settings if isinstance(file.data, dict) else {}
    listed = [turn for turn in turns if len(file.places[turn.source]) > 1]
    # A completion's prompt, and a system message beside the list, are plain values of the body.
    apart = {(*file.places[t.source], *p[1:]): v for t in turns if t not in listed for p, v in t.values.items()}
    values = {**apart, **{(key,): value for key, value in settings.items()}}
    wanted = with_values(file.data, values)
    if listed:
        messages = [with_values(file.messages[turn.source], turn.values) for turn in turns]
        wanted = messages if isinstance(wanted, list) else file.wire.with_messages(wanted, messages)
    if wanted == file.data:
        return file
    with suppress(BadInput, LookupError, ValueError):
        if (new := file.with_text(_edited_in_place(file, listed, values))).data == wanted:
            return new
    if file.syntax == "json":
        return file.with_text(json.dumps(wanted, indent=2, ensure_ascii=False) + "\n")
    return file.with_text(yaml.safe_dump(wanted, sort_keys=False, allow_unicode=True, width=120))


def _edited_in_place(file: PromptFile, listed: Sequence[Turn], values: Mapping[Path, Any]) -> str:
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
            keeps_its_gap = index > 0 and ROLE not in changes
            gap = text[items[index - 1].end : item.start] if keeps_its_gap else separator(text, parent)
            inside = [_replacing(item.at(path), value, text) for path, value in changes.items()]
            written += (gap if written else "") + edited(text[: item.end], inside)[item.start :]
        edits.append((items[0].start, items[len(items) - 1].end, written))
    return edited(text, edits)


def _replacing(node: Node, value: Any, text: str) -> Edit:
    is_a_bare_word = text[node.start].isalpha() and re.fullmatch("user|assistant", str(value))
    return node.start, node.end, value if is_a_bare_word else written_as(value, node, text)


def with_values(data: Any, values: Mapping[Path, Any]) -> Any:
    data = deepcopy(data)
    for path, value in values.items():
        reduce(getitem, path[:-1], data)[path[-1]] = value
    return data
