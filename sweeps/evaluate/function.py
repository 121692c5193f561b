"""`--scorer file.py:function`: the user's own metric, on the rows of a sheet."""

import inspect
import re
import runpy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dspy

from stepdial.errors import BadInput, StepdialError
from stepdial.tasks import Question
from stepdial.tasks.wording import listed, quoted
from sweeps.evaluate.metric import CheckedMetric
from sweeps.evaluate.scorer import FreeTextScorer, Grade, JudgeCall, Scorer
from sweeps.models import Models
from sweeps.space.template import Output

_STAND_IN = "1"
_LACKS_A_CELL = re.compile(r"'Example' object has no attribute|^'answer'$")
_FOR_THE_BASELINES = " With --no-labels, it has the baseline's answer only if the function itself reads example.answer."


class FunctionScorer(FreeTextScorer):
    """Scores the sheet's `rows` with a function. Its name has no folder, so a run is the same from anywhere."""

    measure = "score"

    def __init__(self, file: Path, function: str, reading: Scorer, rows: Sequence[Question]) -> None:
        super().__init__(f"{file.name}:{function}", reading)
        loaded = _loaded(file, function)
        try:
            self._metric = CheckedMetric(loaded)
        except BadInput as error:
            raise BadInput(f"--scorer {file}:{function}: {error}") from error
        self._rows, self.needs_gold = {row.id: row for row in rows}, _reads_the_answer(loaded, file)

    def attach(self, models: Models) -> Sequence[JudgeCall]:
        """Try the function on a right and a wrong answer, so that one that cannot work is refused at no cost."""
        self._metric.attach(models)
        calls, row = self._metric.calls, next(iter(self._rows.values()))
        answer = row.answer or _STAND_IN
        sample = replace(row, answer=answer) if self.needs_gold else row
        with calls.rehearsed() as if_right:
            try:
                self._score(sample, answer, answer, Output(answer))
            except BadInput as error:
                # A stand-in for the gold, or for a judge's reply, may be all that is wrong.
                if (row.answer or _LACKS_A_CELL.search(str(error.__cause__))) and not if_right:
                    raise
        with calls.rehearsed() as if_wrong, suppress(BadInput):
            self._score(sample, answer + _STAND_IN, "", Output(""))
        if calls.escaping:
            raise BadInput(
                f"{self.name} calls {calls.escaping} in a way that would escape the caps and the reply store. "
                "Ask it through a predictor, such as dspy.Predict, with no adapter of its own."
            )
        return max(if_right, if_wrong, key=len)

    def read(self, question: Question, output: Output) -> Grade:
        read = super().read(question, output)
        if question.answer or self.needs_gold:
            return read
        return replace(read, answer=self._reading.free_text(question, output))

    def grade(self, question: Question, output: Output) -> Grade:
        if (row := self._rows.get(question.id)) is None:
            # A demo's question has no row for the function to read.
            return self._reading.grade(question, output)
        read = self.read(question, output)
        if read.answer is None:
            return read
        reasoning = str(getattr(output.prediction, "reasoning", None) or "")
        score = self._score(replace(row, answer=question.answer), read.answer, reasoning, output)
        return replace(read, score=score)

    def _score(self, row: Question, answer: str, reasoning: str, output: Output) -> float:
        example = dspy.Example({"question": row.text, **row.fields, "answer": row.answer})
        example = (example if row.answer else example.without("answer")).with_inputs("question")
        prediction = dspy.Prediction(answer=answer, reasoning=reasoning, reply=output.reply)
        try:
            return self._metric(example, prediction, output.trace)
        except BadInput as error:
            raise BadInput(f"{self.name}: {error}") from error
        except StepdialError:
            raise
        except Exception as error:
            raise BadInput(
                f"{self.name} raised {type(error).__name__}: {error}, on the answer {quoted(answer)} to "
                f"{quoted(row.text)}. The example has {listed(list(example.keys()), 12)}."
                f"{_FOR_THE_BASELINES * (not row.answer)} The prediction has "
                "answer, reasoning and reply. Fix it and run the same command: no reply is bought twice."
            ) from error


def _loaded(file: Path, function: str) -> Callable[..., Any]:
    if not file.is_file():
        raise BadInput(f"--scorer names {file}, and there is no such file.")
    try:
        names = runpy.run_path(str(file))
    except (Exception, SystemExit) as error:
        raise BadInput(f"--scorer: running {file} raised {type(error).__name__}: {error}. Fix that first.") from error
    if not callable(names.get(function)):
        own = [name for name, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        raise BadInput(f"--scorer: {file} has no function named {function}. It defines {listed(own) or 'none'}.")
    return names[function]


def _reads_the_answer(metric: Callable[..., Any], file: Path) -> bool:
    """Whether its source takes the answer of its first argument. A trial run could miss that, or end before it."""
    function = inspect.unwrap(getattr(metric, "forward", metric))
    try:
        source = inspect.getsource(function)
    except (OSError, TypeError):
        source = file.read_text(encoding="utf-8", errors="replace")
    example = next(iter(inspect.signature(function).parameters), "example")
    return bool(re.search(rf"""\b{example}(?:\.answer\b|(?:\[|\.get\()["']answer["'])""", source))
