"""Telling the mathematics of a step from the words around it, be it arithmetic, algebra or LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stepdial.demos import Demo
from stepdial.text import latex
from strategies.reading import numbers
from strategies.reading.calculations import Calculation, calculations
from strategies.reading.equations import equations

_TERM = rf"(?:[$€£\d()%^²³√π]|[.,:](?=\d)|{latex.STAND_IN.pattern}|(?<![^\W\d]|['’])[A-Za-z](?![^\W\d]|['’]))++"
_SIGN = r"[-+*/=–−×÷·<>≈]"
_STRETCH = re.compile(rf"-?{_TERM}(?:(?: ?{_SIGN}+ ?| [xX] (?=[\d$(])| (?=\()|(?<=\d) (?=\d+/)){_TERM})*+")
_RELATION = re.compile(r"[=≈]|\\(?:approx|equiv|[lgn]eq?\b)")


@dataclass(frozen=True)
class Sum:
    """A piece of mathematics, and the words of its step on either side of it."""

    before: str
    text: str
    after: str


def sums(demo: Demo) -> list[list[Sum] | None]:
    """The sums of each step. None for a step whose mathematics cannot be told from its words."""
    # A calculation that is not written out is a guess from its result, and too loose a one among choices or facts.
    found = [each for each in calculations(demo) if each.written or numbers.as_number(demo.answer) is not None]
    return [_sums(step.text, [each for each in found if each.step == n]) for n, step in enumerate(demo.steps)]


def _sums(text: str, made: Sequence[Calculation]) -> list[Sum] | None:
    if latex.formulas(text):
        return _stretches(text)
    if made and not made[0].written:
        return _unwritten(text, made[0]) if len(made) == 1 else []
    return _arithmetic(text) or _stretches(text)


def _unwritten(text: str, made: Calculation) -> list[Sum]:
    before, _, after = text.rpartition(str(made.result))
    return [Sum(before.rstrip("$€£"), str(made), after)]


def _arithmetic(text: str) -> list[Sum]:
    """Equations of numbers alone, without their units. Empty unless they are all the mathematics that there is."""
    chains: list[tuple[int, list[str], int]] = []
    restated = False
    for equation in equations(text):
        left, right = equation.left, equation.right
        if equation.false or not (left.whole and right.whole) or (not equation.exact and not left.expression.operands):
            return []
        if chains and chains[-1][2] == left.end:
            start, sides, _ = chains.pop()
            # A side that only restates the one before it can go. In a running total, "3 + 4 = 7 * 2 = 14", it cannot.
            sides = sides[:-1] if equation.exact and len(sides) == 2 and restated else sides
        else:
            start, sides = left.start, [str(left.expression)]
        chains.append((start, [*sides, str(right.expression)], right.end))
        restated = equation.exact
    edges = [0, *(edge for start, _, end in chains for edge in (start, end)), len(text)]
    prose = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    # "Total cost = 3 * 4 = 12" has a label, where "x = 3 * 4 = 12" has algebra.
    if any("=" in re.sub(r"(?<=[^\W\d]{2}) ?= ?$", "", each) for each in prose):
        return []
    return [Sum(prose[n], " = ".join(sides), prose[n + 1]) for n, (_, sides, _) in enumerate(chains)]


def _stretches(text: str) -> list[Sum] | None:
    shield = latex.Shield()
    hidden = shield.hide(text)
    found = [each for each in _STRETCH.finditer(hidden) if _RELATION.search(shield.restore(each[0]))]
    edges = [0, *(edge for each in found for edge in each.span()), len(hidden)]
    prose = [hidden[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    torn = re.search(rf"=|{_SIGN} ?\0|\0 ?{_SIGN}", "\0".join(prose))
    if torn or any(each[0].count("(") != each[0].count(")") for each in found):
        return None
    return [Sum(*map(shield.restore, (prose[n], each[0], prose[n + 1]))) for n, each in enumerate(found)]


def is_arithmetic(demo: Demo) -> bool:
    """Whether the demo works towards a number or a formula, so that its sums carry the reasoning."""
    made = sums(demo)
    mathematical = numbers.as_number(demo.answer) is not None or re.search(r"[\d\\]|^\(?[A-J]\)?$", demo.answer)
    return bool(mathematical) and any(made)
