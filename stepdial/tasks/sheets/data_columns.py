"""The column of a prompt's variable that is a list or an object, as in `{{ job.title }}`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from stepdial.tasks.sheets.columns import find_header
from stepdial.tasks.sheets.names import candidates, is_usual_name
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import Table, as_text, cell_at, is_number


def with_data_column(table: Table, variable: str, options: SheetOptions) -> Table:
    """The table with the variable's cells as JSON. Columns such as job.title make one object, in the first's place."""
    if not table.rows:
        return table
    index = find_header(table, options)[1]
    (number, header), body = table.rows[index], table.rows[index + 1 :]
    whole = candidates(header, "question", variable) or candidates(
        header, "question", options.question_column or variable
    )
    parts = {
        at: name.split(".")[1:]
        for at, name in enumerate(map(as_text, header))
        if name.startswith(f"{variable}.") and name != options.answer_column and not is_usual_name(name, "answer")
    }
    if not (whole or parts):
        return table
    at = (whole or [*parts])[0]
    cells = (cell_at(row, at) if whole else _object_in(row, parts) for _, row in body)
    rows = [(row[0], _with_cell(row[1], at, cell)) for row, cell in zip(body, cells, strict=True)]
    top = header if whole else _with_cell(header, at, variable)
    return replace(table, rows=[*table.rows[:index], (number, top), *rows])


def _object_in(row: Sequence[Any], parts: Mapping[int, list[str]]) -> dict[str, Any] | None:
    whole: dict[str, Any] = {}
    for at, (*parents, key) in parts.items():
        inner = whole
        for parent in parents:
            if not isinstance(inner.get(parent), dict):
                inner[parent] = {}
            inner = inner[parent]
        cell = cell_at(row, at)
        inner[key] = cell if isinstance(cell, list | dict) else as_text(cell)
    return whole if any(as_text(cell_at(row, at)) for at in parts) else None


def _plain(value: Any) -> float | str:
    return float(value) if is_number(value) else as_text(value)


def _with_cell(row: Sequence[Any], at: int, cell: Any) -> Sequence[Any]:
    text = json.dumps(cell, ensure_ascii=False, default=_plain) if isinstance(cell, list | dict) else cell
    return [*row[:at], text, *row[at + 1 :]] if at < len(row) else row
