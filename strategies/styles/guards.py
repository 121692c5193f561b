"""The checks on reasoning that was written again, whoever wrote it. Each returns what is wrong, or None."""

import re
from collections.abc import Sequence
from fractions import Fraction

from stepdial.demos import Demo
from strategies.guards import DECLINES, answers, arithmetic_fault, latex_fault, shown
from strategies.reading import numbers, puzzles
from strategies.reading.calculations import calculations
from strategies.reading.questions import read_question


def rewrite_fault(lines: Sequence[str], demo: Demo) -> str | None:
    text, source = "\n".join(lines), f"{demo.question}\n{demo.reasoning}"
    if fault := reply_fault(lines, demo):
        return fault
    known = numbers.usable(source) | _calculated(demo) | set(map(Fraction, puzzles.counts(demo.question)))
    if invented := numbers.stated(text) - known - numbers.stated(demo.answer):
        return f"it brings in {shown(invented)}; use only the numbers of the steps"
    claimed = answers(text) | set(re.findall(r"\(([A-J])\)", text if read_question(demo.question).choices else ""))
    if any(not re.search(rf"(?<!\w){re.escape(claim)}(?!\w)", f"{demo.reasoning} {demo.answer}") for claim in claimed):
        return "it changes the answer"
    return latex_fault(text, source)


def reply_fault(lines: Sequence[str], demo: Demo) -> str | None:
    """What rules out any reasoning for the demo, even one that goes its own way."""
    text = "\n".join(lines)
    if not re.search(r"\w", text):
        return "it is empty"
    if DECLINES.match(text):
        return "it declines the task"
    if any(re.match(r"(?:Q|Question):", line) for line in lines):
        return "it starts a new question"
    return arithmetic_fault(text, demo.reasoning) or puzzles.misstatement(demo.question, text)


def lost_number_fault(lines: Sequence[str], demo: Demo) -> str | None:
    """The steps need the numbers of their calculations and their answer. With no calculation, all that they bring."""
    stated = numbers.stated(demo.reasoning)
    needed = _calculated(demo) or stated - numbers.known(demo.question)
    lost = (needed | numbers.stated(answer_in_full(demo))) & stated - numbers.known("\n".join(lines))
    return f"it loses {shown(lost)}; keep every calculation and its result" if lost else None


def answer_in_full(demo: Demo) -> str:
    """The answer, or the text of the choice that it names."""
    return dict(read_question(demo.question).choices).get(demo.answer.strip("() .").upper(), demo.answer)


def size(text: str) -> int:
    """Characters, less those that only space out a sum."""
    return len(re.sub(r" ?([-+*/=]) ?", r"\1", text))


def _calculated(demo: Demo) -> set[Fraction]:
    return numbers.stated("\n".join(map(str, calculations(demo))))
