"""One cost, which is that of the request that ships, whatever cache hits the sweep happened to get."""

import json
import re
import runpy
from statistics import fmean

import dspy
import pytest

from programs import load
from stepdial.models.caching import blocks_of, request_text
from stepdial.models.prices import listed_price
from sweeps import StepSweep
from sweeps.report import figures
from sweeps.report.page import report_files
from sweeps.report.spreadsheets import table_files
from sweeps.runs.files import Run
from sweeps.wording import dollars
from tests.loopback import Loopback, Raw
from tests.planted import added_steps, answers_of, problem, result_of, served
from tests.scripted import Scripted
from tests.sweeps.optimizer.scripted import examples

SIZES = ("--no-references", "--search", 6, "--holdout", 16, "--tolerance", 25)
CHEAPEST = (*SIZES, "--goal", "cheapest", "--exhaustive")
QUESTION = problem(999)["question"]
MARK = {"cache_control": {"type": "ephemeral"}}


def answer_to(body):
    total = sum(map(int, re.findall(r"\d+", request_text({"messages": body["messages"][-1:]}))[:3]))
    return f"I add them. The answer is {total}."


def completion(body, prompt_tokens, reply_tokens=10, cached=0, usage=None, **more):
    counts = {"prompt_tokens": prompt_tokens, "completion_tokens": reply_tokens, **(usage or {})}
    choices = [{"finish_reason": "stop", "message": {"role": "assistant", "content": answer_to(body)}}]
    counts["prompt_tokens_details"] = {"cached_tokens": cached}
    return Raw({"model": body["model"], "choices": choices, "usage": counts, **more})


def caches_from_1024(reports=True):
    """Only the prompt with six more steps is long enough."""

    def respond(body):
        size = 1500 if added_steps(body) >= 6 else 900
        return completion(body, size, cached=1408 * (reports and size > 1024))

    return respond


def claude(body):
    usage = {"input_tokens": 2000, "output_tokens": 10}
    if "cache_control" in json.dumps(body):
        usage |= {"input_tokens": 100, "cache_read_input_tokens": 1900}
    content = [{"type": "text", "text": answer_to(body)}]
    return Raw({"id": "m", "model": body["model"], "content": content, "stop_reason": "end_turn", "usage": usage})


@pytest.fixture
def anthropic(monkeypatch):
    with Loopback(claude) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
        yield server


def on_claude(out):
    return "--model", "anthropic/claude-sonnet-4-5", "--price", "3,15,0.3", "--writer", "template", "--out", out


def marked(body):
    """The texts that carry a cache mark."""
    messages = [{"content": body.get("system")}, *body["messages"]]
    return [block["text"] for message in messages for block in blocks_of(message) if "cache_control" in block]


def held_out(result):
    return {row["name"]: row["holdout"] for row in result["prompts"] if row["holdout"]}


def prompt_file(folder, last_demo=None):
    turns = []
    for row in map(problem, range(900, 904)):
        reply = f"{row['rationale']}\nThe answer is {row['answer']}."
        turns += [{"role": "user", "content": row["question"]}, {"role": "assistant", "content": reply}]
    if last_demo:
        turns[-1]["content"] = [{"type": "text", "text": turns[-1]["content"], **last_demo}]
    body = {"system": "Count the pens.", "messages": [*turns, {"role": "user", "content": "{{ question }}"}]}
    (folder / "mine.json").write_text(json.dumps(body | {"max_tokens": 200}))
    return folder / "mine.json"


@pytest.mark.parametrize(("per_month", "ships"), [(None, "0"), (3000, "0"), (1_000_000, "+6")])
def test_a_prompt_that_only_a_cache_makes_cheaper_needs_the_traffic(stepdial, sheet, out, per_month, ships):
    flags = ("--steps=0,6", "--price", "10,40,1", *(("--per-month", per_month) if per_month else ()))
    with Scripted(caches_from_1024()) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *CHEAPEST, *flags)
    result = result_of(out)
    saving = result["saving"]
    assert result["recommendation"]["name"] == ships
    assert saving["before"]["cost"] == pytest.approx((900 * 10 + 10 * 40) / 1e6)
    assert f"Costs are for a {'warm' if ships == '+6' else 'cold'} prompt cache" in ran.out
    if ships == "+6":
        assert saving["after"]["cost"] == pytest.approx((1408 * 1 + 92 * 10 + 10 * 40) / 1e6)
        assert saving["dollars_a_month"] == pytest.approx(9400 - 2728)
        assert "At 1,000,000 questions a month, that saves $6,672.00 a month" in result["summary"]


