"""Several runs side by side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import writing_to
from sweeps.report import facts
from sweeps.report.facts import Row
from sweeps.report.rendering import picture, write_page
from sweeps.report.spreadsheets import interval_ends, write_csv
from sweeps.runs.files import Run, answer_rows

_OUR_PAGE = b'<meta name="generator" content="stepdial comparison">'
_COLUMNS = (
    *("run", "folder", "task", "model", "verdict", "winner", "n", "gain", "low", "high", "confidence"),
    *("ship", "base_accuracy", "ship_accuracy", "ship_tokens", "ship_cost_per_1000", "calls", "cost", "base_effort"),
)


def summaries(runs: Sequence[Run]) -> list[Row]:
    """One row a run, from its held-out questions alone."""
    return [_summary(number, run) for number, run in enumerate(runs, 1)]


def caveat(runs: Sequence[Run]) -> str:
    if leaky := [str(run.folder) for run in runs if not facts.holds_out(run.data)]:
        return f"Nothing was held out in {', '.join(leaky)}: the paper's protocol flatters a gain."
    asked = {questions for run in runs if (questions := _held_out_questions(run))}
    if len(asked) > 1:
        return "These runs held out different questions, so part of any gap between them is due to the questions."
    return "Each gain is tested within its own run. The gaps between runs are not tested."


def write_comparison(runs: Sequence[Run], page: Path, *, with_csv: bool = False) -> list[Path]:
    """The page, then the folder of its figures and its table where there are any."""
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise BadInput(f"--out names the comparison's page, such as comparison.html, and {page} is not one.")
    with writing_to(page):
        if page.exists() and _OUR_PAGE not in page.read_bytes():
            raise BadInput(f"{page} exists and is not a comparison of runs. Choose another --out.")
        rows, folder = summaries(runs), page.with_name(f"{page.stem}-figures")
        figures = {name: picture(png) for name, png in _draw(rows, folder)}
    write_page(page, "comparison.html", rows=rows, figures=figures, caveat=caveat(runs))
    tables = [write_csv(page.with_suffix(".csv"), _COLUMNS, rows)] if with_csv else []
    return [page, *([folder] if figures else []), *tables]


def _draw(rows: Sequence[Row], folder: Path) -> Iterator[tuple[str, bytes]]:
    from sweeps.report import canvas, comparison_figures

    with canvas.house_style():
        for drawing in (comparison_figures.gains, comparison_figures.curves):
            if png := canvas.save(drawing(rows), folder, drawing.__name__):
                yield drawing.__name__, png


def _summary(number: int, run: Run) -> Row:
    result, test = run.data, run.data["holdout"]
    winner, ship = facts.winner(result), facts.shipped(result)
    base, ours = ((row["holdout"] if row and test["n"] else None) for row in (facts.baseline(result), ship))
    # A winner that is the base demos was tested against nothing.
    gain = test if winner is not facts.baseline(result) else {"gain": None, "interval": None}
    return {
        "run": number,
        "folder": str(run.folder),
        "task": result["task"]["name"],
        "model": result["model"]["name"],
        "verdict": run.verdict,
        "winner": winner and facts.full_label(winner),
        "n": test["n"],
        "gain": gain["gain"],
        "interval": gain["interval"],
        **interval_ends(gain),
        "confidence": test.get("confidence"),
        "ship": ship and facts.full_label(ship),
        "base_accuracy": base and base["accuracy"],
        "base_effort": base and (facts.baseline(result) or {}).get("reasoning_effort"),
        "ship_accuracy": ours and ours["accuracy"],
        "ship_tokens": ours and facts.tokens(ours),
        "ship_cost_per_1000": ours and ours["cost_per_1000"],
        "calls": result["spent"]["calls"],
        "cost": result["spent"]["cost"],
        "result": result,
    }


def _held_out_questions(run: Run) -> str | None:
    questions = {row["question"] for row in answer_rows(run) if row["phase"] == "holdout"}
    return digest(sorted(questions)) if questions else None
