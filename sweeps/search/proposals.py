"""Optuna's TPE proposes a step count and a strategy mix together, from how the prompts so far have ranked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import TrialState

from strategies import Recipe
from sweeps.candidates.prompts import Prompt

MOST_TRIES = 200


class Space:
    """A mix is the strategies that are switched on, as a cycle that starts at `first`."""

    def __init__(self, lengths: Sequence[int], strategies: Sequence[str], efforts: Sequence[str | None]) -> None:
        self._lengths, self._strategies, self._efforts = lengths, tuple(strategies), efforts

    def distributions(self, lengths: Sequence[int] | None = None) -> dict[str, BaseDistribution]:
        lengths = lengths or self._lengths
        space: dict[str, BaseDistribution] = {"steps": IntDistribution(min(lengths), max(lengths))}
        if len(self._efforts) > 1:
            space["reasoning_effort"] = CategoricalDistribution(self._efforts)
        if max(lengths) > 0 and len(self._strategies) > 1:
            space["first"] = CategoricalDistribution(self._strategies)
            space |= {f"use {name}": CategoricalDistribution((True, False)) for name in self._strategies}
        return space

    def point(self, recipe: Recipe, effort: str | None) -> dict[str, Any]:
        """A length that adds nothing has no mix, and so none of its parameters."""
        point: dict[str, Any] = {"steps": recipe.steps, "reasoning_effort": effort}
        if recipe.steps > 0:
            point["first"] = recipe.strategies[0]
            point |= {f"use {name}": name in recipe.strategies for name in self._strategies}
        return {name: point[name] for name in self.distributions() if name in point}

    def proposals(self, ranked: Sequence[Prompt], seed: int) -> Iterator[tuple[Recipe, str | None]]:
        """New recipes, given every prompt so far, best first.

        TPE works in a study of its own, in memory: the run's study holds only prompts that were measured, and TPE
        would ignore the leaders there, whose trials are still running. It is told ranks, as it uses nothing else and
        the race's ranking allows for the questions that each prompt saw.
        """
        longer = [length for length in self._lengths if length > 0]
        space = self.distributions(longer)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=1, seed=seed))
        seen = set()
        for rank, prompt in enumerate(ranked):
            if prompt.recipe and prompt.recipe.steps > 0:
                seen.add((prompt.recipe, prompt.effort))
                point = self.point(prompt.recipe, prompt.effort)
                study.add_trial(optuna.trial.create_trial(params=point, distributions=space, value=rank))
        for _ in range(MOST_TRIES):
            trial = study.ask(space)
            proposal = self._recipe(trial.params, longer), trial.params.get("reasoning_effort", self._efforts[0])
            if proposal in seen:
                study.tell(trial, state=TrialState.FAIL)
            else:
                # Left running, which TPE takes as a reason to look elsewhere next.
                seen.add(proposal)
                yield proposal

    def _recipe(self, point: dict[str, Any], longer: Sequence[int]) -> Recipe:
        steps = min(longer, key=lambda length: abs(length - point["steps"]))
        start = self._strategies.index(point["first"])
        first, *others = self._strategies[start:] + self._strategies[:start]
        return Recipe(steps, (first, *(name for name in others if point[f"use {name}"])))
