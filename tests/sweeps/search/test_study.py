"""The run's one Optuna study, and the samplers that propose its trials."""

from collections import defaultdict
from unittest.mock import patch

import optuna
import pytest
from optuna import samplers
from optuna.trial import TrialState
from optuna_dashboard import get_note, save_note

from stepdial.models.prices import Price
from stepdial.tasks import load_task
from sweeps.callback import Callback
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.scoreboard import Graded
from sweeps.evaluate.task import few_shot_task
from sweeps.settings import Settings
from sweeps.space.dials.shots import Shots
from sweeps.space.dials.style import Styles
from sweeps.sweep import sweep
from tests.planted import result_of, trials_of, write_sheet

FINISHED = {TrialState.COMPLETE, TrialState.PRUNED}


def has_the_mix(prompt):
    mix = prompt.candidate.get("mix", ())[:3]
    return prompt.steps == 3 and "SelfVerify" in mix and "RepeatState" not in mix


def best_mix_at_one_length(prompt):
    return 0.95 if has_the_mix(prompt) else 0.6 if prompt.steps == 3 else 0.2


@pytest.fixture
def search(tmp_path):
    """Runs a sweep whose calls are replaced by a known accuracy. `search.asked` lists the cells of the last one."""
    task = few_shot_task(load_task(write_sheet(tmp_path / "pens.csv", 120)))

    def run(folder="run", accuracy=best_mix_at_one_length, stop_after=None, **settings):
        def ask(evaluator, board, cells, *_, **__):
            if stop_after is not None and len(run.asked) >= stop_after:
                raise KeyboardInterrupt
            for prompt, place in cells:
                run.asked.append((prompt.name, board.phase, place))
                score = float(place * 0.618 % 1 < accuracy(prompt))
                board.add(prompt, place, 0, Graded("right", score, score, prompt_tokens=prompt.size, reply_tokens=9))

        run.asked = []
        model = {"model": "planted", "base_urls": ("http://127.0.0.1:9/v1",), "writer": "template"}
        sizes = {"steps": (1, 2, 3, 4, 5), "search": 60, "holdout": 10, "mixes": 4, "references": False}
        with patch.object(Evaluator, "_ask", ask):
            return sweep(task, Settings(**model | sizes | settings, out=tmp_path / folder), Callback()).findings

    return run


def study_in(folder):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db")


def as_data(trials):
    return [(trial.state, trial.values, trial.params, trial.user_attrs) for trial in trials]


def test_the_default_sampler_finds_a_best_mix_more_often_than_a_random_one_at_equal_calls(search):
    found, calls = {"default": 0, "random": 0}, {"default": 0, "random": 0}
    for seed in range(4):
        for name, sampler in ("default", None), ("random", samplers.RandomSampler(seed)):
            found[name] += has_the_mix(search(f"{name}-{seed}", sampler=sampler, seed=seed, mixes=6).ranked[0])
            calls[name] += len(search.asked)
    assert found["default"] >= 3 > found["random"]
    assert calls["default"] <= 1.1 * calls["random"]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("kind", ["TPESampler", "NSGAIISampler", "QMCSampler", "BruteForceSampler"])
def test_any_sampler_proposes_over_all_dials_and_a_replay_keeps_its_proposals(search, tmp_path, kind):
    settings = {"dials": (Styles(["notes"]), Shots([2])), "references": True, "steps": (-1, 2)}
    search(sampler=getattr(samplers, kind)(), **settings)
    asked, trials = search.asked, trials_of(tmp_path / "run")
    raced = [trial for trial in trials if "batch" in trial.user_attrs and trial.user_attrs["questions"]]
    assert raced and all({"steps", "style", "shots"} <= trial.params.keys() for trial in raced)
    assert {trial.state for trial in trials} == FINISHED

    search(sampler=getattr(samplers, kind)(), **settings)
    assert (search.asked, trials_of(tmp_path / "run")) == (asked, trials)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_the_sampler_decides_what_is_measured_and_a_repeat_costs_nothing(search, tmp_path):
    fixed = samplers.PartialFixedSampler({"steps": -1, "shots": 2}, samplers.RandomSampler(0))
    findings = search(sampler=fixed, dials=(Shots([2]),), steps=(-1,), goal="cheapest", accuracy=lambda _: 0.9)
    assert findings.search.scores(findings.book.named("-1, 2 demos"))
    assert [trial.user_attrs["name"] for trial in trials_of(tmp_path / "run") if "batch" in trial.user_attrs] == [
        "-1, 2 demos"
    ]

    search(
        "repeats",
        sampler=samplers.PartialFixedSampler({"steps": 0, "reference": None}, samplers.RandomSampler(0)),
        mixes=1,
    )
    repeats = [trial for trial in trials_of(tmp_path / "repeats") if "batch" in trial.user_attrs]
    assert {(trial.state, trial.user_attrs["reason"]) for trial in repeats} == {
        (TrialState.PRUNED, "it is the same prompt as the base demos")
    }


