"""Finding the example behind each demo of a program, even where the predictor saw it in other words."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import dspy

from stepdial.tasks import Question
from stepdial.tasks.related import words_of

# Shorter text may turn up inside another question by chance.
_TELLING_LENGTH = 20
# The share of an example's rare words that shows a demo to be its rewording, unless another's is close to it.
_SURE = 0.6
_CLOSE = 0.9
# A bootstrap tries about this many examples for each one that it keeps, and the rest are not trusted either.
_TRIED_FOR_A_DEMO = 3

Demos = Sequence[Mapping[str, Any]]


def demos_in(program: dspy.Module) -> Iterator[tuple[Demos, tuple[str, ...]]]:
    """Each predictor's demos and input fields, but not those of the attempts that an optimizer has left on it."""
    for name, predictor in program.named_sub_modules(type_=dspy.Predict):
        if "candidate_programs" not in name and "trial_logs" not in name:
            yield predictor.demos, tuple(predictor.signature.input_fields)


class Origins:
    """Traces demos to `examples`, which are in the user's order. A bootstrap is taken not to have seen `valset`."""

    def __init__(self, examples: Mapping[Question, dspy.Example], valset: Container[Question]) -> None:
        self._examples, self._valset = examples, valset
        self._inputs = {question: {*map(str, example.inputs().values())} for question, example in examples.items()}
        self._uses = Counter(value for values in self._inputs.values() for value in values)

    def quoted_by(self, demos: Demos, inputs: Sequence[str]) -> set[Question]:
        """The questions whose inputs the demos show.

        They are matched by value, as a predictor deep in a program may call the question something else. A value that
        several examples share, such as a passage, does not tell which of them a demo came from.
        """
        found = set()
        for demo in demos:
            shown = {str(demo[name]) for name in inputs if name in demo}
            for question, values in self._inputs.items():
                telling = [value for value in values if self._uses[value] == 1]
                quoted = any(len(value) >= _TELLING_LENGTH and value in text for value in telling for text in shown)
                if values <= shown or quoted or shown.intersection(telling):
                    found.add(question)
        return found

    def behind(self, demos: Demos, inputs: Sequence[str]) -> tuple[set[Question], set[Question]]:
        """The examples that one predictor's demos came from, and those that they may have come from."""
        traced, suspected = set[Question](), set[Question]()
        bootstrapped = sum(bool(demo.get("augmented")) for demo in demos)
        tried = max(bootstrapped, min(_TRIED_FOR_A_DEMO * bootstrapped, len(self._examples) // 8))
        for demo in demos:
            if quoted := self.quoted_by([demo], inputs):
                traced |= quoted
                continue
            # A bootstrapped demo came from some example, so its reasoning is evidence too.
            shares = self._shares(demo.values() if demo.get("augmented") else (demo.get(name, "") for name in inputs))
            ranked = sorted(shares, key=shares.__getitem__, reverse=True)
            fitting = [question for question in ranked if _has_its_answer(demo, self._examples[question])] or ranked
            best = fitting[0]
            traced.update(each for each in (ranked[0], best) if shares[each] >= _SURE)
            if not demo.get("augmented"):
                continue
            if shares[best] or len(fitting) == 1:
                traced.add(best)
            if shares[best] < _SURE or any(shares[each] >= _CLOSE * shares[best] for each in fitting[1:2]):
                # A bootstrap goes through trainset in order, and keeps the examples that it answers rightly.
                in_doubt = set(fitting)
                first = [each for each in self._examples if each in in_doubt and each not in self._valset]
                suspected.update([ranked[0], *fitting[:_TRIED_FOR_A_DEMO], *first[:tried]])
        return traced, suspected

    def _shares(self, texts: Iterable[Any]) -> dict[Question, float]:
        """For each example, how much of its inputs' wording is in the texts. A word weighs more the rarer it is."""
        words = {word for text in texts for word in words_of(str(text))}
        return {
            question: math.fsum(weights[word] for word in words.intersection(weights))
            for question, weights in self._weights.items()
        }

    @cached_property
    def _weights(self) -> dict[Question, dict[str, float]]:
        wordings = {question: set(words_of(question.text)) for question in self._examples}
        uses = Counter(word for words in wordings.values() for word in words)
        rarity = {word: math.log(len(wordings) / count) for word, count in uses.items()}
        totals = {question: math.fsum(map(rarity.__getitem__, words)) or 1 for question, words in wordings.items()}
        return {each: {word: rarity[word] / totals[each] for word in words} for each, words in wordings.items()}


def _has_its_answer(demo: Mapping[str, Any], example: dspy.Example) -> bool:
    """Whether the demo gives one of the example's labels, under any name."""
    given = {_plain(value) for name, value in demo.items() if name != "augmented"}
    return any(_plain(label) in given for label in example.labels().values())


def _plain(value: Any) -> str:
    return str(value).strip().casefold().removesuffix(".0")
