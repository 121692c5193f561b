"""All that a goal knows of a prompt."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast

from sweeps.statistics import Estimate, paired_gain

# The questions with one value of --by or one answer, how often an answer is given or repeated, and a reply's field.
Aspect = Literal["group", "class", "share", "steadiness", "field", "unlabelled_field"]
# The names of the parts that pool the rarest groups, and all the fields.
OTHERS, ALL_FIELDS = "(all others)", "(all of these)"
# With a smaller chance of being quick enough, a prompt is not worth more questions.
PLAINLY_SLOW = 0.01


@dataclass(frozen=True)
class Part:
    """A prompt against the baseline in one part of the result. `alpha` is that of the gain's interval."""

    aspect: Aspect
    name: str
    before: float
    after: float
    gain: Estimate
    alpha: float
    loses: bool


class Pairs(NamedTuple):
    ours: list[float]
    theirs: list[float]
    clusters: list[str]

    @property
    def gains(self) -> list[float]:
        return [ours - theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]


@dataclass(frozen=True)
class Scorecard:
    """One prompt in one phase. `scores` is by question, and `cost` is that of a question, or None with no reply.

    `control` names the prompt that differs from this one in length alone, if there are several baselines.
    `position` is its step count, if it is on the curve.
    `clusters` has each question's, where some are related. `losses` are those that the mean score hides.
    `dials` has the value of each dial that is set, so that prompts which share one can share their evidence.
    A prompt whose trial `is_finished` is asked nothing more.
    `chance_quick` steers calls and places under a limit on latency. A finalist that `misses_limit` may not replace the
    baseline, and a baseline that does gives way to any that holds.
    """

    name: str
    scores: Mapping[int, float]
    cost: float | None = None
    control: str | None = None
    position: int | None = None
    clusters: Sequence[str] = ()
    is_agreement: bool = False
    losses: Sequence[Part] = ()
    dials: Mapping[str, Hashable] = field(default_factory=dict)
    reply_tokens: float = 0
    is_finished: bool = False
    chance_quick: float = 1.0
    misses_limit: bool = False

    @property
    def is_plainly_slow(self) -> bool:
        return self.chance_quick < PLAINLY_SLOW

    @property
    def steps(self) -> int:
        return cast(int, self.dials.get("steps", 0))

    @property
    def settings(self) -> list[tuple[str, Hashable]]:
        """The values of the dials, but for the added steps and their mix."""
        return [(dial, value) for dial, value in self.dials.items() if dial not in ("steps", "mix")]

    def changes(self, other: Scorecard) -> set[str]:
        """The dials in which the two prompts differ."""
        return {dial for dial, _ in self.dials.items() ^ other.dials.items()}

    def paired(self, other: Scorecard) -> Pairs:
        shared = sorted(self.scores.keys() & other.scores.keys())
        ours, theirs = ([card.scores[question] for question in shared] for card in (self, other))
        if self.is_agreement and sum(ours) > sum(theirs):
            # To agree with the baseline more often than it does itself is to answer otherwise, so it is a loss too.
            ours, theirs = theirs, ours
        return Pairs(ours, theirs, [self.clusters[question] for question in shared] if self.clusters else [])

    def gain_over(self, other: Scorecard, alpha: float = 0.05) -> Estimate:
        ours, theirs, clusters = self.paired(other)
        return paired_gain(ours, theirs, alpha=alpha, clusters=clusters)
