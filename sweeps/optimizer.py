"""The sweep as a DSPy optimizer."""

from __future__ import annotations

import inspect
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import dspy
from dspy.teleprompt import Teleprompter

from stepdial.errors import BadInput, StepdialError
from stepdial.models.prices import Price
from stepdial.terminal import printable
from strategies import Strategy, Style
from sweeps.candidates.dial import Dial
from sweeps.candidates.dials.effort import Effort
from sweeps.candidates.dials.hint import Hint
from sweeps.candidates.dials.shots import Shots
from sweeps.candidates.dials.style import Styles
from sweeps.candidates.program_template import ProgramTemplate
from sweeps.runs import tables
from sweeps.runs.files import Run, kept_files
from sweeps.runs.results import Finished
from sweeps.scoring.metric import CheckedMetric, Metric
from sweeps.scoring.subject import program_subject
from sweeps.settings import Settings
from sweeps.sweep import sweep
from sweeps.watcher import PlanSummary, Watcher
from sweeps.wording import replayed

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
        goal: Literal["accuracy", "cheapest"] = "accuracy",
        min_accuracy: float | None = None,
        steps: Sequence[int] | None = None,
        styles: Sequence[Style | str] | None = None,
        shots: Sequence[int] | None = None,
        hints: Sequence[int | str] | None = None,
        reasoning_effort: Sequence[str] | None = None,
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
        fresh: bool = False,
    ) -> None:
        super().__init__()
        CheckedMetric(metric)
        if isinstance(steps, int | str):
            raise BadInput(f"steps is a list of lengths, such as range(-2, 9) or [0, 2, 4], not {steps!r}.")
        self.metric = metric
        self.result: Run | None = None
        if isinstance(strategies, str | Strategy):
            raise BadInput('strategies is a list, such as [ReadAgain(), "SelfVerify"].')
        with _in_pythons_words():
            self._settings = Settings(
                goal=goal,
                min_accuracy=min_accuracy,
                dials=tuple(_dials(styles=styles, shots=shots, hints=hints, reasoning_effort=reasoning_effort or None)),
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
                fresh=fresh,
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
        """A copy of `student` with the recommended demos. With no shown gain or saving, those are its own."""
        self.result = None
        if teacher is not None:
            raise BadInput("StepSweep takes no teacher. Run dspy.BootstrapFewShot with it first, or pass writer=.")
        if not isinstance(student, dspy.Module):
            raise BadInput('The student must be a DSPy program, such as dspy.ChainOfThought("question -> answer").')
        with _in_pythons_words():
            template = ProgramTemplate(
                student,
                list(trainset),
                None if valset is None else list(valset),
                predictor=predictor,
                reasoning_field=reasoning_field,
                seed=self._settings.seed,
            )
            subject = program_subject(template, CheckedMetric(self.metric))
            finished = sweep(subject, replace(self._settings, model=template.lm), _LogWatcher())
        self.result, result = _ThisRun(finished), finished.result
        for text in (*result.warnings, *kept_files(finished.folder)):
            log.warning("%s", _worded(text))
        log.log(logging.INFO if result.test else logging.WARNING, "%s", _worded(result.summary))
        for text in result.recommendation.sentences if result.recommendation else ():
            log.info("%s", _worded(text))
        log.info("%s", _worded(replayed(finished.replays)))
        chosen = finished.findings.recommended
        best = template.shipped(chosen.program) if chosen else student.deepcopy()
        # MIPROv2 refuses a compiled student, and BootstrapFewShot leaves one.
        best._compiled = False
        return best


def _dials(**named: Any) -> Iterator[Dial[Any]]:
    kinds: dict[str, Callable[[Any], Dial[Any]]] = {"styles": Styles, "shots": Shots, "hints": Hint}
    kinds["reasoning_effort"] = Effort
    for name, values in named.items():
        if isinstance(values, int | str | Style):
            raise BadInput(f"{name} is a list, such as [{values!r}]. An empty one turns that dial off.")
        if values is not None:
            yield kinds[name](values)


class _ThisRun(Run):
    """Read from memory: the folder keeps an earlier verdict when this run reached none, and a later run rewrites it."""

    def __init__(self, finished: Finished) -> None:
        self.folder, self.data, findings = finished.folder, finished.result.as_data(), finished.findings
        self._rows = {
            "answers.jsonl": list(tables.graded_rows(findings.prompts, (findings.search, findings.holdout))),
            "prompts.jsonl": list(tables.saved_prompt_rows(findings)),
        }

    def _lines(self, name: str) -> Iterator[dict[str, Any]]:
        return iter(self._rows[name])


class _LogWatcher(Watcher):
    def planned(self, summary: PlanSummary) -> None:
        for label, text in summary.lines:
            log.info("%s: %s", label, _worded(text))
        for text in summary.notes:
            self.note(text)

    def stage(self, doing: str) -> None:
        log.info("%s.", doing)

    def note(self, text: str) -> None:
        log.warning("%s", _worded(text))


def _worded(text: str) -> str:
    """The sweep's messages name the command line's flags. Here those are arguments."""
    text = re.sub(r"--writer template( \(writer=None in Python\))?", 'writer="template"', text)
    arguments = inspect.signature(StepSweep).parameters

    def reworded(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"`{name}`" if name in arguments else flag[0]

    return printable(re.sub(r"(?<![\w-])--([a-z][a-z-]*)", reworded, text))


@contextmanager
def _in_pythons_words() -> Iterator[None]:
    try:
        yield
    except StepdialError as error:
        error.args = (_worded(str(error)),)
        raise
