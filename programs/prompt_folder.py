"""The files of a prompt folder."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from programs.transcript import is_one_block, transcript
from stepdial.digest import digest
from stepdial.files import write_atomically

FORMAT = 1
ABOUT = "about.json"


def prompt_files(request: Mapping[str, Any], program: Mapping[str, Any], about: Mapping[str, Any]) -> dict[str, str]:
    """`messages.json` is a request body with nothing added, so the format number and the scores sit in `about.json`."""
    form = {"text": "exact" if is_one_block(request) else "transcript", "fingerprint": digest(request)}
    return {
        "prompt.txt": transcript(request),
        "messages.json": as_json(request),
        "program.json": as_json(program),
        ABOUT: as_json({"format": FORMAT, **about, **form}),
    }


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)


def is_a_runs_prompt(folder: Path) -> bool:
    """Whether this is the `prompt/` of a run, which must go on holding the prompt that the run recommends."""
    folder = folder.resolve()
    return folder.name == "prompt" and (folder.parent / "result.json").exists()


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
