"""The ask-and-tell race, driven from matrices of scores."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepdial.errors import BadInput
from sweeps.racing import Race
from sweeps.racing.rungs import dealt

pytestmark = pytest.mark.filterwarnings("error")


def drive(race, score):
    rungs = []
    while rung := race.next_rung():
        rungs.append(rung)
        race.record({(c, q): score(c, q) for c, q in rung})
    return rungs


def mostly_uncontested(rng, accuracies, questions):
    """Every fourth question depends on the candidate, and all get the others right."""
    matrix = np.ones((len(accuracies), questions))
    contested = rng.permutation(questions) % 4 == 0
    matrix[:, contested] = rng.random((len(accuracies), contested.sum())) < np.array(accuracies)[:, None]
    return matrix, contested


@given(
    candidates=st.integers(1, 14),
    questions=st.integers(0, 90),
    share=st.floats(0, 1.2),
    known_share=st.sampled_from([0, 0, 0.3, 0.9]),
    failures=st.sampled_from([0, 0.3, 1]),
    curve=st.booleans(),
    seed=st.integers(0, 999),
)
def test_any_race_keeps_its_promises(candidates, questions, share, known_share, failures, curve, seed):
    rng, budget = np.random.default_rng(seed), int(share * candidates * questions)
    matrix = rng.integers(0, 3, (candidates, questions)) / 2
    known = {cell: matrix[cell] for cell in np.ndindex(matrix.shape) if rng.random() < known_share}
    race = Race(candidates, questions, budget, known=known, positions=range(candidates) if curve else None)
    asked, scored, rungs, withdrawn = [], set(known), 0, set()
    while rung := race.next_rung():
        assert rung == race.next_rung()
        assert {c for c, _ in rung} <= (alive := set(race.alive)) - withdrawn
        if not rungs and not known and budget >= candidates:
            assert {c for c, _ in rung} == set(range(candidates))
        scores = {cell: matrix[cell] for cell in rung if rng.random() >= failures}
        race.record(scores)
        assert set(race.alive) <= alive
        asked, scored, rungs = asked + rung, scored | set(scores), rungs + 1
        if rng.random() < 0.2:
            withdrawn.add(leaver := int(rng.integers(candidates)))
            race.withdraw(leaver)
        assert sorted(race.ranking()) == list(range(candidates))
    assert race.calls == len(asked) == len(set(asked) - set(known)) <= budget
    assert rungs <= 12
    assert all((c, q) in scored for c in range(candidates) for q in race.fair_questions(c))
    if usable := {c for c, _ in scored} - withdrawn:
        assert race.winner in usable


@pytest.mark.parametrize(("candidates", "questions", "budget"), [(5, 40, 100), (11, 200, 440), (20, 5000, 20000)])
@pytest.mark.parametrize("curve", [False, True])
def test_rungs_are_real_batches(candidates, questions, budget, curve):
    matrix = np.random.default_rng(0).random((candidates, questions)) < np.linspace(0.2, 0.9, candidates)[:, None]
    race = Race(candidates, questions, budget, positions=range(candidates) if curve else None)
    rungs = drive(race, lambda c, q: matrix[c, q])
    assert min(Counter(c for c, _ in rungs[0]).values()) >= 8
    assert all(len(rung) >= max(32, 8 * len({c for c, _ in rung})) for rung in rungs[:-1])
    assert len(race.alive) <= 3
    assert race.winner >= candidates - 2


def test_a_curve_opens_on_the_same_questions_for_all():
    rung = Race(5, 400, 400, positions=[None, 0, 1, 2, 3]).next_rung()
    assert rung == [(c, q) for q in range(20) for c in range(5)]


def test_calls_go_to_contested_questions_and_the_fair_ones_stay_unbiased():
    rng, everything, fair = np.random.default_rng(0), [], []
    for _ in range(20):
        matrix, contested = mostly_uncontested(rng, np.linspace(0.3, 0.7, 12), 400)
        race = Race(12, 400, 900)
        everything += [contested[q] for rung in drive(race, matrix.item) for _, q in rung]
        fair += [contested[q] for c in range(12) for q in race.fair_questions(c)]
    assert np.mean(everything) > 0.38
    assert np.mean(fair) == pytest.approx(0.25, abs=0.02)


def test_a_last_rung_that_is_cut_short_does_not_make_steered_questions_fair():
    matrix, _ = mostly_uncontested(np.random.default_rng(0), np.linspace(0.3, 0.7, 12), 200)
    race, asked = Race(12, 200, 1100), Counter()
    while (rung := race.next_rung()) and max((asked + Counter(c for c, _ in rung)).values()) < 200:
        race.record({cell: matrix[cell] for cell in rung})
        asked.update(c for c, _ in rung)
    leader = race.winner
    fair = race.fair_questions(leader)
    assert rung
    assert len(fair) < asked[leader]
    race.record({})
    assert race.fair_questions(leader) == fair


@pytest.mark.parametrize("positions", [None, range(9)])
@pytest.mark.parametrize("first_best", [0, 4])
def test_an_exact_tie_goes_to_the_lower_index(positions, first_best):
    for seed in range(5):
        difficulty = np.random.default_rng(seed).random(300)
        matrix = difficulty < np.where(np.arange(9) >= first_best, 0.8, 0.4)[:, None]
        race = Race(9, 300, 540, positions=positions)
        drive(race, matrix.item)
        assert race.winner == first_best


def test_a_failed_call_is_not_a_wrong_answer():
    race = Race(4, 200, 240, positions=range(4))
    drive(race, lambda c, q: (None if q % 2 else 1) if c == 3 else q % 3 > 0)
    assert race.winner == 3


def test_a_candidate_whose_first_rung_failed_gets_another():
    race = Race(8, 200, 400, positions=range(8))
    race.record({(c, q): None if c == 7 else q % 2 for c, q in race.next_rung()})
    assert race.ranking()[-1] == 7
    assert race.estimate(7) is None
    drive(race, lambda c, q: 1 if c == 7 else q % 2)
    assert race.winner == 7


def test_an_easy_share_of_a_half_filled_rung_earns_nothing():
    race = Race(2, 100, 200)
    race.record({(0, q): 1 for q in range(5)} | {(1, q): q < 12 for q in range(30)} | {(0, 5): 0, (0, 6): 0})
    assert race.winner == 1


def test_newcomers_meet_known_leaders():
    rng = np.random.default_rng(0)
    matrix = rng.random(300) < np.array([0.6, 0.65, 0.3, 0.9, 0.5])[:, None]
    race = Race(5, 300, 240, known={(c, q): matrix[c, q] for c in (0, 1) for q in range(120)})
    assert race.winner == 1
    rungs = drive(race, matrix.item)
    assert rungs[0] == [(c, q) for q in range(20) for c in (2, 3, 4)]
    assert race.winner == 3


def test_a_far_weaker_candidate_is_not_pulled_up_to_the_rest():
    matrix = np.random.default_rng(0).random((6, 300)) < np.array([0.05, 0.8, 0.8, 0.8, 0.8, 0.8])[:, None]
    race = Race(6, 300, 480, positions=range(6))
    drive(race, matrix.item)
    assert race.estimate(0) < 0.25


def test_when_all_the_living_withdraw_the_best_of_the_cut_return():
    race = Race(6, 300, 360, positions=range(6))
    while len(race.alive) > 3:
        race.record({(c, q): c / 5 for c, q in race.next_rung()})
    for candidate in race.alive:
        race.withdraw(candidate)
    assert race.alive == [1, 2]
    assert race.winner == 2


def test_a_lone_candidate_gets_one_rung():
    assert len(drive(Race(1, 1000, 500), lambda c, q: 1)) == 1


@given(candidates=st.integers(1, 12), width=st.integers(1, 5), limit=st.integers(0, 120))
def test_dealing_gives_equal_turns_and_no_cell_twice(candidates, width, limit):
    cells = dealt(np.arange(candidates), np.arange(200), limit, width=width, seed=0)
    turns = np.bincount([c for c, _ in cells], minlength=candidates)
    assert len(set(cells)) == limit
    assert turns.max() - turns.min() <= 1


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Race(0, 10, 10),
        lambda: Race(2, 10, 10, positions=[1]),
        lambda: Race(2, 10, 10, positions=[1, "2"]),
        lambda: Race(2, 10, 10, known={(2, 0): 1}),
        lambda: Race(2, 10, 10).record({(0, -1): 1}),
        lambda: Race(2, 10, 10).record({(0, 0): 2}),
        lambda: Race(2, 10, 10).withdraw(-1),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(BadInput):
        misuse()
