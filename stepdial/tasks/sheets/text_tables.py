"""Tables in text files: CSV, TSV and their relatives, and JSON in the shapes that programs write."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import count, islice
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table
from stepdial.tasks.sheets.names import candidates, header_score
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import HEADER_WITHIN, MAX_BYTES, Row, Table, numbered

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")

_DEEPEST_WRAPPER = 3
_MOST_KEYS = 1000
# BIG-bench says once, beside its examples, what to do with each of them.
_SHARED_TEXT = {"task_prefix": "instruction", "context": "context", "passage": "passage", "story": "story"}
_GROUPS = ("paragraphs", "qas", "questions")
_BLANK = re.compile(r"\s*")
_FENCE = re.compile(r"(\s*)```\w*")


def read_delimited(text: str, options: SheetOptions) -> Table:
    # The csv module's limit is global, and its default would refuse a long cell without naming our limit.
    previous_limit = csv.field_size_limit(MAX_BYTES)
    try:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text[:500_000], candidate, options))
        return Table(f"{_SEPARATORS[separator]}-separated text", _rows(text, separator), separator=separator)
    finally:
        csv.field_size_limit(previous_limit)


def _fit(sample: str, separator: str, options: SheetOptions) -> tuple[int, int]:
    """Score a separator: by whether it reveals a header, and then by how many rows it gives one width."""
    rows = list(islice(csv.reader(_lines(sample), delimiter=separator, skipinitialspace=True), HEADER_WITHIN))
    # Questions with no labels may be all that a file holds. Its first row is then the one name.
    alone = options.no_labels and rows and len(rows[0]) == 1 and header_score(rows[0], options)
    rows = [row for row in rows if (len(row) == 1 if alone else len(row) > 1)]
    widths, named = Counter(map(len, rows)), max((header_score(row, options) for row in rows), default=0)
    return named, max(widths.values(), default=0)


def _rows(text: str, separator: str) -> list[Row]:
    with suppress(_BrokenQuotes):
        return numbered(_records(text, separator))
    # Files aligned in an editor have spaces after a closing quote.
    padded_field = re.compile(rf'((?:^|[{separator}]) *"(?:[^"]++|"")*+") *(?=[{separator}\r\n]|\Z)', re.MULTILINE)
    try:
        return numbered(_records(padded_field.sub(r"\1", text), separator))
    except _BrokenQuotes:
        if separator != "\t":
            raise
    # Many programs write TSV with no quoting at all, so a quote there is only a character.
    return numbered(line.rstrip("\r\n").split("\t") for line in _lines(text))


class _BrokenQuotes(BadInput):
    pass


def _records(text: str, separator: str) -> Iterator[list[str]]:
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for record in reader:
            yield record
            start = reader.line_num + 1
    except csv.Error as error:
        raise _BrokenQuotes(
            f"The row that starts on line {start:,} has a quote that is not closed, or text after a closing quote. "
            'Put the whole cell in quotes and double the quotes inside it ("").'
        ) from error


def _lines(text: str) -> Iterator[str]:
    """The lines, one at a time. str.splitlines also splits at form feeds, and StringIO takes four bytes a character."""
    return (line[0] for line in _LINE.finditer(text))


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
    """The text without the Markdown fence that chat models put around JSON. Line numbers stay as they were."""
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
    """Read the shapes that pandas writes: header and rows apart, a list or object a column, or an object a row."""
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
    """One record for each question that SQuAD groups under a paragraph or article, with its group's fields."""
    if not isinstance(record, dict) or depth == _DEEPEST_WRAPPER:
        return [record]
    key = next((key for key in _GROUPS if isinstance(record.get(key), list)), None)
    shared = {name: value for name, value in record.items() if name != key} if key else {}
    if not key or candidates(list(shared), "answer") or not all(isinstance(item, dict) for item in record[key]):
        return [record]
    return [row for item in record[key] for row in _ungrouped(shared | item, depth + 1)]


def _from_records(records: Iterable[tuple[int, Any]], format_name: str, name: str = "") -> Table:
    """A table of the objects. An item that is no object becomes an empty row, which the reader reports."""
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
