"""Whether a prompt has got worse: a pure function of its scores then and now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from sweeps.statistics import Clustering, Estimate, accuracy, detectable_loss, paired_gain, shows_a_loss
from sweeps.verdict.scorecard import Pairs, Scorecard

# One refused question must not fail every build.
MOST_UNANSWERED = 0.05
_ROUNDING = 1e-9
Status = Literal["passed", "worse", "under_floor", "unfinished"]


@dataclass(frozen=True)
class Ruling:
    """`change` is now less then, on the pairs. `sure_drop` is the least that they catch four times in five."""

    status: Status
    now: Estimate
    change: Estimate
    sure_drop: float | None
    unanswered: int


def decide(
    now: Sequence[float | None],
    recorded: Sequence[float | None],
    tolerance: float,
    floor: float | None = None,
    *,
    stopped: bool = False,
    clusters: Sequence[str] = (),
) -> Ruling:
    """One score of each a question. None is a question with no reply now, or with no recorded score to compare.

    Missing replies never help: a pass must hold if all of them were wrong, and a miss of the floor if all were right.
    """
    clusters = clusters or [""] * len(now)
    answered = [score for score in now if score is not None]
    unanswered = len(now) - len(answered)
    pairs = _pairs(now, recorded, clusters)
    change, sure_drop = _gain(pairs), None
    if gains := pairs.gains:
        n = Clustering.of(gains, pairs.clusters).effective(len(gains))
        sure_drop = detectable_loss(n, fmean(gain**2 for gain in gains), tolerance)

    def is_under(total: float) -> bool:
        return floor is not None and total < floor * len(now) - _ROUNDING

    was_tested = bool(gains or (answered and floor is not None))
    is_whole = not stopped and unanswered <= MOST_UNANSWERED * len(now)
    at_worst = _gain(_pairs([score or 0.0 for score in now], recorded, clusters))
    could_fail = shows_a_loss(at_worst, tolerance) or is_under(sum(answered))
    status: Status = "unfinished"
    if shows_a_loss(change, tolerance):
        status = "worse"
    elif is_under(sum(answered) + unanswered):
        status = "under_floor"
    elif was_tested and is_whole and not could_fail:
        status = "passed"
    of_answered = [cluster for cluster, score in zip(clusters, now, strict=True) if score is not None]
    return Ruling(status, accuracy(answered, clusters=of_answered), change, sure_drop, unanswered)


def _pairs(now: Sequence[float | None], recorded: Sequence[float | None], clusters: Sequence[str]) -> Pairs:
    new, old = ({place: score for place, score in enumerate(own) if score is not None} for own in (now, recorded))
    return Scorecard("now", new, clusters=clusters).paired(Scorecard("then", old))


def _gain(pairs: Pairs) -> Estimate:
    return paired_gain(pairs.ours, pairs.theirs, clusters=pairs.clusters)
