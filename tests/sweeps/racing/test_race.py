"""The public function, as a user calls it."""

import numpy as np
import pytest

from stepdial.errors import BadInput
from sweeps.racing import race


def graded(candidate, question):
    return question["difficulty"] < candidate["skill"]


CANDIDATES = [{"skill": skill} for skill in (0.3, 0.5, 0.85, 0.6, 0.1)]
QUESTIONS = [{"difficulty": k / 200} for k in range(200)]


def test_finds_the_best_of_unhashable_candidates_on_a_fifth_of_the_calls():
    calls = []
    result = race(CANDIDATES, QUESTIONS, lambda c, q: calls.append((id(c), id(q))) or graded(c, q))
    assert result.winner is CANDIDATES[2]
    assert result.calls == len(calls) == len(set(calls)) == 200


def test_standings_name_questions_by_their_place_in_the_input():
    result = race(iter(CANDIDATES), iter(QUESTIONS), graded)
    assert sorted(standing.index for standing in result.standings) == [0, 1, 2, 3, 4]
    for standing in result.standings:
        assert standing.candidate is CANDIDATES[standing.index]
        assert standing.scores
        assert standing.scores == {q: graded(standing.candidate, QUESTIONS[q]) for q in standing.scores}


def test_the_seed_fixes_the_race():
    first, again, other = (race(CANDIDATES, QUESTIONS, graded, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_an_ample_budget_gives_the_exhaustive_answer():
    matrix = np.random.default_rng(0).random((6, 50)) < 0.6
    result = race(range(6), range(50), lambda c, q: matrix[c, q], max_calls=10**6)
    assert result.calls == 300
    assert {s.index: s.estimate for s in result.standings} == pytest.approx(dict(enumerate(matrix.mean(1))))
    assert result.winner == matrix.sum(1).argmax()


def test_small_differences_between_graded_scores_are_found():
    quality = [0.010, 0.012, 0.009, 0.015, 0.011, 0.014, 0.010, 0.013]
    assert race(quality, range(300), lambda c, q: c + q / 400).winner == 0.015


@pytest.mark.parametrize(("candidates", "questions"), [(1, 1), (1, 100), (2, 1), (7, 3)])
def test_the_default_budget_tries_everyone(candidates, questions):
    result = race(range(candidates), range(questions), lambda c, q: c == candidates - 1)
    assert all(standing.scores for standing in result.standings)
    assert result.winner == candidates - 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": []}, "no candidates"),
        ({"questions": []}, "no questions"),
        ({"candidates": "abc"}, "candidates must be a list"),
        ({"questions": 300}, "questions must be a list"),
        ({"score": None}, "must be a function"),
        ({"max_calls": 2}, "cannot try 3 candidates"),
        ({"max_calls": -1}, "whole number"),
        ({"max_calls": 0.2}, "whole number"),
        ({"max_calls": True}, "whole number"),
        ({"seed": [1]}, "seed"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(change, message):
    arguments = {"candidates": [1, 2, 3], "questions": range(50), "score": lambda c, q: pytest.fail("called")}
    with pytest.raises(BadInput, match=message):
        race(**arguments | change)


@pytest.mark.parametrize("bad", [87.5, -1, float("nan"), "1", [1], {}])
def test_a_bad_score_stops_the_race_at_once(bad):
    calls = []
    with pytest.raises(BadInput, match="number from 0 to 1"):
        race([1, 2], range(500), lambda c, q: calls.append(q) or bad)
    assert len(calls) == 1


def test_a_function_that_never_returns_a_score_has_no_winner():
    with pytest.raises(BadInput, match="None for every call"):
        race([1, 2], range(50), lambda c, q: None)
