"""A race that spends its calls near the edge, where a cheaper prompt may or may not keep the baseline's accuracy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sweeps.racing.policy import checked_score
from sweeps.racing.rungs import Cell, shared

OPENING_SHARE, FEWEST_IN_THE_OPENING = 0.4, 8
# The most challengers in each rung after the opening.
FIELDS = (6, 4, 3)
# A rung fills a hosted model's parallel calls, and whole batches of a model in process, where the budget allows.
MIN_RUNG_CALLS, BATCH = 64, 24


@dataclass(frozen=True)
class Prospect:
    """What a candidate may be worth: at worst and at best, as far as its scores tell."""

    candidate: int
    low: float
    high: float


# Takes every candidate's scores and cost. Gives the baseline and those that could replace it, best first.
Appraisal = Callable[[Sequence[Mapping[int, float]], Sequence[float | None]], Sequence[Prospect]]


class EdgeRace:
    """A `Contest`. After a shared opening, only the baseline and the challengers that could still lead are asked.

    Every candidate is asked the questions in order from 0. `scores` and `costs` hold what each brings to the race.
    In an `exhaustive` race the opening has all the questions.
    """

    def __init__(
        self,
        scores: Sequence[Mapping[int, float]],
        costs: Sequence[float | None],
        baseline: int,
        questions: int,
        max_calls: int,
        appraise: Appraisal,
        *,
        exhaustive: bool = False,
    ) -> None:
        self._scores, self._costs = [dict(known) for known in scores], list(costs)
        self._baseline, self._left, self._appraise = baseline, max_calls, appraise
        self._asked = np.zeros((len(scores), questions), dtype=bool)
        for candidate, known in enumerate(scores):
            # A gap below a known score was a failed call, and is not asked again.
            self._asked[candidate, : max(known, default=-1) + 1] = True
        self._opening_depth = questions if exhaustive else self._depth_of_opening()
        self._alive = set(range(len(scores)))
        self._withdrawn: set[int] = set()
        self._pending: list[Cell] = []
        self._openings = self._rungs = 0

    @property
    def alive(self) -> list[int]:
        return sorted(self._alive)

    def ranking(self) -> list[int]:
        """The likeliest saving first. Those that could not replace the baseline follow it, the withdrawn last."""
        order = dict.fromkeys([*(p.candidate for p in self._prospects()), *range(len(self._scores))])
        return sorted(order, key=lambda candidate: (candidate in self._withdrawn, not self._scores[candidate]))

    def fair_questions(self, candidate: int) -> list[int]:
        return sorted(self._scores[candidate])

    def withdraw(self, candidate: int) -> None:
        """Those that were cut while it led get another chance."""
        if candidate in self._withdrawn:
            return
        self._withdrawn.add(candidate)
        self._alive = set(range(len(self._scores))) - self._withdrawn
        if self._openings and not self._pending:
            self._cut()

    def next_rung(self) -> list[Cell]:
        if all(candidate in self._withdrawn for candidate, _ in self._pending):
            self._pending = self._plan()
        return [cell for cell in self._pending if cell[0] not in self._withdrawn]

    def record(self, scores: Mapping[Cell, float | None], costs: Sequence[float | None] = ()) -> None:
        for (candidate, question), score in scores.items():
            if (value := checked_score(score)) is not None:
                self._scores[candidate][question] = value
        for candidate, cost in enumerate(costs):
            if cost is not None:
                self._costs[candidate] = cost
        for cell in self._pending:
            self._asked[cell] = True
        self._left -= len(self._pending)
        self._pending = []
        self._cut()

    def _prospects(self) -> Sequence[Prospect]:
        costs = [None if candidate in self._withdrawn else cost for candidate, cost in enumerate(self._costs)]
        return self._appraise(self._scores, costs)

    def _challengers(self) -> list[Prospect]:
        """By what they may be worth at best, so that an unlucky start does not hide a large saving."""
        alive = (p for p in self._prospects() if p.candidate in self._alive and p.candidate != self._baseline)
        return sorted(alive, key=lambda p: -p.high)

    def _unmeasured(self) -> list[int]:
        return [candidate for candidate in self.alive if not self._scores[candidate]]

    def _cut(self) -> None:
        """A challenger stays while it could be worth something, and as much as any other is sure to be.

        One that was cut comes back if the others' scores have since made it so.
        """
        if self._unmeasured() and self._openings < 2:
            return
        challengers = [p for p in self._prospects() if p.candidate != self._baseline]
        sure = max((p.low for p in challengers), default=0.0)
        kept = {p.candidate for p in challengers if p.high > 0 and p.high >= sure}
        self._alive = {self._baseline, *kept} - self._withdrawn

    def _plan(self) -> list[Cell]:
        if self._left <= 0 or self._baseline in self._withdrawn:
            return []
        # Whoever got no reply in the opening is given a second one.
        while self._openings < 2:
            self._openings += 1
            field = self.alive if self._openings == 1 else self._unmeasured()
            if field and (cells := self._up_to(self._openings * self._opening_depth, field)):
                return cells
        self._cut()
        challengers = [p.candidate for p in self._challengers()]
        while len(challengers) > 1 and self._rungs < len(FIELDS):
            field, rungs_left = challengers[: FIELDS[self._rungs]], len(FIELDS) - self._rungs
            self._rungs += 1
            calls = max(self._left // rungs_left, MIN_RUNG_CALLS)
            calls = self._left if self._left - calls < MIN_RUNG_CALLS else calls
            depth = self._depth(calls, [self._baseline, *field])
            batched = depth - depth % BATCH
            whole_batches = self._up_to(batched, field) if calls < self._left and depth < self._asked.shape[1] else []
            if cells := whole_batches if len(whole_batches) >= MIN_RUNG_CALLS else self._up_to(depth, field):
                return cells
        return []

    def _depth_of_opening(self) -> int:
        each = self._left // max(sum(not known for known in self._scores), 1)
        depth = max(round(OPENING_SHARE * each), min(each, FEWEST_IN_THE_OPENING), 1)
        if brought := int(self._asked.sum(1).max()):
            # Newcomers only catch up, which leaves calls for those that bring scores and are still in doubt.
            depth = min(depth, max(brought, FEWEST_IN_THE_OPENING))
        return depth - depth % BATCH if depth > BATCH else depth

    def _depth(self, calls: int, field: Sequence[int]) -> int:
        """How many of the first questions `calls` can bring the whole field up to."""
        return int(((~self._asked[list(field)]).sum(0).cumsum() <= calls).sum())

    def _up_to(self, depth: int, field: Sequence[int]) -> list[Cell]:
        candidates = np.array(list(dict.fromkeys([self._baseline, *field])), dtype=np.intp)
        return shared(self._asked, candidates, np.arange(min(depth, self._asked.shape[1])), self._left)
