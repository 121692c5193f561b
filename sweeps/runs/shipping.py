"""Handing over a run's prompt: exactly the request that was measured, beside its scores."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from programs.prompt_file.program import PromptFileProgram, prompt_file_in
from programs.prompt_folder import ABOUT, HOLDOUT, fingerprint_in, prompt_files
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import OutputFolder, as_json
from stepdial.models.verbatim import LIMITS
from stepdial.models.wire import WIRE_FORMATS, WireFormat
from sweeps.runs.files import Run, reading, saved_prompts
from sweeps.runs.holdout_record import HoldoutRecord, holdout_record
from sweeps.runs.result import IdentityRow, MeasuresRow, ModelRow, PromptRow, Result

BASE = "base"


@dataclass(frozen=True)
class Shipment:
    """One measured prompt of a run, with all that its exports are made from."""

    run: Run
    row: PromptRow
    request: dict[str, Any]
    program: dict[str, Any]
    demos: list[dict[str, Any]]
    about: dict[str, Any]

    @property
    def wire(self) -> WireFormat:
        """The format that `request` is in."""
        return WIRE_FORMATS[self.model.api]

    @property
    def settings(self) -> dict[str, Any]:
        return self.wire.settings(self.request)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The slots of `request`. There are none if inputs cannot be pasted in."""
        return tuple(self.run.result.task.inputs)

    @property
    def model(self) -> ModelRow:
        return self.run.result.model_of(self.row)

    @cached_property
    def prompt_file(self) -> PromptFileProgram | None:
        """The user's prompt file as a program, if the run began with one. The slots of `request` are then Jinja's."""
        return prompt_file_in(self.program)

    @property
    def labels(self) -> list[str]:
        """The answers that the prompt chooses among, where its questions do not list them."""
        return list(self.program["metadata"]["stepdial"].get("options", {}).get("labels", ()))

    def files(self) -> dict[str, bytes]:
        """What a prompt folder holds, by name."""
        return {HOLDOUT: as_json(self.holdout_record().as_data()).encode()} | self._measured_files()

    def holdout_record(self) -> HoldoutRecord:
        files = {name: content for name, content in self._measured_files().items() if name != ABOUT}
        own, served_as = self.prompt_file and self.prompt_file.file_name, self.request.get("model")
        return holdout_record(self.run, self.row.name, files, labels=self.labels, prompt_file=own, served_as=served_as)

    def _measured_files(self) -> dict[str, bytes]:
        # The user's own file takes the place of one of ours that has its name.
        own = {self.prompt_file.file_name: self.prompt_file.file.content} if self.prompt_file else {}
        return prompt_files(self.request, self.program, self.about) | own

    def require_slots(self) -> None:
        if not self.inputs:
            raise BadInput(
                "This program's adapter reshapes its inputs, so they cannot be pasted into a saved prompt. Run the "
                "program itself: programs.load(RUN, into=program)."
            )


def write_recommended(run: Run) -> None:
    """Write the prompt to ship into the run's `prompt/`. A file that the user has edited stays as it is."""

    def in_the_run(shipped: Shipment | None) -> dict[str, bytes]:
        return {f"prompt/{name}": content for name, content in shipped.files().items()} if shipped else {}

    def is_ours(name: str, content: bytes) -> bool:
        return content == in_the_run(shipment_described_in(run.folder / "prompt", run)).get(name)

    OutputFolder(run.folder, is_ours).write(in_the_run(shipment(run)), "keep")


def shipment_described_in(folder: Path, run: Run) -> Shipment | None:
    """The prompt that the folder's `about.json` describes, if this run measured it."""
    fingerprint = fingerprint_in(folder)
    saved = saved_prompts(run)
    row = next((row for row in run.result.prompts if digest(saved[row.name]["request"]) == fingerprint), None)
    return _shipment(run, row) if row else None


def _shipment(run: Run, row: PromptRow) -> Shipment:
    with reading(run):
        saved = saved_prompts(run)[row.name]
        program = _as_sent(saved["program"], saved["request"])
        return Shipment(run, row, saved["request"], program, saved["demos"], _about(run.result, row))


def _about(result: Result, row: PromptRow) -> dict[str, Any]:
    """The model, recipe, scores and date of one prompt."""

    def scores(measures: MeasuresRow | None) -> dict[str, Any] | None:
        return measures.model_dump(mode="json", include={"n", "accuracy", "interval"}) if measures else None

    return {
        "date": result.made.date,
        "task": result.task.name,
        "model": result.model_of(row).name,
        "measured_on": result.model_of(row).description,
        "inputs": result.task.inputs,
        "recipe": row.model_dump(mode="json", include=set(IdentityRow.model_fields)),
        "writer": result.settings.writer,
        **({"measure": result.measure} if result.measure != "accuracy" else {}),
        **({"scorer": result.settings.scorer} if result.settings.scorer else {}),
        "scores": {"search": scores(row), "holdout": scores(row.holdout)},
        "recommended": row is result.shipped,
        "verdict": result.summary,
    }


def shipment(run: Run, trial: str | None = None) -> Shipment:
    """The recommended prompt, or the one with this trial number or name."""
    result = run.result
    wanted = None if trial is None else " ".join(trial.split()).casefold()
    if not result.prompts or wanted is None or wanted == BASE:
        if row := result.base if wanted else result.shipped:
            return _shipment(run, row)
        raise BadInput(f"The run in {run.folder} stopped before it had any prompt. Run the sweep again.")
    for row in result.prompts:
        # Digits are always a trial's number, though the base demos are named "0".
        if wanted in ((str(row.trial),) if wanted.isdigit() else (row.name.casefold(), row.label.casefold())):
            return _shipment(run, row)
    known = (row.label if row.trial is None else f"{row.trial} ({row.label})" for row in result.prompts)
    raise BadInput(f"The run has no trial {trial!r}. Give a number, a name or `{BASE}`. It has: {'; '.join(known)}.")


def _as_sent(program: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """The saved program with the settings that were really sent, as a model may have refused some."""
    program = deepcopy(program)
    ours = program["metadata"]["stepdial"]
    if "options" in ours:
        config = ours["predictors"]["predict"]["config"]
        config.update({name: request.get(name) for name in ("stop", "temperature") if name in config})
        if "thinking" in request and "reasoning_effort" in config.keys() - request.keys():
            config["thinking"], _ = request["thinking"], config.pop("reasoning_effort")
        if "max_tokens" in config:
            config["max_tokens"] = next(filter(None, map(request.get, LIMITS)), config["max_tokens"])
    return program
