"""Clean labels: their canonical form, and whether an answer matches one."""

from __future__ import annotations

import operator
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from stepdial.answers.equivalence import number_of, same_expression, same_number
from stepdial.answers.kinds import Choices, Kind, require_kind
from stepdial.answers.latex import expression_of
from stepdial.answers.markup import BRACKET_SEQUENCE, plain_characters
from stepdial.text.numbers import with_decimal_points
from stepdial.text.objects import field_named, leaves, object_of, written

_YES_NO = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}
_OPTION = re.compile(r"(?:(?:option|choice) )?[(\[]?([^\W_]{1,2})(?:[)\].:]{1,2}(?: ?(.+))?| - (.+))?", re.IGNORECASE)
_SPELLED_OUT = re.compile(r"[^\W\d_](?:[-,. ]{1,3}[^\W\d_])+")
# A code such as 007 or a date such as 3/12 is no number.
_NOT_A_QUANTITY = re.compile(r"^0\d|/")
_SAME_WORDS = {"": "null", "yes": "true", "no": "false"}
_PAIRS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_SAME = {"number": same_number, "math": same_expression}


def canonical(value: str, kind: Kind, choices: Choices | None = None) -> str | None:
    """The canonical form of a gold label, or None if the label is not wholly of that kind."""
    require_kind(kind)
    value = " ".join(unicodedata.normalize("NFC", value).split())
    if not value:
        return None
    if kind == "number":
        return number_of(value)
    if kind == "choice":
        return _option_of(value, choices)
    if kind == "yes_no":
        return _YES_NO.get(normalised(value))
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
            return _SAME.get(kind, operator.eq)(first, second)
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
    if not _NOT_A_QUANTITY.search(text) and (number := number_of(with_decimal_points(text))):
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
