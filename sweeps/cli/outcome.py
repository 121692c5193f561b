"""Printing the result of a sweep of one source or of several, or of the paper's experiments."""

import shlex
from dataclasses import asdict
from pathlib import Path

import typer

from stepdial.models.store.replays import Replays
from sweeps import wording
from sweeps.cli.command import arguments_again
from sweeps.cli.console import say, say_plainly, say_table
from sweeps.cli.prompt_file import show_diff
from sweeps.optima.setup import OptimaPlan
from sweeps.report import facts, optima, published, tables
from sweeps.report.paper import outline
from sweeps.runs.cautions import caps_passed
from sweeps.runs.files import kept_files
from sweeps.runs.paper_result import PaperResult
from sweeps.runs.result import Result, SpentRow
from sweeps.runs.words import explanations

_STYLES = {"supported": "bold green", "contradicted": "bold red", "undecided": "bold"}


def show_outcome(result: Result, folder: Path, context: typer.Context, replays: Replays | None = None) -> None:
    """Print a sweep's tables, its verdict, and what to run next."""
    _scores(result)
    for _, title, by, table in tables.breakdowns(result):
        say_plainly(f"\n{title}, for {result.prompt(by.name).title}.")
        say_table(table)
    if result.claim == "gain" and (dataset := result.task.dataset) in published.DATASETS:
        say(f"\n{published.CITATION} report for {published.DATASETS[dataset]}:")
        say_table(tables.in_the_paper(dataset))
        say(" ".join([*published.CAVEATS, published.best_length(dataset)]))

    if (folder / "prompt").is_dir():
        show_diff(folder)
    say()
    if result.optimum:
        say(result.optimum.sentence, "bold")
    say(result.summary, "bold")
    if result.latency and result.latency.sentence:
        say(result.latency.sentence)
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
        say("* is the prompt to ship. A search flatters the prompts that it picks, so only their test shows a gain.")


def show_optima(plan: OptimaPlan, context: typer.Context | None = None) -> None:
    """Print each source's best length, and then the table of all. With a `context`, also how to extend the runs."""
    folder, batch, found = plan.folder, plan.batch, optima.read_optima(plan.folder)
    say()
    for each in found:
        say(f"{each.label}: {each.sentence}")
        for warning in each.result.warnings if each.result else ():
            say(f"Warning ({each.label}): {warning}", "yellow")
    say_plainly("\n" + "\n".join(optima.legend(found)) + "\n")
    say_table(optima.table(found))
    for warning in (*caps_passed(batch.spent, batch.caps, batch.spent_before), *kept_files(folder)):
        say(f"Warning: {warning}", "yellow")
    say(f"\nSpent on these runs: {wording.spending(SpentRow(**asdict(batch.spent)))}.")
    say(wording.replayed(batch.replays))
    say(f"Report      {folder / 'report.html'}")
    say(f"Table       {folder / optima.CSV_FILE}")
    say(f"Runs        {folder / found[0].source.folder}{' and the folders beside it' * (len(found) > 1)}")
    if context and (flags := plan.larger_run()):
        say(f"Larger run  stepdial sweep {shlex.join(arguments_again(context, flags))}")
    elif context:
        say("Larger run  Not every source has questions left. Each run's report says how to extend it alone.")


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
