"""A run's `report.html`."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path, PurePosixPath
from typing import Any

from stepdial.files import OutputFolder, as_json
from sweeps.report import facts
from sweeps.report.changes import ChangedQuestion, changes
from sweeps.report.own_file import first_step, own_file
from sweeps.report.rendering import Sketch, figure_files, pictures, rendered_page
from sweeps.runs.files import Run, reading, saved_prompts
from sweeps.runs.result import PromptRow, Result, ServingRow
from sweeps.runs.words.next_steps import further_steps
from sweeps.wording import change, clipped, dollars, duration, gain, number, percent

# These keep a page under 5 MB however many replies a run has, and however long they are.
MOST_CHANGES = 50
MOST_CHANGE_BYTES = 1_000_000
LONGEST_REPLY = 4_000
LONGEST_PROMPT = 100_000
LONGEST_DIFF = 500_000
FIGURES = ("accuracy_by_tokens", "accuracy_by_thinking", "accuracy_by_steps", "accuracy_by_cost", "steps_written")
_PROMPT_FILES = {"prompt.txt": "text", "messages.json": "a request body", "program.json": "a DSPy program"}


def write_report(run: Run, *, redraw: bool = False) -> Path:
    """Write `report.html` and `figures/` into the run's folder, but over no file that the user has changed.

    Unless `redraw`, figures that are up to date stay.
    """
    OutputFolder(run.folder).write(report_files(run, redraw=redraw), "keep")
    return run.folder / "report.html"


def report_files(run: Run, *, redraw: bool) -> dict[str, bytes | None]:
    result, saved, changed = run.result, saved_prompts(run), changes(run)
    with reading(run):
        ship = result.shipped
        prompt = _prompt(saved[ship.name]["request"], run.folder) if ship else None
        demos = _demos(result, ship, saved[ship.name]["demos"]) if ship else None
    own = own_file(run)
    figures = run_figures(run.folder, result, redraw=redraw)
    page = rendered_page(
        "report.html",
        result=result,
        headline=_headline(result),
        searched=facts.shortest_first(row for row in result.prompts if row.replies or row.failed or row.ruled_out),
        first_step=first_step(result, own, PurePosixPath("prompt")),
        further_steps=list(further_steps(result)),
        leading=facts.leading(result, facts.MOST_IN_A_FIGURE),
        finalists=facts.cheapest_first(result, (row for row in result.prompts if row.holdout)),
        uneven=len({row.replies + row.failed for row in facts.searched(result, "length", "mix")}) > 1,
        prompt=prompt,
        own_file=own,
        diff=clipped("\n".join(own.diff), LONGEST_DIFF).splitlines() if own else [],
        demos=demos,
        figures=pictures(figures),
        fixed=_listing([each for each in changed if each.fixed]),
        broke=_listing([each for each in changed if not each.fixed]),
        longest_reply=LONGEST_REPLY,
    )
    return figures | {"report.html": page}


def run_figures(folder: Path, result: Result, *, redraw: bool) -> dict[str, bytes | None]:
    sketches = {name: Sketch(name, (result,)) for name in FIGURES}
    fields = {"prompts", "recommendation", "measure", "saving", "likeliest_saving", "optimum", "baseline", "holdout"}
    shown = result.model_dump(include=fields)
    shown["held_out"] = result.settings.held_out
    return figure_files(folder, sketches, result.made.stepdial, redraw=redraw, depends_on=shown)


def _headline(result: Result) -> dict[str, Any] | None:
    """The table at the top: the baseline, and beside it the prompt to ship or else a saving that may yet hold."""
    likeliest = result.likeliest_saving
    has_failed = likeliest is not None and likeliest.more_questions is None
    saving = result.saving if has_failed else result.saving_to_show or result.saving
    base, other = result.incumbent, result.prompt(saving.name) if saving else result.shipped
    if not (result.test and base and base.holdout and other and other.holdout):
        return None
    priced = saving.cost_unit == "dollars" if saving else result.is_priced
    before, after = (saving.before, saving.after) if saving else (_serving(result, base), _serving(result, other))

    def line(name: str, then: float, now: float, written: Callable[[float], str]) -> tuple[str, list[str], str]:
        return name, [written(then), written(now)], change(1 - now / then if then else None)

    # The stored gain is the one in the sentence below the table. A difference of the two scores can round otherwise.
    points = gain(saving.gain if saving else after.accuracy - before.accuracy)
    lines = [
        (result.measure.capitalize(), [percent(before.accuracy), percent(after.accuracy)], f"{points} points"),
        line("Reply tokens", before.reply_tokens, after.reply_tokens, number),
    ]
    if before.cost is not None and after.cost is not None:
        amounts = (
            {"Cost of 1,000": 1000, "Cost a month": result.settings.per_month} if priced else {"Cost in tokens": 1}
        )
        written = dollars if priced else number
        lines += [line(name, n * before.cost, n * after.cost, written) for name, n in amounts.items() if n]
    for name, field in (("Median time", "median_seconds"), ("95th percentile", "p95_seconds")):
        if None not in (times := [getattr(side, field) for side in (base.holdout, other.holdout)]):
            lines.append(line(name, times[0], times[1], duration))
    return {
        "prompts": [base] if other is base else [base, other],
        "questions": (saving or result.test).n,
        "lines": lines,
    }


def _serving(result: Result, row: PromptRow) -> ServingRow:
    """A finalist's own held-out figures, for a result that has no `saving` to set two side by side."""
    assert row.holdout
    cost = (result.cost_of(row.holdout) or 0) / (1000 if result.is_priced else 1)
    return ServingRow(accuracy=facts.accuracy(row.holdout), reply_tokens=row.holdout.reply_tokens or 0, cost=cost)


