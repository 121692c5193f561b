"""What each cheaper prompt may be worth, by the search's scores. It steers calls and places, and proves nothing."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from sweeps.goals.evidence import Evidence
from sweeps.goals.goal import WORTHWHILE_SAVING
from sweeps.goals.scorecard import Scorecard

Array = NDArray[np.float64]
# A dial and its value, where that is not the baseline's.
Turns = frozenset[tuple[str, Hashable]]

# The usual effect on accuracy of a dial's value, of a number of steps, and of what a prompt adds to its dials'.
EFFECT, EFFECT_OF_STEPS, OWN_EFFECT = 0.1, 0.04, 0.02
# The prior is for near misses. The effects in a prompt that has plainly failed may be this many times as large.
PLAIN_FAILURE = 10
# The share of the noise in two prompts' scores that is common to them: the baseline's luck, or the question's ease.
COMMON_NOISE = 0.5
# A prompt gets the benefit of the doubt, or loses it, at this many standard errors.
BENEFIT_OF_DOUBT = 1.5
# A further place must add this share of what the first is expected to save.
WORTH_A_PLACE = 0.01
# In one of this many sweeps, a dial's value is taken to hide a loss that bars every prompt which has it.
SWEEPS_A_HIDDEN_LOSS = 50
DRAWS = 2000


@dataclass(frozen=True)
class Bet:
    """A prompt that might be shipped: what is believed of its true mean, and the chance that the test proves it.

    `cost` may be too low by the share `cost_doubt`. `place` is its row in the covariance of the beliefs.
    """

    name: str
    cost: float
    cost_doubt: float
    turns: Turns
    evidence: Evidence
    belief: NormalDist
    chance: float
    place: int

    def at_its_dearest(self) -> "Bet":
        return replace(self, cost=self.cost * (1 + self.cost_doubt))


@dataclass(frozen=True)
class Odds:
    """The bets against the baseline. `failure` is the cost put on ending with no prompt that is accurate enough."""

    baseline: Bet
    rivals: tuple[Bet, ...]
    failure: float
    covariance: Array

    def saving(self, bet: Bet) -> float:
        """The expected fall in cost from testing this one beside the baseline."""
        own = (self.baseline, self.baseline.chance)
        return float(self._cost([own]) - self._cost([own, (bet, bet.chance)]))

    def ranked(self) -> list[Bet]:
        """The likeliest saving first. A baseline that will probably do goes before all that are no cheaper."""
        rivals = sorted(self.rivals, key=lambda bet: (-self.saving(bet), bet.cost))
        ahead = [bet for bet in rivals if self.baseline.chance < 0.5 or saves(bet.cost, self.baseline.cost)]
        return [*ahead, self.baseline, *(bet for bet in rivals if bet not in ahead)]

    def best_set(self, places: int, questions: int) -> list[Bet]:
        """Each place goes to the prompt that adds most to those already chosen, in tests of so many questions.

        A long shot thus gets a safe companion. A near copy adds little, as it fails where the first one does.
        """
        waiting = sorted(self.rivals, key=lambda bet: (-self.saving(bet), -bet.belief.mean))
        chosen, proofs = waiting[: min(places, 1)], self._proofs(questions)

        def cost(*bets: Bet) -> float:
            own = (self.baseline, self.baseline.chance)
            return float(np.mean(self._cost([own, *((bet, proofs[bet.name]) for bet in bets)])))

        while len(chosen) < min(places, len(waiting)):
            best = min((bet for bet in waiting if bet not in chosen), key=lambda bet: cost(*chosen, bet))
            if cost(*chosen) - cost(*chosen, best) <= WORTH_A_PLACE * self.saving(chosen[0]):
                break
            chosen.append(best)
        return chosen

    def _proofs(self, questions: int) -> dict[str, Array]:
        """In which of many imagined tests each rival could ship.

        Luck on the questions is common to all: a place for a second try at luck would only halve the first's level.
        """
        rng = np.random.default_rng(0)
        # Cholesky's factor is the same on every machine, where eigenvectors may turn, and a replay must draw the same.
        truths = np.linalg.cholesky(self.covariance) @ rng.standard_normal((len(self.covariance), DRAWS))
        luck, proofs = rng.standard_normal(DRAWS), {}
        turns = sorted({turn for bet in self.rivals for turn in bet.turns}, key=repr)
        hides_a_loss = np.arange(DRAWS) % max(SWEEPS_A_HIDDEN_LOSS, len(turns))
        for bet in self.rivals:
            outcomes = truths[bet.place] + luck * (bet.evidence.variance / max(questions, 1)) ** 0.5
            is_barred = np.isin(hides_a_loss, [turns.index(turn) for turn in bet.turns])
            proofs[bet.name] = ((outcomes > np.quantile(outcomes, 1 - bet.chance)) & ~is_barred).astype(float)
        return proofs

    def _cost(self, chances: Iterable[tuple[Bet, float | Array]]) -> float | Array:
        """The expected cost of what ships, given each bet's chance of a proof."""
        expected: float | Array = self.failure
        for bet, chance in sorted(chances, key=lambda pair: -pair[0].cost):
            expected = expected + chance * (bet.cost - expected)
        return expected


