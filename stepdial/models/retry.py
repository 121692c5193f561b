"""Coping with a server that fails or is overrun: retries, a limit on the calls in flight, and deadlines."""

import math
import random
import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from stepdial.errors import ModelError, setting
from stepdial.models.failures import CallFailed, Refused, Rejected, Transient
from stepdial.models.flex import require_patience

Result = TypeVar("Result")

ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 20
FLAGGED_ATTEMPTS = 3
FIRST_WAIT = 0.25
LONGEST_WAIT = 16.0
# How long nothing may get through before a server counts as dead: one that never took a connection, and any other.
NEVER_REACHED_SECONDS = 1.0
OUTAGE_SECONDS = 5.0
FAILED_CALLS_IN_A_ROW = 10
# A limit on each minute has lifted by then.
RATE_LIMITED_SECONDS = 65.0
# While replies come more often than this, the run is not waiting for the calls that are being retried.
QUIET_SECONDS = 2.0

_AWAITED = {
    "rate_limit": "a rate limit to lift",
    "no_capacity": "capacity in the flex tier",
    "unreachable": "a connection",
    "unavailable": "the server to recover",
    "timeout": "a retry (timeout)",
    "garbled": "a retry (server error)",
}


def back_off(failures: int, retry_after: float | None = None) -> float:
    """Seconds to wait after the nth failure. The spread keeps threads from all coming back together."""
    if retry_after:
        return retry_after * random.uniform(1.0, 1.25)
    return min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(failures - 1, 16)) * random.uniform(0.75, 1.0)


class RetryPolicy:
    """Decides whether to try a call again, to give it up, or to stop the run.

    It sees all of one model's calls, to tell a server that is down from one that fails at times or on one prompt.
    """

    def __init__(self, describe_model: Callable[[], str]) -> None:
        self._describe_model = describe_model
        self._lock = threading.Lock()
        self._reached = False
        self._outage_began = 0.0
        self._outage_failures = 0
        self._failing_prompts: set[str] = set()
        self._failed_calls = 0
        self._working_settings: set[str] = set()
        self._answered_at = -math.inf
        self._rate_limited_at: dict[str, float] = {}
        self._awaited: dict[str, str] = {}

    @property
    def waiting_for(self) -> str | None:
        with self._lock:
            quiet = time.monotonic() - self._answered_at >= QUIET_SECONDS
            return next(iter(self._awaited.values()), None) if quiet else None

    def note_answer(self) -> None:
        """Note that the server has just answered, which ends any outage."""
        with self._lock:
            self._reached, self._answered_at = True, time.monotonic()
            self._outage_failures = 0
            self._failing_prompts.clear()

    def note_reply(self, settings: str) -> None:
        """Note that these settings work, as any reply shows, whether it was bought or replayed."""
        with self._lock:
            self._working_settings.add(settings)
            self._failed_calls = 0
            self._rate_limited_at.clear()

    def note_end(self, key: str) -> None:
        """Note that a call is over, with or without a reply."""
        with self._lock:
            self._awaited.pop(key, None)

    def wait_after(self, fault: Transient, key: str, failures: Counter[str], others_in_flight: bool) -> float:
        """Seconds until the next attempt. Raises CallFailed or Refused to end this call, and ModelError to end all.

        `failures` is the call's own tally, which this keeps.
        """
        if fault.hand_over and failures["hand_over"] < ATTEMPTS:
            failures["hand_over"] += 1
            return 0.0
        if fault.kind == "flagged":
            failures["flagged"] += 1
            if failures["flagged"] >= FLAGGED_ATTEMPTS:
                raise Refused(f"A content filter refused the prompt ({fault}).")
            return back_off(failures["flagged"])
        tally, most = ("rate_limit", RATE_LIMITED_ATTEMPTS) if fault.kind == "rate_limit" else ("other", ATTEMPTS)
        tally = fault.kind if fault.kind == "no_capacity" else tally
        failures[tally] += 1
        with self._lock:
            self._awaited[key] = _AWAITED[fault.kind]
        if fault.kind == "no_capacity":
            require_patience(fault, failures[tally])
            return back_off(failures[tally], fault.retry_after)
        # A call in flight may yet bring a reply, and a server that names a wait is believed once.
        hopeless = not others_in_flight and (failures[tally] > 1 or not fault.retry_after)
        stuck_prompts = self._prompts_stuck_at_rate_limit(key) if fault.kind == "rate_limit" else 0
        used_up = failures[tally] >= most or (hopeless and stuck_prompts == 1)
        if self._is_dead(fault, key) or (hopeless and stuck_prompts > 1) or (used_up and self._too_many_failed_calls()):
            fix = {
                "rate_limit": f"Lower {setting('concurrency')} or raise the account's limit",
                "timeout": f"Raise {setting('timeout')}",
            }.get(fault.kind, "Check that the server is running and that its address is right")
            raise ModelError(
                f"No replies are coming from {self._describe_model()} ({fault}). "
                f"{fix}, then run the same command again."
            )
        if used_up:
            raise CallFailed(f"No reply after {failures.total()} attempts. The last ended in {fault}.")
        return back_off(failures[tally], fault.retry_after)

    def error_for(self, rejection: Rejected, settings: str) -> Exception:
        """The error to raise for a rejection. If its settings have worked, only this one call fails."""
        if settings in self._working_settings and not self._too_many_failed_calls():
            return CallFailed(str(rejection))
        return rejection

    def _is_dead(self, fault: Transient, key: str) -> bool:
        with self._lock:
            self._reached |= fault.kind != "unreachable"
            if fault.kind in ("rate_limit", "garbled"):
                self._outage_failures = 0
                return False
            if not self._outage_failures:
                self._outage_began = time.monotonic()
            self._outage_failures += 1
            self._failing_prompts.add(key)
            lasted = time.monotonic() - self._outage_began
            if not self._reached:
                return self._outage_failures >= 3 and lasted >= NEVER_REACHED_SECONDS
            not_the_prompt = fault.kind == "unreachable" or len(self._failing_prompts) > 1
            return self._outage_failures >= 5 and lasted >= OUTAGE_SECONDS and not_the_prompt

    def _prompts_stuck_at_rate_limit(self, key: str) -> int:
        """How many prompts have been turned away since the last reply, or 0 while the limit may still lift."""
        with self._lock:
            now = time.monotonic()
            self._rate_limited_at.setdefault(key, now)
            lasted = now - min(self._rate_limited_at.values())
            return len(self._rate_limited_at) if lasted >= RATE_LIMITED_SECONDS else 0

    def _too_many_failed_calls(self) -> bool:
        """Count one more, and say whether too many have failed since the last reply."""
        with self._lock:
            self._failed_calls += 1
            return self._failed_calls >= FAILED_CALLS_IN_A_ROW


