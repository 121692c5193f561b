"""Anthropic's Messages format."""

import json
from collections.abc import Iterator
from typing import Any

from stepdial.errors import BadInput
from stepdial.models.wire.base import Json, WireFormat, chat_completion, given, tool_call, value_at, without

ANTHROPIC_VERSION = "2023-06-01"
_OWN_KEYS = frozenset({"stop_sequences", "output_config", "output_format", "mcp_servers", "inference_geo"})
_SHARED_KEYS = frozenset({"max_tokens", "temperature", "top_p", "top_k", "thinking", "cache_control", "metadata"})
_OWN_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking")
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_FINISHES = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "content_filter",
}


class MessagesFormat(WireFormat):
    api = "messages"
    title = "Messages"
    route = "messages"

    def recognises(self, body: Json) -> bool:
        """Whether the body has something that a chat body cannot have."""
        if not super().recognises(body) or self.system in body:
            return super().recognises(body)
        turns, tools = _objects(body["messages"]), _objects(body.get("tools"))
        blocks = [block for turn in turns for block in _objects(turn.get("content"))]
        return _has_two_speakers(turns) and (
            bool(_OWN_KEYS & body.keys())
            or any("input_schema" in tool or ("name" in tool and tool.get("type") != "function") for tool in tools)
            or value_at(body, "tool_choice", "type") in ("tool", *_CHOICES)
            or any("source" in block or block.get("type") in _OWN_BLOCKS for block in blocks)
        )

    def check(self, body: Json) -> None:
        budget, limit = value_at(body, "thinking", "budget_tokens"), body.get(self.limit)
        if isinstance(budget, int) and isinstance(limit, int) and limit <= budget:
            raise BadInput(f'The prompt\'s "max_tokens" counts thinking too. Raise it above {budget:,}.')

    def as_chat(self, body: Json) -> dict[str, Any]:
        own = self.settings(body)
        self._refuse(own, ("mcp_servers", "container"))
        form, choice = value_at(own, "output_config", "format") or own.get("output_format"), own.get("tool_choice")
        schema = form and {"name": "reply", "strict": True, "schema": form["schema"]}
        translated = given(
            stop=own.get("stop_sequences"),
            reasoning_effort=own.get("reasoning_effort") or value_at(own, "output_config", "effort"),
            response_format=schema and {"type": "json_schema", "json_schema": schema},
            tools=list(map(self._chat_tool, own.get("tools") or ())) or None,
            tool_choice=_chat_choice(choice),
            parallel_tool_calls=False if value_at(choice, "disable_parallel_tool_use") else None,
        )
        turns = [each for turn in self.messages(body) for each in self._chat_messages(turn)]
        return {"messages": turns, **without(own, *_OWN_KEYS, "tools", "metadata"), **translated}

    def from_chat(self, chat: Json) -> dict[str, Any]:
        self._refuse(chat, ("logit_bias", "frequency_penalty", "presence_penalty", "logprobs"))
        form, stop, turns = chat.get("response_format") or {}, chat.get("stop"), chat["messages"]
        if form.get("type") == "json_object":
            raise self._no_place_for('A "response_format" with no schema')
        schema = value_at(form, "json_schema", "schema")
        output = given(format=schema and {"type": "json_schema", "schema": schema}, effort=chat.get("reasoning_effort"))
        first = next((at for at, turn in enumerate(turns) if turn["role"] not in ("system", "developer")), len(turns))
        told = [turn["content"] for turn in turns[:first]]
        translated = given(
            system=told[0] if len(told) == 1 else [block for each in told for block in self._blocks(each)] or None,
            messages=list(map(self._turn, turns[first:])),
            max_tokens=chat.get("max_completion_tokens"),
            stop_sequences=[stop] if isinstance(stop, str) else stop,
            output_config=output | chat.get("output_config", {}) or None,
            tools=[_tool(tool["function"]) for tool in chat.get("tools") or ()] or None,
            tool_choice=_choice(chat.get("tool_choice"), chat.get("parallel_tool_calls")),
        )
        renamed = ("max_completion_tokens", "stop", "response_format", "reasoning_effort", "parallel_tool_calls")
        return without(chat, "seed", *renamed) | translated

    def reply_as_chat(self, reply: Json) -> dict[str, Any]:
        def count(name: str) -> int:
            value = value_at(reply, "usage", name)
            return max(value, 0) if isinstance(value, int) else 0

        blocks = reply["content"]
        message = {
            "content": "".join(block["text"] for block in blocks if block["type"] == "text"),
            "reasoning_content": "".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
            "tool_calls": [_chat_call(block) for block in blocks if block["type"] == "tool_use"],
        }
        # Anthropic counts the tokens that were read from its cache, or written to it, apart from the others.
        read, written = count("cache_read_input_tokens"), count("cache_creation_input_tokens")
        thought = value_at(reply, "usage", "output_tokens_details", "thinking_tokens")
        usage = {
            "prompt_tokens": count("input_tokens") + read + written,
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
            "completion_tokens": count("output_tokens"),
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
        return chat_completion(reply, message, _FINISHES.get(str(reply.get("stop_reason")), "stop"), usage)

    def _chat_tool(self, tool: Json) -> dict[str, Any]:
        if "input_schema" not in tool:
            raise self._no_place_for(f'The tool "{tool.get("name")}"')
        kept = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
        return {"type": "function", "function": {**kept, "parameters": tool["input_schema"]}}

    def _chat_messages(self, turn: Json) -> Iterator[dict[str, Any]]:
        """A tool's result is a block of a user's turn here, and a message of its own in chat."""
        if not isinstance(blocks := turn.get("content"), list):
            yield dict(turn)
            return
        for result in (block for block in blocks if block.get("type") == "tool_result"):
            (content,) = self._chat_messages({"role": "tool", "content": result.get("content", "")})
            yield content | {"tool_call_id": result["tool_use_id"]}
        parts = [self._chat_part(block) for block in blocks if block.get("type") not in _OWN_BLOCKS]
        calls = [_chat_call(block) for block in blocks if block.get("type") == "tool_use"]
        if parts or calls:
            yield {"role": turn["role"], "content": parts or None, **given(tool_calls=calls or None)}

    def _chat_part(self, block: Json) -> Json:
        if "text" in block:
            return block
        source = block.get("source") or {}
        if block.get("type") != "image" or source.get("type") not in ("url", "base64"):
            raise self._no_place_for(f'A block of the type "{block.get("type")}"')
        url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
        return {"type": "image_url", "image_url": {"url": url}}

    def _turn(self, message: Json) -> dict[str, Any]:
        role, content = message["role"], message.get("content") or ""
        if role in ("system", "developer"):
            raise self._no_place_for("A system message among the turns")
        content = content if isinstance(content, str) else self._blocks(content)
        if role == "tool":
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
            return {"role": "user", "content": [result]}
        uses = list(map(_tool_use, message.get("tool_calls") or ()))
        return {"role": role, "content": [*self._blocks(content), *uses] if uses else content}

    def _blocks(self, content: Any) -> list[Json]:
        if isinstance(content, str):
            return [{"type": "text", "text": content}] if content else []
        return list(map(self._block, content))

    def _block(self, part: Json) -> Json:
        if "text" in part or "source" in part:
            return part
        if not (url := value_at(part, "image_url", "url")):
            raise self._no_place_for(f'A part of the type "{part.get("type")}"')
        kind, is_inline, data = url.removeprefix("data:").partition(";base64,")
        source = {"type": "base64", "media_type": kind, "data": data} if is_inline else {"type": "url", "url": url}
        return {"type": "image", "source": source}


def fits_messages(chat: Json) -> bool:
    """Whether a chat body is a Messages body as well, just as it stands."""
    turns, keys = chat["messages"], chat.keys() - {"model", "messages"}
    is_text = all("text" in block for turn in turns for block in _objects(turn.get("content")))
    return is_text and _has_two_speakers(turns) and "max_tokens" in keys and keys <= _SHARED_KEYS


def _objects(items: Any) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _has_two_speakers(turns: list[Json]) -> bool:
    return all(turn.get("role") in ("user", "assistant") and "tool_calls" not in turn for turn in turns)


def _chat_call(block: Json) -> dict[str, Any]:
    return tool_call(block.get("id"), block["name"], json.dumps(block.get("input", {}), ensure_ascii=False))


def _tool_use(call: Json) -> dict[str, Any]:
    function = call["function"]
    return {"type": "tool_use", "id": call["id"], "name": function["name"], "input": json.loads(function["arguments"])}


def _tool(function: Json) -> dict[str, Any]:
    return {**without(function, "parameters"), "input_schema": function.get("parameters") or {"type": "object"}}


def _chat_choice(choice: Any) -> Any:
    if value_at(choice, "type") == "tool":
        return {"type": "function", "function": {"name": choice["name"]}}
    return _CHOICES.get(value_at(choice, "type"), choice)


def _choice(choice: Any, is_parallel: bool | None) -> dict[str, Any] | None:
    name, kind = value_at(choice, "function", "name"), next((k for k, v in _CHOICES.items() if v == choice), None)
    chosen = {"type": "tool", "name": name} if name else given(type=kind)
    return {"type": "auto", **chosen, "disable_parallel_tool_use": True} if is_parallel is False else chosen or None
