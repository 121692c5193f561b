"""Files that keep the user's message as one text: a bare template, or a template beside a system prompt."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from programs.prompt_file.documents import Document
from programs.prompt_file.formats.base import DESCRIPTIVE, FileFormat, Message
from programs.prompt_file.placeholders import Engine
from stepdial.errors import BadInput

# In lower case, with only their letters left. Of two in one file, the earlier is meant.
_SYSTEM = re.compile("sys(?:tem)?(?:prompt|message|instructions?)?(?:template)?|instructions")
_USER = (
    "userprompt",
    "usermessage",
    "usertemplate",
    "userprompttemplate",
    "prompttemplate",
    "prompt",
    "template",
    "human",
    "user",
)
_LANGCHAINS = {"_type", "input_variables", "optional_variables", "template_format", "validate_template"}
_ENGINES: dict[str, Engine] = {"f-string": "str.format", "jinja2": "jinja"}


class TextFile(FileFormat):
    """One user's message. As Jinja does, it is read without the line break that ends the file."""

    def __init__(self, text: str) -> None:
        self.ending = "\n" * text.endswith("\n")
        self.body = {"messages": [{"role": "user", "content": text.removesuffix("\n")}]}

    def saved_with(self, messages: Sequence[Message], sources: Sequence[int], settings: Mapping[str, Any]) -> str:
        return as_one_text(messages) + self.ending


class TextsFile(FileFormat):
    """A chat whose `texts` each have a key, by role. The other keys are settings, or describe the prompt."""

    def __init__(self, document: Document, texts: Mapping[str, str]) -> None:
        self.document, self.data, self.texts, self.prose = document, document.data, texts, [*texts.values()]
        self.engine = _ENGINES.get(str(self.data.get("template_format")))
        unsent = {*self.prose, *DESCRIPTIVE, *_LANGCHAINS}
        self.body = {key: value for key, value in self.data.items() if key not in unsent and value not in (None, {})}
        self.body["messages"] = [
            {"role": role, "content": self.data[key]} for role, key in texts.items() if self.data[key]
        ]

    def saved_with(self, messages: Sequence[Message], sources: Sequence[int], settings: Mapping[str, Any]) -> str:
        apart = int(messages[0]["role"] == "system")
        system = {self.texts["system"]: messages[0]["content"]} if apart else {}
        return self.document.holding(
            {**self.data, **system, self.texts["user"]: as_one_text(messages[apart:]), **settings}
        )

    def check(self) -> None:
        super().check()
        if " " in str(self.body.get("user", "")):
            raise BadInput(
                f'Its "user" holds a text beside "{self.texts["user"]}", and an API takes an id there. If the model '
                'should read it, move it into the prompt. If it is an id, put it under "extra_body".'
            )


def texts_in(data: Mapping[str, Any]) -> dict[str, str]:
    """The key of the system prompt and that of the user's message. Empty if the data is a request body, or neither."""
    keys = {re.sub("[^a-z]", "", key.lower()): key for key, value in data.items() if isinstance(value, str)}
    system = next((key for name, key in keys.items() if _SYSTEM.fullmatch(name)), None)
    user = next((keys[name] for name in _USER if name in keys), None)
    if "messages" in data or "input" in data or not user or (user == "prompt" and not (system or data.get("system"))):
        return {}
    return {"system": system, "user": user} if system else {"user": user}


def as_one_text(messages: Sequence[Message]) -> str:
    """The last message, after the new demos for which the file has no turns."""
    *demos, asking = (message["content"] for message in messages)
    pairs = ((asked.rstrip(), reply) for asked, reply in zip(demos[::2], demos[1::2], strict=True))
    blocks = [asked + (" " if asked.endswith(":") else "\n") + reply for asked, reply in pairs]
    return "\n\n".join([*blocks, asking])
