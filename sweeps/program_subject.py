"""A user's own DSPy program, examples and metric as the subject of a sweep."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dspy

from programs.references import ZERO_SHOT_COT
from programs.rehearsal import rehearse
from programs.saving import program_state
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.model import Model
from stepdial.tasks import Question
from strategies.binding import DemoFields, find_predictor
from sweeps.drafting import demo_from_reply, finished_reply
from sweeps.examples import Examples
from sweeps.subject import Grade

Metric = Callable[..., Any]


class ProgramSubject:
    kind = "metric"
    reader = steering_reader = "metric"
    references: Sequence[str] = (ZERO_SHOT_COT,)
    brings_own_decoding = True

    def __init__(
        self,
        student: dspy.Module,
        metric: Metric,
        trainset: Sequence[dspy.Example],
        valset: Sequence[dspy.Example] | None,
        *,
        predictor: str | None,
        reasoning_field: str | None,
        seed: int,
    ) -> None:
        self.name = type(student).__name__
        self._metric, self._which = metric, (predictor, reasoning_field)
        self._student = student.deepcopy()
        target, self._fields = find_predictor(self._student, *self._which)
        self.own_lm: dspy.LM | None = target.lm
        self._examples = Examples(self.name, target.demos, self._fields, trainset, valset, seed)
        self.splits = self._examples.splits
        self.notes: Sequence[str] = [*self._examples.notes, *_make_reasoning_plain(target, self._fields)]
        self.calls_per_question = len(_all_predictors(self._student))
        self._other_lms: dict[int, dspy.LM] = {}

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:
        target, _ = find_predictor(self._student, *self._which)
        for place, predictor in enumerate(_all_predictors(self._student)):
            if predictor.lm is not None and predictor is not target:
                self._other_lms[place] = open_model(predictor.lm).lm

    def identity(self) -> dict[str, Any]:
        state = {name: value for name, value in program_state(self._student).items() if name != "metadata"}
        questions = (*self.splits.to_draft, *self.splits.search_order)
        return {
            "program": digest([state, self._which, type(dspy.settings.adapter).__name__]),
            "examples": digest([(question.text, question.answer) for question in questions]),
            "metric": getattr(self._metric, "__qualname__", type(self._metric).__name__),
        }

    def draft(self, question: Question, model: Model, config: Mapping[str, Any]) -> Demo | None:
        """As BootstrapFewShot does: run the whole program, and keep what the predictor did if the metric is met."""
        program, predictions = self.program((), model, config), []
        target, _ = find_predictor(program, *self._which)
        # Demos with no reasoning would teach the model to give none.
        target.demos = []
        with dspy.context(trace=[]):
            finished = finished_reply(lambda: predictions.append(self.ask(program, question)))
            trace = list(dspy.settings.trace)
        turns = [(inputs, outputs) for predictor, inputs, outputs in trace if predictor is target]
        if not (finished and turns) or self._score(question, predictions[0]) < 1:
            return None
        example = {
            name: value for name, value in {**turns[0][0], **turns[0][1]}.items() if name in target.signature.fields
        }
        read = self._fields.read(example)
        demo = demo_from_reply(Question(read.question, read.answer), str(example[self._fields.reasoning]))
        if demo:
            self._examples.remember(demo, example)
        return demo

    def program(self, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module:
        program = self.tuned(demos, config)
        for place, predictor in enumerate(_all_predictors(program)):
            predictor.lm = self._other_lms.get(place)
        return program

    def reference(self, name: str, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module:
        program = self.program(demos, model, config)
        target, _ = find_predictor(program, *self._which)
        target.demos = []
        return program

    def tuned(self, demos: Sequence[Demo], config: Mapping[str, Any]) -> dspy.Module:
        """The user's program with these demos, and with its own models."""
        program = self._student.deepcopy()
        target, _ = find_predictor(program, *self._which)
        target.demos = self._examples.as_demos(demos)
        target.update_config(**config)
        return program

    def ask(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        return program(**self._examples.behind(question).inputs())

    def grade(self, question: Question, prediction: dspy.Prediction | None, reply: str) -> Grade:
        if prediction is None:
            return Grade(None, 0.0, 0.0, reply)
        score = self._score(question, prediction)
        outputs = dict(prediction.items()) if isinstance(prediction, dspy.Example) else {"output": prediction}
        reasoning = str(outputs.pop(self._fields.reasoning, None) or reply)
        return Grade("; ".join(map(str, outputs.values())), score, score, reasoning)

    def rehearse(self, program: dspy.Module) -> None:
        rehearse(program, *self._which)

    def _score(self, question: Question, prediction: dspy.Prediction) -> float:
        returned = self._metric(self._examples.behind(question), prediction)
        try:
            score = float(returned)
        except (TypeError, ValueError):
            score = math.nan
        if not 0 <= score <= 1:
            raise BadInput(f"The metric must return a bool or a number from 0 to 1, not {returned!r:.60}.")
        return score


def _all_predictors(program: dspy.Module) -> list[dspy.Predict]:
    """Unlike `predictors()`, this includes those of compiled parts, which also make calls."""
    return [predictor for _, predictor in program.named_sub_modules(type_=dspy.Predict)]


def _make_reasoning_plain(predictor: dspy.Predict, fields: DemoFields) -> list[str]:
    """DSPy asks for a `dspy.Reasoning` field as "a short plan", and on a reasoning model drops it, demos and all."""
    if predictor.signature.output_fields[fields.reasoning].annotation is not dspy.Reasoning:
        return []
    predictor.signature = predictor.signature.with_updated_fields(fields.reasoning, type_=str, desc="${reasoning}")
    return [
        f"The {fields.reasoning!r} field was made a plain string at every length, so that the demos' reasoning reaches "
        "the model. To load the saved state as measured, build ChainOfThought with rationale_field_type=str."
    ]
