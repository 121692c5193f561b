"""Intervals, verdicts and power. A score lies in [0, 1], and there is one for each question.

`clusters` go with the scores. Related questions have the same one, and a question that stands alone has "".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from stepdial.errors import BadInput

Scores = Sequence[float] | NDArray[np.float64]
Verdict = Literal["better", "no_detectable_gain", "worse"]

POWER = 0.8
# Each bound of a gain is computed as if the sample also held this many wins and losses. With one of each
# (Bonett and Price's interval) exact coverage dips below 94% when disagreements are rare.
_IMAGINED_FOR, _IMAGINED_AGAINST = 1.0, 1.25
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A mean over `n` questions and its interval. With none, `value` is NaN and the interval rules out nothing."""

    n: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Clustering:
    """How much less related questions tell than independent ones would.

    `design_effect` is the leave-one-cluster-out variance of the mean, over its variance for independent questions.
    `clusters` is their effective number, by Kish's rule. `feared_effect` is the design effect with an imagined cluster.
    """

    design_effect: float = 1.0
    clusters: float = math.inf
    feared_effect: float = 1.0

    @classmethod
    def of(cls, values: Scores, clusters: Sequence[str], *, wary: bool = False) -> "Clustering":
        """To show that nothing is lost, be `wary`: reckon with one more cluster, on which all is lost."""
        if not any(clusters):
            return cls()
        numbers: dict[str | int, int] = {}
        members = [numbers.setdefault(name or place, len(numbers)) for place, name in enumerate(clusters)]
        n, count = len(members), len(numbers)
        if count == n:
            return cls()
        if count == 1:
            return cls(n, 1)
        sizes, centred = np.bincount(members), np.asarray(values) - np.mean(values)
        shifts = np.bincount(members, centred) / (n - sizes)
        clustered, independent = shifts @ shifts * (count - 1) / count, centred @ centred / (n * (n - 1))
        size = sizes @ sizes / n
        feared = (clustered + (size / n) ** 2) / (independent + size / n**2) if wary else 1.0
        return cls(float(clustered / independent) if independent > 1e-12 else 1.0, float(n / size), float(feared))

    def quantile(self, alpha: float) -> float:
        """What takes the place of the normal quantile of a two-sided `alpha`. It is never smaller."""
        if self.clusters == math.inf:
            return _quantile(alpha)
        from scipy.special import stdtrit

        student = -float(stdtrit(max(self.clusters - 1, 1), alpha / 2))
        return max(_quantile(alpha) * math.sqrt(max(self.feared_effect, 1)), student * math.sqrt(self.design_effect))

    def effective(self, n: int) -> int:
        """How many independent questions would tell as much as these `n`."""
        return round(n * (_quantile(0.05) / self.quantile(0.05)) ** 2)


def accuracy(scores: Scores, *, alpha: float = 0.05, clusters: Sequence[str] = ()) -> Estimate:
    """Mean score with Agresti and Coull's interval, using the sample variance so that repeats narrow it."""
    values = _checked(scores)
    if not values.size:
        return Estimate(0, math.nan, 0.0, 1.0)
    z = Clustering.of(values, clusters).quantile(alpha)
    size = values.size + z**2
    centre = (values.sum() + z**2 / 2) / size
    margin = z * math.sqrt(((values @ values + z**2 / 2) / size - centre**2) / size)
    return Estimate(
        values.size, float(values.mean()), max(float(centre - margin), 0.0), min(float(centre + margin), 1.0)
    )


def paired_gain(
    scores: Scores, baseline_scores: Scores, *, alpha: float = 0.05, clusters: Sequence[str] = ()
) -> Estimate:
    """Mean of `scores` minus `baseline_scores`, on the same questions, with a two-sided 1 - alpha interval."""
    ours, theirs = _checked(scores), _checked(baseline_scores)
    if ours.size != theirs.size:
        raise BadInput(f"Got {ours.size} scores and {theirs.size} baseline scores. Give one of each per question.")
    gains = ours - theirs
    z = Clustering.of(gains, clusters).quantile(alpha)
    if not ours.size:
        return Estimate(0, math.nan, -1.0, 1.0)
    total, squares, n = gains.sum(), gains @ gains, gains.size
    value = float(total / n)
    low, high = float(_lower_bound(total, squares, n, z)), -float(_lower_bound(-total, squares, n, z))
    return Estimate(n, value, max(min(low, value), -1.0), min(max(high, value), 1.0))


