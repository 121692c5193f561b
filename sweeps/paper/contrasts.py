"""Differences in accuracy, pooled over runs from each question's score."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from sweeps.runs.paper_result import RunRow
from sweeps.statistics import Estimate, paired_gain

MOST_ADDED = 6


class ScoredRun(RunRow):
    """A run's row with what `result.json` leaves out: each question's score, by condition and by searched length."""

    scores: dict[str, dict[str, float]]
    groups: dict[str, str]


Runs = Sequence[ScoredRun]


@dataclass(frozen=True)
class Contrast:
    """A difference, and each run's own figure for it. `lower_side` is the accuracy of its less accurate side."""

    gain: Estimate = field(default_factory=lambda: paired_gain([], []))
    parts: Sequence[tuple[ScoredRun, Estimate]] = ()
    lower_side: float = 0.0


def between(*pairs: tuple[str, str], only: Callable[[ScoredRun], bool] = bool) -> Callable[[Runs], Contrast]:
    """A measure that averages the gains of these pairs of conditions, over the pairs that each run has."""

    def weigh(run: ScoredRun) -> dict[str, float]:
        weights: dict[str, float] = {}
        for ours, theirs in pairs:
            if only(run) and {ours, theirs} <= run.scores.keys():
                weights |= {ours: weights.get(ours, 0) + 1, theirs: weights.get(theirs, 0) - 1}
        return weights

    return lambda runs: _pooled(runs, weigh)


def added_steps(runs: Runs) -> Contrast:
    in_table_2 = between(("manual+steps", "manual"), ("auto+steps", "auto"))(runs)
    return in_table_2 if in_table_2.parts else between(("added", "base"))(runs)


def trend(runs: Runs) -> Contrast:
    def weigh(run: ScoredRun) -> dict[str, float]:
        lengths = [n for n in range(MOST_ADDED + 1) if str(n) in run.scores]
        return {str(n): n - fmean(lengths) for n in lengths} if len(lengths) > 2 else {}

    return _pooled(runs, weigh)


def harder_tasks(runs: Runs) -> Contrast:
    """The hardest source's gain less the easiest's. They share no questions, so their intervals add in quadrature."""
    both = between(("added", "base"))(ends := _weakest_and_strongest(runs))
    if len(both.parts) < 2:
        return Contrast()
    (_, hard), (_, easy) = both.parts
    value = hard.value - easy.value
    below = math.hypot(hard.value - hard.low, easy.high - easy.value)
    above = math.hypot(hard.high - hard.value, easy.value - easy.low)
    gain = Estimate(hard.n + easy.n, value, value - below, value + above)
    return Contrast(gain, both.parts, between(("added", "base"))(ends[:1]).lower_side)


def weaker_models(runs: Runs) -> Contrast:
    """The weakest model's gain less the strongest's. They share their questions, so half of that is a paired gain."""
    parts: list[tuple[ScoredRun, Estimate]] = []
    pairs, sized = [], [run for run in runs if "sizes" in run.experiments]
    for source in dict.fromkeys(run.questions for run in sized):
        if ends := _weakest_and_strongest([run for run in sized if run.questions == source]):
            scores = {f"{end} {name}": ends[end].scores[name] for end in (0, 1) for name in ("added", "base")}
            pairs.append(ends[0].model_copy(update={"scores": scores}))
            parts += between(("added", "base"))(ends).parts
    found = _pooled(pairs, lambda run: {"0 added": 1, "1 base": 1, "0 base": -1, "1 added": -1})
    half = found.gain
    return replace(found, gain=Estimate(half.n, 2 * half.value, 2 * half.low, 2 * half.high), parts=parts)


def _weakest_and_strongest(runs: Runs) -> list[ScoredRun]:
    """The runs whose base demos did worst and best in the search, so that held-out gains play no part."""
    usable = [run for run in runs if {"0", "added", "base"} <= run.scores.keys()]
    usable.sort(key=lambda run: fmean(run.scores["0"].values()))
    return [usable[0], usable[-1]] if len(usable) > 1 else []


def _pooled(runs: Runs, weigh: Callable[[ScoredRun], Mapping[str, float]]) -> Contrast:
    """Pool a weighted difference over the questions of all runs, so that a larger source counts for more."""
    by_run = [(run, _weighted(run, weigh(run))) for run in runs]
    if not (pairs := [pair for _, own in by_run for pair in own]):
        return Contrast()
    ours, theirs, _ = zip(*pairs, strict=True)
    return Contrast(_gain(pairs), [(run, _gain(own)) for run, own in by_run if own], min(fmean(ours), fmean(theirs)))


def _gain(pairs: Sequence[tuple[float, float, str]]) -> Estimate:
    ours, theirs, clusters = zip(*pairs, strict=True)
    return paired_gain(ours, theirs, clusters=clusters)


def _weighted(run: ScoredRun, weights: Mapping[str, float]) -> list[tuple[float, float, str]]:
    """For each question with all its scores: their weighted mean on each side, and the question's group."""

    def side(question: str, sign: int) -> float:
        own = {name: abs(weight) for name, weight in weights.items() if weight * sign > 0}
        return min(fmean([run.scores[name][question] for name in own], list(own.values())), 1.0)

    shared = (question for question in run.groups if weights and all(question in run.scores[n] for n in weights))
    return [(side(question, 1), side(question, -1), run.groups[question]) for question in shared]
