"""The base of every style: a DSPy module that writes the reasoning of demos again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from threading import Event
from typing import Any, NamedTuple

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput, setting
from stepdial.text.sentences import step_lines
from strategies.guards import rewrite_fault
from strategies.places import WORKING_ORIGINS, working
from strategies.writing import LabelledLines, WritingMethod, run_each, write_checked

# Given the demos and a number of samples: for each demo, the reasonings that reached its answer.
Sampler = Callable[[Sequence[Demo], int], Sequence[Sequence[str]]]


class Restyled(NamedTuple):
    """A demo's new steps, or None if it stays as it is, and each reason for a refusal with the text turned down."""

    lines: Sequence[str] | None
    refused: Sequence[tuple[str, str | None]] = ()


class Style(WritingMethod):
    """Subclass it with a `template` method, a `signature` or both.

    Attributes:
        name: The origin of its steps. The class name unless you set it.
        signature: What a model writer is asked. Its inputs are among `question`, `steps`, `answer` and `note`; its one
            output has a step on each line.
        example: Values for the signature's fields, shown to a model writer as a finished example.
        usual_share: About what share of the reasoning's tokens it keeps. Only the forecast of a sweep's cost uses it.
    """

    usual_share: float = 0.5
    _inputs = ("question", "steps", "answer", "note")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        WORKING_ORIGINS.add(cls.name)

    def forward(self, demos: Sequence[Demo], writer: dspy.LM | None = None, task: str = "") -> dspy.Prediction:
        """Gives `outcomes`, one `Restyled` for each demo."""
        self.require(writer)
        model = None if self.signature is None else writer

        def restyle(demo: Demo, given_up: Event) -> Restyled:
            bare = replace(demo, steps=tuple(demo.steps[index] for index in working(demo)))
            return Restyled(None) if given_up.is_set() else self._restyle(bare, model)

        return dspy.Prediction(outcomes=run_each(demos, restyle, model))

    def template(self, demo: Demo) -> Iterable[str]:
        """Yield the new steps, one line each. `demo` has its working alone, without the steps that strategies added."""
        raise NotImplementedError

    def check(self, lines: Sequence[str], demo: Demo) -> str | None:
        """This style's own guard, run after the shared ones: what is wrong with the new steps, or None."""
        return None

    def misfit(self, demo: Demo) -> str | None:
        """Why no writer could put the demo in this style, or None. No call is spent on such a demo."""
        return None if demo.steps else "there is no reasoning to rewrite"

    def require(self, writer: dspy.LM | None) -> None:
        """Raise BadInput unless the style can be written with this writer. With no signature, it uses its template."""
        if not self._has_template and self.signature is None:
            raise BadInput(f"{self.name} has neither a template method nor a signature. Give it one, or both.")
        if not self._has_template and writer is None:
            raise BadInput(
                f"{self.name} has no template method, so the template writer cannot write it. Add one, or name a model "
                f"with {setting('writer')}."
            )

    def using(self, sample: Sampler) -> Style:
        """The style, taking its samples of the model's replies from `sample`. Most styles take none."""
        return self

    def calls_a_demo(self, writer: bool) -> float:
        """About how many calls one demo takes, retries included, with or without a model writer."""
        return 1.5 if writer and self.signature is not None else 0.0

    def fault(self, lines: Sequence[str], demo: Demo) -> str | None:
        """What the shared guards, and then `check`, find wrong with the new steps."""
        return rewrite_fault(lines, demo) or self.check(lines, demo)

    @property
    def _has_template(self) -> bool:
        return type(self).template is not Style.template

    def _restyle(self, demo: Demo, writer: dspy.LM | None) -> Restyled:
        if reason := self.misfit(demo):
            return Restyled(None, [(reason, None)])
        refused: list[tuple[str, str]] = []
        if writer is not None:
            inputs = {"question": demo.question, "steps": demo.reasoning, "answer": demo.answer}
            text, refused = write_checked(
                self.write, writer, inputs, lambda text: self.fault(step_lines(text), demo), adapter=LabelledLines
            )
            if text is not None:
                return Restyled(step_lines(text), refused)
        if not self._has_template:
            return Restyled(None, refused)
        written = self.template(demo) or ()
        pieces = [written] if isinstance(written, str) else written
        lines = [line.strip() for piece in pieces for line in piece.splitlines() if line.strip()]
        if reason := self.fault(lines, demo):
            return Restyled(None, [*refused, (reason, "\n".join(lines))])
        return Restyled(lines, refused)
