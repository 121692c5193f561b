"""Scoring with a user's metric, in any of the shapes that DSPy's optimizers accept."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import dspy

from stepdial.errors import BadInput
from stepdial.tasks import Question
from strategies.binding import DemoFields
from sweeps.evaluate.metric_calls import MetricCalls
from sweeps.evaluate.scorer import Grade, JudgeCall, Scorer
from sweeps.models import Models
from sweeps.space.template import Output

Metric = Callable[..., Any]
# After the example and the prediction: trace, and GEPA's pred_name and pred_trace.
_MOST_EXTRAS = 3
# Where DSPy's own modules put their working, which a program may pass on from any of its predictors.
_WORKING = ("reasoning", "rationale", "trajectory")


class CheckedMetric:
    """Calls a user's metric with the arguments that it takes, and checks that it returns a score."""

    def __init__(self, metric: Metric) -> None:
        if not callable(metric):
            raise BadInput("metric must be a function: metric(example, prediction) -> bool or a number from 0 to 1.")
        self.name: str = getattr(metric, "__qualname__", type(metric).__name__)
        self._metric, self.calls = metric, MetricCalls()
        self._extras = [count for count in range(_MOST_EXTRAS + 1) if _takes(metric, 2 + count)]
        if not self._extras:
            raise BadInput(
                "The metric must take (example, prediction), (example, prediction, trace), or GEPA's five arguments."
            )
        self._takes_trace = list(_signature(metric).parameters)[2:3] == ["trace"]

    def attach(self, models: Models) -> None:
        """Put the reply store and the caps in front of the models that the metric asks."""
        self._metric = self.calls.attach(models, self._metric)

    def __call__(self, example: dspy.Example, prediction: Any, trace: list[Any] | None = None) -> float:
        """Score a prediction. A draft has a `trace`, as in BootstrapFewShot, so that a metric can say pass or fail."""
        least = 1 if trace is not None and self._takes_trace else 0
        count = next((count for count in self._extras if count >= least), 0)
        try:
            with self.calls.routed():
                returned = self._metric(example, prediction, *[trace if least else None, None, None][:count])
        except Exception as error:
            error.add_note(
                f"The metric raised this on {dict(example.inputs())!r:.200}. It was not scored as a wrong answer. "
                "Fix the metric and compile again: the replies so far are stored, and are not bought again."
            )
            raise
        try:
            score = float(returned["score"] if isinstance(returned, Mapping | dspy.Example) else returned)
        except (KeyError, TypeError, ValueError):
            score = math.nan
        if not 0 <= score <= 1:
            raise BadInput(f"The metric must return a bool or a number from 0 to 1, not {returned!r:.60}.")
        return score


class MetricScorer(Scorer):
    """Scores with a metric, which is first rehearsed on `sample`. `example_of` gives a question's example."""

    reader = "metric"
    measure = "score"

    def __init__(
        self,
        metric: CheckedMetric,
        example_of: Callable[[Question], dspy.Example],
        fields: DemoFields,
        sample: Question,
    ) -> None:
        self._metric, self._example_of, self._fields, self._sample = metric, example_of, fields, sample

    def attach(self, models: Models) -> Sequence[JudgeCall]:
        self._metric.attach(models)
        example = self._example_of(self._sample)
        # A wrong answer, as a metric may ask its judge only about those.
        outputs = {name: "?" if isinstance(value, str) else value for name, value in example.labels().items()}
        with self._metric.calls.rehearsed() as foreseen, suppress(Exception):
            self._metric(example, _AnyPrediction(**outputs))
        if escaping := self._metric.calls.escaping:
            self.notes = [
                f"The metric calls {escaping} outside the caps and the reply store. To bring it inside, "
                "ask it through a predictor, such as dspy.Predict, with no adapter of its own."
            ]
        return foreseen

    def grade(self, question: Question, output: Output) -> Grade:
        example, (reply, prediction, trace) = self._example_of(question), output
        if prediction is None:
            return _with_outputs(Grade(None, 0.0, reply), self._fields.answers, {}, example)
        score = self._metric(example, prediction, trace)
        outputs = dict(prediction.items()) if isinstance(prediction, dspy.Example) else {"output": prediction}
        reasoning = str(outputs.pop(self._fields.reasoning, None) or reply)
        grade = Grade("; ".join(map(str, outputs.values())), score, reasoning)
        return _with_outputs(grade, outputs, outputs, example)


def _with_outputs(grade: Grade, names: Iterable[str], outputs: Mapping[str, Any], example: dspy.Example) -> Grade:
    """Add the outputs besides the answer, which is the only output, the one called so, or the one with a label."""
    names = [name for name in names if name not in _WORKING]
    golds = {name: value for name, value in example.labels().items() if name in names}
    guesses = (names, [name for name in names if name == "answer"], list(golds))
    answer = next((guess[0] for guess in guesses if len(guess) == 1), None)
    return grade.with_fields({name: outputs[name] for name in names if name in outputs}, golds, answer)


class _AnyPrediction(dspy.Prediction):
    """A prediction that has whichever outputs a metric reads."""

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name.startswith("_") or name in self else "?"


def _signature(metric: Metric) -> inspect.Signature:
    # A module such as SemanticF1 takes anything in `__call__`.
    if isinstance(metric, dspy.Module):
        return inspect.signature(type(metric).forward.__get__(metric))
    return inspect.signature(metric)


def _takes(metric: Metric, count: int) -> bool:
    try:
        _signature(metric).bind(*[None] * count)
    except TypeError:
        return False
    return True