def shows_a_loss(gain: Estimate, tolerance: float, accepted: float = 0.0) -> bool:
    """Whether a fall is beyond chance, and is estimated to be beyond the tolerance. Both count from `accepted`."""
    return gain.high < -accepted and gain.value < -accepted - tolerance - _ROUNDING


def verdict(gain: Estimate) -> Verdict:
    """What the interval of a gain shows."""
    if gain.low > 0:
        return "better"
    return "worse" if gain.high < 0 else "no_detectable_gain"


def alpha_for_look(look: int) -> float:
    """The two-sided alpha for the `look`-th time that a run consults its held-out questions.

    The alphas sum to 0.1 and half of each can go to a false "better", so all looks together risk 5%.
    """
    if look < 1:
        raise BadInput(f"Looks are counted from 1, not {look}.")
    return 0.05 if look == 1 else 0.05 / (look * (look - 1))


def detectable_gain(n: int, *, disagreement: float = 0.25, alpha: float = 0.05) -> float | None:
    """The smallest true gain that `n` held-out questions call "better" 80% of the time, or None if there is none.

    `disagreement` is the share of questions that exactly one of the two prompts gets right.
    """
    _check_disagreement(disagreement)
    z = _quantile(alpha)
    if n < 1 or _power(n, 1.0, disagreement, z) < POWER:
        return None
    missed, found = 0.0, 1.0
    for _ in range(20):
        gain = (missed + found) / 2
        missed, found = (missed, gain) if _power(n, gain, disagreement, z) >= POWER else (gain, found)
    return found


def detectable_loss(n: int, disagreement: float, tolerance: float) -> float | None:
    """About the smallest true fall for which `shows_a_loss` holds 80% of the time, or None if there is none."""
    if (beyond_chance := detectable_gain(n, disagreement=disagreement)) is None:
        return None
    error = math.sqrt(max(disagreement, tolerance) / n)
    return min(max(beyond_chance, tolerance + NormalDist().inv_cdf(POWER) * error), 1.0)


def provable_tolerance(n: int, *, disagreement: float, alpha: float) -> float:
    """About the least tolerance within which `n` questions prove an equally good prompt to be, 80% of the time."""
    variance = (n * disagreement + _IMAGINED_FOR + _IMAGINED_AGAINST) / n**2
    return min((_quantile(alpha) + NormalDist().inv_cdf(POWER)) * math.sqrt(variance), 1.0)


def _lower_bound(total: NDArray | float, squares: NDArray | float, n: int, z: float) -> NDArray:
    imagined = _IMAGINED_FOR + _IMAGINED_AGAINST
    mean = (total + _IMAGINED_FOR - _IMAGINED_AGAINST) / (n + imagined)
    return mean - z * np.sqrt(((squares + imagined) / (n + imagined) - mean**2) / (n + imagined))


def _power(n: int, gain: float, disagreement: float, z: float) -> float:
    """The exact chance of "better", summed over the number of questions on which the prompts disagree."""
    from scipy.special import bdtr, bdtrc

    disagreement = max(disagreement, gain)  # a prompt cannot gain on more questions than it differs on
    reach = 6 * math.sqrt(n * disagreement * (1 - disagreement)) + 3
    differing = np.arange(max(int(n * disagreement - reach), 0), min(int(n * disagreement + reach), n) + 1)
    chances = np.diff(bdtr(differing, n, disagreement), prepend=0)
    too_few, enough = differing // 2, differing + 1
    while (enough - too_few > 1).any():
        wins = (too_few + enough) // 2
        better = _lower_bound(2 * wins - differing, differing, n, z) > 0
        too_few, enough = np.where(better, too_few, wins), np.where(better, wins, enough)
    return float(chances @ bdtrc(too_few, differing, (1 + gain / disagreement) / 2))


def _quantile(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise BadInput(f"alpha must lie between 0 and 1, not {alpha}.")
    return -NormalDist().inv_cdf(alpha / 2)


def _check_disagreement(disagreement: float) -> None:
    if not 0 <= disagreement <= 1:
        raise BadInput(f"disagreement is a share of the questions, from 0 to 1, not {disagreement}.")


def _checked(scores: Scores) -> NDArray[np.float64]:
    values = np.asarray(scores, dtype=float)
    if values.ndim != 1 or not ((values >= 0) & (values <= 1)).all():
        raise BadInput("Scores must be one number from 0 to 1 per question. Leave out questions that have no score.")
    return values
