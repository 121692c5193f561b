"""Replies that are JSON, or the arguments of a tool call."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from programs.prompt_file.names import REASONING
from programs.prompt_file.nodes import Node, json_nodes
from programs.prompt_file.replies.base import MARKDOWN_LABEL, ReplyFormat, ReplyParts
from programs.prompt_file.replies.step_objects import are_step_objects, as_objects, text_key
from stepdial.text.objects import flat_fields, in_json_types, without, written

_OPENS_AN_OBJECT = re.compile(r'\{\s*"(?:[^"\\]|\\.)*+"\s*:')
# What may stand between a reply's reasoning and its JSON, and around the reasoning.
_LEADS_TO_JSON = re.compile(r"(?:<[\w-]+>|```\w*|(?:^|(?<=[.!?] ))[^\n.:]{0,40}:\**|^#+ .*|\s)*+\Z", re.MULTILINE)
_TAGGED = re.compile(r"\s*<([\w-]+)>\s*+((?:.*\S)?)\s*</\1>\s*", re.DOTALL)


@dataclass(frozen=True)
class JsonFormat(ReplyFormat):
    """A field inside another is named with a dot. Unless `is_wrapped`, a reply is one object and nothing else.

    If it has room for reasoning and no field for it, that is the text before the object. A list of steps has at least
    `fewest_steps`, and `step_like` is one of them if they are objects.
    """

    required: Sequence[str] = ()
    is_wrapped: bool = False
    fewest_steps: int = 0
    step_like: Mapping[str, Any] | None = None

    def _data(self, reply: str) -> dict[str, Any]:
        return without(in_json_types(found[0]), [self.reasoning]) if (found := json_in(reply)) else {}

    def _parts(self, reply: str, place: str | None) -> ReplyParts | None:
        if not (found := json_in(reply)):
            return None
        data, node = found
        if set(self.required) - data.keys() or (not self.is_wrapped and reply.strip() != reply[node.start : node.end]):
            return None
        fields = flat_fields(data)
        if fields.get(place or "") is None and not self.is_whole:
            return None
        answer, reasoning = written(fields.get(place or "")), fields.get(self.reasoning or "")
        if self.reasoning is None and self.has_room:
            return _ahead_of_json(node.start, answer, reply)
        if self.reasoning is None or not is_prose(reasoning):
            return ReplyParts(answer)
        if are_step_objects(reasoning):
            key = text_key(reasoning)
            reasoning = [step[key] for step in reasoning]
        node = node.at([self.reasoning] if self.reasoning in data else self.reasoning.split("."))
        return ReplyParts(answer, written(reasoning), (node.start, node.end))

    def describe(self) -> str:
        where = f'in "{self.reasoning}"' if self.reasoning else "before it"
        answer = self._answer_is(f'in "{self.answer}"')
        return f"JSON, with {answer} and " + (f"the reasoning {where}" if self.has_room else "no field for reasoning")

    def bare_reply(self, answer: str) -> str:
        reasoning = {self.reasoning: [] if self.step_like else ""} if self.reasoning else {}
        return json.dumps({**dict.fromkeys(self.required, ""), **reasoning, **self._answer_fields(answer)})

    def hint(self, hint: str) -> str:
        if not self.reasoning:
            return super().hint(hint)
        # A line break inside a string would not be JSON.
        hint = hint.replace(", one line a step", ", all on one line")
        return super().hint(f'In "{self.reasoning}", {hint[0].lower()}{hint[1:]}' if self.reasoning else hint)

    def _written(self, steps: Sequence[str], parts: ReplyParts, reply: str) -> str:
        assert parts.span
        if not self.reasoning:
            text = super()._written(steps, parts, reply)
            return f"{text}\n" if text and parts.span == (0, 0) else text
        old = reply[slice(*parts.span)]
        if not old.startswith("["):
            return json.dumps(super()._written(steps, parts._replace(span=(0, 0)), ""), ensure_ascii=False)
        items: list[Any] = [*steps, *[""] * (self.fewest_steps - len(steps))]
        if are_step_objects(objects := json.loads(old) or [self.step_like]):
            items = as_objects(items, objects)
        return _list_like(old, items)


def json_in(reply: str) -> tuple[dict[str, Any], Node] | None:
    """The object that the reply's first brace with a key opens. Those of LaTeX have none."""
    if opens := _OPENS_AN_OBJECT.search(reply):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(reply, opens.start())[0], json_nodes(reply, opens.start())
    return None


def closing_object(reply: str) -> ReplyParts | None:
    """The object that ends a reply, where no format says what its fields are. All but the reasoning is the answer."""
    if not (found := json_in(reply)) or reply[found[1].end :].strip("` \n"):
        return None
    fields = in_json_types(found[0])
    return _ahead_of_json(
        found[1].start, written(without(fields, [*filter(REASONING.search, fields)]) or fields), reply
    )


def is_prose(value: Any) -> bool:
    if are_step_objects(value):
        return text_key(value) is not None
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))


def _ahead_of_json(end: int, answer: str, reply: str) -> ReplyParts:
    """With the reasoning that stands before the object, and without any tag or label that it has."""
    near = max(end - 200, 0)
    leads = _LEADS_TO_JSON.search(reply[:end], near)
    assert leads
    if tagged := _TAGGED.fullmatch(reply, 0, leads.start()):
        return ReplyParts(answer, tagged[2], tagged.span(2))
    label = re.match(MARKDOWN_LABEL % r"(?!Step)[^\W\d_]+", reply[:end], re.MULTILINE)
    start = label.end() if label and "\n" in reply[label.end() : end].rstrip() else 0
    reasoning = reply[start : leads.start()].strip()
    start = reply.index(reasoning, start)
    return ReplyParts(answer, reasoning, (start, start + len(reasoning)))


def _list_like(old: str, items: Sequence[Any]) -> str:
    """The items as JSON, with the spacing and the lines of an old list."""
    lines = old.split("\n")
    if len(lines) == 1 or not items:
        is_compact = re.search(r'"[,:]["\d]', old) is not None
        return json.dumps(items, ensure_ascii=False, separators=(",", ":") if is_compact else (", ", ": "))
    outer, inner = (line.removesuffix(line.lstrip()) for line in (lines[-1], lines[1]))
    indent = inner.removeprefix(outer) if lines[1].strip() == "{" else None
    written = (json.dumps(item, ensure_ascii=False, indent=indent).replace("\n", f"\n{inner}") for item in items)
    return f"[\n{inner}" + f",\n{inner}".join(written) + f"\n{outer}]"
