"""`stepdial report`."""

from pathlib import Path
from typing import Annotated

import typer

from stepdial.errors import BadInput
from sweeps.cli.console import say, say_table
from sweeps.cli.export import Force


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="A folder of `sweep` or `paper`, or runs to compare.")
    ],
    csv: Annotated[bool, typer.Option("--csv", help="Also write tables that are safe to open in Excel.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The page that compares runs. Default: comparison.html.")
    ] = None,
    force: Force = False,
) -> None:
    """Rebuild a run's report and figures, or compare several runs. No model is called."""
    if len(folders) > 1:
        _compare(folders, out or Path("comparison.html"), csv, force)
    elif out:
        raise BadInput("--out is for a comparison of two runs or more. One run's report is written in its own folder.")
    else:
        _rebuild(folders[0], csv, force)


def _rebuild(folder: Path, csv: bool, force: bool) -> None:
    from stepdial.files import OutputFolder
    from sweeps.report import optima, page, spreadsheets
    from sweeps.report.paper import outline
    from sweeps.report.paper.page import paper_report_files
    from sweeps.runs.files import Run, check_answers, is_optima_folder, is_paper_folder, paper_result

    if is_optima_folder(folder):
        found = optima.read_optima(folder)
        files, tables, lines = optima.report_files(folder, found, redraw=True), {}, [*optima.remarks(found)]
        tables[optima.CSV_FILE] = files[optima.CSV_FILE]
        say_table(optima.table(found))
    elif is_paper_folder(folder):
        result = outline.named_apart(paper_result(folder))
        tables = spreadsheets.paper_table_files(result) if csv else {}
        files = paper_report_files(folder, result, redraw=True)
        lines = [f"{model}: {outline.tally(own)}" for model, own in outline.findings_by_model(result).items()]
        lines += [] if result.complete else [outline.unfinished(result)]
    else:
        check_answers(run := Run(folder))
        tables = spreadsheets.table_files(run) if csv else {}
        files, lines = page.report_files(run, redraw=True), [run.summary]
    OutputFolder(folder).write(files | tables, "replace" if force else "refuse")
    for line in lines:
        say(line, "bold")
    say(f"Report   {folder / 'report.html'}")
    if any((figures := folder / "figures").glob("*.pdf")):
        say(f"Figures  {figures}")
    for name in filter(tables.get, tables):
        say(f"Table    {folder / name}")


def _compare(folders: list[Path], out: Path, csv: bool, force: bool) -> None:
    from sweeps.report.comparison import caveat, comparison_table, write_comparison
    from sweeps.runs.files import Run

    runs = [Run(folder) for folder in folders]
    written = write_comparison(runs, out, with_csv=csv, force=force)
    say_table(comparison_table(runs, out))
    say(f"\nScores are on held-out questions. {caveat(runs)}")
    for path in written:
        say(f"Wrote {path}")
