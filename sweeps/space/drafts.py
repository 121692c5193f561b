"""Making a demo of a model's own reasoning."""

import re

from stepdial.demos import Demo
from stepdial.text.thinking import without_thinking

MOST_STEPS_IN_A_DRAFT = 12

_MARKUP = re.compile(r"\*\*|^#+ +|\\[()\[\]]", re.MULTILINE)


def drafted_demo(question: str, reasoning: str, answer: str) -> Demo | None:
    demo = Demo.from_text(question, _MARKUP.sub("", without_thinking(reasoning)), answer)
    return demo if 1 <= len(demo.steps) <= MOST_STEPS_IN_A_DRAFT else None
