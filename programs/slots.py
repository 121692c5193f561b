"""Where the inputs go in a saved request.

A demo or an instruction may itself contain "{question}", so the slot is the last one in the last message, and
filling it is no `str.format` or `str.replace`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from stepdial.errors import BadInput


def placeholder(name: str) -> str:
    return f"{{{name}}}"


def last_text(request: Mapping[str, Any]) -> str:
    text = request["prompt"] if "prompt" in request else request["messages"][-1]["content"]
    return text if isinstance(text, str) else ""


def with_last_text(request: Mapping[str, Any], text: str) -> dict[str, Any]:
    if "prompt" in request:
        return {**request, "prompt": text}
    *earlier, last = request["messages"]
    return {**request, "messages": [*earlier, {**last, "content": text}]}


def pieces(text: str, names: Sequence[str]) -> list[str]:
    """Fixed text and input names in turn, beginning and ending with text."""
    parts, start = [], 0
    for place, name in sorted((text.rfind(placeholder(name)), name) for name in names):
        if place < 0:
            raise BadInput(f"The saved prompt has no {placeholder(name)} in its last message. Run the sweep again.")
        parts += [text[start:place], name]
        start = place + len(placeholder(name))
    return [*parts, text[start:]]


def fill(request: Mapping[str, Any], inputs: Mapping[str, str]) -> dict[str, Any]:
    parts = pieces(last_text(request), list(inputs))
    parts[1::2] = [inputs[name] for name in parts[1::2]]
    return with_last_text(request, "".join(parts))
