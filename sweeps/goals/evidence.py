"""The one-sided test that a prompt clears a bar, and forecasts of it. docs/results.md has its measured errors.

It is a score test: the variance is that of a prompt exactly on the bar (Tango's for a gain, Wilson's for an accuracy).
The sample's own variance is too small just when a prompt was lucky, and would pass up to 6.5% of them at a level of 4%.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

from sweeps.goals.scorecard import Scorecard
from sweeps.statistics import Clustering, Estimate

_NORMAL, _INDEPENDENT = NormalDist(), Clustering()
# Continuity corrections, in questions. They keep the exact error rate under the level, though counts move in steps.
_GAIN_CORRECTION, _ACCURACY_CORRECTION = 0.25, 0.5
# A test does not stop early while another finalist has this chance of a proof by its end.
IN_REACH = 0.1
_MOST_QUESTIONS = 10**7
_RESOLUTION = 10**6


@dataclass(frozen=True)
class Evidence:
    """Sums over `n` questions of a prompt's gains over the baseline if `paired`, and otherwise of its scores."""

    n: int
    total: float
    squares: float
    bar: float
    paired: bool
    clustering: Clustering = _INDEPENDENT

    @classmethod
    def of(cls, values: Sequence[float], bar: float, *, paired: bool, clusters: Sequence[str] = ()) -> Evidence:
        squares = math.fsum(value * value for value in values)
        return cls(len(values), math.fsum(values), squares, bar, paired, Clustering.of(values, clusters, wary=True))

    @property
    def mean(self) -> float:
        return self.total / self.n if self.n else math.nan

    @property
    def variance(self) -> float:
        """Of one question, for forecasts. Two imagined questions keep a small sample from looking certain."""
        total, squares = (self.total, self.squares + 2) if self.paired else (self.total + 1, self.squares + 1)
        return squares / (self.n + 2) - (total / (self.n + 2)) ** 2

    def proves(self, level: float) -> bool:
        """Whether the mean is shown to be above the bar, at a one-sided `level`."""
        return self.n > 0 and self.total > self._pass_mark(self.n, self.mean, self.squares / self.n, level)

    def refutes(self, level: float) -> bool:
        """Whether the mean is shown to be below the bar."""
        if self.paired:
            return replace(self, total=-self.total, bar=-self.bar).proves(level)
        return replace(self, total=self.n - self.total, bar=1 - self.bar).proves(level)

    def interval(self, level: float) -> Estimate:
        """For paired evidence: the gains that the test does not reject at `level`, from below or from above."""
        if not self.n:
            return Estimate(0, math.nan, -1.0, 1.0)
        return Estimate(self.n, self.mean, self._lowest(level), -replace(self, total=-self.total)._lowest(level))

    def belief(self, prior: NormalDist) -> NormalDist:
        """What the true mean may be, after these questions."""
        precision = 1 / prior.variance + self.n / self.variance
        return NormalDist((prior.mean / prior.variance + self.total / self.variance) / precision, precision**-0.5)

    def chance(self, truth: NormalDist, questions: int, level: float, *, so_far: bool = False) -> float:
        """The chance of a proof on `questions` in all. They are all new, unless these are the ones asked `so_far`."""
        total, new = (self.total, questions - self.n) if so_far else (0.0, questions)
        if new <= 0:
            return float(so_far and self.proves(level))
        mark = self._pass_mark(questions, truth.mean, self.variance + truth.mean**2, level)
        spread = math.sqrt(new * self.variance * max(self.clustering.design_effect, 1) + new**2 * truth.variance)
        return _NORMAL.cdf((total + new * truth.mean - mark) / spread)

    def chance_by_the_end(self, questions: int, level: float) -> float:
        """The chance of a proof once these questions have grown to `questions`, judged by them alone."""
        if not self.n:
            return 0.0
        return self.chance(NormalDist(self.mean, math.sqrt(self.variance / self.n)), questions, level, so_far=True)

    def questions_needed(self, truth: float, power: float, level: float, *, so_far: bool = False) -> int | None:
        """The questions in all that give a proof with this `power`, or None if `truth` is not above the bar."""
        if not truth > self.bar:
            return None
        sizes = range(self.n + 1 if so_far else 1, _MOST_QUESTIONS)
        return _first(sizes, lambda size: self.chance(NormalDist(truth, 0), size, level, so_far=so_far) >= power)

    def _lowest(self, level: float) -> float:
        bars = range(-_RESOLUTION, _RESOLUTION + 1)
        standing = _first(bars, lambda bar: not replace(self, bar=bar / _RESOLUTION).proves(level))
        return max((standing or 0) - 1, -_RESOLUTION) / _RESOLUTION

    def _pass_mark(self, questions: int, mean: float, mean_square: float, level: float) -> float:
        """The total that a sample with these moments has to exceed."""
        if self.paired:
            correction, variance = _GAIN_CORRECTION, _variance_of_gain(self.bar, mean, mean_square)
        else:
            correction, variance = _ACCURACY_CORRECTION, self.bar * (1 - self.bar)
        return questions * self.bar + correction + self.clustering.quantile(2 * level) * math.sqrt(questions * variance)


def gains_over(card: Scorecard, baseline: Scorecard, tolerance: float) -> Evidence:
    """The evidence that the prompt is at most `tolerance` below the baseline."""
    pairs = card.paired(baseline)
    return Evidence.of(pairs.gains, -tolerance, paired=True, clusters=pairs.clusters)


def is_non_inferior(card: Scorecard, baseline: Scorecard, tolerance: float, level: float) -> bool:
    """Whether the prompt is shown to be at most `tolerance` below the baseline, at a one-sided `level`."""
    # The interval that is reported beside a proof must not contradict it.
    return gains_over(card, baseline, tolerance).proves(level) and card.gain_over(baseline, 2 * level).low >= -tolerance


def _variance_of_gain(gain: float, mean: float, mean_square: float) -> float:
    """The likeliest variance if the true gain is `gain`. Graded scores count as wins and losses of the same moments."""
    disagreement, loss = max(mean_square, abs(mean)), -gain
    wins, slope = (disagreement + mean) / 2, (2 + mean) * loss - disagreement
    likeliest_wins = (math.sqrt(max(slope**2 + 8 * wins * loss * (1 - loss), 0)) - slope) / 4
    return max(2 * likeliest_wins + loss * (1 - loss), 0)


def _first(numbers: range, passes: Callable[[int], bool]) -> int | None:
    place = bisect_left(numbers, True, key=passes)
    return numbers[place] if place < len(numbers) else None
