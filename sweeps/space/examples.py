"""A user's DSPy examples as the three disjoint sets of a sweep."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.tasks import Question, Splits
from stepdial.tasks.related import relations
from stepdial.tasks.splits import MOST_DEMOS, MOST_TO_DRAFT, divide, rows_to_spare
from strategies.binding import DemoFields, joined
from sweeps.space.origins import Origins, demos_in


class Examples:
    """Divides a user's examples into demos, search questions and held-out questions.

    Demos are the predictor's own, or else come from `trainset`. Held-out questions come from `valset` alone. The search
    takes what is left of `trainset` first, and the far end of `valset` only if it needs more.
    """

    def __init__(
        self,
        program: dspy.Module,
        own_demos: Sequence[Mapping[str, Any]],
        fields: DemoFields,
        trainset: Sequence[dspy.Example],
        valset: Sequence[dspy.Example] | None,
        seed: int,
    ) -> None:
        self._fields = fields
        self._behind: dict[str, dspy.Example] = {}
        self._by_id: dict[str, Question] = {}
        # By a demo's question and reply, as one question may be both a given demo and one of the model's own.
        self._demo_examples: dict[tuple[str, str], Mapping[str, Any]] = {}
        self.notes: list[str] = []
        val = self._questions(valset or (), "valset", seed)
        train = self._questions(trainset, "trainset", seed)
        if repeated := len(trainset) + len(valset or ()) - len(self._behind):
            self.notes.append(f"{repeated} examples repeat another's inputs, and are used once.")
        if not train:
            train, val = val, []
        if not train:
            raise BadInput("trainset is empty. Give a list of dspy.Example; a few hundred give a useful test.")
        self.sample = self.behind(train[0])
        self._origins = Origins({question: self.behind(question) for question in self._by_id.values()}, set(val))
        demo_rows = [self._as_a_row(demo, inputs) for demos, inputs in demos_in(program) for demo in demos]
        own_rows = [replace(q, fields=_cells(self.behind(q).inputs())) for q in (*train, *val)]
        self._related = relations([*demo_rows, *own_rows])
        train, val = self._related.marked(train), self._related.marked(val)
        rows, shown = [*train, *val], [*self._related.marked(demo_rows), *self.related_to(program)]

        wanted = len(own_demos) or min(MOST_DEMOS, len(train) if val else len(train) // 10)
        most_drafts = min(MOST_TO_DRAFT, 3 * wanted, len(train) if val else len(train) // 4)
        sources = [demo for demo in own_demos if fields.has_reasoning(demo)]
        self._without_reasoning = [demo for demo in own_demos if not fields.has_reasoning(demo)] if sources else []
        labelled = [] if sources else self._labelled(own_demos)
        if not sources:
            own = self._origins.quoted_by(own_demos, fields.inputs)
            train = sorted((q for q in train if q not in labelled), key=lambda question: question not in own)
            val = [question for question in val if question not in labelled]
        if not sources and not labelled:
            worked = rows_to_spare([q for q in train if self._is_a_worked_demo(self.behind(q))], wanted, rows)[:wanted]
            sources, shown = list(map(self.behind, worked)), [*shown, *worked]
        demos = tuple(self.remember(fields.read(example), example) for example in sources)
        waiting = () if demos else (*labelled, *rows_to_spare(train, most_drafts, rows))
        to_draft = waiting[: max(most_drafts, len(own_demos))]
        if not demos and not to_draft:
            raise BadInput("There is nothing to make demos from. Give more examples in trainset, outside valset.")

        orders = (tuple(train), tuple(val)) if val else ((), tuple(train))
        whole = Splits(type(program).__name__, demos, to_draft, len(demos) or min(wanted, len(to_draft)), True, *orders)
        self.splits = divide(whole, [*shown, *to_draft], self._related)
        self.notes += self.splits.notes

    def behind(self, question: Question) -> dspy.Example:
        return self._behind[question.id]

    def group_of(self, example: dspy.Example) -> str:
        """A key that related examples share."""
        question = self._enter(example)
        return self._related.groups.get(question.id, question.id)

    def remember(self, demo: Demo, example: Mapping[str, Any]) -> Demo:
        self._demo_examples.setdefault((demo.question, demo.reply), example)
        return demo

    def question_of(self, demo: Demo) -> Question | None:
        return next(iter(self._labelled([self._demo_examples[demo.question, demo.reply]])), None)

    def shown_in(self, program: dspy.Module) -> set[Question]:
        """The questions that the program's demos quote."""
        return {question for each in demos_in(program) for question in self._origins.quoted_by(*each)}

    def related_to(self, program: dspy.Module) -> set[Question]:
        """The questions that the program's demos may have been made from, and the others of their groups."""
        found = [self._origins.behind(*each) for each in demos_in(program)]
        groups = {self._related.groups.get(question.id) for traced, _ in found for question in traced} - {None}
        kin = (question for question in self._by_id.values() if self._related.groups.get(question.id) in groups)
        return {question for traced, suspected in found for question in (*traced, *suspected)}.union(kin)

    def as_demos(self, demos: Sequence[Demo]) -> list[Any]:
        """Turn demos into examples with the predictor's own fields. The model's own replace all that it had."""
        examples = (self._demo_examples.get((demo.question, demo.reply)) or self._stand_in(demo) for demo in demos)
        kept = [] if any(demo.reply for demo in demos) else self._without_reasoning
        return [*map(self._fields.write, examples, demos), *kept]

    def _stand_in(self, demo: Demo) -> dict[str, Any]:
        """An example for a draft that is not written yet. A real one lends values of the types that adapters expect."""
        example = self._behind.get(Question(demo.question, demo.answer).id, self.sample)
        blank = dict.fromkeys((*self._fields.inputs, *self._fields.answers), "") | {
            self._fields.inputs[0]: demo.question
        }
        return {name: example.get(name, value) for name, value in blank.items()}

    def _is_a_worked_demo(self, example: dspy.Example) -> bool:
        """Whether the example has the predictor's inputs, an answer and reasoning. A deep predictor's often do not."""
        has_inputs = all(name in example for name in self._fields.inputs)
        return (
            has_inputs and any(name in example for name in self._fields.answers) and self._fields.has_reasoning(example)
        )

    def _labelled(self, own_demos: Sequence[Mapping[str, Any]]) -> list[Question]:
        """The predictor's own demos that the whole program can be run on, so that drafts are written for them."""
        names = list(self.sample.inputs().keys())
        needed = {*names, *self.sample.labels().keys()} - {self._fields.reasoning}
        runnable = [demo for demo in own_demos if all(name in demo for name in needed)]
        examples = [dspy.Example(**dict(demo.items())).with_inputs(*names) for demo in runnable]
        return list(dict.fromkeys(self._enter(example) for example in examples))

    def _questions(self, examples: Sequence[dspy.Example], part: str, seed: int) -> list[Question]:
        questions = []
        for place, example in enumerate(examples):
            if not (isinstance(example, dspy.Example) and example._input_keys):
                raise BadInput(
                    f"{part}[{place}] must be a dspy.Example with its inputs marked: "
                    'dspy.Example(question=..., answer=...).with_inputs("question").'
                )
            known = len(self._behind)
            question = self._enter(example)
            if len(self._behind) > known:
                questions.append(question)
        return random.Random(seed).sample(questions, len(questions))

    def _enter(self, example: dspy.Example) -> Question:
        """Register an example, and return its question. Examples with the same inputs share one."""
        labels = list(example.labels().keys())
        answers = [name for name in labels if name in self._fields.answers] or labels
        question = Question(joined(example, sorted(example.inputs().keys())), joined(example, answers))
        self._behind.setdefault(question.id, example)
        return self._by_id.setdefault(question.id, question)

    def _as_a_row(self, demo: Mapping[str, Any], inputs: Sequence[str]) -> Question:
        return Question(joined(demo, sorted(inputs)), joined(demo, self._fields.answers))


def _cells(inputs: dspy.Example) -> dict[str, str]:
    return {name: str(value) for name, value in inputs.items()}
