"""Differences in accuracy, pooled over cells from each question's score."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from sweeps.runs.paper_result import ScoredCell
from sweeps.statistics import Estimate, paired_gain

Cells = Sequence[ScoredCell]
MOST_ADDED = 6


@dataclass(frozen=True)
class Contrast:
    """`cells` are those that gave scores to it, and `parts` has the figure that each gave.

    `lower_side` is the accuracy of the less accurate of its two sides.
    """

    gain: Estimate = field(default_factory=lambda: paired_gain([], []))
    cells: Cells = ()
    lower_side: float = 0.0
    parts: Sequence[tuple[ScoredCell, Estimate]] = ()


def between(
    *pairs: tuple[str, str], only: Callable[[ScoredCell], bool] = lambda cell: True
) -> Callable[[Cells], Contrast]:
    """The mean of whichever of these differences a cell measured."""

    def weigh(cell: ScoredCell) -> dict[str, float]:
        weights: dict[str, float] = {}
        for ours, theirs in pairs:
            if only(cell) and {ours, theirs} <= cell.scores.keys():
                weights |= {ours: weights.get(ours, 0) + 1, theirs: weights.get(theirs, 0) - 1}
        return weights

    return lambda cells: _pooled(cells, weigh)


def added_steps(cells: Cells) -> Contrast:
    in_table_2 = between(("manual+steps", "manual"), ("auto+steps", "auto"))(cells)
    return in_table_2 if in_table_2.cells else between(("added", "base"))(cells)


def trend(cells: Cells) -> Contrast:
    def weigh(cell: ScoredCell) -> dict[str, float]:
        lengths = [n for n in range(MOST_ADDED + 1) if str(n) in cell.scores]
        return {str(n): n - fmean(lengths) for n in lengths} if len(lengths) > 2 else {}

    return _pooled(cells, weigh, "search")


def harder_tasks(cells: Cells) -> Contrast:
    """The two sources share no questions, so their intervals add in quadrature."""
    ends = _weakest_and_strongest(cells)
    own = [between(("added", "base"))([cell]) for cell in ends]
    if not own or not all(contrast.cells for contrast in own):
        return Contrast()
    hard, easy = (contrast.gain for contrast in own)
    value = hard.value - easy.value
    below = math.hypot(hard.value - hard.low, easy.high - easy.value)
    above = math.hypot(hard.high - hard.value, easy.value - easy.low)
    gain = Estimate(hard.n + easy.n, value, value - below, value + above)
    return Contrast(gain, ends, own[0].lower_side, [*own[0].parts, *own[1].parts])


def weaker_models(cells: Cells) -> Contrast:
    """The two models share their questions, so half the difference of their gains is a paired gain."""
    parts: list[tuple[ScoredCell, Estimate]] = []
    pairs, sized = [], [cell for cell in cells if "sizes" in cell.experiments]
    for source in dict.fromkeys(cell.questions for cell in sized):
        if ends := _weakest_and_strongest([cell for cell in sized if cell.questions == source]):
            shared = min(cell.holdout for cell in ends)
            names = [(end, name) for end in (0, 1) for name in ("added", "base")]
            scores = {f"{end} {name}": ends[end].scores[name][:shared] for end, name in names}
            pairs.append(ends[0].model_copy(update={"scores": scores}))
            parts += between(("added", "base"))(ends).parts
    found = _pooled(pairs, lambda cell: {"0 added": 1, "1 base": 1, "0 base": -1, "1 added": -1})
    half = found.gain
    return replace(found, gain=Estimate(half.n, 2 * half.value, 2 * half.low, 2 * half.high), parts=parts)


def _weakest_and_strongest(cells: Cells) -> list[ScoredCell]:
    """By the base demos' accuracy on the search questions, so that the held-out gains play no part in the choice."""
    usable = [cell for cell in cells if cell.sweep and {"added", "base"} <= cell.scores.keys()]
    usable.sort(key=_base_accuracy)
    return [usable[0], usable[-1]] if len(usable) > 1 else []


def _base_accuracy(cell: ScoredCell) -> float:
    assert cell.sweep is not None
    return next(point.accuracy for point in cell.sweep.curve if point.steps == 0) or 0


def _pooled(cells: Cells, weigh: Callable[[ScoredCell], Mapping[str, float]], phase: str = "holdout") -> Contrast:
    """The question is the unit, so a source with more questions counts for more."""
    by_cell = [(cell, _weighted(cell, weigh(cell), phase)) for cell in cells]
    if not (pairs := [pair for _, own in by_cell for pair in own]):
        return Contrast()
    ours, theirs, _ = zip(*pairs, strict=True)
    parts = [(cell, _gain(own)) for cell, own in by_cell if own]
    return Contrast(_gain(pairs), [cell for cell, _ in parts], min(fmean(ours), fmean(theirs)), parts)


def _gain(pairs: Sequence[tuple[float, float, str]]) -> Estimate:
    ours, theirs, clusters = zip(*pairs, strict=True)
    return paired_gain(ours, theirs, clusters=clusters)


def _weighted(cell: ScoredCell, weights: Mapping[str, float], phase: str) -> list[tuple[float, float, str]]:
    """For each question with all its scores: their weighted mean on each side, and the question's cluster."""
    found, clusters = [], cell.clusters.get(phase)
    for place, scores in enumerate(zip(*(cell.scores[name] for name in weights), strict=True)):
        if None not in scores:
            pairs = list(zip(scores, weights.values(), strict=True))
            sides = ([(score, abs(weight)) for score, weight in pairs if weight * sign > 0] for sign in (1, -1))
            ours, theirs = (min(fmean(*zip(*side, strict=True)), 1.0) for side in sides)
            found.append((ours, theirs, clusters[place] if clusters else ""))
    return found
