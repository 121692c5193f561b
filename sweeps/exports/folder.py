"""Writing a prompt's exports into a folder, beside an `about.json` that describes every one of them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from programs.prompt_folder import ABOUT, HOLDOUT, encoded, fingerprint_in, is_a_runs_prompt, is_as_first_released
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import OutputFolder, as_json, inside
from stepdial.models.thinking import EXTRA
from sweeps.exports.address import address_of
from sweeps.exports.anthropic import native_request, needs_native_request
from sweeps.exports.auto_cot import auto_cot_demos
from sweeps.exports.promptfoo import promptfoo_config
from sweeps.exports.script import python_script
from sweeps.runs.files import Run, check_answers, reading
from sweeps.runs.shipping import Shipment, shipment_described_in

FILES = {
    "text": "prompt.txt",
    "request": "messages.json",
    "dspy": "program.json",
    "python": "ask.py",
    "promptfoo": "promptfooconfig.yaml",
    "auto-cot": "auto_cot.json",
}
NATIVE = "anthropic.json"
_BUDGETS = ("thinking_token_budget", "thinking_budget_tokens")
_THINKING = {*_BUDGETS, "reasoning_effort", "reasoning", "thinking", "chat_template_kwargs", "extra_body"}
_WRITERS: dict[str, Callable[[Shipment], str]] = {
    "python": python_script,
    "promptfoo": promptfoo_config,
    "auto-cot": auto_cot_demos,
}


@dataclass
class Exported:
    files: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def write_exports(
    shipment: Shipment, formats: Sequence[str] = (), folder: Path | None = None, *, force: bool = False
) -> Exported:
    """With no `formats`, all that this prompt has. Nothing is written unless everything can be."""
    if unknown := [name for name in formats if name not in FILES]:
        raise BadInput(f"--format takes {', '.join(FILES)}, not {unknown[0]!r}.")
    folder = folder or inside(shipment.run.folder, f"exports/{_folder_name(shipment)}")
    check_answers(shipment.run)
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
        exported.notes += _on_thinking(shipment, exported.files)
        if "request" in exported.files and needs_native_request(shipment):
            files[NATIVE], exported.files["anthropic"] = as_json(native_request(shipment)), folder / NATIVE
            exported.notes.append(f"Send Anthropic {NATIVE}: its OpenAI-compatible endpoint has no effort or cache.")
    files |= {name: basic[name] for name in (ABOUT, HOLDOUT)}
    # The DSPy program reads the user's file from beside it.
    own_file = shipment.own_file()
    if own_file:
        exported.files["your file"] = folder / next(iter(own_file))
    _check_folder(folder, digest(shipment.request), files)
    OutputFolder(
        folder, lambda name, content: _is_as_first_released(shipment.run, folder / name, content), ABOUT
    ).write(encoded(files) | own_file, "replace" if force else "refuse", "Choose another --out, or add --force.")
    return exported


def _on_thinking(shipment: Shipment, formats: Container[str]) -> Iterator[str]:
    """Which of these exports would not think as the measured prompt did."""
    if not (keys := sorted(_THINKING & shipment.settings.keys())):
        return
    if bare := [FILES[name] for name in ("text", "auto-cot") if name in formats]:
        yield f"There is no place in {' or '.join(bare)} for the measured thinking. Send {', '.join(keys)} too."
    if (own := shipment.prompt_file) and own.overrides.keys() & keys:
        yield f"There is no place in {own.file_name} for the measured thinking. Send {', '.join(keys)} beside it."
    if shipment.model.in_process and shipment.settings.keys() & _BUDGETS:
        yield "vLLM and llama.cpp can keep the thinking budget, each in its own way. Other servers ignore it."
    if "dspy" in formats and EXTRA in json.dumps(shipment.program["metadata"]) and not shipment.model.in_process:
        yield "program.json has the thinking in extra_body, which a dspy.LM sends only with dspy[litellm] installed."


def _folder_name(shipment: Shipment) -> str:
    trial = shipment.row.trial
    return re.sub(r"[^a-z0-9]+", "-", shipment.name.lower() if trial is None else f"trial-{trial}")


def _check_folder(folder: Path, fingerprint: str, files: dict[str, str]) -> None:
    if is_a_runs_prompt(folder):
        raise BadInput(f"{folder} holds the prompt that its run recommends. Choose another --out.")
    if folder.is_file():
        raise BadInput(f"{folder} is a file. --out names a folder.")
    left = [name for name in FILES.values() if name not in files and (folder / name).exists()]
    if left and fingerprint_in(folder) not in (None, fingerprint):
        raise BadInput(
            f"{folder} holds another prompt's {left[0]}, which would end up beside this one's scores. Remove it, or "
            "choose another --out."
        )


def _is_as_first_released(run: Run, file: Path, content: bytes) -> bool:
    """An export with no manifest is made again, from this run's prompt that its `about.json` names."""
    if (earlier := shipment_described_in(file.parent, run)) is None:
        return is_as_first_released(file, content)
    if writer := {FILES[form]: writer for form, writer in _WRITERS.items()}.get(file.name):
        about = json.loads((file.parent / ABOUT).read_bytes())
        with suppress(BadInput):
            return (
                content == writer(replace(earlier, about={k: about[k] for k in earlier.about if k in about})).encode()
            )
    return is_as_first_released(file, content, earlier.request)
