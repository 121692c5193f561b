"""The short end of the range, and the goal of the least cost, against a server with a planted edge."""

import json
import re

import pytest

from tests.loopback import prompt_text
from tests.planted import answers_of, demo_replies, problem, result_of, served, trials_of, write_sheet
from tests.scripted import Scripted

PRICED = ("--goal", "cheapest", "--price", "1,4", "--no-references")
STYLES = ("--steps=0", "--styles", "notes,answer", "--search", 24)


def with_an_edge(is_right):
    """It writes as much as its first demo does. `is_right(reasoning, red pens)` says when it gets the sum."""

    def respond(body):
        red, *others = map(int, re.findall(r"(\d+) \w+ pens", body["messages"][-1]["content"])[:3])
        reasoning = [*demo_replies(body), "I add the three counts of pens with great care. " * 5][0].partition(
            "The answer is"
        )[0]
        return f"{reasoning}The answer is {red + sum(others) + (not is_right(reasoning, red))}."

    return respond


def test_the_cheapest_prompt_that_holds_is_shipped_with_its_saving(stepdial, sheet, out):
    with Scripted(with_an_edge(lambda reasoning, red: reasoning and red % 5)) as server:
        flags = (*PRICED, *STYLES, "--holdout", 96, "--tolerance", 5)
        ran = stepdial("sweep", sheet, *served(server, out), *flags)
        result, calls = result_of(out), server.answered
        stepdial("sweep", sheet, *served(server, out), *flags)
    assert (result_of(out), server.answered) == (result, calls)
    saving = result["saving"]
    assert (result["recommendation"]["name"], result["best"]["steps"], saving["proven"]) == ("notes", 0, True)
    assert saving["gain"] == 0 and -0.05 <= saving["interval"][0] < 0
    held_out = {row["name"]: row["holdout"] for row in result["prompts"]}
    assert held_out["answer-only demos"] is None
    assert saving["reply_tokens"] == pytest.approx(
        1 - held_out["notes"]["reply_tokens"] / held_out["0"]["reply_tokens"], abs=0.01
    )
    billed = [held_out[name]["cost_per_1000"] for name in ("notes", "0")]
    assert saving["cost"] == pytest.approx(1 - billed[0] / billed[1], abs=1e-4)
    assert result["summary"].startswith('Ship the "notes" prompt: accuracy')
    assert result["summary"] in ran.out
    shipped = json.loads((out / "prompt/messages.json").read_text())
    assert any(body["messages"][:-1] == shipped["messages"][:-1] for body in server.requests)


def test_an_unproven_saving_is_named_with_what_would_settle_it(stepdial, sheet, out):
    with Scripted(with_an_edge(lambda reasoning, red: reasoning and red % 5)) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *PRICED, *STYLES, "--holdout", 20)
    result = result_of(out)
    likeliest = result["likeliest_saving"]
    assert (result["recommendation"]["name"], result["saving"]["proven"], result["saving"]["cost"]) == ("0", False, 0)
    assert (likeliest["name"], likeliest["interval"][0] < -0.02) == ("notes", True)
    both = likeliest["before"]["cost"] + likeliest["after"]["cost"]
    assert likeliest["more_dollars"] == pytest.approx(likeliest["more_questions"] * both, rel=1e-3)
    assert len(str(likeliest["more_questions"]).rstrip("0")) <= 2
    assert f"About {likeliest['more_questions']:,} more held-out questions, for about $" in ran.out


@pytest.mark.parametrize(("tolerance", "is_offered"), [(5, True), (0.1, False)])
def test_a_larger_run_is_offered_if_the_sheet_could_settle_the_saving(stepdial, sheet, out, tolerance, is_offered):
    with Scripted(with_an_edge(lambda reasoning, red: reasoning and red % 5)) as server:
        flags = (*PRICED, *STYLES, "--holdout", 20, "--tolerance", tolerance)
        ran = stepdial("sweep", sheet, *served(server, out), *flags)
    assert "would settle the saving" in ran.out
    assert ("Larger run  stepdial sweep" if is_offered else "Larger run  Too few unused questions") in ran.out


def test_no_larger_run_is_offered_for_a_saving_that_failed_its_test(stepdial, sheet, out):
    def is_right(reasoning, red):
        return reasoning or server.answered < 2 * 24

    with Scripted(with_an_edge(is_right)) as server:
        flags = ("--steps=0", "--styles", "answer", "--search", 24, "--exhaustive", "--holdout", 48)
        ran = stepdial("sweep", sheet, *served(server, out), *PRICED, *flags)
    assert "More questions are unlikely to prove" in ran.out
    assert "Larger run" not in ran.out


def test_a_proven_saving_does_not_ask_for_more_questions_than_the_sheet_has(stepdial, tmp_path, out):
    sheet = write_sheet(tmp_path / "pens.csv", 80)
    with Scripted(with_an_edge(lambda reasoning, red: True)) as server:
        flags = ("--steps=0", "--styles", "answer", "--search", 24, "--holdout", 48, "--tolerance", 10)
        ran = stepdial("sweep", sheet, *served(server, out), *PRICED, *flags)
    assert result_of(out)["saving"]["proven"]
    assert "Larger run" not in ran.out


def test_a_floor_takes_the_place_of_the_baseline(stepdial, sheet, out):
    with Scripted(with_an_edge(lambda reasoning, red: reasoning or red % 5)) as server:
        stepdial("sweep", sheet, *served(server, out), *PRICED, *STYLES, "--holdout", 48, "--min-accuracy", 50)
    result = result_of(out)
    assert (result["recommendation"]["name"], result["saving"]["gain"] < -0.05) == ("answer-only demos", True)
    assert "at least 50% accurate" in result["summary"]


