"""How long a prompt's replies take, and how that stands to a limit on their 95th percentile."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

# The share of the replies that may take longer than the limit.
TAIL = 0.05
# Where only some replies have a time, fewer than this many have no 95th percentile.
FEWEST_TIMED = 20
# Each reply's seconds, or None where they are unknown.
Times = Sequence[float | None]


class Latency(NamedTuple):
    """The median and the 95th percentile of `n` times, in seconds."""

    n: int
    median: float
    p95: float


def latency_of(times: Times) -> Latency | None:
    """None if too few of the times are known. The 95th percentile is the least time that 95% of them keep to."""
    known = sorted(time for time in times if time is not None)
    if not known or len(known) < min(len(times), FEWEST_TIMED):
        return None
    return Latency(len(known), round(median(known), 6), round(known[-1 - math.floor(TAIL * len(known))], 6))


def chance_to_be_quick(times: Times, limit: float | None) -> float:
    """The chance that a prompt which just keeps to the limit has this many replies over it. One of them is excused."""
    known = [time for time in times if time is not None]
    if limit is None or (slow := sum(time > limit for time in known) - 1) <= 0:
        return 1.0
    from scipy.special import bdtrc

    return float(bdtrc(slow - 1, len(known), TAIL))
