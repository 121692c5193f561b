"""The file that takes the place of the user's own, and the first thing to do with a run."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from stepdial.errors import setting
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
    ship, stays = result.shipped, result.shipped is result.incumbent
    if result.misses_floor:
        return f"Try a stronger model or more questions, or lower {setting('min_accuracy')}."
    if own and own.diff and stays:
        return f"Keep your prompt. {prompt / own.name} has it with the settings that were measured."
    if own and own.diff and own.is_from_a_log:
        return f"Change the request in your code to match {prompt / own.name}."
    if own and own.diff:
        return f"Replace your file with {prompt / own.name}."
    if own or (stays and ship.is_as_given):
        return "Keep your prompt as it is."
    settings = " and ".join(f"{dial} to {ship.dials[dial]}" for dial in result.settings.crossed if dial in ship.dials)
    return f"Use the request in {prompt / 'messages.json'}{f', which sets {settings}' if settings else ''}."


def _warnings(shipped: Shipment) -> Iterator[str]:
    assert shipped.prompt_file
    file = shipped.prompt_file.file
    if (named := shipped.prompt_file.original.model) != file.model:
        yield f"Your prompt names the model {named}. The one to ship was measured on {file.model}, and names that."
    if file.content.decode(file.encoding, "replace") != file.saved:
        yield f"The file is saved as UTF-8, because {file.encoding} lacks one of its new characters."
    unlike = [name for name, value in file.settings.items() if shipped.settings.get(name) != value]
    if unlike and file.wire.api == shipped.wire.api:
        measured = ", ".join(f"{name} {shipped.settings.get(name, 'left out')}" for name in unlike)
        yield f"It was measured with {measured}. Make the file match before you ship it."
