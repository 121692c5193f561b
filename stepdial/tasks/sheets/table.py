"""What every file format is read into, the limits on its size, and the record of what was assumed about it."""

import datetime
import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.wording import counted, rows_named

MAX_BYTES = 500_000_000
MAX_ROWS = 1_000_000
MAX_QUESTION_CHARACTERS = 100_000
HEADER_WITHIN = 50
# Above this share of one form, a column's other cells are more likely slips than a sign of free text.
_MOSTLY = 0.75

_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_INDENT = re.compile(r"^[ \t]*(?=\S)", re.MULTILINE)

Row = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Table:
    """Rows with the numbers by which a user finds them. Cells keep the type that the file gave them."""

    format: str
    rows: Sequence[Row]
    name: str = ""
    separator: str = ""
    # JSON and Parquet name their columns, so the first row is certainly the header.
    keyed: bool = False
    shows_percentages: bool = False


class NamedCells(Mapping[str, str]):
    """A row's cells as text. It copies nothing, and the rows of a sheet share one `positions`."""

    __slots__ = ("_cells", "_positions")

    def __init__(self, positions: Mapping[str, int], cells: Sequence[Any]) -> None:
        self._positions, self._cells = positions, cells

    def __getitem__(self, name: str) -> str:
        text = as_text(cell := cell_at(self._cells, self._positions[name]))
        # In code or YAML, the first line's indent means as much as the others'.
        indent = _INDENT.search(cell) if isinstance(cell, str) and "\n" in text else None
        return indent[0] + text if indent else text

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


def check_row_count(count: int) -> None:
    if count > MAX_ROWS:
        raise BadInput(f"It has more than {MAX_ROWS:,} rows, which is the limit. A sweep needs only a few thousand.")


def too_large(what: str = "It is") -> BadInput:
    return BadInput(f"{what} over {MAX_BYTES // 10**6} MB, which is the limit. Keep fewer rows or columns.")


def numbered(rows: Iterable[Sequence[Any]], first: int = 1) -> list[Row]:
    kept: list[Row] = []
    for number, cells in enumerate(rows, first):
        if any(cells) or (cells.count("") < len(cells) and any(cell not in ("", None) for cell in cells)):
            kept.append((number, cells))
            check_row_count(len(kept) - HEADER_WITHIN)
    return kept


def cell_at(cells: Sequence[Any], position: int | None) -> Any:
    return cells[position] if position is not None and position < len(cells) else None


def mostly(fits: Sequence[object]) -> bool:
    return sum(map(bool, fits)) >= _MOSTLY * len(fits)


def is_number(cell: Any) -> bool:
    """Whether the file stores the cell as a number, which no decimal mark can make ambiguous."""
    return isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        if cell.isascii():
            return cell.strip().replace("\r\n", "\n").replace("\r", "\n")
        # The round trip replaces half a surrogate pair, which JSON allows and no file or request can carry.
        text = unicodedata.normalize("NFC", cell.encode(errors="replace").decode())
        text = text.replace("\xa0", " ").replace("\u202f", " ")
        return text.strip().strip(_INVISIBLE).strip().replace("\r\n", "\n").replace("\r", "\n")
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        # Spreadsheets show 15 digits, which hides the noise in 0.1 + 0.2.
        return str(int(cell)) if cell.is_integer() else format(Decimal(f"{cell:.15g}"), "f")
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, bytes):
        return as_text(cell.decode(errors="replace"))
    if isinstance(cell, list) and all(not isinstance(item, list | dict) for item in cell):
        return "\n".join(as_text(item) for item in cell)
    if isinstance(cell, list | dict):
        return as_text(json.dumps(cell, ensure_ascii=False, default=str))
    return str(cell)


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
