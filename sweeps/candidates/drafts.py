"""Making a demo of a model's own reasoning."""

from __future__ import annotations

import re

from stepdial.demos import Demo

MOST_STEPS_IN_A_DRAFT = 12

_THINKING = re.compile(r"\A.*</think>", re.DOTALL)
_MARKUP = re.compile(r"\*\*|^#+ +|\\[()\[\]]", re.MULTILINE)


def drafted_demo(question: str, reasoning: str, answer: str) -> Demo | None:
    demo = Demo.from_text(question, _MARKUP.sub("", _THINKING.sub("", reasoning)), answer)
    return demo if 1 <= len(demo.steps) <= MOST_STEPS_IN_A_DRAFT else None
