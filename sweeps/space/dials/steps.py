"""The paper's dial: steps added to each demo, or merged if negative."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from stepdial.demos import Demo
from strategies import Compress, Expand, Strategy
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial, Parts, Size, Writers

TOKENS_AN_ADDED_STEP = 19
TOKENS_SAVED_BY_A_MERGE = 4


def at_length(steps: float) -> Candidate:
    """The candidate with this many added steps. A forecast may pass a mean, which is no whole number."""
    return Candidate(steps=steps or None)


def length_of(candidate: Candidate) -> int:
    return candidate.get(Steps.name, 0)


def with_steps(steps: int, demos: Sequence[Demo], strategies: Sequence[Strategy], writers: Writers) -> Any:
    """Add or merge steps. The result has the `demos`, and the steps that were `rejected`."""
    if steps > 0:
        return Expand(strategies, steps, writer=writers.lm)(demos=demos)
    return Compress(steps, writer=writers.lm, seed=writers.seed)(demos=demos)


class Steps(Dial[int]):
    name = "steps"
    order = 20
    rewrites_demos = True

    def apply(self, value: int, parts: Parts, writers: Writers) -> Parts:
        return replace(parts, demos=with_steps(value, parts.demos, parts.strategies, writers).demos)

    def label(self, value: int) -> str:
        return f"{value:+d}"

    def resize(self, value: int, size: Size) -> Size:
        change = value * TOKENS_AN_ADDED_STEP if value > 0 else max(value, 1 - size.steps) * TOKENS_SAVED_BY_A_MERGE
        return replace(size, reasoning=size.reasoning + change, reply=size.reply + change)

    @property
    def choices(self) -> tuple[int | None, ...]:
        return tuple(length or None for length in self.values)

    def distributions(self) -> dict[str, BaseDistribution]:
        gaps = {longer - shorter for shorter, longer in pairwise(self.values)} or {1}
        if len(gaps) > 1:
            return {self.name: CategoricalDistribution(self.values)}
        return {self.name: IntDistribution(self.values[0], self.values[-1], step=gaps.pop())}

    def params(self, candidate: Candidate) -> dict[str, Any]:
        return {self.name: length_of(candidate)}

    def choose(self, param: Callable[[str], Any], so_far: Candidate) -> int | None:
        return param(self.name) or None
