"""The best bet: the prompt that all the evidence favours, whether or not its gain can be shown."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from sweeps.goals.belief import belief_in
from sweeps.goals.scorecard import Scorecard

# Before it is measured, a prompt that takes all the reasoning out of the baseline's replies is expected to lose this.
EXPECTED_LOSS = 0.05
# The most expected accuracy that is given up for a lower cost, unless the tolerance is less. Half the cost is worth it.
MOST_GIVEN_UP = 0.02
# What the first dial that a prompt turns must earn, and each further one, so that the least change wins a tie.
FIRST_CHANGE, FURTHER_CHANGE = 0.0015, 0.005
# A further finalist must add this much to the worth that is expected of the best.
WORTH_A_PLACE = 0.001


class BestBet:
    """Values each prompt at its shrunk accuracy, less a little for its cost and for each change from the baseline."""

    def __init__(
        self, search: Mapping[str, Scorecard], held_out: Mapping[str, Scorecard], baseline: str, tolerance: float
    ) -> None:
        cards = [card for name, card in search.items() if card.scores or name in held_out or name == baseline]
        expected = [-EXPECTED_LOSS * _shortening(card, search[baseline]) for card in cards]
        self._belief = belief_in(cards, list(held_out.values()), expected)
        self._phases, self._given_up = (search, held_out), min(tolerance, MOST_GIVEN_UP)
        self._prices: dict[str, float] = {}
        for card in cards:
            # Held-out costs are of the same questions.
            phase = held_out if card.name in held_out else search
            cost, usual = phase[card.name].cost, phase[baseline].cost
            doublings = math.log2(cost / usual) if cost and usual else 0.0
            further = max(len(card.dials.items() - search[baseline].dials.items()) - 1, 0)
            changes = FIRST_CHANGE * (card.name != baseline) + FURTHER_CHANGE * further
            self._prices[card.name] = self._given_up * doublings + changes

    def among(self, names: Iterable[str]) -> str:
        """The best of these prompts."""
        names = list(names)
        needless = {name for name in names for other in names if self._adds_nothing(name, other)}
        means = {name: self._belief.means[name] for name in names if name not in needless}
        close = [name for name in means if means[name] >= max(means.values()) - self._given_up]
        return max(close, key=self.worth)

    def worth(self, name: str) -> float:
        return self._belief.means[name] - self._prices[name]

    def lead(self, name: str, other: str) -> float:
        """How many more questions the first got right, of those that both answered in either phase."""
        return sum(sum(each[name].paired(each[other]).gains) for each in self._phases if {name, other} <= each.keys())

    def _adds_nothing(self, name: str, plainer: str) -> bool:
        """Whether a prompt turns further dials on another, and for that scored lower and saves nothing."""
        ours, theirs = (self._phases[0][each].dials.items() for each in (name, plainer))
        return theirs < ours and self._prices[name] >= self._prices[plainer] and self.lead(name, plainer) < 0

    def chance_to_beat(self, name: str, other: str) -> float:
        return float((self._belief.draws[name] > self._belief.draws[other]).mean())

    def alternatives(self, chosen: Iterable[str]) -> Iterator[str]:
        """The other prompts that might prove to be the best, in the order of what each adds to those before it.

        A near copy of a chosen prompt rises and falls with it, and so adds little.
        """
        worths = {name: draws - self._prices[name] for name, draws in self._belief.draws.items()}
        best = np.max([worths.pop(name) for name in dict.fromkeys(chosen) if name in worths], axis=0)
        while worths:
            gains = {name: float(np.maximum(worth - best, 0).mean()) for name, worth in worths.items()}
            if gains[name := max(gains, key=gains.__getitem__)] < WORTH_A_PLACE:
                return
            best = np.maximum(best, worths.pop(name))
            yield name


def _shortening(card: Scorecard, baseline: Scorecard) -> float:
    return max(1 - card.reply_tokens / baseline.reply_tokens, 0) if card.reply_tokens and baseline.reply_tokens else 0
