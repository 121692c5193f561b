from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from sweeps.goals.cheapest import REFUTATION, Cheapest, level_for_look, search_cost
from sweeps.goals.evidence import Evidence
from sweeps.goals.goal import Shortlist
from sweeps.goals.scorecard import Scorecard

GOAL, FLOOR = Cheapest(0.05), Cheapest(0.05, 0.8)


def card(name, cost, n, wins=0, losses=0):
    """Against a baseline that gets the first three quarters of `n` questions right."""
    scores = {q: float(losses <= q < 0.75 * n or q >= n - wins) for q in range(n)}
    return Scorecard(name, scores, cost)


def cards(n, base=(1.0,), **rivals):
    """Each prompt is (cost, wins, losses)."""
    return {name: card(name, cost, n, *changes) for name, (cost, *changes) in {"base": base, **rivals}.items()}


def shortlist(search, goal=GOAL, places=3, holdout=300):
    return goal.shortlist(list(search), search, "base", places, holdout)


def listed(held_out, questions=300, **weights):
    return Shortlist(list(held_out)[-1], "base", tuple(held_out), questions, weights)


def decide(held_out, goal=GOAL, look=1, **weights):
    return goal.decide(listed(held_out, **weights), held_out, look)


def exact_chance(n, tolerance, win, loss, level):
    """Of a proof, summed over every count of wins and losses."""
    chance, losses = 0.0, 0
    for wins in range(int(binom.isf(1e-7, n, win)) + 1):
        while Evidence(n, wins - losses, wins + losses, -tolerance, paired=True).proves(level):
            losses += 1
        chance += binom.pmf(wins, n, win) * binom.cdf(losses - 1, n - wins, loss / (1 - win))
    return chance


@pytest.mark.parametrize("n", [10, 30, 100, 300, 500])
def test_a_prompt_on_the_bar_is_proven_no_more_often_than_the_level(n):
    for level in map(level_for_look, (1, 2)):
        for tolerance in (0.02, 0.05):
            assert max(exact_chance(n, tolerance, win, win + tolerance, level) for win in (0, 0.01, 0.1)) <= level
        for floor in (0.5, 0.8, 0.95):
            passing = [k for k in range(n + 1) if Evidence(n, k, k, floor, paired=False).proves(level)]
            assert binom.pmf(passing, n, floor).sum() <= level


def test_an_equal_prompt_is_proven_four_times_in_five_on_300_questions():
    assert exact_chance(300, 0.05, 0.05, 0.05, level_for_look(1)) >= 0.8


def test_all_looks_together_stay_under_five_percent():
    assert 0.0489 < sum(map(level_for_look, range(1, 1000))) <= 0.049


def test_the_interval_is_tangos_when_nothing_is_won():
    # With no disagreement the bound solves n * bound - 0.25 = z * sqrt(n * bound * (1 - bound)).
    gain = Evidence.of([0.0] * 100, -0.05, paired=True).interval(0.025)
    assert gain.high == -gain.low
    assert 100 * gain.high - 0.25 == pytest.approx(1.96 * (100 * gain.high * (1 - gain.high)) ** 0.5, abs=1e-3)


def test_a_place_goes_to_the_likely_saving_and_not_to_the_barely_measured():
    search = cards(200, notes=(0.5, 10, 10), answer=(0.1, 0, 70), longer=(1.4, 30, 0))
    search["glimpsed"] = Scorecard("glimpsed", dict.fromkeys(range(4), 1.0), 0.3)
    assert shortlist(search, places=2).finalists == ("notes", "base")
    roomy = shortlist(search, places=5)
    assert roomy.winner == "notes" and set(roomy.finalists) == {"notes", "base", "glimpsed"}
    assert roomy.weights["notes"] > 0.75 and sum(roomy.weights.values()) == pytest.approx(1)


def test_a_long_shot_gets_a_safe_companion_and_a_sure_thing_gets_none():
    risky = cards(100, bold=(0.1, 5, 6), twin=(0.12, 5, 6), safe=(0.6, 12, 0))
    assert "safe" in shortlist(risky, holdout=150, places=4).finalists
    assert shortlist(cards(100, sure=(0.1, 15, 0), safe=(0.6, 12, 0))).finalists == ("sure", "base")


