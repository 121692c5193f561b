"""The `report.html` of the paper's experiments."""

from __future__ import annotations

from pathlib import Path

from sweeps.report.paper import outline
from sweeps.report.paper.figure_files import paper_figures
from sweeps.report.paper.prompts import previews, sweep_link
from sweeps.report.rendering import write_page
from sweeps.runs.files import paper_result

# With more cells than this, an experiment's tables start folded.
MOST_OPEN_CELLS = 3


def write_paper_report(folder: Path, *, redraw: bool = False) -> Path:
    """Write `report.html` and `figures/` into the folder. Unless `redraw`, figures that are up to date stay."""
    folder = Path(folder)
    result = outline.named_apart(paper_result(folder))
    return write_page(
        folder / "report.html",
        "paper.html",
        result=result,
        outline=outline,
        prompts={cell["name"]: previews(folder, result, cell) for cell in result["cells"]},
        links={cell["name"]: sweep_link(folder, cell) for cell in result["cells"]},
        figures=paper_figures(folder / "figures", result, redraw=redraw),
        most_open=MOST_OPEN_CELLS,
    )
