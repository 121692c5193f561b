"""The numbers that a text states, and those that it gives its reader."""

import re
from fractions import Fraction
from functools import lru_cache

from stepdial.text import numbers as grammar
from stepdial.text.numbers import CARDINAL, DIGITS, value_of

NUMERAL = re.compile(rf"{DIGITS}|(?a:{CARDINAL})", re.IGNORECASE)

_IMPLIED = {
    r"\b(?:twice|doubl\w+|half|halves|pairs?|both|couple)\b": 2,
    r"\b(?:thrice|tripl\w+|thirds?)\b": 3,
    r"\b(?:quadrupl\w+|quarters?|fourths?)\b": 4,
    r"\bfifths?\b": 5,
    r"\bdozens?\b": 12,
    r"%|\bpercent": 100,
}
_CONVERSIONS = (
    (60, "hour", "minute"),
    (60, "minute", "second"),
    (24, "day|daily", "hour"),
    (7, "week", "day|daily"),
    (12, "year|annual", "month"),
    (52, "year|annual", "week"),
    (12, "foot|feet", "inch"),
    (100, r"dollar|\$", r"\bcents?\b"),
)


def stated(text: str) -> set[Fraction]:
    """The numbers that the text states. A lone "one" is left out, since it is so often a pronoun."""
    return {value_of(number) for number in NUMERAL.findall(text) if number.lower() != "one"}


@lru_cache(maxsize=4096)
def known(text: str) -> frozenset[Fraction]:
    """The numbers a reader of the text has in hand: "twice" gives 2, and "20%" gives 0.2 as well as 20."""
    implied = {Fraction(n) for pattern, n in _IMPLIED.items() if re.search(pattern, text, re.IGNORECASE)}
    shares = {value_of(number) / 100 for number in re.findall(rf"({DIGITS}) ?(?:%|percent)", text)}
    return frozenset(map(value_of, NUMERAL.findall(text))) | implied | shares


@lru_cache(maxsize=4096)
def usable(text: str) -> frozenset[Fraction]:
    """The known numbers, and the factor between any two units of the text: hours and minutes give 60."""
    lower = text.lower()
    factors = {Fraction(n) for n, large, small in _CONVERSIONS if re.search(large, lower) and re.search(small, lower)}
    return known(text) | factors | _in_other_notations(text)


def _in_other_notations(text: str) -> set[Fraction]:
    """The text's values as an answer would be read: 1.2 million gives 1,200,000, and the reverse."""
    text = grammar.with_decimal_points(text)
    found = (*grammar.NUMBER.finditer(text), *grammar.SPELLED.finditer(text))
    values = {abs(Fraction(form)) for form in map(grammar.canonical_form, found) if form}
    scales = [Fraction(scale) for scale in grammar.SCALES.values() if scale >= 10**6]
    return values | {part for value in values for scale in scales if value >= scale for part in (value / scale, scale)}


def percent_changes(text: str) -> set[Fraction]:
    """What a rise or a cut leaves, as a percentage and as a factor: "25%" gives 125, 75, 1.25 and 0.75."""
    rates = map(value_of, re.findall(rf"({DIGITS}) ?(?:%|percent)", text))
    return {(100 + sign * rate) / scale for rate in rates for sign in (1, -1) for scale in (1, 100)}


def appears(amount: str, text: str) -> bool:
    """Whether the text states an amount such as "$5", "3/8" or "25%", which may be there as 0.25."""
    values, there = stated(amount), stated(text)
    return values <= there or (amount.endswith("%") and {value / 100 for value in values} <= there)


def as_number(text: str) -> Fraction | None:
    """The value of a text that is one number and nothing else, such as "$1,200"."""
    match = re.fullmatch(rf"(-?)[$€£]?({DIGITS})%?", text.strip())
    return value_of(match[2]) * (-1 if match[1] else 1) if match else None


def show(value: Fraction) -> str:
    return str(value) if value.denominator == 1 else f"{float(value):.10g}"
