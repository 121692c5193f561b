"""Keeps the run's study in its folder and, with --storage, in a shared database too."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from optuna_dashboard import get_note, save_note

from stepdial.errors import StorageError, setting
from sweeps.search.storage import DATABASE_ERRORS, cause_of, open_storage

DIRECTIONS = (StudyDirection.MAXIMIZE, StudyDirection.MINIMIZE)
_OUR_NOTE = "stepdial:note"


class StudyStorage:
    """Writes the study as it changes. It only adds trials and ends them, so what a user has written there stays.

    `trials` are the study's as last saved, with the unfinished ones running. `trial_notes` are by trial number.
    """

    def __init__(self, file: Path, shared_url: str | None, name: str, objectives: Sequence[str]) -> None:
        self.trial_notes: dict[int, str] = {}
        self._copies = [_StoredStudy(file, name, objectives)]
        self.name, self.cost_name = self._copies[0].name, self._copies[0].objectives[-1]
        if shared_url:
            self._copies.append(_StoredStudy(shared_url, self.name, self._copies[0].objectives))
        longest = max((each.trials for each in self._copies), key=len)
        self.trials = [_unfinished_as(TrialState.RUNNING, trial) for trial in longest]
        # A thread of its own, where Ctrl-C cannot cut a write in half.
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def save(self, trials: Sequence[FrozenTrial]) -> None:
        """Start writing the trials, in place of any that still wait their turn. Raises if an earlier write failed."""
        self.trials = list(trials)
        if self._writing and self._writing.done():
            self._writing.result()
        if self._writing:
            self._writing.cancel()
        self._writing = self._writer.submit(self._write, self.trials)

    def close(self, note: str | None, attributes: Mapping[str, Any], *, is_over: bool) -> None:
        """Unfinished trials wait for the run to be resumed. If it `is_over`, they were another plan's, and fail."""
        self._writer.shutdown(cancel_futures=True)
        self._write([_unfinished_as(TrialState.FAIL if is_over else TrialState.WAITING, each) for each in self.trials])
        for each in self._copies:
            each.close(note, attributes)

    def _write(self, trials: Sequence[FrozenTrial]) -> None:
        for each in self._copies:
            each.write(trials, self.trial_notes)


class _StoredStudy:
    """The study in one database. In the run's own file, it is known by the run's id at the end of its name."""

    def __init__(self, place: Path | str, name: str, objectives: Sequence[str]) -> None:
        self._place = place
        with self._storing(), warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self._storage = open_storage(place)
            own = optuna.get_all_study_names(self._storage) if isinstance(place, Path) else []
            self.name = next((each for each in own if each.split()[-1:] == name.split()[-1:]), name)
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=self.name,
                directions=DIRECTIONS,
                sampler=optuna.samplers.RandomSampler(),
                load_if_exists=True,
            )
            self._id = self._storage.get_study_id_from_name(self.name)
            self.trials = self._storage.get_all_trials(self._id)
            self.objectives = (self.trials and self._study.metric_names) or list(objectives)
            self._study.set_metric_names(self.objectives)
            # By the trials' numbers in memory, which are other numbers here if the user adds a trial meanwhile.
            self._ids = [self._storage.get_trial_id_from_study_id_trial_number(self._id, t.number) for t in self.trials]
            # Refuses trials whose values or parameters are not of this study.
            optuna.create_study(directions=DIRECTIONS, sampler=self._study.sampler).add_trials(self.trials)

    def write(self, trials: Sequence[FrozenTrial], notes: Mapping[int, str]) -> None:
        with self._storing():
            for number, trial in enumerate(trials):
                stored = self.trials[number] if number < len(self.trials) else None
                if stored and (stored.state.is_finished() or stored == trial):
                    continue
                if stored:
                    self._update(self._ids[number], stored, trial)
                else:
                    self._ids.append(self._storage.create_new_trial(self._id, trial))
                if "name" in trial.user_attrs.keys() - (stored.user_attrs if stored else ()) and number in notes:
                    save_note(optuna.Trial(self._study, self._ids[number]), _fenced(notes[number]))
                self.trials[number : number + 1] = [trial]

    def close(self, note: str | None, attributes: Mapping[str, Any]) -> None:
        """The note takes the place of our last one, within whatever the user has written around that."""
        with self._storing():
            for name, value in attributes.items():
                self._study.set_user_attr(name, value)
            if note:
                ours = _fenced("\n".join(textwrap.fill(line, 100) for line in note.splitlines()))
                last = self._storage.get_study_system_attrs(self._id).get(_OUR_NOTE)
                whole = get_note(self._study)
                save_note(self._study, whole.replace(last, ours) if last and last in whole else f"{ours}{whole}")
                self._storage.set_study_system_attr(self._id, _OUR_NOTE, ours)
            self._storage.remove_session()
            self._storage.engine.dispose()

    def _update(self, trial_id: int, stored: FrozenTrial, trial: FrozenTrial) -> None:
        for name, value in trial.user_attrs.items():
            if stored.user_attrs.get(name) != value:
                self._storage.set_trial_user_attr(trial_id, name, value)
        for name in trial.system_attrs.keys() - stored.system_attrs.keys():
            self._storage.set_trial_system_attr(trial_id, name, trial.system_attrs[name])
        if trial.state != stored.state:
            self._storage.set_trial_state_values(trial_id, trial.state, trial.values)

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except (*DATABASE_ERRORS, ValueError) as error:
            where, fix = f"the {setting('storage')} database", "Check the database"
            if isinstance(self._place, Path):
                where, fix = str(self._place), "Free some space or, if the file is damaged, move it away"
            raise StorageError(
                f"Cannot write the Optuna study to {where}: {cause_of(error)}. {fix}, then run the same command: the "
                "study is rebuilt, and only a proposal that differs from the lost ones needs new calls."
            ) from error


def _unfinished_as(state: TrialState, trial: FrozenTrial) -> FrozenTrial:
    if trial.state.is_finished():
        return trial
    changed = copy(trial)
    changed.state, changed.datetime_start = state, trial.datetime_start or datetime.now()
    if state == TrialState.FAIL:
        changed.datetime_complete = datetime.now()
        changed.user_attrs = {**trial.user_attrs, "reason": "the run ended with a plan that does not have this prompt"}
    return changed


def _fenced(text: str) -> str:
    """Notes are Markdown. A fence longer than any in the text keeps HTML, links and formulas from being rendered."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}\n\n"
