"""`stepdial sweep`."""

from typing import Any

import typer

from sweeps.cli import data, flags
from sweeps.cli.groups import takes
from sweeps.cli.signals import resumable


@takes(flags.MODEL, flags.PROMPTS, flags.QUESTIONS, flags.BUDGET, flags.FILES, flags.SHEET)
def sweep(context: typer.Context, source: data.Source, **given: Any) -> None:
    """Search for the best reasoning length, and test it on held-out questions."""
    settings = flags.settings_from(given)
    with resumable():
        from stepdial.tasks import load_task

        own_demos = flags.demos_in_file(given["demos"])
        task = load_task(source, flags.sheet_options(given))

        from sweeps import sweep as library
        from sweeps.candidates.task_subject import TaskSubject
        from sweeps.cli.outcome import show_outcome
        from sweeps.cli.progress import TerminalWatcher

        prompting = {name: given[name] for name in ("seed", "reader", "instruction", "layout")}
        subject = TaskSubject(task, demos=own_demos, **prompting)
        subject = subject.with_auto_demos() if given["demos"] == "auto" else subject
        with TerminalWatcher(plan_is_the_result=given["dry_run"]) as watcher:
            if given["dry_run"]:
                library.show_plan(subject, settings, watcher)
                return
            findings = library.sweep(subject, settings, watcher)
    show_outcome(findings.result, findings.folder, context)
