"""What one call of `compile` was given, and the sweeps and tests that can be made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import dspy

from programs.references import TUNED
from stepdial.errors import BadInput
from stepdial.tasks import Splits
from sweeps.callback import Callback
from sweeps.evaluate.metric import CheckedMetric, Metric
from sweeps.evaluate.task import EvalTask, program_task
from sweeps.runs.results import Finished
from sweeps.settings import TEMPLATE, Settings
from sweeps.space.dials.reference import reference
from sweeps.space.program_template import ProgramTemplate
from sweeps.space.rival_template import RivalTemplate
from sweeps.sweep import show_plan, sweep


@dataclass(frozen=True)
class Compilation:
    student: dspy.Module
    trainset: Sequence[dspy.Example]
    valset: Sequence[dspy.Example] | None
    predictor: str | None
    reasoning_field: str | None
    metric: Metric
    settings: Settings

    def show_plans(self, callback: Callback) -> None:
        show_plan(*self.as_a_sweep(), callback)

    def run(self, callback: Callback) -> tuple[Finished, dspy.Module]:
        """Sweep the predictor, and return the sweep and the program that it recommends."""
        task, settings = self.as_a_sweep()
        finished = sweep(task, settings, callback)
        return finished, self.recommended(task, finished)

    def as_a_sweep(self) -> tuple[EvalTask, Settings]:
        template = self.template(self.student)
        return program_task(template, CheckedMetric(self.metric)), replace(self.settings, model=template.lm)

    def as_a_test(
        self, tuned: dspy.Module, folder: Path | None, swept: Sequence[str] = ()
    ) -> tuple[EvalTask, Settings]:
        """The test of `tuned` against the student, on the held-out examples that are related to no demo of either."""
        original = self.template(self.student)
        task, examples = program_task(original, CheckedMetric(self.metric)), original.examples
        questions = task.splits.holdout_order[: self.settings.holdout]
        if leaked := examples.shown_in(tuned).intersection(questions):
            raise BadInput(
                f"The program's demos show {len(leaked)} of the held-out examples, so a test would flatter it. Tune it "
                "on trainset alone."
            )
        related = examples.related_to(tuned)
        questions = tuple(question for question in questions if question not in related)
        if len(questions) < 2:
            raise BadInput("The program's demos are related to all of valset. Give it examples on other passages.")
        rival = self.template(tuned)
        splits = Splits(task.name, rival.own_demos, (), 0, True, questions, questions)
        task = replace(task, splits=splits, template=RivalTemplate(original, rival, swept), notes=())
        unturned = replace(self.settings, compare=(), steps=(0,), dials=(), search=None, strategies=None)
        unturned = replace(unturned, contenders=(reference(TUNED),), writer=TEMPLATE, model=original.lm, out=folder)
        return task, replace(unturned, holdout=self.settings.holdout and len(questions))

    def recommended(self, task: EvalTask, finished: Finished) -> dspy.Module:
        """A copy of the program to ship, under the user's own LMs."""
        template, chosen = task.template, finished.findings.recommended
        if chosen is None:
            return self.student.deepcopy()
        assert isinstance(template, RivalTemplate | ProgramTemplate)
        return template.shipped(chosen)

    def template(self, program: dspy.Module) -> ProgramTemplate:
        which = {"predictor": self.predictor, "reasoning_field": self.reasoning_field}
        return ProgramTemplate(program, self.trainset, self.valset, seed=self.settings.seed, **which)
