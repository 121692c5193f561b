"""The files of a prompt folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from programs.transcript import transcript
from stepdial.files import write_atomically, write_json

FORMAT = 1


def write_prompt_folder(
    folder: Path, request: Mapping[str, Any], program: Mapping[str, Any], about: Mapping[str, Any]
) -> None:
    """`messages.json` is a request body with nothing added, so the format number and the scores sit in `about.json`."""
    write_atomically(folder / "prompt.txt", transcript(request))
    write_json(folder / "messages.json", request)
    write_json(folder / "program.json", program)
    write_json(folder / "about.json", {"format": FORMAT, **about})
