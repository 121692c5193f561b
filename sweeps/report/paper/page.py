"""The `report.html` of the paper's experiments."""

from __future__ import annotations

from pathlib import Path

from stepdial.files import OutputFolder
from sweeps.report.paper import outline
from sweeps.report.paper.figure_files import paper_figures
from sweeps.report.paper.prompts import previews, sweep_link
from sweeps.report.rendering import rendered_page
from sweeps.runs.files import paper_result
from sweeps.runs.paper_result import PaperResult

# With more cells than this, an experiment's tables start folded.
MOST_OPEN_CELLS = 3


def write_paper_report(folder: Path, *, redraw: bool = False) -> Path:
    """Write `report.html` and `figures/` into the folder, but over no file that the user has changed.

    Unless `redraw`, figures that are up to date stay.
    """
    folder = Path(folder)
    OutputFolder(folder).write(paper_report_files(folder, paper_result(folder), redraw=redraw), "keep")
    return folder / "report.html"


def paper_report_files(folder: Path, result: PaperResult, *, redraw: bool) -> dict[str, bytes | None]:
    result = outline.named_apart(result)
    prompts = {cell.name: previews(folder, result, cell) for cell in result.cells}
    files, figures = paper_figures(folder, result, redraw=redraw)
    page = rendered_page(
        "paper.html",
        result=result,
        outline=outline,
        prompts=prompts,
        links={cell.name: sweep_link(folder, cell) for cell in result.cells},
        figures=figures,
        most_open=MOST_OPEN_CELLS,
    )
    return files | {"report.html": page}
