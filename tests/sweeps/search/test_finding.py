"""The whole path against a model whose best length is planted."""

import json
import shlex
from collections import Counter

import pytest
from optuna.trial import TrialState

from sweeps.report import write_report
from tests.planted import (
    added_steps,
    answers_of,
    peak_at,
    planted,
    result_of,
    served,
    trials_of,
    write_sheet,
)
from tests.scripted import Scripted

SMALL = ("--search", 20, "--holdout", 24, "--mixes", 0, "--no-references")
TINY = (*SMALL, "--search", 4, "--holdout", 4)


@pytest.mark.real_study
def test_the_command_finds_a_planted_length(stepdial, sheet, out, monkeypatch, no_drawing):
    monkeypatch.setattr("sweeps.report.write_report", write_report)
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--search", 100, "--holdout", 60)
    assert ran.status == 0, ran.err
    result = result_of(out)
    assert (result["format"], result["best"]["steps"], result["verdict"]) == (1, 3, "better")
    assert 0 < result["holdout"]["interval"][0] < result["holdout"]["gain"] < result["holdout"]["interval"][1]
    assert [row["steps"] for row in result["curve"]] == list(range(-2, 9))
    assert [row["steps_written"] for row in result["curve"]] == list(range(2, 13))
    roles = Counter(row["role"] for row in result["prompts"])
    assert (roles["length"], roles["reference"], result["best_steps"]) == (11, 3, 3)
    assert {"answer-only demos", "notes", "2 demos"} <= {row["name"] for row in result["prompts"]}
    greedy = [json.dumps(body) for body in server.requests if not body["temperature"]]
    assert (result["spent"]["calls"], len(greedy)) == (server.answered, len(set(greedy)))
    assert result["spent"]["cost"] is None

    answers = answers_of(out)
    searched, held_out = ({row["question"] for row in answers if row["phase"] == p} for p in ("search", "holdout"))
    shown = {turn["content"] for turn in json.loads((out / "prompt/messages.json").read_text())["messages"]}
    assert len(held_out) == 60
    assert not searched & held_out
    assert not shown & (searched | held_out)
    assert sum(row["phase"] == "search" for row in answers) <= 0.2 * roles.total() * 100

    trials = trials_of(out)
    assert (len(trials), sum("batch" in trial.user_attrs for trial in trials)) == (roles.total(), 6)
    assert trials[result["best"]["trial"]].state == TrialState.COMPLETE
    assert {trial.state for trial in trials} == {TrialState.COMPLETE, TrialState.PRUNED}
    for row in result["prompts"]:
        trial = trials[row["trial"]]
        objectives = [row["accuracy"], pytest.approx(row["serving_cost"])]
        assert trial.values == (objectives if trial.state == TrialState.COMPLETE else None)
        assert trial.params["steps"] == (row["steps"] or 0)
        assert [trial.user_attrs[key] for key in ("name", "questions")] == [row["name"], row["n"]]
        own = [a["reply_tokens"] for a in answers if (a["prompt"], a["phase"]) == (row["name"], "search")]
        assert trial.user_attrs["reply_tokens"] == row["reply_tokens"] == pytest.approx(sum(own) / len(own), abs=1e-6)

    assert (out / "report.html").is_file()
    assert "Expected" in ran.err
    assert result["summary"] in ran.out
    assert f"stepdial dashboard {out}" in ran.out


def test_exhaustive_asks_every_length_every_question(stepdial, sheet, out):
    with Scripted(planted(peak_at(-1))) as server:
        options = ("--exhaustive", "--steps=-1,2", "--search", 12, "--holdout", 40)
        ran = stepdial("sweep", sheet, *served(server, out), *options)
    assert all(f"\n{name} " in ran.out for name in ("-1 step", "base demos"))
    result = result_of(out)
    assert [(row["steps"], row["n"]) for row in result["curve"]] == [(-1, 12), (0, 12), (2, 12)]
    assert (result["best"]["steps"], result["verdict"]) == (-1, "better")
    assert [trial.state for trial in trials_of(out)] == [TrialState.COMPLETE] * 3
    assert server.answered == 3 * 12 + 2 * 40


