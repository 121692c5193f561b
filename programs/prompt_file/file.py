"""A prompt file as the user saved it, and the request body that it stands for."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from programs.prompt_file import jinja
from programs.prompt_file.formats import FileFormat, format_of, plain_format
from programs.prompt_file.formats.refused import refuse_by_text
from programs.prompt_file.placeholders import JinjaSyntax, syntax_of
from stepdial.errors import BadInput
from stepdial.keys import key_among, key_in_text
from stepdial.models.verbatim import check_settings
from stepdial.models.wire import Api, WireFormat
from stepdial.tasks.sheets.contents import decode, read_bytes
from stepdial.text.objects import with_strings

MOST_BYTES = 2_000_000
ROLES = ("system", "developer", "user", "assistant", "tool")
# One whole reply is read for each question.
NOT_SENT = ("stream", "stream_options", "n")
_NO_KEYS = "as a run keeps copies of the file. Keys go in the environment."


@dataclass(frozen=True)
class PromptFile:
    """`saved` is the file's text with its byte order mark and its line ends, so that it encodes to the same bytes.

    `api` is given where it is known apart from the body's keys, as it is for a log. Such a file, like one that
    `is_plain`, is a request or one text in Jinja, and is sent with whatever keys and braces it has.
    """

    name: str
    saved: str
    encoding: str = "utf-8"
    api: Api | None = None
    is_plain: bool = False

    @classmethod
    def read(
        cls, path: Path, encoding: str | None = None, api: Api | None = None, is_plain: bool = False
    ) -> PromptFile:
        try:
            if len(content := read_bytes(path)) > MOST_BYTES:
                raise BadInput(f"It is over {MOST_BYTES // 10**6} MB, which is the limit for a prompt.")
            encoding = _keeping_the_mark(decode(content, encoding)[1], content)
            file = cls(path.name, content.decode(encoding), encoding, api, is_plain)
            file.check()
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from error
        return file

    @property
    def content(self) -> bytes:
        try:
            return self.saved.encode(self.encoding)
        except UnicodeEncodeError:  # A rewritten demo may have a character that an old code page lacks.
            return self.saved.encode(errors="replace")

    @cached_property
    def text(self) -> str:
        return self.saved.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def with_text(self, text: str) -> PromptFile:
        if text == self.text:
            return self
        line_end = re.search(r"\r\n|\r|\n", self.saved)
        mark = "\ufeff" * self.saved.startswith("\ufeff")
        return replace(self, saved=mark + text.replace("\n", line_end[0] if line_end else "\n"))

    @property
    def is_from_a_log(self) -> bool:
        return self.api is not None

    @property
    def _is_detected(self) -> bool:
        return not (self.api or self.is_plain)

    @cached_property
    def format(self) -> FileFormat:
        return format_of(self.name, self.text) if self._is_detected else plain_format(self.name, self.text, self.api)

    @cached_property
    def syntax(self) -> JinjaSyntax:
        texts = jinja.strings(self.wire.messages(self.format.body))
        return syntax_of(texts, self.format.engine) if self._is_detected else JinjaSyntax()

    @property
    def wire(self) -> WireFormat:
        return self.format.wire

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        """In the shape of a chat, with each string as a Jinja template, whatever the file's own syntax."""
        return with_strings(self.wire.messages(self.format.body), self.syntax.as_jinja)

    @cached_property
    def body(self) -> dict[str, Any]:
        """The request that the file stands for, with its variables still to be filled."""
        own = self.format.body
        return own if self.messages == self.wire.messages(own) else self.wire.with_messages(own, self.messages)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every other key. Those under `extra_body` join them, as the openai package would send them."""
        own = self.wire.settings(self.format.body)
        extra = own.pop("extra_body", None) or {}
        return {key: value for key, value in (own | extra).items() if key not in NOT_SENT}

    @property
    def model(self) -> str | None:
        return self.format.body.get("model")

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return jinja.variables(self.messages)

    @property
    def data_variables(self) -> set[str]:
        """Those whose cells are lists or objects."""
        return {name for text in jinja.strings(self.messages) for name in jinja.data_variables(text)}

    def filled(self, values: Mapping[str, str]) -> list[dict[str, Any]]:
        return self.format.sent(jinja.rendered(self.messages, values))

    def check(self) -> None:
        # First, since other messages may quote the file.
        if (at := key_in_text(self.text)) is not None:
            line = self.text.count("\n", 0, at) + 1
            raise BadInput(f"Take the key out of line {line:,}, {_NO_KEYS} In an example, write YOUR_KEY.")
        if self._is_detected:
            refuse_by_text(self.name, self.text)
        data, prose = self.format.data, self.format.prose
        if place := key_among({key: data[key] for key in data if key not in prose} if isinstance(data, dict) else data):
            raise BadInput(f'Take "{place}" out, {_NO_KEYS}')
        messages = self.wire.messages(self.format.body)
        for number, message in enumerate(messages, 1):
            if not isinstance(message, dict) or message.get("role") not in ROLES:
                raise BadInput(f'Message {number} needs a "role", which is one of {", ".join(ROLES)}.')
            if not (_is_content(message.get("content")) or message.get("tool_calls") or message.get("function_call")):
                raise BadInput(f'Message {number} needs a "content", which is a string or a list of parts.')
        if not isinstance(self.format.body.get("extra_body") or {}, dict) or not isinstance(self.model, str | None):
            raise BadInput('Its "model" must be a string, and its "extra_body" an object.')
        check_settings(self.settings)
        if self._is_detected:
            self.format.check()
        # A demo's reply is no place for a variable, so its braces are text.
        for text in jinja.strings([message for message in messages if message["role"] != "assistant"]):
            self.syntax.check(text)
        if not self.variables and not self.api:
            raise BadInput(
                "It has no variable, so every row would send the same request. Write {{ column }} where a cell goes."
            )
        roles = [message["role"] for message in messages]
        if "user" not in roles and (roles, self.wire.api) != (["system"], "chat"):
            raise BadInput('It needs a message with the role "user", unless it is a chat of one system message.')


def _is_content(content: Any) -> bool:
    if isinstance(content, list):
        return all(isinstance(part, dict) and isinstance(part.get("text", ""), str) for part in content)
    return isinstance(content, str)


def _keeping_the_mark(encoding: str, content: bytes) -> str:
    """The codec that reads a byte order mark as a character, and so writes the same one back."""
    name = codecs.lookup(encoding).name
    if name in ("utf-16", "utf-32"):
        return f"{name}-le" if content.startswith(codecs.BOM_LE) else f"{name}-be"
    return "utf-8" if name in ("ascii", "utf-8-sig") else name
