"""The best bet and the optimum, on lists of scores."""

import random
from dataclasses import replace

import pytest

from sweeps.goals.accuracy import Accuracy
from sweeps.goals.best_bet import BestBet
from sweeps.goals.goal import Decision, Shortlist
from sweeps.goals.optimum import optimum_of
from sweeps.goals.scorecard import Scorecard
from sweeps.racing import Race


def card(name, accuracy, n=100, cost=100, **dials):
    """Right on that share of the questions, which are others for each name."""
    right = set(random.Random(name).sample(range(n), round(accuracy * n)))
    position = dials.get("steps", 0) if dials.keys() <= {"steps"} else None
    return Scorecard(name, {q: float(q in right) for q in range(n)}, cost, position=position, dials=dials)


def by_name(*cards):
    return {each.name: each for each in cards}


def ladder(accuracies, n):
    return by_name(*(card(str(steps), each, n, 100 + 10 * steps, steps=steps) for steps, each in enumerate(accuracies)))


def best_of(*cards):
    return BestBet(by_name(*cards), {}, cards[0].name, 0.02).among(each.name for each in cards)


def test_a_few_lucky_questions_do_not_beat_many_good_ones():
    cards = card("base", 0.6, 200), card("lucky", 1.0, 5, hint="a"), card("good", 0.8, 200, hint="b")
    assert best_of(*cards) == "good"


@pytest.mark.parametrize(("accuracy", "cost", "best"), [(0.7, 50, "other"), (0.7, 98, "base"), (0.55, 20, "base")])
def test_of_two_that_are_alike_the_cheaper_is_taken_if_it_is_worth_a_change(accuracy, cost, best):
    assert best_of(card("base", 0.7), card("other", accuracy, cost=cost, style="notes")) == best


def test_a_length_gains_from_its_neighbours():
    cards = ladder([0.6, 0.76, 0.58, 0.6, 0.66, 0.74, 0.75, 0.74, 0.66], 150)
    assert BestBet(cards, {}, "0", 0.02).among(cards) in ("5", "6")


def test_an_alternative_to_the_winner_is_no_near_copy_of_it():
    low = [card(f"low {n}", 0.8, 40, thinking="low", steps=n) for n in range(2)]
    cards = by_name(card("base", 0.6, 40, thinking="none"), *low, card("high", 0.8, 40, thinking="high"))
    assert next(BestBet(cards, {}, "base", 0.02).alternatives(["base", "low 0"])) == "high"


@pytest.mark.parametrize(("protects", "ship", "reason"), [(True, "base", "unbeaten"), (False, "other", "best_bet")])
def test_a_gain_that_is_not_shown_replaces_only_a_baseline_that_is_not_the_users(protects, ship, reason):
    goal, shortlist = Accuracy(0.02, protects_baseline=protects), Shortlist("other", "base", ("other", "base"), 40)
    cards = by_name(card("base", 0.6, 40), card("other", 0.75, 40, hint="a"))
    decision = goal.with_best_bet(goal.decide(shortlist, cards, 1), shortlist, cards, cards, 1)
    assert (decision.ship, decision.reason, decision.best_bet) == (ship, reason, "other")


@pytest.mark.parametrize(("right", "leader"), [(0.72, "base"), (0.92, "own")])
def test_the_given_demos_keep_the_lead_unless_others_are_likely_to_be_better(right, leader):
    cards = by_name(card("base", 0.68, 48), card("own", right, 48, cost=50, own_demos="shortest"))
    assert Accuracy(0.02).leader(cards, "base", 300) == leader


def test_the_optimum_has_a_range_and_a_shortest_length_within_the_tolerance():
    cards = ladder([0.4, 0.55, 0.78, 0.8, 0.79, 0.55, 0.4], 400)
    found = optimum_of(tuple(cards), cards, {}, 0.05)
    assert (found.is_known, found.likeliest, found.alike, found.shortest) == (True, "3", ("2", "3", "4"), "2")


def test_eight_right_against_seven_names_no_best():
    cards = ladder([7 / 8, 7 / 8, 6 / 8, 7 / 8, 1.0, 7 / 8], 8)
    assert not optimum_of(tuple(cards), cards, {}, 0.02).is_known


def test_in_a_race_an_unlucky_prompt_is_carried_by_those_with_its_setting():
    rights = [5, 9, 9, 9, 6, 3, 3, 3]
    known = {
        (prompt, q): float((q + 3 * prompt) % 10 < right) for prompt, right in enumerate(rights) for q in range(10)
    }
    alone, together = (
        Race(8, 500, 0, known=known, traits=each).ranking() for each in ((), [["low"]] * 4 + [["no"]] * 4)
    )
    assert alone.index(4) < alone.index(0)
    assert together.index(0) < together.index(4)


def test_of_two_prompts_that_are_shown_to_beat_the_users_the_plainer_ships():
    goal, finalists = Accuracy(0.02), ("padded", "base", "own")
    own = card("own", 0.89, 300, cost=60, own_demos="typical")
    cards = by_name(card("base", 0.65, 300), own, card("padded", 0.88, 300, cost=140, own_demos="typical", steps=4))
    assert (
        goal.shortlist(["padded", "own", "base"], cards | {"own": replace(own, position=0)}, "base", 3, 300).finalists
        == finalists
    )
    shortlist = Shortlist("padded", "base", finalists, 300)
    decision = goal.with_best_bet(goal.decide(shortlist, cards, 1), shortlist, cards, cards, 1)
    assert (decision.ship, decision.reason) == ("own", "more_accurate")


def test_a_variant_that_scored_lower_than_its_own_length_is_no_bet():
    cards = ladder([0.55, 0.6, 0.62, 0.9, 0.62, 0.6], 72) | by_name(card("more", 0.86, 72, 130, steps=3, hint="a"))
    assert BestBet(cards, {}, "0", 0.02).among(cards) == "3"


def test_of_lengths_that_tie_the_shortest_is_the_best():
    cards = ladder([0.5, 1.0, 1.0, 1.0], 160)
    assert optimum_of(tuple(cards), cards, {}, 0.02).likeliest == "1"


def test_a_bet_that_is_shown_gives_way_to_a_cheaper_prompt_that_holds_against_it():
    cards = by_name(
        card("base", 0.4, 400), card("short", 0.86, 400, 110, hint="a"), card("long", 0.91, 400, 130, hint="b")
    )
    goal, shortlist = (
        Accuracy(0.15, protects_baseline=False),
        Shortlist("short", "base", ("short", "base", "long"), 400),
    )
    first = Decision("gain", "short", "more_accurate", "base", 0.05, "short")
    decision = goal.with_best_bet(first, shortlist, cards, cards, 1)
    assert (decision.best_bet, decision.ship, decision.reason, decision.against) == ("long", "short", "holds", "long")
