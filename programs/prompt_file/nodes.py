"""JSON and YAML with the place of each value, so that one can be replaced and every other byte left alone."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")

# The text from `start` to `end`, and what takes its place.
Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Node:
    """`children` are by key or by index. `style` is YAML's: "|", "'" and so on, or "block" for a list or mapping."""

    start: int
    end: int
    children: dict[Any, Node] = field(default_factory=dict)
    style: str = ""

    def at(self, path: Iterable[Any]) -> Node:
        node = self
        for key in path:
            node = node.children[key]
        return node


def json_nodes(text: str, start: int = 0) -> Node:
    """Of the valid JSON value that follows `start`."""
    start = _next(text, start)
    if text[start] not in "{[":
        return Node(start, _DECODER.raw_decode(text, start)[1])
    children: dict[Any, Node] = {}
    at = _next(text, start + 1)
    while text[at] not in "}]":
        key, at = _DECODER.raw_decode(text, at) if text[start] == "{" else (len(children), at)
        children[key] = json_nodes(text, at)
        at = _next(text, children[key].end)
    return Node(start, at + 1, children)


def yaml_nodes(text: str) -> Node:
    def placed(node: yaml.Node) -> Node:
        start, end = node.start_mark.index, node.end_mark.index
        if isinstance(node, yaml.ScalarNode):
            return Node(start, start + len(text[start:end].rstrip()), style=node.style or "")
        pairs = ((key.value, item) for key, item in node.value) if node.id == "mapping" else enumerate(node.value)  # type: ignore[attr-defined]
        children = {key: placed(item) for key, item in pairs}
        if node.flow_style:  # type: ignore[attr-defined]
            return Node(start, end, children)
        # A block's own end lies past the comments that follow it.
        return Node(start, max(child.end for child in children.values()), children, "block")

    root = yaml.compose(text, yaml.SafeLoader)
    assert root is not None
    return placed(root)


def edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def written_as(value: Any, node: Node, text: str) -> str:
    """A value in the node's style where that can hold it, and otherwise as JSON, which is also YAML."""
    if isinstance(value, str) and value.strip() and value.replace("\n", "").isprintable():
        indent = re.search(r"\n( +)\S", text[node.start : node.end])
        if node.style in ("|", ">") and indent and not value.startswith((" ", "\n")) and not value.endswith("\n\n"):
            lines = (line and indent[1] + line for line in value.removesuffix("\n").split("\n"))
            return "\n".join(["|" if value.endswith("\n") else "|-", *lines])
        if node.style == "'" and "\n" not in value:
            return "'" + value.replace("'", "''") + "'"
    return json.dumps(value, ensure_ascii=text.isascii() and bool(re.search(r"(?<!\\)\\u[0-9a-f]{4}", text)))


def separator(text: str, parent: Node) -> str:
    """What goes between two entries of a list or mapping, laid out as its first one is."""
    first = next(iter(parent.children.values()))
    if parent.style == "block":
        start = first.start if 0 in parent.children else parent.start
        return "\n" + text[text.rfind("\n", 0, start) + 1 : start]
    inside = text[parent.start + 1 : first.start]
    return "," + (inside[: len(inside) - len(inside.lstrip())] or " ")


def _next(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    assert between
    return between.end()
