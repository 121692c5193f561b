"""`stepdial report`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stepdial.errors import BadInput
from sweeps.cli.console import say, say_table
from sweeps.cli.export import Force

if TYPE_CHECKING:
    from stepdial.files import Contents
    from sweeps.report.summary import RunSummary
    from sweeps.runs.files import Run


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="A sweep's or `paper`'s folder, or sweeps to compare.")
    ],
    csv: Annotated[bool, typer.Option("--csv", help="Also write tables that are safe to open in Excel.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The page that compares runs. Default: comparison.html.")
    ] = None,
    force: Force = False,
) -> None:
    """Rebuild a run's report and figures, or compare several runs. No model is called."""
    from sweeps.runs.files import Run, is_paper_folder

    if len(folders) > 1:
        _compare([Run(folder) for folder in folders], out or Path("comparison.html"), csv, force)
    elif out:
        raise BadInput("--out is for a comparison of two runs or more. One run's report is written in its own folder.")
    elif is_paper_folder(folders[0]):
        _rebuild_paper(folders[0], csv, force)
    else:
        _rebuild(Run(folders[0]), csv, force)


def _rebuild(run: Run, csv: bool, force: bool) -> None:
    from sweeps.report.page import report_files
    from sweeps.report.spreadsheets import table_files
    from sweeps.runs.files import check_answers

    check_answers(run)
    tables = table_files(run) if csv else {}
    written = _write(run.folder, report_files(run, redraw=True), tables, force)
    say(run.summary, "bold")
    say(written)


def _rebuild_paper(folder: Path, csv: bool, force: bool) -> None:
    from sweeps.report.paper import outline
    from sweeps.report.paper.page import paper_report_files
    from sweeps.report.paper.spreadsheets import paper_table_files
    from sweeps.runs.files import paper_result

    result = paper_result(folder)
    tables = paper_table_files(result) if csv else {}
    written = _write(folder, paper_report_files(folder, result, redraw=True), tables, force)
    for model, findings in outline.findings_by_model(result).items():
        say(f"{model}: {outline.tally(findings)}", "bold")
    if unfinished := outline.unfinished(result):
        say(unfinished, "yellow")
    say(written)


def _write(folder: Path, report: Contents, tables: Contents, force: bool) -> str:
    """Write the report and the tables, and return the lines that list them."""
    from stepdial.files import OutputFolder

    OutputFolder(folder).write({**report, **tables}, "replace" if force else "refuse")
    lines = [f"Report   {folder / 'report.html'}"]
    if any((figures := folder / "figures").glob("*.pdf")):
        lines.append(f"Figures  {figures}")
    return "\n".join([*lines, *(f"Table    {folder / name}" for name, content in tables.items() if content)])


def _compare(runs: Sequence[Run], out: Path, csv: bool, force: bool) -> None:
    from sweeps.report.comparison import caveat, write_comparison
    from sweeps.report.summary import summaries

    written = write_comparison(runs, out, with_csv=csv, force=force)
    head = ["run", "task", "model", "verdict", "gain", "interval", "n", "base", "shipped", "cost", "ship"]
    say_table([head], [_cells(row) for row in summaries(runs)], words=(0, 1, 2, 3, 10))
    say(f"\nScores are on held-out questions. {caveat(runs)}")
    for path in written:
        say(f"Wrote {path}")


def _cells(row: RunSummary) -> list[str]:
    from sweeps import wording
    from sweeps.runs.words import explanations

    result = row.result
    about = [row.name, result.task.name, result.model.name, explanations.outcome(result)]
    gain = [wording.gain(row.gain), wording.gain_range(row.interval), str(row.n)]
    base = wording.percent(row.base_accuracy) + (f" (effort={row.base_effort})" if row.base_effort else "")
    cost = wording.change(result.saving.cost if result.saving else None)
    return [*about, *gain, base, wording.percent(row.ship_accuracy), cost, row.ship or "nothing yet"]
