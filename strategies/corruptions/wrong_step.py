"""One error in each demo, as in section 4.3 of the paper."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import dspy

from stepdial.demos import Demo
from strategies.corruptions import wrong_claims, wrong_numbers, wrong_symbols
from strategies.corruptions.chance import Chance
from strategies.corruptions.change import Change, Corruption, prediction
from strategies.places import working
from strategies.reading import numbers
from strategies.reading.questions import read_question

# The name of a kind of error, and what yields the step at an index with one such error in it.
Way = tuple[str, Callable[[Demo, int, Chance], Iterator[str]]]

_CALCULATION: list[Way] = [("wrong operand", wrong_numbers.wrong_operand)]
_QUANTITY: list[Way] = [
    ("wrong result", wrong_numbers.wrong_unwritten_result),
    ("wrong term", wrong_numbers.wrong_term),
    ("wrong number", wrong_numbers.wrong_number),
    ("wrong result", wrong_numbers.wrong_final_result),
]
_LETTERS: list[Way] = [("wrong letter", wrong_symbols.wrong_letter), ("dropped letter", wrong_symbols.dropped_letter)]
_COIN: list[Way] = [("wrong state", wrong_symbols.wrong_state), ("wrong state", wrong_symbols.wrong_face)]
_CLAIM: list[Way] = [
    ("opposite claim", wrong_claims.opposite_conclusion),
    ("opposite claim", wrong_claims.opposite_claim),
    ("opposite claim", wrong_claims.denied_statement),
]


class WrongStep(Corruption):
    """Puts one error into one step of each demo, of the kind that suits it. Question, answer and step count stay.

    The error is a wrong operand of a calculation, checked to make it false, or else another wrong number, letter or
    side of the coin, or a negated claim. Claims are negated in English only. The error goes into the demo's own
    working, so a demo gets the same one with and without added steps.
    """

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.seed = seed

    def forward(self, demos: Sequence[Demo]) -> dspy.Prediction:
        """Gives `demos`, rewritten, and `changes`: for each demo the `kind` of error, and the step before and after."""
        return prediction([self._spoil(demo) for demo in demos])

    def _spoil(self, demo: Demo) -> tuple[Demo, Change]:
        own = working(demo)
        added = [index for index in range(len(demo.steps)) if index not in own]
        ways = _ways(demo)
        # The working comes first and alone seeds the choice, so a demo gets the same error at every length.
        # An added step is a last resort, and only for an error that can be checked.
        for indices, tried in (own, ways), (added, [way for way in ways if way not in _QUANTITY + _CLAIM]):
            for kind, spoil in tried:
                chance = Chance(self.seed, demo.question, kind)
                for index in chance.shuffled(indices):
                    step = demo.steps[index]
                    if wrong := next(spoil(demo, index, chance), None):
                        steps = (*demo.steps[:index], replace(step, text=wrong), *demo.steps[index + 1 :])
                        return replace(demo, steps=steps), Change(kind, step.text, wrong)
        return demo, Change()


def _ways(demo: Demo) -> list[Way]:
    """The kinds of error that suit the demo, best first."""
    choices = dict(read_question(demo.question).choices)
    if re.search(r"\d", " ".join((demo.answer, *choices.values()))) or numbers.NUMERAL.fullmatch(demo.answer):
        return _CALCULATION + _QUANTITY + _CLAIM
    if wrong_symbols.is_about_a_coin(demo.question):
        return _COIN + _CLAIM
    if re.search(r"\b(?:last|first|final) letters?\b", demo.question, re.IGNORECASE) and not choices:
        return (_LETTERS[:1] if demo.answer.lower() in ("yes", "no") else _LETTERS) + _CLAIM
    return _CALCULATION + _CLAIM + _QUANTITY
