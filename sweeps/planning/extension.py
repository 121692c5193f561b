"""The flags that would extend a run most usefully."""

from __future__ import annotations

import math

from sweeps.planning.plan import MARGIN
from sweeps.planning.preparation import EMBEDDED_MINUTES, Preparation

GROWTH = 4


def larger_run(ready: Preparation, stopped_by: str | None) -> dict[str, float]:
    """Higher caps if they cut the plan. Otherwise more held-out questions, which keeps every reply of the search."""
    plan, caps, splits = ready.plan, ready.caps, ready.subject.splits
    if ready.sized_to_default and ready.was_cut:
        return {"--max-minutes": GROWTH * EMBEDDED_MINUTES}
    flags: dict[str, float] = {}
    if not (ready.was_cut or stopped_by):
        holdout = min(GROWTH * plan.holdout, splits.max_holdout, splits.capacity - plan.search)
        if holdout <= plan.holdout:
            return {}
        flags = {"--search": plan.search, "--holdout": holdout}
    load = plan.load(ready.forecast)
    if caps.calls is not None:
        flags["--max-calls"] = GROWTH * max(caps.calls, math.ceil(load.calls))
    if caps.cost is not None and (
        ready.settings.max_cost is not None or stopped_by == "cost" or GROWTH * load.cost > MARGIN * caps.cost
    ):
        flags["--max-cost"] = math.ceil(100 * GROWTH * max(caps.cost, load.cost + ready.forecast.reservation)) / 100
    if caps.minutes is not None:
        flags["--max-minutes"] = math.ceil(GROWTH * max(caps.minutes, load.seconds / 60, 0.25))
    return flags
