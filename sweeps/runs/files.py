"""Reading a finished run folder. Reports, exports and `stepdial ask` need nothing else."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepdial.errors import BadInput, StepdialError, StorageError
from sweeps.runs.result import Result

if TYPE_CHECKING:
    import pandas

FORMAT = 1


def check_format(content: dict[str, Any], file: Path) -> None:
    if content["format"] > FORMAT:
        raise BadInput(f"{file} has format {content['format']}, from a newer stepdial. Upgrade to open it.")


class Run:
    """The result of a sweep, read from its folder. `data` is `result.json`; the tables are pandas frames."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.data = _result(self.folder)
        if "experiment" in self.data:
            raise not_one_sweep(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary}>"

    @cached_property
    def result(self) -> Result:
        """`data`, typed."""
        return Result.model_validate(self.data)

    @property
    def verdict(self) -> str:
        """One of "better", "no_detectable_gain", "worse" and "incomplete"."""
        return str(self.data["verdict"])

    @property
    def summary(self) -> str:
        return str(self.data["summary"])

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
        return _frame(self.data["strategy_effects"])

    @cached_property
    def answers(self) -> pandas.DataFrame:
        """One row a graded reply."""
        return _frame(list(self._lines("answers.jsonl")))

    def _lines(self, name: str) -> Iterator[dict[str, Any]]:
        try:
            with (self.folder / name).open(encoding="utf-8", newline="\n") as file:
                yield from map(json.loads, file)
        except (OSError, ValueError) as error:
            raise _damaged(self.folder / name) from error


def answer_rows(run: Run) -> Iterator[dict[str, Any]]:
    return run._lines("answers.jsonl")


def saved_prompts(run: Run) -> dict[str, dict[str, Any]]:
    """Each measured prompt's request, DSPy state and demos, by its name."""
    return {prompt["name"]: prompt for prompt in run._lines("prompts.jsonl")}


def is_paper_folder(folder: Path) -> bool:
    with suppress(StepdialError):
        return "experiment" in _result(folder)
    return False


def paper_result(folder: Path) -> dict[str, Any]:
    if "experiment" not in (result := _result(folder)):
        raise BadInput(f"{folder} holds one sweep. Name a folder that `stepdial paper` wrote.")
    return result


def not_one_sweep(folder: Path) -> BadInput:
    runs = folder / "runs"
    opening = f"{folder} was written by `stepdial paper`, and this needs one sweep."
    if sweeps := sorted(file.parent for file in runs.glob("*/result.json")):
        return BadInput(f"{opening} Name a folder under {runs}, such as {sweeps[0]}.")
    return BadInput(f"{opening} Its sweeps go in folders under {runs}, but none has a result there.")


def _result(folder: Path) -> dict[str, Any]:
    file = folder / "result.json"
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


def _damaged(file: Path) -> StorageError:
    return StorageError(f"{file} is missing or damaged. Run the same sweep again: it is rebuilt at no cost.")


def _frame(rows: list[dict[str, Any]]) -> pandas.DataFrame:
    import pandas

    return pandas.json_normalize(rows, sep="_")
