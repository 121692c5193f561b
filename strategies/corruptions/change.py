"""What the corruptions share: the record of a change, and applying one to a program."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies.binding import rewrite_demos

Program = TypeVar("Program", bound=dspy.Module)


@dataclass(frozen=True)
class Change:
    """What was done to one demo. Every field is "" if the demo could not be changed."""

    kind: str = ""
    before: str = ""
    after: str = ""


class Corruption(dspy.Module):
    """A module whose prediction has `demos` and, for each of them in order, an entry in `changes`."""

    def rewrite(self, program: Program, predictor: str | None = None) -> Program:
        """A copy of the program with changed demos. Name the `predictor` if it has several."""

        def changed(demos: Sequence[Demo]) -> Sequence[Demo]:
            prediction = self(demos=demos)
            self._own_up([change.kind for change in prediction.changes])
            return prediction.demos

        return rewrite_demos(program, changed, predictor=predictor)

    def _own_up(self, kinds: Sequence[str]) -> None:
        """A program has no place for `changes`, so demos that stay as they were must be reported here."""
        name, missed = type(self).__name__, kinds.count("")
        if missed == len(kinds):
            raise BadInput(
                f"{name} found nothing to change in the program's demos. It needs demos with numbers or English text."
            )
        if missed:
            warnings.warn(
                f"{name} left {missed} of {len(kinds)} demos as they were. Call it with demos=... and read `changes` "
                "to see which.",
                stacklevel=2,
            )


def prediction(results: Sequence[tuple[Demo, Change]]) -> dspy.Prediction:
    return dspy.Prediction(demos=tuple(demo for demo, _ in results), changes=tuple(change for _, change in results))
