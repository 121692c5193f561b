"""Successive halving that spends on contested questions, as an ask-and-tell loop.

Neighbouring lengths share no evidence: a smooth prior gains under 0.1 points on smooth curves, and loses 0.2 to 0.3 on
jagged ones. docs/results.md has the race's regret.
"""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from stepdial.errors import BadInput
from sweeps.racing.model import RaschModel
from sweeps.racing.rungs import Cell, Numbers, dealt, shared

MAX_RUNGS = 12
# Where the budget allows, a rung fills a hosted model's parallel calls and a local model's batch for each prompt.
MIN_RUNG_CALLS, MIN_CALLS_EACH = 32, 8
FINALISTS = 2
# Shares of the budget: the least for an opening rung that a curve is drawn from, and the most for any opening rung.
CURVE_SHARE, MAX_OPENING_SHARE = 0.25, 0.4
# How many candidates see a new question, in the opening rung and later.
OPENING_WIDTH, PROBE_WIDTH = 3, 2
# A candidate whose calls all failed is kept for this many rungs.
GRACE_RUNGS = 3
# With scores on this share of all the questions, it no longer matters how they were chosen.
COMPLETE = 0.95


class Race:
    """Call `next_rung`, score its cells, `record` the scores, and repeat until the rung is empty.

    Candidates and questions are numbered from 0, and the questions must be in random order. `known` holds scores
    that are already paid for. `positions` places candidates on the axis of a curve (None: off it). With either
    one, the opening rung is larger and gives all candidates the same questions, so that the curve has a common base.
    The best on the curve race on even while others lead. Candidates share the evidence on `traits` that they share.
    """

    _most_for_the_opening = MAX_OPENING_SHARE

    def __init__(
        self,
        candidates: int,
        questions: int,
        max_calls: int,
        *,
        known: Mapping[Cell, float | None] | None = None,
        positions: Sequence[float | None] | None = None,
        traits: Sequence[Collection[Hashable]] = (),
    ) -> None:
        _check_count("candidates", candidates, 1)
        _check_count("questions", questions, 0)
        _check_count("max_calls", max_calls, 0)
        positions = [None] * candidates if positions is None else positions
        placed = [position for position in positions if position is not None]
        if len(positions) != candidates or not all(isinstance(p, Real) and math.isfinite(p) for p in placed):
            raise BadInput(f"positions must hold a number or None for each of the {candidates} candidates.")
        self.calls = 0
        """Cells in the recorded rungs, with or without a score."""
        self._max_calls = int(max_calls)
        self._shared_opening = bool(known or placed)
        self._on_the_curve = {candidate for candidate, place in enumerate(positions) if place is not None}
        self._scores = np.zeros((candidates, questions))
        self._asked, self._scored, self._fair = np.zeros((3, candidates, questions), dtype=bool)
        self._model = RaschModel(candidates, questions, traits)
        self._alive = set(range(candidates))
        self._withdrawn: set[int] = set()
        self._pending: list[Cell] = []
        self._rungs = 0
        self._store(known or {})

    @property
    def alive(self) -> list[int]:
        """The candidates still racing, in index order. One that is cut returns only if all of these withdraw."""
        return sorted(self._alive)

    @property
    def winner(self) -> int:
        return self.ranking()[0]

    def ranking(self) -> list[int]:
        """Every candidate, best first: the living, the cut, those with no score, then the withdrawn."""
        means, counts = self._model.means.round(9).tolist(), self._scored.sum(1).tolist()
        tiers = [(c in self._withdrawn, not counts[c], c not in self._alive) for c in range(len(means))]
        order = sorted(range(len(means)), key=lambda c: (tiers[c], -means[c], c))
        first = next((c for c in self._twins(order[0]) if tiers[c] == tiers[order[0]]), order[0])
        return [first, *(c for c in order if c != first)]

    def estimate(self, candidate: int) -> float | None:
        """The candidate's predicted mean score over all the questions, or None if it has no score."""
        return float(np.clip(self._model.means[candidate], 0, 1)) if self._scored[candidate].any() else None

    def fair_questions(self, candidate: int) -> list[int]:
        """The candidate's scored questions that were chosen without regard to anyone's scores on them.

        A `known` score counts only where this race's opening rung covers it: add the earlier race's fair questions.
        """
        scored = self._scored[candidate]
        complete = self._asked[candidate].all() and scored.sum() >= COMPLETE * scored.size
        return np.flatnonzero(scored if complete else scored & self._fair[candidate]).tolist()

    def withdraw(self, candidate: int) -> None:
        """Take out a candidate that cannot be run."""
        if not 0 <= candidate < len(self._scores):
            raise BadInput(f"There is no candidate {candidate}: they are numbered 0 to {len(self._scores) - 1}.")
        self._withdrawn.add(candidate)
        self._alive.discard(candidate)
        if not self._alive:
            self._alive = set(self.ranking()[:FINALISTS]) - self._withdrawn

    def next_rung(self) -> list[Cell]:
        """The (candidate, question) cells to score next, the same until `record` is called. Empty when finished."""
        if all(candidate in self._withdrawn for candidate, _ in self._pending):
            self._pending = self._plan()
        return [cell for cell in self._pending if cell[0] not in self._withdrawn]

    def record(self, scores: Mapping[Cell, float | None]) -> None:
        """End the rung and cut the field. A cell that is None or absent has no score and is not asked again."""
        self._store(scores)
        if self._pending:
            self._asked[_index(self._pending)] = True
            self.calls += len(self._pending)
            self._pending = []
            self._rungs += 1
            self._cut()

    def _store(self, scores: Mapping[Cell, float | None]) -> None:
        if not scores:
            return
        cells, values = _index(list(scores)), np.array([checked_score(s) for s in scores.values()], dtype=float)
        if any(axis.min() < 0 or axis.max() >= size for axis, size in zip(cells, self._scores.shape, strict=True)):
            raise BadInput("A score names a cell outside the {} candidates and {} questions.".format(*self._fair.shape))
        self._asked[cells], self._scored[cells], self._scores[cells] = True, ~np.isnan(values), np.nan_to_num(values)
        self._model.fit(self._scores, self._scored)

    def _twins(self, leader: int) -> list[int]:
        """Earlier candidates that share a good part of the leader's questions and scored the same on every one.

        That is a tie, even if the model parts them by whom else they met.
        """
        both, count = self._scored[:leader] & self._scored[leader], self._scored[leader].sum()
        differ = (both & (self._scores[:leader] != self._scores[leader])).any(1)
        return np.flatnonzero(~differ & (both.sum(1) >= max(count / 3, min(count, MIN_CALLS_EACH)))).tolist()

    def _cut(self) -> None:
        """Shrink the field geometrically with the budget spent, but keep all who can afford every question."""
        left = self._max_calls - self.calls
        if not left or len(self._alive) <= FINALISTS or not self._scored.any():
            return
        order = [c for c in self.ranking() if c in self._alive]
        spent = self.calls / self._max_calls
        scheduled = round((len(self._scores) - len(self._withdrawn)) ** (1 - spent) * FINALISTS**spent)
        affordable = int(((~self._asked[order]).sum(1).cumsum() <= left).sum())
        untried = [c for c in order if self._rungs < GRACE_RUNGS and not self._scored[c].any()]
        curve = [c for c in order if c in self._on_the_curve]
        of_the_curve = max(scheduled * len(self._on_the_curve) // len(self._scores), FINALISTS)
        self._alive = {*order[: max(scheduled, affordable, FINALISTS)], *curve[:of_the_curve], *untried}

    def _plan(self) -> list[Cell]:
        left, alive = self._max_calls - self.calls, np.array(self.alive, dtype=np.intp)
        if not left or not alive.size or self._rungs >= MAX_RUNGS or (self._rungs and alive.size == 1):
            return []
        if (~self._asked[alive]).sum() <= left:
            self._fair[alive[~(self._asked & ~self._fair)[alive].any(1)]] = True  # those that were never steered
            return shared(self._asked, alive, np.arange(self._asked.shape[1]), left)
        size = self._rung_size(left, alive.size)
        if not self._rungs:
            return self._opening(alive, size)
        return self._steered(alive, left if left - size < MIN_RUNG_CALLS / 2 else size)

    def _rung_size(self, left: int, alive: int) -> int:
        return max(left // (MAX_RUNGS - self._rungs), MIN_RUNG_CALLS, MIN_CALLS_EACH * alive)

    def _opening(self, alive: Numbers, size: int) -> list[Cell]:
        """An equal number of questions for everyone."""
        budget, questions = self._max_calls, np.arange(self._asked.shape[1])
        if self._shared_opening:
            size = max(size, int(CURVE_SHARE * budget))
        size = min(max(min(size, int(self._most_for_the_opening * budget)) // alive.size, 1) * alive.size, budget)
        if self._shared_opening or size < OPENING_WIDTH * alive.size:
            depth = max(int(((~self._asked[alive]).sum(0).cumsum() <= size).sum()), 1)
            self._fair[alive, :depth] = True
            cells = shared(self._asked, alive, questions[:depth], size)
            # Empty when the known scores cover the first questions and the budget does not cover the next.
            return cells or shared(self._asked, alive, questions, size)
        cells = dealt(alive, questions, size, width=max(OPENING_WIDTH, -(-size // len(questions))), seed=0)
        self._fair[_index(cells)] = True
        return cells

    def _steered(self, alive: Numbers, size: int) -> list[Cell]:
        """Questions that look more contested than a new one go to everyone; then new ones are probed; then the rest."""
        worth, new = self._model.contested(alive).round(9), self._asked.sum(0) == 0
        order = np.argsort(-worth, kind="stable")
        order = order[~new[order]]
        cells = shared(self._asked, alive, order[worth[order] > 1], size)
        probes = dealt(alive, np.flatnonzero(new), size - len(cells), width=PROBE_WIDTH, seed=self._rungs)
        self._fair[_index(probes)] = True
        cells += probes
        if len(cells) < size:
            cells += shared(self._asked, alive, order[worth[order] <= 1], size - len(cells))
        return cells


def checked_score(score: Any) -> float | None:
    """A score as a float, or None for no score."""
    if score is None:
        return None
    try:
        value = math.nan if isinstance(score, (str, bytes)) else float(score)
    except (TypeError, ValueError):
        value = math.nan
    if not 0 <= value <= 1:
        raise BadInput(f"A score must be a bool, a number from 0 to 1, or None for a failed call, not {score!r:.60}.")
    return value


def _check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BadInput(f"{name} must be a whole number, at least {least}, not {value!r:.60}.")


def _index(cells: list[Cell]) -> tuple[Numbers, Numbers]:
    candidates, questions = np.array(cells, dtype=np.intp).reshape(-1, 2).T
    return candidates, questions


# The calls that a server may have in flight. It is fixed, so that the race does not depend on --concurrency.
WAVE = 64
WAVES_A_RUNG = 3
# Where half the budget allows it, no prompt is dropped on fewer questions.
FEWEST_TO_DROP = 16


class WaveRace(Race):
    """A `Contest` whose rungs are whole waves of calls, and fewer, since a server stands idle while each rung ends."""

    _most_for_the_opening = 0.5

    def record(self, scores: Mapping[Cell, float | None], costs: Sequence[float | None] = ()) -> None:
        super().record(scores)

    def _rung_size(self, left: int, alive: int) -> int:
        size = super()._rung_size(left, alive)
        if not self._rungs:
            size = max(size, int((~self._asked[self.alive, :FEWEST_TO_DROP]).sum()) + alive)
        if self._max_calls < 2 * WAVE:
            return size
        waves = size // WAVE if self._rungs else math.ceil(size / WAVE)
        return WAVE * max(waves, min(self._max_calls // (4 * WAVE), WAVES_A_RUNG), 1)
