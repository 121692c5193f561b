"""Adding up the events of a streamed reply to the response that its API gives without streaming."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from stepdial.models.wire import Api

Event = dict[str, Any]
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed", "error")
# A server may repeat these in every piece, and they are never split.
_WHOLE = ("id", "type", "role", "format", "finish_reason", "native_finish_reason")


class EventStream:
    """Server-sent events, read as their bytes arrive. `has_ended` once a client would stop reading."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.has_ended = False
        self._line = self._data = b""

    def feed(self, chunk: bytes) -> None:
        *lines, self._line = (self._line + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line.removeprefix(b"data:").strip()
                self._read_data()
            elif not line.strip():
                self._data = b""

    def _read_data(self) -> None:
        """Take an event as soon as it is whole, since some clients do not wait for the blank line after it."""
        self.has_ended |= self._data == b"[DONE]"
        with suppress(ValueError):
            event, self._data = json.loads(self._data), b""
            if isinstance(event, dict):
                self.events.append(event)
                self.has_ended |= event.get("type") in _LAST_EVENTS or bool(event.get("error"))

    def error(self) -> str | None:
        """What the server said, if it reported an error within the stream."""
        for event in self.events:
            failed = event["response"] if event.get("type") == "response.failed" else event
            if failed.get("error") or event.get("type") in ("error", "response.failed"):
                return error_text(failed.get("error") or {"message": failed.get("message", event["type"])})
        return None

    def is_whole(self, response: Event) -> bool:
        """Whether the response is all there. Not every server ends a completion with [DONE]."""
        choices = response.get("choices", ())
        return bool(response) and (self.has_ended or (bool(choices) and all(each["finish_reason"] for each in choices)))


def error_text(error: Any) -> str:
    return str(error.get("message") or error) if isinstance(error, dict) else str(error)


def added_up(api: Api, events: list[Event]) -> Event:
    """The response so far."""
    if api == "messages":
        return _message(events)
    return _response(events) if api == "responses" else _completion(events, is_chat=api == "chat")


def _completion(chunks: list[Event], is_chat: bool) -> Event:
    whole: Event = {}
    choices: dict[int, Event] = {}
    for chunk in chunks:
        # Azure's first chunk has an empty id and model. `obfuscation` is padding.
        whole |= {key: value for key, value in chunk.items() if value and key not in ("obfuscation", "error")}
        for piece in chunk.get("choices") or ():
            at = piece.get("index") or 0
            _extend(choices.setdefault(at, {"index": at, "finish_reason": None}), piece)
    if not choices:
        return {}
    for choice in choices.values() if is_chat else ():
        message: Event = {"role": "assistant", "content": None} | (choice.pop("delta", None) or {})
        choice["message"] = message
        for call in message.get("tool_calls") or ():
            call.pop("index", None)
            message["content"] = message["content"] or None
    kind = "chat.completion" if is_chat else "text_completion"
    return whole | {"object": kind, "choices": [choices[at] for at in sorted(choices)]}


def _extend(whole: Event, piece: Event) -> None:
    """Join a delta to what came before it: texts and lists grow, and anything else is replaced."""
    for key, value in piece.items():
        before = whole.get(key)
        if isinstance(value, dict):
            whole[key] = before or {}
            _extend(whole[key], value)
        elif isinstance(value, list):
            whole[key] = before or []
            _extend_list(whole[key], value)
        elif before and isinstance(value, str):
            if key not in _WHOLE and (key, value) != ("name", before):
                whole[key] = before + value
        elif value is not None or key not in whole:
            whole[key] = value


def _extend_list(items: list[Any], pieces: Iterable[Any]) -> None:
    for piece in pieces:
        is_delta = isinstance(piece, dict) and ("index" in piece or "function" in piece)
        begun = next((item for item in reversed(items) if _continues(item, piece)), None) if is_delta else None
        if begun:
            _extend(begun, piece)
        else:
            items.append(piece)


def _continues(item: Event, piece: Event) -> bool:
    """Some servers give every tool call the same index, or none, so that only its id tells it from the last."""
    is_new = any(piece.get(key) and item.get(key) and piece[key] != item[key] for key in ("id", "type"))
    return item.get("index") == piece.get("index") and not is_new


def _response(events: list[Event]) -> Event:
    whole: Event = next((event["response"] for event in reversed(events) if event.get("response")), {})
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return whole and whole | {"output": whole.get("output") or items}


def _message(events: list[Event]) -> Event:
    whole: Event = {}
    blocks: dict[int, Event] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": message}:
                whole = message
            case {"type": "content_block_start", "index": at, "content_block": block}:
                blocks[at] = block
            case {"type": "content_block_delta", "index": at, "delta": {"citation": citation}}:
                _extend(blocks[at], {"citations": [citation]})
            case {"type": "content_block_delta", "index": at, "delta": delta}:
                _extend(blocks[at], delta)
            case {"type": "message_delta", "delta": delta, **more}:
                counts = {name: count for name, count in more.get("usage", {}).items() if count is not None}
                whole |= delta | more | {"usage": whole.get("usage", {}) | counts}
    for block in blocks.values():
        # A tool call with no arguments, or one that was cut short, keeps the empty input that it began with.
        with suppress(ValueError):
            block["input"] = json.loads(block.pop("partial_json", ""))
    return whole and whole | {"content": [*whole.get("content", ()), *blocks.values()]}
