"""Simulated prompts for the race and verdict benchmarks: a known accuracy for each length, and correlated outcomes."""

from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from stepdial.tasks import Question
from sweeps.evaluate.scoreboard import Graded, Scoreboard
from sweeps.racing import Race

Matrix = NDArray[np.float64]

# In a matrix of scores, these stand for calls that failed.
REFUSED, NO_REPLY = -1.0, -2.0
_FAILED = {REFUSED: Graded("failed", failure="refused"), NO_REPLY: Graded("failed", failure="no_reply", may_pass=True)}

STEPS = np.arange(-2, 9)
CURVES: dict[str, Matrix] = {
    "inverted U": 0.72 - 0.003 * (STEPS - 3.0) ** 2,
    "rising": 0.62 + 0.01 * (STEPS + 2.0),
    "flat": np.full(len(STEPS), 0.70),
    "two peaks": 0.64 + 0.06 * np.exp(-0.5 * STEPS**2) + 0.08 * np.exp(-0.5 * (STEPS - 6.0) ** 2),
    "jagged": np.array([0.66, 0.69, 0.64, 0.68, 0.63, 0.72, 0.64, 0.67, 0.70, 0.65, 0.68]),
}


def outcomes(
    accuracies: Matrix, questions: int, rng: np.random.Generator, *, likeness: float = 0.85, repeats: int = 1
) -> Matrix:
    """The share of `repeats` samples that are right, for each prompt and question.

    A sample is right when a normal variable falls under the prompt's threshold. `likeness` of the variance belongs
    to the question; the rest is half the prompt's on that question and half the sample's. At 0.85 two prompts disagree
    on about 15% of questions, as recorded ones do. This is not the model that the race fits.
    """
    thresholds = np.array([NormalDist().inv_cdf(accuracy) for accuracy in accuracies])
    shape = (len(accuracies), questions)
    own = rng.standard_normal(shape) + rng.standard_normal((repeats, *shape))
    values = likeness**0.5 * rng.standard_normal(questions) + ((1 - likeness) / 2) ** 0.5 * own
    return (values < thresholds[:, None]).mean(0)


def on_passages(gains: Sequence[float], questions: int, passages: int, rng: np.random.Generator) -> Matrix:
    """A baseline of 60% and prompts with these true gains, each of which is luckier on some passages than on others.

    The luck is uniform within 25 points either way, and the questions take the passages in turn.
    """
    luck = rng.uniform(-0.25, 0.25, (len(gains), passages))[:, np.arange(questions) % passages]
    chances = 0.6 + np.vstack([np.zeros(questions), np.array(gains)[:, None] + luck])
    return (rng.random(questions) < chances).astype(float)


def passage_names(questions: int, passages: int) -> list[str]:
    return [f"passage {question % passages}" for question in range(questions)] if passages else []


def with_outage(scores: Matrix, share: float, rng: np.random.Generator) -> Matrix:
    """Every call has the same chance of getting no reply."""
    return np.where(rng.random(scores.shape) < share, NO_REPLY, scores)


def as_scored(rows: Sequence[Matrix]) -> list[dict[int, float]]:
    """Each prompt's scores by question, with failed calls treated as a sweep treats them. The baseline is first."""
    if all((row >= 0).all() for row in rows):
        return [dict(enumerate(row.tolist())) for row in rows]
    board = Scoreboard("holdout", [Question("?", "")] * max(map(len, rows)))
    board.baseline = 0
    for prompt, row in enumerate(rows):
        for question, score in enumerate(row.tolist()):
            board.add(prompt, question, 0, _FAILED.get(score) or Graded("right", score))
    return [board.scores(prompt) for prompt in range(len(rows))]


def replay(
    matrix: Matrix, max_calls: int, positions: Sequence[float] | None = None, *, kind: Callable[..., Race] = Race
) -> Race:
    """Run a race to its end, reading each score from a prompts-by-questions matrix."""
    contest = kind(*matrix.shape, max_calls, positions=positions)
    while rung := contest.next_rung():
        contest.record(dict(zip(rung, matrix[tuple(zip(*rung, strict=True))].tolist(), strict=True)))
    return contest


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A Markdown table, printed row by row as each is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
