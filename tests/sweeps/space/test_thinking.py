"""Thinking as a dial, models that think unasked, and several models in one sweep."""

import json
import random
import re
import runpy

import dspy
import pytest
import yaml

from programs import load
from stepdial.text.thinking import split_thinking
from tests.loopback import Fault, Loopback, Raw, prompt_text
from tests.planted import planted, result_of, served
from tests.scripted import Scripted

SMALL = ("--steps=0", "--no-references", "--search", 16, "--holdout", 30)
TINY = (*SMALL, "--search", 4, "--holdout", 4)


def completion(body, text, thinking, finish="stop", **message):
    usage = {"prompt_tokens": 300, "completion_tokens": thinking + 20}
    usage["completion_tokens_details"] = {"reasoning_tokens": thinking}
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    return Raw({"model": body["model"], "choices": [choice], "usage": usage})


def answer(body, chance=1.0):
    return planted(lambda steps: chance)(body)


def keeps_budgets(body):
    thinking = body.get("thinking_token_budget", 0)
    return completion(body, answer(body, 0.95 if thinking >= 256 else 0.2), thinking)


def test_a_budget_that_gains_is_the_headline_and_ships_as_measured(stepdial, sheet, out):
    with Scripted(keeps_budgets) as server:
        extra = ("--extra-body", '{"top_k": 20, "chat_template_kwargs": {"style": "terse"}}')
        ran = stepdial(
            "sweep", sheet, *served(server, out), *SMALL, "--thinking", "none,64,256", *extra, "--hold-out-all"
        )
        result = result_of(out)
        assert (result["verdict"], result["recommendation"]["dials"]) == ("better", {"thinking": "256"})
        assert (
            "Better: against the base demos (thinking=none), the base demos (thinking=256) scored +"
            in result["summary"]
        )
        assert [row["holdout"]["reasoning_tokens"] for row in result["prompts"]] == [0, 64, 256]
        assert "of those for thinking" in ran.err and re.search(r"tokens +thinking +tokens", ran.out)
        measured = next(body for body in server.requests if body.get("thinking_token_budget") == 256)
        assert measured["chat_template_kwargs"] == {"style": "terse", "enable_thinking": True}

        stepdial("ask", out, "A shop has 1 red pens, 2 blue pens and 3 green pens.")
        assert server.requests[-1] | {"messages": 0} == measured | {"messages": 0}
        assert load(out).predict.config["extra_body"]["thinking_token_budget"] == 256
        assert "There is no place in prompt.txt" in stepdial("export", out).err


@pytest.mark.parametrize(
    ("settings", "thought", "seen"),
    [
        (
            "low,medium,high",
            lambda body: random.Random(prompt_text(body)).randrange(300, 900),
            "no measurable difference",
        ),
        ("none,high", lambda body: 2000 if body["reasoning_effort"] == "high" else 400, '400 tokens a reply at "none"'),
    ],
)
def test_a_dial_that_did_not_turn_gets_no_verdict(stepdial, sheet, out, settings, thought, seen):
    def respond(body):
        return completion(body, answer(body, 0.9 if body["reasoning_effort"] == "high" else 0.1), thought(body))

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), *SMALL, "--thinking", settings)
    result = result_of(out)
    assert any("did not turn" in warning and seen in warning for warning in result["warnings"])
    assert " ".join(result["warnings"]).count("may not take the setting") == 1
    assert result["verdict"] != "better" and result["recommendation"]["dials"]["thinking"] != "high"


def test_the_forecast_follows_the_measured_thinking(stepdial, sheet, out):
    tokens = {"low": 3000, "high": 6000}
    with Scripted(lambda body: completion(body, answer(body, 0.7), tokens[body["reasoning_effort"]])) as server:
        flags = ("--steps=0,1,2", "--search", 60, "--holdout", 60, "--price", "1,4", "--max-cost", 50)
        ran = stepdial("sweep", sheet, *served(server, out), *flags, "--mixes", 0, "--thinking", "low,high")
    first = float(re.search(r"now expected to\s+cost about\s+\$([\d.]+)", ran.err)[1])
    assert first == pytest.approx(result_of(out)["spent"]["cost"], rel=0.25)