def test_the_baseline_of_cheapest_thinks_the_most(stepdial, sheet, out):
    def respond(body):
        thinking = "Hm. " * {"low": 1, "high": 200}[body["reasoning_effort"]]
        return thinking + with_an_edge(lambda reasoning, red: True)(body)

    with Scripted(respond) as server:
        flags = ("--steps=0", "--reasoning-effort", "low,high", "--search", 10, "--holdout", 48, "--tolerance", 10)
        stepdial("sweep", sheet, *served(server, out), *PRICED, *flags)
    saving = result_of(out)["saving"]
    assert (saving["name"], saving["against"], saving["proven"]) == ("0 thinking=low", "0 thinking=high", True)


def test_each_dial_changes_only_its_own_part_of_the_request(stepdial, sheet, out):
    with Scripted(with_an_edge(lambda reasoning, red: True)) as server:
        dials = ("--styles", "own", "--shots", "0,2,8", "--hints", "25")
        ran = stepdial(
            "sweep", sheet, *served(server, out), "--steps=0", *dials, "--exhaustive", "--search", 2, "--holdout", 2
        )
    saved = {row["name"]: row["request"] for row in map(json.loads, (out / "prompts.jsonl").read_text().splitlines())}
    assert list(saved) == ["0", "own", "no demos", "2 demos", "no demos, 25-word hint", "25-word hint"]
    base = saved["0"]["messages"]
    assert saved["2 demos"]["messages"] == [*base[:5], base[-1]]
    assert saved["25-word hint"]["messages"][1:] == base[1:]
    assert "at most 25 words" in prompt_text(saved["no demos, 25-word hint"])
    assert all(reply.startswith("I add the three counts") for reply in demo_replies(saved["own"]))
    assert sum(body["temperature"] > 0 for body in server.requests) == 8 * 4
    assert 'The "8 demos" prompt is left out' in ran.err
    assert {"steps": 0, "style": None, "shots": 2, "hint": None} in [trial.params for trial in trials_of(out)]


@pytest.mark.parametrize("flags", [(), ("--goal", "cheapest"), ("--reasoning-effort", "none,low,medium,high")])
def test_a_default_hosted_sweep_covers_the_range_in_under_3000_calls(stepdial, tmp_path, flags):
    sheet = write_sheet(tmp_path / "many.csv", 1200)
    ran = stepdial("sweep", sheet, "--model", "openai/gpt-5-mini", "--max-cost", 999, "--dry-run", *flags)
    assert all(part in ran.out for part in ("+6", "answer-only demos", "notes", "2 demos", "no demos, brief hint"))
    assert 2000 < int(re.search(r"about ([\d,]+) calls", ran.out)[1].replace(",", "")) < 3000


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--tolerance", 150), "from 0 to 100"),
        (("--min-accuracy", 80), "--goal cheapest"),
        (("--goal", "cheapest", "--min-accuracy", 0.8), "such as 85"),
        (("--styles", "terse"), "notes"),
        (("--shots", "2,many"), "'many'"),
        (("--hints", "0"), "brief,30"),
    ],
)
def test_a_bad_setting_is_refused_before_any_call(stepdial, sheet, out, flags, message):
    with Scripted(None) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *flags)
    assert (ran.status, message in ran.err, server.requests, out.exists()) == (2, True, [], False)


def test_runs_at_other_efforts_or_goals_get_other_default_folders(stepdial, sheet):
    choices = [(), ("--reasoning-effort", "low"), ("--reasoning-effort", "high"), ("--goal", "cheapest")]
    plans = [stepdial("sweep", sheet, "--model", "openai/gpt-5-mini", "--dry-run", *flags).out for flags in choices]
    assert len({re.search(r"Folder +(.*)", plan)[1] for plan in plans}) == 4


def test_first_replies_that_are_all_wrong_stop_the_sweep_once(stepdial, tmp_path, out):
    sheet = write_sheet(tmp_path / "off.csv", change=lambda row: row | {"answer": row["answer"] + "000"})
    demos = tmp_path / "demos.json"
    demos.write_text(json.dumps([problem(1000 + number) for number in range(2)]))
    with Scripted(with_an_edge(lambda reasoning, red: True)) as server:
        flags = ("--steps=2", "--demos", demos, "--exhaustive", "--search", 60, "--holdout", 10, "--concurrency", 2)
        ran = stepdial("sweep", sheet, *served(server, out), *flags)
        assert (ran.status, result_of(out)["verdict"], server.answered < 50) == (1, "incomplete", True)
        gold = re.search(r"Gold answer: (\d+)", ran.out)[1]
        assert f'read as "{gold.removesuffix("000")}"' in ran.out
        assert stepdial("sweep", sheet, *served(server, out), *flags).status == 0
    assert len(answers_of(out)) == 2 * (60 + 10)


def test_a_folder_remembers_its_spending_under_another_store(stepdial, sheet, out, tmp_path, monkeypatch):
    flags = ("--steps=2", "--exhaustive", "--search", 10, "--holdout", 10, "--max-calls", 50)
    with Scripted(with_an_edge(lambda reasoning, red: True)) as server:
        for home in ("first", "second", "first", "third"):
            monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / home))
            stepdial("sweep", sheet, *served(server, out), *flags)
    assert 40 <= server.answered <= 50
    assert result_of(out)["spent"]["calls"] == server.answered
