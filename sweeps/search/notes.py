"""The dashboard's notes. Each has a box that stepdial writes, and what a user writes around it outlives the study."""

from __future__ import annotations

import re
from collections.abc import Iterable

import optuna
from optuna.storages import RDBStorage
from optuna_dashboard import get_note, save_note

# The key of the study's own note, among the names of prompts.
OF_THE_STUDY = ""
_KEPT = "stepdial:notes"
_INVITATION = "Write your own notes outside this box, and they are kept when the sweep resumes."
_OUR_BOX = re.compile(rf"^(`{{3,}})\n(?:(?!\1$).*\n)*?{re.escape(_INVITATION)}\n\1$", re.MULTILINE)
_FIRST_RELEASE_BOX = re.compile(r"\A(`{3,})\n(?:.*\n)*?\1$", re.MULTILINE)


def note(ours: str, theirs: str = "") -> str:
    """Notes are Markdown. A fence longer than any in our text keeps HTML, links and formulas from being rendered."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", ours))])
    return f"{fence}\n{ours}\n\n{_INVITATION}\n{fence}\n\n{theirs}"


def users_notes(storage: RDBStorage, study_names: Iterable[str]) -> dict[str, str]:
    """By the prompt's name. An unfinished extension leaves a run two studies, and either may have been written in."""
    found: dict[str, str] = {}
    for name in study_names:
        for key, text in _users_notes_in(storage, name).items():
            earlier = found.get(key, "")
            found[key] = text if earlier in text else earlier if text in earlier else f"{earlier}\n\n{text}"
    return {key: text for key, text in found.items() if text}


def _users_notes_in(storage: RDBStorage, name: str) -> dict[str, str]:
    study = optuna.load_study(study_name=name, storage=storage)
    found = dict(storage.get_study_system_attrs(storage.get_study_id_from_name(name)).get(_KEPT, {}))
    box = _OUR_BOX if study.metric_names else _FIRST_RELEASE_BOX
    for key, place in _places(storage, study).items():
        # No note at all means that the run was killed before it wrote one.
        if text := get_note(place):
            found[key] = box.sub("", text, count=1).strip()
    return found


def keep(storage: RDBStorage, study_id: int, notes: dict[str, str]) -> None:
    """For the notes whose trials have yet to begin, in case the run is killed first."""
    storage.set_study_system_attr(study_id, _KEPT, notes)


def copy_notes(source: RDBStorage, target: RDBStorage, study_name: str) -> None:
    """A note is filed under its trial's id, which a copy of the study does not keep."""
    old, new = (_places(each, optuna.load_study(study_name=study_name, storage=each)) for each in (source, target))
    for key, place in old.items():
        save_note(new[key], get_note(place))


def _places(storage: RDBStorage, study: optuna.Study) -> dict[str, optuna.Study | optuna.Trial]:
    study_id = storage.get_study_id_from_name(study.study_name)
    ids = {
        trial.user_attrs["name"]: storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        for trial in study.get_trials(deepcopy=False)
        if "name" in trial.user_attrs
    }
    return {OF_THE_STUDY: study, **{name: optuna.Trial(study, trial_id) for name, trial_id in ids.items()}}
