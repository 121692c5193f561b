"""OpenAI's Chat Completions format. The other formats say how they differ from it, and are translated through it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from stepdial.errors import BadInput

Api = Literal["chat", "completions", "responses", "messages"]
Json = Mapping[str, Any]
Place = tuple[Any, ...]


class WireFormat:
    """`turns` is the key of the messages or the one text, and `system` that of a system message beside them."""

    api: Api = "chat"
    title = "Chat Completions"
    route = "chat/completions"
    turns = "messages"
    system = "system"
    limit = "max_tokens"

    def recognises(self, body: Json) -> bool:
        return isinstance(body.get(self.turns), list)

    def check(self, body: Json) -> None:
        """Raise BadInput if the request should not be sent."""

    # Where the text is.

    def messages(self, body: Json) -> list[dict[str, Any]]:
        turns = body[self.turns]
        turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else list(map(self._as_message, turns))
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
        turns = list(map(self._as_turn, messages[len(apart) :]))
        is_text = isinstance(body[self.turns], str) and len(turns) == 1 and isinstance(turns[0]["content"], str)
        return {**body, **apart, self.turns: turns[0]["content"] if is_text else turns}

    def _as_message(self, turn: Any) -> Any:
        return turn

    def _as_turn(self, message: Json) -> Any:
        return message

    # Translation. A setting that a format does not know passes as it is, since a server may have its own.

    def as_chat(self, body: Json) -> dict[str, Any]:
        """The chat body that asks the same. Raises BadInput if there is none."""
        return {"messages": self.messages(body), **self.settings(body)}

    def from_chat(self, chat: Json) -> dict[str, Any]:
        """The body in this format that asks what a chat body does. Raises BadInput if there is none."""
        return dict(chat)

    def reply_as_chat(self, reply: Json) -> dict[str, Any]:
        """A response's JSON as a chat completion."""
        return dict(reply)

    def _no_place_for(self, what: str) -> BadInput:
        return BadInput(f"{what} cannot be translated between the {self.title} and Chat Completions APIs")

    def _refuse(self, settings: Json, names: Iterable[str]) -> None:
        if found := next(filter(settings.get, names), None):
            raise self._no_place_for(f'"{found}"')


def value_at(body: Any, *path: str) -> Any:
    """The value under these nested keys of a JSON body, or None."""
    for name in path:
        body = body.get(name) if isinstance(body, dict) else None
    return body


def without(body: Json, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in body.items() if key not in keys}


def given(**keys: Any) -> dict[str, Any]:
    """The keys that have a value."""
    return {key: value for key, value in keys.items() if value is not None}


def tool_call(call_id: Any, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def chat_completion(reply: Json, message: Json, finish: str, usage: Json) -> dict[str, Any]:
    """A chat completion with this message and these counts. It keeps what else the response says of its bill."""
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    kept = {key: reply[key] for key in ("id", "model", "service_tier", "timings") if key in reply}
    own = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
    return {**kept, "choices": [choice], "usage": {**without(own, "total_tokens"), **usage}}
