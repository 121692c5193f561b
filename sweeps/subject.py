"""What a sweep needs from the thing it tunes, be that a task from the command line or a user's DSPy program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import dspy
from dspy.lm15 import Request

from stepdial.demos import Demo
from stepdial.models.model import Model
from stepdial.tasks import Question, Splits

if TYPE_CHECKING:
    from sweeps.models import Models
    from sweeps.watcher import Watcher


@dataclass(frozen=True)
class Grade:
    """`answer` is None when the reply could not be read.

    `steering` is the score that the search acts on. It differs from `score` only when a run is re-graded with
    another reader: the search must then take its old path, or it would buy new replies.
    `shown` and `cut_off` stand in for the last reply and for any call's reaching its limit, where those would mislead.
    """

    answer: str | None
    score: float
    steering: float
    reasoning: str
    shown: str | None = None
    cut_off: bool | None = None


class Subject(Protocol):
    name: str
    dataset: str | None
    kind: str
    auto_cot: bool
    inputs: Sequence[str]
    splits: Splits
    notes: Sequence[str]
    references: Sequence[str]
    calls_per_question: int
    reader: str
    steering_reader: str
    brings_own_decoding: bool

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:
        """Put the reply store and the budget in front of any other models that the program calls."""

    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed or extended, by the name that a user knows it under."""

    def base_demos(self, models: Models, watcher: Watcher) -> tuple[Demo, ...]:
        """The demos at length 0, bought from a model if none came with the questions."""

    def draft(self, question: Question, model: Model, config: Mapping[str, Any]) -> Demo | None:
        """A demo with the model's own reasoning, if that reaches the right answer."""

    def program(self, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module: ...

    def reference(self, name: str, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module: ...

    def ask(self, program: dspy.Module, question: Question) -> dspy.Prediction: ...

    def request_for(self, preview: Request, question: Question) -> Request | None:
        """The one request that `ask` would send, if it can be told without running the program."""

    def grade(self, question: Question, prediction: dspy.Prediction | None, reply: str) -> Grade:
        """`prediction` is None when the program's adapter could not parse the reply."""

    def rehearse(self, program: dspy.Module) -> None:
        """Call the tuned predictor with placeholders for its inputs, so that its request can be previewed."""
