"""The sweep as a DSPy optimizer."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dspy
from dspy.teleprompt import Teleprompter

from stepdial.errors import BadInput
from stepdial.models.prices import Price
from stepdial.terminal import printable
from strategies import Strategy
from sweeps.briefing import Briefing
from sweeps.program_subject import Metric, ProgramSubject
from sweeps.run_files import Run
from sweeps.settings import Settings
from sweeps.sweep import sweep
from sweeps.watcher import Watcher

# Under DSPy's logger, so that it shows and hides with the other optimizers' messages.
log = logging.getLogger("dspy.teleprompt.stepsweep")


class StepSweep(Teleprompter):
    """Finds how long the reasoning in a predictor's demos should be. docs/python.md describes the arguments.

    `metric(example, prediction)` returns a bool or a number from 0 to 1. After `compile`, `result` holds the verdict
    and the tables.
    """

    def __init__(
        self,
        metric: Metric,
        *,
        steps: Sequence[int] | None = None,
        strategies: Sequence[Strategy | str] | None = None,
        writer: dspy.LM | str | None = None,
        search: int | None = None,
        holdout: int | None = None,
        exhaustive: bool = False,
        mixes: int | None = None,
        references: bool | None = None,
        repeats: int = 1,
        tolerance: float = 2.0,
        max_calls: int | None = None,
        max_cost: float | None = None,
        max_minutes: float | None = None,
        price: tuple[float, ...] | None = None,
        concurrency: int | None = None,
        seed: int = 0,
        out: str | Path | None = None,
        storage: str | None = None,
    ) -> None:
        super().__init__()
        if not callable(metric):
            raise BadInput("metric must be a function: metric(example, prediction) -> bool or a number from 0 to 1.")
        if isinstance(steps, int | str):
            raise BadInput(f"steps is a list of lengths, such as range(-2, 9) or [0, 2, 4], not {steps!r}.")
        self.metric = metric
        self.result: Run | None = None
        self._settings = Settings(
            steps=None if steps is None else tuple(steps),
            strategies=strategies,
            writer=writer,
            search=search,
            holdout=holdout,
            exhaustive=exhaustive,
            mixes=mixes,
            references=references,
            repeats=repeats,
            tolerance=tolerance,
            max_calls=max_calls,
            max_cost=max_cost,
            max_minutes=max_minutes,
            price=Price(*price) if price else None,
            concurrency=concurrency,
            seed=seed,
            out=None if out is None else Path(out),
            storage=storage,
        )

    def compile(
        self,
        student: dspy.Module,
        *,
        trainset: Sequence[dspy.Example],
        teacher: dspy.Module | None = None,
        valset: Sequence[dspy.Example] | None = None,
        predictor: str | None = None,
        reasoning_field: str | None = None,
    ) -> Any:
        """A copy of `student` with the recommended demos. With no verdict, that is its base demos."""
        if teacher is not None:
            raise BadInput("StepSweep takes no teacher. Run dspy.BootstrapFewShot with it first, or pass writer=.")
        subject = ProgramSubject(
            student,
            self.metric,
            list(trainset),
            None if valset is None else list(valset),
            predictor=predictor,
            reasoning_field=reasoning_field,
            seed=self._settings.seed,
        )
        if (lm := subject.own_lm or dspy.settings.lm) is None:
            raise BadInput("No LM is configured. Call dspy.configure(lm=dspy.LM(...)) first.")
        findings = sweep(subject, replace(self._settings, model=lm), _LogWatcher())
        self.result = Run(findings.folder)
        result = findings.result
        for text in result["warnings"]:
            log.warning("%s", printable(text))
        for text in (result["summary"], *(result["recommendation"] or {}).get("sentences", ())):
            log.info("%s", printable(text))
        best = subject.tuned(findings.recommended.demos, {}) if findings.recommended else student.deepcopy()
        # MIPROv2 refuses a compiled student, and BootstrapFewShot leaves one.
        best._compiled = False
        return best


class _LogWatcher(Watcher):
    def planned(self, briefing: Briefing) -> None:
        for label, text in briefing.lines:
            log.info("%s: %s", label, printable(text))
        for text in briefing.notes:
            self.note(text)

    def stage(self, doing: str) -> None:
        log.info("%s.", doing)

    def note(self, text: str) -> None:
        log.warning("%s", printable(text))
