"""What a run has spent, and the caps that it may not pass even with many calls in flight."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from stepdial.models.failures import BudgetSpent

# Sums are rounded so that they do not depend on the order in which replies arrived.
_COST_DIGITS = 10


@dataclass(frozen=True)
class Spent:
    """Calls, tokens and dollars. `cost` is None if some call's price is unknown, and `known_cost` sums the others."""

    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    reply_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = 0.0
    known_cost: float = field(default=0.0, repr=False, compare=False)

    def __post_init__(self) -> None:
        known = round(self.known_cost if self.cost is None else self.cost, _COST_DIGITS)
        object.__setattr__(self, "known_cost", known)
        if self.cost is not None:
            object.__setattr__(self, "cost", known)

    def __add__(self, other: "Spent") -> "Spent":
        known = self.known_cost + other.known_cost
        return Spent(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reply_tokens + other.reply_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            None if self.cost is None or other.cost is None else known,
            known,
        )


@dataclass
class Surcharge:
    """Dollars that a call may be billed on top of its worst case. The ledger reads them afresh, even in flight.

    No call is made without room for what was `seen`. Calls go out together only with room for what is `feared`.
    """

    seen: float = 0.0
    feared: float = 0.0


@dataclass(frozen=True, eq=False)
class Reservation:
    worst_cost: float
    surcharge: Surcharge


class Ledger:
    """The one account of a run, shared by all its models and threads. Set the `max_` attributes to move a cap.

    Calls and cost include `already`, which earlier invocations of the run spent. Minutes count from now.
    """

    def __init__(
        self,
        run_id: str,
        already: Spent | None = None,
        *,
        max_calls: int | None = None,
        max_cost: float | None = None,
        max_minutes: float | None = None,
    ) -> None:
        self.run_id = run_id
        self.spent = already or Spent()
        self.max_calls = max_calls
        self.max_cost = max_cost
        self.max_minutes = max_minutes
        self._started = time.monotonic()
        self._kept_calls, self._kept_cost, self._kept_seconds = 0, 0.0, 0.0
        self._reserved: set[Reservation] = set()
        self._changed = threading.Condition()

    @property
    def seconds_left(self) -> float:
        """The seconds until the deadline, those kept back included. They are infinite without a cap."""
        if self.max_minutes is None:
            return math.inf
        return max(0.0, self.max_minutes * 60 - (time.monotonic() - self._started))

    @property
    def usable_seconds(self) -> float:
        return self.seconds_left - self._kept_seconds

    def keep_back(self, calls: int = 0, cost: float = 0.0, seconds: float = 0.0) -> None:
        """Hold this much of each cap out of reach, in place of what was held before."""
        with self._changed:
            self._kept_calls, self._kept_cost, self._kept_seconds = calls, cost, seconds
            self._changed.notify_all()

    def check_time(self, seconds: float) -> None:
        """Raise unless something that takes this long would end before the deadline."""
        if seconds >= self.usable_seconds:
            raise BudgetSpent("minutes")

    def reserve(
        self, worst_cost: float, check_stop: Callable[[], None] = lambda: None, surcharge: Surcharge | None = None
    ) -> Reservation:
        """Set aside one call and its worst cost, waiting if only other reservations are in the way.

        Each reservation must be followed by one `settle`. `check_stop` raises to end the wait.
        """
        wanted = Reservation(worst_cost, surcharge or Surcharge())
        with self._changed:
            while True:
                check_stop()
                self.check_time(0.0)
                if not self._calls_fit(1):
                    raise BudgetSpent("calls")
                if not self._cost_fits(worst_cost + wanted.surcharge.seen):
                    raise BudgetSpent("cost")
                if not self._reserved or self._fit_together([wanted, *self._reserved]):
                    self._reserved.add(wanted)
                    return wanted
                self._changed.wait(0.1)

    def settle(self, reservation: Reservation | None, billed: Spent) -> None:
        """Replace a reservation with what the call really took, which is nothing if it failed."""
        with self._changed:
            self._reserved -= {reservation}
            self.spent += billed
            self._changed.notify_all()

    def _fit_together(self, reservations: list[Reservation]) -> bool:
        most = sum(each.worst_cost + each.surcharge.feared for each in reservations)
        return self._calls_fit(len(reservations)) and self._cost_fits(most)

    def _calls_fit(self, calls: int) -> bool:
        return self.max_calls is None or self.spent.calls + self._kept_calls + calls <= self.max_calls

    def _cost_fits(self, cost: float) -> bool:
        if self.max_cost is None or cost == 0:
            return True
        return round(self.spent.known_cost + self._kept_cost + cost, _COST_DIGITS) <= self.max_cost
