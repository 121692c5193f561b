"""A run's caps, and keeping enough of each back from the search to confirm its winner."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from stepdial.errors import BadInput, setting
from stepdial.models.ledger import Ledger
from stepdial.models.lm import Call
from sweeps.models import DEFAULT_DOLLARS, Models
from sweeps.planning.forecast import Load
from sweeps.settings import Settings

# Dollars and minutes are forecasts, so a plan leaves some of each cap unused.
MARGIN = 0.88
# The held-out test may be of a longer prompt than the search's average.
CUSHION = 1.2
MOST_HELD_BACK = 0.6


@dataclass(frozen=True)
class Caps:
    calls: int | None = None
    cost: float | None = None
    minutes: float | None = None

    def less(self, calls: float = 0, cost: float = 0) -> Caps:
        """What is left once this much is used. Minutes start again with each invocation."""
        calls_left = None if self.calls is None else max(self.calls - math.ceil(calls), 0)
        return Caps(calls_left, None if self.cost is None else max(self.cost - cost, 0), self.minutes)

    def allow(self, load: Load) -> bool:
        return (
            (self.calls is None or load.calls <= self.calls)
            and (self.cost is None or load.cost <= self.cost * MARGIN)
            and (self.minutes is None or load.seconds <= self.minutes * 60 * MARGIN)
        )


def caps_for(settings: Settings, models: Models) -> tuple[Caps, list[str]]:
    """The caps that were asked for, or the default one on dollars, and notes on what no cap can count."""
    cost, notes = settings.max_cost, []
    unpriced = [model for model in models.all if model.price is None]
    for model in unpriced:
        tested = model in models.tested
        fix = f"Give {setting('price')} IN,OUT in dollars a million tokens"
        if cost is not None and (tested or model.paid):
            raise BadInput(
                f"{setting('max_cost')} cannot be kept, as the price of {model.name} is unknown. "
                f"{fix if tested else 'Choose another writer or judge'}, or cap the run with {setting('max_calls')}."
            )
        if any(each.paid for each in models.all):
            notes.append(f"The price of {model.name} is unknown, so no dollar cap counts its calls.")
    if cost is None and any(model.paid and model not in unpriced for model in models.all):
        cost = DEFAULT_DOLLARS
    return Caps(settings.max_calls, cost, settings.max_minutes), notes


class Budget:
    """Tells the ledger how much to keep back for the held-out test, from the forecast and then from experience.

    Only the `caps` given here are held back from, and dollars and minutes by no more than the share `most`.
    """

    def __init__(self, ledger: Ledger, caps: Caps, holdout: Load, most: float = MOST_HELD_BACK) -> None:
        self._ledger, self._caps, self._holdout, self._most = ledger, caps, holdout, most
        self._lock = threading.Lock()
        self._calls = self._bought = 0
        self._cost = 0.0
        self._seconds_at_start = ledger.seconds_left

    def observe(self, calls: Sequence[Call]) -> None:
        with self._lock:
            self._calls += len(calls)
            self._bought += sum(not call.replayed for call in calls)
            self._cost += sum(call.cost or 0.0 for call in calls)

    def hold_back_for_holdout(self, and_calls: int = 0) -> None:
        held = self._holdout * (1 + and_calls / max(self._holdout.calls, 1))
        calls, cost, seconds = held.calls, held.cost, held.seconds
        if self._calls:
            cost = CUSHION * calls * self._cost / self._calls
        if not self._bought:
            self._seconds_at_start = self._ledger.seconds_left
        if not seconds and self._caps.minutes:
            pace = (self._seconds_at_start - self._ledger.seconds_left) / self._bought if self._bought else math.inf
            seconds = CUSHION * calls * pace
        self._ledger.keep_back(
            0 if self._caps.calls is None else round(calls),
            min(cost, self._most * (self._caps.cost or 0)),
            min(seconds, self._most * self._seconds_at_start) if self._caps.minutes else 0,
        )

    def release(self) -> None:
        self._ledger.keep_back()

    def out_of_time(self) -> bool:
        return self._ledger.usable_seconds <= 0
