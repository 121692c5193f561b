"""A hint on length in the instruction, which is the only lever where there are no demos."""

import re
from collections.abc import Iterable
from dataclasses import replace

from stepdial.errors import BadInput, setting
from strategies.writing import NothingWritten
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial, Parts, Size, Writers
from sweeps.space.dials.reference import FREE_REPLY_TOKENS

BRIEF, CONCISE, STEP_BY_STEP, MORE_STEPS = "brief", "concise", "step-by-step", "more-steps"
HALF_LENGTH = "50%"
# These ask for a shorter reply, and the others for less or more reasoning.
FREE_TEXT_HINTS = SHORT, SHORTEST = "short", "shortest"
HINTS = {
    BRIEF: "Work step by step in short notes, one line a step: a few words and the calculation or fact.",
    CONCISE: "Think step by step. Be concise.",
    STEP_BY_STEP: "Think step by step before you answer.",
    MORE_STEPS: "Think step by step before you answer. You must think more steps.",
    SHORT: "Be concise: leave out whatever the reader does not need.",
    SHORTEST: "Use as few words as you can while still giving all that is asked for.",
}
TOKENS_A_WORD = 2
# Below this there is no room for one step and the answer.
FEWEST_TOKENS = 20
# For the forecast: the reply that each hint brings about, as a share of a free one.
_USUAL_SHARES = {BRIEF: 0.41, CONCISE: 0.75, STEP_BY_STEP: 1.0, MORE_STEPS: 1.3, SHORT: 0.7, SHORTEST: 0.5}


class Hint(Dial[str]):
    """Adds a hint to the instruction.

    A value is a name in `HINTS`, a budget of words, or a share of the model's natural length such as "50%".
    """

    name = "hint"
    order = 60

    def __init__(self, values: Iterable[int | str]) -> None:
        super().__init__(str(value).strip().lower() for value in values)
        if bad := [text for text in self.values if text not in HINTS and not re.fullmatch(r"0*[1-9]\d*%?", text)]:
            raise BadInput(
                f"{setting('hints')} takes {', '.join(HINTS)}, budgets of words and shares of the model's natural "
                f"length, such as {BRIEF},30,{HALF_LENGTH}, not {bad[0]!r}."
            )

    def needs_own_replies(self, value: str) -> bool:
        return bool(_share(value))

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        if share := _share(value):
            if not (natural := writers.own_replies().natural_tokens if writers.own_replies else 0):
                raise NothingWritten("The model gave no reply from which to measure its natural length.")
            hint = f"Think step by step and use less than {_round_limit(share * natural)} tokens."
        else:
            hint = HINTS.get(value) or f"Work step by step before you answer, in at most {value} words in all."
        return replace(parts, hint=hint)

    def variants(self) -> list[Candidate]:
        """Each hint with no demos. Demos set the length more than a hint does, so few are tried beside them too."""
        beside = [value for value in self.values if value in (self.values[0], STEP_BY_STEP, MORE_STEPS)]
        return [*(self.at(value) | {"shots": 0} for value in self.values), *map(self.at, beside)]

    def label(self, value: str) -> str:
        return f"{value}-word hint" if value.isdecimal() else f"{value}{' length' * bool(_share(value))} hint"

    def resize(self, value: str, size: Size) -> Size:
        if value in FREE_TEXT_HINTS:
            return replace(size, reply=_USUAL_SHARES[value] * size.reply)
        share = _USUAL_SHARES.get(value) or _share(value)
        asked = round(share * FREE_REPLY_TOKENS) if share else TOKENS_A_WORD * int(value)
        return replace(size, reply=(max if value in (STEP_BY_STEP, MORE_STEPS) else min)(size.reply, asked))


def _share(value: str) -> float:
    """The share of the natural length that a value names, or 0 if it names none."""
    return int(value[:-1]) / 100 if value.endswith("%") else 0.0


def _round_limit(tokens: float) -> int:
    unit = 10 if tokens < 200 else 50
    return max(unit * round(tokens / unit), FEWEST_TOKENS)
