"""Whether two numbers, or two LaTeX expressions, are the same answer. Only those that need algebra go to SymPy."""

from __future__ import annotations

import re
from fractions import Fraction

from stepdial.answers.markup import plain
from stepdial.text.numbers import CURRENCY, canonical_form, number_at, with_decimal_points

_UNIT_SIGN = re.compile(rf" ?(?:%|percent|{CURRENCY})?")
_TEXT = re.compile(r"\\(?:text[a-z]{0,6}|math(?:rm|bf|it|sf)|mbox) ?\{([^{}]*)\}")
# "a.m." and "million" change the value, and a lone `\mathrm{i}` or `\text{e}` is a constant.
_UNIT = re.compile(
    r"(?<=[^\s,=+*/^_(-])(?: ?\\(?:text|textrm|mathrm|mbox) ?\{(?! ?(?:[ap]\.?m\b|[ie]\}|[mb]illion|thousand))"
    r"[^{}\d]*\}(?:\^\{?\d\}?)?/?)+$",
    re.IGNORECASE,
)
_DECORATION = re.compile(r"\^ ?(?:\\circ|\{ ?\\circ ?\})|\\degree|\\\$|^[a-z] ?\\in(?![a-z])|^(?:[a-z] ?)?\\approx")
_APPROXIMATION = re.compile(r"\\approx[^,]*$")
_ONE_CHARACTER = re.compile(r"(?<=[\^_])\{(\w)\}")
_BASE = re.compile(r"(\d[\dA-F.]*)_\{?(\d+)\}?")
_ONLY_A_NUMBER = re.compile(r"(?:\\[dt]?frac|\\overline|[^\\%])+(?<![\d][A-Za-z])")  # 2k is a product
_BRACKETED = re.compile(r"(\\\{|[(\[])[^,]+,.+(\\\}|[)\]])")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?![\d,])")
_WORDS = re.compile(r"[^\W\d_]{4,}(?: [^\W\d_]+)*")
_EXACT_ENOUGH = re.compile(r"\.\d{6}")


def number_of(label: str) -> str | None:
    """The canonical form of a label that is one number and nothing else."""
    text = label if label.isdigit() and label.isascii() else plain(label).strip().replace("- ", "-")
    match = number_at(text)
    return canonical_form(match) if match and _UNIT_SIGN.fullmatch(text[match.end() :].removesuffix(".")) else None


def same_number(first: str, second: str) -> bool:
    """Whether two canonical numbers are equal, or one is a long decimal and the other is its rounding."""
    if first == second:
        return True
    short, long = sorted((first, second), key=_places)
    if _places(long) < 6 or len(long.replace(".", "").lstrip("-0")) < 6:
        return False
    gap, places = abs(Fraction(short) - Fraction(long)), max(_places(short), 2)
    if gap <= min(abs(Fraction(long)) / 10**12, Fraction(1, 10**6)):  # the noise of binary floating point
        return True
    return "." in short and abs(Fraction(short)) * 10**places >= 10 and gap * 2 * 10**places <= 1


def same_expression(given: str, gold: str) -> bool:
    """Both are in canonical form."""
    if _spelling(given) == _spelling(gold):
        return True
    worded = bool(_TEXT.fullmatch(given) or _TEXT.fullmatch(gold))
    given, gold = _value(given), _value(gold)
    first, second = _spelling(given), _spelling(gold)
    if first == second or (worded and first.casefold().strip("().") == second.casefold().strip("().")):
        return True
    if any(bases := [_BASE.fullmatch(first), _BASE.fullmatch(second)]):
        # The question names the base, so a reply may leave it out. SymPy would take any base for any other.
        return not all(bases) and first.partition("_")[0] == second.partition("_")[0]
    if (other := _number(gold)) and (one := _number(given) or _number(with_decimal_points(given))):
        return one == other or (all(map(_EXACT_ENOUGH.search, (one, other))) and same_number(one, other))
    if _brackets_differ(first, second):
        return False
    if _WORDS.fullmatch(given) and _WORDS.fullmatch(gold):  # as products of letters, anagrams would be equal
        return first.casefold() == second.casefold()
    from stepdial.answers.symbolic import equivalent

    return equivalent(given, gold)


def _brackets_differ(first: str, second: str) -> bool:
    """Math-Verify takes a tuple for a set, and (a, b) for [a, b]. Only a longer vector may be in either bracket."""
    ours, theirs = _BRACKETED.fullmatch(first), _BRACKETED.fullmatch(second)
    if not ours or not theirs or ours.groups() == theirs.groups() or "\\cup" in first + second:
        return False
    return first.count(",") == 1 or "\\{" in (ours[1], theirs[1])


def _places(number: str) -> int:
    return len(number.partition(".")[2])


def _value(expression: str) -> str:
    """Without a unit, a degree or dollar sign, a closing approximation, separators, or the markup around words."""
    bare = _APPROXIMATION.sub("", _DECORATION.sub("", _UNIT.sub("", expression)))
    bare = bare.replace("{,}", ",").replace("\\varnothing", "\\emptyset")
    if not re.search(r"[(\[]|\\\{", bare):  # (12,102) is a pair
        bare = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), bare)
    return _TEXT.sub(r"\1", bare).strip().removesuffix(".") or expression


def _spelling(expression: str) -> str:
    expression = _ONE_CHARACTER.sub(r"\1", _TEXT.sub(r"\1", expression))
    return re.sub(r"(?<![\d,]) | (?!\d)", "", expression.replace("dfrac", "frac").replace("tfrac", "frac"))


def _number(expression: str) -> str | None:
    return number_of(expression) if _ONLY_A_NUMBER.fullmatch(expression) else None
