"""Printing a sweep's result: the table, the verdict, and what to run next."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from stepdial.models.store.replays import Replays
from stepdial.redaction import redact_url
from sweeps.cli.columns import say_plainly, say_table
from sweeps.cli.console import say
from sweeps.cli.prompt_file import show_diff
from sweeps.report import facts, formats, published
from sweeps.runs.files import kept_files
from sweeps.runs.result import BreakdownRow, MeasuresRow, PromptRow, Result
from sweeps.wording import confidence, dollars, replayed

LONGEST_NAME = 20


def show_outcome(result: Result, folder: Path, context: typer.Context, replays: Replays | None = None) -> None:
    if rows := [row for row in result.prompts if row.replies or row.failed]:
        _table("Search", [(row, row) for row in rows], result)
        say("* won the search. Winning flatters a score, so the verdict rests on other questions.")
    if finalists := [(row, row.holdout) for row in rows if row.holdout]:
        _table("Held out", finalists, result)
    if result.breakdown:
        _breakdown(result.breakdown, result)
    if result.strategy_effects:
        say(f"\nPoints of {facts.measure_name(result)} for each step added (search questions, 95% interval).")
        say("These are leads, not findings: a strategy also gets the credit for the lengths at which it was added.")
        for effect in result.strategy_effects:
            gain, interval = formats.gain(effect.gain), formats.gain_range(effect.interval)
            say_plainly(f"  {effect.strategy:<16} {gain:>5}  ({interval})")

    if result.best_steps is not None and len(result.curve) > 1:
        say_plainly(f"\nBest step count in the search, on the paper's axis: {result.best_steps:+d}.".replace("+0", "0"))
    if result.goal == "accuracy" and result.task.dataset in published.DATASETS:
        _published(result.task.dataset)

    if (folder / "prompt").is_dir():
        show_diff(folder)
    say()
    say(result.summary, "bold")
    if result.test and result.goal == "accuracy" and result.verdict == "no_detectable_gain":
        say(result.test.power)
    for sentence in result.recommendation.sentences if result.recommendation else ():
        say(sentence)
    for sentence in result.agreement.sentences if result.agreement else ():
        say(sentence)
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
        say(f"Larger run  stepdial sweep {shlex.join(_command(context, result.larger_run))}")
    else:
        more = "more questions" if result.agreement else "more labelled questions"
        say(f"Larger run  The held-out questions are all in use: {more} would sharpen the verdict.")


def _breakdown(by: BreakdownRow, result: Result) -> None:
    say_plainly(
        f"\nHeld-out {facts.measure_name(result)} by {by.column}, for {facts.called(result, result.prompt(by.name))}."
    )
    gain = "true gain" if result.agreement and result.agreement.labels_decide else "gain"
    heads = [by.column, "n", "baseline", "this prompt", gain, f"{confidence(1 - by.confidence)} interval", ""]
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


def _published(dataset: str) -> None:
    say(f"\n{published.CITATION} report for {published.DATASETS[dataset]}, without and with more steps:")
    for method, plain, longer in published.comparisons(dataset):
        say(f"  {method:<16} {plain:.1%} to {longer:.1%}  ({(longer - plain) * 100:+.1f})")
    say(" ".join([*published.CAVEATS, published.best_length(dataset)]))


def _table(title: str, rows: Sequence[tuple[PromptRow, MeasuresRow]], result: Result) -> None:
    priced = any(measures.cost_per_1000 for _, measures in rows)
    heads = [
        ["", "", "", "95%", "steps", "prompt", "reply", "un-", "trun-", *(["to serve"] * priced)],
        [
            title,
            "n",
            facts.measure_name(result),
            "interval",
            "written",
            "tokens",
            "tokens",
            "readable",
            "cated",
            *(["1,000"] * priced),
        ],
    ]
    say()
    say_table(
        heads, [[_name(result, row), *_cells(row, measures, priced)] for row, measures in rows], widest=LONGEST_NAME
    )


def _name(result: Result, row: PromptRow) -> str:
    name = row.name
    if facts.has_length(row):
        name = f"{'' if row.steps else ' '}{formats.in_steps(facts.length(row))} {facts.variant(result, row, ',')}"
    return name.rstrip() + " *" * (row is result.winner)


def _cells(row: PromptRow, measures: MeasuresRow, priced: bool) -> list[str]:
    if row.ruled_out or not measures.n:
        return [f"ruled out: {row.ruled_out}" if row.ruled_out else "no reply to score"]
    counts = (measures.prompt_tokens, measures.reply_tokens, measures.unreadable, measures.truncated)
    return [
        str(measures.n),
        formats.percent(measures.accuracy),
        formats.percent_range(measures.interval),
        formats.number(measures.steps_written, 1),
        *map(formats.number, counts),
        *[dollars(measures.cost_per_1000)] * priced,
    ]


def _command(context: typer.Context, changes: dict[str, float]) -> Iterator[str]:
    """The command as it was given, with some flags changed. It goes on with this run, so it has no --fresh."""
    for parameter in context.command.params:
        value, flag = context.params[parameter.name or ""], parameter.opts[0]
        if flag == "--fresh":
            continue
        if not flag.startswith("-"):
            yield value
        elif flag in changes:
            yield f"{flag}={changes[flag]:.10g}"
        elif isinstance(value, bool):
            yield from [flag] if value else parameter.secondary_opts
        elif isinstance(value, list | tuple):
            yield from (f"{flag}={redact_url(each)}" for each in value)
        elif value != parameter.default:
            yield f"{flag}={redact_url(value) if flag == '--storage' else value}"