def test_a_winner_that_fails_on_held_out_questions_is_called_worse(stepdial, sheet, out):
    with Scripted(None) as server:
        server.respond = planted(lambda steps: float((steps == 2) == (server.answered < 60)))
        stepdial("sweep", sheet, *served(server, out), "--exhaustive", "--steps=2", "--search", 30, "--holdout", 30)
    result = result_of(out)
    assert (result["best"]["steps"], result["verdict"], result["recommendation"]["steps"]) == (2, "worse", 0)


def test_with_no_detectable_gain_the_best_bet_ships_and_is_called_that(stepdial, sheet, out):
    with Scripted(None) as server:
        server.respond = planted(lambda steps: 1.0 if steps == 4 and server.answered < 40 else 0.6)
        ran = stepdial(
            "sweep", sheet, *served(server, out), "--exhaustive", "--steps=4", "--search", 20, "--holdout", 20
        )
    result = result_of(out)
    assert (result["best"]["steps"], result["verdict"]) == (4, "no_detectable_gain")
    assert (result["recommendation"]["steps"], result["recommendation"]["basis"]) == (4, "best_bet")
    assert result["recommendation"]["cheapest_within_tolerance"] is None
    assert (result["best_bet"]["name"], result["best_bet"]["n"]) == ("+4", 40)
    assert "It is the best bet, and no gain is shown" in ran.out
    assert json.loads((out / "prompt/about.json").read_text())["recipe"]["steps"] == 4


@pytest.mark.parametrize(("lost", "tolerance", "basis"), [(0, 20, "proven"), (0, 2, "best_bet"), (4, 20, "best_bet")])
def test_a_compressed_winner_is_proven_only_if_it_is_shown_to_hold(stepdial, sheet, out, lost, tolerance, basis):
    held_out = []

    def respond(body):
        compressed = added_steps(body) == -2
        if server.answered < 20:
            return planted(lambda steps: float(compressed))(body)
        held_out.append(compressed)
        return planted(lambda steps: float(not compressed or sum(held_out) > lost))(body)

    with Scripted(respond) as server:
        sizes = ("--exhaustive", "--search", 10, "--holdout", 20, "--concurrency", 1)
        stepdial("sweep", sheet, *served(server, out), "--steps=-2", "--tolerance", tolerance, *sizes)
    result = result_of(out)
    assert (result["best"]["steps"], result["verdict"]) == (
        -2,
        "cheaper" if basis == "proven" else "no_detectable_gain",
    )
    assert (result["recommendation"]["steps"], result["recommendation"]["basis"]) == (-2, basis)
    assert result["saving"]["proven"] == (basis == "proven")


def test_a_reference_that_is_as_good_and_cheaper_is_recommended(stepdial, sheet, out):
    with Scripted(planted(lambda steps: 1.0)) as server:
        ran = stepdial(
            "sweep", sheet, *served(server, out), "--steps=2", "--search", 10, "--holdout", 50, "--tolerance", 15
        )
    recommendation = result_of(out)["recommendation"]
    assert recommendation["steps"] is None
    assert recommendation["cheapest_within_tolerance"] == recommendation["name"]
    assert "at the ceiling" in ran.out


def test_a_reference_that_is_more_accurate_is_recommended_but_is_not_the_best_length(stepdial, sheet, out):
    with Scripted(planted(lambda steps: 1.0 if steps is None else 0.4)) as server:
        stepdial("sweep", sheet, *served(server, out), "--steps=2", "--search", 10, "--holdout", 30)
    result = result_of(out)
    assert result["best"]["steps"] in (0, 2)
    assert result["recommendation"]["steps"] is None


