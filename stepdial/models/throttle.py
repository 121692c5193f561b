"""How many calls go out at once."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stepdial.models.failures import Transient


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

    @property
    def in_flight(self) -> int:
        return self._in_flight

    @property
    def silent_seconds(self) -> float:
        """How long calls have been in flight with none answered."""
        return time.monotonic() - self._busy_since if self._in_flight else 0.0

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