def test_the_test_grows_with_the_disagreement_up_to_the_questions_there_are():
    sizes = [shortlist(cards(200, notes=(0.5, k, k)), holdout=1000).questions for k in (1, 14, 40)]
    assert sizes[0] == 480 < sizes[1] < sizes[2] == 1000


@pytest.mark.parametrize(("rival", "places"), [((0.96,), 3), ((2.0, 20, 0), 3), ((None,), 3), ((0.5,), 1)])
def test_with_no_saving_to_test_the_baseline_is_measured_alone(rival, places):
    alone = shortlist(cards(100, rival=rival), places=places, holdout=600)
    assert alone == Shortlist("base", "base", ("base",), 480)
    assert GOAL.next_batch(alone, {}, 0) == (("base",), 480)
    decision = GOAL.decide(alone, cards(96), 1)
    assert (decision.ship, decision.reason, decision.unproven) == ("base", "unbeaten", None)


def test_a_hopeless_finalist_is_dropped_and_the_rest_go_on():
    first = cards(48, answer=(0.1, 0, 18), notes=(0.5, 2, 3))
    test = listed(first)
    assert GOAL.next_batch(test, {}, 0) == (("base", "answer", "notes"), 48)
    assert GOAL.next_batch(test, first, 48) == (("base", "notes"), 96)
    last = cards(300, notes=(0.5, 15, 13)) | {"answer": first["answer"]}
    assert GOAL.next_batch(test, last, 300)[0] == ()
    decision = GOAL.decide(test, last, 1)
    assert (decision.ship, decision.dropped) == ("notes", ("answer",))


def test_a_hopeless_finalist_with_a_large_share_goes_on_until_it_is_refuted():
    half = cards(192, answer=(0.1, 5, 21), notes=(0.5, 9, 9))
    assert GOAL.next_batch(listed(half, answer=0.5, notes=0.5), half, 192) == (("base", "answer", "notes"), 300)
    assert GOAL.next_batch(listed(half, answer=0.05, notes=0.95), half, 192) == (("base", "notes"), 300)


def test_a_prompt_on_the_bar_is_refuted_in_at_most_two_percent_of_tests():
    rng, sizes = np.random.default_rng(0), np.array([48, 96, 192, 250, 500, 750, 1000])
    counts = rng.multinomial(np.diff(sizes, prepend=0), [0.05, 0.1, 0.85], (3000, 7)).cumsum(1).tolist()
    tests = [[Evidence(w + x + same, w - x, w + x, -0.05, paired=True) for w, x, same in run] for run in counts]
    assert 0 < np.mean([any(batch.refutes(REFUTATION) for batch in test) for test in tests]) <= 0.02


def test_the_test_ends_when_every_finalist_is_hopeless_or_gets_no_reply():
    first = cards(48, answer=(0.1, 0, 18)) | {"failing": Scorecard("failing", {})}
    assert GOAL.next_batch(listed(first), first, 48)[0] == ()


def test_a_runaway_reply_costs_a_prompt_neither_its_place_nor_the_rest_of_its_test():
    assert search_cost([40] * 22 + [1200, 900]) == 40
    assert (search_cost([]), search_cost([3]), search_cost([1, 3])) == (None, 3, 2)
    first = cards(48, notes=(1.1,))
    assert GOAL.next_batch(listed(first), first, 48) == (("base", "notes"), 96)


def test_the_cheapest_proven_prompt_ships_and_its_interval_agrees():
    held_out = cards(300, answer=(0.1, 10, 30), notes=(0.4, 15, 12), short=(0.7, 20, 5))
    decision = decide(held_out)
    assert (decision.ship, decision.reason, decision.against, decision.unproven) == ("notes", "holds", "base", None)
    assert decision.cheaper == ("answer", "notes", "short")
    assert held_out["notes"].gain_over(held_out["base"], decision.alpha).low >= -0.05


def test_finalists_share_the_level_and_a_proof_or_a_refutation_frees_a_share():
    narrow = (0.4, 14, 18)
    assert decide(cards(300, notes=narrow)).ship == "notes"
    assert decide(cards(300, notes=narrow, other=(0.7, 5, 25))).ship == "base"
    assert decide(cards(300, notes=narrow, other=(0.7, 5, 40))).ship == "notes"
    assert decide(cards(300, notes=narrow, other=(0.7, 5, 25)), notes=0.99, other=0.01).ship == "notes"
    assert decide(cards(300, notes=narrow, other=(0.7, 20, 5))).ship == "notes"
    assert decide(cards(300, notes=narrow), look=2).ship == "base"


