"""From a file to a task, with an account of how it was read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stepdial.answers import Kind, canonical
from stepdial.errors import BadInput, NoAnswers
from stepdial.tasks.sheets.bare_answers import bare_answers, read_objects, without_assertions
from stepdial.tasks.sheets.binary_tables import read_parquet, read_workbook
from stepdial.tasks.sheets.choices import place_scored_options
from stepdial.tasks.sheets.columns import OFFER_OF_NO_LABELS, Columns, find_columns, find_header
from stepdial.tasks.sheets.contents import decode, read_bytes
from stepdial.tasks.sheets.data_columns import with_data_column
from stepdial.tasks.sheets.entries import Entry, check_length, read_entries
from stepdial.tasks.sheets.golds import read_golds
from stepdial.tasks.sheets.names import candidates
from stepdial.tasks.sheets.nesting import flattened
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import NamedCells, SheetFindings, Table, as_text, cell_at, check_row_count
from stepdial.tasks.sheets.text_tables import read_delimited, read_json
from stepdial.tasks.task import Question, Task
from stepdial.tasks.wording import listed, quoted

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_SIGNATURES = {b"\x1f\x8b": "a gzip archive", b"%PDF": "a PDF", b"\x89PNG": "an image", b"\xff\xd8": "an image"}
_JSON_START = re.compile(r'\s*(?:```json|\{\s*["}]|\[\s*[\[{\]])')
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_DESCRIPTIONS = {
    "number": "a number",
    "choice": "one of its options",
    "yes_no": "yes or no",
    "letters": "a run of letters",
    "text": "text",
    "math": "a mathematical expression",
    "object": "a JSON object",
}


@dataclass(frozen=True)
class Reading:
    """A task, and what `stepdial check` shows about it. `rows` has the row number of each question."""

    task: Task
    format: str
    columns: Columns
    rows: tuple[int, ...]
    findings: SheetFindings


def read_sheet(path: Path, options: SheetOptions | None = None) -> Reading:
    try:
        return _read(path, options or SheetOptions())
    except BadInput as error:
        raise (NoAnswers if isinstance(error, NoAnswers) else BadInput)(f"{path}: {error}") from error


def named_rows(path: Path, options: SheetOptions) -> tuple[str, list[tuple[int, NamedCells]]]:
    """The file's separator, and each row's number with its cells in the question and answer columns named."""
    table = _choose_table(_tables(path, options, SheetFindings()), options)
    index, positions = find_header(table, options)[1], {}
    for name in filter(None, (options.question_column, options.answer_column)):
        if not (table.rows and (found := candidates(table.rows[index][1], "question", name))):
            raise BadInput(f"It has no column named {name}. Put that name back in its header.")
        positions[name] = found[0]
    return table.separator, [(row, NamedCells(positions, cells)) for row, cells in table.rows[index + 1 :]]


def _read(path: Path, options: SheetOptions) -> Reading:
    findings = SheetFindings()
    table = flattened(_choose_table(_tables(path, options, findings), options), options)
    for variable in options.data_variables:
        table = with_data_column(table, variable, options)
    columns, body = find_columns(table, options, findings)
    check_row_count(len(body))
    entries = list(read_entries(table, columns, body, options, findings))
    if columns.answer is not None and columns.choices == columns.answer:
        place_scored_options(entries)
    elif columns.answer is not None:
        entries = without_assertions(entries, as_text(cell_at(columns.header, columns.answer)), findings)
        entries, options = read_objects(entries, options, findings)
        entries = bare_answers(entries, options.kind, findings)
    kind, golds = read_golds(entries, table, options, findings) if entries else ("text", [])
    questions = _distinct(entries, golds, kind, columns.positions(), findings)
    if not questions:
        is_blank = not options.no_labels and not any(as_text(cell_at(cells, columns.answer)) for _, cells in body)
        unusable = " ".join(["No row can be used.", *findings.notes()])
        raise NoAnswers(f"{unusable} {OFFER_OF_NO_LABELS}") if is_blank else BadInput(unusable)
    rows, distinct = zip(*questions, strict=True)
    task = Task(path.stem, kind, distinct, notes=findings.notes())
    described = f"{table.format}, {quoted(table.name)}" if table.name else table.format
    return Reading(task, described, columns, rows, findings)


def _tables(path: Path, options: SheetOptions, findings: SheetFindings) -> list[Table]:
    """The tables in a file. Its content decides the format, as exports are often misnamed."""
    content = read_bytes(path)
    if content.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(content, options.worksheet)
    if content.startswith(b"PAR1"):
        return [read_parquet(content)]
    for signature, what in _OTHER_SIGNATURES.items():
        if content.startswith(signature):
            raise BadInput(f"It is {what}. Give a CSV, TSV, XLSX, JSON, JSONL or Parquet file.")
    text, encoding = decode(content, options.encoding)
    del content
    if not options.encoding and not encoding.startswith("utf") and (match := _NOT_ASCII.search(text)):
        at = match.start()
        findings.remarks.append(
            f"The file is not UTF-8 and was read as {encoding}. "
            f"If {quoted(text[max(0, at - 10) : at + 25])} looks wrong, pass --encoding."
        )
    if _JSON_START.match(text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return read_json(text)
    return [read_delimited(text, options)]


def _choose_table(tables: Sequence[Table], options: SheetOptions) -> Table:
    """The one worksheet, or list in a JSON object, that has questions and answers."""
    if options.worksheet is not None:
        names = list(dict.fromkeys(table.name for table in tables if table.name))
        tables = [table for table in tables if table.name.strip().casefold() == options.worksheet.strip().casefold()]
        if not tables:
            fix = f"It has {listed([quoted(name) for name in names])}." if names else "Leave out --worksheet."
            raise BadInput(f"It has no worksheet named {quoted(options.worksheet)}. {fix}")
    if not tables:
        raise BadInput('It holds no table. JSON should be a list of objects like {"question": ..., "answer": ...}.')
    scores = [find_header(table, options)[0] for table in tables]
    usable = [table for table, score in zip(tables, scores, strict=True) if score == 2]
    # A JSON object is read as a single row only if nothing inside it is a table.
    if len(usable) > 1 and usable[-1].format == "JSON Lines":
        usable.pop()
    if len(usable) > 1:
        raise BadInput(
            f"{listed([quoted(table.name) for table in usable])} each hold questions and answers. "
            "Choose one with --worksheet NAME."
        )
    return usable[0] if usable else max(zip(scores, tables, strict=True), key=lambda x: (x[0], len(x[1].rows)))[1]


def _distinct(
    entries: Sequence[Entry], golds: Sequence[str | None], kind: Kind, names: dict[str, int], findings: SheetFindings
) -> list[tuple[int, Question]]:
    """The first copy of each question, with its row. Copies that disagree all go: nothing says which one is right."""
    copies: dict[str, list[tuple[int, Question]]] = defaultdict(list)
    for entry, gold in zip(entries, golds, strict=True):
        if gold is None:
            findings.skip(entry.row, f"whose answer is not {_DESCRIPTIONS[kind]}")
            continue
        check_length(entry.question, entry.row)
        # Where the file's own scores name the right option, the others that they name are texts too, not letters.
        letters = {text: letter for letter, text in (entry.choices or {}).items()} if entry.letter else {}
        aliases = dict.fromkeys(letters.get(alias) or canonical(alias, kind, entry.choices) for alias in entry.aliases)
        others = tuple(alias for alias in aliases if alias and alias != gold)
        question = Question(
            entry.question,
            gold,
            entry.rationale or None,
            entry.choices,
            aliases=others,
            fields=NamedCells(names, entry.cells),
            field_golds=entry.field_golds,
        )
        copies[question.id].append((entry.row, question))
    kept = []
    for (first_row, first), *repeats in copies.values():
        if all(copy.answer == first.answer or first.accepts(copy.answer, kind) for _, copy in repeats):
            kept.append((first_row, first))
            reason = "repeating an earlier question"
        else:
            reason = "giving one question different answers"
            findings.skip(first_row, reason)
        for row, _ in repeats:
            findings.skip(row, reason)
    return kept
