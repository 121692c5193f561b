"""Equations: the calculations alone."""

import re
from collections.abc import Iterator, Sequence

import dspy

from signatures.styles import WriteCalculations
from stepdial.demos import Demo
from stepdial.text import latex
from strategies.guards import lost_number_fault
from strategies.reading import numbers, words
from strategies.reading.calculations import sums
from strategies.styles.style import Style

_MOST_WORDS = 2


class Equations(Style):
    """Writes one calculation a line, with no words or units. It needs a demo that calculates."""

    name = "equations"
    signature = WriteCalculations
    example = dspy.Example(
        question="Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        steps="Nora buys 3 boxes of 12 pens, so she has 3 * 12 = 36 pens.\nAfter giving 5 away, she has 31 pens left.",
        rewritten="3 * 12 = 36\n36 - 5 = 31",
    )

    def template(self, demo: Demo) -> Iterator[str]:
        for step, found in zip(demo.steps, sums(demo), strict=True):
            yield from [step.text] if found is None else (each.text for each in found)

    def misfit(self, demo: Demo) -> str | None:
        # A model can write out a calculation that the steps make in words.
        in_words = numbers.as_number(demo.answer) is not None and len(numbers.stated(demo.reasoning)) > 1
        return None if in_words or any(found != [] for found in sums(demo)) else "the reasoning has no calculations"

    def check(self, lines: Sequence[str], demo: Demo) -> str | None:
        for line in lines:
            if sum(len(word) > 1 for word in words.words(latex.masked(line))) > _MOST_WORDS:
                return "it has words; write the calculations alone"
        if not any(re.search(r"[=≈\\]", line) for line in lines):
            return "it has no calculation; write each with an equals sign"
        return lost_number_fault(lines, demo)
