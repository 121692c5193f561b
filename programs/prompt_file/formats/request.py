"""A request body of any API, or a bare list of messages, in JSON or YAML."""

from collections.abc import Mapping, Sequence
from typing import Any

from programs.prompt_file.documents import Document
from programs.prompt_file.formats.base import FileFormat, Message
from stepdial.errors import BadInput
from stepdial.models.wire import WIRE_FORMATS, Api, wire_of


class RequestFile(FileFormat):
    """`api` is given where it is known apart from the body's keys."""

    def __init__(self, document: Document, api: Api | None = None) -> None:
        self.document, self.data = document, document.data
        self.body = self.data if isinstance(self.data, dict) else {"messages": self.data}
        wire = WIRE_FORMATS[api] if api else wire_of(self.body)
        if not (wire and isinstance(self.body.get(wire.turns), str | list)):
            raise BadInput(
                'It holds no prompt. Give a request body, a list of messages, a "system" beside a "prompt", or a text '
                "template. If your code builds the request from this file, take the requests with `stepdial record`."
            )
        self.wire = wire

    def saved_with(self, messages: Sequence[Message], sources: Sequence[int], settings: Mapping[str, Any]) -> str:
        key = self.wire.turns
        body = self.wire.with_messages(self.body, messages)
        # A system message may stand beside the list.
        apart = len(messages) - len(body[key])
        listed = [source - apart for source in sources[apart:]] if isinstance(self.body[key], list) else []
        return self.document.holding(body | dict(settings) if isinstance(self.data, dict) else body[key], key, listed)