@pytest.mark.parametrize("flags", [(), ("--per-month", 1_000_000), ("--price", "10,40,1")])
def test_the_result_is_the_same_whether_or_not_hits_are_reported(stepdial, sheet, tmp_path, flags):
    results = []
    for reports in (True, False):
        with Scripted(caches_from_1024(reports)) as server:
            stepdial("sweep", sheet, *served(server, tmp_path / str(reports)), *CHEAPEST, "--steps=0,6", *flags)
        results.append(result_of(tmp_path / str(reports)))
    assert results[0]["spent"]["cached_tokens"] > results[1]["spent"]["cached_tokens"] == 0
    assert all(results[0][field] == results[1][field] for field in ("summary", "saving", "prompts"))


def test_a_setting_gets_no_credit_for_a_cache_that_another_filled(stepdial, sheet, out):
    def respond(body):
        is_low = body["reasoning_effort"] == "low"
        thought = {"completion_tokens_details": {"reasoning_tokens": 2 if is_low else 8}}
        return completion(body, 2000, cached=1920 * is_low, usage=thought)

    with Scripted(respond) as server:
        flags = ("--steps=0", "--thinking", "high,low", "--price", "10,40,1", "--per-month", 1_000_000)
        stepdial("sweep", sheet, *served(server, out), *CHEAPEST, *flags)
    result = result_of(out)
    assert len({row["cost_per_1000"] for row in result["prompts"]}) == 1 < len(result["prompts"])
    assert not result["saving"]["proven"]


def test_every_view_shows_the_cost_of_the_verdict(stepdial, sheet, out, no_drawing):
    with Scripted(caches_from_1024()) as server:
        flags = ("--steps=0,6", "--price", "10,40,1", "--per-month", 1_000_000)
        ran = stepdial("sweep", sheet, *served(server, out), *CHEAPEST, *flags)
        tested = stepdial("test", out, "--price", "10,40,1")
    run, cost, at_list_price = Run(out), "$2.73", "$15.40"
    assert dollars(1000 * run.result.saving.after.cost) == cost
    page = report_files(run, redraw=True)["report.html"].decode()
    assert all(shown.count(cost) >= 2 and at_list_price not in shown for shown in (ran.out, page, tested.out))
    assert ",2.728,0.002728" in table_files(run)["tables/prompts.csv"].decode()
    assert cost in [label.get_text() for label in figures.accuracy_by_cost(run.result).axes[1].texts]


def test_our_own_prompt_ships_with_the_marks_that_it_was_measured_with(stepdial, sheet, out, anthropic):
    stepdial("sweep", sheet, *on_claude(out), *SIZES, "--steps=0")
    measured = marked(anthropic.requests[-1])
    assert len(measured) == 2
    # A cold cache is written to on every call, at a quarter more.
    assert 1.22 < held_out(result_of(out))["0"]["cost_per_1000"] / (2000 * 3 / 1000 + 10 * 15 / 1000) < 1.25

    stepdial("export", out, "--out", out / "to")
    bodies = [json.loads((out / name).read_text()) for name in ("prompt/messages.json", "to/anthropic.json")]
    assert [marked(body) for body in bodies] == [measured, measured]
    promptfoo = (out / "to/promptfooconfig.yaml").read_text()
    assert "anthropic:messages:" in promptfoo and promptfoo.count("cache_control") == 2

    del anthropic.requests[:]
    runpy.run_path(str(out / "to/ask.py"))["ask"](QUESTION)
    with dspy.context(lm=dspy.LM("anthropic/claude-sonnet-4-5", cache=False)):
        load(out)(question=QUESTION)
    stepdial("ask", out, QUESTION)
    stepdial("test", out)
    assert len(anthropic.requests) == 3 + 16 and all(marked(body) == measured for body in anthropic.requests)


