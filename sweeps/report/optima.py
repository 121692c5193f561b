"""The best lengths of several sources: one table, one figure, a page and `optima.csv`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stepdial.files import OutputFolder
from sweeps.report import facts, published
from sweeps.report.rendering import Sketch, figure_files, pictures, rendered_page
from sweeps.report.spreadsheets import CsvRow, as_csv
from sweeps.report.tables import Cell, Cells, TextTable
from sweeps.runs.files import Run, optima_record
from sweeps.runs.optima_record import NOT_STARTED, SourceRow
from sweeps.runs.result import PromptRow, Result
from sweeps.runs.words.optimum import added_to
from sweeps.wording import NOTHING, gain, gain_range, number, percent, signed

CSV_FILE = "optima.csv"
BASE_DEMOS = "base demos"
_LENGTHS = [
    f"{unit}{part}"
    for unit in ("steps", "steps_written", "reply_tokens")
    for part in ("", "_low", "_high", "_shortest")
]
_IN_THE_PAPER = {
    "paper_zero_shot_cot": "zero-shot-cot",
    "paper_think_more": "think-more",
    "paper_manual_cot": "manual",
    "paper_manual_cot_with_steps": "manual+steps",
    "paper_auto_cot": "auto",
    "paper_auto_cot_with_steps": "auto+steps",
}
_STATUS: dict[str | None, str] = {
    None: "finished",
    NOT_STARTED: "not started",
    "interrupt": "interrupted",
    "error": "failed",
    "wrong_replies": "nearly all wrong",
    "caps": "caps too low",
    **{cap: f"stopped by --max-{cap}" for cap in ("calls", "cost", "minutes")},
}


@dataclass(frozen=True)
class SourceResult:
    """A source and the result of its run, if it has one. `label` tells it from a file with the same stem."""

    label: str
    source: SourceRow
    result: Result | None

    @property
    def is_finished(self) -> bool:
        return not self.source.stopped_by or (
            self.source.stopped_by == "calls" and bool(self.result and self.result.is_whole)
        )

    @property
    def status(self) -> str:
        return _STATUS.get(None if self.is_finished else self.source.stopped_by, "stopped")

    @property
    def ladder(self) -> list[PromptRow]:
        """The lengths among which the best was sought."""
        if not (self.result and self.result.optimum):
            return []
        return [row for row in map(self.result.prompt, self.result.optimum.lengths) if facts.measured(row)]

    @property
    def link(self) -> str | None:
        return f"{quote(self.source.folder)}/report.html" if self.result else None

    @property
    def sentence(self) -> str:
        """What was found of the best length, or why nothing was."""
        if self.source.error:
            return f"It could not be finished. {self.source.error}"
        if not self.result:
            return "It has no result yet."
        if optimum := self.result.optimum:
            return optimum.sentence
        return self.result.summary if self.source.stopped_by else "Fewer than two lengths were measured."


def read_optima(folder: Path) -> list[SourceResult]:
    sources, found = optima_record(folder).sources, []
    uses = Counter(source.name for source in sources)
    for source in sources:
        # Until a fresh run begins, its folder holds the run that it is to replace.
        is_outdated = source.awaits_fresh and source.stopped_by == NOT_STARTED
        has_result = (folder / source.folder / "result.json").is_file() and not is_outdated
        label = source.name if uses[source.name] == 1 else source.given
        found.append(SourceResult(label, source, Run(folder / source.folder).result if has_result else None))
    return found


def write_optima(folder: Path) -> None:
    """Write the page, the figure and the CSV file, but over no file that the user has changed."""
    OutputFolder(folder).write(report_files(folder, read_optima(folder), redraw=False), "keep")


def report_files(folder: Path, found: Sequence[SourceResult], *, redraw: bool) -> dict[str, bytes | None]:
    rows, results = [csv_row(each) for each in found], [each.result for each in found if each.result]
    sketch = Sketch("optima", ([(each.label, row, each.ladder) for each, row in zip(found, rows, strict=True)],))
    figures = figure_files(folder, {"optima": sketch}, results[0].made.stepdial, redraw=redraw) if results else {}
    page = rendered_page(
        "optima.html",
        found=found,
        results=results,
        table=table(found, for_a_page=True),
        legend=list(legend(found)),
        figures=pictures(figures),
    )
    return figures | {"report.html": page, CSV_FILE: as_csv(list(rows[0]), rows)}


def csv_row(each: SourceResult) -> CsvRow:
    """A source's figures, under the names of the CSV file's columns."""
    source, result = each.source, each.result
    optimum, ship = (result.optimum, result.shipped) if result else (None, None)
    at_best = optimum and optimum.score
    is_tested = bool(result and result.test and ship and facts.measured(ship.holdout))
    score = ship.holdout if ship and is_tested else ship if facts.measured(ship) else None
    tested = result.saving if result and result.saving and result.saving.name != result.saving.against else None
    return {
        "source": source.name,
        **{name: getattr(optimum, name, None) for name in _LENGTHS},
        "added_to": result and optimum and (added_to(result, optimum) or BASE_DEMOS),
        **_with_ends("best_accuracy", "accuracy", at_best),
        "status": each.status,
        "ship": ship and ship.label,
        "basis": result and result.recommendation and result.recommendation.basis,
        "baseline": result and result.incumbent and result.incumbent.label,
        **_with_ends("ship_accuracy", "accuracy", score),
        "ship_accuracy_on": score and ("held-out" if is_tested else "search"),
        **_with_ends("gain", "gain", tested),
        "gain_confidence": tested and tested.confidence,
        "ship_reply_tokens": tested.after.reply_tokens if tested else score and score.reply_tokens,
        "baseline_reply_tokens": result and result.saving and result.saving.before.reply_tokens,
        **{column: published.accuracy(source.dataset or "", prompt) for column, prompt in _IN_THE_PAPER.items()},
        "paper_steps_inferred": published.INFERRED_BEST.get(source.dataset or ""),
        "measure": result and result.measure,
        "model": result and (result.model_of(ship) if ship else result.model).name,
        "calls": result and result.spent.calls,
        "cost": result and result.spent.cost,
        "folder": source.folder,
    }


def _with_ends(name: str, field: str, row: object) -> CsvRow:
    """The columns of an estimate: its `field`, the ends of its interval, and its count."""
    low, high = getattr(row, "interval", None) or (None, None)
    return {
        name: getattr(row, field, None),
        f"{name}_low": low,
        f"{name}_high": high,
        f"{name}_n": getattr(row, "n", None),
    }


def table(found: Sequence[SourceResult], *, for_a_page: bool = False) -> TextTable:
    """A row for each source. A terminal's has less, so as to fit, and `remarks` says the rest."""
    rows = [
        (
            Cell(each.label, "" if each.is_finished else each.status, link=each.link),
            _cells(csv_row(each), _measure(found), for_a_page),
        )
        for each in found
    ]
    return TextTable("source", rows, words=("added to", "ship"))


