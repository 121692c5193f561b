"""A reply that calls a tool, read as JSON. To a prompt file or a log, the call's arguments are the reply."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dspy.lm15 import Response, TextPart

from stepdial.models.wire import value_at

# Where a request leaves the model a choice of tool, the reply has the chosen one's name in this field.
TOOL_FIELD = "tool"


def with_calls_as_text(response: Response, body: Mapping[str, Any]) -> Response:
    """The response with the JSON of its tool call as its only text. Several calls are a list."""
    calls = [(call.name, json.dumps(call.input, ensure_ascii=False)) for call in response.tool_calls]
    # DSPy mends broken arguments, which the user's own parser would not, and hides that they were cut off.
    choice = ((response.provider_data or {}).get("choices") or [{}])[0]
    functions = [call.get("function") or {} for call in value_at(choice, "message", "tool_calls") or ()]
    functions = functions or [value_at(choice, "message", "function_call") or {}]
    written = [(each["name"], each["arguments"]) for each in functions if isinstance(each.get("arguments"), str)]
    if not (written or calls):
        return response
    texts = [_named(*call) if leaves_a_choice(body) else call[1] for call in written or calls]
    text = TextPart(texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]")
    message = replace(response.message, parts=(*(p for p in response.message.parts if p.type == "thinking"), text))
    is_cut = choice.get("finish_reason") == "length"
    return replace(response, message=message, finish_reason="length" if is_cut else "stop")


def leaves_a_choice(body: Mapping[str, Any]) -> bool:
    """Whether the model may choose among the request's tools, or between a tool and a text."""
    choice, tools = body.get("tool_choice"), len(body.get("tools") or ())
    if value_at(choice, "name") or value_at(choice, "function", "name"):
        return False
    return tools > 1 or (tools == 1 and (value_at(choice, "type") or choice) not in ("required", "any"))


def is_a_chosen_call(reply: str) -> bool:
    """Whether a reply's text stands for one or more calls of tools that the model chose."""
    return reply.removeprefix("[").startswith(f'{{"{TOOL_FIELD}": ')


def _named(name: str, arguments: str) -> str:
    try:
        fields = json.loads(arguments)
    except ValueError:
        return f"{name}({arguments})"
    is_flat = isinstance(fields, dict) and TOOL_FIELD not in fields
    return json.dumps({TOOL_FIELD: name, **(fields if is_flat else {"arguments": fields})}, ensure_ascii=False)
