import numpy as np
import pytest

from sweeps.regression.decision import decide
from sweeps.statistics import paired_gain, shows_a_loss


def scores(right, wrong=0, missing=0):
    return [1.0] * right + [0.0] * wrong + [None] * missing


@pytest.mark.parametrize(
    ("now", "recorded", "options", "status"),
    [
        (scores(94, 6), scores(94, 6), {}, "passed"),
        (scores(71, 29), scores(94, 6), {}, "worse"),
        (scores(71, 29), scores(94, 6), {"tolerance": 0.2}, "worse"),
        (scores(71, 29), scores(94, 6), {"tolerance": 0.25}, "passed"),
        (scores(96, 4), scores(100), {"tolerance": 0.04}, "passed"),
        (scores(280, 20), scores(300), {"tolerance": 0.05}, "worse"),
        (scores(91, 9), scores(94, 6), {}, "passed"),
        (scores(100), scores(71, 29), {}, "passed"),
        (scores(89, 11), scores(90, 10), {"floor": 0.9}, "under_floor"),
        (scores(7, 93), [None] * 100, {"floor": 0.07}, "passed"),
        (scores(100), [None] * 100, {}, "unfinished"),
        ([], [], {"floor": 0.5}, "unfinished"),
        (scores(0, 0, 100), scores(100), {}, "unfinished"),
        (scores(99, 0, 1), scores(100), {}, "passed"),
        (scores(99, 0, 1), scores(100), {"stopped": True}, "unfinished"),
        (scores(100), scores(100), {"stopped": True}, "unfinished"),
        (scores(94, 0, 6), scores(100), {}, "unfinished"),
        (scores(960, 0, 40), scores(1000), {}, "unfinished"),
        (scores(89, 9, 2), [None] * 100, {"floor": 0.9}, "unfinished"),
        (scores(50, 20, 30), [None] * 100, {"floor": 0.9, "stopped": True}, "under_floor"),
        (scores(20, 30, 50), scores(100), {"stopped": True}, "worse"),
        ([0.6] * 100, [0.8] * 100, {}, "worse"),
    ],
)
def test_the_ruling(now, recorded, options, status):
    assert decide(now, recorded, **{"tolerance": 0.02} | options).status == status


def test_the_drop_that_it_promises_to_catch_is_caught_and_noise_alone_seldom_fails():
    then, draw = [1.0] * 200, np.random.default_rng(0)
    promised = decide(then, then, 0.02).sure_drop

    def fails(now, recorded):
        return shows_a_loss(paired_gain(now, recorded), 0.02)

    assert 0.76 < np.mean([fails(draw.random(200) >= promised, then) for _ in range(1500)]) < 0.86
    assert np.mean([fails(*draw.random((2, 200)) < 0.8) for _ in range(1500)]) < 0.035
