"""All that a goal knows of a prompt."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from sweeps.statistics import Estimate, paired_gain


@dataclass(frozen=True)
class Scorecard:
    """One prompt in one phase. `scores` is by question, and `cost` is that of a question, or None with no reply.

    `control` names the prompt that differs from this one in length alone, if there are several baselines.
    `position` is its step count, if it is on the curve. A reference is measured for comparison.
    """

    name: str
    scores: Mapping[int, float]
    cost: float | None = None
    control: str | None = None
    position: int | None = None
    is_reference: bool = False

    def paired(self, other: Scorecard) -> tuple[list[float], list[float]]:
        shared = sorted(self.scores.keys() & other.scores.keys())
        return [self.scores[question] for question in shared], [other.scores[question] for question in shared]

    def gain_over(self, other: Scorecard, alpha: float = 0.05) -> Estimate:
        return paired_gain(*self.paired(other), alpha=alpha)
