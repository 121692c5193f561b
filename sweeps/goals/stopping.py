"""O'Brien and Fleming's bounds, by which a held-out test may stop early on a proof and take no more risk."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

LOOKS = 4
# On fewer questions, the far tail of the normal curve is a poor guide.
FEWEST_TO_STOP_AT = 100
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_FAR_BELOW = -4.0


def interim_looks(questions: int) -> tuple[int, ...]:
    """After how many of its questions a test may stop."""
    quarters = (questions * look // LOOKS for look in range(1, LOOKS))
    return tuple(asked for asked in quarters if asked >= FEWEST_TO_STOP_AT)


def level_at(share: float, interim: tuple[float, ...], level: float) -> float:
    """The one-sided level after this share of the questions, so that the `interim` shares and the end risk `level`."""
    return math.erfc(_final_bound(interim, level) / math.sqrt(2 * share)) / 2 if interim else level


@lru_cache(maxsize=256)
def _final_bound(interim: tuple[float, ...], level: float) -> float:
    from scipy.optimize import brentq

    alone = -NormalDist().inv_cdf(level)
    return float(brentq(lambda bound: _risk(bound, (*interim, 1.0)) / level - 1, alone, alone + 0.5, xtol=1e-6))


def _risk(bound: float, shares: tuple[float, ...]) -> float:
    """The chance that a Brownian motion is above `bound` at any of these times, by Gauss-Legendre quadrature."""
    from scipy.special import ndtr

    half = (bound - _FAR_BELOW) / 2
    grid, weights = _FAR_BELOW + half * (_NODES + 1), half * _WEIGHTS
    places, chances, risk = np.zeros(1), np.ones(1), 0.0
    for spread in np.sqrt(np.diff(shares, prepend=0)):
        risk += chances @ ndtr((places - bound) / spread)
        densities = np.exp(-0.5 * ((grid[:, None] - places) / spread) ** 2) / (spread * math.sqrt(2 * math.pi))
        places, chances = grid, weights * (densities @ chances)
    return float(risk)
