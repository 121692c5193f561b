"""The plan, and then progress with the time left, on standard error."""

import math
import threading
import time
from collections.abc import Iterator
from typing import Self

from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from stepdial.terminal import printable
from sweeps.callback import Callback, PlanSummary
from sweeps.cli.console import console, note, say

SECONDS_BETWEEN_LINES = 30
# The first replies of a batch have waited for the whole batch's reading, so they say little about the pace.
REPLIES_TO_TRUST = 192
REPLIES_TO_TIME = 64

err = console(stderr=True)


class _Bar(Progress):
    """A bar with its stage on a line above, as a long stage would push the time left out of a narrow terminal."""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from (Text(printable(task.description)) for task in self.tasks)
        yield self.make_tasks_table(self.tasks)


class TerminalCallback(Callback):
    """Shows progress: as a bar in a terminal, and in a log as a line for each stage and twice a minute."""

    def __init__(self, plan_is_the_result: bool = False) -> None:
        self._tell_plan = say if plan_is_the_result else note
        self._bar = _Bar(
            BarColumn(bar_width=24),
            TextColumn("{task.fields[status]}", markup=False),
            console=err,
            transient=True,
            disable=not err.is_interactive,
        )
        self._task = self._bar.add_task("", total=None, status="")
        self._lock = threading.Lock()
        self._doing = ""
        self._cause: str | None = None
        self._causes_told: set[str] = set()
        self._done = self._bought = self._total = self._at_once = self._written = 0
        self._forecast_pace = 0.0
        self._started = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def planned(self, summary: PlanSummary) -> None:
        for label, text in summary.lines:
            self._tell_plan(f"{label:<10} {text}")
        for text in summary.notes:
            self._tell_plan(text, "yellow")
        self._forecast_pace, self._at_once = summary.seconds_a_reply, summary.replies_at_once

    def stage(self, doing: str) -> None:
        if not self._doing:
            note()
            self._bar.start()
        self._doing = doing
        self._bar.update(self._task, description=doing, status="")
        if not err.is_interactive:
            note(f"{doing}.")

    def drafted(self, tries: int) -> None:
        self._show(f"{tries:,} questions tried as demos")

    def written(self) -> None:
        with self._lock:
            self._written += 1
            self._show(f"writer replies so far: {self._written:,}")

    def expect(self, replies_left: int) -> None:
        if not self._total:
            self._started = time.monotonic()
        self._total = self._done + replies_left

    def advance(self, replayed: bool) -> None:
        with self._lock:
            self._done += 1
            self._bought += not replayed

    def waiting(self, cause: str | None) -> None:
        """Show why no call goes out. A log gets a line at once for a cause that is new."""
        self._cause = cause
        if cause and cause not in self._causes_told:
            self._causes_told.add(cause)
            self._last_line = -math.inf

    def tick(self) -> None:
        self._bar.update(self._task, completed=self._done, total=self._total)
        outlook = f", waiting for {self._cause}" if self._cause else self._time_left()
        self._show(f"{self._done:,} of about {max(self._total, self._done):,} replies{outlook}")

    def note(self, text: str) -> None:
        note(text, "yellow")

    def _show(self, status: str) -> None:
        self._bar.update(self._task, status=status)
        if not err.is_interactive and time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(f"  {status}")

    def _time_left(self) -> str:
        elapsed, left = time.monotonic() - self._started, max(self._total - self._done, 0)
        if not self._forecast_pace and self._bought < max(min(REPLIES_TO_TIME, left), 1):
            return ""
        # The replies under way are half written on average, and the time for that half has been spent.
        begun = min(left, self._at_once) / 2
        measured = (left - begun) * elapsed / max(self._bought + begun, 1)
        forecast = max(self._forecast_pace * (self._bought + left) - elapsed, self._forecast_pace * left / 2)
        # Batched replies come late and in bursts, so the measured pace takes over only as the run goes on.
        enough = max(min(self._bought + left, REPLIES_TO_TRUST), 1)
        trust = min(self._bought / enough, 1) ** 2 if self._forecast_pace else 1
        seconds = trust * measured + (1 - trust) * forecast
        return f", about {seconds / 60:.0f} min left" if seconds > 90 else f", about {seconds:.0f} s left"
