"""Related questions count as their cluster does."""

import numpy as np
import pytest

from sweeps.goals.accuracy import Accuracy
from sweeps.goals.cheapest import Cheapest
from sweeps.goals.evidence import Evidence
from sweeps.goals.goal import Shortlist
from sweeps.goals.scorecard import Scorecard
from sweeps.statistics import accuracy, paired_gain

PASSAGES = [f"passage {place // 50}" for place in range(400)]


def on_passages(rng, gain):
    """Eight passages, on each of which the prompt is 20 points better or worse than its true gain, give or take."""
    luck = np.repeat(rng.normal(0, 0.2, 8), 50)
    return rng.random(400) < 0.5 + gain + luck, rng.random(400) < 0.5


def test_luck_on_a_few_passages_is_no_gain_and_no_proof():
    rng = np.random.default_rng(0)
    draws = [on_passages(rng, 0.0) for _ in range(600)]
    assert np.mean([paired_gain(*draw).low > 0 for draw in draws]) > 0.15
    assert np.mean([paired_gain(*draw, clusters=PASSAGES).low > 0 for draw in draws]) < 0.04
    gains = ((ours * 1.0 - theirs).tolist() for ours, theirs in (on_passages(rng, -0.05) for _ in range(600)))
    assert np.mean([Evidence.of(own, -0.05, paired=True, clusters=PASSAGES).proves(0.045) for own in gains]) < 0.06
    intervals = [accuracy(ours, clusters=PASSAGES) for ours, _ in draws]
    assert np.mean([each.low <= 0.5 <= each.high for each in intervals]) > 0.92


def test_a_gain_on_every_passage_is_still_shown():
    rng = np.random.default_rng(0)
    draws = [(rng.random(400) < 0.7, rng.random(400) < 0.5) for _ in range(200)]
    assert np.mean([paired_gain(*draw, clusters=PASSAGES).low > 0 for draw in draws]) > 0.95


def test_copies_of_each_question_do_not_narrow_the_interval():
    ours, theirs = np.random.default_rng(0).random((2, 100)) < 0.7
    copied = paired_gain(np.repeat(ours, 6), np.repeat(theirs, 6), clusters=[str(row // 6) for row in range(600)])
    assert copied.high - copied.low == pytest.approx((once := paired_gain(ours, theirs)).high - once.low, rel=0.05)


@pytest.mark.parametrize(("passages", "holds"), [(7, False), (105, True)])
def test_equal_answers_on_a_few_passages_say_little_of_the_next(passages, holds):
    clusters, scores = [str(row % passages) for row in range(420)], dict.fromkeys(range(420), 1.0)
    cards = {name: Scorecard(name, scores, cost, clusters=clusters) for name, cost in (("base", 1.0), ("short", 0.5))}
    for goal in Cheapest(0.05), Accuracy(0.05):
        decision = goal.decide(Shortlist("short", "base", tuple(cards), 420), cards, 1)
        assert (decision.ship == "short") == holds
