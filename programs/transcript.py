"""A request as text that a person can read and a program can turn back into the same messages."""

import re
from collections.abc import Mapping
from typing import Any

_ROLE = "system|developer|user|assistant"
_LIKE_A_HEADING = re.compile(rf"^\\*### (?:{_ROLE})$", re.MULTILINE)


def is_one_block(request: Mapping[str, Any]) -> bool:
    return "prompt" in request or [message["role"] for message in request["messages"]] == ["user"]


def transcript(request: Mapping[str, Any]) -> str:
    """The request as text: one block as it is, or turns under headings. A line like a heading gets a backslash."""
    if is_one_block(request):
        return str(request["prompt"]) if "prompt" in request else text_of(request["messages"][0])
    return "\n\n".join(
        f"### {message['role']}\n" + _LIKE_A_HEADING.sub(r"\\\g<0>", text_of(message))
        for message in request["messages"]
    )


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
