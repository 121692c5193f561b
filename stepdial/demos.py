"""A worked example, and the steps of its reasoning."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from stepdial.text.markdown import renumbered, step_spans
from stepdial.text.sentences import split_steps

__all__ = ["Demo", "Step"]

BASE = "base"
MERGED = "merged"


@dataclass(frozen=True)
class Step:
    """One sentence of reasoning. `origin` is "base", "merged" or the name of the strategy that added it.

    In a model's own reply, `written` is the step as it stands there, and `lead` is all between it and the step before.
    """

    text: str
    origin: str = BASE
    lead: str = field(default="\n", repr=False)
    written: str = field(default="", repr=False)


@dataclass(frozen=True)
class Demo:
    """A question, the steps that work it out, and its answer. The closing "The answer is ..." is not a step.

    A demo that keeps a model's words has the `reply` that it was made from, and the `closing` after its last step.
    """

    question: str
    steps: tuple[Step, ...]
    answer: str
    reply: str = field(default="", repr=False)
    closing: str = field(default="", repr=False)

    @classmethod
    def from_text(cls, question: str, rationale: str, answer: str) -> Demo:
        return cls(question, tuple(Step(text) for text in split_steps(rationale)), answer)

    @classmethod
    def word_for_word(cls, question: str, reply: str, answer: str) -> Demo:
        """A demo whose `text` is the reply, with its markdown and its own closing."""
        reply = reply.strip()
        # The first step is led by the reply's usual break, which shows once another step is put ahead of it.
        text = next(gap for gap in ("\n\n", "\n", " ") if gap in f"{reply} ") + reply
        steps, end = [], 0
        for span in step_spans(text):
            steps.append(Step(span.text, BASE, text[end : span.start], text[span.start : span.end]))
            end = span.end
        return cls(question, tuple(steps), answer, reply, text[end:])

    @property
    def reasoning(self) -> str:
        """The steps, one a line."""
        return "\n".join(step.text for step in self.steps)

    @property
    def text(self) -> str:
        """The reasoning as a prompt shows it. What is left of a model's own words stays as they were written."""
        return ("".join(step.lead + (step.written or step.text) for step in self.steps) + self._closing).lstrip()

    @property
    def ends_as_written(self) -> bool:
        """Whether `text` ends as the model ended its reply, and so needs no closing of ours."""
        return bool(self._closing or (self.steps and self.steps[-1].written))

    def with_step(self, position: int, step: Step) -> Demo:
        """The demo with one more step, set off by the same break as the text around it."""
        around = (*(each.lead for each in self.steps[position:]), self._closing, *(each.lead for each in self.steps))
        gaps = (lead.removesuffix(lead.lstrip()) for lead in around)
        step = replace(step, lead=next(filter(None, gaps), step.lead))
        return replace(self, steps=(*self.steps[:position], step, *self.steps[position:]))

    def with_merge(self, position: int, text: str) -> Demo:
        """The demo with one step in place of that at `position` and the next, under the heading of the first."""
        first, second, *later = self.steps[position:]
        leads = renumbered(second.lead, (step.lead for step in later))
        later = [replace(step, lead=lead) for step, lead in zip(later, leads, strict=True)]
        return replace(self, steps=(*self.steps[:position], Step(text, MERGED, first.lead), *later))

    @property
    def _closing(self) -> str:
        return self.closing if self.steps else ""
