"""What changes when one prompt takes the baseline's place, on the held-out questions that both were scored on."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sweeps.evaluate.costs import ServingCost
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.space.prompts import Prompt
from sweeps.statistics import Estimate


class BeforeAfter(NamedTuple):
    before: float
    after: float

    @property
    def saved(self) -> float:
        """As a share of `before`. Negative if it grew, and 0 if `after` is unknown."""
        return 1 - self.after / self.before if self.before and not math.isnan(self.after) else 0.0


@dataclass(frozen=True)
class Saving:
    """`cost` is that of one question. `gain` has its interval at `alpha`."""

    prompt: Prompt
    accuracy: BeforeAfter
    reply_tokens: BeforeAfter
    cost: BeforeAfter
    gain: Estimate
    alpha: float


def saving_of(
    prompt: Prompt, baseline: Prompt, board: Scoreboard, cost_of: ServingCost, gain: Estimate, alpha: float
) -> Saving:
    sides = (baseline, prompt)
    scores = [board.scores(side) for side in sides]
    shared = sorted(scores[0].keys() & scores[1].keys())
    answered = (board.by_question(baseline).keys() & board.by_question(prompt).keys()) or None
    return Saving(
        prompt=prompt,
        accuracy=BeforeAfter(*(fmean(own[question] for question in shared) for own in scores)),
        reply_tokens=BeforeAfter(*(fmean(r.reply_tokens for r in board.replies(side, answered)) for side in sides)),
        cost=BeforeAfter(*(fmean(cost_of(side, board, answered) or [math.nan]) for side in sides)),
        gain=gain,
        alpha=alpha,
    )
