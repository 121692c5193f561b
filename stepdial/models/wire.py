"""Where each API's request body has its text. Whatever the API, stepdial works on a list of chat messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Api = Literal["chat", "completions", "responses", "messages"]
Json = Mapping[str, Any]
Place = tuple[Any, ...]
# In the list of messages, an item of the Responses API that is no message stands under this key.
_ITEM = "item"


@dataclass(frozen=True)
class WireFormat:
    """`turns` is the key of the messages or the one text, and `system` that of a system message beside them."""

    api: Api
    route: str
    turns: str
    system: str = "system"

    def messages(self, body: Json) -> list[dict[str, Any]]:
        turns = body[self.turns]
        turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else list(map(_as_message, turns))
        return [{"role": "system", "content": body[self.system]}, *turns] if body.get(self.system) else turns

    def places(self, body: Json) -> list[Place]:
        """Where the content of each of the `messages` is."""
        turns = body[self.turns]
        listed = (
            [(self.turns,)] if isinstance(turns, str) else [(self.turns, at, "content") for at in range(len(turns))]
        )
        return [(self.system,), *listed] if body.get(self.system) else [*listed]

    def settings(self, body: Json) -> dict[str, Any]:
        return {key: value for key, value in body.items() if key not in ("model", self.turns, self.system)}

    def with_messages(self, body: Json, messages: Sequence[Json]) -> dict[str, Any]:
        """The body with other messages, each in the place and the form that the body has for it."""
        apart = {self.system: messages[0]["content"]} if body.get(self.system) else {}
        turns = [message.get(_ITEM, message) for message in messages[len(apart) :]]
        is_text = isinstance(body[self.turns], str) and len(turns) == 1 and isinstance(turns[0]["content"], str)
        return {**body, **apart, self.turns: turns[0]["content"] if is_text else turns}


WIRE_FORMATS: dict[Api, WireFormat] = {
    "chat": WireFormat("chat", "chat/completions", "messages"),
    "completions": WireFormat("completions", "completions", "prompt"),
    "responses": WireFormat("responses", "responses", "input", "instructions"),
    "messages": WireFormat("messages", "messages", "messages"),
}


def wire_of(body: Json) -> WireFormat | None:
    """The format that a body's keys show it to have, or None if it holds no prompt."""
    if isinstance(body.get("messages"), list):
        return WIRE_FORMATS["messages" if "system" in body else "chat"]
    if isinstance(body.get("input"), str | list):
        return WIRE_FORMATS["responses"]
    return WIRE_FORMATS["completions"] if isinstance(body.get("prompt"), str) else None


def wire_at(url: str) -> WireFormat | None:
    """The format of the requests that are posted to this address or path."""
    path = url.partition("?")[0].rstrip("/")
    return next((each for each in WIRE_FORMATS.values() if f"/{path}".endswith(f"/{each.route}")), None)


def _as_message(turn: Any) -> Any:
    is_item = isinstance(turn, dict) and "role" not in turn and "type" in turn
    return {"role": "tool", "content": "", _ITEM: turn} if is_item else turn
