"""The run's Optuna study: one trial a raced prompt, for the dashboard and for Optuna's own analysis."""

from __future__ import annotations

import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.storages import RDBStorage
from optuna.trial import TrialState
from optuna_dashboard import save_note

from programs.transcript import transcript
from stepdial.errors import StorageError
from sweeps.evaluate.scoreboard import Graded, Scoreboard
from sweeps.search import notes
from sweeps.search.storage import DATABASE_ERRORS, cause_of, open_storage
from sweeps.space.dial_set import DialSet
from sweeps.space.prompts import Prompt

_UNFINISHED = "The sweep has not ended, so no prompt is recommended yet."


@dataclass
class _Changes:
    """What has happened to one trial since the study was last written."""

    opening: tuple[dict[str, Any], dict[str, BaseDistribution], str] | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    accuracies: dict[int, float] = field(default_factory=dict)
    ending: tuple[TrialState, float | None] | None = None


@dataclass
class _Progress:
    questions: int = 0
    accuracy: float | None = None
    replies: list[Graded] = field(default_factory=list)


class StudyLog:
    """The study follows from the stored replies, so it is written anew each time a run starts or resumes.

    That is what leaves no RUNNING trial after a crash. Its name holds the plan, so that the study of a finished run
    stays until a larger run has finished in its turn.

    Optuna takes milliseconds for each value, so changes wait for `catch_up` and are written while calls are in flight.
    """

    def __init__(self, file: Path, shared_url: str | None, title: str, run_id: str, plan_id: str, measure: str) -> None:
        self._file, self._shared_url, self._run_id = file, shared_url, run_id
        self._begun = 0
        self._running: dict[Prompt, _Progress] = {}
        self._unwritten: dict[Prompt, _Changes] = defaultdict(_Changes)
        self._trial_ids: dict[Prompt, int] = {}
        # A thread of its own, where Ctrl-C cannot cut a write in half.
        self._writer = ThreadPoolExecutor(1)
        self._writing = self._writer.submit(self._write, {})
        self.name = f"{title} {run_id}-{plan_id}"
        with self._storing():
            self._storage = open_storage(shared_url or file)
            self._users_notes = notes.users_notes(self._storage, _studies(self._storage, f" {run_id}-"))
            _delete_studies(self._storage, self.name)
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=self.name,
                direction="maximize",
                sampler=optuna.samplers.RandomSampler(0),
                pruner=optuna.pruners.NopPruner(),
            )
            self._study_id = self._storage.get_study_id_from_name(self.name)
            notes.keep(self._storage, self._study_id, self._users_notes)
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                self._study.set_metric_names([f"search {measure}"])
            save_note(self._study, notes.note(_UNFINISHED, self._users_notes.get(notes.OF_THE_STUDY, "")))

    def begin(self, prompt: Prompt, dials: DialSet) -> None:
        point, space = dials.params(prompt.candidate), dials.distributions()
        recipe = {"steps": prompt.steps, "strategies": list(dials.mix.used_by(prompt.candidate))}
        note = notes.note(
            f"Prompt {prompt.name}\n\n{transcript(prompt.request)}", self._users_notes.get(prompt.name, "")
        )
        self._unwritten[prompt] = _Changes(
            (point, {name: space[name] for name in point}, note),
            {"name": prompt.name, "recipe": recipe, "questions": 0},
        )
        prompt.trial = self._begun
        self._begun += 1
        self._running[prompt] = _Progress()

    def report(self, prompt: Prompt, board: Scoreboard) -> None:
        """The running accuracy, with the number of questions as the step."""
        progress = self._running.get(prompt)
        if progress is None or not (scores := board.fair_scores(prompt)):
            return
        progress.replies = board.replies(prompt)
        if len(scores) > progress.questions:
            progress.questions, progress.accuracy = len(scores), fmean(scores.values())
            self._unwritten[prompt].accuracies[progress.questions] = progress.accuracy
            self._unwritten[prompt].attributes["questions"] = progress.questions

    def end(self, prompt: Prompt, board: Scoreboard, *, completed: bool) -> None:
        self.report(prompt, board)
        if (progress := self._running.get(prompt)) is None:
            return
        if prompt.ruled_out or not progress.questions:
            self._finish(prompt, TrialState.FAIL, failed=prompt.ruled_out or "no question was answered")
        elif completed:
            self._finish(prompt, TrialState.COMPLETE, fmean(board.fair_scores(prompt).values()))
        else:
            self._finish(prompt, TrialState.PRUNED, progress.accuracy)

    def catch_up(self) -> None:
        """Start writing the changes so far, unless earlier ones are being written. Raises if those failed."""
        if self._writing.done():
            self._writing.result()
            changes, self._unwritten = self._unwritten, defaultdict(_Changes)
            self._writing = self._writer.submit(self._write, changes)

    def close(self, note: str, attributes: Mapping[str, Any], *, finished: bool) -> None:
        for prompt in list(self._running):
            self._finish(prompt, TrialState.FAIL, failed="the run stopped before this trial ended")
        self._writer.shutdown()
        self._writing.result()
        self._write(self._unwritten)
        with self._storing():
            for name, value in attributes.items():
                self._study.set_user_attr(name, value)
            self._close_note(note, finished)
            storages = [self._storage]
            if self._shared_url:
                # The run folder stays whole without the shared database.
                storages.append(open_storage(self._file))
                _delete_studies(storages[-1], self.name)
                optuna.copy_study(from_study_name=self.name, from_storage=self._storage, to_storage=storages[-1])
                notes.copy_notes(self._storage, storages[-1], self.name)
            for storage in storages:
                if finished:
                    _delete_studies(storage, f" {self._run_id}-", keep=self.name)
                storage.remove_session()
                storage.engine.dispose()

    def _close_note(self, ours: str, finished: bool) -> None:
        """A user's notes on prompts that this plan left out move to the study's note."""
        theirs = [notes.users_notes(self._storage, [self.name]).get(notes.OF_THE_STUDY, "")]
        if finished:
            placed = {notes.OF_THE_STUDY, *(prompt.name for prompt in self._trial_ids)}
            theirs += [f"On `{name}`: {text}" for name, text in self._users_notes.items() if name not in placed]
        save_note(self._study, notes.note(_wrapped(ours), "\n\n".join(filter(None, theirs))))
        if finished:
            notes.keep(self._storage, self._study_id, {})

    def _finish(self, prompt: Prompt, state: TrialState, score: float | None = None, **attributes: str) -> None:
        changes = self._unwritten[prompt]
        changes.ending = state, score
        changes.attributes |= attributes
        if replies := self._running.pop(prompt).replies:
            changes.attributes |= {
                "replies": len(replies),
                "prompt_tokens": round(fmean(reply.prompt_tokens for reply in replies), 6),
                "reply_tokens": round(fmean(reply.reply_tokens for reply in replies), 6),
            }

    def _write(self, unwritten: Mapping[Prompt, _Changes]) -> None:
        with self._storing():
            for prompt, changes in unwritten.items():
                if changes.opening:
                    point, space, note = changes.opening
                    # One transaction, where `study.ask` would take one for each parameter.
                    template = optuna.trial.create_trial(
                        state=TrialState.RUNNING,
                        params=point,
                        distributions=space,
                        user_attrs=changes.attributes,
                        intermediate_values=changes.accuracies,
                    )
                    trial_id = self._trial_ids[prompt] = self._storage.create_new_trial(self._study_id, template)
                    save_note(optuna.Trial(self._study, trial_id), note)
                else:
                    trial_id = self._trial_ids[prompt]
                    for name, value in changes.attributes.items():
                        self._storage.set_trial_user_attr(trial_id, name, value)
                    for questions, accuracy in changes.accuracies.items():
                        self._storage.set_trial_intermediate_value(trial_id, questions, accuracy)
                if changes.ending:
                    state, score = changes.ending
                    self._storage.set_trial_state_values(trial_id, state, None if score is None else [score])

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except DATABASE_ERRORS as error:
            cause = cause_of(error)
            where, fix = self._file, "Free some space or, if the file is damaged, move it away"
            raise StorageError(
                f"Cannot write the Optuna study to {'the --storage database' if self._shared_url else where}: {cause}. "
                f"{'Check the database' if self._shared_url else fix}, then run the same command: the study is "
                "rebuilt from the stored replies at no cost."
            ) from error


def _studies(storage: RDBStorage, part_of_name: str) -> list[str]:
    return [name for name in optuna.get_all_study_names(storage) if part_of_name in name]


def _delete_studies(storage: RDBStorage, part_of_name: str, keep: str | None = None) -> None:
    for name in _studies(storage, part_of_name):
        if name != keep:
            optuna.delete_study(study_name=name, storage=storage)


def _wrapped(text: str) -> str:
    return "\n".join(textwrap.fill(line, 100) for line in text.splitlines())
