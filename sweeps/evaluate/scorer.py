"""A scorer turns a prediction into a score. This one reads the answer, and compares it with the gold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from programs.adapter import CLOSING, known_answers
from stepdial.answers import Kind, Reader, extract
from stepdial.answers.labels import field_scores, spelling
from stepdial.errors import BadInput
from stepdial.models.model import Model
from stepdial.tasks import Question
from stepdial.text.objects import leaves
from stepdial.text.thinking import without_thinking
from sweeps.models import Models
from sweeps.space.template import Output

Measure = Literal["accuracy", "score", "agreement", "win rate"]


class JudgeCall(NamedTuple):
    """One of the calls that grade a reply, with its usual size in tokens."""

    model: Model
    prompt: float
    reply: float


@dataclass(frozen=True)
class Grade:
    """A scorer's reading of one reply. `answer` is None when the reply could not be read.

    `shown` and `cut_off` stand in for the last reply and for any call's reaching its limit, where those would mislead.
    `fields` are the reply's other data fields, spelled so that equal values are equal texts. `field_scores` grade the
    fields that have a gold.
    """

    answer: str | None
    score: float
    reasoning: str
    shown: str | None = None
    cut_off: bool | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    field_scores: Mapping[str, float] = field(default_factory=dict)

    def with_fields(self, data: Mapping[str, Any], golds: Mapping[str, Any], answer: str | None) -> Grade:
        """Add a reply's `data`, graded by the `golds` of its fields. The field named `answer` is already the score."""
        given, wanted = (
            {name: value for name, value in leaves(each).items() if name != answer} for each in (data, golds)
        )
        fields = {name: _spelled(value) for name, value in given.items()}
        return replace(self, fields=fields, field_scores=field_scores(given, wanted))


def _spelled(value: Any) -> str:
    """Spell a value for comparison. A list keeps its brackets, which tell it from prose."""
    return f"[{spelling(value)}]" if value and isinstance(value, list) else spelling(value)


class Scorer(ABC):
    # How replies are read. A run may be graded again with another reader.
    reader: str = "commit"
    # As --scorer gives it. None for the scorer that a template comes with.
    name: str | None = None
    measure: Measure = "accuracy"
    # For the user, once it is attached.
    notes: Sequence[str] = ()
    # The gradings that `check` takes.
    trials = 0
    # The score of a reply that is as good as the gold.
    par = 1.0
    # Whether it compares a reply with the question's answer.
    needs_gold = True

    def with_reader(self, reader: str) -> Scorer:
        """The scorer with another reader, where it has a choice of them."""
        return self

    def attach(self, models: Models) -> Sequence[JudgeCall]:
        """Put the reply store and the caps in front of any judge. Returns the calls that grading one reply takes."""
        return ()

    def check(self, questions: Sequence[Question]) -> None:  # noqa: B027 - only a judge needs a trial
        """Raise BadInput if these questions' gold answers show that the grades cannot be trusted."""

    def read(self, question: Question, output: Output) -> Grade:
        """Read the answer with no call to a judge. The question needs no gold, and the score means nothing."""
        return self.grade(question, output)

    def whole_answer(self, question: Question, output: Output) -> str | None:
        """The answer without the reasoning. Free text is not cut down to a label."""
        return self.read(question, output).answer

    def free_text(self, question: Question, output: Output, *, with_fields: bool = False) -> str | None:
        """The answer with all its paragraphs, as no gold says how much is meant. `with_fields` adds its fields."""
        return self.whole_answer(question, output)

    @abstractmethod
    def grade(self, question: Question, output: Output) -> Grade:
        """Read the answer, and score it against the question's gold."""


class FreeTextScorer(Scorer):
    """The base of the scorers that --scorer names. `reading`, the template's own scorer, finds the answer."""

    def __init__(self, name: str, reading: Scorer) -> None:
        if reading.reader != "commit":
            raise BadInput("--scorer grades the answer that a reply commits to. Leave out either it or --reader.")
        self.name, self._reading = name, reading

    def read(self, question: Question, output: Output) -> Grade:
        answer = self._reading.whole_answer(question, output)
        return replace(self._reading.read(question, output), answer=answer, score=0.0)


@dataclass(frozen=True)
class AnswerScorer(Scorer):
    kind: Kind
    labels: Sequence[str] = ()
    reader: Reader = "commit"

    def with_reader(self, reader: str) -> AnswerScorer:
        return type(self)(self.kind, self.labels, "paper" if reader == "paper" else "commit")

    def grade(self, question: Question, output: Output) -> Grade:
        # The paper's rule is for scores alone: a draft becomes a demo only if it commits to the right answer.
        if output.prediction is not None and (self.reader == "commit" or output.trace is not None):
            answer = output.prediction.answer or None
        else:
            answer = extract(output.reply, self.kind, self.choices(question), reader=self.reader)
        return Grade(answer, float(question.accepts(answer, self.kind)), reasoning=output.reply)

    def whole_answer(self, question: Question, output: Output) -> str | None:
        read = self.read(question, output).answer
        _, closing, rest = without_thinking(output.reply).rpartition(CLOSING)
        if self.kind != "text" or not closing or read in self.labels:
            return read
        return rest.lstrip(": \n").partition("\n\n")[0].replace("**", "").strip().removesuffix(".") or None

    def free_text(self, question: Question, output: Output, *, with_fields: bool = False) -> str | None:
        if self.kind != "text":
            return self.whole_answer(question, output)
        return after_closing(without_thinking(output.reply)) or None

    def choices(self, question: Question) -> Mapping[str, str] | None:
        return question.choices or known_answers(self.kind, "", self.labels)


def after_closing(reply: str) -> str:
    """All that follows "The answer is", or the whole reply if it has no such words."""
    _, closing, rest = reply.rpartition(CLOSING)
    return rest.lstrip(": \n").strip().removesuffix(".") if closing else reply.strip()
