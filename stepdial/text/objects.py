"""Objects as sheets and replies write them, and their fields. A field inside another is named with a dot."""

import ast
import datetime
import json
import math
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

_LONGEST_LITERAL = 100_000
_DEEPEST = 30
_FREE_TEXT = re.compile(
    r"(?:summary|description|comments?|notes?|message|reply|response|details|confidence(?:.?score)?|probability)$",
    re.IGNORECASE,
)
_WORDS_OF_FREE_TEXT = 8
_NUMPY_ARRAY = re.compile(r"\barray\((?=\[)|(?<=\])(?:,\s+dtype=[\w'<]+)?\)(?=\s*[,}\]])")
_NUMPY_GAP = re.compile(r"""(?<=[^\s,:\[{]['"])\s+(?=['"])|(?<=\})\s+(?=\{)""")


def literal(text: str) -> Any:
    """The list or object that JSON, Python or numpy printed as `text`, or None."""
    if not text.startswith(("[", "{")) or len(text) > _LONGEST_LITERAL:
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if "array([" in text:
        text = _NUMPY_ARRAY.sub("", text)
    # numpy prints ['a' 'b'], which Python would read as one string.
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(_NUMPY_GAP.sub(", ", text))
    return None


def object_of(text: str) -> dict[str, Any]:
    """The object that `text` is. Empty for any other text."""
    return in_json_types(value) if isinstance(value := literal(text), dict) else {}


def in_json_types(value: Any, depth: int = 0) -> Any:
    """Any value as JSON holds it, with a number in one form however it was stored."""
    if depth > _DEEPEST:
        return "…"
    if isinstance(value, Mapping):
        return {str(name): in_json_types(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [in_json_types(item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return in_json_types(sorted(value, key=str), depth)
    if isinstance(value, float | Decimal):
        # Fifteen digits hide the noise in 0.1 + 0.2.
        number = float(f"{value:.15g}")
        return None if math.isnan(number) else int(number) if number.is_integer() else number
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    if value is None or type(value) in (str, int, bool):
        return value
    from pydantic_core import to_jsonable_python

    with suppress(ValueError):
        return in_json_types(to_jsonable_python(value), depth + 1)
    return str(value)


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with each string in it changed, at any depth."""
    if isinstance(value, dict):
        return {key: with_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def written(value: Any) -> str:
    """A JSON value as the text of an answer. A list has an item on each line, as it has in a sheet's cell."""
    if isinstance(value, list):
        return "\n".join(map(written, value))
    if isinstance(value, dict):
        return json.dumps(in_json_types(value), ensure_ascii=False, sort_keys=True)
    return value if isinstance(value, str) else json.dumps(value)


def flat_fields(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Every field at every depth, those that hold others included."""
    fields = {}
    for name, value in data.items():
        fields[prefix + name] = value
        if isinstance(value, dict):
            fields |= flat_fields(value, f"{prefix}{name}.")
    return fields


def leaves(data: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that hold no others. A cell or a tag holds its list or object as text, so that is read too."""
    read = {name: literal(value) if isinstance(value, str) else None for name, value in data.items()}
    fields = flat_fields(in_json_types({name: data[name] if value is None else value for name, value in read.items()}))
    return {name: value for name, value in fields.items() if not (value and isinstance(value, dict))}


def without(data: Mapping[str, Any], names: Collection[str | None], prefix: str = "") -> dict[str, Any]:
    """`data` less the fields of these names."""
    return {
        name: without(value, names, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in data.items()
        if prefix + name not in names
    }


def is_free_text(name: str, values: Collection[Any]) -> bool:
    """Whether no two replies would agree on a field, as on a summary or on how sure they are."""
    words = sum(len(value.split()) for value in values if isinstance(value, str) and not value.startswith("["))
    return bool(_FREE_TEXT.search(name)) or words >= _WORDS_OF_FREE_TEXT * max(len(values), 1)


def field_named(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that `name` stands for: "Due date" is dueDate, or failing that invoice.due_date."""
    if name in names:
        return name
    key = field_key(name)
    found = [each for each in names if field_key(each) == key]
    found = found or [each for each in names if field_key(each).endswith(f".{key}")]
    return found[0] if len(found) == 1 else None


def field_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())
