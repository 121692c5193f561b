from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepdial.errors import BadInput
from sweeps.goals.cheapest import Cheapest
from sweeps.goals.scorecard import Scorecard

GOAL = Cheapest(0.05)


def base(question):
    return float(question % 4 != 3)


def equal(offset):
    """Wins one question in twenty and loses another."""
    return lambda question: 1 - base(question) if question % 20 in (offset, 19) else base(question)


def broken(question):
    return base(question) * (question % 2)


def failing(question):
    return None


# Each entrant is a cost and its score by question.
FIELD = [(1.0, base), (0.1, broken), (0.4, equal(1)), (0.45, equal(2)), (0.5, equal(4)), *[(1.5, base)] * 5]


def start(field, calls, *, goal=GOAL, questions=300, known=None):
    known = known or {}
    cards = [
        Scorecard(str(i), {q: score(q) for q in range(known.get(i, 0))}, cost if i in known else None)
        for i, (cost, score) in enumerate(field)
    ]
    return goal.race(cards, "0", questions, calls, 300)


def finish(race, field, limit=None):
    rungs = []
    while len(rungs) != limit and (rung := race.next_rung()):
        assert race.next_rung() == rung
        rungs.append(rung)
        scores = {(c, q): field[c][1](q) for c, q in rung}
        replied = {c for (c, _), score in scores.items() if score is not None}
        race.record(scores, [cost if c in replied else None for c, (cost, _) in enumerate(field)])
    return rungs


def counts(rungs):
    return Counter(candidate for rung in rungs for candidate, _ in rung)


def test_after_a_shared_opening_only_the_edge_and_the_baseline_are_asked():
    race = start(FIELD, 600)
    opening, *later = finish(race, FIELD)
    assert opening == [(c, q) for q in range(24) for c in range(10)]
    assert set(counts(later)) == {0, 2, 3, 4}
    assert len(later) <= 3 and min(map(len, later)) >= 64
    assert race.ranking()[:5] == [2, 3, 4, 1, 0]
    assert race.alive == [0, 2, 3, 4]


def test_with_nothing_cheaper_the_race_ends_after_the_opening():
    field = [(1.0, base), (0.97, base), (2.0, lambda question: 1.0)]
    race = start(field, 180)
    assert len(finish(race, field)) == 1
    assert race.ranking()[0] == 0 and race.alive == [0]


def test_no_call_is_spent_once_one_challenger_is_left():
    field = [(1.0, base), (0.1, broken), (0.4, equal(1))]
    race = start(field, 180)
    assert len(finish(race, field)) == 1
    assert race.ranking()[0] == 2


def test_no_call_is_spent_on_ranking_prompts_that_cannot_hold():
    field = [(1.0, base), (0.1, lambda question: 0.0), (0.2, lambda question: 0.0)]
    race = start(field, 360)
    assert len(finish(race, field)) == 1
    assert race.alive == [0]


def test_under_a_floor_that_the_baseline_misses_dearer_prompts_race():
    field = [(1.0, broken), (0.5, broken), (1.5, equal(1)), (1.6, equal(2))]
    race = start(field, 400, goal=Cheapest(0.05, 0.65))
    _, *later = finish(race, field)
    assert set(counts(later)) == {0, 2, 3}
    assert race.ranking()[0] == 2


def test_a_prompt_with_no_reply_gets_one_more_opening_and_ranks_last():
    field = [FIELD[0], (0.1, failing), *FIELD[2:]]
    race = start(field, 600)
    assert counts(finish(race, field))[1] == 48
    assert race.ranking()[-1] == 1 and 1 not in race.alive and race.fair_questions(1) == []


def test_an_outage_of_the_baseline_in_the_opening_does_not_end_the_race():
    field = [(1.0, lambda question: base(question) if question >= 24 else None), *FIELD[1:]]
    race = start(field, 900)
    finish(race, field)
    assert race.ranking()[0] == 2


def test_a_withdrawn_leader_leaves_the_rung_and_those_it_cut_return():
    field = [(1.0, base), (0.1, lambda question: 1.0), (0.6, equal(1)), (0.65, equal(2))]
    race = start(field, 480)
    finish(race, field, limit=1)
    assert race.alive == [0, 1]
    race.withdraw(1)
    assert set(counts(finish(race, field))) == {0, 2, 3}
    assert race.ranking() == [2, 3, 0, 1]


def test_newcomers_catch_up_with_leaders_whose_scores_are_not_bought_again():
    field = [(1.0, base), (0.5, equal(1)), (0.4, equal(2)), (0.1, broken)]
    race = start(field, 120, known={0: 150, 1: 150})
    assert counts(finish(race, field)) == {2: 96, 3: 24}
    assert race.fair_questions(1) == list(range(150))


@pytest.mark.parametrize("newcomers", [0, 1])
def test_entrants_that_bring_scores_are_asked_more_only_while_they_are_in_doubt(newcomers):
    field = FIELD[: 4 + newcomers]
    asked = counts(finish(start(field, 500, known=dict.fromkeys(range(4), 48)), field))
    assert asked[1] == 0 and min(asked[2], asked[3]) >= 72


def test_a_score_out_of_range_is_refused():
    with pytest.raises(BadInput, match="from 0 to 1"):
        start(FIELD, 100).record({(0, 0): 7})


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    costs=st.lists(st.sampled_from([0.0, 0.2, 0.3, 0.5, 1.0, 2.0]), min_size=1, max_size=12),
    calls=st.integers(0, 500),
    questions=st.integers(0, 120),
    floor=st.sampled_from([None, 0.5]),
    rng=st.randoms(use_true_random=True),
)
def test_any_race_keeps_its_budget_and_asks_in_order_beside_the_baseline(costs, calls, questions, floor, rng):
    field = [(cost, rng.choices([0, 0.5, 1, None], [2, 1, 6, 1], k=questions).__getitem__) for cost in costs]
    race = start(field, calls, goal=Cheapest(0.05, floor), questions=questions)
    rungs = finish(race, field)
    asked = counts(rungs)
    assert asked.total() <= calls and len(rungs) <= 5
    assert asked[0] == max(asked.values(), default=0)
    for candidate, (_, score) in enumerate(field):
        assert [q for rung in rungs for c, q in rung if c == candidate] == list(range(asked[candidate]))
        assert race.fair_questions(candidate) == [q for q in range(asked[candidate]) if score(q) is not None]
    assert sorted(race.ranking()) == list(range(len(field)))
