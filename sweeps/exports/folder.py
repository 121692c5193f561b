"""Writing a prompt's exports into a folder, beside an `about.json` that describes every one of them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from programs.prompt_folder import ABOUT, is_a_runs_prompt, write_files
from stepdial.errors import BadInput
from sweeps.exports.address import address_of
from sweeps.exports.auto_cot import auto_cot_demos
from sweeps.exports.promptfoo import promptfoo_config
from sweeps.exports.script import python_script
from sweeps.runs.shipping import Shipment, reading

FILES = {
    "text": "prompt.txt",
    "request": "messages.json",
    "dspy": "program.json",
    "python": "ask.py",
    "promptfoo": "promptfooconfig.yaml",
    "auto-cot": "auto_cot.json",
}
_WRITERS: dict[str, Callable[[Shipment], str]] = {
    "python": python_script,
    "promptfoo": promptfoo_config,
    "auto-cot": auto_cot_demos,
}


@dataclass
class Exported:
    files: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def write_exports(shipment: Shipment, formats: Sequence[str] = (), folder: Path | None = None) -> Exported:
    """With no `formats`, all that this prompt has. Nothing is written unless everything can be."""
    if unknown := [name for name in formats if name not in FILES]:
        raise BadInput(f"--format takes {', '.join(FILES)}, not {unknown[0]!r}.")
    folder = folder or shipment.run.folder / "exports" / _folder_name(shipment)
    exported = Exported()
    with reading(shipment.run):
        basic = shipment.basic_files()
        files = {}
        for name in formats or FILES:
            try:
                if name != "dspy" and name != "auto-cot":
                    shipment.require_slots()
                files[FILES[name]] = _WRITERS[name](shipment) if name in _WRITERS else basic[FILES[name]]
                exported.files[name] = folder / FILES[name]
            except BadInput as error:
                if formats:
                    raise
                exported.notes.append(f"No {FILES[name]}: {error}")
        if exported.files.keys() & {"python", "promptfoo"}:
            address = address_of(shipment)
            exported.notes.append(
                address.advice or f"The exports call {address.url} with the key in {address.key_variable}."
            )
    files[ABOUT] = basic[ABOUT]
    _check_folder(folder, files)
    write_files(folder, files)
    return exported


def _folder_name(shipment: Shipment) -> str:
    trial = shipment.about["recipe"]["trial"]
    return re.sub(r"[^a-z0-9]+", "-", shipment.name.lower() if trial is None else f"trial-{trial}")


def _check_folder(folder: Path, files: dict[str, str]) -> None:
    if is_a_runs_prompt(folder):
        raise BadInput(f"{folder} holds the prompt that its run recommends. Choose another --out.")
    if folder.is_file():
        raise BadInput(f"{folder} is a file. --out names a folder.")
    present = [name for name in (*FILES.values(), ABOUT) if (folder / name).exists()]
    earlier = None
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = json.loads((folder / ABOUT).read_text(encoding="utf-8"))["fingerprint"]
    if earlier is None:
        if clashing := [name for name in present if name in files]:
            raise BadInput(f"{folder / clashing[0]} is not an export, and would be overwritten. Choose another --out.")
    elif earlier != json.loads(files[ABOUT])["fingerprint"] and (left := [n for n in present if n not in files]):
        raise BadInput(
            f"{folder} holds another prompt's {left[0]}, which would end up beside this one's scores. Remove it, or "
            "choose another --out."
        )
