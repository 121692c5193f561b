"""Lengthening demos, one step at a time, from a cycle of strategies."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from threading import Event

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies.registry import instantiate, resolve
from strategies.strategy import Strategy
from strategies.writing import Rejection, Resizer


class Expand(Resizer):
    """Adds `steps` steps to each demo, taking the strategies in turn. With no `writer`, templates write them."""

    def __init__(
        self, strategies: Sequence[Strategy] | None = None, steps: int = 1, *, writer: dspy.LM | str | None = None
    ) -> None:
        super().__init__(steps, writer)
        if not isinstance(steps, int) or steps < 0:
            raise BadInput(f"Expand adds a whole number of steps, 0 or more, not {steps!r}. Compress removes steps.")
        if isinstance(strategies, Strategy | str):
            raise BadInput("Expand takes a list of strategies, such as Expand([ReadAgain()], steps=2).")
        self.strategies = list(resolve(None).values() if strategies is None else map(instantiate, strategies))
        if not self.strategies:
            raise BadInput("Expand needs at least one strategy. Leave the list out to use all five.")
        for strategy in self.strategies:
            strategy.require(self.writer)

    def _resize(self, demo: Demo, given_up: Event) -> tuple[Demo, list[Rejection]]:
        # Turns that an earlier Expand took are skipped, so two steps and then three are the same as five.
        taken = Counter(step.origin for step in demo.steps)
        target = len(demo.steps) + self.steps
        rejected: list[Rejection] = []
        stuck: set[int] = set()
        for strategy in cycle(self.strategies):
            if len(demo.steps) == target or stuck == set(map(id, self.strategies)) or given_up.is_set():
                break
            if taken[strategy.name]:
                taken[strategy.name] -= 1
            elif id(strategy) not in stuck:
                turn = strategy(demo=demo, writer=self.writer)
                demo = turn.demo
                rejected += turn.rejected
                stuck = set() if turn.step else stuck | {id(strategy)}
        return demo, list(dict.fromkeys(rejected))
