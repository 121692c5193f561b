"""`stepdial test`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepdial.errors import BadInput
from sweeps.cli import flags
from sweeps.cli.console import say, say_plainly, say_table
from sweeps.cli.flags import Flag, group, only, takes
from sweeps.cli.signals import resumable

if TYPE_CHECKING:
    from sweeps.regression.run import Retest

EXIT_STATUS = {"passed": 0, "unfinished": 1, "worse": 3, "under_floor": 3}

Shipped = Annotated[
    Path, typer.Argument(metavar="RUN_OR_PROMPT", help="A run folder, or a prompt folder.", show_default=False)
]
Source = Annotated[
    str | None,
    typer.Argument(metavar="[SOURCE]", help="A sheet or dataset. A run folder has its own.", show_default=False),
]
LIMITS = group(
    "Failing, with exit status 3",
    tolerance=Flag(float, "Fail if the prompt is shown to be worse by more. Default: 2.", "POINTS", default=2.0),
    min_accuracy=Flag(float, "Fail if its accuracy is under this.", "PERCENT"),
)
MODEL = only(flags.MODEL, "model", "base_url", "concurrency", "timeout") | group(
    "Model", model=Flag(str, "hf/REPO or PROVIDER/NAME. Default: the run's model.", "NAME")
)

SCORER = group("Scoring", scorer=Flag(str, "The function or judge that the sweep had.", "FILE.py:FUNCTION|judge:MODEL"))


@takes(LIMITS, MODEL, SCORER, flags.BUDGET, flags.SHEET, flags.CONFIG)
def test(context: typer.Context, folder: Shipped, source: Source = None, **given: Any) -> None:
    """Ask a shipped prompt its held-out questions afresh, and fail if it has got worse."""
    floor = given.pop("min_accuracy")
    if floor is not None and not 1 <= floor <= 100:
        raise BadInput(f"--min-accuracy is a percentage from 1 to 100, such as 85, not {floor:g}.")
    if source is None:  # No sheet is read, so what a config file says about one does not apply.
        given |= {name: None for name in flags.SHEET if name in (context.default_map or ())}
    settings = flags.settings_from(given)
    with resumable("Interrupted, so the test has no result."):
        from sweeps.cli.progress import TerminalCallback
        from sweeps.regression.questions import choose_questions
        from sweeps.regression.run import Limits, retest
        from sweeps.regression.shipped import open_shipped

        shipped, limits = open_shipped(folder), Limits(settings.tolerance / 100, floor and floor / 100)
        questions = choose_questions(shipped, source, settings.sheet, has_floor=floor is not None)
        with TerminalCallback(plan_is_the_result=given["dry_run"]) as callback:
            done = retest(
                shipped, questions, limits, settings, callback, scorer=given["scorer"], dry_run=given["dry_run"]
            )
    if done:
        _show(done)
        raise typer.Exit(EXIT_STATUS[done.ruling.status])


def _show(done: "Retest") -> None:
    from sweeps.regression import sentences
    from sweeps.runs.result import SpentRow
    from sweeps.wording import replayed, spending

    say()
    if table := sentences.comparison_table(done):
        say_table(table)
        say()
    for sentence in sentences.details(done):
        say(sentence)
    for warning in done.warnings:
        say(f"Warning: {warning}", "yellow")
    say_plainly(sentences.verdict(done), "bold")
    if missed := sentences.what_could_be_missed(done):
        say(missed)
    say(f"\nSpent on this test: {spending(SpentRow(**asdict(done.spent)))}.")
    say(replayed(done.replays))
