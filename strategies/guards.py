"""The checks on every added or merged step, whoever wrote it. Each returns what is wrong, or None.

The reasons are sent back to a model writer, so they say what to change and never quote the steps further down.
"""

import re
from fractions import Fraction

from stepdial.demos import MERGED, Demo
from stepdial.sentences import sentences
from strategies.places import working
from strategies.reading import numbers, puzzles, words
from strategies.reading.equations import equations

LONGEST_STEP = 60
REPEATED = "it repeats a step that is already there; say something different"
_ANSWER = re.compile(
    rf"(?:\banswer(?: is| would be| will be| must be|:)|####)[\s:*\"“(]*(-?[$€£]?(?:{numbers.DIGITS})|\w+)", re.I
)
_CLOSING_LINE = re.compile(r"(?:(?:so|thus|therefore|hence),? )?(?:the )?(?:final |correct )?answer(?: is|:)", re.I)


def step_fault(text: str, demo: Demo, position: int) -> str | None:
    if fault := _shape_fault(text):
        return fault
    gist = _gist(text)
    if any(gist == _gist(step.text) or (step.origin == MERGED and gist in _gist(step.text)) for step in demo.steps):
        return REPEATED
    if words.length(text) > LONGEST_STEP or len(text) > 10 * LONGEST_STEP:
        return "it is too long; use at most 30 words"
    return (
        _arithmetic_fault(text, demo.question)
        or _number_fault(text, demo, position)
        or puzzles.misstatement(demo.question, text)
        or _answer_fault(text, demo, position)
    )


def merge_fault(text: str, first: str, second: str) -> str | None:
    source = f"{first}\n{second}"
    if words.length(text) > words.length(source):
        return f"it is longer than the two sentences; use fewer than {words.length(source)} words"
    if fault := _shape_fault(text) or _arithmetic_fault(text, source):
        return fault
    if lost := numbers.stated(source) - numbers.known(text):
        return f"it loses {_shown(lost)}; keep every number"
    if new := numbers.stated(text) - numbers.known(source):
        return f"it brings in {_shown(new)}; use only the numbers of the two sentences"
    if _answers(text) - _answers(source):
        return "it states an answer that the two sentences do not"
    if words.content(source) and not numbers.stated(source) and not words.content(text) & words.content(source):
        return "it does not say what the two sentences say"
    return None


def _gist(text: str) -> str:
    return re.sub(r"""[\s.,;:!?"']+""", " ", text).strip().casefold()


def _shown(values: set[Fraction]) -> str:
    return words.listed([numbers.show(value) for value in sorted(values)])


def _shape_fault(text: str) -> str | None:
    if not re.search(r"\w", text):
        return "it is empty"
    if len(text.splitlines()) > 1 or len(sentences(text)) > 1:
        return "it is more than one sentence"
    return "it starts a new question or reply" if re.match(r"[QA]:", text) else None


def _arithmetic_fault(text: str, source: str) -> str | None:
    """A false equation is a fault unless it is quoted from the source."""
    quoted = {str(equation) for equation in equations(source)}
    wrong = [equation for equation in equations(text) if equation.false and str(equation) not in quoted]
    return f"{wrong[0]} is false" if wrong else None


def _number_fault(text: str, demo: Demo, position: int) -> str | None:
    above = numbers.usable("\n".join((demo.question, *(step.text for step in demo.steps[:position]))))
    new = numbers.stated(text) - above
    below = [demo.steps[index].text for index in working(demo) if index >= position]
    counts = set(map(Fraction, puzzles.counts(demo.question)))
    if below and (early := (new - counts) & numbers.stated("\n".join((*below, demo.answer)))):
        return f"it gives {_shown(early)} before the working gets there; do not work ahead"
    derived = above | counts | {Fraction(0), Fraction(1)}
    for equation in equations(text):
        checked = equation.left.whole and equation.right.whole and equation.left.expression.operands
        if checked and not equation.false and numbers.stated(str(equation.left.expression)) <= derived:
            derived |= numbers.stated(str(next(equation.right.expression.leaves())))
    if invented := new - derived:
        return f"it brings in {_shown(invented)} without deriving it; use only numbers from the question and the steps"
    return None


def _answers(text: str) -> set[str]:
    return {match[1] for match in _ANSWER.finditer(text)}


def _answer_fault(text: str, demo: Demo, position: int) -> str | None:
    claims = _answers(text) - _answers(demo.question)
    if _CLOSING_LINE.match(text) or (claims and any(index >= position for index in working(demo))):
        return "it announces the answer; leave that to the end"
    expected = demo.answer.strip("() .").casefold()
    for claim in claims:
        value = numbers.as_number(claim)
        if value is not None and numbers.as_number(expected) not in (None, value):
            return "it changes the answer"
        if re.fullmatch("[A-J]|(?i:yes|no|true|false)", claim) and claim.casefold() != expected:
            return "it changes the answer"
    return None
