"""A request as text that a person can read and a program can turn back into the same messages."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_ROLE = "system|developer|user|assistant"
_LIKE_A_HEADING = re.compile(rf"^\\*### (?:{_ROLE})$", re.MULTILINE)
_ESCAPED = re.compile(rf"^\\(\\*### (?:{_ROLE}))$", re.MULTILINE)
_HEADING = re.compile(rf"(?:\A|\n\n)### ({_ROLE})\n")


def is_one_block(request: Mapping[str, Any]) -> bool:
    return "prompt" in request or [message["role"] for message in request["messages"]] == ["user"]


def transcript(request: Mapping[str, Any]) -> str:
    """A one-block prompt is its own text. Turns get a heading each; a line that looks like one gets a backslash."""
    if is_one_block(request):
        return str(request["prompt"]) if "prompt" in request else text_of(request["messages"][0])
    return "\n\n".join(
        f"### {message['role']}\n" + _LIKE_A_HEADING.sub(r"\\\g<0>", text_of(message))
        for message in request["messages"]
    )


def read_transcript(text: str) -> list[dict[str, str]]:
    """The messages of a transcript with headings."""
    _, *parts = _HEADING.split(text)
    turns = zip(parts[::2], parts[1::2], strict=True)
    return [{"role": role, "content": _ESCAPED.sub(r"\1", content)} for role, content in turns]


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
