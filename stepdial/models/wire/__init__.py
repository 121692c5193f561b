"""The APIs that a request can be written for, one to a file. Whatever the API, stepdial works on chat messages."""

from typing import Any

from stepdial.models.wire.base import Api, Json, WireFormat, value_at
from stepdial.models.wire.completions import CompletionsFormat
from stepdial.models.wire.messages import MessagesFormat, fits_messages
from stepdial.models.wire.responses import ResponsesFormat

__all__ = ["WIRE_FORMATS", "Api", "WireFormat", "fits_messages", "messages_of", "value_at", "wire_at", "wire_of"]

WIRE_FORMATS: dict[Api, WireFormat] = {
    each.api: each for each in (WireFormat(), CompletionsFormat(), ResponsesFormat(), MessagesFormat())
}


def wire_of(body: Json) -> WireFormat | None:
    """The format that a body's keys show it to have, or None if it holds no prompt."""
    apis: tuple[Api, ...] = ("messages", "chat", "responses", "completions")
    return next((WIRE_FORMATS[api] for api in apis if WIRE_FORMATS[api].recognises(body)), None)


def wire_at(url: str) -> WireFormat | None:
    """The format of the requests that are posted to this address or path."""
    path = url.partition("?")[0].rstrip("/")
    return next((each for each in WIRE_FORMATS.values() if f"/{path}".endswith(f"/{each.route}")), None)


def messages_of(body: Json) -> list[dict[str, Any]]:
    """The messages of a request body in any format."""
    return (wire_of(body) or WIRE_FORMATS["chat"]).messages(body)
