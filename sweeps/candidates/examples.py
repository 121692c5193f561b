"""A user's DSPy examples as the three disjoint sets of a sweep."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.tasks import Question, Splits
from stepdial.tasks.splits import MIN_SCORED, MOST_DEMOS, MOST_TO_DRAFT
from strategies.binding import DemoFields, joined

# Shorter text may turn up inside another question by chance.
_TELLING_LENGTH = 20


class Examples:
    """Demos are the predictor's own, or else come from `trainset`. Held-out questions come from `valset` alone.

    The search takes what is left of `trainset` first, and the far end of `valset` only if it needs more.
    """

    def __init__(
        self,
        name: str,
        own_demos: Sequence[Mapping[str, Any]],
        fields: DemoFields,
        trainset: Sequence[dspy.Example],
        valset: Sequence[dspy.Example] | None,
        seed: int,
    ) -> None:
        self._fields = fields
        self._behind: dict[str, dspy.Example] = {}
        self._by_id: dict[str, Question] = {}
        self._demo_examples: dict[str, Mapping[str, Any]] = {}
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
        self._uses = Counter(value for example in self._behind.values() for value in _input_values(example))

        wanted = len(own_demos) or min(MOST_DEMOS, len(train) if val else len(train) // 10)
        sources = [demo for demo in own_demos if fields.has_reasoning(demo)]
        self._without_reasoning = [demo for demo in own_demos if not fields.has_reasoning(demo)] if sources else []
        if not sources:
            labelled = self._labelled(own_demos)
            train = [*labelled, *(q for q in self._own_first(train, own_demos) if q not in labelled)]
            val = [question for question in val if question not in labelled]
            sources = [] if labelled else [e for e in map(self.behind, train) if self._is_a_worked_demo(e)][:wanted]
        demos = tuple(self.remember(fields.read(example), example) for example in sources)
        most_drafts = min(MOST_TO_DRAFT, 3 * wanted, len(train) if val else len(train) // 4)
        to_draft = () if demos else tuple(train[: max(most_drafts, len(own_demos))])
        if not demos and not to_draft:
            raise BadInput("There is nothing to make demos from. Give more examples in trainset, outside valset.")

        shown, had_val = [*sources, *self._without_reasoning], bool(val)
        train, val = ([q for q in part if q not in to_draft and not self._is_among(q, shown)] for part in (train, val))
        if len(train) + len(val) < MIN_SCORED or (had_val and len(val) < 2):
            raise BadInput(
                f"{len(train)} examples of trainset and {len(val)} of valset are left besides the demos. Separate "
                f"search and held-out sets need at least {MIN_SCORED} in all; a few hundred give a useful test."
            )
        held_out = tuple(reversed(val or train))
        self.splits = Splits(
            name, demos, to_draft, len(demos) or min(wanted, len(to_draft)), True, (*train, *val), held_out
        )

    def behind(self, question: Question) -> dspy.Example:
        return self._behind[question.id]

    def remember(self, demo: Demo, example: Mapping[str, Any]) -> Demo:
        self._demo_examples.setdefault(demo.question, example)
        return demo

    def question_of(self, demo: Demo) -> Question | None:
        return next(iter(self._labelled([self._demo_examples[demo.question]])), None)

    def shown_in(self, predictors: Sequence[dspy.Predict]) -> set[Question]:
        """The questions that the demos of any of these give away."""
        return {
            question
            for question in self.splits.search_order
            for each in predictors
            if self._is_among(question, each.demos, tuple(each.signature.input_fields))
        }

    def as_demos(self, demos: Sequence[Demo]) -> list[Any]:
        """Examples in the predictor's own fields."""
        examples = (self._demo_examples.get(demo.question) or self._stand_in(demo) for demo in demos)
        return [*map(self._fields.write, examples, demos), *self._without_reasoning]

    def _stand_in(self, demo: Demo) -> dict[str, Any]:
        """For a draft that is not written yet. A real example lends it values of the types that the adapter expects."""
        example = self._behind.get(Question(demo.question, demo.answer).id, self.sample)
        blank = dict.fromkeys((*self._fields.inputs, *self._fields.answers), "") | {
            self._fields.inputs[0]: demo.question
        }
        return {name: example.get(name, value) for name, value in blank.items()}

    def _is_a_worked_demo(self, example: dspy.Example) -> bool:
        """A predictor deep in a program has inputs that only running the program can give."""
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
        """The example's question. One with the same inputs as an earlier one is that one."""
        labels = list(example.labels().keys())
        answers = [name for name in labels if name in self._fields.answers] or labels
        question = Question(joined(example, sorted(example.inputs().keys())), joined(example, answers))
        self._behind.setdefault(question.id, example)
        return self._by_id.setdefault(question.id, question)

    def _own_first(self, questions: Sequence[Question], own_demos: Sequence[Mapping[str, Any]]) -> list[Question]:
        return sorted(questions, key=lambda question: not self._is_among(question, own_demos))

    def _is_among(self, question: Question, demos: Sequence[Mapping[str, Any]], fields: Sequence[str] = ()) -> bool:
        """By value and not by field name, as a predictor deep in a program may call the question something else.

        A value that several examples share, such as a passage, does not tell which of them a demo came from.
        """
        inputs = _input_values(self.behind(question))
        telling = [value for value in inputs if self._uses[value] <= 1]
        for demo in demos:
            shown = {str(demo[name]) for name in fields or self._fields.inputs if name in demo}
            quoted = any(len(value) >= _TELLING_LENGTH and value in text for value in telling for text in shown)
            if inputs <= shown or quoted or shown.intersection(telling):
                return True
        return False


def _input_values(example: dspy.Example) -> set[str]:
    return {str(value) for value in example.inputs().values()}
