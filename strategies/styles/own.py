"""Own: the model's own shortest reply that reaches the right answer."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

import dspy

from signatures.styles import SolveBriefly
from stepdial.answers import Kind, extract, same_answer
from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.tasks.wording import counted
from stepdial.text.sentences import split_steps
from strategies.guards import reply_fault
from strategies.places import OPENER
from strategies.reading import numbers, puzzles, words
from strategies.reading.questions import read_question
from strategies.styles.style import Restyled, Sampler, Style
from strategies.writing import LabelledLines, run_each

_TEMPERATURE = 1.0


class Own(Style):
    """Samples replies to each demo's question from the writer, or else from the configured LM, and keeps the shortest.

    `sample(demos, samples)` replaces that sampling. It returns, for each demo, the reasonings that reached its answer.
    """

    name = "own"
    usual_share = 0.8

    def __init__(self, samples: int = 4, sample: Sampler | None = None) -> None:
        super().__init__()
        if not isinstance(samples, int) or samples < 1:
            raise BadInput(f"Own takes a whole number of samples, 1 or more, not {samples!r}.")
        self.samples = samples
        self.sample = sample
        self.solve = dspy.Predict(SolveBriefly, temperature=_TEMPERATURE)

    def forward(self, demos: Sequence[Demo], writer: dspy.LM | None = None, task: str = "") -> dspy.Prediction:
        right = self.sample(demos, self.samples) if self.sample else self._right_replies(demos, writer, task)
        return dspy.Prediction(outcomes=[self._shortest(*pair) for pair in zip(demos, right, strict=True)])

    def require(self, writer: dspy.LM | None) -> None:
        """Any writer will do, as the style is not written from a template or a signature."""

    def using(self, sample: Sampler) -> Own:
        bound = copy.copy(self)
        bound.sample = sample
        return bound

    def calls_a_demo(self, writer: bool) -> float:
        return float(self.samples)

    def fault(self, lines: Sequence[str], demo: Demo) -> str | None:
        # A bare answer may be right by luck, and is what the style "answer" measures.
        if all(_gist(line) in ("", _gist(demo.answer)) for line in lines):
            return "it gives the answer with no reasoning"
        return reply_fault(lines, demo) or self.check(lines, demo)

    def _shortest(self, demo: Demo, reasonings: Sequence[str]) -> Restyled:
        refused: list[tuple[str, str]] = []
        steps = ([step for step in split_steps(each) if not OPENER.fullmatch(step)] for each in reasonings)
        for lines in sorted(steps, key=lambda lines: len("\n".join(lines))):
            if (reason := self.fault(lines, demo)) is None:
                return Restyled(lines, refused)
            refused.append((reason, "\n".join(lines)))
        missed = f"the model did not reach the right answer in {counted(self.samples, 'sample')}"
        return Restyled(None, refused or [(missed, None)])

    def _right_replies(self, demos: Sequence[Demo], writer: dspy.LM | None, task: str) -> list[list[str]]:
        model = writer or dspy.settings.lm
        if model is None:
            raise BadInput('The style "own" needs a model to sample. Pass writer=, or call dspy.configure(lm=...).')
        labels = sorted({demo.answer for demo in demos if _kind(demo) == "text"})
        # With no task, a text to be labelled does not say what is wanted.
        if not task and len(labels) > 1:
            task = f"Answer with {words.listed(labels, 'or')}."

        def replies(demo: Demo, given_up: Event) -> list[str]:
            found = []
            for rollout in range(self.samples):
                if given_up.is_set():
                    break
                with dspy.context(adapter=LabelledLines(), trace=None), suppress(dspy.AdapterParseError):
                    config = {"rollout_id": rollout}
                    found.append(self.solve(task=task, question=demo.question, lm=model, config=config).reply)
            return [reply for reply in found if _is_right(reply, demo)]

        return run_each(demos, replies, model)


def _gist(text: str) -> str:
    return text.strip(" .*$()\"'").casefold()


def _kind(demo: Demo) -> Kind:
    if _gist(demo.answer).upper() in dict(read_question(demo.question).choices):
        return "choice"
    if numbers.as_number(demo.answer) is not None:
        return "number"
    if _gist(demo.answer) in ("yes", "no"):
        return "yes_no"
    return "letters" if puzzles.last_letter_words(demo.question) else "text"


def _is_right(reply: str, demo: Demo) -> bool:
    kind = _kind(demo)
    answer = extract(reply, kind, dict(read_question(demo.question).choices) if kind == "choice" else None)
    return answer is not None and same_answer(answer, demo.answer, kind)