def test_lengths_that_give_the_same_prompt_are_measured_once(stepdial, sheet, out):
    with Scripted(planted(peak_at(0))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--steps=-5..0", *TINY)
    assert [(row["steps"], row["steps_reached"]) for row in result_of(out)["curve"]] == [(n, n) for n in range(-3, 1)]
    assert "Length -5 is left out: it gives the same prompt as -3 steps" in ran.err


def test_repeats_are_separate_samples_and_the_question_is_the_unit(stepdial, sheet, out):
    with Scripted(planted(peak_at(2))) as server:
        options = ("--exhaustive", "--steps=2", "--search", 10, "--holdout", 12, "--repeats", 3)
        stepdial("sweep", sheet, *served(server, out), *options)
    result = result_of(out)
    assert server.answered == 3 * 2 * (10 + 12)
    assert (result["holdout"]["n"], result["curve"][0]["n"], result["curve"][0]["replies"]) == (12, 10, 30)
    assert {body["temperature"] for body in server.requests} == {0.7}


def test_reasoning_effort_is_one_more_axis(stepdial, sheet, out):
    def respond(body):
        return planted(lambda steps: 0.98 if (steps, body["reasoning_effort"]) == (2, "high") else 0.3)(body)

    with Scripted(respond) as server:
        sizes = (*SMALL, "--search", 40)
        stepdial("sweep", sheet, *served(server, out), "--steps=2", "--reasoning-effort", "low,high", *sizes)
    result = result_of(out)
    assert (result["best"]["steps"], result["best"]["reasoning_effort"], result["verdict"]) == (2, "high", "better")
    assert [(row["steps"], row["reasoning_effort"]) for row in result["curve"]] == [(0, "low"), (2, "low")]
    assert json.loads((out / "prompt/messages.json").read_text())["reasoning_effort"] == "high"


def test_length_gets_no_credit_for_what_effort_did(stepdial, sheet, out):
    def respond(body):
        searching, high = server.answered < 80, body["reasoning_effort"] == "high"
        return planted(lambda steps: float(high and (steps == 2 or not searching)))(body)

    with Scripted(respond) as server:
        sizes = ("--exhaustive", "--search", 20, "--holdout", 30)
        ran = stepdial("sweep", sheet, *served(server, out), "--steps=2", "--reasoning-effort", "low,high", *sizes)
    result = result_of(out)
    assert (result["best"]["name"], result["verdict"]) == ("+2 thinking=high", "better")
    assert result["holdout"]["name"] == "0 thinking=high"
    assert result["recommendation"]["reasoning_effort"] == "high"
    assert "Its length is not shown to add anything to its thinking." in ran.out
    assert "+2 steps (thinking=high) scored +0.0 points" in " ".join(result["recommendation"]["sentences"])


def test_when_the_base_demos_win_the_runner_up_is_tested(stepdial, sheet, out):
    with Scripted(planted(lambda steps: float(steps == 0))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--steps=2", *SMALL)
    result = result_of(out)
    assert (result["best"]["steps"], result["verdict"], result["holdout"]["gain"]) == (0, "no_detectable_gain", 0)
    assert (result["holdout"]["runner_up"]["name"], result["holdout"]["runner_up"]["gain"]) == ("+2", -1)
    assert "the runner-up, +2 steps, scored -100.0 points" in ran.out
    assert f"differed on {result['holdout']['n']} of them" in result["holdout"]["power"]


def test_a_length_that_is_not_reached_is_flagged(stepdial, sheet, out):
    with Scripted(planted(peak_at(0))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--steps=-5", *TINY)
    assert "-5 has -3.0" in ran.out


def test_a_base_model_gets_the_papers_text(stepdial, sheet, out):
    with Scripted(planted(peak_at(2))) as server:
        stepdial("sweep", sheet, *served(server, out), "--api", "completions", "--steps=2", *SMALL)
    assert set(server.paths) == {"/v1/completions"}
    assert all(body["prompt"].startswith("Q: A shop") and body["prompt"].endswith("?\nA:") for body in server.requests)
    assert result_of(out)["best"]["steps"] == 2


def test_only_drafts_that_reach_the_gold_answer_become_demos(stepdial, tmp_path, out):
    sheet = write_sheet(tmp_path / "labels.csv", columns=("question", "answer"))
    model = planted(lambda steps: 0.5)

    def respond(body):
        reply = model(body)
        return reply if added_steps(body) is not None else f"Add the red and the blue.\nThen add the green.\n{reply}"

    with Scripted(respond) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--steps=1", *TINY)
        drafts = [body for body in server.requests if added_steps(body) is None]
    assert ran.status == 0, ran.err
    drafted = {body["messages"][-1]["content"].partition("\n")[0]: respond(body) for body in drafts}
    demos = json.loads((out / "prompts.jsonl").read_text().splitlines()[0])["demos"]
    assert len(drafts) > len(demos) == 8
    assert all(drafted[demo["question"]].endswith(f"The answer is {demo['answer']}.") for demo in demos)
    assert not drafted.keys() & {row["question"] for row in answers_of(out)}


def test_a_sheets_labels_are_listed_and_recognised_inside_a_sentence(stepdial, tmp_path, out):
    def size_of(question):
        return "large order" if "5 green" in question else "small order"

    sheet = write_sheet(
        tmp_path / "orders.csv", 100, ("question", "answer"), lambda row: row | {"answer": size_of(row["question"])}
    )

    def respond(body):
        return f"Look at the green pens.\nThe answer is clearly a {size_of(body['messages'][-1]['content'])}."

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), "--steps=1", "--exhaustive", "--search", 10, "--holdout", 10)
        asked = stepdial("ask", out, "A shop has 5 green pens.")
    assert "The possible answers are: large order; small order." in server.requests[-1]["messages"][0]["content"]
    assert {row["outcome"] for row in answers_of(out)} == {"right"}
    assert asked.out.rstrip().endswith("large order")


def test_a_model_that_cannot_draft_is_told_so(stepdial, tmp_path, out, monkeypatch):
    monkeypatch.setattr("sweeps.cli.progress.SECONDS_BETWEEN_LINES", 0)
    sheet = write_sheet(tmp_path / "labels.csv", columns=("question", "answer"))
    with Scripted(lambda body: "I add them up. The answer is 1.") as server:
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL)
    assert (ran.status, server.answered) == (1, 24)
    assert "0 of 24 drafts" in ran.err
    assert "8 questions tried as demos" in ran.err and "24 questions tried as demos" in ran.err


