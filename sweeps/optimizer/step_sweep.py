"""The sweep as a DSPy optimizer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import dspy
import pandas
from dspy.teleprompt import Teleprompter
from optuna.samplers import BaseSampler

from stepdial.errors import BadInput
from stepdial.models.prices import Price
from strategies import Strategy, Style
from strategies.binding import predictors_that_reason
from sweeps.evaluate.metric import CheckedMetric, Metric
from sweeps.optimizer.compilation import Compilation
from sweeps.optimizer.in_turn import InTurn
from sweeps.optimizer.messages import LogCallback
from sweeps.runs import tables
from sweeps.runs.files import Run
from sweeps.runs.results import Finished
from sweeps.settings import Settings
from sweeps.space.dial import Dial
from sweeps.space.dials.hint import Hint
from sweeps.space.dials.own_demos import OwnDemos
from sweeps.space.dials.shots import Shots
from sweeps.space.dials.style import Styles
from sweeps.space.dials.thinking import Thinking
from sweeps.sweep import sweep

_DIALS: dict[str, Callable[[Any], Dial[Any]]] = {"styles": Styles, "shots": Shots, "hints": Hint}
_DIALS |= {"own_demos": OwnDemos, "thinking": Thinking, "reasoning_effort": Thinking}


class StepSweep(Teleprompter):
    """Finds how long the reasoning in a predictor's demos should be. docs/python.md describes the arguments.

    `metric(example, prediction)` returns a bool or a number from 0 to 1. After `compile`, `result` holds the verdict
    and the tables, and `plan` the plan in words.
    """

    def __init__(
        self,
        metric: Metric,
        *,
        goal: Literal["accuracy", "cheapest"] = "accuracy",
        min_accuracy: float | None = None,
        max_latency: float | None = None,
        per_month: int | None = None,
        steps: Sequence[int] | None = None,
        own_demos: Sequence[str] | None = None,
        styles: Sequence[Style | str] | None = None,
        shots: Sequence[int] | None = None,
        hints: Sequence[int | str] | None = None,
        thinking: Sequence[int | str] | None = None,
        reasoning_effort: Sequence[str] | None = None,
        strategies: Sequence[Strategy | str] | None = None,
        compare: Sequence[Strategy | str] = (),
        metric_threshold: float = 1.0,
        writer: dspy.LM | str | None = None,
        search: int | None = None,
        holdout: int | None = None,
        exhaustive: bool = False,
        mixes: int | None = None,
        sampler: BaseSampler | None = None,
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
        dry_run: bool = False,
    ) -> None:
        self._settings = _settings(locals())
        super().__init__()
        CheckedMetric(metric)
        self.metric = metric
        self.result: Run | None = None
        self.plan = ""
        self._dry_run = dry_run
        self._last: tuple[Compilation, Path] | None = None

    def compile(
        self,
        student: dspy.Module,
        *,
        trainset: Sequence[dspy.Example],
        teacher: dspy.Module | None = None,
        valset: Sequence[dspy.Example] | None = None,
        predictor: str | Sequence[str] | None = None,
        reasoning_field: str | None = None,
    ) -> Any:
        """A copy of `student` with the recommended demos. With no shown gain or saving, those are its own."""
        self.result, self._last, self.plan, callback = None, None, "", LogCallback()
        if teacher is not None:
            raise BadInput("StepSweep takes no teacher. Run dspy.BootstrapFewShot with it first, or pass writer=.")
        if not isinstance(student, dspy.Module):
            raise BadInput('The student must be a DSPy program, such as dspy.ChainOfThought("question -> answer").')
        named: Sequence[str | None] = [predictor] if isinstance(predictor, str) else predictor or [None]
        found = (path for name in named for path in predictors_that_reason(student, name, reasoning_field))
        paths = list(dict.fromkeys(found))
        examples = list(trainset), None if valset is None else list(valset)
        # A lone predictor keeps the name that it was given, which is part of what tells its run from others.
        given = Compilation(student, *examples, named[0], reasoning_field, self.metric, self._settings)
        sweeps = InTurn(given, paths) if len(paths) > 1 else given
        if self._dry_run:
            sweeps.show_plans(callback)
            best = student.deepcopy()
        else:
            finished, best = sweeps.run(callback)
            self.result = _ThisRun(finished)
            callback.finished(finished)
            self._keep_for_test(sweeps.testing if isinstance(sweeps, InTurn) and given.valset else given, finished)
        self.plan = callback.plans
        # MIPROv2 refuses a compiled student, and BootstrapFewShot leaves one.
        best._compiled = False
        return best

    def test(self, program: dspy.Module) -> Run:
        """Put a program that was tuned after `compile` through its held-out test, against the student."""
        if self._last is None:
            raise BadInput("test uses the held-out examples of a compile that reached a verdict. Run that first.")
        given, folder = self._last
        if not given.valset:
            raise BadInput(
                "compile held out examples of trainset, which another optimizer may have tuned on. Compile with a "
                "valset, and tune on trainset alone."
            )
        callback = LogCallback()
        finished = sweep(*given.as_a_test(program, folder / "test"), callback)
        callback.finished(finished)
        return _ThisRun(finished)

    def _keep_for_test(self, given: Compilation, finished: Finished) -> None:
        if test := finished.result.test:
            # If the held-out examples chose a change, they have steered whatever is tuned on top of it.
            looks = test.look * finished.changes_the_prompt
            settings = replace(self._settings, holdout=finished.result.settings.holdout, earlier_looks=looks)
            self._last = replace(given, settings=settings), finished.folder


def _settings(arguments: Mapping[str, Any]) -> Settings:
    """The settings that `StepSweep`'s arguments give. One that is named after a field of `Settings` fills it."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if isinstance(steps := given.get("steps"), int | str):
        raise BadInput(f"steps is a list of lengths, such as range(-2, 9) or [0, 2, 4], not {steps!r}.")
    for name in ("strategies", *_DIALS):
        if isinstance(value := given.get(name), int | str | Strategy | Style):
            raise BadInput(f"{name} is a list, such as [{value!r}].")
    if not isinstance(sampler := given.get("sampler"), BaseSampler | None):
        raise BadInput(f"sampler is an Optuna sampler, such as optuna.samplers.TPESampler(seed=0), not {sampler!r}.")
    # An empty list turns a dial off. Thinking is off unless it is listed.
    dials = [dial(given[name]) for name, dial in _DIALS.items() if name in given]
    given["dials"] = tuple(dial for dial in dials if dial.values or not dial.thinks)
    given["steps"] = None if steps is None else tuple(steps)
    given["price"] = Price(*given["price"]) if given.get("price") else None
    given["out"] = Path(given["out"]) if "out" in given else None
    return Settings(**{field.name: given[field.name] for field in fields(Settings) if field.name in given})


class _ThisRun(Run):
    """A run that is read from memory. Its folder may keep an earlier verdict, or be rewritten by a later run."""

    def __init__(self, finished: Finished) -> None:
        self.folder, self.result, findings = finished.folder, finished.result, finished.findings
        self.data = self.result.as_data()
        self._answers = list(tables.graded_rows(findings.prompts, (findings.search, findings.holdout)))

    @cached_property
    def answers(self) -> pandas.DataFrame:
        return pandas.json_normalize(self._answers, sep="_")
