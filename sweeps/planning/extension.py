"""The flags that would extend a run most usefully."""

import math

from stepdial.tasks import Splits
from sweeps.planning.budget import MARGIN
from sweeps.planning.sizing import Sizing
from sweeps.settings import Settings

FACTOR = 4
# With under half the questions that a proof needs, a longer test would most likely be money lost.
OUT_OF_REACH = 2
AN_HOUR = 60.0


def larger_run(
    sizing: Sizing,
    settings: Settings,
    splits: Splits,
    stopped_by: str | None,
    needed: int | None,
    spent: float,
    is_held_out: bool,
) -> dict[str, int | float]:
    """Higher caps if they cut the plan. Otherwise more held-out questions, which keeps every reply of the search.

    `needed` is how many would settle a saving, where that is known, and 0 if none would.
    """
    plan, caps, load = sizing.plan, sizing.caps, sizing.load
    if sizing.aimed_minutes and sizing.was_cut:
        return {"--max-minutes": AN_HOUR}
    flags: dict[str, int | float] = {}
    if not (sizing.was_cut or stopped_by):
        holdout = min(
            max(needed, plan.holdout + 1) if needed else FACTOR * plan.holdout,
            splits.max_holdout,
            splits.capacity - plan.search,
        )
        holdout = len(splits.take(plan.search, holdout)[1])
        is_futile = needed is not None and not 0 < needed <= OUT_OF_REACH * holdout
        if is_futile or holdout <= plan.holdout:
            return {}
        # The paper's protocol searches on the questions that it scores, and refuses two different counts.
        flags = {"--search": plan.search if is_held_out else holdout, "--holdout": holdout}
    if caps.calls is not None:
        flags["--max-calls"] = FACTOR * max(caps.calls, math.ceil(load.calls))
    if caps.cost is not None and (
        settings.max_cost is not None or stopped_by == "cost" or FACTOR * load.cost > MARGIN * caps.cost
    ):
        flags["--max-cost"] = math.ceil(100 * FACTOR * max(caps.cost, spent, load.cost + sizing.reservation)) / 100
    if caps.minutes is not None:
        flags["--max-minutes"] = math.ceil(FACTOR * max(caps.minutes, load.seconds / 60, 0.25))
    return flags
