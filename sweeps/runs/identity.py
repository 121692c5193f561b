"""What makes a run the same run, and the folder in which the same command finds it."""

import re
from pathlib import Path
from typing import Any

from stepdial.digest import digest
from strategies.registry import resolve
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.settings import TEMPLATE, Settings


def run_identity(eval_task: EvalTask, settings: Settings, models: Models) -> dict[str, Any]:
    """What must stay the same for a run to be resumed or extended."""
    config = models.decoding(eval_task.template, eval_task.splits.demos, models.model)
    return {
        **eval_task.identity(),
        "--model": models.model.identity,
        # DSPy reaches a provider at one endpoint, whichever way the request is written.
        "--api": "chat" if models.model.inner_lm else models.model.api,
        "--writer": models.writer.identity if models.writer else TEMPLATE,
        "--strategies": list(resolve(settings.strategy_names)),
        "--seed": settings.seed,
        "--max-tokens": config.get("max_tokens"),
        "--temperature": config.get("temperature"),
        **({"--extra-body": digest(settings.extra_body)} if settings.extra_body else {}),
        **({"further --model": [model.identity for model in models.tested[1:]]} if settings.more_models else {}),
    }


def folder_name(task: str, model: str) -> str:
    return re.sub(r"[^\w.]+", "-", f"{task[:40]} {model.rstrip('/').rpartition('/')[2][:40]}".lower()).strip("-.")


def default_folder(task: str, model: str, identity: dict[str, Any], settings: Settings) -> Path:
    """The folder of a command that names none. Another baseline or goal has another folder."""
    key: object = [identity, settings.crossed] if settings.crossed else identity
    if settings.compare:
        key = [identity, settings.lengths]
    elif settings.goal != Settings.goal:
        key = [identity, settings.crossed, settings.goal]
    return Path("runs") / f"{folder_name(task, model)}-{digest(key, 6)}"
