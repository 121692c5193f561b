"""The clock by which calls are timed."""

from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

Result = TypeVar("Result")


def timed(call: Callable[[], Result]) -> tuple[Result, float]:
    """The call's result, and the seconds that it took."""
    started = perf_counter()
    return call(), round(perf_counter() - started, 4)