def test_demos_counts_the_drafts_as_they_come(stepdial, tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.cli.progress.SECONDS_BETWEEN_LINES", 0)
    sheet = write_sheet(tmp_path / "labels.csv", columns=("question", "answer"))
    with Scripted(lambda body: "I add them up. The answer is 1.") as server:
        ran = stepdial("demos", sheet, "--json", "--model", "planted", "--base-url", server.url)
    assert (ran.out, "8 questions tried as demos" in ran.err) == ("", True)


def test_changing_the_reader_regrades_with_no_new_calls(stepdial, sheet, out):
    model = planted(peak_at(3))

    def respond(body):
        """The paper's rule takes the 1 for the answer."""
        return model(body).replace("answer is ", "answer is 1 * x = " if added_steps(body) == 3 else "answer is ")

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), "--steps=-1,3", *SMALL)
        before, calls = result_of(out), server.answered
        ran = stepdial("sweep", sheet, *served(server, out), "--steps=-1,3", *SMALL, "--reader", "paper")
    assert server.answered == calls
    assert (before["verdict"], result_of(out)["verdict"]) == ("better", "worse")
    assert "Re-graded" in ran.err


def test_an_extended_run_reuses_its_replies_and_owns_up_to_the_second_look(stepdial, sheet, out):
    options = ("--steps=3", "--search", 12, "--mixes", 0, "--no-references")
    with Scripted(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, out), *options, "--holdout", 20)
        first, calls = result_of(out), server.answered
        stepdial("sweep", sheet, *served(server, out), *options, "--holdout", 20)
        assert (result_of(out), server.answered) == (first, calls)
        ran = stepdial("sweep", sheet, *served(server, out), *options, "--holdout", 50)
    assert server.answered == calls + 2 * 30
    assert (first["holdout"]["confidence"], result_of(out)["holdout"]["look"]) == (0.95, 2)
    assert result_of(out)["holdout"]["confidence"] > 0.95
    assert "looked at held-out questions before" in ran.out
    assert len(trials_of(out)) == 2


