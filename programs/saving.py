"""Saving a prompt as a folder, and loading it back as a program."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import dspy
from dspy.utils.saving import get_dependency_versions

from programs.few_shot import FewShotCoT
from programs.prompt_folder import FORMAT, write_prompt_folder
from programs.rehearsal import unsent_request
from stepdial.errors import BadInput


def export(program: dspy.Module, folder: str | Path, *, predictor: str | None = None) -> Path:
    """Write the program's prompt as `prompt.txt`, `messages.json` and `program.json`. No model is called or saved."""
    request = unsent_request(program, predictor)
    about = {"date": date.today().isoformat(), "model": request.get("model")}
    write_prompt_folder(Path(folder), request, program_state(program), about)
    return Path(folder)


def load(folder: str | Path) -> FewShotCoT:
    """The program saved by `export`, or the one that a run folder recommends. It runs under the configured LM."""
    given = Path(folder)
    file = next(
        (path for path in (given, given / "program.json", given / "prompt/program.json") if path.is_file()), None
    )
    if file is None:
        raise BadInput(f"{given} has no program.json. Name a run folder, or a folder that export wrote.")
    try:
        return program_from_state(json.loads(file.read_text(encoding="utf-8")), str(file))
    except BadInput:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"{file} is not a program that stepdial saved, or is damaged. Export it again.") from error


def program_state(program: dspy.Module) -> dict[str, Any]:
    """What DSPy's own `save` writes, with no LM (and so no key or URL), plus what `save` would lose."""
    state = _unbound(program).dump_state()
    ours: dict[str, Any] = {"format": FORMAT, "class": type(program).__name__}
    if type(program) is FewShotCoT:
        ours["options"] = {"kind": program.kind, "layout": program.layout, "cue": program.cue, **program.predict.config}
    state["metadata"] = {"dependency_versions": get_dependency_versions(), "stepdial": ours}
    return dict(json.loads(json.dumps(state, default=str)))


def program_from_state(state: Mapping[str, Any], source: str) -> FewShotCoT:
    ours = state["metadata"]["stepdial"]
    if ours["format"] > FORMAT:
        raise BadInput(f"{source} has format {ours['format']}, from a newer stepdial. Upgrade to open it.")
    if "options" not in ours:
        raise BadInput(
            f"{source} holds the state of your own {ours['class']}. Build that program and call its .load() on "
            "program.json."
        )
    program = FewShotCoT(**ours["options"])
    program.load_state(state)
    return program


def _unbound(program: dspy.Module) -> dspy.Module:
    copy = program.deepcopy()
    for predictor in copy.predictors():
        predictor.lm, predictor.traces, predictor.train = None, [], []
    return copy
