"""The race as a sweep runs it for the goal of accuracy."""

from collections.abc import Mapping, Sequence

from sweeps.racing.policy import Race
from sweeps.racing.rungs import Cell

# The calls that a server may have in flight. It is fixed, so that the race does not depend on --concurrency.
WAVE = 64
WAVES_A_RUNG = 3


class WaveRace(Race):
    """A `Contest` whose rungs are whole waves of calls, and fewer, since a server stands idle while each rung ends."""

    def record(self, scores: Mapping[Cell, float | None], costs: Sequence[float | None] = ()) -> None:
        super().record(scores)

    def _rung_size(self, left: int, alive: int) -> int:
        size = super()._rung_size(left, alive)
        if self._max_calls < 2 * WAVE:
            return size
        return WAVE * max(size // WAVE, min(self._max_calls // (4 * WAVE), WAVES_A_RUNG), 1)
