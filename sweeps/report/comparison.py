"""The page and the table that set several runs side by side."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import MANIFEST, OutputFolder
from sweeps.report.figure_files import drawn
from sweeps.report.rendering import pictures, rendered_page
from sweeps.report.spreadsheets import CsvRow, as_csv, with_interval_ends
from sweeps.report.summary import RunSummary, summaries
from sweeps.runs.files import Run, answer_rows

_COLUMNS = (
    *("run", "folder", "task", "model", "verdict", "winner", "n", "gain", "low", "high", "confidence"),
    *("ship", "base_accuracy", "ship_accuracy", "ship_tokens", "ship_cost_per_1000", "calls", "cost", "base_effort"),
    *("goal", "saving_name", "saving_cost", "saving_reply_tokens", "saving_proven"),
)


def caveat(runs: Sequence[Run]) -> str:
    asked = {questions for run in runs if (questions := _held_out_questions(run))}
    if leaky := [str(run.folder) for run in runs if not run.result.settings.held_out]:
        return f"Nothing was held out in {', '.join(leaky)}: the paper's protocol flatters a gain."
    if len(asked) > 1:
        return "These runs held out different questions, so part of any gap between them is due to the questions."
    return "Each gain is tested within its own run. The gaps between runs are not tested."


def write_comparison(runs: Sequence[Run], page: Path, *, with_csv: bool = False, force: bool = False) -> list[Path]:
    """Write the comparison. Returns the page, and then the folder of its figures and its table, if there are any."""
    from sweeps.report.figures import curves, gains

    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise BadInput(f"--out names the comparison's page, such as comparison.html, and {page} is not one.")
    rows, figures, table = summaries(runs), page.with_name(f"{page.stem}-figures"), page.with_suffix(".csv")
    files: dict[str, bytes | None] = {}
    drawings = {"gains": gains, "curves": curves}
    for name in drawings:
        files |= drawn(figures.name, name, lambda name: drawings[name](rows))
    shown = pictures(files)
    links = [_link(run.folder / "report.html", page) for run in runs]
    files[page.name] = rendered_page("comparison.html", rows=rows, links=links, figures=shown, caveat=caveat(runs))
    if with_csv:
        files[table.name] = as_csv(_COLUMNS, map(_csv_row, rows))
    advice = "Choose another --out, or add --force."
    # A manifest of its own, so that a run's report is never taken for an earlier comparison.
    OutputFolder(page.parent, manifest=f".{page.stem}{MANIFEST}").write(files, "replace" if force else "refuse", advice)
    return [page, *[figures] * bool(shown), *[table] * with_csv]


def _link(report: Path, page: Path) -> str:
    """A relative link, which still works when the page and the runs are moved together."""
    report, folder = report.resolve(), page.resolve().parent
    if report.drive != folder.drive:
        return report.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(report, folder)).as_posix()))


def _csv_row(row: RunSummary) -> CsvRow:
    result = row.result
    about: CsvRow = {
        "task": result.task.name,
        "model": result.model.name,
        "verdict": result.verdict,
        "goal": result.goal,
        "calls": result.spent.calls,
    }
    about |= {f"saving_{field}": value for field, value in row.saving or ()}
    winner = result.winner.label if result.winner else None
    return with_interval_ends(vars(row) | about | {"winner": winner, "cost": result.spent.cost})


def _held_out_questions(run: Run) -> str | None:
    questions = {row["question"] for row in answer_rows(run) if row["phase"] == "holdout"}
    return digest(sorted(questions)) if questions else None
