"""What the scores so far say about every candidate and question.

The chance of a right answer is logistic(ability of the candidate + ease of the question), a Rasch model. It lets
candidates that saw different questions be compared, and shows which questions are likely to tell them apart.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

EASES = np.linspace(-6, 6, 13)
# Abilities have a Student's t prior, in log-odds.
ABILITY_VARIANCE, PRIOR_FREEDOM = 0.36, 4
# The mix of eases is learned, starting from an even one that counts for this many questions.
PRIOR_QUESTIONS = 10


class RaschModel:
    """Call `fit` after each batch of scores, then read `means` and `contested`.

    `traits` has each candidate's, if any are known. Candidates with a trait in common share the evidence on it.
    """

    def __init__(self, candidates: int, questions: int, traits: Sequence[Collection[Hashable]] = ()) -> None:
        self.means = np.zeros(candidates)
        """Each candidate's mean score over all questions, with predictions where it has no score."""
        self._variances = np.full(candidates, ABILITY_VARIANCE)
        counts = Counter(trait for own in traits for trait in own)
        shared = [trait for trait, count in counts.items() if 1 < count < candidates]
        has = np.array([[trait in own for own in traits] for trait in shared], dtype=float).reshape(-1, candidates)
        self._kinship = ABILITY_VARIANCE * has.T @ has
        self._abilities = np.zeros(candidates)
        self._ease_shares = np.full(len(EASES), 1 / len(EASES))
        self._opened = np.zeros(0, dtype=np.intp)
        self._beliefs = np.zeros((0, len(EASES)))
        self._questions = questions

    def fit(self, scores: Array, scored: NDArray[np.bool_]) -> None:
        """Move the estimates on from the last fit. `scores` is candidates by questions, and 0 where not `scored`."""
        if not scored.any():
            return
        passes = 2 if self._opened.size else 4
        self._opened = np.flatnonzero(scored.any(0))
        seen, scores = scored[:, self._opened].astype(float), scores[:, self._opened]
        noise = _noise(scores, seen)
        for _ in range(passes):
            self._step(scores, seen, noise)
        chances = self._judge_questions(scores, seen)
        expected = chances @ self._beliefs.T
        # Shifted by each question's mean surprise, so a question on which all agreed favours nobody.
        expected += (scores - expected * seen).sum(0) / seen.sum(0)
        unopened = self._questions - self._opened.size
        totals = np.where(seen > 0, scores, expected).sum(1) + unopened * (chances @ self._ease_shares)
        self.means = totals / self._questions

    def contested(self, candidates: NDArray[np.intp]) -> Array:
        """For each question, how much these candidates should disagree on it, where an unasked question is 1."""
        chances = self._chances()[candidates]
        spread = (chances * (1 - chances)).mean(0)
        ratios = np.ones(self._questions)
        ratios[self._opened] = self._beliefs @ spread / (self._ease_shares @ spread)
        return ratios

    def _chances(self) -> Array:
        return 1 / (1 + np.exp(-self._abilities[:, None] - EASES))

    def _judge_questions(self, scores: Array, seen: Array) -> Array:
        """Update each question's chance of having each ease; return each candidate's chance at each ease."""
        chances = self._chances()
        log_odds = scores.sum(0)[:, None] * EASES + seen.T @ np.log1p(-chances)
        beliefs = np.exp(log_odds - log_odds.max(1, keepdims=True)) * self._ease_shares
        self._beliefs = beliefs / beliefs.sum(1, keepdims=True)
        return chances

    def _step(self, scores: Array, seen: Array, noise: float) -> None:
        """One Newton step for the abilities, from differences within questions, and one EM step for the priors."""
        chances = self._judge_questions(scores, seen)
        self._ease_shares = (self._beliefs.sum(0) + PRIOR_QUESTIONS / len(EASES)) / (seen.shape[1] + PRIOR_QUESTIONS)
        weights = (chances * (1 - chances)) @ self._beliefs.T * seen
        shares = weights / weights.sum(0)
        surprises = scores - chances @ self._beliefs.T * seen
        slope = (surprises.sum(1) - shares @ surprises.sum(0)) / noise
        information = (np.diag(weights.sum(1)) - shares @ weights.T) / noise
        precision = np.linalg.inv(np.diag(self._variances) + self._kinship)
        covariance = np.linalg.inv(information + precision)
        step = covariance @ (slope - precision @ self._abilities)
        self._abilities = np.clip(self._abilities + step / max(np.abs(step).max(), 1), -12, 12)
        # A heavy-tailed prior on what is a candidate's own, so that a far weaker one is not pulled toward the rest.
        own = self._variances[:, None] * precision
        squares = (
            self._variances * (1 - np.diag(own)) + np.diag(own @ covariance @ own.T) + (own @ self._abilities) ** 2
        )
        self._variances = (squares + PRIOR_FREEDOM * ABILITY_VARIANCE) / (1 + PRIOR_FREEDOM)


def _noise(scores: Array, seen: Array) -> float:
    """Variance within questions as a share of what 0/1 scores would show: below 1 for graded or repeated scores."""
    explained = (scores.sum(0) ** 2 / seen.sum(0)).sum()
    if_binary = scores.sum() - explained
    return max(float(((scores**2).sum() - explained) / if_binary), 1e-4) if if_binary > 1e-9 else 1.0
