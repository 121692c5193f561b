"""Gold numbers as people write them: 1.200,50 €, ($5), 1'200, 12 km."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stepdial.answers import canonical
from stepdial.answers.markup import plain_characters
from stepdial.errors import BadInput
from stepdial.tasks.sheets.entries import Entry
from stepdial.tasks.sheets.options import DecimalMark
from stepdial.tasks.sheets.table import SheetFindings, Table, is_number
from stepdial.tasks.wording import counted, quoted
from stepdial.text.numbers import CURRENCY, SCALES, with_marks_swapped

_LONGEST = 200
# Most answers are like this, and taking them as they are saves much of the time on a large sheet.
_PLAIN = re.compile(r"-?[1-9][0-9]{0,11}(?:[.,][0-9]?[1-9])?")
# These words change a number's value or meaning, so they cannot be dropped like a unit.
_NOT_A_UNIT = rf"(?:{'|'.join(SCALES)}|lakh|crore|k|bn|mn|am|pm|pi|squared|cubed|or)s?\b"
_SHORT_UNIT = r"(?:km|cm|mm|kg|mg|g|ml|lbs?|ft|oz|mph|km/h|min|h)"
# What may stand around the digits, which are left to the number grammar.
_CELL = re.compile(
    rf"(?P<sign>[-+]?) ?(?:{CURRENCY} ?)?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d{1,3})?|(?:\d+ )?\d+ ?/ ?\d+)\.?(?P<last_sign>-?)"
    rf"(?: ?%| ?{CURRENCY}|(?P<unit> ?°[CF]?|{_SHORT_UNIT}|"
    rf"(?: (?!{_NOT_A_UNIT})[a-z][a-z/²³]*){{1,3}}\.?))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class CellNumber:
    """A cell's value under each decimal mark; None where it is no number under that mark."""

    point: str | None
    comma: str | None
    has_unit: bool = False
    zero_padded: bool = False


def read_number(entry: Entry) -> CellNumber | None:
    if len(entry.answer) > _LONGEST:
        return None
    if _PLAIN.fullmatch(entry.answer):
        if "," in entry.answer:
            return CellNumber(None, entry.answer.replace(",", "."))
        needs_point = "." in entry.answer and not is_number(entry.stored)
        return CellNumber(entry.answer, None if needs_point else entry.answer)
    text = plain_characters(entry.answer).removeprefix("'")
    # Accountants write -5 as (5).
    if bracketed := re.fullmatch(r"([$€£]? ?)\(([^()-]+)\)", text):
        text = f"-{bracketed[1]}{bracketed[2]}"
    match = _CELL.fullmatch(text)
    if not match:
        return None
    sign = "-" if "-" in match["sign"] + match["inner_sign"] + match["last_sign"] else ""
    digits = match["digits"]
    point, comma = canonical(sign + digits, "number"), canonical(sign + with_marks_swapped(digits), "number")
    if is_number(entry.stored):
        comma = point
    if point is None and comma is None:
        return None
    return CellNumber(point, comma, bool(match["unit"]), bool(re.fullmatch(r"0\d+", digits)))


def number_golds(
    entries: Sequence[Entry],
    numbers: Sequence[CellNumber | None],
    table: Table,
    mark: DecimalMark | None,
    findings: SheetFindings,
) -> list[str | None]:
    read = [(entry, number) for entry, number in zip(entries, numbers, strict=True) if number]
    mark = mark or _decimal_mark(read, table, findings)
    if with_unit := [entry for entry, number in read if number.has_unit]:
        findings.remarks.append(
            f"Only the number is graded in {counted(len(with_unit), 'answer')} with a unit, such as "
            f"{_example(with_unit[0])}. Pass --kind text to grade the words too."
        )
    percentage = next((entry for entry, _ in read if entry.answer.endswith("%")), None)
    if percentage:
        findings.remarks.append(
            f"A percentage counts as the number before its sign, as in {_example(percentage)}: 25% is 25, not 0.25."
        )
    fractions = (entry for entry in entries if isinstance(entry.stored, float) and not entry.stored.is_integer())
    if table.shows_percentages and (fraction := next(fractions, None)):
        findings.remarks.append(
            f"The workbook shows some cells as percentages, but their stored values are read: {_example(fraction)}. "
            'A reply of "25%" counts as 25, not 0.25, so store such answers as 25.'
        )
    return [getattr(number, mark) if number else None for number in numbers]


def _decimal_mark(read: Sequence[tuple[Entry, CellNumber]], table: Table, findings: SheetFindings) -> DecimalMark:
    """One mark for the whole column, taken from the answers that can be read only one way."""
    needs_point = next((entry for entry, number in read if number.comma is None), None)
    needs_comma = next((entry for entry, number in read if number.point is None), None)
    if needs_point and needs_comma:
        raise BadInput(
            f"{_example(needs_point)} needs a decimal point and {_example(needs_comma)} needs a decimal comma. "
            "Write them alike, or pass --decimal point or --decimal comma to skip those that differ, "
            "or --kind text if they are not numbers."
        )
    if needs_point:
        return "point"
    if needs_comma:
        findings.remarks.append(f"The answers have decimal commas, such as {_example(needs_comma)}.")
        return "comma"
    either_way = [(entry, number) for entry, number in read if number.point != number.comma]
    for entry, number in either_way:
        if not _point_is_likely(entry.answer, table):
            raise BadInput(
                f"{_example(entry)} is {number.point} with a decimal point and {number.comma} with a decimal comma, "
                "and no other answer shows which is meant. Pass --decimal point or --decimal comma."
            )
    for entry, number in either_way[:1]:
        findings.remarks.append(
            f"Read {_example(entry)} as {number.point}. If it is {number.comma}, pass --decimal comma."
        )
    return "point"


def _point_is_likely(answer: str, table: Table) -> bool:
    """Whether the decimal mark is likely a point. Where it is a comma, spreadsheets separate cells with semicolons."""
    if answer.lstrip("-").startswith(("$", "£")):
        return True
    if table.separator == ";" or "€" in answer:
        return False
    return "," not in answer or table.separator == "," or table.keyed


def _example(entry: Entry) -> str:
    return f"{quoted(entry.answer)} in row {entry.row:,}"
