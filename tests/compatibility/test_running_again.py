"""A release's command, run again, follows today's rules with the stored replies, and keeps the earlier result."""

import shutil
from pathlib import Path

import pytest
from optuna_dashboard import get_note

from sweeps import Run
from tests.compatibility import released
from tests.compatibility.released import (
    FIRST,
    NOTE,
    SECOND,
    SWEEPS,
    contents_of,
    fingerprint,
    folder_of,
    read_json,
    run,
)
from tests.planted import answers_of, result_of
from tests.studies import study_in

pytestmark = pytest.mark.usefixtures("server", "no_report", "quick_study")


class Killed(BaseException):
    pass


def run_again(name):
    """The folder of the first release's `low` is not found without --out, as its name left the effort out."""
    if name == "program":
        released.optimize()
    else:
        assert run(name, *["--out", folder_of(name)] * (name == "low")) == 0


def run_files(folder):
    """What makes up the run, as against what was exported from it or handed to its user."""
    others = (".lock", ".disagreements", "disagreements", "exports/")
    return {name: content for name, content in contents_of(folder).items() if not name.startswith(others)}


def earlier_run(folder):
    (earlier,) = Path(folder, "earlier").iterdir()
    return earlier


@pytest.mark.parametrize(("release", "name"), [each for each in SWEEPS if each[1] not in ("default", "capped")])
def test_a_run_goes_on_in_its_folder_and_keeps_what_it_had(name, server):
    folder, default_folders = folder_of(name), set(Path("runs").iterdir())
    before, result, state = run_files(folder), result_of(folder), read_json(folder / "run.json")
    run_again(name)
    again, bought = result_of(folder), server.answered
    assert contents_of(earlier_run(folder)) == before
    assert again["holdout"]["look"] == result["holdout"]["look"] + 1
    assert again["spent"]["calls"] == result["spent"]["calls"] + bought
    assert bought < len(answers_of(folder))
    assert all(read_json(folder / "run.json")[count] >= state[count] for count in ("searched", "held_out"))
    assert set(Path("runs").iterdir()) == default_folders
    assert [len(study_in(each).directions) for each in (earlier_run(folder), folder)] == [1, 2]


@pytest.mark.real_study
def test_the_same_test_is_a_later_look_once_and_buys_nothing(server, capsys):
    before = result_of(folder := folder_of("low"))
    for _ in range(2):
        run_again("low")
        test = result_of(folder)["holdout"]
        assert (test["n"], test["gain"], test["look"]) == (24, before["holdout"]["gain"], 2)
    assert not server.requests and result_of(earlier_run(folder)) == before
    assert capsys.readouterr().err.count("An earlier release of stepdial began this run") == 1


def test_a_default_sweep_follows_todays_plan_and_keeps_the_users_note(release, server):
    before = run_files("default")
    run_again("default")
    assert Run("default").verdict == "better"
    assert "variant" in {row["role"] for row in result_of("default")["prompts"]}
    assert contents_of(earlier_run("default")) == before
    assert (NOTE in get_note(study_in(earlier_run("default")))) == (release == SECOND)
    assert result_of("default")["recommendation"]["steps"] == read_json("default/prompt/about.json")["recipe"]["steps"]


def test_a_cap_counts_what_was_spent_and_no_search_reply_is_bought_twice(server):
    spent = result_of("capped")["spent"]["calls"]
    searched = {row["question"] for row in answers_of("capped") if row["phase"] == "search"}
    assert run("capped") == 0
    assert spent + server.answered <= 200 and Run("capped").verdict != "incomplete"
    assert run("capped", "--max-calls", 500) == 0
    assert spent < result_of("capped")["spent"]["calls"] == spent + server.answered <= 500
    asked = {fingerprint(body) for body in server.requests if body["messages"][-1]["content"] in searched}
    assert asked and not asked & set(read_json("sent.json")["bought"])


