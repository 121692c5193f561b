"""What all the scores say of each prompt's true accuracy, with the noise shrunk. It chooses, and proves nothing.

A score is the prompt's accuracy, plus the question's ease, plus noise. An accuracy is a sum of effects: one for each
dial's value, which the prompts that have it share, and a curve over the added steps. The scores decide whether that
curve is flat, has one peak, levels off, or wanders.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.goals.scorecard import Scorecard
from sweeps.statistics import Clustering

Array = NDArray[np.float64]

# The usual size of a dial's effect, and of what a prompt adds to those. Both have heavy tails, as Student's t has.
EFFECT, INTERACTION, FREEDOM = 0.07, 0.015, 3
# The chances of the kinds of curve before any score is seen.
FLAT, PEAKED, LEVELLING, WANDERING = 0.72, 0.17, 0.05, 0.06
# How far a curve rises or falls, and over how many steps.
HEIGHTS, WIDTHS = (0.07, 0.14, 0.28), (0.7, 1.5, 3.0)
# The noise of a score is estimated as if this many more had shown the usual variance.
USUAL_NOISE, IMAGINED_SCORES = 0.12, 4
DRAWS = 2000


@dataclass(frozen=True)
class Belief:
    """Each prompt's expected accuracy and plausible `draws` of it, of which only the differences mean anything.

    `flat` is the chance that added steps change nothing.
    """

    means: dict[str, float]
    draws: dict[str, Array]
    flat: float


class _Curve(NamedTuple):
    chance: float
    mean: Array
    covariance: Array


class _Fit(NamedTuple):
    mean: Array
    covariance: Array
    log_likelihood: float


def belief_in(
    cards: Sequence[Scorecard], held_out: Sequence[Scorecard] = (), expected: Sequence[float] | None = None
) -> Belief:
    """Weigh the search's scores and any held-out ones. `expected` is each prompt's gain before it is measured."""
    later = {card.name: card for card in held_out}
    phases = [cards, [later.get(card.name) or Scorecard(card.name, {}) for card in cards]]
    (information, slope), (more_information, more_slope) = map(_evidence, phases)
    information, slope = information + more_information, slope + more_slope
    prior = np.zeros(len(cards)) if expected is None else np.array(expected)

    steps = np.array([card.steps for card in cards])
    curves = list(_curves(steps))
    effects = _effects(cards, information, slope - information @ prior, _wandering(steps, HEIGHTS[1], WIDTHS[1]))
    fits = [_fit(prior + curve.mean, effects + curve.covariance, information, slope) for curve in curves]
    likelihoods = np.array([fit.log_likelihood for fit in fits])
    weights = np.exp(likelihoods - likelihoods.max()) * [curve.chance for curve in curves]
    weights /= weights.sum()

    rng = np.random.default_rng(0)
    draws = [_drawn(fit, count, rng) for fit, count in zip(fits, rng.multinomial(DRAWS, weights), strict=True)]
    means, names = weights @ [fit.mean for fit in fits], [card.name for card in cards]
    return Belief(
        dict(zip(names, means.round(9).tolist(), strict=True)),
        dict(zip(names, np.vstack(draws).T, strict=True)),
        float(weights[0]),
    )


def _evidence(cards: Sequence[Scorecard]) -> tuple[Array, Array]:
    """The information matrix and the slope of one phase's likelihood, from differences within questions."""
    questions = sorted({question for card in cards for question in card.scores})
    scores = np.array([[card.scores.get(question, math.nan) for question in questions] for card in cards])
    seen, scores = ~np.isnan(scores), np.nan_to_num(scores)

    def centred(values: Array) -> Array:
        return (values - values.sum(0) / seen.sum(0)) * seen

    information, slope = np.diag(seen.sum(1)) - (seen / seen.sum(0)) @ seen.T, centred(scores).sum(1)
    accuracies, _, rank, _ = np.linalg.lstsq(information, slope, rcond=1e-9)
    residuals = centred(scores - accuracies[:, None] * seen)
    freedom = seen.sum() - len(questions) - rank
    noise = ((residuals**2).sum() + IMAGINED_SCORES * USUAL_NOISE) / (freedom + IMAGINED_SCORES)
    related = [
        Clustering.of(own[asked], [card.clusters[question] for question in sorted(card.scores)]).design_effect
        for card, own, asked in zip(cards, residuals, seen, strict=True)
        if card.clusters and card.scores
    ]
    noise *= max(fmean(related or [1]), 1)
    return information / noise, slope / noise


def _curves(steps: NDArray[np.int_]) -> Iterator[_Curve]:
    """The curves that are weighed, the flat one first. A peak may lie at any length, the ends too."""
    level, peaks, shapes = np.zeros(len(steps)), np.unique(steps), list(product(HEIGHTS, WIDTHS))
    yield _Curve(FLAT, level, np.diag(level))
    for height, width in shapes:
        yield _Curve(WANDERING / len(shapes), level, _wandering(steps, height / 2, width))
        for peak in peaks:
            hill = height * np.exp(-(((steps - peak) / width) ** 2) / 2)
            share = 1 / len(shapes) / len(peaks)
            yield _Curve(PEAKED * share, hill, _wandering(steps, height / 4, 1))
            yield _Curve(LEVELLING * share, np.where(steps < peak, hill, height), _wandering(steps, height / 16, 1))


def _wandering(steps: NDArray[np.int_], height: float, width: float) -> Array:
    """The covariance of a curve of no set shape (Matérn's, of order 3/2)."""
    distance = math.sqrt(3) * np.abs(steps[:, None] - steps) / width
    return height**2 * (1 + distance) * np.exp(-distance)


def _effects(cards: Sequence[Scorecard], information: Array, slope: Array, curve: Array) -> Array:
    """The covariance of the other effects. One that the scores show to be large is shrunk less."""
    sizes: dict[Hashable, float] = {setting: EFFECT for card in cards for setting in card.settings}
    sizes |= {card.name: INTERACTION for card in cards if card.position is None}
    has = np.array([[key == card.name or key in card.settings for key in sizes] for card in cards], dtype=float)
    usual = variances = np.array(list(sizes.values())) ** 2
    for _ in range(8):
        spread = np.linalg.inv(np.eye(len(cards)) + information @ (curve + has * variances @ has.T))
        means = variances * (has.T @ spread @ slope)
        doubts = variances - variances**2 * np.diag(has.T @ spread @ information @ has)
        variances = (means**2 + doubts + FREEDOM * usual) / (1 + FREEDOM)
    return has * variances @ has.T


def _fit(mean: Array, covariance: Array, information: Array, slope: Array) -> _Fit:
    """A normal prior after the scores, and how likely it made them."""
    spread, surprise = np.eye(len(mean)) + covariance @ information, slope - information @ mean
    narrowed = np.linalg.solve(spread, covariance).astype(float)
    shift = narrowed @ surprise
    log_likelihood = (surprise @ shift + (slope + surprise) @ mean - np.linalg.slogdet(spread)[1]) / 2
    return _Fit(mean + shift, narrowed, float(log_likelihood))


def _drawn(fit: _Fit, count: int, rng: np.random.Generator) -> Array:
    # Cholesky's factor is the same on every machine, where eigenvectors may turn, and a replay must draw the same.
    factor = np.linalg.cholesky(fit.covariance + 1e-9 * np.eye(len(fit.mean)))
    return fit.mean + rng.standard_normal((count, len(fit.mean))) @ factor.T
