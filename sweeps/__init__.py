"""Searching for the best reasoning length: the DSPy optimizer, the race, and the result of a run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepdial.shadowing import check_not_shadowed

if TYPE_CHECKING:
    from sweeps.optimizer import StepSweep
    from sweeps.racing import race
    from sweeps.run_files import Run

__all__ = ["Run", "StepSweep", "race"]

_HOMES = {"Run": "sweeps.run_files", "StepSweep": "sweeps.optimizer", "race": "sweeps.racing"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts without DSPy and Optuna."""
    if name not in _HOMES:
        raise AttributeError(f"module 'sweeps' has no attribute {name!r}")
    check_not_shadowed()
    return getattr(import_module(_HOMES[name]), name)