@pytest.mark.parametrize(
    ("goal", "first", "second"),
    [("cheapest", "within 4.1 points", "within 6.0 points"), ("accuracy", "a gain of 7 points", "a gain of 8 points")],
)
def test_the_plan_of_an_extended_run_has_the_power_of_a_second_look(stepdial, tmp_path, out, goal, first, second):
    sheet = write_sheet(tmp_path / "many.csv", 500)
    with Scripted(planted(peak_at(3))) as server:
        sweep = ("sweep", sheet, *served(server, out), "--steps=3", *SMALL)
        before = stepdial(*sweep, "--goal", goal, "--holdout", 400, "--dry-run")
        stepdial(*sweep)
        after = stepdial(*sweep, "--goal", goal, "--holdout", 400, "--dry-run")
    assert first in before.out and "stricter" not in before.out
    assert second in after.out and "a new test is stricter" in after.out


def test_the_larger_run_that_is_printed_works(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial(
            "sweep", sheet, *served(server, out), "--steps=-1,3", "--search", 20, "--holdout", 10, "--no-references"
        )
        larger = shlex.split(ran.out.rpartition("Larger run")[2])
        assert stepdial(*larger[1:]).status == 0
    assert result_of(out)["holdout"]["n"] == 40
    assert [row["steps"] for row in result_of(out)["prompts"]] == [-1, 0, 3]


@pytest.mark.parametrize(
    ("spoil", "flags", "warning"),
    [
        (lambda reply: "word " * 99, ("--max-tokens", 90), "were truncated"),
        (lambda reply: "I cannot say.", (), "were unreadable"),
    ],
)
def test_lost_replies_that_explain_a_gap_are_flagged(stepdial, sheet, out, spoil, flags, warning):
    model = planted(lambda steps: 0.8)
    with Scripted(lambda body: spoil(model(body)) if added_steps(body) == 4 else model(body)) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--steps=4", *SMALL, *flags)
    assert f"100% of the replies to +4 steps {warning}, against 0% for the base demos" in ran.out
    assert ("Unless they repeat themselves, raise --max-tokens" in ran.out) == bool(flags)


def test_a_model_at_chance_is_flagged_and_a_good_one_is_not(stepdial, sheet, tmp_path):
    for chance, flagged in ((0.0, True), (0.6, False)):
        with Scripted(planted(lambda steps, chance=chance: chance)) as server:
            ran = stepdial("sweep", sheet, *served(server, tmp_path / str(chance)), "--steps=2", *SMALL)
        assert ("Warning" in ran.out, "above chance" in ran.out) == (flagged, flagged)


def test_only_a_test_with_a_rival_is_a_look_and_a_fresh_one_is_another(stepdial, sheet, out):
    looks = []
    with Scripted(planted(peak_at(2))) as server:
        for options in (["--steps=0"], ["--steps=2"], ["--steps=2", "--fresh"]):
            stepdial("sweep", sheet, *served(server, out), *TINY, *options)
            looks.append(result_of(out)["holdout"]["look"])
    assert looks == [1, 1, 2]
