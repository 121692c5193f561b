"""What `sweep` and `check` do with `--prompt`."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from stepdial.errors import BadInput
from sweeps.cli import flags
from sweeps.cli.console import note, say

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from programs.prompt_file.opening import OpenedPrompt
    from stepdial.models.wire import Api
    from stepdial.tasks import SheetOptions, Task
    from sweeps.evaluate.task import EvalTask
    from sweeps.settings import Settings

NOT_WITH_A_PROMPT = {"demos": "manual", "instruction": None, "layout": None, "reader": "commit"}


def prompt_and_sheet(given: dict[str, Any]) -> tuple[OpenedPrompt | None, SheetOptions]:
    """The prompt, if one is named, and the options that read the sheet for it."""
    options = flags.sheet_options(given)
    if given["prompt"] is None:
        if (text := given.get("instruction") or "").startswith("@") and os.access(text[1:], os.R_OK):
            raise BadInput(f"--instruction takes the text itself, not {text}. To sweep a whole prompt, use --prompt.")
        return None, options
    if clash := [name for name, default in NOT_WITH_A_PROMPT.items() if given.get(name, default) != default]:
        raise BadInput(f"--{clash[0]} is for stepdial's own prompt, and --prompt replaces that. Drop one of them.")
    from programs.prompt_file.opening import open_prompt
    from sweeps.evaluate.prompt_file import reply_fields

    opened = open_prompt(given["prompt"], options.encoding)
    if not options.encoding and not (file := opened.file).encoding.startswith("utf"):
        note(
            f"{file.name} is not UTF-8 and was read as {file.encoding}. If it looks wrong in `check`, pass --encoding."
        )
    replies = reply_fields(opened, given["answer_field"], given["reasoning_field"])
    return opened, options.with_variables(opened.file.variables, replies, opened.file.data_variables)


def check_sheet_flags(given: dict[str, Any]) -> None:
    """Refuse the flags that mean nothing for a source that is no log."""
    if given["log_prompt"]:
        raise BadInput("--log-prompt chooses among the prompts of a log, and this source is no log. Leave it out.")
    if not given["prompt"] and (named := [name for name in ("answer_field", "reasoning_field") if given[name]]):
        raise BadInput(f"--{named[0].replace('_', '-')} is for the replies to a --prompt. Add one, or drop it.")


def task_builder(opened: OpenedPrompt, given: dict[str, Any], logged: Sequence[str] = ()) -> Callable[[Task], EvalTask]:
    from sweeps.evaluate.prompt_file import prompt_file_task

    fields = {name: given[name] for name in ("answer_field", "reasoning_field")}
    decoding = {name: given.get(name) for name in ("max_tokens", "temperature")}
    seed, scorer = given.get("seed", 0), given.get("scorer")
    return partial(
        prompt_file_task, opened=opened, seed=seed, decoding=decoding, logged=logged, scorer=scorer, **fields
    )


def eval_task_for(task: Task, opened: OpenedPrompt, given: dict[str, Any]) -> EvalTask:
    build = task_builder(opened, given)
    eval_task = build(task)
    if given.get("no_labels") and not given["kind"]:
        told = task.answered_like(eval_task.splits.demos)
        return eval_task if told.kind == task.kind else build(told)
    return eval_task


def settings_for(settings: Settings, opened: OpenedPrompt, eval_task: EvalTask, api: Api | None) -> Settings:
    """Fit the settings to a prompt file: take its model, and drop the dials that its format has no room for."""
    from sweeps.models import api_for
    from sweeps.planning.prompt_file import with_dials_for

    if settings.model is None and opened.model:
        if "/" not in opened.model and not settings.base_urls:
            raise BadInput(
                f"The prompt's model, {opened.model}, does not say where it runs. Pass --model PROVIDER/NAME, such as "
                f"openai/{opened.model}, or --base-url for your own server."
            )
        settings = replace(settings, model=opened.model)
    settings = replace(settings, api=api_for(opened.file, settings.model, settings.base_urls, api))
    return with_dials_for(eval_task, settings)


def show_prompt(eval_task: EvalTask, task: Task) -> None:
    """Print the demos that were found, how a reply is read, and the first request."""
    import json

    from programs.prompt_file.passthrough import Passthrough
    from programs.transcript import transcript
    from stepdial.tasks.wording import counted, quoted
    from sweeps.space.prompt_file_template import PromptFileTemplate

    template = eval_task.template
    assert isinstance(template, PromptFileTemplate)
    given, file = template.given, template.given.file
    say(f"{file.name}: {counted(len(file.messages), 'message')}, {counted(len(template.demos), 'demo')}", "bold")
    say(f"  {'Variables':<10} {', '.join(file.variables) or 'none'}")
    say(f"  {'Replies':<10} {given.replies.describe()}")
    for number, demo in enumerate(template.demos, 1):
        size = f"{counted(len(demo.steps), 'step')}, {counted(len(demo.reasoning.split()), 'word')}"
        say(f"  {f'Demo {number}':<10} {quoted(demo.question, 50)}: {size}, answer {quoted(demo.answer)}")
    say("\nThe first request", "bold")
    for name, value in (({"model": file.model} if file.model else {}) | given.settings).items():
        say(f"  {name}: {json.dumps(value, ensure_ascii=False)}")
    values = given.values(task.questions[0])
    say(f"\n{transcript({'messages': Passthrough.among(values).around(file.filled(values))})}\n")
