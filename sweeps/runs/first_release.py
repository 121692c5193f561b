"""Going on with a run that release 0.1 began, which had other defaults."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepdial.files import inside
from sweeps.runs.folder import STATE_FILE, is_from_first_release
from sweeps.runs.identity import folder_name
from sweeps.settings import Settings

DEFAULT_MODEL = "hf/HuggingFaceTB/SmolLM2-1.7B-Instruct"
SHORT_RUN_MINUTES = 15.0
OLD_DEFAULT_NOTE = "This run began on an earlier default model, and goes on with it. A new --out starts afresh."


def began_on_the_old_default(task: str, identity: Mapping[str, Any], settings: Settings) -> bool:
    """Whether this command, which names no model, made a folder under 0.1. `identity` is that of the task."""
    if settings.model is not None:
        return False
    folders: Iterable[Path] = []
    if settings.out:
        folders = [settings.out]
    elif settings.goal == "accuracy" and not settings.dials:
        folders = Path("runs").glob(f"{folder_name(task, DEFAULT_MODEL)}-*")
    wanted = {**identity, "--seed": settings.seed}
    for folder in folders:
        with suppress(OSError, ValueError, LookupError, TypeError):
            state = json.loads(inside(folder, STATE_FILE).read_bytes())
            same = all(state["settings"][name] == value for name, value in wanted.items())
            if (
                same
                and is_from_first_release(state)
                and DEFAULT_MODEL.removeprefix("hf/") in state["settings"]["--model"]
            ):
                return True
    return False
