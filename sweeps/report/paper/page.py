"""The `report.html` of the paper's experiments."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stepdial.demos import BASE
from stepdial.errors import StorageError
from stepdial.files import OutputFolder
from sweeps.report import facts
from sweeps.report.paper import outline
from sweeps.report.paper.figure_files import paper_figures
from sweeps.report.rendering import rendered_page
from sweeps.runs.files import paper_result
from sweeps.runs.paper_result import PaperResult
from sweeps.wording import clipped

# These keep the page of many runs to a few megabytes.
LONGEST_TEXT = 1_000
MOST_STEPS = 30
MOST_CHANGES = 8


def write_paper_report(folder: Path, *, redraw: bool = False) -> Path:
    """Write `report.html` and `figures/` into the folder, but over no file that the user has changed.

    Unless `redraw`, figures that are up to date stay.
    """
    folder = Path(folder)
    OutputFolder(folder).write(paper_report_files(folder, paper_result(folder), redraw=redraw), "keep")
    return folder / "report.html"


def paper_report_files(folder: Path, result: PaperResult, *, redraw: bool) -> dict[str, bytes | None]:
    result = outline.named_apart(result)
    prompts = {run.name: _previews(folder / "prompts" / f"{run.name}.jsonl", result) for run in result.runs}
    pages = {run.name: f"runs/{run.name}/report.html" for run in result.runs}
    links = {name: quote(page) if (folder / page).is_file() else None for name, page in pages.items()}
    files, figures = paper_figures(folder, result, redraw=redraw)
    page = rendered_page("paper.html", result=result, outline=outline, prompts=prompts, links=links, figures=figures)
    return files | {"report.html": page}


def _previews(file: Path, result: PaperResult) -> dict[str, dict[str, Any]]:
    """What the page shows of each of a run's prompts. A result may be passed on without them."""
    if not file.is_file():
        return {}
    try:
        with file.open(encoding="utf-8", newline="\n") as lines:
            return {prompt["name"]: _preview(result, prompt) for prompt in map(json.loads, lines)}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(
            f"{file} is damaged. Delete it, or run the same command again: it is rebuilt at no cost."
        ) from error


def _preview(result: PaperResult, prompt: dict[str, Any]) -> dict[str, Any]:
    from programs.transcript import transcript

    demo = _shortened(prompt["demos"][0]) if prompt["demos"] else None
    origins = [step["origin"] for step in demo["steps"]] if demo else []
    changes = [change | {"demo": number} for number, change in enumerate(prompt["changes"], 1) if change["kind"]]
    return {
        "demo": demo,
        "demos": len(prompt["demos"]),
        "classes": facts.step_classes([*result.settings.strategies, *origins]),
        "text": None if demo or not prompt["request"] else clipped(transcript(prompt["request"]), LONGEST_TEXT),
        "changes": [
            change | {side: clipped(change[side], LONGEST_TEXT) for side in ("before", "after")}
            for change in changes[:MOST_CHANGES]
        ],
        "more_changes": max(len(changes) - MOST_CHANGES, 0),
    }


def _shortened(demo: dict[str, Any]) -> dict[str, Any]:
    steps = [step | {"text": clipped(step["text"], LONGEST_TEXT)} for step in demo["steps"][:MOST_STEPS]]
    if left_out := len(demo["steps"]) - len(steps):
        steps.append({"text": f"[… {left_out} more steps left out …]", "origin": BASE})
    return demo | {"question": clipped(demo["question"], LONGEST_TEXT), "steps": steps}
