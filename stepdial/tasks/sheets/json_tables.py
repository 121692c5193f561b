"""JSON and JSON Lines, in the shapes that programs write tables in."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import count
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table
from stepdial.tasks.sheets.names import candidates
from stepdial.tasks.sheets.table import Table, numbered

_DEEPEST_WRAPPER = 3
_MOST_KEYS = 1000
# BIG-bench says once, beside its examples, what to do with each of them.
_SHARED_TEXT = {"task_prefix": "instruction", "context": "context", "passage": "passage", "story": "story"}
_GROUPS = ("paragraphs", "qas", "questions")
_BLANK = re.compile(r"\s*")
_FENCE = re.compile(r"(\s*)```\w*")


def read_json(text: str) -> list[Table]:
    documents = list(_documents(_unfenced(text.replace("\r\n", "\n").replace("\r", "\n"))))
    if len(documents) > 1 and all(isinstance(value, list) for _, value in documents):
        return [Table("JSON Lines", documents)]
    if len(documents) > 1:
        return [_from_records(((line, row) for line, value in documents for row in _ungrouped(value)), "JSON Lines")]
    document = documents[0][1] if documents else None
    tables = list(_tables_in(document, "", 0))
    return [*tables, _from_records(documents, "JSON Lines")] if isinstance(document, dict) else tables


def _unfenced(text: str) -> str:
    """Without the Markdown fence that chat models put around JSON. Line numbers stay as they were."""
    fence = _FENCE.match(text)
    return fence[1] + text[fence.end() :].rstrip().removesuffix("```") if fence else text


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line. One value is JSON and several are JSON Lines, whatever the file's name."""
    decoder = json.JSONDecoder(parse_float=Decimal, strict=False)
    line, counted_to, end = 1, 0, 0
    for so_far in count():
        table.check_row_count(so_far)
        blank = _BLANK.match(text, end)
        start = blank.end() if blank else end
        if start == len(text):
            return
        line += text.count("\n", counted_to, start)
        counted_to = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            within = f" (in the value that starts on line {line:,})" if 1 < line < error.lineno else ""
            raise BadInput(
                f"Line {error.lineno:,}, column {error.colno:,}{within} is not valid JSON: {error.msg}. Correct it."
            ) from error
        except (RecursionError, ValueError, ArithmeticError) as error:
            raise BadInput(f"The value on line {line:,} is nested too deeply or has a huge number.") from error
        yield line, value


def _tables_in(value: Any, name: str, depth: int) -> Iterator[Table]:
    if isinstance(value, list) and value:
        if all(isinstance(item, list) for item in value):
            yield Table("JSON", numbered(value), name)
        elif any(isinstance(item, dict) for item in value):
            yield _from_records(enumerate((row for item in value for row in _ungrouped(item)), 1), "JSON", name)
    elif isinstance(value, dict) and value:
        if reshaped := _pandas_shapes(value, name):
            yield from reshaped
        if depth < _DEEPEST_WRAPPER and len(value) <= _MOST_KEYS:
            shared = {column: value[key] for key, column in _SHARED_TEXT.items() if isinstance(value.get(key), str)}
            for key, inner in value.items():
                if shared and isinstance(inner, list):
                    inner = [shared | item if isinstance(item, dict) else item for item in inner]
                yield from _tables_in(inner, f"{name}.{key}" if name else key, depth + 1)


def _pandas_shapes(value: dict[str, Any], name: str) -> list[Table]:
    """Header and rows apart, a list or an object for each column, or an object for each row."""
    parts = list(value.values())
    columns, rows = value.get("columns"), value.get("data")
    if isinstance(columns, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [Table("JSON", numbered([columns, *rows], 0), name, keyed=True)]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [Table("JSON", numbered([list(value), *zip(*parts, strict=True)], 0), name, keyed=True)]
    if not all(isinstance(part, dict) for part in parts):
        return []
    if len(parts) <= _MOST_KEYS and all(key.isdigit() for key in parts[0]):
        by_row = ([part.get(key) for part in parts] for key in parts[0])
        return [Table("JSON", numbered([list(value), *by_row], 0), name, keyed=True)]
    return [_from_records(enumerate(parts, 1), "JSON", name)]


def _ungrouped(record: Any, depth: int = 0) -> list[Any]:
    """SQuAD groups questions under their paragraph and article. Each becomes a record with its group's fields."""
    if not isinstance(record, dict) or depth == _DEEPEST_WRAPPER:
        return [record]
    key = next((key for key in _GROUPS if isinstance(record.get(key), list)), None)
    shared = {name: value for name, value in record.items() if name != key} if key else {}
    if not key or candidates(list(shared), "answer") or not all(isinstance(item, dict) for item in record[key]):
        return [record]
    return [row for item in record[key] for row in _ungrouped(shared | item, depth + 1)]


def _from_records(records: Iterable[tuple[int, Any]], format_name: str, name: str = "") -> Table:
    """An item that is not an object becomes an empty row, which the reader reports."""
    positions: dict[str, int] = {}
    header: list[str] = []
    rows: list[table.Row] = [(0, header)]
    for number, record in records:
        cells: list[Any] = [None] * len(header)
        for key, cell in record.items() if isinstance(record, dict) else ():
            folded = key.strip().casefold()
            if folded not in positions:
                if len(header) == _MOST_KEYS:
                    continue
                positions[folded] = len(header)
                header.append(key)
                cells.append(None)
            cells[positions[folded]] = cell
        rows.append((number, cells))
        table.check_row_count(len(rows) - 1)
    return Table(format_name, rows, name, keyed=True)
