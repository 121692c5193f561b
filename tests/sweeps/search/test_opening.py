"""Where a sweep of the whole range starts from: the model's own demos, the baseline and the effort."""

import json
import random
import re

import pytest

from tests.loopback import Fault, prompt_text
from tests.planted import answers_of, demo_replies, planted, result_of, served, write_sheet
from tests.scripted import Scripted

pytestmark = pytest.mark.usefixtures("no_report")
FEW = ("--styles", "none", "--shots", "none", "--hints", "none", "--mixes", 0)
OWN = "In my own words"


def model(base=0.4, own=0.4, step_by_step=0.6, peak=0.0):
    """It writes 3 to 5 lines unless it is shown demos. Two steps added to its own demos add `peak`."""

    def respond(body):
        text, demos = prompt_text(body), demo_replies(body)
        total, luck = (
            sum(map(int, re.findall(r"(\d+) \w+ pens", text.rpartition("A shop has")[2])[:3])),
            random.Random(text),
        )
        chance = step_by_step if "step by step" in text and not demos else 0.1
        if demos and "\n" in demos[0]:
            added = sum(OWN not in line for line in demos[0].splitlines()) - 1
            chance = own + peak * (added == 2) if OWN in demos[0] else base
        lines = [f"{OWN}, **part {n}** is {total} - {n} = {total - n}." for n in range(luck.choice([3, 4, 5]))]
        return "\n".join([*lines, f"The answer is {total + (luck.random() > chance)}."])

    return respond


def test_steps_are_added_to_the_models_own_demos_if_those_lead(stepdial, sheet, out):
    with Scripted(model(base=0.2, own=0.6, peak=0.4)) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *FEW, "--search", 150, "--holdout", 40)
    result = result_of(out)
    shipped, optimum = result["recommendation"], result["optimum"]
    assert (shipped["steps"], shipped["basis"], result["baseline"]) == (2, "proven", "zero-shot CoT")
    assert {row["dials"]["own_demos"] for row in result["curve"]} == {shipped["dials"]["own_demos"]}
    assert [row["steps_reached"] for row in result["curve"] if row["steps"] >= 0] == list(range(9))
    assert optimum["steps_low"] <= optimum["steps"] == 2 <= optimum["steps_high"]
    assert optimum["sentence"] in " ".join(ran.out.split())
    assert "short self-written demos; " in ran.err and "own shortest" not in ran.err + ran.out
    prompts = [json.loads(line) for line in (out / "prompts.jsonl").read_text().splitlines()]
    shown = {demo["question"] for prompt in prompts for demo in prompt["demos"]}
    assert len(shown) == 8 + 12
    assert not shown & {row["question"] for row in answers_of(out)}


@pytest.mark.parametrize(
    ("options", "step_by_step", "baseline"),
    [
        (("--goal", "cheapest"), 1.0, "zero-shot CoT"),
        ((), 0.2, "0"),
        (("--steps=0,2",), 1.0, "0"),
    ],
)
def test_the_baseline_is_the_better_prompt_that_needs_no_tool(stepdial, sheet, out, options, step_by_step, baseline):
    with Scripted(model(base=0.6, step_by_step=step_by_step)) as server:
        sizes = ("--own-demos", "none", "--search", 16, "--holdout", 10)
        stepdial("sweep", sheet, *served(server, out), *FEW, *sizes, *options)
    result = result_of(out)
    assert result["saving"]["against"] == baseline
    assert {"zero-shot CoT", "think more steps"} <= {row["name"] for row in result["prompts"] if row["n"]}


def test_the_lengths_are_raced_at_the_effort_that_leads_and_the_least_change_ships(stepdial, sheet, out):
    def respond(body):
        effort = body["reasoning_effort"]
        thinking = "So it goes. " * {"minimal": 0, "low": 500, "high": 2500}[effort]
        right = 0.2 if effort == "minimal" else 1.0
        return thinking + model(base=right, step_by_step=0.2)(body)

    with Scripted(respond) as server:
        sizes = ("--own-demos", "none", "--search", 30, "--holdout", 40, "--tolerance", 15, "--goal", "cheapest")
        stepdial("sweep", sheet, *served(server, out), *FEW, *sizes, "--thinking", "minimal,low,high")
    result = result_of(out)
    assert {row["reasoning_effort"] for row in result["prompts"] if row["steps"]} == {"low"}
    assert result["recommendation"]["name"] == "0 thinking=low"


def test_on_a_small_sheet_every_length_answers_every_row(stepdial, tmp_path, out):
    with Scripted(model()) as server:
        stepdial("sweep", write_sheet(tmp_path / "few.csv", 40), *served(server, out), "--steps=0..4", "--mixes", 0)
    assert {row["n"] + row["holdout"]["n"] for row in result_of(out)["curve"]} == {36}


def test_a_hundred_calls_go_to_choosing_among_a_few_prompts(stepdial, sheet, out):
    with Scripted(model(step_by_step=1.0)) as server:
        stepdial("sweep", sheet, *served(server, out), "--max-calls", 100)
    result = result_of(out)
    assert 4 <= len(result["prompts"]) <= 6
    assert sum(row["phase"] == "holdout" for row in answers_of(out)) <= 33
    assert "zero-shot CoT" in {row["name"] for row in result["prompts"]}
    assert not any(
        message["role"] == "assistant" for message in json.loads((out / "prompt/messages.json").read_text())["messages"]
    )


def test_a_question_whose_own_reply_keeps_failing_is_given_up_for_the_run(stepdial, sheet, out, monkeypatch):
    monkeypatch.setattr("stepdial.models.retry.back_off", lambda *_: 0.001)
    failing, arguments = [], (*FEW, "--steps=0", "--own-demos", "shortest", "--search", 6, "--holdout", 4)

    def respond(body):
        failing[:] = failing or [prompt_text(body)]
        if prompt_text(body) == failing[0]:
            raise Fault("server_error")
        return model(step_by_step=1.0)(body)

    with Scripted(respond) as server:
        assert stepdial("sweep", sheet, *served(server, out), *arguments, "--concurrency", 1).status == 0
        assert "own shortest demos" in {row["name"] for row in result_of(out)["prompts"]}
        server.requests.clear()
        stepdial("sweep", sheet, *served(server, out), *arguments)
    assert not server.requests


def test_the_range_takes_in_the_lengths_that_a_cap_left_out(stepdial, sheet, out):
    with Scripted(planted(lambda steps: 1.0 if steps == 4 else 0.2)) as server:
        stepdial("sweep", sheet, *served(server, out), "--max-calls", 120)
    optimum = result_of(out)["optimum"]
    assert (optimum["lengths"], optimum["steps"]) == (["0", "+4"], 4)
    assert (optimum["steps_low"], optimum["steps_high"]) == (1, 8)
    assert "Only 0 and +4 were measured" in optimum["sentence"]
