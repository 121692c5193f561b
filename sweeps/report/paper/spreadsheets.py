"""The paper's experiments as CSV files, one for each kind of figure that the result has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from stepdial.files import writing_to
from sweeps.report.facts import Row
from sweeps.report.paper import outline
from sweeps.report.spreadsheets import interval_ends, write_csv

_CELL = ("source", "model", "protocol")
_SCORE = ("n", "accuracy", "low", "high")
_GAIN = ("gain", "gain_low", "gain_high")
_REPLIES = ("prompt_tokens", "reply_tokens", "steps_written", "unreadable", "truncated", "failed")
_COLUMNS = {
    "findings": (
        *("model", "protocol", "name", "section", "claim", "status", "sources"),
        *("n", "gain", "low", "high", "test", "rule", "reason"),
    ),
    "scores": (*_CELL, "experiment", "name", "label", "steps", "demos", "demo_steps", *_SCORE, "paper", *_REPLIES),
    "comparisons": (*_CELL, "experiment", "name", "against", "n", "gain", "low", "high", "verdict", "paper_gain"),
    "curves": (*_CELL, "steps", "best", "indistinguishable", *_SCORE, *_GAIN, *_REPLIES),
    "flattery": (*_CELL, "prompt", "how", *_SCORE, *_GAIN),
    "activations": (*_CELL, "measure", "layer", "n", "short", "long", "difference", "low", "high"),
}


def write_paper_tables(folder: Path, result: Row) -> list[Path]:
    tables: dict[str, list[Row]] = {name: [] for name in _COLUMNS}
    tables["findings"] = list(result["findings"])
    for cell in outline.named_apart(result)["cells"]:
        for name, row in _rows(cell):
            tables[name].append(row | {"source": cell["source"], "model": cell["model"]["name"]})
    written = []
    for name, rows in tables.items():
        file = folder / "tables" / f"{name}.csv"
        if rows:
            written.append(write_csv(file, _COLUMNS[name], (_flat(row, result["protocol"]) for row in rows)))
        else:
            with writing_to(file):
                file.unlink(missing_ok=True)
    return written


def _rows(cell: Row) -> Iterator[tuple[str, Row]]:
    for experiment, table in cell["tables"].items():
        for row in table:
            about = {"experiment": experiment, "name": row["name"]}
            yield "scores", row | about
            yield from (("comparisons", comparison | about) for comparison in row["comparisons"])
    if sweep := cell["sweep"]:
        for point in sweep["curve"]:
            best, tied = point["steps"] == sweep["best"], point["steps"] in sweep["indistinguishable"]
            yield "curves", point | {"best": best, "indistinguishable": tied}
    yield from (("flattery", row) for row in cell["flattery"] or ())
    if measured := cell["activations"]:
        for measure in outline.measures(measured):
            about = {"measure": measure, "n": measured["n"]}
            yield from (("activations", about | row) for row in _layers(measured[measure]))


def _layers(values: Row) -> Iterator[Row]:
    yield values["overall"] | {"layer": "all"}
    fields: Sequence[str] = ("short", "long", "difference", "interval")
    for layer, figures in enumerate(zip(*(values[field] for field in fields), strict=True), 1):
        yield dict(zip(fields, figures, strict=True)) | {"layer": layer}


def _flat(row: Row, protocol: str) -> Row:
    low, high = row.get("gain_interval") or (None, None)
    return row | interval_ends(row) | {"gain_low": low, "gain_high": high, "protocol": protocol}
