"""Keeping dollars back for a cell's later stages, so that replies dearer than forecast still end in a comparison."""

from __future__ import annotations

from stepdial.models.ledger import Ledger
from sweeps.paper.sizing import Sized
from sweeps.planning.budget import Budget, Caps
from sweeps.planning.forecast import Load

# An earlier stage may take this much of the later ones' money, as their forecasts are as likely to be too high.
SLACK = 0.15


class StagedBudget(Budget):
    """The search, the sweep's held-out test and the other prompts share what is left in proportion to their needs."""

    def __init__(self, ledger: Ledger, sized: Sized) -> None:
        super().__init__(ledger, Caps(), Load())
        self._sized, self._left_at_start = sized, self._left(sized)

    def hold_back_for_holdout(self, and_calls: int = 0) -> None:
        _, test, prompts = (stage.cost for stage in self._sized.stages)
        self._keep(self._left_at_start, test + prompts, self._sized.load.cost)

    def release(self) -> None:
        _, test, prompts = (stage.cost for stage in self._sized.stages)
        self._keep(self._left(self._sized), prompts, test + prompts)

    def release_all(self) -> None:
        self._ledger.keep_back()

    def _keep(self, left: float, part: float, whole: float) -> None:
        self._ledger.keep_back(cost=(1 - SLACK) * left * part / whole if whole else 0)

    def _left(self, sized: Sized) -> float:
        return max((self._ledger.max_cost or 0) - self._ledger.spent.known_cost - sized.reservation, 0)
