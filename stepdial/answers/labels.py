"""The canonical form of a gold label, and whether an answer matches it. Only algebra goes to SymPy."""

import operator
import re
import unicodedata
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

from stepdial.answers.kinds import Choices, Kind, require_kind
from stepdial.answers.markup import BRACKET_SEQUENCE, expression_of, plain, plain_characters
from stepdial.text.numbers import CURRENCY, canonical_form, number_at, with_decimal_points
from stepdial.text.objects import field_named, leaves, object_of, written

YES_NO = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}
_OPTION = re.compile(r"(?:(?:option|choice) )?[(\[]?([^\W_]{1,2})(?:[)\].:]{1,2}(?: ?(.+))?| - (.+))?", re.IGNORECASE)
_SPELLED_OUT = re.compile(r"[^\W\d_](?:[-,. ]{1,3}[^\W\d_])+")
# A code such as 007 or a date such as 3/12 is no number.
_NOT_A_QUANTITY = re.compile(r"^0\d|/")
_SAME_WORDS = {"": "null", "yes": "true", "no": "false"}
_PAIRS = {"(": ")", "[": "]", "{": "}", "<": ">"}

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


def canonical(value: str, kind: Kind, choices: Choices | None = None) -> str | None:
    """The canonical form of a gold label, or None if the label is not wholly of that kind."""
    require_kind(kind)
    value = " ".join(unicodedata.normalize("NFC", value).split())
    if not value:
        return None
    if kind == "number":
        return _number_of(value)
    if kind == "choice":
        return _option_of(value, choices)
    if kind == "yes_no":
        return YES_NO.get(normalised(value))
    if kind == "math":
        return expression_of(value)
    if kind == "object":
        return written(data) if (data := object_of(value)) else None
    return letters_of(value) if kind == "letters" else value


def same_answer(given: str | None, gold: str, kind: Kind) -> bool:
    """Whether an answer that was read from a reply matches the gold label. None matches nothing."""
    require_kind(kind)
    if given is None:
        return False
    if kind == "object" and (golds := leaves(object_of(gold))):
        return all(field_scores(leaves(object_of(given)), golds).values())
    if kind != "text":
        first, second = canonical(given, kind), canonical(gold, kind)
        if first is not None and second is not None:
            return {"number": same_number, "math": _same_expression}.get(kind, operator.eq)(first, second)
    return normalised(given) == normalised(gold) != ""


def field_scores(fields: Mapping[str, Any], golds: Mapping[str, Any]) -> dict[str, float]:
    """For each gold, 1 if `fields` has its value under its name, and otherwise 0."""
    return {
        name: float((found := field_named(name, fields)) is not None and spelling(fields[found]) == spelling(gold))
        for name, gold in golds.items()
    }


def spelling(value: Any) -> str:
    """A field's value, in JSON's types, as a text that is the same for every way of writing that value."""
    if value and isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{normalised(name)}: {spelling(item)}" for name, item in value.items())) + "}"
    if value and isinstance(value, list):
        return ", ".join(f"[{spelling(item)}]" if isinstance(item, list) else spelling(item) for item in value)
    text = "" if value == {} else written(value).strip()
    if not _NOT_A_QUANTITY.search(text) and (number := _number_of(with_decimal_points(text))):
        return number
    text = normalised(text)
    return _SAME_WORDS.get(text, text)


def normalised(text: str) -> str:
    """`text` without differences of case, spacing, Unicode form or surrounding punctuation."""
    text = unicodedata.normalize("NFKC", plain_characters(text)).casefold()
    text = trimmed(text.replace("_", " ")) or text
    return ("" if BRACKET_SEQUENCE.fullmatch(text) else " ").join(text.split())


def trimmed(text: str) -> str:
    """`text` without the punctuation around it. Signs that belong to a name stay: `C++`, `C#`, `.NET`, `A-`, `A*`."""
    for _ in range(4):
        before, text = text, text.strip().lstrip("\"'`,;:¡¿").rstrip("\"'`.,;:!?")
        if text[:1] == "*" == text[-1:]:
            text = text.strip("*")
        elif BRACKET_SEQUENCE.fullmatch(text):
            break
        elif text and _PAIRS.get(text[0]) == text[-1] and text[-1] not in text[:-1]:
            text = text[1:-1]
        if text == before:
            break
    return text


def letters_of(value: str) -> str | None:
    """One run of letters in lower case, whether it is written whole or spelled out as `k-e-l-a`."""
    text = trimmed(plain_characters(value)).lower()
    if _SPELLED_OUT.fullmatch(text):
        return "".join(filter(str.isalpha, text))
    return text if text.isalpha() else None


@lru_cache(maxsize=4096)
def option_key(text: str) -> str:
    """An option's text in the form that is compared. The same options come back for every reply to a question."""
    return normalised(text)


def label_named(name: str, choices: Choices | None) -> str | None:
    """The option that `name` is the label of. Without options, any Latin letter is a label."""
    if not choices:
        return name.upper() if len(name) == 1 and name.isascii() and name.isalpha() else None
    return next((label for label in (name.upper(), name.lower()) if label in choices), None)


def _option_of(value: str, choices: Choices | None) -> str | None:
    match = _OPTION.fullmatch(plain_characters(value))
    label = label_named(match[1], choices) if match else None
    text = match and (match[2] or match[3])
    if not choices or (label and not text):
        return None if text else label
    if label and text and normalised(text) == option_key(choices[label]):
        return label
    # Options may differ only in case or punctuation, so the exact text is tried first.
    key = normalised(value)
    found = [label for label, option in choices.items() if option.strip() == value]
    found = found or [label for label, option in choices.items() if option_key(option) == key]
    return found[0] if len(found) == 1 else None


def _number_of(label: str) -> str | None:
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


def _same_expression(given: str, gold: str) -> bool:
    """Whether two LaTeX expressions in canonical form are the same answer."""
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
    """Whether brackets tell the two apart, as with (a, b) and [a, b], which Math-Verify would take for the same."""
    ours, theirs = _BRACKETED.fullmatch(first), _BRACKETED.fullmatch(second)
    if not ours or not theirs or ours.groups() == theirs.groups() or "\\cup" in first + second:
        return False
    return first.count(",") == 1 or "\\{" in (ours[1], theirs[1])


def _places(number: str) -> int:
    return len(number.partition(".")[2])


def _value(expression: str) -> str:
    """The expression without a unit, a degree or dollar sign, a closing approximation, separators or text markup."""
    bare = _APPROXIMATION.sub("", _DECORATION.sub("", _UNIT.sub("", expression)))
    bare = bare.replace("{,}", ",").replace("\\varnothing", "\\emptyset")
    if not re.search(r"[(\[]|\\\{", bare):  # (12,102) is a pair
        bare = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), bare)
    return _TEXT.sub(r"\1", bare).strip().removesuffix(".") or expression


def _spelling(expression: str) -> str:
    expression = _ONE_CHARACTER.sub(r"\1", _TEXT.sub(r"\1", expression))
    return re.sub(r"(?<![\d,]) | (?!\d)", "", expression.replace("dfrac", "frac").replace("tfrac", "frac"))


def _number(expression: str) -> str | None:
    return _number_of(expression) if _ONLY_A_NUMBER.fullmatch(expression) else None
