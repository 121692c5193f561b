"""Showing users' and models' text in a terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot move the cursor or retitle the window."""
    return _CONTROL.sub(lambda match: match.group().encode("unicode_escape").decode(), text)
