"""Comparing several runs: one row for each, shown as a table, a page and a CSV file."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import MANIFEST, OutputFolder
from sweeps.report import facts
from sweeps.report.rendering import Sketch, drawn, pictures, rendered_page
from sweeps.report.spreadsheets import CsvRow, as_csv
from sweeps.report.tables import Cell, Cells, TextTable
from sweeps.runs.files import Run, answer_rows
from sweeps.runs.words import explanations
from sweeps.wording import change, confidence, dollars, gain, gain_range, last_part, number, percent

_TONES = {"Better": "better", "Saving proven": "better", "Worse": "worse"}


def summary(run: Run) -> CsvRow:
    """A run's held-out figures, under the names of the CSV file's columns."""
    result, saving = run.result, run.result.saving_to_show
    base, ours = (row.holdout if row and result.test else None for row in (result.incumbent, result.shipped))
    # A winner that is the baseline was tested against nothing.
    test = saving or (None if result.claim == "saving" or result.winner is result.base else result.test)
    low, high = test.interval if test else (None, None)
    return {
        "folder": str(run.folder),
        "task": result.task.name,
        "model": result.model.name,
        "verdict": result.verdict,
        "winner": result.winner and result.winner.label,
        "n": (test or result.holdout).n,
        "gain": test and test.gain,
        "low": low,
        "high": high,
        "confidence": tested.confidence if (tested := test or result.test) else None,
        "ship": result.shipped and result.shipped.label,
        "base_accuracy": base and base.accuracy,
        "ship_accuracy": ours and ours.accuracy,
        "ship_tokens": ours and ours.tokens,
        "ship_cost_per_1000": ours and ours.cost_per_1000,
        "calls": result.spent.calls,
        "cost": result.spent.cost,
        "base_effort": base and result.incumbent and result.incumbent.reasoning_effort,
        "goal": result.goal,
        **{f"saving_{field}": getattr(saving, field, None) for field in ("name", "cost", "reply_tokens", "proven")},
    }


def comparison_table(runs: Sequence[Run], page: Path) -> TextTable:
    """A row for each run, whose name links from `page` to its report."""
    rows = []
    for name, run in zip(_names(runs), runs, strict=True):
        result, row, outcome = run.result, summary(run), explanations.outcome(run.result)
        saving, is_changed = result.saving, result.shipped is not result.incumbent
        serving = f"{dollars(row['ship_cost_per_1000'])} for 1,000" * bool(row["ship_cost_per_1000"])
        cells: Cells = {
            "ship": Cell(row["ship"] or "nothing yet", f"{row['task']} on {last_part(str(row['model']))}"),
            "verdict": Cell(outcome, style=_TONES.get(outcome, "")),
            "n": number(saving.n if saving else row["n"]),
            "baseline": percent(saving.before.accuracy if saving else row["base_accuracy"]),
            "shipped": Cell(percent(saving.after.accuracy if saving else row["ship_accuracy"]), style="main"),
            "gain": Cell(gain(row["gain"] if is_changed else None), style="main"),
            "interval": Cell(gain_range((row["low"], row["high"])), confidence(row["confidence"]))
            if is_changed
            else None,
            "cost": Cell(change(saving.cost if saving and is_changed else None), serving, style="main"),
        }
        rows.append((Cell(name, link=_link(run.folder / "report.html", page)), cells))
    return TextTable("run", rows, words=("ship", "verdict"))


def caveat(runs: Sequence[Run]) -> str:
    """What to bear in mind about the gaps between the runs."""
    asked = {questions for run in runs if (questions := _held_out_questions(run))}
    if leaky := [str(run.folder) for run in runs if not run.result.settings.held_out]:
        return f"Nothing was held out in {', '.join(leaky)}: the paper's protocol flatters a gain."
    if len(asked) > 1:
        return "These runs held out different questions, so part of any gap between them is due to the questions."
    return "Each gain is tested within its own run. The gaps between runs are not tested."


def write_comparison(runs: Sequence[Run], page: Path, *, with_csv: bool = False, force: bool = False) -> list[Path]:
    """Write the comparison. Returns the page, and then the folder of its figures and its table, if there are any."""
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise BadInput(f"--out names the comparison's page, such as comparison.html, and {page} is not one.")
    figures, table = page.with_name(f"{page.stem}-figures"), page.with_suffix(".csv")
    names, rows = _names(runs), [{"run": place, **summary(run)} for place, run in enumerate(runs, 1)]
    gains = {
        name: (row["gain"], (row["low"], row["high"]))
        for name, row, run in zip(names, rows, runs, strict=True)
        if run.result.shipped is not run.result.incumbent
    }
    lengths = {name: facts.searched(run.result, "length") for name, run in zip(names, runs, strict=True)}
    measures = " or ".join(sorted({run.result.measure for run in runs}))
    files = drawn(f"{figures.name}/gains", Sketch("gains", (gains,)))
    files |= drawn(f"{figures.name}/curves", Sketch("curves", (lengths, f"Search {measures}", {})))
    shown = pictures(files)
    files[page.name] = rendered_page(
        "comparison.html", runs=runs, table=comparison_table(runs, page), figures=shown, caveat=caveat(runs)
    )
    if with_csv:
        files[table.name] = as_csv(list(rows[0]), rows)
    advice = "Choose another --out, or add --force."
    # A manifest of its own, so that a run's report is never taken for an earlier comparison.
    OutputFolder(page.parent, manifest=f".{page.stem}{MANIFEST}").write(files, "replace" if force else "refuse", advice)
    return [page, *[figures] * bool(shown), *[table] * with_csv]


def _names(runs: Sequence[Run]) -> list[str]:
    """Number the runs, and name them by their tasks or models if those tell them apart, or else by their folders."""
    tasks, models = [run.result.task.name for run in runs], [run.result.model.name for run in runs]
    folders = [str(run.folder) for run in runs]
    short = ([last_part(name) for name in names] for names in (tasks, models, folders))
    apart = next((names for names in short if len(set(names)) == len(names)), folders)
    return [f"{place}. {name}" for place, name in enumerate(apart, 1)]


def _link(report: Path, page: Path) -> str:
    """A relative link, which still works when the page and the runs are moved together."""
    report, folder = report.resolve(), page.resolve().parent
    if report.drive != folder.drive:
        return report.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(report, folder)).as_posix()))


def _held_out_questions(run: Run) -> str | None:
    questions = {row["question"] for row in answer_rows(run) if row["phase"] == "holdout"}
    return digest(sorted(questions)) if questions else None
