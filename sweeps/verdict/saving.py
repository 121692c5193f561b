"""What changes when one prompt takes the baseline's place, on the held-out questions that both answered."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sweeps.candidates.prompts import Prompt
from sweeps.scoring.costs import ServingCost
from sweeps.scoring.scoreboard import Scoreboard
from sweeps.statistics import Estimate, paired_gain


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


def saving_of(prompt: Prompt, baseline: Prompt, board: Scoreboard, cost_of: ServingCost, alpha: float) -> Saving:
    shared = board.scores(prompt).keys() & board.scores(baseline).keys()
    ours, theirs = board.paired(prompt, baseline)
    sides = (baseline, prompt)
    return Saving(
        prompt=prompt,
        accuracy=BeforeAfter(fmean(theirs), fmean(ours)),
        reply_tokens=BeforeAfter(*(fmean(r.reply_tokens for r in board.replies(side, shared)) for side in sides)),
        cost=BeforeAfter(*(fmean(cost_of(side, board, shared) or [math.nan]) for side in sides)),
        gain=Estimate(len(ours), 0.0, 0.0, 0.0) if prompt is baseline else paired_gain(ours, theirs, alpha=alpha),
        alpha=alpha,
    )
