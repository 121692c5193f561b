"""A sweep's messages in DSPy's log. They name the command line's flags, and here those are arguments."""

from __future__ import annotations

import inspect
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from stepdial.errors import StepdialError
from stepdial.terminal import printable
from sweeps.callback import Callback, PlanSummary
from sweeps.runs.files import kept_files
from sweeps.runs.results import Finished
from sweeps.wording import replayed

# Under DSPy's logger, so that it shows and hides with the other optimizers' messages.
log = logging.getLogger("dspy.teleprompt.stepsweep")
_FLAG_AND_WORD = re.compile(r"(?<![\w-])--([a-z][a-z-]*)(?: ([a-z]+))?")


class LogCallback(Callback):
    """`optimizer` is the class whose arguments stand in for the flags."""

    def __init__(self, optimizer: type) -> None:
        self._arguments = inspect.signature(optimizer).parameters
        self.plans = ""

    def planned(self, summary: PlanSummary) -> None:
        lines = [f"{label}: {self._worded(text)}" for label, text in summary.lines]
        self.plans = "\n".join([self.plans, "", *lines]).strip()
        for line in lines:
            log.info("%s", line)
        for text in summary.notes:
            self.note(text)

    def stage(self, doing: str) -> None:
        log.info("%s.", doing)

    def note(self, text: str) -> None:
        log.warning("%s", self._worded(text))

    def finished(self, finished: Finished) -> None:
        result = finished.result
        for text in (*result.warnings, *kept_files(finished.folder)):
            self.note(text)
        log.log(logging.INFO if result.test else logging.WARNING, "%s", self._worded(result.summary))
        for text in (*(result.recommendation.sentences if result.recommendation else ()), replayed(finished.replays)):
            log.info("%s", self._worded(text))

    @contextmanager
    def wording_errors(self) -> Iterator[None]:
        try:
            yield
        except StepdialError as error:
            error.args = (self._worded(str(error)),)
            raise

    def _worded(self, text: str) -> str:
        text = re.sub(r"--writer template( \(writer=None in Python\))?", 'writer="template"', text)
        return printable(_FLAG_AND_WORD.sub(self._as_argument, text))

    def _as_argument(self, found: re.Match[str]) -> str:
        """The word after a flag is its value if the argument's type lists it."""
        name, word = found[1].replace("-", "_"), found[2]
        if name not in self._arguments:
            return found[0]
        if word and repr(word) in self._arguments[name].annotation:
            return f'{name}="{word}"'
        return f"`{name}` {word}" if word else f"`{name}`"
