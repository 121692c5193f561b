"""The record of what was assumed about a sheet, and of the rows that were left out."""

from collections import defaultdict
from dataclasses import dataclass, field

from stepdial.tasks.wording import counted, rows_named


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
