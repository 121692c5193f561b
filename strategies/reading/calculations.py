"""The calculations in a demo's working, written out or only implied, and the words around each of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import permutations, product
from math import prod

from stepdial.demos import Demo
from stepdial.text import latex
from strategies.places import working
from strategies.reading import numbers
from strategies.reading.equations import BAR, Expression, equations, readable, sides
from strategies.reading.questions import read_question

_CONCLUDES = re.compile(r"\b(so|means?|left|total|then|now|remain\w*|therefore|thus|hence|together|altogether)\b", re.I)
_CONVERTS = re.compile(r"\d \w+ (?:in|per|to) (?:an?|one|1|each|every) ", re.I)
_MOST_NUMBERS = 16
_MOST_READINGS = 512

_TERM = rf"(?:[$€£\d()%^²³√π]|[.,:](?=\d)|{latex.STAND_IN.pattern}|(?<![^\W\d]|['’])[A-Za-z](?![^\W\d]|['’]))++"
_SIGN = r"[-+*/=–−×÷·<>≈]"
_STRETCH = re.compile(rf"-?{_TERM}(?:(?: ?{_SIGN}+ ?| [xX] (?=[\d$(])| (?=\()|(?<=\d) (?=\d+/)){_TERM})*+")
_RELATION = re.compile(r"[=≈]|\\(?:approx|equiv|[lgn]eq?\b)")


@dataclass(frozen=True)
class Calculation:
    """A true `expression = result`, made in the step at index `step` of the demo."""

    step: int
    expression: Expression
    result: Expression
    written: bool = True

    def __str__(self) -> str:
        return f"{self.expression} = {self.result}"


def calculations(demo: Demo) -> list[Calculation]:
    indices = working(demo)
    question = read_question(demo.question)
    numeric = numbers.as_number(demo.answer) is not None or bool(question.choices)
    found = _calculations(readable(question.stem), tuple(readable(demo.steps[n].text) for n in indices), numeric)
    return [Calculation(indices[each.step], each.expression, each.result, each.written) for each in found]


def written_in(text: str, step: int = 0) -> list[Calculation]:
    found = []
    opening = None
    for equation in equations(readable(text)):
        # In the chain "2 * (3 + 4) = 2 * 7 = 14" the calculation is the first side and the result is the last.
        left = opening if opening and opening.value == equation.left.expression.value else equation.left.expression
        right = equation.right.expression
        opening = None
        if not (equation.exact and equation.left.whole and equation.right.whole):
            continue
        if not left.operands:
            left, right = right, left
        if not left.operands or (left.symbol == BAR and right.operands):
            continue
        if not right.is_number:
            opening = left
        else:
            found.append(
                Calculation(
                    step, left.operands[0].combine("/", left.operands[1]) if left.symbol == BAR else left, right
                )
            )
    return found


@lru_cache(maxsize=512)
def _calculations(stem: str, steps: tuple[str, ...], numeric: bool) -> tuple[Calculation, ...]:
    seen = _operands(stem)
    options: list[list[Calculation]] = []
    for index, text in enumerate(steps):
        options += [[each] for each in written_in(text, index)]
        if (
            numeric
            and "=" not in text
            and not latex.STAND_IN.search(text)
            and not equations(text)
            and _CONCLUDES.search(text)
            and not _CONVERTS.search(text)
        ):
            for value, result in _operands(text).items():
                if value not in seen and (ways := _ways(index, result, list(seen.values()))):
                    options.append(ways)
                    seen[value] = result
        seen = _operands(text) | seen
    return _settle(options)


def _operands(text: str) -> dict[Fraction, Expression]:
    spelled = [Expression.number(numbers.show(value)) for value in sorted(numbers.stated(re.sub(r"\d", "", text)))]
    if re.search(r"\b(?:twice|half|double[sd]?)\b", text, re.I):
        spelled.append(Expression.number("2"))
    written = [side.expression for side in sides(text) if side.whole and side.expression.is_number]
    return {each.value: each for each in (*spelled, *written)}


def _ways(step: int, result: Expression, seen: Sequence[Expression]) -> list[Calculation]:
    """Every way that one operation on two earlier numbers gives this result."""
    if len(seen) > _MOST_NUMBERS:
        return []
    return [
        Calculation(step, expression, result, written=False)
        for left, right in permutations(seen, 2)
        for symbol in "+-*/"
        if right.value and (symbol in "-/" or left.value > right.value)
        if (expression := left.combine(symbol, right)).value == result.value
    ]


def _settle(options: list[list[Calculation]]) -> tuple[Calculation, ...]:
    """Take the reading that uses the most numbers, and leave out each unwritten calculation that is still in doubt."""
    if prod(map(len, options)) > _MOST_READINGS:
        return tuple(ways[0] for ways in options if len(ways) == 1)

    def coverage(reading: tuple[Calculation, ...]) -> int:
        return len({leaf.value for each in reading for leaf in each.expression.leaves()})

    most = max(map(coverage, product(*options)))
    best = [reading for reading in product(*options) if coverage(reading) == most]
    return tuple(column[0] for column in zip(*best, strict=True) if len(set(column)) == 1)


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
    """The step's equations of numbers alone, without units. Empty unless they are all of its mathematics."""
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
