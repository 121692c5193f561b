"""The plan, and then progress with the time left, on standard error."""

import threading
import time
from collections.abc import Iterator
from typing import Self

from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from stepdial.models.activity import Activity
from stepdial.terminal import printable
from sweeps.callback import IDLE, Callback, PlanSummary
from sweeps.cli.console import console, note, say

SECONDS_BETWEEN_LINES = 30
SECONDS_TO_FIRST_LINE = 5
SILENCE_TO_SHOW = 2
# The first replies of a batch have waited for the whole batch's reading, so they say little about the pace.
REPLIES_TO_TRUST = 192
REPLIES_TO_TIME = 64

err = console(stderr=True)


class _Bar(Progress):
    """A bar with its stage above and the calls below, as one line would push the time left out of a narrow terminal."""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from (Text(printable(task.description)) for task in self.tasks)
        yield self.make_tasks_table(self.tasks)
        yield from (Text(task.fields["calls"]) for task in self.tasks)


class TerminalCallback(Callback):
    """Shows progress: as a bar in a terminal, and in a log as a line for each stage, soon after and twice a minute."""

    def __init__(self, plan_is_the_result: bool = False) -> None:
        self._tell_plan = say if plan_is_the_result else note
        self._bar = _Bar(
            BarColumn(bar_width=24),
            TextColumn("{task.fields[status]}", markup=False),
            console=err,
            transient=True,
            disable=not err.is_interactive,
        )
        self._task = self._bar.add_task("", total=None, status="", calls="")
        self._lock = threading.Lock()
        self._doing = self._drafted = ""
        self._causes_told: set[str] = set()
        self._done = self._bought = self._total = self._written = 0
        self._forecast_pace = self._filled = 0.0
        self._started = time.monotonic()
        self._next_line = self._started + SECONDS_BETWEEN_LINES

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
        self._forecast_pace = summary.seconds_a_reply

    def stage(self, doing: str) -> None:
        if not self._doing:
            note()
            self._bar.start()
        self._doing, self._drafted = doing, ""
        self._next_line = min(self._next_line, time.monotonic() + SECONDS_TO_FIRST_LINE)
        self._bar.update(self._task, description=doing, status="", calls="")
        if not err.is_interactive:
            note(f"{doing}.")

    def drafting(self, activity: Activity) -> None:
        self._show(self._drafted, activity)

    def drafted(self, tries: int) -> None:
        self._drafted = f"{tries:,} questions tried as demos"
        self._show(self._drafted)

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

    def tick(self, activity: Activity = IDLE) -> None:
        part = activity.tokens.part_replies if activity.tokens else 0.0
        # A program's second call starts from nothing, and the bar does not go back for that.
        self._filled = max(self._filled, self._done + part)
        self._bar.update(self._task, completed=self._filled, total=self._total)
        outlook = "" if activity.waiting_for else self._time_left(part, 0 if activity.tokens else activity.calls)
        self._show(f"{self._done:,} of about {max(self._total, self._done):,} replies{outlook}", activity)

    def note(self, text: str) -> None:
        note(text, "yellow")

    def _show(self, status: str, activity: Activity = IDLE) -> None:
        """Update the bar, or write a line to the log if one is due. A new cause of a wait makes one due at once."""
        if cause := activity.waiting_for:
            status = _joined(status, f"waiting for {cause}")
            if cause not in self._causes_told:
                self._causes_told.add(cause)
                self._next_line = time.monotonic()
        calls = _calls(activity)
        self._bar.update(self._task, status=status, calls=calls)
        if not err.is_interactive and (status or calls) and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + SECONDS_BETWEEN_LINES
            note(f"  {_joined(status, calls)}")

    def _time_left(self, part: float, unseen: int) -> str:
        """`part` is the work seen on the replies under way, in whole replies. A server's `unseen` calls show none."""
        elapsed = time.monotonic() - self._started
        bought, left = self._bought + part, max(self._total - self._done - part, 0)
        if not self._forecast_pace and bought < max(min(REPLIES_TO_TIME, left), 1):
            return ""
        # Unseen replies are half written on average, and the time for that half has been spent.
        begun = min(left, unseen) / 2
        measured = (left - begun) * elapsed / max(bought + begun, 1)
        forecast = max(self._forecast_pace * (bought + left) - elapsed, self._forecast_pace * left / 2)
        # The first replies say little of the rest, so the measured pace takes over only as the run goes on.
        enough = max(min(bought + left, REPLIES_TO_TRUST), 1)
        trust = min(bought / enough, 1) ** 2 if self._forecast_pace else 1
        seconds = trust * measured + (1 - trust) * forecast
        return f", about {seconds / 60:.0f} min left" if seconds > 90 else f", about {seconds:.0f} s left"


def _calls(activity: Activity) -> str:
    """The calls in flight, with their tokens where those are known, and the wait for the next reply."""
    if not activity.calls:
        return ""
    tokens = activity.tokens
    is_silent = activity.silent_seconds >= SILENCE_TO_SHOW
    return _joined(
        f"{activity.calls:,} call{'s' * (activity.calls > 1)} under way",
        f"{tokens.read:,} tokens read and {tokens.written:,} written" if tokens else "",
        f"{activity.silent_seconds:.0f} s waited" if is_silent else "",
    )


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
