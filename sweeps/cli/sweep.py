"""`stepdial sweep`."""

from dataclasses import replace
from typing import Any

import typer

from sweeps.cli import data, flags, prompt_file
from sweeps.cli.flags import takes
from sweeps.cli.signals import resumable


@takes(flags.SWEEP)
def sweep(context: typer.Context, source: data.Source, **given: Any) -> None:
    """Search for the most accurate or the cheapest length of reasoning, and test it on held-out questions."""
    settings = flags.settings_for_several(given)
    with resumable():
        from stepdial.tasks import load_task

        prompt, sheet = prompt_file.prompt_and_sheet(given)
        own_demos = flags.demos_in_file(given["demos"])
        task = load_task(source, sheet)
        if task.kind == "object" and given["scorer"] and not {*sheet.replies.fields} & {*task.questions[0].field_golds}:
            # An object that no reply's fields match is for the scorer to read.
            task = load_task(source, replace(sheet, kind="text"))
        if given["no_labels"] and not given["kind"]:
            task = task.answered_like(own_demos or ())

        from sweeps import sweep as library
        from sweeps.cli.outcome import show_outcome
        from sweeps.cli.progress import TerminalCallback
        from sweeps.evaluate.auto_demos import with_auto_demos
        from sweeps.evaluate.choice import with_scoring
        from sweeps.evaluate.task import few_shot_task
        from sweeps.runs.consent import check_prompt_folder

        if prompt:
            eval_task = prompt_file.eval_task_for(task, prompt, given)
            settings = prompt_file.settings_for(settings, prompt, eval_task)
            check_prompt_folder(given["prompt"], prompt, settings, names_the_model=not given["model"])
        else:
            prompting = {name: given[name] for name in ("seed", "reader", "instruction", "layout")}
            eval_task = few_shot_task(task, demos=own_demos, **prompting)
        eval_task = with_auto_demos(eval_task) if given["demos"] == "auto" else eval_task
        eval_task = with_scoring(eval_task, **{name: given[name] for name in flags.SCORING})
        with TerminalCallback(plan_is_the_result=given["dry_run"]) as callback:
            if given["dry_run"]:
                library.show_plan(eval_task, settings, callback)
                return
            finished = library.sweep(eval_task, settings, callback)
    show_outcome(finished.result, finished.folder, context, finished.replays)
    if finished.findings.wrong_replies:
        raise typer.Exit(1)