class Throttle:
    """A limit on calls in flight that shrinks when the server is overrun and grows back while it is not."""

    def __init__(self, most: int) -> None:
        self._most = most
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
                self.limit = min(float(self._most), self.limit + 1 / self.limit)
        finally:
            with self._freed:
                self._in_flight -= 1
                self._freed.notify(max(0, int(self.limit) - self._in_flight))


class Deadlines:
    """Limits the time of a whole call. An HTTP client's timeout starts again at every byte, so a server can outlast it.

    Calls run in threads that are reused. They are daemons, unlike an executor's, so a hung call cannot delay the exit.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._idle_threads = threading.Semaphore(0)

    def within(self, seconds: float, call: Callable[[], Result], if_late: Callable[[Result], None]) -> Result:
        """The call's result, or a timeout. A call cannot be killed, so `if_late` gets what it returns after that."""
        if math.isinf(seconds):
            return call()
        outcome: Future[Result] = Future()
        self._calls.put((partial(copy_context().run, call), outcome))
        if not self._idle_threads.acquire(blocking=False):
            threading.Thread(target=self._serve, daemon=True).start()
        try:
            outcome.exception(min(seconds, threading.TIMEOUT_MAX))
        except TimeoutError:
            outcome.add_done_callback(lambda late: None if late.exception() else if_late(late.result()))
            raise Transient("timeout", "a timeout") from None
        return outcome.result()

    def close(self) -> None:
        """End each thread once it is idle."""
        self._calls.put(None)

    def _serve(self) -> None:
        for call, outcome in iter(self._calls.get, None):
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)
            self._idle_threads.release()
        self.close()  # For the next thread.
