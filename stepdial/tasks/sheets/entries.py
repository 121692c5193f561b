"""The rows of a sheet as text, and the record of what was left out or assumed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.dataset_formats import without_calculator_marks
from stepdial.tasks.sheets.columns import Columns
from stepdial.tasks.sheets.table import MAX_QUESTION_CHARACTERS, Row, Table, as_text
from stepdial.tasks.wording import counted, quoted, rows_named

_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|ERROR!)")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"-?[$£€]?[1-9]\d{0,2},\d{3}(?:\.\d+)?")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


@dataclass(slots=True)
class Entry:
    """`stored` is the answer cell with the type that the file gave it."""

    row: int
    question: str
    answer: str
    stored: Any
    rationale: str
    options: Any
    choices: dict[str, str] | None = None


@dataclass
class SheetFindings:
    remarks: list[str] = field(default_factory=list)
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def skip(self, row: int, reason: str) -> None:
        self.skipped[reason].append(row)

    def notes(self, most_rows: int = 8) -> tuple[str, ...]:
        skips = (
            f"Skipped {counted(len(rows), 'row')} {reason}: {rows_named(sorted(rows), most_rows)}."
            for reason, rows in self.skipped.items()
        )
        return (*self.remarks, *skips)


def read_entries(table: Table, columns: Columns, body: Sequence[Row], findings: SheetFindings) -> Iterator[Entry]:
    width = len(columns.header) or len(body[0][1])
    named_width = max((at + 1 for at, name in enumerate(columns.header) if name), default=width)
    header = [name.casefold() for name in columns.header]
    beside = columns.answer + 1
    may_spill = table.separator == "," and (beside == columns.rationale or header[beside : beside + 1] == [""])
    for row, cells in body:
        # A separator after the last name leaves room for a split cell, unless the row is as wide as the header.
        if table.separator and len(cells) > width and any(map(as_text, cells[named_width:])):
            raise BadInput(
                f"Row {row:,} has {len(cells)} cells where {width} are expected, so a cell may be split at "
                f"{table.separator!r} before {quoted(cells[min(width, len(cells) - 1)])}. Put that cell in quotes."
            )
        if may_spill:
            _refuse_split_number(row, cells, columns)
        question = _question_text(_cell(cells, columns.question), row)
        answer = _one_answer(_cell(cells, columns.answer), row)
        if not question and not answer:
            if table.keyed or any(map(as_text, cells)):
                findings.skip(row, "with no question or answer")
        elif not question:
            findings.skip(row, "with no question")
        elif not answer:
            findings.skip(row, "with no answer")
        elif _SPREADSHEET_ERROR.fullmatch(answer) or _SPREADSHEET_ERROR.fullmatch(question):
            findings.skip(row, "with a spreadsheet error such as #N/A")
        elif header and (question.casefold(), answer.casefold()) == (header[columns.question], header[columns.answer]):
            findings.skip(row, "repeating the header")
        elif row == body[-1][0] and _TOTAL.fullmatch(question):
            findings.skip(row, "holding a total")
        else:
            yield _entry(row, cells, columns, question, answer)


def check_length(text: str, row: int, what: str = "question") -> None:
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise BadInput(
            f"The {what} in row {row:,} has {len(text):,} characters, and the limit is "
            f"{MAX_QUESTION_CHARACTERS:,}. Shorten or remove it."
        )


def _refuse_split_number(row: int, cells: Sequence[Any], columns: Columns) -> None:
    """An unquoted 1,200 leaves a row no wider than the header when its 200 lands in a spare or optional column."""
    pair = cells[columns.answer : columns.answer + 2]
    if len(pair) == 2 and pair[0] != pair[1] and _GROUPED_NUMBER.fullmatch(whole := ",".join(pair)):
        is_rationale = columns.rationale == columns.answer + 1
        otherwise = "pass --rationale-column none" if is_rationale else "name the column after it"
        raise BadInput(
            f"The answer in row {row:,} may be {quoted(whole)}, split at its comma. If so, put it in quotes; "
            f"if not, {otherwise}."
        )


def _entry(row: int, cells: Sequence[Any], columns: Columns, question: str, answer: str) -> Entry:
    if context := as_text(_cell(cells, columns.context)):
        question = f"{context}\n{question}"
    check_length(question, row)
    check_length(answer, row, "answer")
    rationale = as_text(_cell(cells, columns.rationale))
    # GSM8K and the sheets modelled on it keep the working and "#### answer" in one cell.
    working, mark, final = answer.rpartition("####")
    if mark and working.strip("# ") and final.strip() and "\n" not in final.strip():
        answer, rationale = final.strip(), rationale or working.strip()
    options = [_cell(cells, at) for at in columns.options] if columns.options else _cell(cells, columns.choices)
    return Entry(row, question, answer, cells[columns.answer], without_calculator_marks(rationale), options)


def _question_text(stored: Any, row: int) -> str:
    """Evaluation sets often store a question as chat messages."""
    if isinstance(stored, list) and stored and all(isinstance(item, dict) for item in stored):
        if all(item.get("role") in ("system", "user") and isinstance(item.get("content"), str) for item in stored):
            return "\n".join(as_text(item["content"]) for item in stored)
    elif not isinstance(stored, dict):
        return as_text(stored)
    raise BadInput(
        f"The question in row {row:,} is nested data, not text: {quoted(stored)}. Make it one string, "
        "or choose another column with --question-column."
    )


def _one_answer(stored: Any, row: int) -> str:
    if isinstance(stored, dict) or (isinstance(stored, list) and len(set(map(as_text, stored))) > 1):
        raise BadInput(
            f"The answer in row {row:,} holds several values: {quoted(stored)}. Give each question one answer, "
            "or choose another column with --answer-column."
        )
    answer = as_text(stored[0] if isinstance(stored, list) and stored else stored)
    # Exports write ="007" to stop a spreadsheet from making it 7.
    return match[1].strip() if (match := _TEXT_FORMULA.fullmatch(answer)) else answer


def _cell(cells: Sequence[Any], position: int | None) -> Any:
    return cells[position] if position is not None and position < len(cells) else None
