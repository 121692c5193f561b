"""A run's prompts as they are handed over: exactly the request that was measured, beside its scores."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from programs.prompt_folder import prompt_files, write_files
from stepdial.errors import BadInput, StorageError
from sweeps.runs.files import Run, saved_prompts

BASE = "base"


@dataclass(frozen=True)
class Shipment:
    """One measured prompt. `inputs` names the slots of `request`, and is empty if inputs cannot be pasted in."""

    run: Run
    name: str
    request: dict[str, Any]
    program: dict[str, Any]
    demos: list[dict[str, Any]]
    inputs: tuple[str, ...]
    about: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.request.items() if key not in ("model", "messages", "prompt")}

    def basic_files(self) -> dict[str, str]:
        return prompt_files(self.request, self.program, self.about)

    def require_slots(self) -> None:
        if not self.inputs:
            raise BadInput(
                "This program's adapter reshapes its inputs, so they cannot be pasted into a saved prompt. Run the "
                "program itself: programs.load(RUN, into=program)."
            )


def write_recommended(run: Run) -> None:
    write_files(run.folder / "prompt", shipment(run).basic_files())


def shipment(run: Run, trial: str | None = None) -> Shipment:
    """The recommended prompt, or the one with this trial number or name."""
    with reading(run):
        prompts = saved_prompts(run)
        saved = prompts[_chosen(run, prompts, trial)]
        inputs = tuple(run.data["task"]["inputs"])
        program = _as_sent(saved["program"], saved["request"])
        return Shipment(
            run, saved["name"], saved["request"], program, saved["demos"], inputs, about(run, saved["name"])
        )


@contextmanager
def reading(run: Run) -> Iterator[None]:
    """A folder may have been edited or cut short. That gets one message, whichever field it hits."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise StorageError(
            f"The files in {run.folder} are damaged. Run the same sweep again: they are rebuilt at no cost."
        ) from error


def about(run: Run, name: str) -> dict[str, Any]:
    """The model, recipe, scores and date of one prompt."""
    result = run.data
    row = {row["name"]: row for row in result["prompts"]}[name]
    scores = {"search": row, "holdout": row["holdout"]}
    return {
        "date": result["made"]["date"],
        "task": result["task"]["name"],
        "model": result["model"]["name"],
        "measured_on": result["model"]["description"],
        "inputs": result["task"]["inputs"],
        "recipe": {key: row[key] for key in ("name", "trial", "steps", "strategies", "reasoning_effort")},
        "writer": result["settings"]["writer"],
        "scores": {
            phase: got and {key: got[key] for key in ("n", "accuracy", "interval")} for phase, got in scores.items()
        },
        "recommended": name == (result["recommendation"] or {}).get("name"),
        "verdict": result["summary"],
    }


def _chosen(run: Run, prompts: dict[str, dict[str, Any]], trial: str | None) -> str:
    if not prompts:
        raise BadInput(f"The run in {run.folder} stopped before it had any prompt. Run the sweep again.")
    if trial is None:
        return str(run.data["recommendation"]["name"])
    wanted = " ".join(trial.split()).casefold()
    if wanted == BASE:
        return str(run.data["baseline"])
    for name, saved in prompts.items():
        # Digits are always a trial's number, though the base demos are named "0".
        if wanted == (str(saved["trial"]) if wanted.isdigit() else name.casefold()):
            return name
    known = (name if saved["trial"] is None else f"{saved['trial']} ({name})" for name, saved in prompts.items())
    raise BadInput(f"The run has no trial {trial!r}. Give a number, a name or `{BASE}`. It has: {'; '.join(known)}.")


def _as_sent(program: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Our program with the settings that went out, as a sweep leaves out those that its model refuses."""
    program = deepcopy(program)
    ours = program["metadata"]["stepdial"]
    if "options" in ours:
        config = ours["predictors"]["predict"]["config"]
        config.update({name: request.get(name) for name in ("stop", "temperature") if name in config})
    return program
