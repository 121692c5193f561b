"""A request as text that a person can read and a program can turn back into the same messages."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_HEADING = re.compile(r"^\\*### (?:system|developer|user|assistant)$", re.MULTILINE)


def transcript(request: Mapping[str, Any]) -> str:
    """A one-block prompt is its own text. Turns get a heading each; a line in them that looks like one gets a backslash."""
    if "prompt" in request:
        return str(request["prompt"])
    messages = request["messages"]
    if len(messages) == 1:
        return _content(messages[0])
    return "\n\n".join(f"### {message['role']}\n" + _HEADING.sub(r"\\\g<0>", _content(message)) for message in messages)


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
