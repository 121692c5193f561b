"""The control for added steps: as many tokens, in the same places, with no content."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import dspy

from stepdial.demos import Demo, Step
from stepdial.errors import BadInput
from strategies.corruptions.chance import Chance
from strategies.corruptions.change import Change, Corruption, prediction
from strategies.corruptions.empty_sentences import empty_sentence, estimate_tokens
from strategies.places import WORKING_ORIGINS
from strategies.reading import words

FILLER = "filler"


class Filler(Corruption):
    """Replaces each added step by an empty sentence of as many tokens, by `count_tokens` or else by an estimate.

    This control, which the paper lacks, tells length from strategy. What one step misses is made up by the next. The
    sentences are English, and demos with no added step are an error.
    """

    def __init__(self, count_tokens: Callable[[str], float] | None = None) -> None:
        super().__init__()
        if count_tokens is not None and not callable(count_tokens):
            raise BadInput(f"count_tokens must be a function from a text to its token count, not {count_tokens!r}.")
        # Behind a function, a deep copy of this module does not copy the model that a bound method belongs to.
        self.count_tokens: Callable[[str], float] = lambda text: (count_tokens or estimate_tokens)(text)

    def forward(self, demos: Sequence[Demo]) -> dspy.Prediction:
        """Gives `demos`, rewritten, and `changes`: for each demo the added steps before and after, one a line."""
        if not any(map(_added, demos)):
            raise BadInput(
                "Filler replaces added steps, and these demos have none. Lengthen them first, as in "
                "Filler()(demos=Expand(steps=3)(demos=demos).demos)."
            )
        if not isinstance(counted := self.count_tokens("Some text."), int | float) or counted <= 0:
            raise BadInput(
                f"count_tokens gave {counted!r} for a short text. It must give the number of tokens, as "
                "lambda text: len(tokenizer.encode(text)) does."
            )
        used: set[str] = set()
        return prediction([self._fill(demo, used) for demo in demos])

    def _fill(self, demo: Demo, used: set[str]) -> tuple[Demo, Change]:
        added = _added(demo)
        if not added:
            return demo, Change()
        steps, topic = list(demo.steps), words.content(demo.question)
        owed = 0.0
        for index in added:
            owed += self.count_tokens(steps[index].text)
            text = empty_sentence(owed, self.count_tokens, Chance(demo.question, steps[index].text), topic, used)
            owed -= self.count_tokens(text)
            used.add(text)
            steps[index] = Step(text, FILLER)
        before, after = ("\n".join(each[index].text for index in added) for each in (demo.steps, steps))
        return replace(demo, steps=tuple(steps)), Change(FILLER, before, after)


def _added(demo: Demo) -> list[int]:
    return [index for index, step in enumerate(demo.steps) if step.origin not in WORKING_ORIGINS]