def turns_of(card: Scorecard, baseline: Scorecard) -> Turns:
    """How a prompt differs from the baseline. One whose dials tell nothing is a change of its own."""
    turns = frozenset((dial, card.dials.get(dial)) for dial in card.changes(baseline))
    return turns or frozenset([("prompt", card.name)])


def believed(
    turns: Sequence[Turns], evidence: Sequence[Evidence], expected: Sequence[float], failed: Sequence[bool]
) -> tuple[Array, Array]:
    """The prompts' true means and their covariance, after the evidence. `expected` is each mean before any.

    A mean is a sum of effects, one for each turn and one of the prompt's own, so prompts share the evidence on a turn.
    """
    effects = sorted(set().union(*turns), key=repr)
    has = np.hstack([[[effect in own for effect in effects] for own in turns], np.eye(len(turns))])
    sizes = np.array(
        [EFFECT_OF_STEPS if dial == "steps" else EFFECT for dial, _ in effects] + [OWN_EFFECT] * len(turns)
    )
    sizes[has[np.array(failed)].any(0)] *= PLAIN_FAILURE
    prior = has * sizes**2 @ has.T

    seen = [place for place, each in enumerate(evidence) if each.n]
    counts, means, variances = np.reshape(
        [(each.n, each.mean, each.variance) for each in evidence if each.n], (-1, 3)
    ).T
    # Every prompt is asked the questions in order, so two of them share as many as the one with fewer has.
    common = COMMON_NOISE * np.minimum.outer(variances, variances) / np.maximum.outer(counts, counts)
    noise = common + np.diag((1 - COMMON_NOISE) * variances / counts)
    gain = np.linalg.solve(prior[np.ix_(seen, seen)] + noise, prior[seen]).T
    return expected + gain @ (means - np.array(expected)[seen]), prior - gain @ prior[seen]


def without_needless_changes(bets: Sequence[Bet], covariance: Array) -> list[Bet]:
    """Leave out a prompt that turns further dials on another, and is neither clearly cheaper nor clearly better."""

    def is_needless(bet: Bet, plainer: Bet) -> bool:
        variance = bet.belief.variance + plainer.belief.variance - 2 * covariance[bet.place, plainer.place]
        is_better = bet.belief.mean - plainer.belief.mean > BENEFIT_OF_DOUBT * variance**0.5
        return not is_better and not saves(bet.at_its_dearest().cost, plainer.cost)

    return [bet for bet in bets if not any(is_needless(bet, other) for other in bets if other.turns < bet.turns)]


def saves(cost: float | None, baseline_cost: float | None) -> bool:
    """Whether the first is lower by enough to be worth a change."""
    if cost is None or not baseline_cost:
        return False
    return cost <= (1 - WORTHWHILE_SAVING) * baseline_cost
