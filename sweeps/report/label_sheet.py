"""Writing the held-out disagreements as a sheet for the user to label, and reading the labels back.

Labels are read from any `disagreements*.csv` or `.xlsx` in the run folder.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from stepdial.answers import Kind, canonical
from stepdial.errors import BadInput
from stepdial.files import OutputFolder, inside
from stepdial.tasks import Question, SheetOptions
from stepdial.tasks.sheets.reader import named_rows
from stepdial.tasks.wording import quoted
from sweeps.evaluate.task import EvalTask
from sweeps.findings.findings import Findings
from sweeps.report.spreadsheets import CsvRow, as_csv
from sweeps.runs.words.scores import LABEL_COLUMN

_STEM, _ID = "disagreements", "id"
# A letter before the id keeps a spreadsheet from taking it for a number.
_ID_PREFIX = "q"
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


def read_labels(folder: Path, task: EvalTask) -> dict[str, str]:
    """The user's labels in canonical form, by question id."""
    labels: dict[str, str] = {}
    for path in _sheets(folder):
        for row, question, label in _read(path, task):
            if label and labels.setdefault(question.id, label) != label:
                raise BadInput(
                    f"{path}: row {row} has the label {quoted(label)}, but the same question was also labelled "
                    f"{quoted(labels[question.id])}. Keep one of the two."
                )
    return labels


def write_disagreements(folder: Path, task: EvalTask, findings: Findings) -> None:
    """Write the rows to label. A sheet that the user has saved is left alone: rows that it lacks go into a new one."""
    if not (agreement := findings.agreement):
        return
    shared = OutputFolder(folder, manifest=f".{_STEM}.json")
    sheets = {path.name: path for path in _sheets(folder)}
    untouched = (sheets.keys() & shared.written()) - set(shared.edited())
    theirs = {name: list(_read(path, task)) for name, path in sheets.items() if name not in untouched}
    listed = {_ID_PREFIX + question.id for rows in theirs.values() for _, question, _ in rows}
    unfinished = [name for name, rows in theirs.items() if not all(label for _, _, label in rows)]
    contents: dict[str, bytes | None] = dict.fromkeys(untouched)
    if rows := [row for row in _rows(findings) if row[_ID] not in listed]:
        names = (f"{_STEM}.csv", *(f"{_STEM}-{number}.csv" for number in range(2, len(theirs) + 2)))
        unfinished.append(next(name for name in names if name not in theirs))
        contents[unfinished[-1]] = as_csv(list(rows[0]), rows)
    if rows or not theirs:
        shared.write(contents, "keep")
    findings.agreement = replace(agreement, sheets=[folder / name for name in unfinished])


def _rows(findings: Findings) -> Iterator[CsvRow]:
    book, board, agreement = findings.book, findings.holdout, findings.agreement
    assert book and agreement
    prompts = {"the baseline": book.baseline} | {name: book.named(name) for name in agreement.differing}
    replies = {f"answer of {name}": board.by_question(prompt) for name, prompt in prompts.items()}
    for place in agreement.questions:
        row = {_ID: _ID_PREFIX + board.questions[place].id, "question": board.questions[place].text}
        for heading, own in replies.items():
            answers = (reply.usable_answer or f"({reply.outcome})" for reply in own.get(place, ()))
            row[heading] = " | ".join(dict.fromkeys(answers))
        yield row | {LABEL_COLUMN: ""}


def _sheets(folder: Path) -> list[Path]:
    return sorted(inside(folder, path.name) for path in folder.glob(f"{_STEM}*") if path.suffix in (".csv", ".xlsx"))


def _read(path: Path, task: EvalTask) -> Iterator[tuple[int, Question, str]]:
    kind, questions = cast("Kind", task.kind), {question.id: question for question in task.splits.holdout_order}
    try:
        separator, rows = named_rows(path, SheetOptions(question_column=_ID, answer_column=LABEL_COLUMN))
    except BadInput as error:
        raise BadInput(f"{path} cannot be read as your labels. {error}") from error
    for row, cells in rows:
        # An answer copied from another cell may bring the apostrophe that kept it from running as a formula.
        label = cells[LABEL_COLUMN].removeprefix("'")
        if (question := questions.get(cells[_ID].removeprefix(_ID_PREFIX))) is None:
            if label:
                raise BadInput(f"{path}: the {_ID} in row {row} is not that of a question. Put the old one back.")
            continue
        if kind == "number" and separator == ";" and _DECIMAL_COMMA.fullmatch(label):
            label = label.replace(",", ".")
        if (gold := label and canonical(label, kind, question.choices)) is None:
            raise BadInput(
                f"{path}: {quoted(label)} in row {row} is not an answer of the kind {kind}. Correct it, or leave the "
                "cell empty."
            )
        yield row, question, gold
