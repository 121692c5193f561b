"""A user's DSPy examples as the three disjoint sets of a sweep."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from typing import Any

import dspy

from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.tasks import Question, Splits
from stepdial.tasks.splits import MIN_SCORED, MOST_DEMOS, MOST_TO_DRAFT
from strategies.binding import DemoFields, joined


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
        self._demo_examples: dict[str, Mapping[str, Any]] = {}
        self.notes: list[str] = []
        val = self._questions(valset or (), "valset", seed)
        train = self._questions(trainset, "trainset", seed)
        if repeated := len(trainset) + len(valset or ()) - len(self._behind):
            self.notes.append(f"{repeated} examples repeat another's inputs, and are used once.")

        wanted = len(own_demos) or min(MOST_DEMOS, len(train) if val else len(train) // 10)
        sources = [demo for demo in own_demos if fields.has_reasoning(demo)]
        self._without_reasoning = [demo for demo in own_demos if not fields.has_reasoning(demo)] if sources else []
        if not sources:
            sources = [
                self.behind(q) for q in self._own_first(train, own_demos) if fields.has_reasoning(self.behind(q))
            ]
            sources = sources[:wanted]
        demos = tuple(self.remember(fields.read(example), example) for example in sources)
        most_drafts = min(MOST_TO_DRAFT, 3 * wanted, len(train) if val else len(train) // 4)
        to_draft = () if demos else tuple(self._own_first(train, own_demos)[:most_drafts])
        if not demos and not to_draft:
            raise BadInput("There is nothing to make demos from. Give more examples in trainset, outside valset.")

        shown = [*sources, *self._without_reasoning]
        train, val = ([q for q in part if q not in to_draft and not self._is_among(q, shown)] for part in (train, val))
        if len(train) + len(val) < MIN_SCORED or (valset and len(val) < 2):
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
        self._demo_examples[demo.question] = example
        return demo

    def as_demos(self, demos: Sequence[Demo]) -> list[Any]:
        """Examples in the predictor's own fields. A stand-in for a draft that is not written yet has only its text."""
        blank = dict.fromkeys((*self._fields.inputs, *self._fields.answers), "")
        examples = (self._demo_examples.get(d.question) or blank | {self._fields.inputs[0]: d.question} for d in demos)
        return [*map(self._fields.write, examples, demos), *self._without_reasoning]

    def _questions(self, examples: Sequence[dspy.Example], part: str, seed: int) -> list[Question]:
        questions = []
        for place, example in enumerate(examples):
            try:
                inputs, labels = list(example.inputs().keys()), list(example.labels().keys())
            except (AttributeError, ValueError):
                raise BadInput(
                    f"{part}[{place}] must be a dspy.Example with its inputs marked: "
                    'dspy.Example(question=..., answer=...).with_inputs("question").'
                ) from None
            answers = [name for name in labels if name in self._fields.answers] or labels
            question = Question(joined(example, inputs), joined(example, answers))
            if question.id not in self._behind:
                self._behind[question.id] = example
                questions.append(question)
        return random.Random(seed).sample(questions, len(questions))

    def _own_first(self, questions: Sequence[Question], own_demos: Sequence[Mapping[str, Any]]) -> list[Question]:
        return sorted(questions, key=lambda question: not self._is_among(question, own_demos))

    def _is_among(self, question: Question, demos: Sequence[Mapping[str, Any]]) -> bool:
        """By value and not by field name, as a predictor deep in a program may call the question something else."""
        inputs = [str(value) for value in self.behind(question).inputs().values()]
        for demo in demos:
            shown = [str(demo[name]) for name in self._fields.inputs if name in demo]
            if shown and (set(inputs) <= set(shown) or set(shown) <= set(inputs) or max(inputs, key=len) in shown):
                return True
        return False
