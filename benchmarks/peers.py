"""Other ways to share a budget of calls. Each takes a prompts-by-questions matrix and returns (winner, calls)."""

import warnings

import numpy as np
import optuna
from optuna.pruners import BasePruner, HyperbandPruner, MedianPruner, WilcoxonPruner
from simulated import Matrix

from sweeps.racing import Race
from sweeps.racing.rungs import Cell, Numbers, shared

Outcome = tuple[int, int]


class PlainHalving(Race):
    """The same rungs and cuts as `Race`, with every living candidate taking the questions in order."""

    def _opening(self, alive: Numbers, size: int) -> list[Cell]:
        return self._steered(alive, min(size, self._max_calls) // alive.size * alive.size)

    def _steered(self, alive: Numbers, size: int) -> list[Cell]:
        return shared(self._asked, alive, np.arange(self._asked.shape[1]), size)


def equal_shares(matrix: Matrix, share: float) -> Outcome:
    depth = int(share * matrix.shape[1])
    return int(matrix[:, :depth].sum(1).argmax()), depth * len(matrix)


def hyperband(matrix: Matrix, least: int, factor: int, name: str) -> Outcome:
    """Hyperband deals trials into brackets by the study's name, so each shuffle passes its own."""
    return _study(matrix, HyperbandPruner(least, matrix.shape[1], factor), least, name)


def median(matrix: Matrix, first_check: int, startup_trials: int) -> Outcome:
    return _study(matrix, MedianPruner(n_startup_trials=startup_trials), first_check)


def wilcoxon(matrix: Matrix, first_check: int, p_threshold: float) -> Outcome:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        pruner = WilcoxonPruner(p_threshold=p_threshold)
    return _study(matrix, pruner, first_check)


def _study(matrix: Matrix, pruner: BasePruner, first_check: int, name: str = "peer") -> Outcome:
    """One trial a prompt, in turn. The pruner is consulted whenever the number of questions has doubled."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", pruner=pruner, study_name=name)
    questions, calls = matrix.shape[1], 0
    checks = [first_check * 2**k for k in range(questions.bit_length()) if first_check * 2**k < questions]
    for row in matrix:
        trial, done = study.ask(), 0
        for depth in checks:
            if isinstance(pruner, WilcoxonPruner):  # it pairs single scores; the others compare running means
                for question in range(done, depth):
                    trial.report(row[question], question)
            else:
                trial.report(row[:depth].mean(), depth)
            done = depth
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, row.mean())
            done = questions
        calls += done
    return study.best_trial.number, calls
