"""One length and one mix of strategies: what a trial of the sweep tries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies.compress import Compress
from strategies.expand import Expand
from strategies.strategy import Strategy


@dataclass(frozen=True)
class Recipe:
    """0 leaves demos as they are, -2 merges two pairs of steps, and +3 adds three steps from the cycle `strategies`."""

    steps: int
    strategies: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A recipe read back from JSON arrives with a list, which cannot be hashed.
        object.__setattr__(self, "strategies", tuple(self.strategies))

    def apply(
        self, demos: Sequence[Demo], available: Mapping[str, Strategy], *, writer: dspy.LM | None = None, seed: int = 0
    ) -> tuple[Demo, ...]:
        return self.run(demos, available, writer=writer, seed=seed).demos

    def run(
        self, demos: Sequence[Demo], available: Mapping[str, Strategy], *, writer: dspy.LM | None = None, seed: int = 0
    ) -> dspy.Prediction:
        """Like `apply`, but gives `demos` and `rejected`, which says why any demo fell short of the length."""
        if self.steps <= 0:
            return Compress(self.steps, writer=writer, seed=seed)(demos=demos)
        if missing := [name for name in self.strategies if name not in available]:
            raise BadInput(f"The recipe needs {', '.join(missing)}, but the strategies are {', '.join(available)}.")
        return Expand([available[name] for name in self.strategies], self.steps, writer=writer)(demos=demos)
