"""What every race shares: the loop that a search runs, and ways to fill a rung with (candidate, question) cells.

A rung lists its cells question by question, so one that is cut short still compares like with like.
"""

import random
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Cell = tuple[int, int]
Numbers = NDArray[np.intp]


def shared(asked: NDArray[np.bool_], candidates: Numbers, questions: Numbers, limit: int) -> list[Cell]:
    """Put each question in turn to every candidate that has not had it, up to `limit` cells."""
    columns, rows = np.nonzero(~asked[np.ix_(candidates, questions)].T)
    return list(zip(candidates[rows[:limit]].tolist(), questions[columns[:limit]].tolist(), strict=True))


def dealt(candidates: Numbers, questions: Numbers, limit: int, *, width: int, seed: int) -> list[Cell]:
    """Put each unasked question to `width` candidates, up to `limit` cells, with equal turns and changing partners."""
    rng, width = random.Random(seed), min(width, len(candidates))
    cells: list[Cell] = []
    waiting: list[int] = []
    for question in questions[: -(-limit // width)].tolist():
        hand, waiting = waiting[:width], waiting[width:]
        if len(hand) < width:
            waiting = rng.sample(candidates.tolist(), len(candidates))
            extra = [candidate for candidate in waiting if candidate not in hand][: width - len(hand)]
            hand, waiting = hand + extra, [candidate for candidate in waiting if candidate not in extra]
        cells += [(candidate, question) for candidate in hand]
    return cells[:limit]


class Contest(Protocol):
    """`Race` documents the methods. `costs` gives each candidate's mean cost a question so far, or None."""

    @property
    def alive(self) -> list[int]: ...

    def next_rung(self) -> list[Cell]: ...

    def record(self, scores: Mapping[Cell, float | None], costs: Sequence[float | None] = ()) -> None: ...

    def withdraw(self, candidate: int) -> None: ...

    def ranking(self) -> list[int]: ...

    def fair_questions(self, candidate: int) -> list[int]: ...
