"""Opening the prompt to test from a run folder or a prompt folder, as its files are now."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from programs.prompt_file.program import PromptFileProgram, prompt_file_in
from programs.prompt_folder import ABOUT, HOLDOUT, is_a_runs_prompt
from programs.slots import last_text, pieces
from programs.transcript import transcript
from stepdial.answers import KINDS, Kind
from stepdial.errors import BadInput
from stepdial.files import DAMAGE, inside
from stepdial.tasks import Question
from stepdial.tasks.wording import listed
from sweeps.runs.files import Run, is_optima_folder, read_json, reading
from sweeps.runs.holdout_record import HoldoutRecord, file_digest, held_out_rows, question_in
from sweeps.runs.shipping import shipment

REQUEST = "messages.json"


@dataclass(frozen=True)
class ShippedPrompt:
    """A prompt to test. `questions` are the held-out ones, whose text only a run folder has.

    `prompt_file` sends the user's own file, if the run began with one. `request` is then that file, not filled in.
    """

    folder: Path
    record: HoldoutRecord
    request: dict[str, Any]
    questions: tuple[Question, ...]
    prompt_file: PromptFileProgram | None = None

    @property
    def sent_file(self) -> str:
        return self.prompt_file.file_name if self.prompt_file else REQUEST

    @property
    def new_model(self) -> str | None:
        """The model that the file names, if that has been changed since it was measured."""
        if own := self.prompt_file:
            return None if own.file.model in (own.original.model, self.record.served_as) else own.file.model
        named = self.request.get("model")
        return named if self.record.served_as not in (None, named) else None

    @property
    def kind(self) -> Kind:
        return cast(Kind, self.record.kind)

    def notes(self) -> Iterator[str]:
        files = {name: inside(self.folder, name) for name in self.record.files if Path(name).name == name != ".."}
        present = {name: file_digest(file.read_bytes()) for name, file in files.items() if file.is_file()}
        edited = [name for name, digest in present.items() if digest != self.record.files[name]]
        if self.sent_file in edited:
            yield f"{self.sent_file} has changed since it was measured. It is tested as it is now."
        elif edited:
            yield f"The changes to {listed(edited)} are not tested, as the test sends {self.sent_file}."


def open_shipped(path: Path) -> ShippedPrompt:
    path = path.expanduser()
    if is_a_runs_prompt(path) and not (path / HOLDOUT).exists():
        path = path.resolve().parent
    folder, record, questions = path, None, tuple[Question, ...]()
    if (path / "result.json").exists() or is_optima_folder(path):
        run = Run(path)
        folder, shipped = inside(path, "prompt"), shipment(run)
        if (path / "answers.jsonl").exists() or not (folder / HOLDOUT).exists():
            with reading(run):
                record = shipped.holdout_record()
                questions = tuple(question_in(rows[0]) for rows in held_out_rows(run, shipped.row.name).values())
    elif not (path / ABOUT).is_file():
        raise BadInput(f"{path} is neither a run folder nor a prompt folder. Name one that `stepdial sweep` wrote.")
    try:
        record = record or _record_in(folder)
        if record.kind not in KINDS:
            raise BadInput(
                f"{path} holds a DSPy program, whose metric is code that `stepdial test` cannot run. Load it with "
                "programs.load(folder, into=program) and score it with dspy.Evaluate, or compile it again with "
                "StepSweep(..., fresh=True)."
            )
        if record.prompt_file and (own := prompt_file_in(_json_in(folder / "program.json"), folder)):
            return ShippedPrompt(folder, record, {"messages": own.file.messages}, questions, own)
        request = _json_in(folder / REQUEST)
        transcript(request)
        pieces(last_text(request), ["question"])
        return ShippedPrompt(folder, record, request, questions)
    except BadInput:
        raise
    except FileNotFoundError as error:
        raise BadInput(f"{error.filename} is missing. `stepdial export` writes it, in its default formats.") from None
    except DAMAGE as error:
        raise BadInput(f"The prompt's files in {folder} are damaged. Export the prompt again.") from error


def _record_in(folder: Path) -> HoldoutRecord:
    """The folder's `holdout.json`. `programs.export` writes none, and its prompt has no scores and no address."""
    if (folder / HOLDOUT).exists():
        return HoldoutRecord.model_validate(read_json(folder / HOLDOUT))
    state, date = _json_in(folder / "program.json"), _json_in(folder / ABOUT)["date"]
    if own := prompt_file_in(state):
        return HoldoutRecord(date=date, kind=own.kind, prompt_file=own.file_name)
    options = state["metadata"]["stepdial"].get("options", {"kind": "metric"})
    return HoldoutRecord(date=date, kind=options["kind"], labels=options.get("labels", []))


def _json_in(file: Path) -> Any:
    return json.loads(inside(file.parent, file.name).read_bytes())
