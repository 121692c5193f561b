"""A turn that calls a tool, and the result that must follow it, in each API's form."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from programs.prompt_file import jinja
from programs.prompt_file.editing import Path, with_values
from stepdial.models.caching import CLAUDE_MARK, OPENAI_MARK
from stepdial.models.tool_calls import TOOL_FIELD, is_a_chosen_call
from stepdial.text.objects import with_strings, without

Message = Mapping[str, Any]


class ToolCall(NamedTuple):
    """`arguments` is JSON, and `path` is where the message has it."""

    id: str
    arguments: str
    path: Path


def calls_in(message: Message) -> list[ToolCall]:
    if (item := message.get("item", {})).get("type") == "function_call":
        return [ToolCall(item.get("call_id", ""), item.get("arguments", ""), ("item", "arguments"))]
    chat = [
        ToolCall(call.get("id", ""), call["function"].get("arguments", ""), ("tool_calls", at, "function", "arguments"))
        for at, call in enumerate(message.get("tool_calls") or ())
        if isinstance(call, dict) and isinstance(call.get("function"), dict)
    ]
    return chat or [
        ToolCall(part.get("id", ""), json.dumps(part.get("input"), ensure_ascii=False), ("content", at, "input"))
        for at, part in enumerate(parts_of(message))
        if part.get("type") == "tool_use"
    ]


def results_in(message: Message) -> list[str]:
    """The ids of the calls that the message answers."""
    item = message.get("item", {})
    own = item.get("call_id") if item.get("type") == "function_call_output" else message.get("tool_call_id")
    return [own] if own else [part.get("tool_use_id") for part in parts_of(message) if is_result(part)]


def is_result(part: Mapping[str, Any]) -> bool:
    return part.get("type") == "tool_result"


def parts_of(message: Message) -> list[Any]:
    return content if isinstance(content := message.get("content"), list) else []


def as_arguments(call: ToolCall, reply: str) -> Any:
    """What stands at the call's path for this reply. Anthropic's API has an object there, and the others its text."""
    if is_a_chosen_call(reply) and isinstance(fields := json.loads(reply), dict):
        reply = json.dumps(without(fields, [TOOL_FIELD]), ensure_ascii=False)
    return with_strings(json.loads(reply) if call.path[-1] == "input" else reply, jinja.escaped)


def copy_of(message: Message, call: ToolCall, new_id: str, reply: str) -> dict[str, Any]:
    """A message of a demo's call or result, for a new call. It has no cache mark and no text of the old demo."""
    copy = with_values(message, {call.path: as_arguments(call, reply)} if calls_in(message) else {})
    if of_tools := [part for part in parts_of(copy) if is_result(part) or part.get("type") == "tool_use"]:
        marks = (CLAUDE_MARK, OPENAI_MARK)
        copy["content"] = [{key: value for key, value in part.items() if key not in marks} for part in of_tools]
    copy.get("item", {}).pop("id", None)
    renamed: dict[str, Any] = json.loads(json.dumps(copy).replace(f'id": {json.dumps(call.id)}', f'id": "{new_id}"'))
    return renamed
