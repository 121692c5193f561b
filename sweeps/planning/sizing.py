"""From the plan that was wished for to the one that will run, given the caps and what a run has spent already."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from stepdial.models.ledger import Ledger, Spent
from sweeps.planning.budget import MARGIN, Budget, Caps
from sweeps.planning.fitting import FEWEST_OF_ANYTHING, smallest
from sweeps.planning.forecast import Forecast, Load
from sweeps.planning.plan import Plan
from sweeps.planning.replanning import choose_plan, plan_record
from sweeps.settings import Settings

SHORT_RUN_MINUTES = 10.0
LOADING_MINUTES = 0.75


@dataclass(frozen=True)
class Sizing:
    """Where the caps allow no sweep, `plan` is the smallest there is. `record` is how a run folder remembers it."""

    wished: Plan
    plan: Plan
    caps: Caps
    affordable: bool
    aimed_minutes: float | None
    load: Load
    holdout_load: Load
    reservation: float
    writes_with_the_model: bool
    record: dict[str, Any]

    @property
    def was_cut(self) -> bool:
        return replace(self.plan, finalists=0) != replace(self.wished, finalists=0)

    def budget(self, ledger: Ledger, is_fixed: bool) -> Budget:
        """A fixed plan may have its held-out replies already, so it holds back only their part of the dollars left."""
        if not is_fixed:
            return Budget(ledger, self.caps, self.holdout_load)
        left = Caps(cost=self.caps.cost).less(Load(cost=ledger.spent.known_cost + self.reservation))
        return Budget(ledger, left, self.holdout_load, most=MARGIN * self.holdout_load.cost / (self.load.cost or 1))


def aims_at_a_short_run(settings: Settings, caps: Caps, slow: bool) -> bool:
    """A slow model's sweep that was given no size and no cap."""
    return slow and caps == Caps() and not (settings.search or settings.holdout)


def size_up(
    wished: Plan,
    settings: Settings,
    forecast: Forecast,
    caps: Caps,
    minutes: float | None,
    spent: Spent,
    records: list[dict[str, Any]],
) -> Sizing:
    """A short run aims at `minutes`. `spent` and `records` are those of the run's earlier invocations."""
    aims = Caps(minutes=(minutes - LOADING_MINUTES) / MARGIN) if minutes else Caps() if settings.is_fixed else caps
    chosen = choose_plan(wished, settings, forecast, aims, spent, records)
    plan = chosen or replace(smallest(wished).with_share(FEWEST_OF_ANYTHING), holdout=FEWEST_OF_ANYTHING)
    return Sizing(
        wished=wished,
        plan=plan,
        caps=caps,
        affordable=chosen is not None or minutes is not None,
        aimed_minutes=minutes,
        load=plan.load(forecast),
        holdout_load=plan.holdout_load(forecast),
        reservation=forecast.reservation,
        writes_with_the_model=forecast.drafting().calls > 0,
        record=plan_record(plan, wished, settings, aims),
    )
