"""Shortening demos by merging neighbouring steps, as in section 4.1 of the paper."""

import random
from functools import partial
from threading import Event

import dspy

from signatures.steps import MergeSteps
from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies.guards import merge_fault
from strategies.merging import is_shorter, merge
from strategies.writing import Rejection, Resizer, write_checked

_PAIRS_OFFERED_TO_A_MODEL = 3
_EXAMPLE = {
    "first": "Nora buys 3 boxes of 12 pens, so she has 3 * 12 = 36 pens in total.",
    "second": "Then she gives 5 of the pens away, so she has 36 - 5 = 31 pens left.",
    "merged": "Nora buys 3 * 12 = 36 pens and gives 5 away, leaving 36 - 5 = 31.",
}


class Compress(Resizer):
    """Merges `steps` seeded pairs of neighbours in each demo, stopping at one step. `steps` may have either sign."""

    def __init__(self, steps: int = 1, *, writer: dspy.LM | str | None = None, seed: int = 0) -> None:
        if not isinstance(steps, int):
            raise BadInput(f"Compress makes a whole number of merges, not {steps!r}.")
        super().__init__(abs(steps), writer)
        self.seed = seed
        self.write = dspy.Predict(MergeSteps, temperature=0.0)
        self.write.demos = [dict(_EXAMPLE)]

    def _resize(self, demo: Demo, given_up: Event) -> tuple[Demo, list[Rejection]]:
        rejected: list[Rejection] = []
        for _ in range(self.steps):
            if len(demo.steps) < 2:
                rejected.append(Rejection(demo.question, "Compress", "it has no two steps left to merge"))
                break
            # Seeded by the demo's present length, so one merge and then another are the same as two.
            pairs = list(range(len(demo.steps) - 1))
            random.Random(f"{self.seed} {len(pairs)} {demo.question!a}").shuffle(pairs)
            # In a model's own reply, two steps under one heading go first.
            pairs.sort(key=lambda at: any(map(str.isalpha, demo.steps[at + 1].lead)))
            if self.writer is None:
                merged = self._from_template(demo, pairs, rejected)
            else:
                merged = None if given_up.is_set() else self._from_model(demo, pairs, rejected)
            if merged is None:
                break
            demo = demo.with_merge(*merged)
        return demo, rejected

    def _from_template(self, demo: Demo, pairs: list[int], rejected: list[Rejection]) -> tuple[int, str] | None:
        """Merge the first pair that gets shorter, or else the first that can be joined at all."""
        joined = None
        for at in pairs:
            first, second = demo.steps[at].text, demo.steps[at + 1].text
            text = merge(first, second, f"{demo.question}\n{demo.reasoning}")
            if reason := merge_fault(text, first, second):
                rejected.append(Rejection(demo.question, "Compress", reason, text))
            elif is_shorter(text, f"{first} {second}"):
                return at, text
            else:
                joined = joined or (at, text)
        return joined

    def _from_model(self, demo: Demo, pairs: list[int], rejected: list[Rejection]) -> tuple[int, str] | None:
        for at in pairs[:_PAIRS_OFFERED_TO_A_MODEL]:
            pair = {"first": demo.steps[at].text, "second": demo.steps[at + 1].text}
            text, refused = write_checked(self.write, self.writer, pair, partial(merge_fault, **pair))
            rejected += [Rejection(demo.question, "Compress", *each) for each in refused]
            if text:
                return at, text
        return None