def test_a_saving_that_vanishes_on_held_out_questions_does_not_ship():
    decision = decide(cards(300, notes=(0.97, 20, 5)))
    assert (decision.ship, decision.reason, decision.cheaper, decision.unproven) == ("base", "unbeaten", (), None)


def test_the_further_questions_settle_an_unproven_saving_four_times_in_five():
    decision = decide(cards(300, answer=(0.1, 5, 60), notes=(0.4, 13, 19)))
    unproven = decision.unproven
    assert (decision.ship, unproven.name, unproven.gain.value) == ("base", "notes", -0.02)
    assert unproven.gain.low < -0.05 < unproven.gain.high
    draws = np.random.default_rng(0).multinomial(unproven.more_questions, np.array([13, 19, 268]) / 300, 2000)
    n, level = 300 + unproven.more_questions, level_for_look(2)
    proofs = [Evidence(n, won - lost - 6, won + lost + 32, -0.05, paired=True).proves(level) for won, lost, _ in draws]
    assert 0.8 <= np.mean(proofs) <= 0.86


def test_no_number_of_questions_is_promised_for_an_estimate_beyond_the_tolerance():
    assert decide(cards(300, notes=(0.4, 10, 26))).unproven.more_questions is None


@pytest.mark.parametrize(
    ("held_out", "ship", "reason", "unproven"),
    [
        (cards(300, (1.0, 45), notes=(0.4, 40), longer=(2.0, 60)), "notes", "meets_floor", None),
        (cards(300, (1.0, 45), notes=(0.4, 20), longer=(2.0, 60)), "base", "meets_floor", "notes"),
        (cards(300, (1.0, 45), notes=(0.98, 45)), "base", "meets_floor", None),
        (cards(300, notes=(0.4,), longer=(2.0, 45)), "longer", "meets_floor", None),
        (cards(300, notes=(0.4,), longer=(2.0, 20)), "base", "none_meets_floor", "longer"),
    ],
)
def test_under_a_floor_the_cheapest_that_is_shown_to_reach_it_ships(held_out, ship, reason, unproven):
    decision = decide(held_out, FLOOR)
    assert (decision.ship, decision.reason, decision.unproven and decision.unproven.name) == (ship, reason, unproven)


def test_under_a_floor_a_dearer_prompt_gets_a_place_only_if_the_baseline_may_miss():
    assert shortlist(cards(200, longer=(2.0, 40)), FLOOR).finalists == ("longer", "base")
    assert shortlist(cards(200, (1.0, 40), longer=(2.0, 45)), FLOOR).finalists == ("base",)


SCORECARDS = st.builds(
    Scorecard,
    name=st.just(""),
    scores=st.dictionaries(st.integers(0, 40), st.sampled_from([0.0, 0.3, 1.0])),
    cost=st.sampled_from([None, 0.0, 0.3, 1.0, 2.0]),
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(SCORECARDS, min_size=1, max_size=4),
    st.builds(Cheapest, st.sampled_from([0.001, 0.05, 0.5, 1]), st.sampled_from([None, 0.1, 0.9])),
    st.integers(1, 4),
    st.integers(0, 500),
)
def test_any_scores_lead_to_a_decision(drawn, goal, places, holdout):
    search = {name: replace(card, name=name) for name, card in zip(["base", "a", "b", "c"], drawn, strict=False)}
    test = shortlist(search, goal, places, holdout)
    assert {"base", test.winner} <= set(test.finalists) and len(test.finalists) <= places
    asked = 0
    while (batch := goal.next_batch(test, search, asked))[0]:
        assert asked < batch[1] <= holdout and "base" in batch[0]
        asked = batch[1]
    assert goal.decide(test, {}, 1).ship == "base"
    decision = goal.decide(test, search, 1)
    assert decision.ship in test.finalists and 0 < decision.alpha < 0.1
    if decision.reason == "holds":
        assert search[decision.ship].cost < search["base"].cost
    if decision.unproven:
        assert -1 <= decision.unproven.gain.low <= decision.unproven.gain.high <= 1
