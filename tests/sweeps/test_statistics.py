import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multinomial

from stepdial.errors import BadInput
from sweeps.goals.evidence import is_non_inferior
from sweeps.goals.scorecard import Scorecard
from sweeps.statistics import (
    accuracy,
    alpha_for_look,
    detectable_gain,
    paired_gain,
    verdict,
)

pytestmark = pytest.mark.filterwarnings("error")


def pair(wins, losses, ties):
    return np.repeat([1.0, 0, 0], [wins, losses, ties]), np.repeat([0, 1.0, 0], [wins, losses, ties])


def every_table(n, most, alpha=0.05):
    counts = [(w, k - w, n - k) for k in range(min(n, most) + 1) for w in range(k + 1)]
    gains = [paired_gain(*pair(*count), alpha=alpha) for count in counts]
    return counts, np.array([g.low for g in gains]), np.array([g.high for g in gains])


@pytest.mark.parametrize(("n", "largest"), [(30, 0.49), (100, 0.2), (1000, 0.015)])
def test_exact_coverage_is_at_least_94_percent_even_with_few_disagreements(n, largest):
    counts, low, high = every_table(n, 65)
    for win in [0, *np.geomspace(0.2 / n, largest, 40)]:
        for loss in 0, win / 4, win:
            chances = multinomial.pmf(counts, n, [win, loss, 1 - win - loss])
            assert chances[(low <= win - loss) & (win - loss <= high)].sum() >= 0.94


def test_the_interval_is_barely_wider_than_the_textbook_one():
    gain = paired_gain(*pair(150, 100, 750))
    assert gain.value == pytest.approx(0.05)
    assert 1 < (gain.high - gain.low) / (2 * 1.96 * math.sqrt((0.25 - 0.05**2) / 1000)) < 1.02


def test_repeats_narrow_the_interval_and_it_still_covers():
    rng = np.random.default_rng(0)

    def gains(repeats):
        draws = rng.binomial(repeats, np.array([[0.7], [0.6]]), (1000, 2, 100)) / repeats
        return [paired_gain(*draw) for draw in draws]

    single, repeated = gains(1), gains(4)
    assert np.mean([g.low <= 0.1 <= g.high for g in repeated]) >= 0.94
    assert np.mean([g.high - g.low for g in repeated]) < 0.6 * np.mean([g.high - g.low for g in single])


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=50))
def test_intervals_hold_their_value_and_mirror(scores):
    ours, theirs = zip(*scores, strict=True)
    gain, mirrored, level = paired_gain(ours, theirs), paired_gain(theirs, ours), accuracy(ours)
    assert -1 <= gain.low <= gain.value <= gain.high <= 1
    assert (gain.low, gain.high) == pytest.approx((-mirrored.high, -mirrored.low))
    assert 0 <= level.low <= level.value <= level.high <= 1


def test_accuracy_matches_agresti_and_coull():
    estimate = accuracy([True] * 40 + [False] * 10)
    assert (estimate.n, estimate.value) == (50, 0.8)
    assert (estimate.low, estimate.high) == pytest.approx((0.6677, 0.8895), abs=1e-4)


@pytest.mark.parametrize(
    ("wins", "losses", "expected"),
    [(0, 0, "no_detectable_gain"), (5, 0, "no_detectable_gain"), (6, 0, "better"), (0, 6, "worse")],
)
def test_verdicts_agree_with_the_exact_sign_test_at_its_threshold(wins, losses, expected):
    assert verdict(paired_gain(*pair(wins, losses, 200))) == expected


def test_no_questions_show_nothing():
    assert (accuracy([]).low, accuracy([]).high) == (0, 1)
    assert verdict(paired_gain([], [])) == "no_detectable_gain"
    assert not holds(([], []), 1.0, 0.025)


def test_all_looks_together_risk_five_percent():
    assert alpha_for_look(1) == 0.05
    assert 0.0499 < sum(alpha_for_look(look) / 2 for look in range(1, 1000)) <= 0.05


def holds(scores, tolerance, level):
    return is_non_inferior(*(Scorecard("", dict(enumerate(side))) for side in scores), tolerance, level)


def test_tolerance_needs_evidence_and_more_of_it_at_a_stricter_level():
    assert not holds(pair(0, 0, 100), 0.02, 0.025)
    assert holds(pair(0, 0, 220), 0.02, 0.025)
    assert not holds(pair(0, 0, 220), 0.02, 0.005)
    assert not holds(pair(0, 50, 950), 0.02, 0.025)


@pytest.mark.parametrize(("n", "disagreement", "alpha"), [(30, 0.25, 0.05), (100, 0.25, 0.025), (200, 0.0, 0.05)])
def test_the_detectable_gain_is_found_four_times_in_five(n, disagreement, alpha):
    gain = detectable_gain(n, disagreement=disagreement, alpha=alpha)
    differ = max(disagreement, gain)
    counts, low, _ = every_table(n, 55, alpha)
    chances = multinomial.pmf(counts, n, [(differ + gain) / 2, (differ - gain) / 2, 1 - differ])
    assert chances[low > 0].sum() == pytest.approx(0.8, abs=0.001)


def test_too_few_questions_detect_nothing():
    assert detectable_gain(0) is None
    assert detectable_gain(3) is None


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: accuracy([0.5, 50]),
        lambda: accuracy([1, None]),
        lambda: paired_gain([1], [1, 0]),
        lambda: paired_gain([1], [1], alpha=95),
        lambda: alpha_for_look(0),
        lambda: detectable_gain(100, disagreement=25),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(BadInput):
        misuse()
