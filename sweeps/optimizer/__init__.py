"""The sweep as a DSPy optimizer."""

from sweeps.optimizer.step_sweep import StepSweep

__all__ = ["StepSweep"]
