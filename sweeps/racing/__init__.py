"""Find the best of several candidates on a fraction of the calls. No model, DSPy or Optuna is involved."""

from sweeps.racing.policy import Race
from sweeps.racing.run import RaceResult, Standing, race

__all__ = ["Race", "RaceResult", "Standing", "race"]