def test_four_efforts_beside_the_default_dials_stay_under_3000_calls(stepdial, tmp_path):
    from tests.planted import write_sheet

    sheet = write_sheet(tmp_path / "many.csv", rows=1500)
    for goal in ("accuracy", "cheapest"):
        flags = ("--thinking", "minimal,low,medium,high", "--goal", goal, "--max-cost", 500, "--dry-run")
        plan = stepdial("sweep", sheet, "--model", "openai/gpt-5-mini", *flags).out
        assert int(re.search(r"([\d,]+) calls", plan)[1].replace(",", "")) < 3000


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (("--model", "openai/gpt-5", "--thinking", "256"), "OpenAI has no thinking setting '256'"),
        (("--model", "anthropic/claude-haiku-4-5", "--thinking", "256"), "budgets of 1,024 tokens or more"),
        (("--model", "openai/gpt-5", "--thinking", "lots"), "budgets of tokens such as 256,1024"),
        (("--model", "ollama/x", "--thinking", "512", "--max-tokens", 400), "above the budget of 512"),
        (("--model", "ollama/x", "--extra-body", '{"api_key": "k"}'), "cannot hold 'api_key'"),
        (("--model", "ollama/x", "--extra-body", "[1]"), "is a JSON object"),
        (("--model", "ollama/x", "--model", "ollama/y", "--price", "1,2"), "one price for each"),
        (("--model", "openai/gpt-4o-mini", "--model", "ollama/y"), "price of ollama/y is unknown"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_call(stepdial, sheet, flags, told):
    ran = stepdial("sweep", sheet, *flags, "--dry-run")
    assert ran.status and told in " ".join(ran.err.split())


def test_a_model_that_thinks_unasked_is_given_room_within_its_window(stepdial, sheet, out):
    def respond(body):
        if body["max_tokens"] > 8000:
            raise Fault("too_long")
        if body["max_tokens"] < 2000:
            return completion(body, None, body["max_tokens"], "length", reasoning_content="Let me see")
        return completion(body, answer(body), 2000)

    with Scripted(respond) as server:
        arguments = ("sweep", sheet, *served(server, out), *SMALL, "--concurrency", 2)
        stepdial(*arguments)
        assert sum(body["max_tokens"] == 1024 for body in server.requests) <= 2
        answered, result = server.answered, result_of(out)
        assert result["saving"]["after"]["accuracy"] == 1 and "thinks before it answers" in result["warnings"][-1]
        assert json.loads((out / "prompt/messages.json").read_text())["max_tokens"] == 8000
        stepdial(*arguments)
        assert server.answered == answered


def test_stop_text_inside_thinking_does_not_cut_a_reply(stepdial, sheet, out):
    with Scripted(lambda body: f"<seed:think>It asks\nQ: what?</seed:think>{answer(body)}\nQ: next") as server:
        stepdial("sweep", sheet, *served(server, out), *TINY, "--layout", "text")
    assert any(body.get("stop") for body in server.requests)
    assert result_of(out)["saving"]["after"]["accuracy"] == 1


def test_a_reply_filed_under_thinking_is_graded(stepdial, sheet, out):
    with Scripted(lambda body: completion(body, None, 0, reasoning_content=answer(body))) as server:
        stepdial("sweep", sheet, *served(server, out), *TINY)
    result = result_of(out)
    assert result["saving"]["after"]["accuracy"] == 1 and "reasoning parser" in result["warnings"][-1]


def test_the_writer_keeps_to_max_tokens(stepdial, sheet, out):
    with Scripted(lambda body: "We read the question with care.") as server:
        model = ("--model", "qwen3-8b", "--base-url", server.url, "--out", out)
        stepdial("sweep", sheet, *model, "--steps=1", "--search", 2, "--holdout", 2, "--max-tokens", 4000)
    assert {body["max_tokens"] for body in server.requests} == {4000}


@pytest.mark.parametrize(
    "written",
    [
        "<think>Hm.</think>\n\nIt is 4.",
        "Hm.</think>It is 4.",
        "<mm:think>Hm.</mm:think>It is 4.",
        "<|channel>thoughtHm.<channel|>It is 4.",
        "analysisHm.assistantfinalIt is 4.",
    ],
)
def test_thinking_is_split_off_by_any_models_markers(written):
    assert split_thinking(written) == ("Hm.", "It is 4.")


def test_a_tag_that_a_prompt_asks_for_stays_in_the_reply():
    for written in ("<thinking>Hm.</thinking><answer>4</answer>", "Write <think> for that."):
        assert split_thinking(written) == ("", written)


def test_the_temperature_is_sent_at_effort_none_and_recorded_only_if_sent(stepdial, sheet, tmp_path):
    for effort, is_sent in (("none", True), ("max", False)):
        with Scripted(answer) as server:
            model = ("--model", "gpt-5.2", "--base-url", server.url, "--writer", "template", "--out", tmp_path / effort)
            stepdial("sweep", sheet, *model, *TINY, "--reasoning-effort", effort, "--temperature", 0.3)
        assert {("temperature" in body, body["reasoning_effort"]) for body in server.requests} == {(is_sent, effort)}
        assert ("temperature" in result_of(tmp_path / effort)["settings"]["decoding"]) == is_sent


def test_claude_is_told_not_to_think_and_is_exported_natively(stepdial, sheet, out, monkeypatch):
    def claude(body):
        thinks = body["thinking"]["type"] != "disabled"
        turns = [{**turn, "content": turn["content"][0]["text"]} for turn in body["messages"]]
        content = [{"type": "text", "text": answer({"messages": turns}, 0.95 if thinks else 0.1)}]
        usage = {"input_tokens": 300, "output_tokens": 900 if thinks else 20}
        return Raw({"id": "m", "model": body["model"], "content": content, "stop_reason": "end_turn", "usage": usage})

    with Loopback(claude) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
        model = ("--model", "anthropic/claude-sonnet-5", "--writer", "template", "--out", out)
        stepdial("sweep", sheet, *model, *SMALL, "--thinking", "none,high")
        assert {body["thinking"]["type"] for body in server.requests} == {"disabled", "adaptive"}
        measured = next(body for body in reversed(server.requests) if body["thinking"]["type"] == "adaptive")
        assert "Send Anthropic anthropic.json" in stepdial("export", out, "--out", out / "to").err
        question = measured["messages"][-1]["content"][0]["text"].removeprefix("Q: ").removesuffix("\nA:")
        assert "The answer is" in runpy.run_path(str(out / "to/ask.py"))["ask"](question)
        assert (server.paths[-1], server.requests[-1]) == ("/v1/messages", measured)
        config = yaml.safe_load((out / "to/promptfooconfig.yaml").read_text())["providers"][0]["config"]
        assert (config["effort"], config["showThinking"], "output_config" in config) == ("high", False, False)


def test_gemini_gets_its_budget(server_for_gemini):
    server, model = server_for_gemini
    with dspy.context(lm=model.lm):
        model.lm("Why?", **model.thinking.options("512"))
    assert server.requests[-1]["generationConfig"]["thinkingConfig"] == {"thinkingBudget": 512}


@pytest.fixture
def server_for_gemini(monkeypatch):
    from stepdial.models.choice import open_model
    from stepdial.models.ledger import Ledger
    from stepdial.models.store import open_store

    reply = {"candidates": [{"content": {"parts": [{"text": "So."}]}, "finishReason": "STOP"}]}
    with Scripted(lambda body: Raw(reply)) as server, open_store(None) as store:
        lm = dspy.LM("gemini/gemini-2.5-flash", api_key="test", api_base=server.url)
        with open_model(lm, store=store, ledger=Ledger("")) as model:
            yield server, model


@pytest.mark.parametrize(
    ("goal", "small", "shipped"), [("cheapest", 1.0, "small"), ("cheapest", 0.2, "large"), ("accuracy", 0.2, "large")]
)
def test_two_models_race_each_at_its_own_price(stepdial, sheet, out, goal, small, shipped):
    models = {"large": "10,40", "small": "1,4"} if goal == "cheapest" else {"small": "1,4", "large": "10,40"}
    with Scripted(lambda body: answer(body, small if body["model"] == "small" else 1.0)) as server:
        flags = [part for name, price in models.items() for part in ("--model", name, "--price", price)]
        flags += ["--base-url", server.url, "--writer", "template", "--out", out, "--goal", goal, "--tolerance", 20]
        stepdial("sweep", sheet, *flags, *SMALL)
        result = result_of(out)
        assert result["recommendation"]["dials"] == {"model": shipped}
        costs = {row["dials"]["model"]: row["cost_per_1000"] for row in result["prompts"]}
        assert costs["large"] == pytest.approx(10 * costs["small"], rel=0.01)
        assert json.loads((out / "prompt/about.json").read_text())["model"] == shipped
        stepdial("ask", out, "A shop has 1 red pens, 2 blue pens and 3 green pens.")
        assert server.requests[-1]["model"] == shipped


def test_a_server_that_only_turns_thinking_on_gets_no_credit_for_a_budget(stepdial, sheet, out):
    def respond(body):
        return completion(body, answer(body), 1500 * body["chat_template_kwargs"]["enable_thinking"])

    with Scripted(respond) as server:
        sizes = ("--steps=0", "--no-references", "--search", 60, "--holdout", 10)
        stepdial("sweep", sheet, *served(server, out), *sizes, "--thinking", "none,128,512")
        assert sum(body.get("thinking_token_budget") == 512 for body in server.requests) < 40
    warnings = " ".join(result_of(out)["warnings"])
    assert "at a budget of 128" in warnings and ("at a budget of 512" in warnings or 'at "512" and' in warnings)


def test_a_budget_that_cuts_only_the_longest_thinking_has_turned(stepdial, sheet, out):
    def respond(body):
        wanted = 400 if "7 green" in body["messages"][-1]["content"] else 200
        return completion(body, answer(body), min(wanted, body["thinking_token_budget"]))

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), *SMALL, "--exhaustive", "--thinking", "512,256")
    assert not any(row["ruled_out"] for row in result_of(out)["prompts"])


@pytest.mark.parametrize("cut_off", ["", "Let me see"])
def test_thinking_that_is_neither_counted_nor_marked_gets_room(stepdial, sheet, out, cut_off):
    def respond(body):
        if body["max_tokens"] < 2000 and (server.answered or not cut_off):
            return completion(body, cut_off, 0, "length")
        return f"Let me see.</think>{answer(body)}"

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), *TINY, "--concurrency", 1)
    assert result_of(out)["saving"]["after"]["accuracy"] == 1


def test_our_own_limit_shrinks_to_what_the_server_takes_and_demos_are_written_with_least_thinking(stepdial, sheet, out):
    def respond(body):
        if body["max_tokens"] > 8192:
            return Raw({"error": {"message": "`max_tokens` must be less than or equal to `8192`"}}, 400)
        return keeps_budgets(body)

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), *SMALL, "--thinking", "none,256", "--styles", "own")
        assert all("chat_template_kwargs" in body for body in server.requests)
    assert result_of(out)["verdict"] == "better"
    assert json.loads((out / "prompt/messages.json").read_text())["max_tokens"] == 8000
