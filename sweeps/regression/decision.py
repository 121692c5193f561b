"""Whether a prompt has got worse: a pure function of its scores then and now."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from sweeps.statistics import Estimate, accuracy, detectable_loss, paired_gain, shows_a_loss

# One refused question must not fail every build.
MOST_UNANSWERED = 0.05
_ROUNDING = 1e-9
Status = Literal["passed", "worse", "under_floor", "unfinished"]


@dataclass(frozen=True)
class Ruling:
    """The outcome of a test.

    `change` is today's score less the recorded one, and `sure_drop` the least drop that is caught four times in five.
    """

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
) -> Ruling:
    """Compare today's scores with the recorded ones, question by question. None stands for a missing score.

    Missing replies never help: a pass must hold if all of them were wrong, and a miss of the floor if all were right.
    Related questions each count, since a fall on these very questions is what is tested.
    """
    answered = [score for score in now if score is not None]
    unanswered = len(now) - len(answered)
    pairs = _pairs(now, recorded)
    change, sure_drop = _gain(pairs), None
    if pairs:
        differing = fmean((new - old) ** 2 for new, old in pairs)
        sure_drop = detectable_loss(len(pairs), differing, tolerance)

    def is_worse(gain: Estimate) -> bool:
        return shows_a_loss(gain, tolerance)

    def is_under(total: float) -> bool:
        return floor is not None and total < floor * len(now) - _ROUNDING

    was_tested = bool(pairs or (answered and floor is not None))
    is_whole = not stopped and unanswered <= MOST_UNANSWERED * len(now)
    could_fail = is_worse(_gain(_pairs([score or 0.0 for score in now], recorded))) or is_under(sum(answered))
    status: Status = "unfinished"
    if is_worse(change):
        status = "worse"
    elif is_under(sum(answered) + unanswered):
        status = "under_floor"
    elif was_tested and is_whole and not could_fail:
        status = "passed"
    return Ruling(status, accuracy(answered), change, sure_drop, unanswered)


def _pairs(now: Sequence[float | None], recorded: Sequence[float | None]) -> list[tuple[float, float]]:
    return [(new, old) for new, old in zip(now, recorded, strict=True) if new is not None and old is not None]


def _gain(pairs: Sequence[tuple[float, float]]) -> Estimate:
    return paired_gain([new for new, _ in pairs], [old for _, old in pairs])
