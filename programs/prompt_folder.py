"""The files of a prompt folder."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from programs.transcript import is_one_block, transcript
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import DAMAGE, as_json, inside
from stepdial.models.thinking import EXTRA

FORMAT = 1
ABOUT = "about.json"
HOLDOUT = "holdout.json"


def prompt_files(request: Mapping[str, Any], program: Mapping[str, Any], about: Mapping[str, Any]) -> dict[str, bytes]:
    """Each file's content by its name. `messages.json` is a bare request body, so the format is in `about.json`."""
    form = {"text": "exact" if is_one_block(request) else "transcript", "fingerprint": digest(request)}
    texts = {
        "prompt.txt": transcript(request),
        "messages.json": as_json(request),
        "program.json": as_json(program),
        ABOUT: as_json({"format": FORMAT, **about, **form}),
    }
    return {name: text.encode() for name, text in texts.items()}


def check_saved_settings(settings: Mapping[str, Any], folder: Path) -> None:
    """Refuse a folder's setting that would have another model answer, or buy several replies in one call."""
    for name, value in settings.items():
        if name in ("model", "models", "fallbacks", "n", "best_of") and value not in (None, 1):
            raise BadInput(
                f'The prompt in {folder} has "{name}" among its settings. A folder may come from someone else, so it '
                "cannot choose another model or buy more replies. Take that setting out."
            )
        if name == EXTRA and isinstance(value, dict):
            check_saved_settings(value, folder)


def is_a_runs_prompt(folder: Path) -> bool:
    """Whether this is the `prompt/` of a run, which must go on holding the prompt that the run recommends."""
    folder = folder.resolve()
    return folder.name == "prompt" and (folder.parent / "result.json").exists()


def fingerprint_in(folder: Path) -> str | None:
    """Which request the folder's `about.json` describes."""
    with suppress(*DAMAGE):
        return str(json.loads(inside(folder, ABOUT).read_bytes())["fingerprint"])
    return None
