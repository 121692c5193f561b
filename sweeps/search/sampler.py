"""The default sampler, which searches near the leaders.

A sweep affords few proposals, and a study with two objectives gives a sampler no values for the trials that were
pruned. Left to itself, TPE then turns every dial at once. docs/results.md compares the samplers.
"""

import random
from collections.abc import Sequence
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from stepdial.models.failures import BudgetSpent
from strategies.writing import NothingWritten
from sweeps.search.parameters import Parameters
from sweeps.space.candidate import Candidate
from sweeps.space.prompts import PromptBook

# The study's attribute that lists the numbers of the present search's trials, best first.
RANKING = "ranking"
# The odds that a parent, or the trial that lends it its dials, comes from one place further down the ranking.
PARENT_DECAY, DONOR_DECAY = 0.3, 0.6
NEW_VALUE_SHARE = 0.1
# After this many tries, what is near the leaders has been measured, and any point will do.
CHOOSY_TRIES, MOST_TRIES = 100, 300


class NothingLeft(Exception):
    """The sampler finds no prompt that has not been measured."""


class LeaderSampler(BaseSampler):
    """Proposes a leader with the dials that another good trial turned, or with a new value that TPE draws.

    It keeps no state, so a resumed run proposes what an unbroken one would.
    """

    def __init__(self, parameters: Parameters, book: PromptBook, seed: int) -> None:
        self._parameters, self._dials, self._book, self._seed = parameters, parameters.dials, book, seed

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._parameters.distributions

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        trials, dials = study.get_trials(deepcopy=False), self._dials
        tried = [self._parameters.candidate(trials[number].params) for number in study.user_attrs[RANKING]]
        ranked = [candidate for candidate in tried if dials.role(candidate) != "reference"] or dials.controls
        seen, rng = set(map(dials.effect, tried)), random.Random(f"{self._seed} {len(tried)}")
        seed = rng.getrandbits(32)
        tpe, uniform = TPESampler(n_startup_trials=0, multivariate=False, seed=seed), RandomSampler(seed)

        def with_a_new_value(parent: Candidate, sampler: BaseSampler) -> Candidate:
            dial = rng.choice([dial for dial in dials.searched if dial.has_untried(tried)] or dials.searched)
            return self._parameters.turned(
                parent, dial, lambda name: sampler.sample_independent(study, trial, name, search_space[name])
            )

        for tries in range(MOST_TRIES):
            is_choosy = tries < CHOOSY_TRIES
            parent = _pick(ranked, PARENT_DECAY if is_choosy else 1, rng)
            if rng.random() < NEW_VALUE_SHARE and any(dial.has_untried(tried) for dial in dials.searched):
                child = with_a_new_value(parent, tpe if is_choosy else uniform)
            else:
                donor = _pick(ranked, DONOR_DECAY if is_choosy else 1, rng)
                child = parent | dict(donor.items() - dials.controls[0].items())
            if (effect := dials.effect(child)) not in seen and self._is_new(child):
                return self._parameters.of(child)
            seen.add(effect)
        raise NothingLeft

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        raise NotImplementedError("Every parameter is sampled together with the others.")

    def _is_new(self, candidate: Candidate) -> bool:
        """Only writing a prompt tells for sure, and the search would have to write it anyway."""
        try:
            return self._dials.all_matter(candidate, len(self._book.base)) and self._book.is_new(candidate)
        except NothingWritten:
            return False
        except BudgetSpent:
            # The search stops when it comes to write it, and the trial then waits for more budget.
            return True


def _pick(ranked: Sequence[Candidate], decay: float, rng: random.Random) -> Candidate:
    return rng.choices(ranked, [decay**place for place in range(len(ranked))])[0]
