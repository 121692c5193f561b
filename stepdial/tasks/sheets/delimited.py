"""CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from stepdial.errors import BadInput
from stepdial.tasks.sheets.names import header_score
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import HEADER_WITHIN, MAX_BYTES, Row, Table, numbered

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


def read_delimited(text: str, options: SheetOptions) -> Table:
    # The csv module's limit is global, and its default would refuse a long cell without naming our limit.
    previous_limit = csv.field_size_limit(MAX_BYTES)
    try:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text[:500_000], candidate, options))
        return Table(f"{_SEPARATORS[separator]}-separated text", _rows(text, separator), separator=separator)
    finally:
        csv.field_size_limit(previous_limit)


def _fit(sample: str, separator: str, options: SheetOptions) -> tuple[int, int]:
    """A separator is right if it reveals a header, or failing that gives rows of one width."""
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
    """str.splitlines would also split at form feeds and the like, and StringIO takes four bytes a character."""
    return (line[0] for line in _LINE.finditer(text))
