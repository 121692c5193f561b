"""Servers that answer with another model than the one named, or that will not take a setting."""

import json

import pytest

from tests.loopback import Raw
from tests.planted import planted, result_of, served
from tests.scripted import Scripted
from tests.stepdial.models.asking import completion, error

SMALL = ("--steps=0", "--no-references", "--search", 8, "--holdout", 30)
answer = planted(lambda steps: 1.0)


def two_models(server, out):
    models = ("--model", "large", "--price", "10,40", "--model", "small", "--price", "2,8", "--base-url", server.url)
    return (*models, "--writer", "template", "--out", out, "--goal", "cheapest", "--tolerance", 20, *SMALL)


def answering_as(name):
    return lambda body: completion({"content": answer(body)}, model=name.format(body["model"]))


@pytest.mark.parametrize("loaded", ["small", "/models/Large.gguf", "other.gguf"])
def test_a_model_that_never_ran_does_not_ship_until_the_server_runs_it(stepdial, sheet, out, loaded):
    with Scripted(answering_as(loaded)) as server:
        for _ in range(2):
            ran = stepdial("sweep", sheet, *two_models(server, out))
            assert ran.status and "cannot be compared" in " ".join(ran.err.split())
            assert result_of(out)["recommendation"]["dials"] == {"model": "large"}
        server.respond = answering_as("deployment-of-{}-v2")
        stepdial("sweep", sheet, *two_models(server, out), "--fresh")
    assert result_of(out)["recommendation"]["dials"] == {"model": "small"}


def test_one_model_may_answer_under_any_name_but_its_replies_are_not_passed_off_later(stepdial, sheet, out, tmp_path):
    with Scripted(answering_as("other.gguf")) as server:
        for name in ("large", "small"):
            alone = ("--model", name, "--base-url", server.url, "--writer", "template", "--out", tmp_path / name)
            assert not stepdial("sweep", sheet, *alone, *SMALL).status
        asked, ran = len(server.requests), stepdial("sweep", sheet, *two_models(server, out))
    assert ran.status and "--fresh" in ran.err and len(server.requests) == asked


def test_the_papers_experiments_credit_no_model_that_never_ran(stepdial, sheet, out):
    with Scripted(answering_as("other.gguf")) as server:
        models = ("--model", "large", "--model", "small", "--base-url", server.url, "--writer", "template")
        ran = stepdial("paper", "sizes", sheet, *models, "--out", out, "--steps=0,1", "--search", 2, "--holdout", 2)
    assert ran.status and "cannot be compared" in " ".join(ran.err.split())


def gemini(body):
    level = body["generationConfig"]["thinkingConfig"]
    if level in ({"thinkingBudget": 0}, {"thinkingLevel": "minimal"}):
        said = "Budget 0 is invalid." if "thinkingBudget" in level else "Thinking level MINIMAL is not supported."
        return error(400, said)
    if "The answer is" not in json.dumps(body["contents"]):
        return Raw({"candidates": [{"content": {"parts": [{"text": "We read the question with care."}]}}]})
    is_high = level.get("thinkingBudget", 0) > 9000 or level.get("thinkingLevel") == "high"
    text = planted(lambda steps: 1.0 if is_high else 0.2)({"prompt": json.dumps(body["contents"])})
    usage = {"promptTokenCount": 99, "candidatesTokenCount": 9, "thoughtsTokenCount": 900 if is_high else 90}
    return Raw(
        {"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}], "usageMetadata": usage}
    )


def claude(body):
    if body["thinking"]["type"] == "disabled":
        return error(400, '"thinking.type.disabled" is not supported for this model.')
    is_high = body["output_config"]["effort"] == "high"
    text = planted(lambda steps: 1.0 if is_high else 0.2)({"prompt": json.dumps(body["messages"])})
    usage = {"input_tokens": 99, "output_tokens": 900 if is_high else 90}
    return Raw({"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage})


@pytest.mark.parametrize(
    ("model", "respond", "flags"),
    [
        (
            "gemini/gemini-2.5-pro",
            gemini,
            ("--thinking", "none,low,high", "--styles", "notes", "--writer", "gemini/gemini-2.5-pro"),
        ),
        ("gemini/gemini-3.8-flash", gemini, ("--thinking", "low,none,minimal,high")),
        ("anthropic/claude-fable-5", claude, ("--thinking", "none,low,high", "--styles", "own")),
    ],
)
def test_thinking_that_a_model_rejects_is_ruled_out(stepdial, sheet, out, monkeypatch, model, respond, flags):
    with Scripted(respond) as server:
        provider = model.partition("/")[0].upper()
        monkeypatch.setenv(f"{provider}_API_KEY", "test")
        monkeypatch.setenv(f"{provider}_API_BASE", server.url)
        arguments = ("sweep", sheet, "--model", model, "--writer", "template", "--out", out, *SMALL, *flags)
        assert not stepdial(*arguments).status
        asked, result = len(server.requests), result_of(out)
        assert (result["verdict"], result["baseline"]) == ("better", "0 thinking=low")
        assert result["recommendation"]["dials"]["thinking"] == "high"
        assert {row["dials"]["thinking"] for row in result["prompts"] if row["ruled_out"]} - {"minimal"} == {"none"}
        assert any('does not take the thinking setting "none"' in warning for warning in result["warnings"])
        stepdial(*arguments)
        assert (len(server.requests), result_of(out)["prompts"]) == (asked, result["prompts"])


def test_a_model_that_takes_no_setting_stops_the_run(stepdial, sheet, out):
    with Scripted(lambda body: error(400, "This model does not support thinking")) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL, "--thinking", "low,high")
    assert ran.status and "does not support thinking" in " ".join(ran.err.split())


def test_a_temperature_that_a_model_is_known_not_to_take_is_reported(stepdial, sheet, out):
    with Scripted(answer) as server:
        model = ("--model", "o3", "--base-url", server.url, "--writer", "template", "--out", out)
        stepdial("sweep", sheet, *model, *SMALL, "--temperature", 0)
    assert "o3 does not accept temperature, so it was not sent." in result_of(out)["warnings"]
