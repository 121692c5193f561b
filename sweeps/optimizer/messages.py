"""A sweep's messages in DSPy's log."""

import logging

from stepdial.terminal import printable
from sweeps.callback import Callback, PlanSummary
from sweeps.runs.files import kept_files
from sweeps.runs.results import Finished
from sweeps.runs.words.next_steps import caveats, further_steps
from sweeps.wording import replayed

# Under DSPy's logger, so that it shows and hides with the other optimizers' messages.
log = logging.getLogger("dspy.teleprompt.stepsweep")


class LogCallback(Callback):
    """Logs the plan, the stages and the result. `plans` keeps the text of every plan."""

    plans = ""

    def planned(self, summary: PlanSummary) -> None:
        lines = [printable(f"{label}: {text}") for label, text in summary.lines]
        self.plans = "\n".join([self.plans, "", *lines]).strip()
        for line in lines:
            log.info("%s", line)
        for text in summary.notes:
            self.note(text)

    def stage(self, doing: str) -> None:
        log.info("%s.", doing)

    def note(self, text: str) -> None:
        log.warning("%s", printable(text))

    def finished(self, finished: Finished) -> None:
        result = finished.result
        for text in (*result.warnings, *kept_files(finished.folder)):
            self.note(text)
        log.log(logging.INFO if result.test else logging.WARNING, "%s", printable(result.summary))
        if result.latency and result.latency.sentence:
            log.info("%s", result.latency.sentence)
        for text in (*caveats(result), *further_steps(result), replayed(finished.replays)):
            log.info("%s", printable(text))
