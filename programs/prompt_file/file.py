"""A prompt file as the user saved it, and the request body that it stands for."""

from __future__ import annotations

import codecs
import io
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import yaml

from programs.prompt_file import jinja
from stepdial.errors import BadInput
from stepdial.keys import key_among, key_in_text
from stepdial.models.verbatim import check_settings
from stepdial.models.wire import WIRE_FORMATS, Api, WireFormat, wire_of
from stepdial.tasks.sheets.contents import decode, read_bytes

Syntax = Literal["json", "yaml", "text"]
MOST_BYTES = 2_000_000
MOST_DEPTH = 100
MOST_FROM_ALIASES = 200_000
ROLES = ("system", "developer", "user", "assistant", "tool")
# One whole reply is read for each question.
NOT_SENT = ("stream", "stream_options", "n")
_SUFFIXES: dict[str, Syntax] = {".json": "json", ".yaml": "yaml", ".yml": "yaml"}
_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*\{\s*"|\{\s*"(?:model|messages)")')
_NO_KEYS = "as a run keeps copies of the file. Keys go in the environment."


@dataclass(frozen=True)
class PromptFile:
    """`saved` is the file's text with its byte order mark and its line ends, so that it encodes to the same bytes.

    `api` is given where it is known apart from the body's keys, as it is for a log.
    """

    name: str
    saved: str
    encoding: str = "utf-8"
    api: Api | None = None

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> PromptFile:
        try:
            if len(content := read_bytes(path)) > MOST_BYTES:
                raise BadInput(f"It is over {MOST_BYTES // 10**6} MB, which is the limit for a prompt.")
            encoding = _keeping_the_mark(decode(content, encoding)[1], content)
            file = cls(path.name, content.decode(encoding), encoding)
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

    @cached_property
    def syntax(self) -> Syntax:
        suffixes = [suffix for suffix in Path(self.name.lower()).suffixes if suffix not in (".j2", ".jinja", ".jinja2")]
        return _SUFFIXES.get("".join(suffixes[-1:])) or ("json" if _OPENS_AS_JSON.match(self.text) else "text")

    @cached_property
    def data(self) -> Any:
        """As Jinja does, a text file is read without the line break that ends it."""
        if self.syntax == "text":
            return self.text.removesuffix("\n")
        try:
            data = json.loads(self.text) if self.syntax == "json" else _from_yaml(self.text)
            _check_depth(data)
            # YAML's dates and aliases become what a request can carry.
            return json.loads(json.dumps(data, default=str, allow_nan=False))
        except BadInput:
            raise
        except RecursionError:
            raise BadInput(
                f"It is nested more than {MOST_DEPTH} levels deep, which is the limit. Flatten it."
            ) from None
        except (ValueError, TypeError, LookupError, AttributeError, yaml.YAMLError) as error:
            is_bare = re.search(r"""(?:^\s*[\w-]*|"):\s*\{\{""", self.text, re.MULTILINE)
            fix = 'A variable must stand inside a quoted string, as in "{{ question }}".' if is_bare else "Mend that."
            cause = " ".join(str(error).split())[:200]
            raise BadInput(f"It is not valid {self.syntax.upper()}: {cause}. {fix}") from None

    @cached_property
    def body(self) -> dict[str, Any]:
        """The request that the file stands for, with its variables still to be filled."""
        data = self.data
        if isinstance(data, dict):
            return data
        return {"messages": data if isinstance(data, list) else [{"role": "user", "content": data}]}

    @cached_property
    def wire(self) -> WireFormat:
        found = WIRE_FORMATS[self.api] if self.api else wire_of(self.body)
        assert found is not None
        return found

    @cached_property
    def places(self) -> list[tuple[Any, ...]]:
        """Where each message's content is in `data`."""
        if isinstance(self.data, dict):
            return self.wire.places(self.data)
        return [()] if isinstance(self.data, str) else [(index, "content") for index in range(len(self.data))]

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        """With their variables still to be filled."""
        return self.wire.messages(self.body)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every other key. Those under `extra_body` join them, as the openai package would send them."""
        own = self.wire.settings(self.body)
        extra = own.pop("extra_body", None) or {}
        return {key: value for key, value in (own | extra).items() if key not in NOT_SENT}

    @property
    def model(self) -> str | None:
        return self.data.get("model") if isinstance(self.data, dict) else None

    @property
    def is_for_completions(self) -> bool:
        return self.wire.api == "completions"

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return jinja.variables(self.messages)

    def filled(self, values: Mapping[str, str]) -> list[dict[str, Any]]:
        return jinja.rendered(self.messages, values)

    def check(self) -> None:
        # First, since other messages may quote the file.
        if (at := key_in_text(self.text)) is not None:
            line = self.text.count("\n", 0, at) + 1
            raise BadInput(f"Take the key out of line {line:,}, {_NO_KEYS} In an example, write YOUR_KEY.")
        if place := key_among(data := self.data):
            raise BadInput(f'Take "{place}" out, {_NO_KEYS}')
        if not (isinstance(data, str | list) or (isinstance(data, dict) and wire_of(data))):
            raise BadInput(
                'It holds no prompt. Give a chat request body with "messages", a list of messages, or a text template.'
            )
        for number, message in enumerate(self.messages, 1):
            if not isinstance(message, dict) or message.get("role") not in ROLES:
                raise BadInput(f'Message {number} needs a "role", which is one of {", ".join(ROLES)}.')
            if not (_is_content(message.get("content")) or message.get("tool_calls")):
                raise BadInput(f'Message {number} needs a "content", which is a string or a list of parts.')
        extra = data.get("extra_body") if isinstance(data, dict) else None
        if not isinstance(extra or {}, dict) or not isinstance(self.model, str | None):
            raise BadInput('Its "model" must be a string, and its "extra_body" an object.')
        check_settings(self.settings)
        if not self.variables:
            other = re.search(r"\$?\{([^\W\d]\w*)\}", self.text)
            fix = f"Write {other[0]} as {{{{ {other[1]} }}}}" if other else "Write {{ column }} where a cell goes"
            raise BadInput(f"It has no variable, so every row would send the same request. {fix}.")
        if not any(message["role"] == "user" for message in self.messages):
            raise BadInput('It has no message with the role "user". Put the question in one.')


def _from_yaml(text: str) -> Any:
    """Its aliases are measured before they are written out."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value)
        return 1 + sum(map(size, chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value))

    loader = yaml.SafeLoader(io.StringIO(text))  # Given a stream, its errors quote no line, which might hold a key.
    root = loader.get_single_node()
    if root and size(root) > 2 * len(text) + MOST_FROM_ALIASES:
        raise BadInput(
            f"Its aliases expand to over {MOST_FROM_ALIASES:,} characters plus twice the file's length, which is the "
            "limit. Use fewer of them."
        )
    return root and loader.construct_document(root)


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > MOST_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)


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
