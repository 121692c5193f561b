"""The held-out test stops early where the result is clear."""

import json
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest

from sweeps.goals.accuracy import Accuracy
from sweeps.goals.cheapest import Cheapest
from sweeps.goals.comparison import compare
from sweeps.goals.goal import Shortlist
from sweeps.goals.scorecard import Scorecard
from sweeps.goals.stopping import interim_looks, level_at
from tests.planted import peak_at, planted, result_of, served, write_sheet
from tests.scripted import Scripted

QUARTERS = (0.25, 0.5, 0.75)


def halfway(**rivals):
    """After 200 of 400 questions. Each rival is (cost, wins, losses) against a baseline that gets 150 right."""
    cards = {
        name: Scorecard(name, {q: float(losses <= q < 150 or q >= 200 - wins) for q in range(200)}, cost)
        for name, (cost, wins, losses) in (rivals | {"base": (1.0, 0, 0)}).items()
    }
    return Shortlist(next(iter(cards)), "base", tuple(cards), 400, interim=interim_looks(400), stopped_at=200), cards


def test_the_bounds_are_obrien_and_flemings():
    bounds = [-NormalDist().inv_cdf(level_at(share, QUARTERS, 0.025)) for share in (*QUARTERS, 1)]
    assert bounds == pytest.approx([4.049, 2.863, 2.337, 2.024], abs=1e-3)


@pytest.mark.parametrize(("questions", "looks"), [(133, ()), (134, (100,)), (300, (150, 225)), (600, (150, 300, 450))])
def test_all_the_looks_of_a_test_together_take_its_risk(questions, looks):
    assert interim_looks(questions) == looks
    shares = np.array([*looks, questions]) / questions
    bounds = [-NormalDist().inv_cdf(level_at(share, tuple(shares[:-1]), 0.045)) for share in shares]
    steps = np.random.default_rng(0).normal(0, np.diff(shares, prepend=0) ** 0.5, (400_000, len(shares)))
    assert (steps.cumsum(1) / shares**0.5 > bounds).any(1).mean() == pytest.approx(0.045, abs=0.001)


@pytest.mark.parametrize(
    ("goal", "rivals", "ship"),
    [
        (Accuracy(0.02), {"long": (2, 30, 5)}, "long"),
        (Accuracy(0.02), {"long": (2, 16, 5)}, None),
        (Accuracy(0.02), {"long": (2, 30, 5), "terse": (0.2, 0, 40)}, "long"),
        (Accuracy(0.02), {"long": (2, 30, 5), "short": (0.5, 29, 5)}, None),
        (Accuracy(0.02), {"long": (2, 5, 30), "terse": (0.2, 0, 40)}, "base"),
        (Accuracy(0.02), {"long": (2, 5, 30), "short": (0.5, 9, 9)}, None),
        (Cheapest(0.05), {"short": (0.5, 8, 4), "terse": (0.2, 0, 40)}, "short"),
        (Cheapest(0.05), {"short": (0.5, 8, 4), "terse": (0.2, 9, 11)}, None),
        (Cheapest(0.05), {"short": (0.5, 9, 9)}, None),
    ],
)
def test_a_result_is_clear_if_it_is_shown_at_the_early_bound_and_no_other_is_in_reach(goal, rivals, ship):
    decision = goal.clear_decision(*halfway(**rivals), 1)
    assert (decision and decision.ship) == ship


def test_the_interval_is_that_of_the_bound_at_which_the_test_stopped():
    shortlist, cards = halfway(long=(2, 16, 5))
    early, capped = compare(shortlist, cards, 1), compare(replace(shortlist, stopped_at=None), cards, 1)
    assert (early.verdict, early.stopped_early, round(early.alpha, 4)) == ("no_detectable_gain", (200, 400), 0.0042)
    assert (capped.verdict, capped.stopped_early, round(capped.alpha, 4)) == ("better", None, 0.0429)


@pytest.mark.parametrize(("goal", "steps", "recorded"), [("accuracy", 2, 100), ("cheapest", -2, 200)])
def test_a_sweep_stops_on_a_proof_and_its_replay_stops_there_too(stepdial, tmp_path, out, goal, steps, recorded):
    sheet = write_sheet(tmp_path / "pens.csv", 240)
    flags = ("--goal", goal, f"--steps={steps}", "--no-references", "--search", 16, "--holdout", 200)
    with Scripted(planted(peak_at(steps))) as server:
        stepdial("sweep", sheet, *served(server, out), *flags)
        first, calls = result_of(out), len(server.requests)
        stepdial("sweep", sheet, *served(server, out), *flags)
        assert len(server.requests) == calls
    assert (first["holdout"]["n"], first["decision"]["n"], first["recommendation"]["steps"]) == (100, 100, steps)
    assert (result_of(out)["holdout"], result_of(out)["decision"]) == (first["holdout"], first["decision"])
    assert len(json.loads((out / "prompt" / "holdout.json").read_text())["questions"]) == recorded
