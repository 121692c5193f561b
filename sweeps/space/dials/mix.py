"""Which strategies add the steps: those that are switched on, as a cycle that starts at the first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution

from stepdial.demos import Demo
from stepdial.models.model import Model
from strategies import Strategy
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial, Parts, Writers
from sweeps.space.dials.steps import length_of

Names = tuple[str, ...]


class Mix(Dial[Names]):
    """Chooses the strategies, by default all in turn. The values are too many to list, so the sampler proposes them."""

    name = "mix"
    order = 0
    separator = " "

    def __init__(self, strategies: Mapping[str, Strategy]) -> None:
        super().__init__(())
        self.strategies, self._all = strategies, tuple(strategies)

    def apply(self, value: Names, parts: Parts, writers: Writers) -> Parts:
        return replace(parts, strategies=tuple(self.strategies[name] for name in value))

    def check(self, model: Model, writers: Writers) -> None:
        for strategy in self.strategies.values():
            strategy.require(writers.lm)

    def label(self, value: Names) -> str:
        return ",".join(value)

    def used_by(self, candidate: Candidate) -> Names:
        return candidate.get(self.name, self._all) if length_of(candidate) > 0 else ()

    def as_written(self, candidate: Candidate, demos: Sequence[Demo]) -> Candidate:
        """The candidate without the strategies of its mix that added no step to these demos."""
        origins = {step.origin for demo in demos for step in demo.steps}
        present = tuple(name for name in candidate.get(self.name, ()) if name in origins)
        return candidate | self.at(present) if present else candidate

    def distributions(self) -> dict[str, BaseDistribution]:
        switches = {f"use {name}": CategoricalDistribution((True, False)) for name in self._all}
        return {"first": CategoricalDistribution(self._all), **switches} if len(self._all) > 1 else {}

    def params(self, candidate: Candidate) -> dict[str, Any]:
        used = self.used_by(candidate)
        if not used or len(self._all) < 2:
            return {}
        return {"first": used[0], **{f"use {name}": name in used for name in self._all}}

    def choose(self, param: Callable[[str], Any], so_far: Candidate) -> Names | None:
        if length_of(so_far) <= 0 or len(self._all) < 2:
            return None
        start = self._all.index(param("first"))
        first, *others = self._all[start:] + self._all[:start]
        mix = (first, *(name for name in others if param(f"use {name}")))
        return None if mix == self._all else mix

    def has_untried(self, tried: Sequence[Candidate]) -> bool:
        return len(self._all) > 1

    def effect(self, candidate: Candidate) -> Names:
        """The strategy of each added step."""
        return tuple(islice(cycle(self.used_by(candidate)), max(length_of(candidate), 0)))
