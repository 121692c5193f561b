"""Results as CSV files that a spreadsheet opens without running or rewriting any of their text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stepdial.terminal import printable
from sweeps.report.changes import changes
from sweeps.runs.files import Run, answer_rows
from sweeps.runs.paper_result import OPTIMISM_KEY, LayersRow, PaperResult, RunRow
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
    *(
        "prompt_tokens",
        "reply_tokens",
        "reasoning_tokens",
        "cost_per_1000",
        "serving_cost",
        "median_seconds",
        "p95_seconds",
    ),
)
_ANSWER = (
    *("phase", "prompt", "trial", "steps", "question_id", "repeat", "question", "gold", "answer", "outcome", "score"),
    *("reply", "failure", "steps_written", "prompt_tokens", "cached_tokens", "reply_tokens", "reasoning_tokens"),
    *("cost", "seconds"),
)
_SIDES = [f"{side}_{field}" for side in ("base", "winner") for field in ("score", "answer", "reply")]

_RUN = ("source", "model", "protocol")
_SCORE = ("n", "accuracy", "low", "high")
_GAIN = ("gain", "gain_low", "gain_high")
_REPLIES = ("prompt_tokens", "reply_tokens", "steps_written", "unreadable", "truncated", "failed")
_PAPER_COLUMNS = {
    "findings": (
        *("model", "protocol", "name", "section", "claim", "status", "sources"),
        *("n", "gain", "low", "high", "test", "rule", "reason"),
    ),
    "scores": (*_RUN, "experiment", "name", "label", "steps", "demos", "demo_steps", *_SCORE, "paper", *_REPLIES),
    "comparisons": (*_RUN, "experiment", "name", "against", "n", "gain", "low", "high", "verdict", "paper_gain"),
    "curves": (*_RUN, "steps", "best", "indistinguishable", *_SCORE, *_GAIN, *_REPLIES),
    OPTIMISM_KEY: (*_RUN, "prompt", "how", *_SCORE, *_GAIN),
    "activations": (*_RUN, "measure", "layer", "n", "short", "long", "difference", "low", "high"),
}


def table_files(run: Run) -> dict[str, bytes | None]:
    tables: dict[str, tuple[Sequence[str], Iterable[CsvRow]]] = {
        "prompts": (("phase", "prompt", "recommended", *_PROMPT, *_MEASURES), _prompt_rows(run.result)),
        "changes": (("change", "question_id", "question", "gold", *_SIDES), _change_rows(run)),
        "answers": (_ANSWER, answer_rows(run)),
    }
    return {f"tables/{name}.csv": as_csv(*table) for name, table in tables.items()}


def paper_table_files(result: PaperResult) -> dict[str, bytes | None]:
    """A file for each kind of figure. It is None where the result has none of that kind."""
    tables: dict[str, list[CsvRow]] = {name: [] for name in _PAPER_COLUMNS}
    tables["findings"] = [finding.as_data() | {"protocol": result.protocol} for finding in result.findings]
    for run in result.runs:
        for name, row in _paper_rows(run):
            tables[name].append(row | {"source": run.source, "model": run.model.name, "protocol": result.protocol})
    return {f"tables/{name}.csv": as_csv(_PAPER_COLUMNS[name], rows) if rows else None for name, rows in tables.items()}


def as_csv(columns: Sequence[str], rows: Iterable[CsvRow]) -> bytes:
    """A table as CSV, with the byte order mark that tells Excel that it is UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in map(_with_interval_ends, rows))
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


def _with_interval_ends(row: CsvRow) -> CsvRow:
    low, high = row.get("interval") or (None, None)
    gain_low, gain_high = row.get("gain_interval") or (None, None)
    return {"low": low, "high": high, "gain_low": gain_low, "gain_high": gain_high} | row


def _prompt_rows(result: Result) -> Iterator[CsvRow]:
    for phase in ("holdout", "search"):
        for row in result.prompts:
            if measures := row.holdout if phase == "holdout" else row:
                about = {"phase": phase, "prompt": row.name, "recommended": row is result.shipped}
                yield row.as_data() | measures.as_data() | about


def _change_rows(run: Run) -> Iterator[CsvRow]:
    for change in changes(run):
        row = change.before.shown | {"change": "fixed" if change.fixed else "broke"}
        for name, side in (("base", change.before), ("winner", change.after)):
            row |= {f"{name}_{field}": side.shown[field] for field in ("answer", "reply")}
            row[f"{name}_score"] = side.score
        yield row


def _paper_rows(run: RunRow) -> Iterator[tuple[str, CsvRow]]:
    for experiment, table in run.tables.items():
        for row in table:
            about: CsvRow = {"experiment": experiment, "name": row.name}
            yield "scores", row.as_data() | about
            yield from (("comparisons", comparison.as_data() | about) for comparison in row.comparisons)
    if sweep := run.sweep:
        for point in sweep.curve:
            best, tied = point.steps == sweep.best, point.steps in (sweep.best, *sweep.tied)
            yield "curves", point.as_data() | {"best": best, "indistinguishable": tied}
    yield from ((OPTIMISM_KEY, row.as_data()) for row in run.optimism or ())
    if measured := run.activations:
        for measure, layers in (("per_token", measured.per_token), ("equal_tokens", measured.equal_tokens)):
            about = {"measure": measure, "n": measured.n}
            yield from (("activations", about | row) for row in _layers(layers))


def _layers(values: LayersRow) -> Iterator[CsvRow]:
    yield values.overall.as_data() | {"layer": "all"}
    by_layer = zip(values.short, values.long, values.difference, values.interval, strict=True)
    for layer, (short, long, difference, interval) in enumerate(by_layer, 1):
        yield {"layer": layer, "short": short, "long": long, "difference": difference, "interval": interval}
