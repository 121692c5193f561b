"""Searching for the best reasoning length: the DSPy optimizer, the race, and the result of a run."""

from typing import TYPE_CHECKING

from stepdial.lazy import on_first_use
from stepdial.shadowing import check_not_shadowed

if TYPE_CHECKING:
    from sweeps.optimizer import StepSweep
    from sweeps.racing import race
    from sweeps.runs.files import Run

__all__ = ["Run", "StepSweep", "race"]

__getattr__ = on_first_use(
    __name__, {"Run": "runs.files", "StepSweep": "optimizer", "race": "racing"}, before=check_not_shadowed
)
