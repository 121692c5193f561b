"""Ways to get one number wrong in a step. Each yields the step with one error, in a seeded order."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from stepdial.demos import Demo
from stepdial.text.latex import without_latex
from stepdial.text.numbers import BELOW_HUNDRED, DIGITS, value_of
from strategies.corruptions.chance import Chance
from strategies.corruptions.lookalikes import lookalikes, written_like
from strategies.reading import numbers
from strategies.reading.calculations import calculations
from strategies.reading.equations import Equation, equations
from strategies.reading.questions import read_question

_MOST_NUMBERS = 24
_TRIES = 4
_LABEL = re.compile(r"(?:\b(?:step|equation|eqn?|statement|case|method|option|part)[ .]*\(?|[^\W\dx]|_\{?)$", re.I)
_NOT_AN_AMOUNT = re.compile(r"(?:st|nd|rd|th)\b|\) [A-Z]")
_REPLACEABLE = re.compile(rf"{DIGITS}|(?a:(?!one\b){BELOW_HUNDRED})", re.IGNORECASE)
_ASSUMES = re.compile(r"\W*(?:let|assume|suppose|say|if we take)\b", re.IGNORECASE)
_SIGN_BEFORE, _SIGN_AFTER = re.compile(r"[-+*/×÷=(] ?[$€£]?$"), re.compile(r"[a-zA-Z]?%? ?[-+*/×÷=)]")


def wrong_operand(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """10 + 38 = 48 becomes 10 + 27 = 48. The result stays, so the steps below still follow from it."""
    text = demo.steps[index].text
    if not any(map(_holds, before := _equations(text))):
        return
    for _, wrong in _with_another_number(text, chance):
        after = _equations(wrong)
        if len(after) == len(before):
            touched = [
                (old, new) for old, new in zip(before, after, strict=True) if str(old) != str(new) and _holds(old)
            ]
            if len(touched) == 1 and _falsified(*touched[0]):
                yield wrong


def wrong_unwritten_result(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """In "That leaves 18", a result whose calculation is not written out."""
    results = {each.result.value for each in calculations(demo) if each.step == index and not each.written}
    return _wrong_value(demo, index, chance, results - _answer_values(demo))


def wrong_term(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """In an equation that has unknowns, or that cannot be evaluated for another reason."""
    text = demo.steps[index].text
    if "=" in text and not _ASSUMES.match(text):
        answers = _answer_values(demo)
        for number, wrong in _with_another_number(text, chance):
            in_equation = _SIGN_BEFORE.search(text[: number.start()]) or _SIGN_AFTER.match(text, number.end())
            if in_equation and value_of(number[0]) not in answers:
                yield wrong


def wrong_number(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Any amount but the answer. In an assumption, only one that the question gave can be wrong."""
    text = demo.steps[index].text
    values = numbers.known(read_question(demo.question).stem if _ASSUMES.match(text) else text)
    return _wrong_value(demo, index, chance, values - _answer_values(demo))


def wrong_final_result(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    return _wrong_value(demo, index, chance, _answer_values(demo))


def _wrong_value(demo: Demo, index: int, chance: Chance, values: set[Fraction]) -> Iterator[str]:
    for number, wrong in _with_another_number(demo.steps[index].text, chance):
        if value_of(number[0]) in values:
            yield wrong


def _with_another_number(text: str, chance: Chance) -> Iterator[tuple[re.Match[str], str]]:
    # A sum that is false already is left alone: changing it might mend it, and would add no error.
    false = {str(each) for each in _equations(text) if each.false}
    amounts = (number for number in _REPLACEABLE.finditer(text) if _is_amount(number))
    # Changing a 1 would leave "3 hour".
    for number in sorted(chance.shuffled(islice(amounts, _MOST_NUMBERS)), key=lambda number: number[0] == "1"):
        for value in lookalikes(value_of(number[0]), chance)[:_TRIES]:
            wrong = text[: number.start()] + written_like(number[0], value) + text[number.end() :]
            if not false or false <= set(map(str, _equations(wrong))):
                yield number, wrong


def _is_amount(number: re.Match[str]) -> bool:
    text = number.string
    labelled = _LABEL.search(text[max(0, number.start() - 12) : number.start()]) and not re.search(
        r"\\[a-z]+$", text[max(0, number.start() - 8) : number.start()]
    )
    return not (labelled or _NOT_AN_AMOUNT.match(text, number.end()))


def _answer_values(demo: Demo) -> set[Fraction]:
    return numbers.stated(dict(read_question(demo.question).choices).get(demo.answer.strip("() "), demo.answer))


def _equations(text: str) -> tuple[Equation, ...]:
    plain = without_latex(re.sub(r"\*\*|\$\$|`|&(?==)|\\[,!; ]", " ", text).replace("{,}", ","))
    return equations(plain)


def _is_false(equation: Equation) -> bool:
    return _sum_first(equation).false


def _holds(equation: Equation) -> bool:
    whole = equation.left.whole and equation.right.whole
    return whole and bool(_sum_first(equation).left.expression.operands) and not _is_false(equation)


def _sum_first(equation: Equation) -> Equation:
    return equation if equation.left.expression.operands else Equation(equation.right, equation.left)


def _falsified(old: Equation, new: Equation) -> bool:
    same_result = _sum_first(old).right.expression == _sum_first(new).right.expression
    return _is_false(new) and same_result
