"""The ask-and-tell loop that a search runs, whichever goal it serves."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from sweeps.racing.rungs import Cell


class Contest(Protocol):
    """`Race` documents the methods. `costs` gives each candidate's mean cost a question so far, or None."""

    @property
    def alive(self) -> list[int]: ...

    def next_rung(self) -> list[Cell]: ...

    def record(self, scores: Mapping[Cell, float | None], costs: Sequence[float | None] = ()) -> None: ...

    def withdraw(self, candidate: int) -> None: ...

    def ranking(self) -> list[int]: ...

    def fair_questions(self, candidate: int) -> list[int]: ...
