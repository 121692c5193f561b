"""Writing a prompt's exports into a folder, beside an `about.json` that describes every one of them."""

import json
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from programs.prompt_folder import ABOUT, HOLDOUT, fingerprint_in, is_a_runs_prompt
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import OutputFolder, as_json, inside
from stepdial.models.thinking import EXTRA
from sweeps.exports.promptfoo import promptfoo_config
from sweeps.exports.provider import address_of, native_request, needs_native_request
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


@dataclass
class Exported:
    files: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def write_exports(
    shipment: Shipment, formats: Sequence[str] = (), folder: Path | None = None, *, force: bool = False
) -> Exported:
    """Write the prompt in these formats, or else in all that it has. Nothing is written unless everything can be."""
    if unknown := [name for name in formats if name not in FILES]:
        raise BadInput(f"--format takes {', '.join(FILES)}, not {unknown[0]!r}.")
    folder = folder or inside(shipment.run.folder, f"exports/{_folder_name(shipment)}")
    check_answers(shipment.run)
    exported = Exported()
    with reading(shipment.run):
        basic = shipment.files()
        files = {name: basic[name] for name in (ABOUT, HOLDOUT)}
        for name in formats or FILES:
            try:
                files[FILES[name]] = _content(shipment, FILES[name], basic)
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
            files[NATIVE], exported.files["anthropic"] = as_json(native_request(shipment)).encode(), folder / NATIVE
            exported.notes.append(f"Send Anthropic {NATIVE}: its OpenAI-compatible endpoint has no effort or cache.")
    if own := shipment.prompt_file:
        # The DSPy program reads the user's file from beside it.
        files[own.file_name], exported.files["your file"] = own.file.content, folder / own.file_name
    _check_folder(folder, digest(shipment.request), files)
    shared = OutputFolder(folder, partial(_is_ours, shipment.run, folder), ABOUT)
    shared.write(files, "replace" if force else "refuse", "Choose another --out, or add --force.")
    return exported


def _content(shipment: Shipment, file: str, basic: Mapping[str, bytes]) -> bytes:
    if file == FILES["auto-cot"]:
        return _auto_cot_demos(shipment).encode()
    if file != FILES["dspy"]:
        shipment.require_slots()
    writer = {FILES["python"]: python_script, FILES["promptfoo"]: promptfoo_config}.get(file)
    return writer(shipment).encode() if writer else basic[file]


def _auto_cot_demos(shipment: Shipment) -> str:
    """The demo file of Auto-CoT (Zhang et al. 2022), with no "Let's think step by step.", as none was measured."""
    if not shipment.demos or not all(demo["steps"] for demo in shipment.demos):
        raise BadInput(f"There are no worked demos in {shipment.row.title}, so it has no Auto-CoT file.")
    demos = [
        {
            "question": f"Q: {demo['question']}\nA:",
            "rationale": demo.get("rationale") or "\n".join(step["text"] for step in demo["steps"]),
            "pred_ans": demo["answer"],
            "gold_ans": demo["answer"],
        }
        for demo in shipment.demos
    ]
    return as_json({"demo": demos})


def _on_thinking(shipment: Shipment, formats: Container[str]) -> Iterator[str]:
    """A note on each of these exports that would not think as the measured prompt did."""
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
    return re.sub(r"[^a-z0-9]+", "-", shipment.row.name.lower() if trial is None else f"trial-{trial}")


def _check_folder(folder: Path, fingerprint: str, files: Container[str]) -> None:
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


def _is_ours(run: Run, folder: Path, file: str, content: bytes) -> bool:
    """Whether the file is the export of that prompt of the run which the folder's `about.json` describes."""
    if described := shipment_described_in(folder, run):
        about = json.loads((folder / ABOUT).read_bytes())
        described = replace(described, about={key: about[key] for key in described.about if key in about})
        with suppress(BadInput, KeyError):
            return content == _content(described, file, described.files())
    return False
