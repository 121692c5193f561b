"""`stepdial sweep`."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from sweeps.cli import data, flags
from sweeps.cli.console import note

INTERRUPTED = 130


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note("Interrupted. Every reply so far is stored: run the same command to go on.", "yellow")
        raise typer.Exit(INTERRUPTED) from None


def sweep(
    context: typer.Context,
    source: data.Source,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    api: flags.Api = "chat",
    max_tokens: flags.MaxTokens = None,
    temperature: flags.Temperature = None,
    reasoning_effort: flags.Effort = None,
    concurrency: flags.Concurrency = None,
    timeout: flags.Timeout = None,
    steps: flags.Steps = None,
    strategies: flags.Strategies = None,
    writer: flags.Writer = None,
    demos: flags.Demos = "manual",
    instruction: flags.Instruction = None,
    layout: flags.Layout = None,
    mixes: flags.Mixes = None,
    references: flags.References = None,
    search: flags.Search = None,
    holdout: flags.Holdout = None,
    exhaustive: flags.Exhaustive = False,
    repeats: flags.Repeats = 1,
    tolerance: flags.Tolerance = 2.0,
    reader: flags.ReaderFlag = "commit",
    seed: flags.Seed = 0,
    max_calls: flags.MaxCalls = None,
    max_cost: flags.MaxCost = None,
    max_minutes: flags.MaxMinutes = None,
    price: flags.Price = None,
    dry_run: flags.DryRun = False,
    out: flags.Out = None,
    storage: flags.Storage = None,
    kind: data.KindFlag = None,
    question_column: data.QuestionColumnFlag = None,
    answer_column: data.AnswerColumnFlag = None,
    rationale_column: data.RationaleColumnFlag = None,
    worksheet: data.WorksheetFlag = None,
    decimal: data.DecimalFlag = None,
    choice_answers: data.ChoiceAnswersFlag = None,
    encoding: data.EncodingFlag = None,
) -> None:
    """Search for the best reasoning length, and test it on held-out questions."""
    own = {"mixes": mixes, "references": references, "exhaustive": exhaustive, "repeats": repeats}
    settings = flags.settings_from(context.params, model=model, **own)
    with resumable():
        from stepdial.tasks import load_task

        own_demos = flags.demos_in_file(demos)
        task = load_task(source, flags.sheet_options(context.params))

        from sweeps import sweep as library
        from sweeps.candidates.task_subject import TaskSubject
        from sweeps.cli.outcome import show_outcome
        from sweeps.cli.progress import TerminalWatcher

        subject = TaskSubject(task, seed=seed, demos=own_demos, reader=reader, instruction=instruction, layout=layout)
        subject = subject.with_auto_demos() if demos == "auto" else subject
        with TerminalWatcher(plan_is_the_result=dry_run) as watcher:
            if dry_run:
                library.show_plan(subject, settings, watcher)
                return
            findings = library.sweep(subject, settings, watcher)
    show_outcome(findings.result, findings.folder, context)
