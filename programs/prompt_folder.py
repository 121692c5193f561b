"""The files of a prompt folder."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from programs.transcript import is_one_block, text_of, transcript
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import as_json, inside
from stepdial.models.thinking import EXTRA

FORMAT = 1
ABOUT = "about.json"
HOLDOUT = "holdout.json"
_FIRST_ABOUT = {"format", "date", "task", "model", "measured_on", "inputs", "recipe", "writer", "scores"}
_FIRST_ABOUT |= {"recommended", "verdict", "text", "fingerprint"}


def prompt_files(request: Mapping[str, Any], program: Mapping[str, Any], about: Mapping[str, Any]) -> dict[str, str]:
    """`messages.json` is a request body with nothing added, so the format number and the scores sit in `about.json`."""
    form = {"text": "exact" if is_one_block(request) else "transcript", "fingerprint": digest(request)}
    return {
        "prompt.txt": transcript(request),
        "messages.json": as_json(request),
        "program.json": as_json(program),
        ABOUT: as_json({"format": FORMAT, **about, **form}),
    }


def encoded(files: Mapping[str, str], under: str = "") -> dict[str, bytes]:
    return {under + name: text.encode() for name, text in files.items()}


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
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads(inside(folder, ABOUT).read_bytes())["fingerprint"])
    return None


def is_as_first_released(file: Path, content: bytes, request: Mapping[str, Any] | None = None) -> bool:
    """Whether a file that no manifest lists still says what the request does that its `about.json` names."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        text, fingerprint = content.decode(), fingerprint_in(file.parent)
        if file.name == ABOUT:
            about = json.loads(text)
            return text == as_json(about) and {"format", "fingerprint"} <= about.keys() <= _FIRST_ABOUT
        request = request or json.loads(inside(file.parent, "messages.json").read_bytes())
        if request is None or digest(request) != fingerprint:
            return False
        if file.name == "program.json":
            return text == as_json(program := json.loads(text)) and _could_send(program, request)
        return text == {"prompt.txt": transcript(request), "messages.json": as_json(request)}.get(file.name)
    return False


def _could_send(program: Mapping[str, Any], request: Mapping[str, Any]) -> bool:
    """Whether one of the program's predictors has the request's settings, and no words that the request lacks."""
    turns = [request["prompt"]] if "prompt" in request else map(text_of, request["messages"])
    sent = " ".join(" ".join(turns).split())
    for name, saved in program["metadata"]["stepdial"]["predictors"].items():
        state = program.get(name, program)
        texts = [state["signature"]["instructions"], *(value for demo in state["demos"] for value in demo.values())]
        worded = all(" ".join(text.split()) in sent for text in texts if isinstance(text, str))
        if worded and all(request.get(key, value) == value for key, value in saved["config"].items()):
            return True
    return False