def test_spending_is_kept_under_another_reply_store_and_so_is_a_result_with_no_successor(server, monkeypatch):
    before = run_files("capped")
    monkeypatch.setenv("STEPDIAL_HOME", "elsewhere")
    assert run("capped", "--max-calls", result_of("capped")["spent"]["calls"] + 3) == 0
    assert server.answered <= 3
    assert contents_of(earlier_run("capped")) == before
    assert all(Path("capped", name).read_bytes() == before[name] for name in ("result.json", "prompt/prompt.txt"))


def test_a_dry_run_changes_nothing(server):
    before = contents_of("default")
    assert run("default", "--dry-run") == 0
    assert contents_of("default") == before and not server.requests


@pytest.mark.parametrize("release", [SECOND])
def test_a_command_with_no_out_finds_its_folder(capsys):
    for name in ("low", "thinking", "cheapest"):
        assert run(name, "--dry-run") == 0
        assert str(folder_of(name)) in capsys.readouterr().out


@pytest.mark.parametrize("fatal", ["study.db", "run.json"], ids=["while copying", "once the study is removed"])
def test_a_kill_loses_nothing_and_counts_no_further_look(fatal, monkeypatch):
    before, replace = run_files("efforts"), Path.replace

    def die_there(draft, target):
        if (target.name, "earlier" in target.parts) == (fatal, fatal == "study.db"):
            raise Killed
        return replace(draft, target)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", die_there)
        run("efforts")
    assert Path("efforts/study.db").exists() == (fatal == "study.db")
    run_again("efforts")
    assert contents_of(earlier_run("efforts")) == before and result_of("efforts")["holdout"]["look"] == 2


@pytest.mark.real_study
@pytest.mark.parametrize("release", [SECOND])
def test_the_journal_of_a_killed_run_goes_with_its_study():
    Path("efforts/study.db-journal").write_bytes(journal := bytes(512))
    run_again("efforts")
    assert (earlier_run("efforts") / "study.db-journal").read_bytes() == journal
    assert not Path("efforts/study.db-journal").exists()


def test_a_fresh_run_after_the_upgrade_keeps_both_earlier_results(server):
    run_again("efforts")
    bought = server.answered
    assert run("efforts", "--fresh") == 0
    assert sorted(result_of(each)["holdout"]["look"] for each in Path("efforts/earlier").iterdir()) == [1, 2]
    assert result_of("efforts")["holdout"]["look"] == 3 and server.answered - bought == len(answers_of("efforts"))


@pytest.mark.parametrize("release", [FIRST])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_prompt_that_no_manifest_lists_is_replaced_unless_it_was_edited(is_edited):
    text = Path("efforts/prompt/prompt.txt")
    text.write_text(before := text.read_text() + "Mine." * is_edited)
    assert run("efforts", "--steps=0") == 0
    assert read_json("efforts/prompt/about.json")["recipe"]["steps"] == 0
    assert (text.read_text() == before) == is_edited


def test_the_reply_store_serves_a_new_folder(server):
    shutil.rmtree("runs")
    assert run("low", "--out", "new") == 0
    # A new folder buys its own held-out pairs, and nothing else.
    assert len(server.requests) == sum(row["phase"] == "holdout" for row in answers_of("new")) > 0


def test_the_papers_experiments_go_on_in_their_folder(server, monkeypatch):
    monkeypatch.setattr("sweeps.report.write_paper_report", lambda *_, **__: None)
    before, sweep = result_of("paper"), run_files("paper/runs/pens-paper")
    own = {name: content for name, content in run_files("paper").items() if not name.startswith("runs/")}
    assert run("paper") == run("paper") == 0
    after = result_of("paper")
    assert after["complete"] and server.answered < before["spent"]["calls"] / 2
    assert after["spent"]["calls"] == before["spent"]["calls"] + server.answered
    assert contents_of(earlier_run("paper/runs/pens-paper")) == sweep
    assert contents_of(earlier_run("paper")) == own