def _prompt(request: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The prompt to ship turn by turn, and whole for copying unless it had to be cut. One block has no role."""
    from programs.transcript import is_one_block, text_of, transcript
    from stepdial.models.wire import messages_of

    if is_one_block(request):
        turns, whole = [(None, transcript(request))], transcript(request)
    else:
        turns, whole = [(turn["role"], text_of(turn)) for turn in messages_of(request)], as_json(request)
    if sum(len(text) for _, text in turns) > LONGEST_PROMPT:
        turns, whole = [(role, clipped(text, max(LONGEST_PROMPT // len(turns), 2))) for role, text in turns], ""
    files = {file: what for file, what in _PROMPT_FILES.items() if (folder / "prompt" / file).is_file()}
    return {"turns": [{"role": role, "text": text} for role, text in turns], "whole": whole, "files": files}


def _demos(result: Result, row: PromptRow, demos: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The demos of the prompt to ship, if steps were added to them or merged. The prompt itself shows any others."""
    if not row.steps:
        return None
    shown, size = [], 0
    for demo in demos:
        size += len(demo["question"]) + sum(len(step["text"]) for step in demo["steps"])
        if size <= LONGEST_PROMPT // 2:
            shown.append(demo)
    origins = [step["origin"] for demo in shown for step in demo["steps"]]
    classes = facts.step_classes([*result.settings.strategies, *origins], row.dials.get("style"))
    return {"shown": shown, "left_out": len(demos) - len(shown), "classes": classes}


def _listing(changed: Sequence[ChangedQuestion]) -> dict[str, Any]:
    shown, size = [], 0
    for each in changed[:MOST_CHANGES]:
        replies = (each.before.shown, each.after.shown)
        texts = [str(reply[field]) for reply in replies for field in ("question", "reply")]
        size += sum(len(ascii(escape(clipped(text, LONGEST_REPLY)))) for text in texts)
        if size > MOST_CHANGE_BYTES:
            break
        shown.append(each)
    return {"count": len(changed), "shown": shown}
