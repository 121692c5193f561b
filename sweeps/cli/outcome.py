"""Printing the result of a sweep, or of the paper's experiments."""

import shlex
from pathlib import Path

import typer

from stepdial.models.store.replays import Replays
from sweeps import wording
from sweeps.cli.command import arguments_again
from sweeps.cli.console import say, say_plainly, say_table
from sweeps.cli.prompt_file import show_diff
from sweeps.report import facts, published, tables
from sweeps.report.paper import outline
from sweeps.runs.files import kept_files
from sweeps.runs.paper_result import PaperResult
from sweeps.runs.result import Result
from sweeps.runs.words import explanations

_STYLES = {"supported": "bold green", "contradicted": "bold red", "undecided": "bold"}


def show_outcome(result: Result, folder: Path, context: typer.Context, replays: Replays | None = None) -> None:
    """Print a sweep's tables, its verdict, and what to run next."""
    _scores(result)
    for _, title, by, table in tables.breakdowns(result):
        say_plainly(f"\n{title}, for {result.prompt(by.name).title}.")
        say_table(table)
    if result.best_steps is not None and len(result.curve) > 1:
        best = f"{result.best_steps:+d}" if result.best_steps else "0, which is the base demos"
        say(f"\nBest step count in the search, on the paper's axis: {best}.")
    if result.claim == "gain" and (dataset := result.task.dataset) in published.DATASETS:
        say(f"\n{published.CITATION} report for {published.DATASETS[dataset]}:")
        say_table(tables.in_the_paper(dataset))
        say(" ".join([*published.CAVEATS, published.best_length(dataset)]))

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

    say(f"\nSpent on this run: {wording.spending(result.spent)}.")
    if replays:
        say(wording.replayed(replays))
    if (folder / "prompt").is_dir():
        say(f"Prompt      {folder / 'prompt'}")
    say(f"Report      {folder / 'report.html'}")
    say(f"Dashboard   stepdial dashboard {shlex.quote(str(folder))}")
    if result.larger_run:
        say(f"Larger run  stepdial sweep {shlex.join(arguments_again(context, result.larger_run))}")
    elif result.claim == "gain" or (result.likeliest_saving and result.likeliest_saving.more_questions):
        more = "more questions" if result.agreement else "more labelled questions"
        say(f"Larger run  Too few unused questions are left: {more} would sharpen the verdict.")


def _scores(result: Result) -> None:
    """Print the search and held-out tables. Of the mixes, which are many and alike, only the finalists are shown."""
    tried = facts.shortest_first(row for row in result.prompts if row.replies or row.failed)
    if rows := [row for row in tried if row.holdout or "mix" not in row.dials]:
        say()
        say_table(tables.scores(result, rows, held_out=False))
    if left_out := len(tried) - len(rows):
        say(f"The report also has {left_out} other {'mix' if left_out == 1 else 'mixes'} of strategies.")
    if finalists := [row for row in facts.shortest_first(result.prompts, held_out=True) if row.holdout]:
        say()
        say_table(tables.scores(result, finalists, held_out=True))
    if rows:
        say("* is the prompt to ship. A search flatters the prompts that it picks, so only their test decides.")


def show_paper_outcome(result: PaperResult, folder: Path, replayed: str = "") -> None:
    """Print each experiment's tables, and then the findings, so that those stay on the screen."""
    result = outline.named_apart(result)
    for experiment, runs in outline.sections(result):
        section = f" ({experiment.section})" if experiment.section else ""
        for run, blocks in runs:
            say_plainly(f"\n{experiment.title}{section}: {run.title}", "bold")
            for block in blocks:
                if isinstance(block, str):
                    say_plainly(block)
                else:
                    say_table(block, widest=50)
    say_plainly(f"\n{outline.protocol(result)}")
    if outline.quotes_the_paper(result):
        say_plainly(" ".join(published.CAVEATS))

    for model, findings in outline.findings_by_model(result).items():
        say_plainly(f"\nFindings, {model}: {outline.tally(findings)}", "bold")
        for finding in findings:
            say_plainly(
                f"  {outline.standing(finding):<13}{finding.claim} ({finding.section})", _STYLES[finding.status]
            )
            for sentence in outline.evidence(result, finding):
                say_plainly(f"{'':15}{sentence}")
    say()
    for skip in result.skipped:
        say_plainly(f"Skipped {skip.experiment}: {skip.reason}")
    for place, warning in outline.warnings(result):
        say_plainly(f"Warning{f' ({place})' if place else ''}: {warning}", "yellow")
    for sentence in kept_files(folder):
        say(f"Warning: {sentence}", "yellow")
    if not result.complete:
        say_plainly("\n".join([outline.unfinished(result), *result.notes]), "yellow")
    say_plainly(f"Spent on this run: {wording.spending(result.spent)}.")
    if replayed:
        say_plainly(replayed)
    say(f"Report  {folder / 'report.html'}")
