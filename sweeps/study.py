"""The run's Optuna study: one trial a recipe, for the dashboard and for Optuna's own analysis."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
import sqlalchemy
from optuna.distributions import BaseDistribution
from optuna.storages import RDBStorage
from optuna.trial import TrialState
from optuna_dashboard import save_note

from programs.transcript import transcript
from stepdial.errors import StorageError
from sweeps.evaluation import Scoreboard
from sweeps.prompts import Prompt
from sweeps.study_storage import open_storage


class StudyLog:
    """The study follows from the stored replies, so it is written anew each time a run starts or resumes.

    That is what leaves no RUNNING trial after a crash. Its name holds the plan, so that the study of a finished run
    stays until a larger run has finished in its turn.
    """

    def __init__(self, file: Path, shared_url: str | None, title: str, run_id: str, plan_id: str) -> None:
        self._file, self._shared_url, self._run_id = file, shared_url, run_id
        self._running: dict[Prompt, optuna.Trial] = {}
        self._reported: dict[Prompt, tuple[int, int]] = {}
        self.name = f"{title} {run_id}-{plan_id}"
        with self._storing():
            self._storage = open_storage(shared_url or file)
            _delete_studies(self._storage, self.name)
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=self.name,
                direction="maximize",
                sampler=optuna.samplers.RandomSampler(0),
                pruner=optuna.pruners.NopPruner(),
            )

    def begin(self, prompt: Prompt, point: Mapping[str, Any], space: Mapping[str, BaseDistribution]) -> None:
        assert prompt.recipe is not None
        with self._storing():
            recipe = {"steps": prompt.recipe.steps, "strategies": list(prompt.recipe.strategies)}
            self._study.enqueue_trial(dict(point), {"name": prompt.name, "recipe": recipe, "questions": 0})
            trial = self._running[prompt] = self._study.ask({name: space[name] for name in point})
            prompt.trial = trial.number
            save_note(trial, _as_text(f"Prompt {prompt.name}\n\n{transcript(prompt.request)}"))

    def report(self, prompt: Prompt, board: Scoreboard) -> None:
        """The running accuracy, with the number of questions as the step."""
        scores, trial = board.fair_scores(prompt), self._running.get(prompt)
        replies = board.replies(prompt)
        questions_before, replies_before = self._reported.get(prompt, (0, 0))
        if trial is None or not scores or len(replies) == replies_before:
            return
        self._reported[prompt] = len(scores), len(replies)
        with self._storing():
            if len(scores) > questions_before:
                trial.report(fmean(scores.values()), len(scores))
                trial.set_user_attr("questions", len(scores))
            trial.set_user_attr("replies", len(replies))
            trial.set_user_attr("prompt_tokens", round(fmean(reply.prompt_tokens for reply in replies), 1))
            trial.set_user_attr("reply_tokens", round(fmean(reply.reply_tokens for reply in replies), 1))

    def end(self, prompt: Prompt, board: Scoreboard, *, completed: bool) -> None:
        self.report(prompt, board)
        if (trial := self._running.pop(prompt, None)) is None:
            return
        with self._storing():
            if prompt.ruled_out or prompt not in self._reported:
                trial.set_user_attr("failed", prompt.ruled_out or "no question was answered")
                self._study.tell(trial, state=TrialState.FAIL)
            elif completed:
                self._study.tell(trial, fmean(board.fair_scores(prompt).values()))
            else:
                self._study.tell(trial, state=TrialState.PRUNED)

    def close(self, note: str, attributes: Mapping[str, Any], *, finished: bool) -> None:
        with self._storing():
            for trial in self._running.values():
                trial.set_user_attr("failed", "the run stopped before this trial ended")
                self._study.tell(trial, state=TrialState.FAIL)
            self._running.clear()
            for name, value in attributes.items():
                self._study.set_user_attr(name, value)
            save_note(self._study, _as_text(_wrapped(note)))
            storages = [self._storage]
            if self._shared_url:
                # The run folder stays whole without the shared database.
                storages.append(open_storage(self._file))
                _delete_studies(storages[-1], self.name)
                optuna.copy_study(from_study_name=self.name, from_storage=self._storage, to_storage=storages[-1])
            for storage in storages:
                if finished:
                    _delete_studies(storage, f" {self._run_id}-", keep=self.name)
                storage.remove_session()
                storage.engine.dispose()

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
            failure = error.__cause__ or error
            cause = str(getattr(failure, "orig", failure)).splitlines()[0]
            where, fix = self._file, "Free some space or, if the file is damaged, move it away"
            raise StorageError(
                f"Cannot write the Optuna study to {'the --storage database' if self._shared_url else where}: {cause}. "
                f"{'Check the database' if self._shared_url else fix}, then run the same command: the study is "
                "rebuilt from the stored replies at no cost."
            ) from error


def _delete_studies(storage: RDBStorage, part_of_name: str, keep: str | None = None) -> None:
    for name in optuna.get_all_study_names(storage):
        if part_of_name in name and name != keep:
            optuna.delete_study(study_name=name, storage=storage)


def _wrapped(text: str) -> str:
    return "\n".join(textwrap.fill(line, 100) for line in text.splitlines())


def _as_text(text: str) -> str:
    """Notes are Markdown. A fence longer than any in the text keeps HTML, links and formulas from being rendered."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}\n"
