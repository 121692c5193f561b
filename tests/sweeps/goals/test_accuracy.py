"""The goal of accuracy, on lists of scores."""

import pytest

from sweeps.goals.accuracy import Accuracy
from sweeps.goals.comparison import can_compare, compare
from sweeps.goals.goal import Shortlist
from sweeps.goals.scorecard import Scorecard

GOAL = Accuracy(tolerance=0.05)


def card(name, right, cost=100, n=200, **more):
    """Right on the first `right` questions."""
    return Scorecard(name, {question: float(question < right) for question in range(n)}, cost, **more)


def by_name(*cards):
    return {each.name: each for each in cards}


def decided(winner, *others, look=1):
    cards = by_name(winner, *others)
    return GOAL.decide(Shortlist(winner.name, "base", tuple(cards), 200), cards, look)


@pytest.mark.parametrize(
    ("right", "cost", "ship", "reason"),
    [
        (170, 300, "winner", "more_accurate"),
        (142, 300, "base", "unbeaten"),
        (100, 300, "base", "unbeaten"),
        (140, 50, "winner", "holds"),
        (140, 97, "base", "unbeaten"),
        (132, 50, "base", "unbeaten"),
    ],
)
def test_the_baseline_gives_way_only_to_a_shown_gain_or_a_saving_that_holds(right, cost, ship, reason):
    decision = decided(card("winner", right, cost), card("base", 140))
    assert (decision.ship, decision.reason) == (ship, reason)


def test_a_saving_is_set_against_the_baseline_and_not_a_winner_whose_gain_is_unproven():
    decision = decided(card("winner", 144, 300), card("base", 140), card("answers", 140, 12))
    assert (decision.ship, decision.against) == ("answers", "base")


def test_a_saving_must_keep_a_gain_that_was_shown():
    assert decided(card("winner", 180, 300), card("base", 140), card("short", 140, 12)).ship == "winner"


def test_a_dearer_effort_is_not_shipped_without_a_shown_gain():
    high = {"control": "high"}
    assert decided(card("+2 high", 142, 900, **high), card("high", 141, 800, **high), card("base", 140)).ship == "base"
    assert decided(card("+2 high", 181, 900, **high), card("high", 180, 800, **high), card("base", 140)).ship == "high"


def test_a_later_look_needs_more_evidence():
    cards = card("winner", 148, 300), card("base", 140)
    assert [decided(*cards, look=look).ship for look in (1, 6)] == ["winner", "base"]


def test_places_go_to_the_winner_the_baseline_and_savings_in_reach():
    search = by_name(card("+3", 170, 200), card("base", 140), card("hopeless", 60, 10), card("notes", 140, 60))
    ranked = ["+3", "base", "notes", "hopeless"]
    assert GOAL.shortlist(ranked, search, "base", 4, 50) == Shortlist("+3", "base", ("+3", "base", "notes"), 50)
    assert GOAL.shortlist(ranked, search, "base", 2, 50).finalists == ("+3", "base")


def test_when_the_baseline_wins_the_search_the_runner_up_is_compared_with_it():
    cards = by_name(card("base", 140), card("+1", 170, 120))
    shortlist = GOAL.shortlist(["base", "+1"], cards, "base", 2, 200)
    test = compare(shortlist, cards, look=1)
    assert (test.verdict, test.runner_up[0], test.runner_up[1].value) == ("no_detectable_gain", "+1", 0.15)
    assert GOAL.decide(shortlist, cards, 1).ship == "+1"


def test_too_few_answers_give_no_verdict():
    shortlist = Shortlist("winner", "base", ("winner", "base"), 200)
    assert [can_compare(shortlist, by_name(card("winner", 9, n=n), card("base", 0))) for n in (9, 10)] == [False, True]
