"""How fast a model runs on this machine."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

# A typical moment of a sweep: this many replies under way, each this far along, behind a few-shot prefix.
TYPICAL_BATCH = 24
TYPICAL_OWN_TOKENS = 140
TYPICAL_PREFIX_TOKENS = 1000
TYPICAL_REPLY_TOKENS = 200
_ROWS_ON_CPU, _ROWS_ON_GPU = 240, 2048


@dataclass(frozen=True)
class Speed:
    """Rates over a whole batch. Where `shares_prefix` is false, every question reads the demos again."""

    read_tokens_per_second: float
    write_tokens_per_second: float
    shares_prefix: bool = True


def rows_per_pass(device: str) -> int:
    """Enough rows to keep the device busy. On a CPU, more would only spill out of its caches."""
    return _ROWS_ON_CPU if device == "cpu" else _ROWS_ON_GPU


def typical_seconds(work: Callable[[], object], *, within: float, at_most: int = 9) -> float:
    """The median time of `work`, repeated until `within` seconds have passed."""
    times: list[float] = []
    while sum(times) < within and len(times) < at_most:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