@pytest.mark.real_study
def test_plain_optuna_finds_the_pareto_front(search, tmp_path):
    search(exhaustive=True, mixes=0)
    study = study_in(tmp_path / "run")
    assert [direction.name for direction in study.directions] == ["MAXIMIZE", "MINIMIZE"]
    assert [trial.user_attrs["name"] for trial in study.best_trials] == ["0", "+3"]
    assert study.user_attrs["ship"] == result_of(tmp_path / "run")["recommendation"]["name"]


def test_a_stopped_runs_trials_wait_and_then_end_as_an_unbroken_runs_do(search, tmp_path):
    search("whole", mixes=8)
    with pytest.raises(KeyboardInterrupt):
        search(mixes=8, stop_after=150)
    assert {trial.state for trial in trials_of(tmp_path / "run")} - FINISHED == {TrialState.WAITING}
    search(mixes=8)
    assert as_data(trials_of(tmp_path / "run")) == as_data(trials_of(tmp_path / "whole"))


@pytest.mark.real_study
def test_an_extension_adds_to_the_same_study_and_keeps_a_note_saved_meanwhile(search, tmp_path):
    search(dials=(Shots([2]),), search=30)
    study = study_in(tmp_path / "run")
    before = study.trials

    def accuracy(prompt):
        if len(search.asked) == 50:
            save_note(study, f"Mine. {get_note(study)}")
            save_note(optuna.Trial(study, before[0]._trial_id), "On the baseline.")
        return best_mix_at_one_length(prompt)

    search(dials=(Shots([2, 4]),), steps=(1, 3, 7), accuracy=accuracy, holdout=20)
    result, after = result_of(tmp_path / "run"), study_in(tmp_path / "run")
    assert (after.study_name, after.trials[: len(before)]) == (study.study_name, before)
    assert all(after.trials[row["trial"]].user_attrs["questions"] == row["n"] for row in result["prompts"])
    assert get_note(optuna.Trial(after, before[0]._trial_id)) == "On the baseline."
    assert get_note(after).startswith("Mine. ```\nShip") and get_note(after).count("```") == 2
    assert "on 20 held-out questions" in " ".join(get_note(after).split())


def test_more_proposals_keep_the_earlier_ones(search, tmp_path):
    search(sampler=samplers.RandomSampler())
    before = trials_of(tmp_path / "run")
    search(sampler=samplers.RandomSampler(), mixes=6)
    after = trials_of(tmp_path / "run")
    assert after[: len(before)] == before
    assert sum(bool(trial.user_attrs["questions"]) for trial in after[len(before) :]) == 2


def test_every_batch_of_proposals_gets_its_share_of_random_questions(search, tmp_path):
    search(search=100, mixes=12)
    batches = defaultdict(list)
    for trial in trials_of(tmp_path / "run"):
        batches[trial.user_attrs.get("batch")].append(trial.user_attrs["questions"])
    del batches[None]
    assert len(batches) == 3 and all(sum(questions) >= 40 for questions in batches.values())


def test_a_seeded_sampler_goes_past_its_earlier_proposals_when_the_run_is_extended(search):
    before = search(sampler=samplers.RandomSampler(0), mixes=16).ranked
    assert len(search(sampler=samplers.RandomSampler(0), mixes=17).ranked) == len(before) + 1


def test_the_default_sampler_stops_when_nothing_is_left_and_leaves_no_trial(search, tmp_path):
    findings = search(steps=(1,), mixes=8)
    assert len(trials_of(tmp_path / "run")) == len(findings.ranked) < 2 + 8


@pytest.mark.real_study
def test_a_trial_that_the_user_enqueues_meanwhile_spoils_no_other(search, tmp_path):
    def accuracy(prompt):
        if len(search.asked) == 50:
            study_in(tmp_path / "run").enqueue_trial({"steps": 2})
        return best_mix_at_one_length(prompt)

    search(accuracy=accuracy)
    search()
    trials = trials_of(tmp_path / "run")
    assert [trial.params for trial in trials if trial.state not in FINISHED] == [{}]
    assert all(trials[row["trial"]].user_attrs["name"] == row["name"] for row in result_of(tmp_path / "run")["prompts"])


def test_a_price_that_comes_later_adds_no_trial_and_mixes_no_units(search, tmp_path):
    search(mixes=0)
    before = trials_of(tmp_path / "run")
    search(mixes=4, price=Price(1, 2))
    after = trials_of(tmp_path / "run")
    assert len(after) == len(before) + 4
    assert min(trial.user_attrs["cost"] for trial in after) > 100
