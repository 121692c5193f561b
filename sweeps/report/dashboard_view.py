"""A finished study as the dashboard should show it. The stored trials stay as the race left them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from copy import deepcopy as copied
from statistics import fmean
from typing import Any

from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState

# These are about the search's winner, which may not be the prompt to ship.
_SHOWN_LAST = ("verdict", "best", "holdout")


class FinishedView(RDBStorage):
    """The dashboard calls the top search score "best", and leaves pruned trials out of its plots.

    Here the best trial is the one to ship, and every trial with a score is plotted.
    """

    def get_all_studies(self) -> list[Any]:
        studies = super().get_all_studies()
        for study in studies:
            keys = sorted(study.user_attrs, key=lambda key: (key != "summary", key in _SHOWN_LAST))
            study.user_attrs = {key: study.user_attrs[key] for key in keys}
        return studies

    def get_best_trial(self, study_id: int) -> FrozenTrial:
        shipped = (trial for trial in self.get_all_trials(study_id) if trial.user_attrs.get("outcome") == "ship")
        return next(shipped, None) or super().get_best_trial(study_id)

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials, ship = super().get_all_trials(study_id, deepcopy), self.get_study_user_attrs(study_id).get("ship")
        if ship and any(trial.user_attrs.get("name") == ship and trial.values for trial in trials):
            turned = _turned_dials(trials)
            trials = [_as_shown(trial, ship, turned) if trial.values else trial for trial in trials]
        return [trial for trial in trials if states is None or trial.state in states]


def _turned_dials(trials: Sequence[FrozenTrial]) -> set[str]:
    """A dial that stayed at one value would be an axis of the contour plot, and leave it empty."""
    names = {name for trial in trials for name in trial.params}
    return {name for name in names if len({trial.params[name] for trial in trials if name in trial.params}) > 1}


def _as_shown(trial: FrozenTrial, ship: str, dials: Container[str]) -> FrozenTrial:
    shown = copied(trial)
    shown.params = {name: value for name, value in trial.params.items() if name in dials}
    shown.distributions = {name: trial.distributions[name] for name in shown.params}
    shown.values = [round(value, 4) for value in trial.values]
    lost = "dropped by the race" if trial.state == TrialState.PRUNED else "not shipped"
    shown.set_user_attr("outcome", "ship" if trial.user_attrs["name"] == ship else lost)
    shown.state = TrialState.COMPLETE
    return shown


def importances(trials: Sequence[FrozenTrial]) -> list[dict[str, Any]]:
    """Each dial's share of the differences in score that chance does not explain, in the dashboard's form.

    The dashboard's own estimate rests on the top tenth of the trials, which in a sweep is one or two. Here a dial is
    judged among prompts that agree in the other dials, and a prompt weighs as much as the questions that it saw.
    """
    scored = [trial for trial in trials if trial.values and trial.user_attrs.get("questions")]
    kinds = {name: type(each).__name__ for trial in scored for name, each in trial.distributions.items()}
    everywhere = [name for name in kinds if all(name in trial.params for trial in scored)]
    found = {}
    for name in kinds:
        alike: dict[tuple[Any, ...], dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
        for trial in (trial for trial in scored if name in trial.params):
            others = tuple(trial.params[other] for other in everywhere if other != name)
            alike[others][trial.params[name]] += trial.values * trial.user_attrs["questions"]
        found[name] = max(sum(_beyond_chance(list(group.values())) for group in alike.values()), 0.0)
    total = sum(found.values()) or 1.0
    ranked = sorted(found, key=lambda name: -found[name])
    return [{"name": name, "importance": found[name] / total, "distribution": kinds[name]} for name in ranked]


def _beyond_chance(groups: Sequence[Sequence[float]]) -> float:
    """The sum of squares between the groups, less what right and wrong answers would give by chance."""
    mean = fmean(score for group in groups for score in group)
    return sum(len(group) * (fmean(group) - mean) ** 2 for group in groups) - (len(groups) - 1) * mean * (1 - mean)
