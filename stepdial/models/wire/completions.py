"""OpenAI's plain-text Completions format, which base models take."""

from typing import Any

from stepdial.errors import BadInput
from stepdial.models.wire.base import Json, WireFormat, without


class CompletionsFormat(WireFormat):
    api = "completions"
    title = "Completions"
    route = "completions"
    turns = "prompt"

    def recognises(self, body: Json) -> bool:
        return isinstance(body.get(self.turns), str)

    def from_chat(self, chat: Json) -> dict[str, Any]:
        contents = [message.get("content") for message in chat["messages"]]
        if not all(isinstance(content, str) for content in contents):
            raise BadInput("The completions API takes plain text only. Use the chat API for images and tools.")
        return {"prompt": "\n\n".join(contents), **without(chat, "messages")}
