"""A template turns the parts that a candidate's dials give into the DSPy program that is scored and exported."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import dspy

from stepdial.demos import Demo
from stepdial.models.model import Model
from stepdial.tasks import Question
from stepdial.text.thinking import without_thinking
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Parts
from sweeps.space.dials.hint import HINTS, STEP_BY_STEP

MOST_STEPS_IN_A_DRAFT = 12
_MARKUP = re.compile(r"\*\*|^#+ +|\\[()\[\]]", re.MULTILINE)


class Output(NamedTuple):
    """What one run of a program gave. `prediction` is None if the reply could not be parsed."""

    reply: str
    prediction: dspy.Prediction | None = None
    # For a draft only: each predictor that ran, with its inputs and outputs.
    trace: list[tuple[dspy.Predict, dict[str, Any], Any]] | None = None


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
    # Whether the format of a reply has room for reasoning.
    can_reason = True
    # Whether a question that the model has answered can become a demo.
    can_add_demos = True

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

    def contradiction(self, parts: Parts) -> str | None:
        """Why the program of these parts would contradict itself, if it would. It is then not measured."""
        return None

    def drafter(self, model: Model, config: Mapping[str, Any]) -> dspy.Module:
        """A program with no demos, whose reasoning can become one."""
        return self.program(Parts((), config), model)

    def demo_from(self, question: Question, drafter: dspy.Module, output: Output) -> Demo | None:
        """Make a demo of the drafter's output, if it is usable."""
        return drafted_demo(question.text, output.reply, question.answer)

    def step_by_step(self, model: Model, config: Mapping[str, Any]) -> dspy.Module:
        """A program with no demos that has the model reason at whatever length it likes."""
        return self.program(Parts((), config, hint=HINTS[STEP_BY_STEP]), model)

    def own_demo_from(self, question: Question, program: dspy.Module, output: Output) -> Demo | None:
        """Make a demo that shows that program's output word for word."""
        return Demo.word_for_word(question.text, without_thinking(output.reply), question.answer)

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
        """Notes for the user on what this model cannot take as it is."""
        return ()

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:  # noqa: B027
        """Put the reply store and the caps in front of any other models that the program calls."""


def drafted_demo(question: str, reasoning: str, answer: str) -> Demo | None:
    demo = Demo.from_text(question, _MARKUP.sub("", without_thinking(reasoning)), answer)
    return demo if 1 <= len(demo.steps) <= MOST_STEPS_IN_A_DRAFT else None
