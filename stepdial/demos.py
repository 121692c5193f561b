"""A worked example, and the steps of its reasoning."""

from __future__ import annotations

from dataclasses import dataclass, replace

from stepdial.text.sentences import split_steps

__all__ = ["Demo", "Step"]

BASE = "base"
MERGED = "merged"


@dataclass(frozen=True)
class Step:
    """One sentence of reasoning. `origin` is "base", "merged" or the name of the strategy that added it."""

    text: str
    origin: str = BASE


@dataclass(frozen=True)
class Demo:
    """A question, the steps that work it out, and its answer. The closing "The answer is ..." is not a step."""

    question: str
    steps: tuple[Step, ...]
    answer: str

    @classmethod
    def from_text(cls, question: str, rationale: str, answer: str) -> Demo:
        return cls(question, tuple(Step(text) for text in split_steps(rationale)), answer)

    @property
    def reasoning(self) -> str:
        return "\n".join(step.text for step in self.steps)

    def with_step(self, position: int, step: Step) -> Demo:
        return replace(self, steps=(*self.steps[:position], step, *self.steps[position:]))
