"""`stepdial report`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepdial.errors import BadInput
from stepdial.terminal import printable
from sweeps.cli.console import say

if TYPE_CHECKING:
    from sweeps.runs.files import Run


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="A sweep's or `paper`'s folder, or sweeps to compare.")
    ],
    csv: Annotated[bool, typer.Option("--csv", help="Also write tables that are safe to open in Excel.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The page that compares runs. Default: comparison.html.")
    ] = None,
) -> None:
    """Rebuild a run's report and figures, or compare several runs. No model is called."""
    from sweeps.runs.files import Run, is_paper_folder

    if len(folders) > 1:
        _compare([Run(folder) for folder in folders], out or Path("comparison.html"), csv)
    elif out:
        raise BadInput("--out is for a comparison of two runs or more. One run's report is written in its own folder.")
    elif is_paper_folder(folders[0]):
        _rebuild_paper(folders[0], csv)
    else:
        _rebuild(Run(folders[0]), csv)


def _rebuild(run: Run, csv: bool) -> None:
    from sweeps.report import facts, write_report
    from sweeps.report.spreadsheets import write_tables

    page = write_report(run, redraw=True)
    say(run.summary if facts.holds_out(run.data) else run.summary.replace("held-out", "test"), "bold")
    _list_files(page, write_tables(run) if csv else ())


def _rebuild_paper(folder: Path, csv: bool) -> None:
    from sweeps.report import write_paper_report
    from sweeps.report.paper import outline
    from sweeps.report.paper.spreadsheets import write_paper_tables
    from sweeps.runs.files import paper_result

    page, result = write_paper_report(folder, redraw=True), paper_result(folder)
    for model, findings in outline.findings_by_model(result).items():
        say(f"{model}: {outline.tally(findings)}", "bold")
    if unfinished := outline.unfinished(result):
        say(unfinished, "yellow")
    _list_files(page, write_paper_tables(folder, result) if csv else ())


def _list_files(page: Path, tables: Sequence[Path]) -> None:
    say(f"Report   {page}")
    if any((figures := page.parent / "figures").glob("*.pdf")):
        say(f"Figures  {figures}")
    for table in tables:
        say(f"Table    {table}")


def _compare(runs: Sequence[Run], out: Path, csv: bool) -> None:
    from rich.cells import cell_len

    from sweeps.report.comparison import caveat, summaries, write_comparison

    written = write_comparison(runs, out, with_csv=csv)
    lines = [["run", "task", "model", "verdict", "gain", "interval", "n", "base", "shipped", "ship"]]
    lines += [_cells(row) for row in summaries(runs)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [gaps[n] + cell if 4 <= n <= 8 else cell + gaps[n] for n, cell in enumerate(line)]
        say("  ".join(cells).rstrip(), "" if number else "bold")
    say(f"\nScores are on held-out questions. {caveat(runs)}")
    for path in written:
        say(f"Wrote {path}")


def _cells(row: dict[str, Any]) -> list[str]:
    from sweeps.report import facts, formats

    about = [row["folder"], row["task"], row["model"], facts.VERDICTS[row["verdict"]]]
    gain = [formats.gain(row["gain"]), formats.gain_range(row), str(row["n"])]
    scores = [formats.percent(row[key]) for key in ("base_accuracy", "ship_accuracy")]
    if row["base_effort"]:
        scores[0] += f" (effort={row['base_effort']})"
    # Plain hyphens, for logs and for terminals that are not UTF-8.
    cells = (*about, *gain, *scores, row["ship"] or "nothing yet")
    return [printable(cell).replace("−", "-").replace(formats.NOTHING, "-") for cell in cells]
