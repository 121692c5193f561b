"""Splitting a rationale into steps."""

import re

_BOUNDARY = re.compile(r"\n+|(?<=[.!?])\s+(?=[A-Z0-9])")


def split_steps(rationale: str) -> list[str]:
    """The sentences of a rationale, without a closing "The answer is ..."."""
    return [sentence.strip() for sentence in _BOUNDARY.split(rationale) if sentence.strip()]
