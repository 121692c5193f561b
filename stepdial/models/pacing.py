"""How many calls go out at once, how long to wait before another attempt, and when to stop trying."""

import random
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stepdial.models.faults import Transient

ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 20
FIRST_WAIT = 0.25
LONGEST_WAIT = 16.0
# How long nothing may get through before a server counts as dead: one that never took a connection, and any other.
NEVER_REACHED_SECONDS = 1.0
OUTAGE_SECONDS = 5.0
FAILED_CALLS_IN_A_ROW = 10


def back_off(fault: Transient, failures: int) -> float:
    """Seconds to wait after a call's nth failure. The spread keeps threads from all coming back together."""
    if fault.retry_after:
        return fault.retry_after * random.uniform(1.0, 1.25)
    return min(LONGEST_WAIT, FIRST_WAIT * 2 ** (failures - 1)) * random.uniform(0.75, 1.0)


class Throttle:
    """A limit on calls in flight that shrinks when the server is overrun and grows back while it is not."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.limit = float(most)
        self._in_flight = 0
        self._answered = 0
        self._last_cut = self._busy_since = self._busy_seconds = 0.0
        self._durations: deque[float] = deque(maxlen=32)
        self._freed = threading.Condition()

    @property
    def usual_seconds(self) -> float:
        """The median time of recent calls, or 0 before the first."""
        with self._freed:
            return statistics.median(self._durations) if self._durations else 0.0

    @property
    def queue_seconds(self) -> float:
        """How long the calls in flight will take at the rate achieved so far."""
        with self._freed:
            return self._in_flight * self._busy_seconds / self._answered if self._answered else 0.0

    @contextmanager
    def slot(self, check_stop: Callable[[], None]) -> Iterator[None]:
        with self._freed:
            check_stop()
            while self._in_flight >= int(self.limit):
                self._freed.wait(0.1)
                check_stop()
            if not self._in_flight:
                self._busy_since = time.monotonic()
            self._in_flight += 1
        started = time.monotonic()
        try:
            yield
        except Transient as fault:
            with self._freed:
                # Calls sent before the last cut say nothing about the limit that followed it.
                if fault.kind in ("rate_limit", "timeout") and started > self._last_cut:
                    self.limit, self._last_cut = max(1.0, self.limit * 0.7), time.monotonic()
            raise
        else:
            with self._freed:
                now = time.monotonic()
                self._durations.append(now - started)
                self._busy_seconds += now - self._busy_since
                self._busy_since = now
                self._answered += 1
                self.limit = min(float(self.most), self.limit + 1 / self.limit)
        finally:
            with self._freed:
                self._in_flight -= 1
                self._freed.notify(max(0, int(self.limit) - self._in_flight))


class Outage:
    """Tells a server that is down from one that fails now and then, or fails on one prompt."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reached = False
        self._since = 0.0
        self._failures = 0
        self._prompts: set[str] = set()
        self._given_up = 0

    def end(self) -> None:
        with self._lock:
            self._reached = True
            self._failures = 0
            self._prompts.clear()

    def note_progress(self) -> None:
        self._given_up = 0

    def proves_dead(self, fault: Transient, key: str) -> bool:
        with self._lock:
            self._reached |= fault.kind != "unreachable"
            if fault.kind in ("rate_limit", "garbled"):
                self._failures = 0
                return False
            if not self._failures:
                self._since = time.monotonic()
            self._failures += 1
            self._prompts.add(key)
            lasted = time.monotonic() - self._since
            if not self._reached:
                return self._failures >= 3 and lasted >= NEVER_REACHED_SECONDS
            not_the_prompt = fault.kind == "unreachable" or len(self._prompts) > 1
            return self._failures >= 5 and lasted >= OUTAGE_SECONDS and not_the_prompt

    def gives_up_on_all(self) -> bool:
        """Count a call whose retries are used up, and say whether too many have been since the last reply."""
        with self._lock:
            self._given_up += 1
            return self._given_up >= FAILED_CALLS_IN_A_ROW
