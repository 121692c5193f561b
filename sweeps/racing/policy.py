"""Successive halving on shared questions, as an ask-and-tell loop over candidate and question numbers."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from stepdial.errors import BadInput
from sweeps.racing import model

Cell = tuple[int, int]

MAX_RUNGS = 12
MIN_RUNG_CALLS = 32
MIN_QUESTIONS = 8
K = dict(steer=0, thr=1.0, probe=3, power=1.0, opt=0.0, final=2.0, first=0.0, drop=9.0, minq=8, stag=0, end=1.0)


def checked_score(score: Any) -> float | None:
    """A score as a float, or None for no score."""
    if score is None:
        return None
    try:
        value = math.nan if isinstance(score, str | bytes) else float(score)
    except (TypeError, ValueError):
        value = math.nan
    if not 0 <= value <= 1:
        raise BadInput(f"A score must be a bool, a number from 0 to 1, or None for a failed call, not {score!r:.60}.")
    return value


class Race:
    def __init__(
        self,
        candidates: int,
        questions: int,
        max_calls: int,
        *,
        known: Mapping[Cell, float | None] | None = None,
        positions: Sequence[float | None] | None = None,
    ) -> None:
        for name, value, least in (
            ("candidates", candidates, 1),
            ("questions", questions, 0),
            ("max_calls", max_calls, 0),
        ):
            if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
                raise BadInput(f"{name} must be a whole number, at least {least}, not {value!r}.")
        self.calls = 0
        self._max_calls = int(max_calls)
        self._scores = np.zeros((candidates, questions))
        self._asked, self._scored, self._fair = np.zeros((3, candidates, questions), dtype=bool)
        self._precision = model.ability_precision([None] * candidates if positions is None else positions)
        self._alive = list(range(candidates))
        self._withdrawn: set[int] = set()
        self._pending: list[Cell] = []
        self._rungs = 0
        self._fit: model.Fit | None = None
        self._store(known or {})
        self._fair |= np.logical_and.accumulate(self._asked, axis=1)

    @property
    def alive(self) -> list[int]:
        return sorted(self._alive)

    @property
    def winner(self) -> int:
        return self.ranking()[0]

    def ranking(self) -> list[int]:
        scored = self._scored.any(1)
        means = self._fit.means.round(9) if self._fit else np.zeros(len(scored))
        return sorted(
            range(len(scored)), key=lambda c: (c in self._withdrawn, not scored[c], c not in self._alive, -means[c], c)
        )

    def estimate(self, candidate: int) -> float | None:
        return float(self._fit.means[candidate]) if self._fit and self._scored[candidate].any() else None

    def fair_questions(self, candidate: int) -> list[int]:
        return np.flatnonzero(self._fair[candidate] & self._scored[candidate]).tolist()

    def withdraw(self, candidate: int) -> None:
        self._withdrawn.add(candidate)
        self._alive = [c for c in self._alive if c != candidate]
        if not self._alive:
            self._alive = [c for c in self.ranking() if c not in self._withdrawn][:2]

    def next_rung(self) -> list[Cell]:
        if not self._pending:
            self._pending = self._plan()
        return [cell for cell in self._pending if cell[0] not in self._withdrawn]

    def record(self, scores: Mapping[Cell, float | None]) -> None:
        self._store(scores)
        if self._pending:
            self._asked[tuple(np.transpose(self._pending))] = True
            self.calls += len(self._pending)
            self._pending = []
            self._rungs += 1
            self._cut()

    def _store(self, scores: Mapping[Cell, float | None]) -> None:
        for cell, score in scores.items():
            value = checked_score(score)
            self._asked[cell] = True
            if value is not None:
                self._scores[cell], self._scored[cell] = value, True
        if self._scored.any() and self._alive:
            self._fit = model.fit(self._scores, self._scored, self._precision, self._alive, self._fit)

    def _cut(self) -> None:
        left = self._max_calls - self.calls
        if not self._fit or left <= 0 or len(self._alive) <= 2:
            return
        alive = np.array(self.alive)
        means, errors = self._fit.means[alive], self._fit.errors[np.ix_(alive, alive)]
        lead = means.argmax()
        sd = np.sqrt(np.maximum(np.diag(errors) + errors[lead, lead] - 2 * errors[lead], 1e-12))
        behind = (means[lead] - means) / sd
        order = np.argsort((behind if K["opt"] else -means).round(9), kind="stable")
        spent = min(self.calls / self._max_calls / K["end"], 1) ** K["power"]
        keep = round(len(self._scores) ** (1 - spent) * K["final"] ** spent)
        keep = min(keep, int((behind < K["drop"]).sum()))
        affordable = int(((~self._asked[alive[order]]).sum(1).cumsum() <= left).sum())
        self._alive = alive[order][: max(keep, affordable, 2)].tolist()

    def _plan(self) -> list[Cell]:
        left, alive = self._max_calls - self.calls, np.array(self.alive, dtype=int)
        if left <= 0 or not len(alive) or self._rungs >= MAX_RUNGS:
            return []
        open_cells = ~self._asked[alive]
        size = max(left // (MAX_RUNGS - self._rungs), MIN_RUNG_CALLS, K["minq"] * len(alive))
        if not self._rungs:
            size = max(size, int(K["first"] * left))
            size = max(min(size, int(0.4 * left)) // len(alive), 1) * len(alive)
        if left - size < MIN_RUNG_CALLS / 2 and self._rungs:
            size = left
        size = min(size, left)
        if not self._rungs and K["stag"]:
            cells = [(i % len(alive), i // K["stag"]) for i in range(size)]
            return cells
        if not K["steer"] or not self._fit or not self._rungs or open_cells.sum() <= left:
            q, c = np.nonzero(open_cells.T)
            self._fair[alive[c[:size]], q[:size]] = True
            return list(zip(alive[c[:size]].tolist(), q[:size].tolist(), strict=True))
        fresh = ~self._asked.any(0)
        worth = self._fit.contest / self._fit.fresh_contest
        order = np.argsort(-worth.round(9), kind="stable")
        good = order[(worth[order] >= K["thr"]) & ~fresh[order]]
        q, c = np.nonzero(open_cells[:, good].T)
        cells = list(zip(alive[c[:size]].tolist(), good[q[:size]].tolist(), strict=True))
        probe = min(K["probe"], len(alive))
        new = np.flatnonzero(fresh)
        turn = np.random.default_rng(self._rungs)
        n = min(size - len(cells), len(new) * probe)
        if n:
            who = np.resize(turn.permutation(alive), n)
            cells += list(zip(who.tolist(), np.repeat(new, probe)[:n].tolist(), strict=True))
        if len(cells) < size:
            rest = order[(worth[order] < K["thr"]) & ~fresh[order]]
            q, c = np.nonzero(open_cells[:, rest].T)
            n = size - len(cells)
            cells += list(zip(alive[c[:n]].tolist(), rest[q[:n]].tolist(), strict=True))
        return cells
