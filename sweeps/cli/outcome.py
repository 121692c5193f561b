"""Printing a sweep's result: the table, the verdict, and what to run next."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

import typer

from stepdial.models.store.replays import Replays
from sweeps.cli.command import arguments_again
from sweeps.cli.console import say, say_plainly, say_table
from sweeps.cli.prompt_file import show_diff
from sweeps.report import explanations, facts, formats, published
from sweeps.runs.files import kept_files
from sweeps.runs.result import MeasuresRow, PartsRow, PromptRow, Result
from sweeps.wording import confidence, dollars, replayed

LONGEST_NAME = 36


def show_outcome(result: Result, folder: Path, context: typer.Context, replays: Replays | None = None) -> None:
    _scores(result)
    if by := result.breakdown:
        gain = "true gain" if result.agreement and result.agreement.labels_decide else "gain"
        _parts(by, result, f"Held-out {facts.measure_name(result)} by {by.column}", by.column, gain)
    if result.fields:
        _parts(result.fields, result, "How often each field is right", "field")
    if result.unlabelled_fields:
        _parts(result.unlabelled_fields, result, "How often each field agrees with the baseline", "field")
    _lengths(result)
    if result.goal == "accuracy" and result.task.dataset in published.DATASETS:
        _published(result.task.dataset)

    if (folder / "prompt").is_dir():
        show_diff(folder)
    say()
    say(result.summary, "bold")
    if advice := explanations.advice(result):
        say("\n".join(advice))
    if result.test and result.cost_basis:
        say(result.cost_basis)
    for warning in (*result.warnings, *kept_files(folder)):
        say(f"Warning: {warning}", "yellow")

    say(f"\nSpent on this run: {formats.spending(result.spent)}.")
    if replays:
        say(replayed(replays))
    if (folder / "prompt").is_dir():
        say(f"Prompt      {folder / 'prompt'}")
    say(f"Report      {folder / 'report.html'}")
    say(f"Dashboard   stepdial dashboard {shlex.quote(str(folder))}")
    if result.larger_run:
        say(f"Larger run  stepdial sweep {shlex.join(arguments_again(context, result.larger_run))}")
    elif result.goal != "cheapest" or (result.likeliest_saving and result.likeliest_saving.more_questions):
        more = "more questions" if result.agreement else "more labelled questions"
        say(f"Larger run  Too few unused questions are left: {more} would sharpen the verdict.")


def _parts(by: PartsRow, result: Result, title: str, heading: str, gain: str = "gain") -> None:
    say_plainly(f"\n{title}, for {result.prompt(by.name).title}.")
    heads = [heading, "n", "baseline", "this prompt", gain, f"{confidence(1 - by.confidence)} interval", ""]
    rows = [
        [
            group.value[:80],
            str(group.n),
            *map(formats.percent, (group.before, group.after)),
            formats.gain(group.gain),
            formats.gain_range(group.interval),
            "loses" * group.loses,
        ]
        for group in by.groups
    ]
    say_table([heads], rows, widest=LONGEST_NAME)


def _scores(result: Result) -> None:
    """From the shortest replies to the longest. Of the mixes, which are many and alike, only the finalists."""
    tried = facts.shortest_first(row for row in result.prompts if row.replies or row.failed)
    if rows := [row for row in tried if row.holdout or "mix" not in row.dials]:
        _table("Search", [(row, row) for row in rows], result)
    if left_out := len(tried) - len(rows):
        say(f"The report also has {left_out} other {'mix' if left_out == 1 else 'mixes'} of strategies.")
    if finalists := [(row, row.holdout) for row in facts.shortest_first(result.prompts, held_out=True) if row.holdout]:
        _table("Held out" if result.settings.held_out else "Test", finalists, result)
    if rows:
        say("* is the prompt to ship. A search flatters the prompts that it picks, so only their test decides.")


def _lengths(result: Result) -> None:
    if result.best_steps is not None and len(result.curve) > 1:
        best = f"{result.best_steps:+d}" if result.best_steps else "0, which is the base demos"
        say(f"\nBest step count in the search, on the paper's axis: {best}.")
    if result.goal == "accuracy" and (effects := facts.effects(result)):
        listed = ", ".join(f"{row.strategy} {formats.estimate(row.gain, row.interval)}" for row in effects)
        say_plainly(f"Points for each step added, as leads that no fresh question has checked: {listed}.")


def _published(dataset: str) -> None:
    say(f"\n{published.CITATION} report for {published.DATASETS[dataset]}, without and with more steps:")
    for method, plain, longer in published.comparisons(dataset):
        say(f"  {method:<16} {plain:.1%} to {longer:.1%}  ({(longer - plain) * 100:+.1f})")
    say(" ".join([*published.CAVEATS, published.best_length(dataset)]))


def _table(title: str, rows: Sequence[tuple[PromptRow, MeasuresRow]], result: Result) -> None:
    priced = any(measures.cost_per_1000 for _, measures in rows)
    faulty = any(measures.unreadable or measures.truncated for _, measures in rows)
    thinks = facts.thinks(result)
    heads = [
        [
            "",
            "reply",
            *(["of those"] * thinks),
            "",
            "95%",
            "",
            "steps",
            "prompt",
            *(["un-", "trun-"] * faulty),
            *(["to serve"] * priced),
        ],
        [title, "tokens", *(["thinking"] * thinks), facts.measure_name(result), "interval", "n", "written", "tokens"],
    ]
    heads[1] += ["readable", "cated"] * faulty + ["1,000"] * priced
    lines = [
        [row.label + " *" * (row is result.shipped), *_cells(row, got, faulty, priced, thinks)] for row, got in rows
    ]
    say()
    say_table(heads, lines, widest=LONGEST_NAME)


def _cells(row: PromptRow, measures: MeasuresRow, faulty: bool, priced: bool, thinks: bool) -> list[str]:
    if row.ruled_out or not measures.n:
        return [f"ruled out: {row.ruled_out}" if row.ruled_out else "no reply to score"]
    counts = [measures.prompt_tokens, *[measures.unreadable, measures.truncated] * faulty]
    return [
        formats.number(measures.reply_tokens),
        *[formats.number(measures.reasoning_tokens)] * thinks,
        formats.percent(measures.accuracy),
        formats.percent_range(measures.interval),
        str(measures.n),
        formats.number(measures.steps_written, 1),
        *map(formats.number, counts),
        *[dollars(measures.cost_per_1000)] * priced,
    ]
