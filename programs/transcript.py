"""A request as text that a person can read and a program can turn back into the same messages."""

import json
import re
from collections.abc import Mapping
from typing import Any

from stepdial.models.wire import messages_of

_ROLE = "system|developer|user|assistant"
_LIKE_A_HEADING = re.compile(rf"^\\*### (?:{_ROLE})$", re.MULTILINE)


def is_one_block(request: Mapping[str, Any]) -> bool:
    return [message["role"] for message in messages_of(request)] == ["user"]


def transcript(request: Mapping[str, Any]) -> str:
    """The request as text: one block as it is, or turns under headings. A line like a heading gets a backslash."""
    messages = messages_of(request)
    if is_one_block(request):
        return text_of(messages[0])
    return "\n\n".join(
        f"### {message['role']}\n" + _LIKE_A_HEADING.sub(r"\\\g<0>", _shown(message)) for message in messages
    )


def _shown(message: Mapping[str, Any]) -> str:
    """The message's text, and the JSON of any call or result of a tool."""
    parts = message["content"] if isinstance(message.get("content"), list) else []
    calls = [*(message.get("tool_calls") or ()), message.get("function_call"), message.get("item")]
    calls += [part for part in parts if part.get("type") in ("tool_use", "tool_result")]
    return "\n".join(
        filter(None, [*(json.dumps(call, ensure_ascii=False) for call in calls if call), text_of(message)])
    )


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
