"""What makes a run the same run, and the folder in which the same command finds it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepdial.digest import digest
from stepdial.files import inside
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
        "--api": settings.api,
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
    """The same settings find the same folder. One with another baseline or goal never collides with it."""

    def named(key: object) -> Path:
        return Path("runs") / f"{folder_name(task, model)}-{digest(key, 6)}"

    if settings.compare:
        return named([identity, settings.lengths])
    if settings.goal != "accuracy":
        return named([identity, settings.crossed, settings.goal])
    # Release 0.1 left the reasoning efforts out of the name. Its folder belongs to those that it last measured.
    plain = named(identity)
    efforts = _efforts_measured(plain)
    if efforts == set(settings.crossed) or not (efforts or settings.crossed):
        return plain
    return named([identity, settings.crossed])


def _efforts_measured(folder: Path) -> set[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        prompts = json.loads(inside(folder, "result.json").read_bytes())["prompts"]
        return {row["reasoning_effort"] for row in prompts} - {None}
    return set()
