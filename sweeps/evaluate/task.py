"""What a sweep tunes: questions, a template that asks them, and a scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from programs.adapter import Layout
from stepdial.answers import Reader
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.store import Record
from stepdial.tasks import Question, Splits, Task, split
from sweeps.evaluate.metric import CheckedMetric, MetricScorer
from sweeps.evaluate.scoreboard import Gold
from sweeps.evaluate.scorer import AnswerScorer, Measure, Scorer
from sweeps.space.program_template import ProgramTemplate
from sweeps.space.task_template import TaskTemplate
from sweeps.space.template import Template


@dataclass(frozen=True, eq=False)
class EvalTask:
    """Questions, the template that asks them, and the scorer. `kind` is that of the answers.

    `sources` has digests of the data, which a resumed run must match. `by` is the column by which the held-out result
    is broken down.
    """

    splits: Splits
    template: Template
    scorer: Scorer
    kind: str
    sources: Mapping[str, Any]
    notes: Sequence[str] = ()
    dataset: str | None = None
    auto_cot: bool = False
    gold: Gold = "label"
    by: str | None = None
    # The score from which a draft counts as right.
    pass_mark: float = 1.0
    # For a log, the baseline's reply to each question, by the question's id.
    logged: Mapping[str, Record] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.splits.name

    @property
    def measure(self) -> Measure:
        """What a mean score is called. To match a reference, by any rule, is only to agree with it."""
        is_matched = self.gold == "reference" and self.scorer.measure != "win rate"
        return "agreement" if is_matched else self.scorer.measure

    @property
    def is_free_text(self) -> bool:
        """Whether the replies' own length may vary, since a scorer weighs them with no label to match."""
        return self.gold != "label" and self.scorer.name is not None and self.kind in ("text", "object")

    @property
    def unscored_questions(self) -> list[Question]:
        """The questions that are set aside as demos, or to draft them from."""
        return [*self.splits.to_draft] or [*filter(None, map(self.template.question_of, self.splits.demos))]

    def identity(self) -> dict[str, Any]:
        scoring: dict[str, Any] = {"--scorer": self.scorer.name, "--no-labels": self.gold != "label"}
        scoring["--metric-threshold"] = self.pass_mark != 1 and self.pass_mark
        return {**self.sources, **self.template.identity(), **{flag: given for flag, given in scoring.items() if given}}


def few_shot_task(
    task: Task,
    *,
    seed: int = 0,
    demos: Sequence[Demo] | None = None,
    reader: Reader = "commit",
    instruction: str | None = None,
    layout: Layout | None = None,
) -> EvalTask:
    if task.kind == "object":
        raise BadInput(
            f"The answers in {task.name} are objects, and stepdial's own prompt asks for one value. Give the prompt "
            "that asks for their fields with --prompt FILE, or pass --kind text to compare each as one text."
        )
    splits, template = split(task, seed=seed, demos=demos), TaskTemplate(task, instruction, layout)
    questions = [(question.text, question.answer) for question in (*task.questions, *task.train)]
    sources = {"questions": digest([task.kind, questions]), "--demos": digest(_texts(splits.demos))}
    scorer = AnswerScorer(task.kind, template.labels, reader)
    notes = (*task.notes, *splits.notes)
    return EvalTask(splits, template, scorer, task.kind, sources, notes, task.name if task.built_in else None)


def program_task(template: ProgramTemplate, metric: CheckedMetric) -> EvalTask:
    splits = template.examples.splits
    rows = dict.fromkeys((*splits.to_draft, *splits.search_order, *splits.holdout_order))
    questions = [(question.text, question.answer) for question in rows]
    sources = {"examples": digest([_texts(splits.demos), questions, splits.max_holdout]), "metric": metric.name}
    scorer = MetricScorer(metric, template.examples.behind, template.fields, splits.search_order[0])
    return EvalTask(splits, template, scorer, "metric", sources, template.notes)


def _texts(demos: Sequence[Demo]) -> list[tuple[str, str, str]]:
    return [(demo.question, demo.reasoning, demo.answer) for demo in demos]
