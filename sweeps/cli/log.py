"""What `sweep` and `check` do with a source that is a log."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from stepdial.errors import BadInput
from sweeps.cli import flags, prompt_file

if TYPE_CHECKING:
    from programs.logs.opening import OpenedLog
    from stepdial.answers import Kind
    from stepdial.models.wire import Api
    from stepdial.tasks import Question, Task
    from sweeps.evaluate.task import EvalTask
    from sweeps.settings import Settings

_NOT_WITH_A_LOG = {"prompt": None, **prompt_file.NOT_WITH_A_PROMPT}
_PROVIDER_BY_NAME = {r"gpt-(?!oss)|chatgpt|o\d|ft:gpt": "openai", "claude": "anthropic", "gemini": "gemini"}
_PROVIDER_BY_HOST = {"api.openai.com": "openai", "api.anthropic.com": "anthropic", "openrouter.ai": "openrouter"}


def log_in(source: str, given: dict[str, Any]) -> OpenedLog | None:
    """The log that a source names, or None for a dataset or a sheet. A file whose columns are named is a sheet."""
    from programs.logs.file import read_log
    from stepdial.tasks.loading import locate

    place, has_columns = locate(source), any(given.get(name) for name in flags.SHEET if name.endswith("column"))
    if not (log := isinstance(place, Path) and not has_columns and read_log(place, given["encoding"])):
        return None
    if clash := [name for name, default in _NOT_WITH_A_LOG.items() if given.get(name, default) != default]:
        raise BadInput(f"{source} is a log, whose requests hold their prompt already. Leave out --{clash[0]}.")
    from programs.logs.opening import open_log

    return open_log(log, given["log_prompt"])


def eval_task_for(log: OpenedLog, given: dict[str, Any]) -> EvalTask:
    from programs.prompt_file.opening import OpenedPrompt
    from sweeps.evaluate.log import log_task, sampled_replies

    build = prompt_file.task_builder(OpenedPrompt(log.file, log.file.model), given, sampled_replies(log))
    # `check` has no --scorer, and shows free text without asking for one.
    return log_task(log, build, given["kind"], has_scorer=bool(given.get("scorer", True)))


def with_logged_answers(log: OpenedLog, task: EvalTask) -> Task:
    """The log's questions with the answers that are read from its replies, for `check` to show."""
    from sweeps.space.template import Output

    def answer(question: Question) -> str:
        reply = log.replies.get(question.id)
        return (task.scorer.read(question, Output(reply.text)).answer or "") if reply else ""

    questions = tuple(replace(question, answer=answer(question)) for question in log.task.questions)
    return replace(log.task, kind=cast("Kind", task.kind), questions=questions)


def task_and_settings(log: OpenedLog, settings: Settings, given: dict[str, Any]) -> tuple[EvalTask, Settings]:
    from sweeps.evaluate.choice import with_scoring

    task = with_scoring(eval_task_for(log, given), scorer=given["scorer"], no_labels=True, by=given["by"])
    settings = _settings_for(settings, log, task, given["api"])
    return replace(task, notes=[*task.notes, *_other_model(settings, log)]), settings


def _settings_for(settings: Settings, log: OpenedLog, eval_task: EvalTask, api: Api | None) -> Settings:
    """Fit the settings to the log's prompt, with its model and its address unless flags name others."""
    from programs.prompt_file.opening import OpenedPrompt

    name = log.file.model
    if name and not settings.base_urls and settings.model in (None, name):
        name, urls = _route(name, log)
        settings = replace(settings, model=name, base_urls=urls)
    elif not (name or settings.model):
        raise BadInput("The log does not name its model. Name it with --model.")
    return prompt_file.settings_for(settings, OpenedPrompt(log.file, name), eval_task, api)


def _other_model(settings: Settings, log: OpenedLog) -> list[str]:
    """A note if the baseline is asked on another model than gave the logged replies."""
    logged, asked = log.file.model, str(settings.model)
    if not (logged and log.replies) or logged.rpartition("/")[2] == asked.rpartition("/")[2]:
        return []
    return [
        f"The log is of {logged}, and the baseline is asked on {asked}. A change of model is then not tested, since "
        "the bar is that model's own agreement with the log. To test one, name the log's model first and add the other."
    ]


def _route(name: str, log: OpenedLog) -> tuple[str, tuple[str, ...]]:
    """The model's name and server. A log may come from anyone, so its address counts only if local or a provider's."""
    from urllib.parse import urlsplit

    from stepdial.models.endpoints import is_loopback, server_endpoint

    if not (log.url and "://" in log.url):
        known = (provider for pattern, provider in _PROVIDER_BY_NAME.items() if re.match(pattern, name))
        return f"{provider}/{name}" if (provider := next(known, None)) else name, ()
    url = server_endpoint(log.url.partition("?")[0].rstrip("/").removesuffix(f"/{log.file.wire.route}")).url
    if provider := _PROVIDER_BY_HOST.get(urlsplit(url).netloc):
        return f"{provider}/{name}", ()
    if not is_loopback(url):
        raise BadInput(
            f"The log's calls went to {url}. A sweep would send them again, and {server_endpoint(url).key_variable} if "
            f"it is set, to that address. If you trust it, add: --base-url {shlex.quote(url)}"
        )
    return name, (url,)
