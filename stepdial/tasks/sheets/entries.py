"""The rows of a sheet as text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets.columns import Columns
from stepdial.tasks.sheets.names import candidates
from stepdial.tasks.sheets.nesting import accepted_answers, is_gold_object, question_text
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import MAX_QUESTION_CHARACTERS, Row, SheetFindings, Table, as_text, cell_at, is_number
from stepdial.tasks.task import variables_as_text
from stepdial.tasks.wording import quoted
from stepdial.text.objects import leaves, literal
from stepdial.text.sentences import without_calculator_marks

_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|ERROR!)")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"-?[$£€]?[1-9]\d{0,2},\d{3}(?:\.\d+)?")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


@dataclass(slots=True)
class Entry:
    """One row of a sheet. `stored` is the answer cell with the type that the file gave it.

    `letter` is the right option where the file's own labels or scores leave no doubt about it.
    """

    row: int
    question: str
    answer: str
    stored: Any
    rationale: str
    options: Any
    choices: dict[str, str] | None = None
    aliases: tuple[str, ...] = ()
    letter: str | None = None
    cells: Sequence[Any] = ()
    field_golds: dict[str, Any] = field(default_factory=dict)


def read_entries(
    table: Table, columns: Columns, body: Sequence[Row], options: SheetOptions, findings: SheetFindings
) -> Iterator[Entry]:
    width = len(columns.header) or len(body[0][1])
    named_width = max((at + 1 for at, name in enumerate(columns.header) if name), default=width)
    header = [name.casefold() for name in columns.header]
    beside = None if columns.answer is None else columns.answer + 1
    may_spill = table.separator == "," and beside and (beside == columns.rationale or cell_at(header, beside) == "")
    names = (cell_at(header, columns.question), cell_at(header, columns.answer) or "")
    # Alpaca leaves the input empty where the instruction is the whole question. One with an input elsewhere is not.
    instruction = next((at for at in candidates(header, "instruction") if at in columns.context), None)
    inputs = ((cell_at(cells, instruction), cell_at(cells, columns.question)) for _, cells in body)
    incomplete = {as_text(asked) for asked, given in inputs if asked and as_text(given)}
    for row, cells in body:
        # A separator after the last name leaves room for a split cell, unless the row is as wide as the header.
        if table.separator and len(cells) > width and any(map(as_text, cells[named_width:])):
            raise BadInput(
                f"Row {row:,} has {len(cells)} cells where {width} are expected, so a cell may be split at "
                f"{table.separator!r} before {quoted(cells[min(width, len(cells) - 1)])}. Put that cell in quotes."
            )
        if may_spill:
            _refuse_split_number(row, cells, columns)
        values = {name: as_text(cell_at(cells, at)) for name, at in columns.variables.items()}
        question = variables_as_text(values) if values else question_text(cell_at(cells, columns.question), row)
        # Its first variable stands for the row where a header, a total or an error is looked for.
        first = next(iter(values.values()), question)
        context = [as_text(cell_at(cells, at)) for at in columns.context]
        if not question and (asked := as_text(cell_at(cells, instruction))) and asked not in incomplete:
            question, context = asked, [text for text in context if text != asked]
        answer, *aliases = _answers(cells, columns, options, row) or [""]
        if not question and not answer:
            if table.keyed or any(map(as_text, cells)):
                findings.skip(row, "with no question or answer")
        elif not question:
            findings.skip(row, "with no question")
        elif not answer and columns.answer is not None:
            findings.skip(row, "with no answer")
        elif any(map(_SPREADSHEET_ERROR.fullmatch, (answer, question, *values.values()))):
            findings.skip(row, "with a spreadsheet error such as #N/A")
        elif header and (first.casefold(), answer.casefold()) == names:
            findings.skip(row, "repeating the header")
        elif row == body[-1][0] and _TOTAL.fullmatch(first):
            findings.skip(row, "holding a total")
        else:
            yield _entry(row, cells, columns, "\n".join(filter(None, [*context, question])), answer, aliases)


def check_length(text: str, row: int, what: str = "question") -> None:
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise BadInput(
            f"The {what} in row {row:,} has {len(text):,} characters, and the limit is "
            f"{MAX_QUESTION_CHARACTERS:,}. Shorten or remove it."
        )


def _refuse_split_number(row: int, cells: Sequence[Any], columns: Columns) -> None:
    """Refuse an answer that may be an unquoted 1,200 whose 200 has landed in a spare or optional column."""
    assert columns.answer is not None
    pair = cells[columns.answer : columns.answer + 2]
    if len(pair) == 2 and pair[0] != pair[1] and _GROUPED_NUMBER.fullmatch(whole := ",".join(pair)):
        is_rationale = columns.rationale == columns.answer + 1
        otherwise = "pass --rationale-column none" if is_rationale else "name the column after it"
        raise BadInput(
            f"The answer in row {row:,} may be {quoted(whole)}, split at its comma. If so, put it in quotes; "
            f"if not, {otherwise}."
        )


def _entry(row: int, cells: Sequence[Any], columns: Columns, question: str, answer: str, aliases: list[str]) -> Entry:
    check_length(question, row)
    check_length(answer, row, "answer")
    rationale = as_text(cell_at(cells, columns.rationale))
    # GSM8K and the sheets modelled on it keep the working and "#### answer" in one cell.
    working, mark, final = answer.rpartition("####")
    if mark and working.strip("# ") and final.strip() and "\n" not in final.strip():
        answer, rationale = final.strip(), rationale or working.strip()
    options = [cell_at(cells, at) for at in columns.options] if columns.options else cell_at(cells, columns.choices)
    rationale = without_calculator_marks(rationale)
    stored = cell_at(cells, columns.answer)
    entry = Entry(row, question, answer, stored, rationale, options, aliases=tuple(aliases), cells=cells)
    if columns.answer is not None and columns.choices == columns.answer:
        entry.options = list(_scores(options))
    for name, at in columns.fields.items():
        if (text := as_text(cell := cell_at(cells, at))) and not _SPREADSHEET_ERROR.fullmatch(text):
            entry.field_golds |= leaves({name: _without_formula(text) if isinstance(cell, str) else cell})
    return entry


def _answers(cells: Sequence[Any], columns: Columns, options: SheetOptions, row: int) -> list[str]:
    if columns.answer is None:
        return []
    stored = cell_at(cells, columns.answer)
    if columns.choices == columns.answer:
        scores = _scores(stored)
        return [option for option, score in scores.items() if 0 < score == max(scores.values())]
    if isinstance(stored, list) and columns.header[columns.answer : columns.answer + 1] == ("assert",):
        return [_as_in_csv(check) for check in stored[:1] if isinstance(check, dict)]
    if isinstance(stored, dict) and (not stored or is_gold_object(stored, options)):
        return [as_text(stored)] if stored else []
    answers = list(map(_without_formula, accepted_answers(stored, row)))
    if answers and (aliases := cell_at(cells, columns.aliases)):
        if isinstance(aliases, str):
            aliases = listed if isinstance(listed := literal(aliases), list) else re.split(r"[|;\n]", aliases)
        answers = list(dict.fromkeys([*answers, *accepted_answers(aliases, row)]))
    return answers


def _without_formula(text: str) -> str:
    """The text inside ="007", which exports write to stop a spreadsheet from making it 7."""
    return match[1].strip() if (match := _TEXT_FORMULA.fullmatch(text)) else text


def _scores(cell: Any) -> dict[str, Any]:
    """Each option with its score, from BIG-bench's mapping or TruthfulQA's two lists."""
    scores = literal(cell) if isinstance(cell, str) else cell
    if not isinstance(scores, dict):
        return {}
    if isinstance(scores.get("choices"), list) and isinstance(scores.get("labels"), list):
        scores = dict(zip(map(as_text, scores["choices"]), scores["labels"], strict=False))
    return {as_text(option): score for option, score in scores.items() if is_number(score) or isinstance(score, bool)}


def _as_in_csv(assertion: dict[str, Any]) -> str:
    """One of promptfoo's assertions, as its CSV files write it."""
    value = assertion.get("value")
    return f"{assertion.get('type')}: {','.join(map(as_text, value if isinstance(value, list) else [value]))}"
