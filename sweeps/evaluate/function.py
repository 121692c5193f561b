"""`--scorer file.py:function`: the user's own metric, on the rows of a sheet."""

import runpy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import dspy

from stepdial.errors import BadInput, StepdialError
from stepdial.tasks import Question
from stepdial.tasks.wording import listed, quoted
from sweeps.evaluate.metric import CheckedMetric
from sweeps.evaluate.scorer import FreeTextScorer, Grade, JudgeCall, Scorer
from sweeps.models import Models
from sweeps.space.template import Output

_STAND_IN = "1"


class FunctionScorer(FreeTextScorer):
    """Scores the sheet's `rows` with a function. Its name has no folder, so a run is the same from anywhere."""

    measure = "score"

    def __init__(self, file: Path, function: str, reading: Scorer, rows: Sequence[Question]) -> None:
        super().__init__(f"{file.name}:{function}", reading)
        self._metric, self._rows = _loaded(file, function), {row.id: row for row in rows}

    def attach(self, models: Models) -> Sequence[JudgeCall]:
        """Try the function on a right and a wrong answer, so that one that cannot work is refused at no cost."""
        self._metric.attach(models)
        calls, row = self._metric.calls, next(iter(self._rows.values()))
        sample = replace(row, answer=row.answer or _STAND_IN)
        with calls.rehearsed() as if_right:
            try:
                self._score(sample, sample.answer, sample.answer, Output(sample.answer))
            except BadInput:
                # A stand-in for the gold, or for a judge's reply, may be all that is wrong.
                if row.answer and not if_right:
                    raise
        with calls.rehearsed() as if_wrong, suppress(BadInput):
            self._score(sample, sample.answer + _STAND_IN, "", Output(""))
        if calls.escaping:
            raise BadInput(
                f"{self.name} calls {calls.escaping} in a way that would escape the caps and the reply store. "
                "Ask it through a predictor, such as dspy.Predict, with no adapter of its own."
            )
        return max(if_right, if_wrong, key=len)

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
        example = dspy.Example({"question": row.text, **row.fields, "answer": row.answer}).with_inputs("question")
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
                f"{quoted(row.text)}. The example has {listed(list(example.keys()), 12)}, and the prediction has "
                "answer, reasoning and reply. Fix it and run the same command: no reply is bought twice."
            ) from error


def _loaded(file: Path, function: str) -> CheckedMetric:
    if not file.is_file():
        raise BadInput(f"--scorer names {file}, and there is no such file.")
    try:
        names = runpy.run_path(str(file))
    except (Exception, SystemExit) as error:
        raise BadInput(f"--scorer: running {file} raised {type(error).__name__}: {error}. Fix that first.") from error
    if not callable(names.get(function)):
        own = [name for name, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        raise BadInput(f"--scorer: {file} has no function named {function}. It defines {listed(own) or 'none'}.")
    try:
        return CheckedMetric(names[function])
    except BadInput as error:
        raise BadInput(f"--scorer {file}:{function}: {error}") from error
