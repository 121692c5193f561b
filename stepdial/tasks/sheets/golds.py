"""The kind of a sheet's answers, and each answer in canonical form."""

import datetime
import re
from collections.abc import Sequence

from stepdial.answers import Kind, canonical
from stepdial.answers.labels import YES_NO
from stepdial.answers.markup import is_latex
from stepdial.errors import BadInput
from stepdial.tasks.sheets.bare_answers import is_long
from stepdial.tasks.sheets.choices import choice_golds, labelled_options, names_a_letter, options_in_cell
from stepdial.tasks.sheets.entries import Entry
from stepdial.tasks.sheets.numbers import CellNumber, number_golds, read_number
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import SheetFindings, Table, as_text, mostly
from stepdial.tasks.task import with_choices
from stepdial.tasks.wording import quoted

_YES_NO_ON_REQUEST = {"1": "yes", "1.0": "yes", "t": "yes", "0": "no", "0.0": "no", "f": "no"}
_WORD = re.compile(r"[^\W\d_]{3}")
_ASKS_FOR_LETTERS = re.compile(r"\b(?:first|last|initial|final) letters?\b", re.IGNORECASE)


def read_golds(
    entries: Sequence[Entry], table: Table, options: SheetOptions, findings: SheetFindings
) -> tuple[Kind, list[str | None]]:
    """The kind and each row's gold, which is None if it is not of that kind. Options are added to their questions."""
    kind = options.kind
    if options.no_labels:
        has_choices = kind in (None, "choice") and _attach_choices(entries, "choice")
        return "choice" if has_choices else kind or "text", [""] * len(entries)
    if kind in (None, "choice") and _attach_choices(entries, kind):
        return "choice", choice_golds(entries, options.choice_answers, skip_misfits=kind == "choice")
    if kind == "choice":
        raise BadInput(
            "--kind choice needs options: a column named choices, columns A, B, ..., or (A) ... (B) ... in the "
            "questions. For labels without options, pass --kind text."
        )
    if any(as_text(entry.options) for entry in entries):
        cause = f"With --kind {kind}" if kind else "Since no row has two or more"
        findings.remarks.append(f"{cause}, the options are not shown to the model.")
    _refuse_stray_dates(entries, kind)
    numbers = _read_numbers(entries) if kind in (None, "number") else []
    kind = kind or _infer(entries, numbers, findings)
    if kind == "number":
        return kind, number_golds(entries, numbers, table, options.decimal, findings)
    if kind == "yes_no":
        words = YES_NO | _YES_NO_ON_REQUEST
        return kind, [words.get(_word(entry)) for entry in entries]
    if kind in ("letters", "math", "object"):
        return kind, [canonical(entry.answer, kind) for entry in entries]
    if 2 * len(long := [entry for entry in entries if is_long(entry.answer)]) > len(entries):
        findings.remarks.append(
            f"Most answers are long, such as {quoted(long[0].answer)} in row {long[0].row:,}, and a reply has to match "
            'one word for word. Give short ones with --answer-column, or end each with "The answer is ...". '
            "None of this applies with --scorer judge:MODEL, which compares them by meaning."
        )
    return kind, [entry.answer for entry in entries]


def _attach_choices(entries: Sequence[Entry], kind: Kind | None) -> bool:
    for entry in entries:
        entry.choices = options_in_cell(entry) if entry.options is not None else None
    listed_apart = [entry for entry in entries if entry.choices]
    for entry in listed_apart:
        if entry.choices and labelled_options(entry.question) != entry.choices:
            entry.question = with_choices(entry.question, entry.choices)
    if listed_apart:
        return True
    if kind == "choice" or (kind is None and mostly([names_a_letter(entry.answer) for entry in entries])):
        inline = [labelled_options(entry.question) for entry in entries]
        if any(inline) if kind else mostly(inline):
            for entry, choices in zip(entries, inline, strict=True):
                entry.choices = choices
            return True
    return False


def _read_numbers(entries: Sequence[Entry]) -> list[CellNumber | None]:
    known: dict[tuple[str, type], CellNumber | None] = {}
    for entry in entries:
        if (key := (entry.answer, type(entry.stored))) not in known:
            known[key] = read_number(entry)
    return [known[entry.answer, type(entry.stored)] for entry in entries]


def _infer(entries: Sequence[Entry], numbers: Sequence[CellNumber | None], findings: SheetFindings) -> Kind:
    if _all_or_few(entries, [_word(entry) in YES_NO for entry in entries], "yes_no", "yes or no"):
        return "yes_no"
    if not all(numbers) and _is_math(entries, numbers):
        return "math"
    padded = next(
        (entry for entry, number in zip(entries, numbers, strict=True) if number and number.zero_padded), None
    )
    if padded and mostly(numbers):
        findings.remarks.append(
            f"The answers are compared as text, since {quoted(padded.answer)} in row {padded.row:,} starts with a "
            "zero. Pass --kind number to compare them by value."
        )
    elif _all_or_few(entries, numbers, "number", "a number"):
        if {entry.answer for entry in entries} == {"0", "1"}:
            findings.remarks.append("Every answer is 0 or 1. If they stand for no and yes, pass --kind yes_no.")
        return "number"
    if {_word(entry) for entry in entries} == {"t", "f"}:
        findings.remarks.append("Every answer is T or F. If they stand for true and false, pass --kind yes_no.")
    if all(entry.answer.isascii() and entry.answer.isalpha() for entry in entries) and mostly(
        [_ASKS_FOR_LETTERS.search(entry.question) for entry in entries]
    ):
        return "letters"
    return "text"


def _is_math(entries: Sequence[Entry], numbers: Sequence[CellNumber | None]) -> bool:
    """Whether the answers are LaTeX among numbers and expressions such as (3, 4). One formula among words is text."""
    others = [entry for entry, number in zip(entries, numbers, strict=True) if not number]
    if not any(is_latex(as_text(entry.stored)) for entry in others):
        return False
    return mostly([is_latex(entry.answer) or not _WORD.search(entry.answer) for entry in entries])


def _all_or_few(entries: Sequence[Entry], fits: Sequence[object], kind: Kind, description: str) -> bool:
    """True if every answer is of the kind and False if few are. In between, only the user can tell."""
    misfits = [entry for entry, fit in zip(entries, fits, strict=True) if not fit]
    if misfits and mostly(fits):
        raise BadInput(
            f"{quoted(misfits[0].answer)} in row {misfits[0].row:,} is not {description}, though "
            f"{len(entries) - len(misfits):,} of the {len(entries):,} answers are. Correct it, or pass --kind {kind} "
            "to skip such rows, or --kind text to compare all answers as written."
        )
    return not misfits


def _refuse_stray_dates(entries: Sequence[Entry], kind: Kind | None) -> None:
    dates = [isinstance(entry.stored, datetime.date | datetime.time | datetime.timedelta) for entry in entries]
    if kind is None and any(dates) and not mostly(dates):
        entry = entries[dates.index(True)]
        raise BadInput(
            f"The answer in row {entry.row:,} is stored as a date or time, {entry.answer}, which is what spreadsheets "
            "make of 1/2 or 3-4. Format the cell as text and type it again, or pass --kind text to keep it."
        )


def _word(entry: Entry) -> str:
    return entry.answer.casefold().removesuffix(".")
