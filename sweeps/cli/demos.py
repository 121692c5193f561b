"""`stepdial demos`."""

import json
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from stepdial.demos import MERGED, Demo
from sweeps.cli import data, flags
from sweeps.cli.console import note, say
from sweeps.cli.flags import only, takes


@takes(
    only(flags.PROMPTS, "strategies", "writer", "demos", "instruction"),
    only(flags.MODEL, "model", "base_url"),
    only(flags.QUESTIONS, "seed"),
    flags.SHEET,
    flags.CONFIG,
)
def demos(
    source: data.Source,
    steps: Annotated[int, typer.Option(metavar="N", help="Steps to add to each demo, or to merge if negative.")] = 0,
    style: Annotated[
        str | None, typer.Option(metavar="NAME", help="notes, equations, own, answer, or FILE.py:Class.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, which --demos can read back.")] = False,
    **given: Any,
) -> None:
    """Show the demos in one style or at one length as a sweep would send them, with added steps marked."""
    from stepdial.tasks import load_task
    from sweeps.cli.progress import TerminalCallback
    from sweeps.evaluate.auto_demos import with_auto_demos
    from sweeps.evaluate.rewriting import demos_at
    from sweeps.evaluate.task import few_shot_task
    from sweeps.runs.tables import demo_row

    settings = flags.settings_from(given, steps=(steps,))
    task = load_task(source, flags.sheet_options(given))
    own_demos = flags.demos_in_file(given["demos"])
    eval_task = few_shot_task(task, seed=given["seed"], demos=own_demos, instruction=given["instruction"])
    with TerminalCallback() as callback:
        if given["demos"] == "auto":
            eval_task = with_auto_demos(eval_task)
            callback.stage("Auto-CoT is choosing the demos, and the model is writing their reasoning")
        elif not eval_task.splits.demos:
            callback.stage("The sheet has no rationales, so a model is drafting them")
        written, shortfalls = demos_at(steps, style, eval_task, settings, callback)
    if as_json:
        sys.stdout.write(json.dumps({"demos": [demo_row(demo) for demo in written]}, indent=2) + "\n")
    else:
        _show(written)
    for text in shortfalls:
        note(text, "yellow")


def _show(written: Sequence[Demo]) -> None:
    from strategies.places import WORKING_ORIGINS

    for demo in written:
        say(f"Q: {demo.question}", "bold")
        for step in demo.steps:
            if step.origin in WORKING_ORIGINS - {MERGED}:
                say(f"   {step.text}")
            else:
                say(f" {'~' if step.origin == MERGED else '+'} {step.text}  [{step.origin}]", "green")
        say(f"   The answer is {demo.answer}.\n")
