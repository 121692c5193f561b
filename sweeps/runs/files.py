"""Reading a finished run folder. Reports, exports and `stepdial ask` need nothing else."""

from __future__ import annotations

import json
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from stepdial.errors import BadInput, StepdialError, StorageError
from stepdial.files import DAMAGE, OutputFolder, inside
from stepdial.migration import upgrade
from sweeps.runs.optima_record import OPTIMA_FILE, OptimaRecord
from sweeps.runs.paper_result import PaperResult
from sweeps.runs.result import Result, Row

if TYPE_CHECKING:
    import pandas

FORMAT = 1
AnswerRow = dict[str, Any]
_ANSWER_FIELDS = {"phase", "prompt", "question_id", "question", "gold", "outcome", "score", "answer", "reply"}
_PROMPT_FIELDS = {"name", "demos", "request", "program"}
_Typed = TypeVar("_Typed", bound=Row)


def check_format(content: dict[str, Any], file: Path) -> None:
    if content["format"] > FORMAT:
        raise BadInput(f"{file} has format {content['format']}, from a newer stepdial. Upgrade to open it.")


def read_json(file: Path) -> dict[str, Any]:
    """A JSON file of ours that states its format. An older form is migrated, and a newer one refused."""
    content: dict[str, Any] = json.loads(inside(file.parent, file.name).read_bytes())
    check_format(content, file)
    upgrade(file.name, content)
    return content


class Run:
    """The result of a sweep, read from its folder.

    `data` is `result.json` as a dict, and `result` the same as typed data. The tables are pandas frames.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.data = _result(self.folder)
        if "experiment" in self.data:
            raise not_one_sweep(self.folder)
        self.result = _typed(Result, self.data, self.folder / "result.json")

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary}>"

    @property
    def verdict(self) -> str:
        """One of "better", "cheaper", "no_detectable_gain", "worse" and "incomplete"."""
        return self.result.verdict

    @property
    def summary(self) -> str:
        return self.result.summary

    @cached_property
    def curve(self) -> pandas.DataFrame:
        """One row a length, at the default mix."""
        return _frame(self.data["curve"])

    @cached_property
    def prompts(self) -> pandas.DataFrame:
        """One row for each prompt measured: lengths, mixes and references."""
        return _frame(self.data["prompts"])

    @cached_property
    def answers(self) -> pandas.DataFrame:
        """One row a graded reply."""
        return _frame(list(answer_rows(self)))


def answer_rows(run: Run) -> Iterator[AnswerRow]:
    """The rows of `answers.jsonl`. Raises after the last if some prompt has fewer than `result.json` counts."""
    missing: Counter[tuple[str, str]] = Counter()
    for prompt in run.result.prompts:
        for phase, measures in (("search", prompt), ("holdout", prompt.holdout)):
            missing[phase, prompt.name] = measures.replies + measures.failed if measures else 0
    for row in _rows(run, "answers.jsonl", _ANSWER_FIELDS):
        missing[str(row["phase"]), str(row["prompt"])] -= 1
        yield row
    if count := (+missing).total():
        raise _damaged(run.folder / "answers.jsonl", f"it lacks {count:,} of the replies that result.json counts")


def scored_held_out(run: Run) -> dict[str, dict[str, list[AnswerRow]]]:
    """The held-out replies that have a score, by the prompt's name and then by the question's id."""
    found: dict[str, dict[str, list[AnswerRow]]] = defaultdict(dict)
    for row in answer_rows(run):
        if row["phase"] == "holdout" and row["score"] is not None:
            found[row["prompt"]].setdefault(row["question_id"], []).append(row)
    return found


def saved_prompts(run: Run) -> dict[str, dict[str, Any]]:
    """Each measured prompt's request, DSPy state and demos, by its name."""
    saved = {str(prompt["name"]): prompt for prompt in _rows(run, "prompts.jsonl", _PROMPT_FIELDS)}
    if missing := [row.name for row in run.result.prompts if row.name not in saved]:
        raise _damaged(run.folder / "prompts.jsonl", f'it lacks the prompt "{missing[0]}"')
    return saved


