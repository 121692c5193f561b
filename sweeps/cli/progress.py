"""The plan, and then progress with the time left, on standard error."""

from __future__ import annotations

import threading
import time
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from sweeps.briefing import Briefing
from sweeps.cli.console import err, note, say
from sweeps.watcher import Watcher

SECONDS_BETWEEN_LINES = 30


class TerminalWatcher(Watcher):
    """A bar in a terminal; in a log, a line for each stage and twice a minute."""

    def __init__(self, plan_is_the_result: bool = False) -> None:
        self._tell_plan = say if plan_is_the_result else note
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=err,
            transient=True,
            disable=not err.is_terminal,
        )
        self._task = self._bar.add_task("", total=None, status="")
        self._lock = threading.Lock()
        self._doing = ""
        self._done = self._bought = self._total = 0
        self._forecast_pace = 0.0
        self._started = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def planned(self, briefing: Briefing) -> None:
        for label, text in briefing.lines:
            self._tell_plan(f"{label:<10} {text}")
        for text in briefing.notes:
            self._tell_plan(text, "yellow")
        self._forecast_pace = briefing.seconds_a_call

    def stage(self, doing: str) -> None:
        if not self._doing:
            note()
            self._bar.start()
        self._doing = doing
        self._bar.update(self._task, description=doing)
        if not err.is_terminal:
            note(f"{doing}.")

    def expect(self, replies_left: int) -> None:
        if not self._total:
            self._started = time.monotonic()
        self._total = self._done + replies_left

    def advance(self, replayed: bool) -> None:
        with self._lock:
            self._done += 1
            self._bought += not replayed

    def tick(self) -> None:
        status = f"{self._done:,} of about {max(self._total, self._done):,} replies{self._time_left()}"
        self._bar.update(self._task, completed=self._done, total=self._total, status=status)
        if not err.is_terminal and time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(f"  {status}")

    def note(self, text: str) -> None:
        note(text, "yellow")

    def _time_left(self) -> str:
        # Batched replies arrive in bursts, so the forecast counts for as much as half a run's worth of them.
        prior = self._total / 2 if self._forecast_pace else 0
        if not self._bought + prior:
            return ""
        pace = (time.monotonic() - self._started + prior * self._forecast_pace) / (self._bought + prior)
        seconds = max(self._total - self._done, 0) * pace
        return f", about {seconds / 60:.0f} min left" if seconds > 90 else f", about {seconds:.0f} s left"
