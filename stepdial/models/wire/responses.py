"""OpenAI's Responses format."""

from collections.abc import Iterator
from typing import Any

from stepdial.errors import BadInput
from stepdial.models.wire.base import Json, WireFormat, chat_completion, given, tool_call, value_at, without

# In the list of messages, an item that is no message stands under this key.
_ITEM = "item"
_FINISHES = {"completed": "stop", "incomplete": "length"}


class ResponsesFormat(WireFormat):
    api = "responses"
    title = "Responses"
    route = "responses"
    turns = "input"
    system = "instructions"
    limit = "max_output_tokens"

    def recognises(self, body: Json) -> bool:
        return isinstance(body.get(self.turns), str | list)

    def check(self, body: Json) -> None:
        if body.get("conversation"):
            raise BadInput('Every call would be added to the prompt\'s "conversation" at OpenAI. Take that key out.')
        if body.get("background"):
            raise BadInput('With "background", a call returns before it has a reply. Take that key out.')

    def _as_message(self, turn: Any) -> Any:
        is_item = isinstance(turn, dict) and "role" not in turn and "type" in turn
        return {"role": "tool", "content": "", _ITEM: turn} if is_item else turn

    def _as_turn(self, message: Json) -> Any:
        return message.get(_ITEM, message)

    def as_chat(self, body: Json) -> dict[str, Any]:
        own = self.settings(body)
        self._refuse(own, ("previous_response_id", "prompt"))
        form, choice = value_at(own, "text", "format"), own.get("tool_choice")
        translated = given(
            max_tokens=own.get(self.limit),
            reasoning_effort=own.get("reasoning_effort") or value_at(own, "reasoning", "effort"),
            verbosity=value_at(own, "text", "verbosity"),
            response_format=_nested(form, "json_schema") if form else None,
            tools=[_nested(self._function(tool), "function") for tool in own.get("tools") or ()] or None,
            tool_choice=_nested(self._function(choice), "function") if isinstance(choice, dict) else choice,
        )
        rest = without(own, self.limit, "reasoning", "text", "tools", "include", "truncation", "max_tool_calls")
        return {"messages": list(map(self._chat_message, self.messages(body))), **rest, **translated}

    def from_chat(self, chat: Json) -> dict[str, Any]:
        self._refuse(chat, ("stop", "logit_bias", "frequency_penalty", "presence_penalty"))
        form, choice, effort = chat.get("response_format"), chat.get("tool_choice"), chat.get("reasoning_effort")
        translated = given(
            max_output_tokens=chat.get("max_completion_tokens") or chat.get("max_tokens"),
            reasoning=chat.get("reasoning") or given(effort=effort) or None,
            text=given(format=form and _flat(form), verbosity=chat.get("verbosity")) or None,
            # A tool is strict here unless it says otherwise, and in chat only if it says so.
            tools=[{"strict": False} | _flat(tool) for tool in chat.get("tools") or ()] or None,
            tool_choice=_flat(choice) if isinstance(choice, dict) else choice,
        )
        renamed = ("max_completion_tokens", "max_tokens", "reasoning_effort", "response_format", "verbosity")
        items = [item for message in chat["messages"] for item in self._items(message)]
        return {"input": items, **without(chat, "messages", "seed", *renamed), **translated}

    def reply_as_chat(self, reply: Json) -> dict[str, Any]:
        items = reply["output"]
        said = [item for item in items if item["type"] == "message"]
        # What a model says while it works is no part of its answer.
        said = [item for item in said if item.get("phase") != "commentary"] or said
        parts = [part for item in said for part in item["content"]]
        thoughts = [item.get("content") or item.get("summary") or () for item in items if item["type"] == "reasoning"]
        calls = [item for item in items if item["type"] in ("function_call", "custom_tool_call")]
        message = given(
            content="".join(part.get("text", "") for part in parts) if said else None,
            refusal=" ".join(part["refusal"] for part in parts if part.get("refusal")) or None,
            reasoning_content="".join(part.get("text", "") for thought in thoughts for part in thought) or None,
            tool_calls=[tool_call(c.get("call_id"), c["name"], c.get("arguments", c.get("input"))) for c in calls],
        )
        is_filtered = value_at(reply, "incomplete_details", "reason") == "content_filter"
        usage = {
            "prompt_tokens": value_at(reply, "usage", "input_tokens"),
            "prompt_tokens_details": value_at(reply, "usage", "input_tokens_details"),
            "completion_tokens": value_at(reply, "usage", "output_tokens"),
            "completion_tokens_details": value_at(reply, "usage", "output_tokens_details"),
        }
        finish = "content_filter" if is_filtered else _FINISHES.get(reply.get("status") or "completed", "error")
        return chat_completion(reply, message, finish, usage)

    def _function(self, tool: Json) -> Json:
        if tool.get("type") != "function":
            raise self._no_place_for(f'A tool of the type "{tool.get("type")}"')
        return tool

    def _chat_message(self, message: Json) -> dict[str, Any]:
        if (item := message.get(_ITEM)) is None:
            content = message["content"]
            return {"role": message["role"], "content": self._chat_content(content)}
        if item["type"] == "function_call":
            calls = [tool_call(item["call_id"], item["name"], item["arguments"])]
            return {"role": "assistant", "content": None, "tool_calls": calls}
        if item["type"] == "function_call_output":
            return {"role": "tool", "tool_call_id": item["call_id"], "content": self._chat_content(item["output"])}
        raise self._no_place_for(f'An item of the type "{item["type"]}"')

    def _chat_content(self, content: Any) -> Any:
        return content if isinstance(content, str) else list(map(self._chat_part, content))

    def _chat_part(self, part: Json) -> dict[str, Any]:
        if "text" in part:
            return without(part, "annotations", "logprobs") | {"type": "text"}
        if part.get("image_url"):
            return {"type": "image_url", "image_url": given(url=part["image_url"], detail=part.get("detail"))}
        raise self._no_place_for(f'A part of the type "{part.get("type")}"')

    def _items(self, message: Json) -> Iterator[dict[str, Any]]:
        role, content = message["role"], message.get("content")
        if isinstance(content, list):
            content = [self._part(part, role) for part in content]
        if role == "tool":
            yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
        elif content or not message.get("tool_calls"):
            yield {"role": role, "content": content}
        for call in message.get("tool_calls") or ():
            yield {"type": "function_call", "call_id": call["id"], **call["function"]}

    def _part(self, part: Json, role: str) -> dict[str, Any]:
        if "text" in part:
            return {**part, "type": "output_text" if role == "assistant" else "input_text"}
        if image := part.get("image_url"):
            return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
        raise self._no_place_for(f'A part of the type "{part.get("type")}"')


def _nested(flat: Json, kind: str) -> dict[str, Any]:
    """Chat keeps the details of a tool or a format under the name of its type, where Responses has them beside it."""
    return {"type": kind, kind: without(flat, "type")} if flat["type"] == kind else dict(flat)


def _flat(nested: Json) -> dict[str, Any]:
    return {**without(nested, nested["type"]), **nested.get(nested["type"], {})}
