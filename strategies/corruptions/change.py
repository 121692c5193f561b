"""What the corruptions share: their base class, the record of a change, and seeded choices."""

import random
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies.binding import Program, rewrite_demos

Item = TypeVar("Item")


@dataclass(frozen=True)
class Change:
    """What was done to one demo. Every field is "" if the demo could not be changed."""

    kind: str = ""
    before: str = ""
    after: str = ""


class Corruption(dspy.Module):
    """The base of the modules that damage each demo in one seeded way."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.seed = seed

    def forward(self, demos: Sequence[Demo]) -> dspy.Prediction:
        """Gives `demos`, rewritten, and `changes`: for each demo a `kind`, and the text before and after."""
        return prediction([self._corrupt(demo) for demo in demos])

    def rewrite(self, program: Program, predictor: str | None = None) -> Program:
        """A copy of the program with changed demos. Name the `predictor` if it has several."""

        def changed(demos: Sequence[Demo]) -> Sequence[Demo]:
            prediction = self(demos=demos)
            self._own_up([change.kind for change in prediction.changes])
            return prediction.demos

        return rewrite_demos(program, changed, predictor=predictor)

    def _corrupt(self, demo: Demo) -> tuple[Demo, Change]:
        raise NotImplementedError

    def _own_up(self, kinds: Sequence[str]) -> None:
        """Warn of demos that were not changed, or raise if none was, since a program has no place for `changes`."""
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


class Chance:
    """Seeded choices. Stored replies depend on them, and `random` promises a stable stream only from `random()`."""

    def __init__(self, *key: object) -> None:
        self._random = random.Random(ascii(key)).random

    def below(self, limit: int) -> int:
        return int(self._random() * limit)

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self._random())


def prediction(results: Sequence[tuple[Demo, Change]]) -> dspy.Prediction:
    return dspy.Prediction(demos=tuple(demo for demo, _ in results), changes=tuple(change for _, change in results))