def check_answers(run: Run) -> None:
    """Refuse a damaged `answers.jsonl`. A folder may be passed on with no answers, but not with some of them."""
    if (run.folder / "answers.jsonl").exists():
        for _ in answer_rows(run):
            pass


@contextmanager
def reading(run: Run) -> Iterator[None]:
    """Turn a missing or misshapen field of the run's files into one message."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise StorageError(
            f"The files in {run.folder} are damaged. Run the same sweep again: they are rebuilt at no cost."
        ) from error


def kept_files(folder: Path) -> list[str]:
    """A sentence for each file that a run would have written, had the user not edited it or put their own there."""
    place = shlex.quote(str(folder))
    prompt, report = f"`stepdial export {place}` writes the prompt", f"`stepdial report {place} --force` replaces it"
    return [
        f"{folder / name} has your changes, so it was kept and may not match this result. "
        f"{prompt if name.startswith('prompt/') else report}."
        for name in OutputFolder(folder).edited()
        if not name.startswith("tables/")
    ]


def _rows(run: Run, name: str, fields: set[str]) -> Iterator[dict[str, Any]]:
    path = inside(run.folder, name)
    try:
        with path.open(encoding="utf-8", newline="\n") as file:
            for number, row in enumerate(map(json.loads, file), 1):
                if not isinstance(row, dict) or not fields <= row.keys():
                    raise _damaged(path, f"line {number:,} lacks a field")
                yield row
    except (OSError, ValueError) as error:
        raise _damaged(path) from error


def is_paper_folder(folder: Path) -> bool:
    with suppress(StepdialError):
        return "experiment" in _result(folder)
    return False


def paper_result(folder: Path) -> PaperResult:
    if "experiment" not in (result := _result(folder)):
        raise BadInput(f"{folder} holds one sweep. Name a folder that `stepdial paper` wrote.")
    paper = _typed(PaperResult, result, folder / "result.json")
    for cell in paper.runs:
        inside(folder, Path("prompts", f"{cell.name}.jsonl"))
    return paper


def is_optima_folder(folder: Path) -> bool:
    """Whether a sweep of several sources wrote the folder."""
    return os.path.isfile(folder / OPTIMA_FILE)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def optima_record(folder: Path) -> OptimaRecord:
    record = _typed(OptimaRecord, _data(folder / OPTIMA_FILE), folder / OPTIMA_FILE)
    for source in record.sources:
        inside(folder, source.folder)
    return record


def not_one_sweep(folder: Path) -> BadInput:
    runs, what = folder / "runs", "was written by `stepdial paper`"
    if is_optima_folder(folder):
        runs, what = folder, "holds the runs of several sources"
    opening = f"{folder} {what}, and this needs one sweep."
    if sweeps := sorted(file.parent for file in runs.glob("*/result.json")):
        return BadInput(f"{opening} Name a folder under {runs}, such as {sweeps[0]}.")
    return BadInput(f"{opening} Its sweeps go in folders under {runs}, but none has a result there.")


def _result(folder: Path) -> dict[str, Any]:
    file = inside(folder, "result.json")
    if file.is_file():
        return _data(file)
    if is_optima_folder(folder):
        raise not_one_sweep(folder)
    raise BadInput(f"{folder} has no result.json. Name a folder that `stepdial sweep` wrote.")


def _data(file: Path) -> dict[str, Any]:
    try:
        return read_json(file)
    except BadInput:
        raise
    except DAMAGE as error:
        raise _damaged(file) from error


def _typed(model: type[_Typed], data: dict[str, Any], file: Path) -> _Typed:
    try:
        # As JSON, since strict validation takes a list for a tuple only there.
        return model.model_validate_json(json.dumps(data), strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"] if part not in ("tested", "untested"))
        problem = "is missing" if fault["type"] == "missing" else "has a wrong value"
        raise _damaged(file, f"`{place}` {problem}" if place else fault["msg"].removeprefix("Value error, ")) from None


def _damaged(file: Path, how: str = "") -> StorageError:
    state = f"is damaged: {how}" if how else "is missing or damaged"
    return StorageError(f"{file} {state}. Run the command that made it again: it is rebuilt at no cost.")


def _frame(rows: list[dict[str, Any]]) -> pandas.DataFrame:
    import pandas

    return pandas.json_normalize(rows, sep="_")
