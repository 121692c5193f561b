"""A run's tables as CSV files that a spreadsheet opens without running or rewriting any of their text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stepdial.terminal import printable
from sweeps.report.changes import changes
from sweeps.runs.files import Run, answer_rows
from sweeps.runs.result import Result
from sweeps.wording import clipped

CsvRow = dict[str, Any]
# Excel holds 32,767 UTF-16 units in a cell, and a character can take two.
LONGEST_CELL = 16_000
_SIGN = "[-=+@－＝＋＠]"
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?")
_FORMULA = re.compile(rf"[\s\ufeff\u200b\"]*{_SIGN}|[\t\n]")
# "007", "3/4", "1-2", "12:30", "1e5" and long ids would come out as other numbers or as dates.
_REWRITTEN = re.compile(r"0[0-9]+|[0-9]{16,}|[0-9]+(?:[-/:][0-9]+)+|[0-9]+[eE][0-9]+")
# Where the list separator is ";", a spreadsheet ignores our quotes and starts a cell at these places too.
_INNER_FORMULA = re.compile(rf"(?<=[;\t\n])(?=\"*{_SIGN})")

_PROMPT = ("trial", "role", "steps", "strategies", "reasoning_effort", "demo_steps", "steps_reached", "ruled_out")
_MEASURES = (
    *("n", "accuracy", "low", "high", "replies", "unreadable", "truncated", "failed", "steps_written"),
    *("prompt_tokens", "reply_tokens", "reasoning_tokens", "cost_per_1000", "serving_cost"),
)
_ANSWER = (
    *("phase", "prompt", "trial", "steps", "question_id", "repeat", "question", "gold", "answer", "outcome", "score"),
    *("reply", "failure", "steps_written", "prompt_tokens", "cached_tokens", "reply_tokens", "reasoning_tokens"),
    "cost",
)
_SIDES = [f"{side}_{field}" for side in ("base", "winner") for field in ("score", "answer", "reply")]


def table_files(run: Run) -> dict[str, bytes]:
    tables: dict[str, tuple[Sequence[str], Iterable[CsvRow]]] = {
        "prompts": (("phase", "prompt", "recommended", *_PROMPT, *_MEASURES), _prompt_rows(run.result)),
        "changes": (("change", "question_id", "question", "gold", *_SIDES), _change_rows(run)),
        "answers": (_ANSWER, answer_rows(run)),
    }
    return {f"tables/{name}.csv": as_csv(*table) for name, table in tables.items()}


def as_csv(columns: Sequence[str], rows: Iterable[CsvRow]) -> bytes:
    """A table as CSV, with the byte order mark that tells Excel that it is UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def cell(value: object) -> object:
    """A value that a spreadsheet shows as it is, and neither runs nor converts."""
    if value is None or isinstance(value, int | float):
        return value
    text = " ".join(value) if isinstance(value, list) else str(value)
    if _NUMBER.fullmatch(text):
        return text
    text = clipped(printable(text.replace("\r\n", "\n")), LONGEST_CELL)
    guard = "'" if _FORMULA.match(text) or _REWRITTEN.fullmatch(text) else ""
    return guard + _INNER_FORMULA.sub(" ", text)


def with_interval_ends(row: CsvRow) -> CsvRow:
    return row | dict(zip(("low", "high"), row["interval"] or (None, None), strict=True))


def _prompt_rows(result: Result) -> Iterator[CsvRow]:
    for phase in ("holdout", "search"):
        for row in result.prompts:
            if measures := row.holdout if phase == "holdout" else row:
                about = {"phase": phase, "prompt": row.name, "recommended": row is result.shipped}
                yield with_interval_ends(row.as_data() | measures.as_data() | about)


def _change_rows(run: Run) -> Iterator[CsvRow]:
    for change in changes(run):
        row = change.before.shown | {"change": "fixed" if change.fixed else "broke"}
        for name, side in (("base", change.before), ("winner", change.after)):
            row |= {f"{name}_{field}": side.shown[field] for field in ("answer", "reply")}
            row[f"{name}_score"] = side.score
        yield row
