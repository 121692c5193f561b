"""New candidates, from how those so far have ranked: TPE's strategy mixes, and combinations of the best variants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

import optuna
from optuna.distributions import IntDistribution
from optuna.trial import TrialState

from sweeps.space.candidate import Candidate
from sweeps.space.dial_set import DialSet
from sweeps.space.dials.steps import at_length, length_of

MOST_TRIES = 200


def mixes(dials: DialSet, lengths: Sequence[int], ranked: Sequence[Candidate], seed: int) -> Iterator[Candidate]:
    """A step count, a strategy mix and the crossed dials together, given every candidate so far, best first.

    TPE works in a study of its own, in memory: the run's study holds only prompts that were measured, and TPE would
    ignore the leaders there, whose trials are still running. It is told ranks, as it uses nothing else and the race's
    ranking allows for the questions that each prompt saw.
    """
    longer = [length for length in lengths if length > 0]
    space = {dials.steps.name: IntDistribution(min(longer), max(longer))} | {
        name: each for dial in (*dials.crossed, dials.mix) for name, each in dial.distributions().items()
    }
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=1, seed=seed))
    seen = set(ranked)
    for rank, candidate in enumerate(ranked):
        if length_of(candidate) > 0:
            point = {name: dials.params(candidate)[name] for name in space}
            study.add_trial(optuna.trial.create_trial(params=point, distributions=space, value=rank))
    for _ in range(MOST_TRIES):
        trial = study.ask(space)
        point = trial.params
        steps = min(longer, key=lambda length: abs(length - point[dials.steps.name]))
        crossing = {dial.name: point.get(dial.name, dial.values[0]) for dial in dials.crossed}
        proposal = at_length(steps) | dials.mix.from_params(point) | crossing
        if proposal in seen:
            study.tell(trial, state=TrialState.FAIL)
        else:
            # Left running, which TPE takes as a reason to look elsewhere next.
            seen.add(proposal)
            yield proposal


def combinations(dials: DialSet, ranked: Sequence[Candidate], baseline: Candidate) -> Iterator[Candidate]:
    """The leading value of the two dials that did best, then of three, and so on.

    Only what ranks above the baseline, or in the upper half, is built on.
    """
    upper = ranked[: max(len(ranked) // 2, ranked.index(baseline) if baseline in ranked else 0)]
    leading: dict[str, Candidate] = {}
    crossed = [dial.name for dial in dials.crossed]
    for candidate in upper:
        turned = [dial.name for dial in dials.uncrossed if dial.name in candidate]
        if len(turned) == 1:
            leading.setdefault(
                turned[0], Candidate(**{name: candidate[name] for name in candidate if name not in crossed})
            )
        if (setting := dials.control_of(candidate)) != dials.controls[0]:
            leading.setdefault("crossed", setting)
    best = list(leading.values())
    for count in range(2, len(best) + 1):
        yield reduce(or_, best[:count])
