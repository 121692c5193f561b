"""`race`: run a whole race against a scoring function."""

import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Generic, TypeVar

from stepdial.errors import BadInput
from sweeps.racing.policy import Race, checked_score

Candidate = TypeVar("Candidate")
Question = TypeVar("Question")


@dataclass(frozen=True)
class Standing(Generic[Candidate]):
    """How one candidate fared. `index` is its place in the input, and `scores` is keyed by each question's place."""

    candidate: Candidate
    index: int
    estimate: float | None
    """Predicted mean score over all the questions, or None with no scores. The race's choice flatters the winner's."""
    scores: Mapping[int, float]


@dataclass(frozen=True)
class RaceResult(Generic[Candidate]):
    """The standings, best first, and the number of calls made."""

    standings: tuple[Standing[Candidate], ...]
    calls: int

    @property
    def winner(self) -> Candidate:
        return self.standings[0].candidate


def race(
    candidates: Iterable[Candidate],
    questions: Iterable[Question],
    score: Callable[[Candidate, Question], bool | float | None],
    *,
    max_calls: int | None = None,
    seed: int = 0,
) -> RaceResult[Candidate]:
    """Find the candidate with the best mean score, by successive halving on shared questions.

    `score(candidate, question)` returns a bool, a number from 0 to 1, or None for a failed call. It is called at
    most `max_calls` times (by default for a fifth of all pairs), and never twice for a pair. `seed` shuffles the
    questions. An exact tie goes to the earlier candidate.
    """
    entrants, items = _listed(candidates, "candidates"), _listed(questions, "questions")
    if not callable(score):
        raise BadInput("score must be a function: score(candidate, question) -> bool or a number from 0 to 1.")
    if not isinstance(seed, Integral):
        raise BadInput(f"seed must be a whole number, not {seed!r:.60}.")
    if max_calls is None:
        max_calls = max(len(entrants) * len(items) // 5, len(entrants))
    contest = Race(len(entrants), len(items), max_calls)
    if max_calls < len(entrants):
        raise BadInput(f"max_calls={max_calls} cannot try {len(entrants)} candidates once each. Raise it.")
    order = random.Random(int(seed)).sample(range(len(items)), len(items))
    scores: list[dict[int, float]] = [{} for _ in entrants]
    while rung := contest.next_rung():
        results = {(c, q): checked_score(score(entrants[c], items[order[q]])) for c, q in rung}
        contest.record(results)
        for (c, q), value in results.items():
            if value is not None:
                scores[c][order[q]] = value
    if not any(scores):
        raise BadInput("score returned None for every call, so there is no winner. Check that it returns its result.")
    standings = (Standing(entrants[c], c, contest.estimate(c), scores[c]) for c in contest.ranking())
    return RaceResult(tuple(standings), contest.calls)


def _listed(items: Iterable[Candidate], name: str) -> list[Candidate]:
    try:
        iterator = iter(items)
    except TypeError:
        iterator = None
    if iterator is None or isinstance(items, str | bytes):
        raise BadInput(f"{name} must be a list or other collection, not {type(items).__name__}.")
    if not (listed := list(iterator)):
        raise BadInput(f"There are no {name}. Give at least one.")
    return listed
