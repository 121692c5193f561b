"""Printing the result of a sweep of one source or of several, or of the paper's experiments."""

import shlex
from dataclasses import asdict
from pathlib import Path

import typer

from stepdial.models.store.replays import Replays
from stepdial.tasks.wording import listed
from sweeps import wording
from sweeps.cli.command import arguments_again
from sweeps.cli.console import say, say_plainly, say_table
from sweeps.optima.setup import OptimaPlan
from sweeps.report import facts, optima, published, tables
from sweeps.report.own_file import first_step, own_file
from sweeps.report.paper import outline
from sweeps.runs.cautions import caps_passed
from sweeps.runs.files import Run, kept_files
from sweeps.runs.paper_result import PaperResult
from sweeps.runs.result import Result, SpentRow
from sweeps.runs.words import names, next_steps

# Of a table or a diff. The report has them whole.
MOST_ROWS = 5
_STYLES = {"supported": "bold green", "contradicted": "bold red", "undecided": "bold"}


def show_outcome(result: Result, folder: Path, context: typer.Context, replays: Replays | None = None) -> None:
    """Print what to ship, the few figures behind that, and what to do next. It fits one screen."""
    own = own_file(Run(folder)) if result.test and (folder / "prompt").is_dir() else None
    say()
    say(result.summary, "bold")
    times = result.latency.sentence if result.latency else ""
    if told := " ".join(filter(None, [names.on_the_name(result), *next_steps.caveats(result), times])):
        say(told)
    if result.optimum:
        say(result.optimum.sentence)
    _scores(result)
    if ruled_out := [f"{row.label} ({wording.clipped(row.ruled_out, 200)})" for row in result.prompts if row.ruled_out]:
        say(f"Ruled out: {listed(ruled_out, 2)}.")
    for warning in (*result.warnings, *(own.warnings if own else ()), *kept_files(folder)):
        say(f"Warning: {warning}", "yellow")

    say()
    say(f"Spent on this run: {wording.spending(result.spent)}.")
    if replays:
        say(wording.replayed(replays))
    if steps := " ".join(filter(None, [first_step(result, own, folder / "prompt"), *next_steps.further_steps(result)])):
        say(f"Next        {steps}", "bold")
    if own and len(own.diff) <= MOST_ROWS:
        for line in own.diff:
            say(f"{'':12}{line}", {"+": "green", "-": "red"}.get(line[:1], ""))
    say(f"Report      {folder / 'report.html'}")
    say(f"Dashboard   stepdial dashboard {shlex.quote(str(folder))}")
    if next_steps.is_open(result) and result.larger_run:
        say(f"Larger run  stepdial sweep {shlex.join(arguments_again(context, result.larger_run))}")
    elif next_steps.is_open(result) and (result.claim == "gain" or result.likeliest_saving):
        more = "more questions" if result.agreement else "more labelled questions"
        say(f"Larger run  Too few unused questions are left: {more} would sharpen the verdict.")


def _scores(result: Result) -> None:
    """Print the leading finalists' scores, and those of a short `--by` table. With no verdict, print the search's."""
    if not (rows := facts.leading(result, MOST_ROWS)):
        return
    say()
    say_table(tables.scores(result, rows, held_out=bool(result.test)))
    if result.test:
        say(f"* is the prompt to ship. {result.cost_basis or ''}".rstrip())
    else:
        say("These scores are from the search, which flatters its leaders.")
    for place, title, by, table in tables.breakdowns(result):
        if place == "breakdown" and len(table.rows) <= MOST_ROWS:
            say_plainly(f"{title}, for {result.prompt(by.name).title}:")
            say_table(table)


def show_optima(plan: OptimaPlan, context: typer.Context | None = None) -> None:
    """Print the table of the sources' best lengths. With a `context`, also how to extend the runs."""
    folder, batch, found = plan.folder, plan.batch, optima.read_optima(plan.folder)
    say()
    say_table(optima.table(found))
    say_plainly(" ".join([*optima.remarks(found), *optima.legend(found)]))
    for each in found:
        if each.source.stopped_by and not (each.result and each.result.test):
            say(f"{each.label}: {each.sentence}", "yellow")
    if warned := [each.label for each in found if each.result and each.result.warnings]:
        say(f"Warning: Read the report's warnings on {listed(warned)}.", "yellow")
    for warning in (*caps_passed(batch.spent, batch.caps, batch.spent_before), *kept_files(folder)):
        say(f"Warning: {warning}", "yellow")
    say(f"\nSpent on these runs: {wording.spending(SpentRow(**asdict(batch.spent)))}.")
    if batch.replays:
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
