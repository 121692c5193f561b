"""The file that takes the place of the user's own, and the first thing to do with a run."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from sweeps.runs.files import Run, reading, saved_prompts
from sweeps.runs.result import Result

if TYPE_CHECKING:
    from sweeps.runs.shipping import Shipment


class OwnFile(NamedTuple):
    """`name` is the file's in `prompt/`, and `diff` has what it changes in the user's."""

    name: str
    is_from_a_log: bool
    diff: list[str]
    warnings: list[str]


def own_file(run: Run) -> OwnFile | None:
    """None unless the run began with a prompt file or a log."""
    with reading(run):
        ship = run.result.shipped
        if not ship or "prompt_file" not in saved_prompts(run)[ship.name]["program"]["metadata"]["stepdial"]:
            return None
    from sweeps.runs.shipping import shipment

    if not (program := (shipped := shipment(run)).prompt_file):
        return None
    return OwnFile(program.file_name, program.file.is_from_a_log, program.diff(), list(_warnings(shipped)))


def first_step(result: Result, own: OwnFile | None, prompt: PurePath) -> str:
    """What to do with the prompt to ship, which is in the folder `prompt`. Empty if there is no verdict."""
    if not (result.test and result.shipped):
        return ""
    if own and own.diff and own.is_from_a_log:
        return f"Change the request in your code to match {prompt / own.name}."
    if own and own.diff:
        return f"Replace your file with {prompt / own.name}."
    if own or (result.shipped is result.incumbent and result.shipped.is_as_given):
        return "Keep your prompt as it is."
    return f"Take the prompt from the folder {prompt}."


def _warnings(shipped: Shipment) -> Iterator[str]:
    assert shipped.prompt_file
    file = shipped.prompt_file.file
    if file.content.decode(file.encoding, "replace") != file.saved:
        yield f"The file is saved as UTF-8, because {file.encoding} lacks one of its new characters."
    unlike = [name for name, value in file.settings.items() if shipped.settings.get(name) != value]
    if unlike and file.wire.api == shipped.wire.api:
        measured = ", ".join(f"{name} {shipped.settings.get(name, 'left out')}" for name in unlike)
        yield f"It was measured with {measured}. Make the file match before you ship it."
