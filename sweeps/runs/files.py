"""Reading a finished run folder. Reports, exports and `stepdial ask` need nothing else."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from stepdial.errors import BadInput, StepdialError, StorageError
from stepdial.files import OutputFolder, inside
from sweeps.runs.paper_result import PaperResult
from sweeps.runs.result import Result, Row

if TYPE_CHECKING:
    import pandas

FORMAT = 1
_ANSWER_FIELDS = {"phase", "prompt", "question_id", "question", "gold", "outcome", "score", "answer", "reply"}
_PROMPT_FIELDS = {"name", "demos", "request", "program"}
_Typed = TypeVar("_Typed", bound=Row)


def check_format(content: dict[str, Any], file: Path) -> None:
    if content["format"] > FORMAT:
        raise BadInput(f"{file} has format {content['format']}, from a newer stepdial. Upgrade to open it.")


class Run:
    """The result of a sweep, read from its folder.

    `data` is `result.json` as a dict, and `result` the same as typed data. The tables are pandas frames.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.data = _result(self.folder)
        if "experiment" in self.data:
            raise not_one_sweep(self.folder)
        _ = self.result  # A damaged file is refused at once.

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary}>"

    @cached_property
    def result(self) -> Result:
        return _typed(Result, self.data, self.folder)

    @property
    def verdict(self) -> str:
        """One of "better", "no_detectable_gain", "worse" and "incomplete"."""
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
    def effects(self) -> pandas.DataFrame:
        """The change in accuracy for each step that a strategy added."""
        return _frame([effect.as_data() for effect in self.result.strategy_effects])

    @cached_property
    def answers(self) -> pandas.DataFrame:
        """One row a graded reply."""
        return _frame(list(answer_rows(self)))

    def _lines(self, name: str) -> Iterator[dict[str, Any]]:
        path = inside(self.folder, name)
        try:
            with path.open(encoding="utf-8", newline="\n") as file:
                yield from map(json.loads, file)
        except (OSError, ValueError) as error:
            raise _damaged(path) from error


def answer_rows(run: Run) -> Iterator[dict[str, Any]]:
    """Raises after the last row if the file has fewer replies to some prompt than `result.json` counts."""
    missing: Counter[tuple[str, str]] = Counter()
    for prompt in run.result.prompts:
        for phase, measures in (("search", prompt), ("holdout", prompt.holdout)):
            missing[phase, prompt.name] = measures.replies + measures.failed if measures else 0
    for row in _whole_rows(run, "answers.jsonl", _ANSWER_FIELDS):
        missing[str(row["phase"]), str(row["prompt"])] -= 1
        yield row
    if count := (+missing).total():
        raise _damaged(run.folder / "answers.jsonl", f"it lacks {count:,} of the replies that result.json counts")


def saved_prompts(run: Run) -> dict[str, dict[str, Any]]:
    """Each measured prompt's request, DSPy state and demos, by its name."""
    saved = {str(prompt["name"]): prompt for prompt in _whole_rows(run, "prompts.jsonl", _PROMPT_FIELDS)}
    if missing := [row.name for row in run.result.prompts if row.name not in saved]:
        raise _damaged(run.folder / "prompts.jsonl", f'it lacks the prompt "{missing[0]}"')
    return saved


def check_answers(run: Run) -> None:
    """A folder may be passed on without its answers, but not with some of them."""
    if (run.folder / "answers.jsonl").exists():
        for _ in answer_rows(run):
            pass


@contextmanager
def reading(run: Run) -> Iterator[None]:
    """A folder may have been edited or cut short. That gets one message, whichever field it hits."""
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


def _whole_rows(run: Run, name: str, fields: set[str]) -> Iterator[dict[str, Any]]:
    for number, row in enumerate(run._lines(name), 1):
        if not isinstance(row, dict) or not fields <= row.keys():
            raise _damaged(run.folder / name, f"line {number:,} lacks a field")
        yield row


def is_paper_folder(folder: Path) -> bool:
    with suppress(StepdialError):
        return "experiment" in _result(folder)
    return False


def paper_result(folder: Path) -> PaperResult:
    if "experiment" not in (result := _result(folder)):
        raise BadInput(f"{folder} holds one sweep. Name a folder that `stepdial paper` wrote.")
    paper = _typed(PaperResult, result, folder)
    for cell in paper.runs:
        inside(folder, Path("prompts", f"{cell.name}.jsonl"))
    return paper


def not_one_sweep(folder: Path) -> BadInput:
    runs = folder / "runs"
    opening = f"{folder} was written by `stepdial paper`, and this needs one sweep."
    if sweeps := sorted(file.parent for file in runs.glob("*/result.json")):
        return BadInput(f"{opening} Name a folder under {runs}, such as {sweeps[0]}.")
    return BadInput(f"{opening} Its sweeps go in folders under {runs}, but none has a result there.")


def _result(folder: Path) -> dict[str, Any]:
    file = inside(folder, "result.json")
    if not file.is_file():
        raise BadInput(f"{folder} has no result.json. Name a folder that `stepdial sweep` wrote.")
    try:
        result: dict[str, Any] = json.loads(file.read_text(encoding="utf-8"))
        check_format(result, file)
    except BadInput:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(file) from error
    return result


def _typed(model: type[_Typed], data: dict[str, Any], folder: Path) -> _Typed:
    try:
        # As JSON, since strict validation takes a list for a tuple only there.
        return model.model_validate_json(json.dumps(data), strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"] if part not in ("tested", "untested"))
        problem = "is missing" if fault["type"] == "missing" else "has a wrong value"
        raise _damaged(
            folder / "result.json", f"`{place}` {problem}" if place else fault["msg"].removeprefix("Value error, ")
        ) from None


def _damaged(file: Path, how: str = "") -> StorageError:
    state = f"is damaged: {how}" if how else "is missing or damaged"
    return StorageError(f"{file} {state}. Run the command that made it again: it is rebuilt at no cost.")


def _frame(rows: list[dict[str, Any]]) -> pandas.DataFrame:
    import pandas

    return pandas.json_normalize(rows, sep="_")