@pytest.mark.parametrize(
    ("model", "variable", "mark"),
    [
        ("openrouter/anthropic/claude-sonnet-4.5", "OPENROUTER_API_BASE", "cache_control"),
        ("openai/gpt-5.6-luna", "OPENAI_BASE_URL", "prompt_cache_breakpoint"),
    ],
)
def test_marks_ship_behind_a_chat_api_and_go_to_no_other_model(
    stepdial, sheet, out, monkeypatch, model, variable, mark
):
    with Scripted(lambda body: completion(body, 2000)) as server:
        for name, value in {variable: server.url, "OPENROUTER_API_KEY": "test", "OPENAI_API_KEY": "test"}.items():
            monkeypatch.setenv(name, value)
        stepdial("sweep", sheet, "--model", model, "--writer", "template", "--out", out, *SIZES, "--steps=0")
        measured, shipped = server.requests[-1], json.loads((out / "prompt/messages.json").read_text())
        assert mark in str(measured) and shipped | {"messages": measured["messages"]} == measured
        assert shipped["messages"][:-1] == measured["messages"][:-1]
        stepdial("ask", out, QUESTION)
        assert QUESTION in str(server.requests[-1]) and server.requests[-1]["messages"][:-1] == shipped["messages"][:-1]
        with dspy.context(lm=dspy.LM("openai/gpt-4o", api_base=server.url, model_type="chat", cache=False)):
            load(out)(question=QUESTION)
        assert "cache" not in str(server.requests[-1])


def test_a_users_file_gets_no_mark(stepdial, sheet, out, tmp_path, anthropic):
    stepdial("sweep", sheet, "--prompt", prompt_file(tmp_path), *on_claude(out), *CHEAPEST, "--steps=0,2")
    stepdial("export", out, "--out", out / "to")
    assert not any(map(marked, anthropic.requests))
    assert not any("cache_control" in file.read_text() for file in (out / "to").iterdir())
    assert result_of(out)["saving"]["before"]["cost"] == pytest.approx((2000 * 3 + 10 * 15) / 1e6)


def test_a_users_own_mark_is_kept_even_when_its_demo_is_not(stepdial, sheet, out, tmp_path, anthropic):
    flags = ("--prompt", prompt_file(tmp_path, MARK), "--steps=0,2", "--shots", "0,2")
    ran = stepdial("sweep", sheet, *flags, *on_claude(out), *CHEAPEST)
    assert {len(body["messages"]) for body in anthropic.requests} >= {1, 5, 9}, ran.err
    for body in anthropic.requests:
        before = body["messages"][-2]["content"] if body["messages"][1:] else body["system"]
        assert marked(body)[-1] == before[-1]["text"]
    assert len(marked(json.loads((out / "prompt/mine.json").read_text()))) == 1
    stepdial("export", out, "--out", out / "to")
    runpy.run_path(str(out / "to/ask.py"))["ask"](QUESTION)
    *measured, exported = map(marked, anthropic.requests)
    assert exported in measured


@pytest.mark.parametrize("own_cache", [None, dspy.lm15.CacheConfig(prefix="stable")])
def test_a_users_program_has_only_its_own_marks(out, anthropic, own_cache):
    lm = dspy.LM("anthropic/claude-sonnet-4-5", cache=False, prompt_cache=own_cache)
    program, rows = dspy.ChainOfThought("question -> answer"), examples(24, reasoning="reasoning")
    program.predict.demos = rows[:2]
    anthropic.respond = lambda body: Raw(
        claude(body).body | {"content": [{"type": "text", "text": "<reasoning>So.</reasoning><answer>1</answer>"}]}
    )
    sizes = {"steps": [0], "references": False, "search": 4, "holdout": 8, "per_month": 10**6}
    sweep = StepSweep(lambda example, prediction: True, writer="template", price=(3, 15), out=out, **sizes)
    with dspy.context(lm=lm):
        sweep.compile(program, trainset=rows[2:])
    shipped = json.loads((out / "prompt/messages.json").read_text())
    assert {len(marked(body)) for body in (*anthropic.requests, shipped)} == {int(bool(own_cache))}
    assert "At 1,000,000 questions a month" in sweep.result.summary


@pytest.mark.parametrize(("tier", "served_as", "times"), [("priority", None, 2), ("flex", "flex", 0.5)])
def test_a_service_tier_has_its_own_price(stepdial, sheet, out, monkeypatch, tier, served_as, times):
    with Scripted(lambda body: completion(body, 900, service_tier=served_as)) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        model = ("--model", "openai/gpt-5", "--extra-body", json.dumps({"service_tier": tier}), "--max-tokens", 100)
        stepdial("sweep", sheet, *model, "--writer", "template", "--out", out, *SIZES, "--steps=0")
        result, calls = result_of(out), server.answered
        tested = stepdial("test", out)
    one = times * listed_price("gpt-5", provider="openai").cost(900, 10)
    assert (result["spent"]["cost"], result["saving"]["after"]["cost"]) == pytest.approx((calls * one, one))
    assert re.search(rf"To serve 1,000( +{re.escape(dollars(1000 * one))}){{2}}", tested.out)


