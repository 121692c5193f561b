"""Sharing the cells among workers: one Optuna trial a cell, claimed from a queue and kept by a heartbeat."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from stepdial.errors import StorageError
from sweeps.search.storage import DATABASE_ERRORS, cause_of, one_at_a_time, open_storage, optuna_quiet

Row = dict[str, Any]

HEARTBEAT_SECONDS = 10
GRACE_SECONDS = 60
POLL_SECONDS = 2.0


class CellQueue:
    """A cell's latest trial is its state. A finished one holds its result, so any worker can write the report."""

    def __init__(self, url: str, name: str, cells: Sequence[str]) -> None:
        self._cells = list(cells)
        with _storing():
            self._storage = open_storage(url, heartbeat_interval=HEARTBEAT_SECONDS, grace_period=GRACE_SECONDS)
            with one_at_a_time(self._storage.engine):
                self._study = optuna.create_study(
                    storage=self._storage, study_name=name, sampler=optuna.samplers.RandomSampler(), load_if_exists=True
                )

    def close(self) -> None:
        self._storage.remove_session()
        self._storage.engine.dispose()

    def results(self) -> dict[str, Row]:
        with _storing():
            latest = self._latest()
        return {
            cell: trial.user_attrs["result"] for cell, trial in latest.items() if trial.state == TrialState.COMPLETE
        }

    def work(self, run: Callable[[str], Row], waiting: Callable[[int], None], redo: Callable[[Row], bool]) -> None:
        """Run queued cells until every cell is finished, by this worker or another.

        `waiting` is called while others hold the last cells. `redo` picks earlier results to be measured again.
        """
        while True:
            with _storing():
                states = self._refill(redo)
            redo = _never
            if TrialState.WAITING in states:
                self._run_one(run)
            elif running := states.count(TrialState.RUNNING):
                waiting(running)
                time.sleep(POLL_SECONDS)
            else:
                return

    def _refill(self, redo: Callable[[Row], bool]) -> list[TrialState]:
        """Queue each cell that nobody has: a new one, one whose worker stopped, or one whose heartbeat did."""
        with one_at_a_time(self._storage.engine):
            optuna.storages.fail_stale_trials(self._study)
            latest = self._latest()
            for cell in self._cells:
                trial = latest.get(cell)
                finished = trial is not None and trial.state == TrialState.COMPLETE
                if trial is None or trial.state == TrialState.FAIL or (finished and redo(trial.user_attrs["result"])):
                    self._study.enqueue_trial({"cell": cell}, {"cell": cell})
            return [trial.state for trial in self._latest().values()]

    def _run_one(self, run: Callable[[str], Row]) -> None:
        errors: list[BaseException] = []

        def objective(trial: optuna.Trial) -> float:
            if "cell" not in trial.user_attrs:
                raise optuna.TrialPruned("Another worker took the last queued cell first.")
            try:
                result = run(trial.suggest_categorical("cell", self._cells))
            except BaseException as error:
                errors.append(error)
                raise
            trial.set_user_attr("result", result)
            return float(result["spent"]["calls"])

        try:
            # Only `optimize` keeps a heartbeat.
            with _storing():
                self._study.optimize(objective, n_trials=1, catch=optuna.exceptions.UpdateFinishedTrialError)
        except optuna.exceptions.UpdateFinishedTrialError:
            # This worker was taken for dead, and its cell given to another, which replays what was bought.
            if errors:
                raise errors[0] from None

    def _latest(self) -> dict[str, FrozenTrial]:
        trials = self._study.get_trials(deepcopy=False)
        return {trial.user_attrs["cell"]: trial for trial in trials if "cell" in trial.user_attrs}


def _never(result: Row) -> bool:
    return False


@contextmanager
def _storing() -> Iterator[None]:
    try:
        # Optuna logs a traceback for each failed trial, which the command reports itself.
        with (
            optuna_quiet(optuna.logging.CRITICAL),
            warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning),
        ):
            yield
    except DATABASE_ERRORS as error:
        cause = cause_of(error)
        raise StorageError(
            f"Cannot use the queue in the --storage database: {cause}. Check the database, then run the same command: "
            "replies that were already stored are not bought again."
        ) from error
