"""The one retry policy: how long to wait before another attempt, when a call has failed, and when the run has."""

import math
import random
import threading
import time
from collections import Counter
from collections.abc import Callable

from stepdial.errors import ModelError
from stepdial.models.failures import CallFailed, Refused, Rejected, Transient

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

_FIXES = {"rate_limit": "Lower --concurrency or raise the account's limit", "timeout": "Raise --timeout"}
_AWAITED = {
    "rate_limit": "a rate limit to lift",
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
    """Sees all of one model's calls, to tell a server that is down from one that fails at times or on one prompt."""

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
        """The server has just answered."""
        with self._lock:
            self._reached, self._answered_at = True, time.monotonic()
            self._outage_failures = 0
            self._failing_prompts.clear()

    def note_reply(self, settings: str) -> None:
        """Any reply, bought or replayed, shows that the model is of use with these settings."""
        with self._lock:
            self._working_settings.add(settings)
            self._failed_calls = 0
            self._rate_limited_at.clear()

    def note_end(self, key: str) -> None:
        """The call is over, with or without a reply."""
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
        failures[tally] += 1
        with self._lock:
            self._awaited[key] = _AWAITED[fault.kind]
        # A call in flight may yet bring a reply, and a server that names a wait is believed once.
        hopeless = not others_in_flight and (failures[tally] > 1 or not fault.retry_after)
        stuck_prompts = self._prompts_stuck_at_rate_limit(key) if fault.kind == "rate_limit" else 0
        used_up = failures[tally] >= most or (hopeless and stuck_prompts == 1)
        if self._is_dead(fault, key) or (hopeless and stuck_prompts > 1) or (used_up and self._too_many_failed_calls()):
            fix = _FIXES.get(fault.kind, "Check that the server is running and that its address is right")
            raise ModelError(
                f"No replies are coming from {self._describe_model()} ({fault}). "
                f"{fix}, then run the same command again."
            )
        if used_up:
            raise CallFailed(f"No reply after {failures.total()} attempts. The last ended in {fault}.")
        return back_off(failures[tally], fault.retry_after)

    def error_for(self, rejection: Rejected, settings: str) -> Exception:
        """If these settings have worked, the fault lies with this one prompt, which must not block the run."""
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