def test_a_bill_that_the_server_reports_is_what_counts(stepdial, sheet, out):
    """It is three times the price, and its cache's discount is one that the price does not tell."""

    def respond(body):
        size, cached = (1500, 1408) if added_steps(body) >= 6 else (900, 0)
        bills.append(3 * ((size - 0.9 * cached) * 10 + 10 * 40) / 1e6)
        return completion(body, size, cached=cached, usage={"cost": bills[-1]})

    bills = []
    with Scripted(respond) as server:
        command = ("sweep", sheet, *served(server, out), *CHEAPEST, "--steps=0,6", "--price", "10,40")
        stepdial(*command, "--concurrency", 1)
        result = result_of(out)
        stepdial(*command)
    assert result["spent"]["cost"] == pytest.approx(sum(bills))
    assert fmean(row["cost"] for row in answers_of(out)) == pytest.approx(fmean(bills))
    assert [row["cost_per_1000"] for row in result["prompts"]] == pytest.approx([3 * 9.4, 3 * 15.4])
    assert result_of(out) == result


def two_models(server, out):
    return "--model", "8b", "--model", "70b", "--base-url", server.url, "--writer", "template", "--out", out


@pytest.mark.parametrize("flags", [("--goal", "cheapest"), ("--no-labels",)])
@pytest.mark.parametrize("prices", [(), ("--price", "0,0", "--price", "0,0")])
def test_the_cheapest_of_several_served_models_needs_prices(stepdial, sheet, out, flags, prices):
    with Scripted(answer_to) as server:
        ran = stepdial("sweep", sheet, *two_models(server, out), *flags, *prices)
    assert (ran.status, server.requests, out.exists()) == (2, [], False)
    assert "one --price IN,OUT for each --model" in ran.err


@pytest.mark.parametrize(("small_is_right", "ships"), [(True, "8b"), (False, "70b")])
def test_fewer_tokens_on_an_unpriced_model_are_no_saving(stepdial, sheet, out, small_is_right, ships, no_drawing):
    def respond(body):
        if body["model"] == "70b":
            return completion(body, 300)
        return completion(body, 900) if small_is_right else "The answer is 0."

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *two_models(server, out), *SIZES, "--steps=0")
    result = result_of(out)
    assert (result["recommendation"]["dials"], result["saving"]["proven"]) == ({"model": ships}, False)
    assert ("at a cost that is unknown" in result["summary"]) == (ships == "70b")
    assert "none counts as a saving" in report_files(Run(out), redraw=True)["report.html"].decode()


def test_the_forecast_is_at_the_price_of_the_tier(stepdial, sheet):
    def forecast(tier):
        model = ("--model", "openai/gpt-5", "--extra-body", json.dumps({"service_tier": tier}), "--writer", "template")
        model += ("--max-cost", 100)
        return float(re.search(r"about \$([\d.]+)", stepdial("sweep", sheet, *model, *SIZES, "--dry-run").out)[1])

    assert forecast("priority") == pytest.approx(2 * forecast("default"), rel=0.02)


def test_a_model_with_no_listed_price_is_priced_by_its_bills(stepdial, sheet, out):
    def respond(body):
        read, written = (500, 250) if added_steps(body) else (900, 50)
        return completion(body, read, written, usage={"cost": (3 * read + 15 * written) / 1e6})

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), *CHEAPEST, "--steps=-2,0")
    result = result_of(out)
    assert result["recommendation"]["name"] == "0"
    assert [row["cost_per_1000"] for row in result["curve"]] == pytest.approx([5.25, 3.45])


def test_a_test_counts_its_tier_and_shows_its_own_price_whatever_else_was_swept(stepdial, sheet, out, monkeypatch):
    with Scripted(lambda body: completion(body, 900, service_tier=body.get("service_tier"))) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        sweep = ("sweep", sheet, "--model", "openai/gpt-5", "--max-tokens", 100, "--writer", "template", "--steps=0")
        stepdial(*sweep, *SIZES, "--extra-body", '{"service_tier": "priority"}', "--out", out / "priority")
        stepdial(*sweep, *SIZES, "--price", "0.5,4", "--out", out / "discount")
        stepdial(*sweep, *SIZES, "--price", "1.3,10", "--out", out / "dearer")
        at_priority = 16 * listed_price("gpt-5", provider="openai").at("priority").cost(900, 10)
        assert "Raise --max-cost" in stepdial("test", out / "priority", "--max-cost", 0.8 * at_priority).err
        assert re.search(r"To serve 1,000 +\$0.49 +\$0.49", stepdial("test", out / "discount").out)
