"""The paper's experiments as CSV files, one for each kind of figure that the result has."""

from collections.abc import Iterator

from sweeps.report.paper import outline
from sweeps.report.spreadsheets import CsvRow, as_csv, with_interval_ends
from sweeps.runs.paper_result import OPTIMISM_KEY, LayersRow, PaperResult, RunRow

_RUN = ("source", "model", "protocol")
_SCORE = ("n", "accuracy", "low", "high")
_GAIN = ("gain", "gain_low", "gain_high")
_REPLIES = ("prompt_tokens", "reply_tokens", "steps_written", "unreadable", "truncated", "failed")
_COLUMNS = {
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


def paper_table_files(result: PaperResult) -> dict[str, bytes | None]:
    tables: dict[str, list[CsvRow]] = {name: [] for name in _COLUMNS}
    tables["findings"] = [finding.as_data() for finding in result.findings]
    for run in outline.named_apart(result).runs:
        for name, row in _rows(run):
            tables[name].append(row | {"source": run.source, "model": run.model.name})
    return {
        f"tables/{name}.csv": as_csv(_COLUMNS[name], (_flat(row, result.protocol) for row in rows)) if rows else None
        for name, rows in tables.items()
    }


def _rows(run: RunRow) -> Iterator[tuple[str, CsvRow]]:
    for experiment, table in run.tables.items():
        for row in table:
            about: CsvRow = {"experiment": experiment, "name": row.name}
            yield "scores", row.as_data() | about
            yield from (("comparisons", comparison.as_data() | about) for comparison in row.comparisons)
    if sweep := run.sweep:
        for point in sweep.curve:
            best, tied = point.steps == sweep.best, point.steps in sweep.indistinguishable
            yield "curves", point.as_data() | {"best": best, "indistinguishable": tied}
    yield from ((OPTIMISM_KEY, row.as_data()) for row in run.optimism or ())
    if measured := run.activations:
        for measure, _, layers in outline.measures(measured):
            about = {"measure": measure, "n": measured.n}
            yield from (("activations", about | row) for row in _layers(layers))


def _layers(values: LayersRow) -> Iterator[CsvRow]:
    yield values.overall.as_data() | {"layer": "all"}
    by_layer = zip(values.short, values.long, values.difference, values.interval, strict=True)
    for layer, (short, long, difference, interval) in enumerate(by_layer, 1):
        yield {"layer": layer, "short": short, "long": long, "difference": difference, "interval": interval}


def _flat(row: CsvRow, protocol: str) -> CsvRow:
    low, high = row.get("gain_interval") or (None, None)
    return with_interval_ends(row) | {"gain_low": low, "gain_high": high, "protocol": protocol}
