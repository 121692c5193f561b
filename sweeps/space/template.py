"""A template turns the parts that a candidate's dials give into the DSPy program that is scored and exported."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dspy

from stepdial.demos import Demo
from stepdial.models.model import Model
from stepdial.tasks import Question
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Parts

# DSPy's record of a program's run: each predictor with its inputs and outputs.
Trace = list[tuple[dspy.Predict, dict[str, Any], Any]]


class Template(ABC):
    # The names that can be pasted into an exported request.
    inputs: Sequence[str]
    references: Sequence[str]
    calls_per_question = 1
    # Whether the program has its own token limit, temperature and models.
    is_users_own = False
    # What the user runs today, where that is not the base demos.
    baseline = Candidate()
    baseline_title: str | None = None
    # Whether a sweep stops if no demos can be drafted. Otherwise the hints are still swept.
    needs_drafts = True

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed, by the name that a user knows it under."""

    @abstractmethod
    def program(self, parts: Parts, model: Model) -> dspy.Module: ...

    @abstractmethod
    def run(self, program: dspy.Module, question: Question) -> dspy.Prediction: ...

    @abstractmethod
    def rehearse(self, program: dspy.Module) -> None:
        """Call the tuned predictor with placeholders for its inputs, so that its request can be previewed."""

    @abstractmethod
    def drafter(self, model: Model, config: Mapping[str, Any]) -> dspy.Module:
        """A program with no demos, whose reasoning can become one."""

    @abstractmethod
    def demo_from(self, question: Question, program: dspy.Module, trace: Trace, reply: str) -> Demo | None:
        """The demo in a run of a `drafter`, if it has a usable one."""

    def question_of(self, demo: Demo) -> Question | None:
        """The question that the whole program can be run on to draft this demo again, if there is one."""
        return Question(demo.question, demo.answer)

    def beyond_the_request(self, parts: Parts) -> str:
        """A digest of what else sets a program apart, where the tuned predictor's request does not tell it all."""
        return ""

    def fixed_tokens(self, model: Model) -> float:
        """The size of a request with no demos, where that may be far more than a line of instruction."""
        return 0.0

    def notes_on(self, model: Model) -> Iterable[str]:
        """Where this model cannot take the prompt as it is."""
        return ()

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:  # noqa: B027
        """Put the reply store and the caps in front of any other models that the program calls."""
