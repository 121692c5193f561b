"""The run's one Optuna study. A trial is a prompt, and its objectives are accuracy and cost."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from statistics import fmean
from typing import Any

import optuna
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, Trial, TrialState

from programs.transcript import transcript
from sweeps.findings.findings import Findings
from sweeps.search.parameters import Parameters
from sweeps.search.sampler import RANKING, LeaderSampler, NothingLeft
from sweeps.search.saving import DIRECTIONS, StudyStorage
from sweeps.space.candidate import Candidate
from sweeps.space.prompts import Prompt

# The attributes in which a new measurement of a prompt differs from the last. A new price is none.
_OUTCOME = ("questions", "accuracy", "reply_tokens")


class SweepStudy:
    """Asks and tells the trials of one invocation, on top of those that the run already has.

    A replay finds its trials in the study and adds none. A finished trial never changes: a prompt whose outcome now
    differs, as it does on more questions, gets another. The study is worked on in memory and written behind, since
    a database would keep every call waiting.
    """

    def __init__(self, storage: StudyStorage, findings: Findings, sampler: BaseSampler | None, seed: int) -> None:
        assert findings.book is not None
        self._storage, self._findings, self._board = storage, findings, findings.search
        self._parameters = Parameters(findings.book.dials, storage.trials)
        self._sampler = sampler or LeaderSampler(self._parameters, findings.book, seed)
        self._study = self._loaded()
        self._running: set[Prompt] = set()
        self._declined: list[int] = []
        self._entered: list[Prompt] = []

    def enqueue(self, prompt: Prompt) -> None:
        """Give the prompt a trial: one that awaits it, its last finished one, or a new one."""
        self._entered.append(prompt)
        earlier = self._trials_of(prompt)
        if unfinished := [trial for trial in earlier if not trial.state.is_finished()]:
            self._start(prompt, unfinished[-1].number)
        elif earlier:
            prompt.trial = earlier[-1].number
        else:
            self._ask_for(prompt)

    def proposals(self, batch: str, tries: int) -> Iterator[tuple[int, Candidate]]:
        """The trials that this `batch` was given before, and then new ones from the sampler, as they are taken."""
        space = self._parameters.distributions.items()
        proposed = [trial for trial in self._study.get_trials(deepcopy=False) if "batch" in trial.user_attrs]
        own = [each for each in proposed if each.user_attrs["batch"] == batch and each.distributions.items() <= space]
        yield from ((trial.number, self._parameters.candidate(trial.params)) for trial in own)
        # A seeded sampler starts again in each invocation, and must get past what it has proposed before.
        tries += proposed.index(own[0]) if own else len(proposed)
        for _ in range(tries - len(own)):
            ranked = dict.fromkeys(prompt.trial for prompt in (*self._findings.ranked, *self._entered))
            self._study.set_user_attr(RANKING, [*ranked, *self._declined])
            self.save()
            trial = self._study.ask()
            try:
                candidate = self._parameters.suggest(trial)
            except NothingLeft:
                self._study = self._loaded()
                return
            trial.set_user_attr("batch", batch)
            self.save()
            yield trial.number, candidate

    def decline(self, number: int, reason: str) -> None:
        """Prune a proposal before any question is asked."""
        self._declined.append(number)
        if not self._study.get_trials(deepcopy=False)[number].state.is_finished():
            self._tell(number, TrialState.PRUNED, None, {"questions": 0, "reason": reason})

    def report(self, prompt: Prompt) -> None:
        """Show the prompt's scores so far. Optuna keeps no intermediate values for several objectives."""
        measures = self._measures(prompt)
        earlier = max((trial.user_attrs.get("questions", 0) for trial in self._trials_of(prompt)), default=0)
        if prompt not in self._running and measures["questions"] > earlier:
            self._ask_for(prompt)
        if prompt in self._running:
            self._set(prompt.trial, measures)

    def finish(self, prompt: Prompt, *, pruned: bool) -> None:
        """End the prompt's trial. Only one that was not `pruned` has values."""
        measures, values = self._measures(prompt), None
        if prompt.ruled_out or not measures["questions"]:
            state, measures["reason"] = TrialState.FAIL, prompt.ruled_out or "no question was answered"
        elif pruned:
            state = TrialState.PRUNED
        else:
            # A cost that cannot be set against the others' is no saving.
            state, values = TrialState.COMPLETE, [measures["accuracy"], measures.get("cost", math.inf)]
        if prompt not in self._running:
            for trial in self._trials_of(prompt):
                if trial.state == state and all(trial.user_attrs.get(key) == measures.get(key) for key in _OUTCOME):
                    prompt.trial = trial.number
                    return
            self._ask_for(prompt)
        self._running.remove(prompt)
        self._tell(prompt.trial, state, values, measures)

    def save(self) -> None:
        """Have the study written. An unfinished trial is copied, as it may change meanwhile."""
        trials = self._study.get_trials(deepcopy=False)
        self._storage.save([trial if trial.state.is_finished() else _copied(trial) for trial in trials])

    def _trials_of(self, prompt: Prompt) -> Sequence[FrozenTrial]:
        params = self._parameters.of(prompt.candidate)
        return [trial for trial in self._study.get_trials(deepcopy=False) if trial.params == params]

    def _ask_for(self, prompt: Prompt) -> None:
        self._study.enqueue_trial(self._parameters.of(prompt.candidate))
        trial = self._study.ask()
        self._parameters.suggest(trial)
        self._start(prompt, trial.number)

    def _loaded(self) -> optuna.Study:
        """The study as it was last saved."""
        study = optuna.create_study(study_name=self._storage.name, directions=DIRECTIONS, sampler=self._sampler)
        study.add_trials(self._storage.trials)
        return study

    def _start(self, prompt: Prompt, number: int) -> None:
        prompt.trial = number
        self._running.add(prompt)
        self._set(number, {"name": prompt.name})
        self._storage.trial_notes[number] = f"Prompt {prompt.name}\n\n{transcript(prompt.request)}"

    def _set(self, number: int | None, attributes: Mapping[str, Any]) -> Trial:
        assert number is not None
        trial = Trial(self._study, number)  # In memory, a lone study's trial ids are its trials' numbers.
        for name, value in attributes.items():
            trial.set_user_attr(name, value)
        return trial

    def _tell(
        self, number: int | None, state: TrialState, values: list[float] | None, attributes: Mapping[str, Any]
    ) -> None:
        try:
            self._study.tell(self._set(number, attributes), values, state)
        except RuntimeError as error:
            # A sampler that has run out of points stops the study, which raises outside `optimize`.
            if "Study.stop" not in str(error):
                raise

    def _measures(self, prompt: Prompt) -> dict[str, Any]:
        scores, replies = self._board.fair_scores(prompt), self._board.replies(prompt)
        measures: dict[str, Any] = {"questions": len(scores)}
        if scores:
            measures["accuracy"] = round(fmean(scores.values()), 6)
        if replies:
            measures["reply_tokens"] = round(fmean(reply.reply_tokens for reply in replies), 6)
        costs = self._findings.cost_of(prompt, self._board)
        if not self._storage.cost_name.startswith(self._findings.cost_of.unit):
            # The study began with no price, or with one that is no longer given.
            is_in_tokens = self._storage.cost_name.startswith("tokens")
            costs = [reply.prompt_tokens + reply.reply_tokens for reply in replies if is_in_tokens]
        if costs:
            measures["cost"] = round(fmean(costs), 9)
        return measures


def _copied(trial: FrozenTrial) -> FrozenTrial:
    snapshot = copy(trial)
    snapshot.user_attrs = dict(trial.user_attrs)
    return snapshot
