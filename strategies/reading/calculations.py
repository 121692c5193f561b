"""The calculations in a demo's working, whether it writes them out or only states their results."""

from __future__ import annotations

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
from strategies.reading.equations import equations, readable, sides
from strategies.reading.expressions import BAR, Expression
from strategies.reading.questions import read_question

_CONCLUDES = re.compile(r"\b(so|means?|left|total|then|now|remain\w*|therefore|thus|hence|together|altogether)\b", re.I)
_CONVERTS = re.compile(r"\d \w+ (?:in|per|to) (?:an?|one|1|each|every) ", re.I)
_MOST_NUMBERS = 16
_MOST_READINGS = 512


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
