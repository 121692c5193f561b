"""What the scores so far say about every candidate and question.

The chance of a right answer is logistic(ability of the candidate + ease of the question), a Rasch model. It lets
candidates that saw different questions be compared, and shows which questions are likely to tell them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

EASES = np.linspace(-6, 6, 13)
K = dict(sd=0.6, own=0.3, ell=0.3, it=2, pri=10.0)


@dataclass(frozen=True)
class Fit:
    abilities: Array
    ease_shares: Array
    means: Array
    errors: Array
    contest: Array
    fresh_contest: float


def ability_precision(positions: Sequence[float | None]) -> Array:
    placed = np.array([np.nan if p is None else p for p in positions], dtype=float)
    on_axis = ~np.isnan(placed)
    correlation = np.eye(len(placed))
    if len(set(placed[on_axis])) > 2:
        at = placed[on_axis] / np.ptp(placed[on_axis])
        near = np.exp(-0.5 * ((at[:, None] - at) / K["ell"]) ** 2)
        correlation[np.ix_(on_axis, on_axis)] = (1 - K["own"]) * near + K["own"] * np.eye(len(at))
    return np.linalg.inv(correlation) / K["sd"] ** 2


def fit(scores: Array, scored: NDArray[np.bool_], precision: Array, alive: list[int], last: Fit | None) -> Fit:
    count, questions = scores.shape
    opened = np.flatnonzero(scored.any(0))
    seen, right = scored[:, opened].astype(float), scores[:, opened]
    totals = right.sum(0)
    abilities = last.abilities if last else np.zeros(count)
    shares = last.ease_shares if last else np.full(len(EASES), 1 / len(EASES))
    for step in range(K["it"] + 1):
        chance = 1 / (1 + np.exp(-abilities[:, None] - EASES))
        spread = chance * (1 - chance)
        log = totals[:, None] * EASES + seen.T @ np.log1p(-chance)
        belief = np.exp(log - log.max(1, keepdims=True)) * shares
        belief /= belief.sum(1, keepdims=True)
        expected, variance = chance @ belief.T, spread @ belief.T
        if step == K["it"]:
            break
        shares = (belief.sum(0) + K["pri"] / len(EASES)) / (len(opened) + K["pri"])
        weight = variance * seen
        information = np.diag(weight.sum(1)) - (weight / (weight.sum(0) + 0.1)) @ weight.T
        covariance = np.linalg.inv(information + precision)
        abilities = abilities + covariance @ ((right - expected * seen).sum(1) - precision @ abilities)
    fresh = questions - len(opened)
    means = (right.sum(1) + (expected * (1 - seen)).sum(1) + fresh * (chance @ shares)) / questions
    unseen = (variance * (1 - seen)).sum(1) + fresh * (spread @ shares)
    errors = (covariance * np.outer(unseen, unseen) + np.diag(unseen)) / questions**2
    fresh_contest = float(spread[alive].mean(0) @ shares)
    contest = np.full(questions, fresh_contest)
    contest[opened] = variance[alive].mean(0)
    return Fit(abilities, shares, means, errors, contest, fresh_contest)