def remarks(found: Sequence[SourceResult]) -> Iterator[str]:
    """What a terminal's table leaves out: the unfinished sources, and steps added to other than the base demos."""
    if unfinished := [f"{each.label} ({each.status})" for each in found if not each.is_finished]:
        yield f"Not finished: {', '.join(unfinished)}."
    for each in found:
        if (demos := csv_row(each)["added_to"]) not in (None, BASE_DEMOS):
            yield f"On {each.label}, the steps are added to {demos}."


def _cells(row: CsvRow, measure: str, for_a_page: bool) -> Cells:
    def shown(column: str, written: Callable[[Any], str], note: str = "", style: str = "") -> Cell | None:
        return None if row[column] is None else Cell(written(row[column]), note, style=style)

    ends = [signed(end) for end in dict.fromkeys((row["steps_low"], row["steps_high"])) if end is not None]
    is_searched, interval = row["ship_accuracy_on"] == "search", gain_range((row["gain_low"], row["gain_high"]))
    questions = number(row["ship_accuracy_n"])
    return {
        "best\nsteps": shown("steps", signed, style="main") or Cell("none" if ends else NOTHING, style="quiet"),
        "range": " to ".join(ends) or NOTHING,
        "added to": shown("added_to", str) if for_a_page and row["added_to"] != BASE_DEMOS else None,
        "ship": shown("ship", str, str(row["basis"]).replace("_", " ")),
        "held-out\ngain": shown("gain", gain, interval, "main"),
        "interval": None if for_a_page or row["gain"] is None else interval,
        measure: shown("ship_accuracy", lambda score: percent(score) + " (search)" * is_searched, f"of {questions}"),
        "n": None if for_a_page else questions,
        "paper:\nManual": shown("paper_manual_cot_with_steps", percent, style="theirs"),
        "paper:\nAuto": shown("paper_auto_cot_with_steps", percent, style="theirs"),
        "paper: steps,\ninferred": shown("paper_steps_inferred", signed, style="theirs") if for_a_page else None,
    }


def legend(found: Sequence[SourceResult]) -> Iterator[str]:
    """What the table's columns mean."""
    yield (
        "Steps are added to each demo, or merged if below 0. The range holds the lengths that cannot be told from the "
        'best, which is "none" if that is all of them.'
    )
    yield f"The {_measure(found)} and the gain, in points over the baseline, are those of the prompt to ship."
    if any(each.source.dataset in published.DATASETS for each in found):
        yield (
            f"{published.CITATION} measured Manual-CoT and Auto-CoT with added steps on {published.MODEL}, and picked "
            "the length on the test set. They state no best length, so any in the report is inferred from their demos."
        )


def _measure(found: Sequence[SourceResult]) -> str:
    return " or ".join(sorted({each.result.measure for each in found if each.result})) or "accuracy"
