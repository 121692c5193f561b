"""Printing a sweep's result: the table, the verdict, and what to run next."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from stepdial.redaction import redact_url
from sweeps.cli.console import say
from sweeps.report import published
from sweeps.wording import dollars, in_steps

Row = dict[str, Any]


def show_outcome(result: Row, folder: Path, context: typer.Context) -> None:
    if rows := [row for row in result["prompts"] if row["replies"] or row["failed"]]:
        _table("Search", rows, rows, result)
        say("* won the search. Winning flatters a score, so the verdict rests on other questions.")
    if finalists := [row for row in rows if row["holdout"]]:
        _table("Held out", finalists, [row["holdout"] for row in finalists], result)
    if effects := result["strategy_effects"]:
        say("\nPoints of accuracy for each step added (search questions, 95% interval).")
        say("These are leads, not findings: a strategy also gets the credit for the lengths at which it was added.")
        for effect in effects:
            low, high = (f"{bound * 100:+.1f}" for bound in effect["interval"])
            say(f"  {effect['strategy']:<16} {effect['gain'] * 100:+5.1f}  ({low} to {high})")

    if (dataset := result["task"].get("dataset")) in published.DATASETS:
        _published(dataset)

    say()
    say(result["summary"], "bold")
    if result["verdict"] == "no_detectable_gain":
        say(result["holdout"]["power"])
    for sentence in (result["recommendation"] or {}).get("sentences", ()):
        say(sentence)
    for warning in result["warnings"]:
        say(f"Warning: {warning}", "yellow")

    spent, place = result["spent"], shlex.quote(str(folder))
    tokens = f"{spent['prompt_tokens']:,} prompt and {spent['reply_tokens']:,} reply tokens"
    say(f"\nSpent on this run: {spent['calls']:,} calls, {tokens}, cost {dollars(spent['cost'])}.")
    if (folder / "prompt").is_dir():
        say(f"Prompt      {folder / 'prompt'}")
    say(f"Report      {folder / 'report.html'}")
    say(f"Dashboard   stepdial dashboard {place}")
    if result["larger_run"]:
        say(f"Larger run  stepdial sweep {shlex.join(_command(context, result['larger_run']))}")
    else:
        say("Larger run  The held-out questions are all in use: more labelled questions would sharpen the verdict.")


def _published(dataset: str) -> None:
    say(f"\n{published.CITATION} report for {published.DATASETS[dataset]}, without and with more steps:")
    for method, plain, longer in published.comparisons(dataset):
        say(f"  {method:<16} {plain:.1%} to {longer:.1%}  ({(longer - plain) * 100:+.1f})")
    say(" ".join([*published.CAVEATS, published.best_length(dataset)]))


def _table(title: str, rows: list[Row], measures: list[Row], result: Row) -> None:
    """Laid out by hand: a table that wrapped or cut its cells to fit the terminal would lose figures in a log."""
    priced = any(measure["cost_per_1000"] for measure in measures)
    lines = [
        ["", "", "", "95%", "steps", "prompt", "reply", "un-", "trun-", *(["to serve"] * priced)],
        [title, "n", "accuracy", "interval", "written", "tokens", "tokens", "readable", "cated", *(["1,000"] * priced)],
    ]
    best = result["best"] and result["best"]["name"]
    lines += [list(_cells(row, measure, best, priced)) for row, measure in zip(rows, measures, strict=True)]
    widths = [max(len(line[column]) for line in lines if len(line) > 2) for column in range(len(lines[0]))]
    widths[0] = min(max(len(line[0]) for line in lines), 20)
    say()
    for number, (name, *cells) in enumerate(lines):
        if len(name) > widths[0]:
            say(name)
            name = ""
        text = "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        say(text, "bold" if number < 2 else "")


def _cells(row: Row, measure: Row, best: str | None, priced: bool) -> Iterator[str]:
    name = row["name"]
    if row["role"] != "reference":
        length, _, rest = name.partition(" ")
        name = f"{in_steps(length.rjust(2))} {rest}".rstrip()
    yield name + " *" * (row["name"] == best)
    if row["ruled_out"] or not measure["n"]:
        yield f"ruled out: {row['ruled_out']}" if row["ruled_out"] else "no reply to score"
        return
    yield str(measure["n"])
    yield f"{measure['accuracy']:.1%}"
    yield "{:.0f}-{:.0f}%".format(*(100 * bound for bound in measure["interval"]))
    yield f"{measure['steps_written']:.1f}"
    yield from (f"{measure[count]:,.0f}" for count in ("prompt_tokens", "reply_tokens", "unreadable", "truncated"))
    if priced:
        yield dollars(measure["cost_per_1000"])


def _command(context: typer.Context, changes: dict[str, float]) -> Iterator[str]:
    """The command as it was given, with some flags changed."""
    for parameter in context.command.params:
        value, flag = context.params[parameter.name or ""], parameter.opts[0]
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
