"""What the Responses and Messages APIs refuse, and the shapes in which they answer. None of it is stepdial's code."""

import json
from dataclasses import dataclass

_MESSAGES_KEYS = {
    *("model", "max_tokens", "messages", "system", "temperature", "top_p", "top_k", "stop_sequences", "stream"),
    *("tools", "tool_choice", "thinking", "output_config", "metadata", "service_tier", "cache_control"),
}
_BLOCKS = ("text", "image", "document", "tool_use", "tool_result", "thinking", "redacted_thinking")
_ITEMS = ("function_call", "function_call_output", "reasoning")


@dataclass
class Calls:
    """Return this from `respond` to call a tool."""

    name: str
    arguments: dict


def _parts(content):
    return [] if isinstance(content, str) else content


def faults_of_messages(body, headers):
    yield from (f"{name}: header is required" for name in ("x-api-key", "anthropic-version") if name not in headers)
    yield from (f"{key}: Extra inputs are not permitted" for key in body.keys() - _MESSAGES_KEYS)
    yield from (f"{key}: Field required" for key in ("model", "max_tokens", "messages") if not body.get(key))
    yield from ("system: only text blocks" for block in _parts(body.get("system", "")) if block["type"] != "text")
    for turn in body.get("messages", ()):
        if turn.keys() != {"role", "content"} or turn["role"] not in ("user", "assistant"):
            yield f"messages: Unexpected role or field in {turn}"
        yield from (f"messages: no tag {b['type']}" for b in _parts(turn["content"]) if b["type"] not in _BLOCKS)
    yield from ("tools: input_schema is required" for tool in body.get("tools", ()) if "input_schema" not in tool)
    if not isinstance(choice := body.get("tool_choice", {}), dict) or choice.get("type") == "function":
        yield "tool_choice: Input should be auto, any, tool or none"
    thinking = body.get("thinking", {"type": "disabled"})
    if ("budget_tokens" in thinking) != (thinking["type"] == "enabled"):
        yield "thinking: budget_tokens goes with the type enabled"
    if thinking.get("budget_tokens", 0) >= body.get("max_tokens", 1):
        yield "`max_tokens` must be greater than `thinking.budget_tokens`"


def faults_of_responses(body, headers):
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Params

    yield from (f"Unknown parameter: '{key}'." for key in body.keys() - Params.__annotations__.keys())
    yield from (f"Missing required parameter: '{key}'." for key in ("model", "input") if not body.get(key))
    if not isinstance(body.get("instructions", ""), str):
        yield "Invalid type for 'instructions': expected a string."
    for item in _parts(body.get("input", "")):
        if item.get("type") in _ITEMS and "role" not in item:
            continue
        if item.get("role") not in ("system", "developer", "user", "assistant") or "tool_calls" in item:
            yield f"Invalid item: {item}"
        kind = "output_" if item.get("role") == "assistant" else "input_"
        yield from (f"Invalid value: '{p['type']}'." for p in _parts(item["content"]) if not p["type"].startswith(kind))
    yield from ("Missing required parameter: 'tools[0].name'." for tool in body.get("tools", ()) if "function" in tool)
    if "json_schema" in body.get("text", {}).get("format", {}):
        yield "Missing required parameter: 'text.format.name'."


def message(body, reply, is_cut, read, written):
    if isinstance(reply, Calls):
        block, reason = {"type": "tool_use", "id": "toolu_1", "name": reply.name, "input": reply.arguments}, "tool_use"
    else:
        block, reason = {"type": "text", "text": reply}, "end_turn"
    return {
        "id": "msg_loopback",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [block],
        "stop_reason": "max_tokens" if is_cut else reason,
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": written},
    }


def response(body, reply, is_cut, read, written):
    if isinstance(reply, Calls):
        item = {"type": "function_call", "call_id": "call_1", "name": reply.name}
        item["arguments"] = json.dumps(reply.arguments)
    else:
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    return {
        "id": "resp_loopback",
        "object": "response",
        "created_at": 0,
        "model": body["model"],
        "status": "incomplete" if is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "error": None,
        "output": [item],
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }
