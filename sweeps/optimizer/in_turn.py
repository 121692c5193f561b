"""Sweeping several predictors of one program, each on top of what the earlier ones gave.

The sweeps never see the examples of the final test, which compares the whole program with the student, once.
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import dspy

from stepdial.digest import digest
from stepdial.errors import StepdialError
from stepdial.models.ledger import Spent
from sweeps.callback import Callback
from sweeps.evaluate.task import EvalTask
from sweeps.optimizer.compilation import Compilation
from sweeps.optimizer.messages import LogCallback
from sweeps.planning.budget import Caps
from sweeps.runs.files import Run
from sweeps.runs.folder import recorded_spending
from sweeps.runs.results import Finished
from sweeps.settings import Settings
from sweeps.sweep import plan_of, sweep

# Of each cap, a sweep has this many parts and the final test has one.
PARTS_FOR_A_SWEEP = 2


class InTurn:
    """Sweeps each predictor, and tests the whole. All is planned first, so none is refused after another is paid."""

    def __init__(self, given: Compilation, predictors: Sequence[str]) -> None:
        self._predictors = predictors
        self._sweeping, self.testing = _apart(replace(given, predictor=predictors[-1]))
        whole = plan_of(*self.testing.as_a_test(given.student, given.settings.out, predictors), Callback())
        self._folder, self._caps = whole.folder.path, whole.sizing.caps
        self._parts = PARTS_FOR_A_SWEEP * len(predictors) + 1
        planned = [*(self._sweep_of(name, given.student) for name in predictors), self._test_of(given.student)]
        self._plans = [plan_of(*each, Callback()).summary for each in planned]

    def show_plans(self, callback: Callback) -> None:
        stages = [*(f"The sweep of {name}" for name in self._predictors), "The test of the whole program"]
        for stage, plan in zip(stages, self._plans, strict=True):
            callback.stage(stage)
            callback.planned(plan)

    def run(self, callback: LogCallback) -> tuple[Finished, dspy.Module]:
        """Run the sweeps and the final test, and return that test and the program that it recommends."""
        program, notes = self._sweeping.student, []
        for name in self._predictors:
            callback.stage(f"The sweep of {name}")
            task, settings = self._sweep_of(name, program)
            finished = sweep(task, settings, callback)
            callback.finished(finished)
            if finished.changes_the_prompt:
                program = self._sweeping.recommended(task, finished)
            notes.append(f"The sweep of {name}, in {finished.folder}: {finished.result.summary}")
        callback.stage("The test of the whole program")
        task, settings = self._test_of(program)
        finished = sweep(replace(task, notes=notes), settings, callback)
        return finished, self.testing.recommended(task, finished)

    def _test_of(self, program: dspy.Module) -> tuple[EvalTask, Settings]:
        task, settings = self.testing.as_a_test(program, self._folder, self._predictors)
        return task, _within(settings, self._share(1))

    def _sweep_of(self, name: str, program: dspy.Module) -> tuple[EvalTask, Settings]:
        task, settings = replace(self._sweeping, student=program, predictor=name).as_a_sweep()
        folder = self._folder / "predictors" / f"{name}-{digest(task.identity(), 6)}"
        # Higher caps may change what an earlier predictor gives, and this one then starts again in another folder.
        lost = Spent()
        for earlier in set(folder.parent.glob(f"{name}-*")) - {folder}:
            with suppress(StepdialError):
                lost += recorded_spending(Run(earlier).result.spent.as_data())
        caps = self._share(PARTS_FOR_A_SWEEP).less(lost.calls, lost.known_cost)
        holdout = settings.holdout and min(settings.holdout, task.splits.max_holdout, task.splits.capacity // 2)
        return task, _within(replace(settings, holdout=holdout, out=folder), caps)

    def _share(self, parts: int) -> Caps:
        caps, share = self._caps, parts / self._parts
        return Caps(caps.calls and int(caps.calls * share), *(cap and cap * share for cap in (caps.cost, caps.minutes)))


def _apart(given: Compilation) -> tuple[Compilation, Compilation]:
    """The examples of the sweeps, and those of the final test: half of `valset`, or else a third of `trainset`.

    Related examples stay together, so the share is one of groups.
    """
    pool = list(given.valset or given.trainset)
    random.Random(given.settings.seed).shuffle(pool)
    group_of = given.template(given.student).examples.group_of
    groups = list(dict.fromkeys(map(group_of, pool)))
    taken = set(groups[: len(groups) // (2 if given.valset else 3)])
    trainset, valset = (
        [each for each in part if group_of(each) not in taken] for part in (given.trainset, given.valset or ())
    )
    final = [each for each in pool if group_of(each) in taken]
    return replace(given, trainset=trainset, valset=valset or None), replace(given, trainset=trainset, valset=final)


def _within(settings: Settings, caps: Caps) -> Settings:
    return replace(settings, max_calls=caps.calls, max_cost=caps.cost, max_minutes=caps.minutes)
