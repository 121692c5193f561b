"""The best length on a ladder of prompts, and how well it is known."""

from dataclasses import dataclass, replace

import numpy as np

from sweeps.goals.belief import belief_in
from sweeps.goals.goal import Cards

# No best is named while the chance of a flat curve is above this.
MOST_DOUBT = 0.3
# A length can be told from the best if the chance that it is as good is under this.
TOLD_APART = 0.04
# Of lengths whose expected accuracies are this close, the shortest is the best. A curve within `LEVEL` is flat.
A_TIE, LEVEL = 0.005, 0.0005


@dataclass(frozen=True)
class Optimum:
    """Names of prompts, shortest first. `alike` are those of the `ladder` that cannot be told from the `likeliest`.

    `shortest` is the shortest that is estimated to be within the tolerance of it.
    """

    ladder: tuple[str, ...]
    likeliest: str
    alike: tuple[str, ...]
    shortest: str

    @property
    def is_known(self) -> bool:
        """Whether the range of those that are alike leaves any length out."""
        return (self.alike[0], self.alike[-1]) != (self.ladder[0], self.ladder[-1])


def optimum_of(names: tuple[str, ...], search: Cards, held_out: Cards, tolerance: float) -> Optimum:
    """`names` are those of prompts that differ in their added steps alone, shortest first.

    The other prompts' scores count too. They show how hard each question is, and some have added steps of their own.
    """
    cards = [replace(card, position=card.steps if name in names else None) for name, card in search.items()]
    belief = belief_in(cards, list(held_out.values()))
    means, draws = belief.means, belief.draws
    top = max(means[name] for name in names)
    best = next(name for name in names if means[name] >= top - A_TIE)
    alike = names
    if belief.flat <= MOST_DOUBT:
        # The question is now where the top is, so the draws of a flat curve are left out.
        is_curved = np.ptp([draws[name] for name in names], axis=0) > LEVEL
        alike = tuple(name for name in names if (draws[name] >= draws[best])[is_curved].mean() >= TOLD_APART)
    return Optimum(names, best, alike, next(name for name in alike if means[name] >= means[best] - tolerance))
