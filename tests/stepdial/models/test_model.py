import asyncio
import json

import dspy
import pytest
from dspy.clients.base_lm import GLOBAL_HISTORY
from dspy.clients.lm15_boundary import request_kwargs
from dspy.lm15 import CacheConfig, Config, FunctionTool, Message, Reasoning, Request

from stepdial.errors import BadInput
from stepdial.models.chat import ChatCompletions
from stepdial.models.dialect import reasons
from stepdial.models.lm import Reply, recording
from stepdial.models.prices import Price
from stepdial.models.records import reply_key, request_content
from stepdial.models.sending import request_for
from tests.loopback import Loopback
from tests.stepdial.models.asking import FEW_SHOT, ask, ask_all, ask_few_shot, completion, echo, error, in_turn


def few_shot(**config):
    return Request(model="tiny", messages=FEW_SHOT, config=Config(**config))


def test_a_reply_is_bought_once_and_replayed_with_its_counts_and_cost(connect, ledger):
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 10},
        "completion_tokens_details": {"reasoning_tokens": 30},
    }
    with Loopback(lambda body: completion({"content": "4"}, usage=usage)) as server:
        bought, replayed = (ask(connect(server, price=Price(2, 10, 1, 3))) for _ in range(2))
    assert (bought.replayed, replayed.replayed, server.answered) == (False, True, 1)
    assert bought.reply == replayed.reply == Reply("4", "stop", 100, 60, 50, 30)
    assert bought.cost == replayed.cost == ledger.spent.cost == (30 * 2 + 60 + 10 * 3 + 50 * 10) / 1e6


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        (None, (6, 4, 0)),
        ({"prompt_tokens": "many", "completion_tokens": -1}, (6, 4, 0)),
        ({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}, (10, 105, 100)),
    ],
)
def test_missing_counts_are_estimated_and_hidden_ones_found(connect, usage, counts):
    with Loopback(lambda body: completion({"content": "twelve bytes"}, usage=usage)) as server:
        reply = ask(connect(server)).reply
    assert (reply.prompt_tokens, reply.reply_tokens, reply.reasoning_tokens) == counts


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": "<think>Maybe 5.\nQ: no.</think>\n\nIt is 4.\nQ: next"}, "It is 4."),
        ({"content": "It is 4.\nQ: next", "reasoning_content": "Maybe 5."}, "It is 4."),
        ({"content": "<think>Maybe 5"}, ""),
    ],
)
def test_thinking_is_kept_apart_and_stops_are_applied_to_the_rest(connect, message, text):
    with Loopback(lambda body: completion(message)) as server:
        model = connect(server, name="qwen3-8b")
        reply = ask(model, stop=["\nQ:"]).reply
        [output] = model.lm("hello", stop=["\nQ:"])
    assert reply.text == output["text"] == text
    assert output["reasoning_content"].startswith("Maybe 5")
    assert reply.reasoning_tokens > 0
    assert "stop" not in server.requests[0]


def test_identical_requests_in_flight_are_sent_once(connect):
    with Loopback(echo, latency=0.1) as server:
        calls = ask_all(connect(server), ["same"] * 8)
    assert len(server.requests) == sum(not call.replayed for call in calls) == 1


def test_repeats_rollouts_and_candidates_are_separate_samples(connect):
    with Loopback(in_turn(*"abcdef")) as server:
        model = connect(server)
        assert [ask(model, repeat=repeat, seed=7).reply.text for repeat in (0, 1, 0)] == ["a", "b", "a"]
        assert [body["seed"] for body in server.requests] == [7, 8]
        assert model.lm("hello", seed=7, rollout_id=1) == ["c"]
        assert model.lm("hello", n=2) == model.lm("hello", n=2) == ["d", "e"]


def test_everything_that_can_change_a_reply_changes_the_key():
    settings = [
        {},
        {"max_tokens": 5},
        {"temperature": 0},
        {"top_p": 0.5},
        {"top_k": 5},
        {"stop": ("\n",)},
        {"seed": 0},
        {"reasoning": Reasoning("low")},
        {"reasoning": Reasoning("high")},
        {"response_format": {"type": "json_object"}},
        {"extensions": {"repetition_penalty": 1.1}},
    ]
    requests = [
        *(few_shot(**each) for each in settings),
        Request(model="tiny", messages=FEW_SHOT, system="Be brief."),
        Request(model="tiny", messages=FEW_SHOT, tools=(FunctionTool(name="add"),)),
        Request(model="tiny", messages=tuple(Message.user(message.text) for message in FEW_SHOT)),
    ]
    assert len({request_content(request) for request in requests}) == len(requests)
    assert request_content(few_shot(cache=CacheConfig(), user_id="me")) == request_content(few_shot())


def test_keys_stay_as_they_are_in_existing_stores():
    content = request_content(few_shot(max_tokens=5, temperature=0, stop=("\nQ:",)))
    assert reply_key("tiny", content, 0) == "95629b1f3ac106b2b3b19e455053d905a1857a13658478e7efce4b62c7149ac0"


def test_a_dspy_program_runs_with_no_history_or_warnings_and_can_be_previewed(connect, caplog):
    program = dspy.Predict("question -> answer", max_tokens=3, temperature=0, reasoning_effort="low")
    history = len(GLOBAL_HISTORY)
    with Loopback(lambda body: "<answer>\n4\n</answer> and so on") as server:
        model = connect(server)
        request = model.preview(lambda: program(question="2 + 2?"))
        assert not server.requests
        assert not model.stored_call(request)
        with dspy.context(lm=model.lm, track_usage=True), recording() as trace:
            assert program(question="2 + 2?").answer == "4"
            assert asyncio.run(program.deepcopy().acall(question="2 + 2?")).answer == "4"
    assert [(call.request, call.reply.finish) for call in trace.calls] == [(request, "length")] * 2
    assert server.requests == [model.request_body(request)]
    assert server.requests[0]["reasoning_effort"] == "low"
    assert model.stored_call(request)
    assert (model.lm.history, len(GLOBAL_HISTORY), caplog.text) == ([], history, "")
    with pytest.raises(BadInput, match="no call"):
        model.preview(lambda: None)


def test_json_mode_reaches_the_wire(connect):
    with Loopback(lambda body: json.dumps({"answer": 4})) as server:
        with dspy.context(lm=connect(server).lm, adapter=dspy.JSONAdapter()):
            assert dspy.Predict("question -> answer: int")(question="2 + 2?").answer == 4
        assert server.requests[0]["response_format"]["type"] == "json_schema"


def test_tool_calls_are_replayed(connect):
    call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}
    request = Request(model="tiny", messages=FEW_SHOT, tools=(FunctionTool(name="add"),))
    with Loopback(lambda body: completion({"content": None, "tool_calls": [call]}, "tool_calls")) as server:
        bought, replayed = (connect(server).lm(request) for _ in range(2))
    assert bought == replayed
    assert replayed.tool_calls[0].input == {"a": 2}
    assert [body["tools"][0]["function"]["name"] for body in server.requests] == ["add"]


def test_the_completions_api_gets_the_exact_text(connect):
    text = "Q: 1 + 1?\nA: 2\n\nQ: 2 + 2?\nA:"
    with Loopback(lambda body: " 4") as server:
        model = connect(server, api="completions")
        assert ask(model, text, max_tokens=9, stop=["\nQ:"]).reply.text == " 4"
        assert not ask(connect(server), text, max_tokens=9, stop=["\nQ:"]).replayed
    assert model.takes_text
    assert server.paths[0] == "/v1/completions"
    assert server.requests[0] == {"model": "tiny", "prompt": text, "max_tokens": 9, "stop": ["\nQ:"]}


def test_the_quick_message_writer_agrees_with_dspys():
    variations = [
        {},
        {"system": "Be brief."},
        {"tools": (FunctionTool(name="add"),)},
        {"config": Config(temperature=0.5, stop=("Q:",))},
        {"config": Config(temperature=0.5, response_format={"type": "json_object"})},
    ]
    for variation in variations * 2:
        request = Request(model="tiny", messages=FEW_SHOT, **variation)
        body = ChatCompletions("server", "tiny").body(request)
        assert body == {"model": "tiny", **request_kwargs(request, "chat")}
        body["messages"][0].clear()


@pytest.mark.parametrize(
    ("provider", "name", "effort", "settings"),
    [
        ("server", "tiny", None, {"max_tokens": 9, "temperature": 0, "stop": ["\nQ:"]}),
        ("openai", "gpt-4o", None, {"max_completion_tokens": 9, "temperature": 0, "stop": ["\nQ:"]}),
        ("openai", "o4-mini", None, {"max_completion_tokens": 9}),
        ("azure", "gpt-5.1", "high", {"max_completion_tokens": 9, "reasoning_effort": "high"}),
        ("ollama", "gpt-oss:20b", "low", {"max_tokens": 9, "temperature": 0, "reasoning_effort": "low"}),
        ("openrouter", "openai/gpt-5", "low", {"max_tokens": 9, "reasoning": {"effort": "low"}}),
    ],
)
def test_each_model_gets_the_settings_that_it_accepts(provider, name, effort, settings):
    request = few_shot(max_tokens=9, temperature=0, stop=("\nQ:",), reasoning=effort and Reasoning(effort))
    body = ChatCompletions(provider, name).body(request)
    assert {key: value for key, value in body.items() if key not in ("model", "messages")} == settings


def test_reasoning_models_are_known_by_name():
    assert all(map(reasons, ["o3", "openai/gpt-5-mini", "gpt-5.6-luna", "deepseek-r1:8b", "Qwen/Qwen3-8B"]))
    assert not any(map(reasons, ["gpt-4o", "gpt-35-turbo", "gpt-5.1-chat-latest", "olmo2", "Qwen3-4B-Instruct"]))


def test_cache_marks_are_spelled_for_the_model_and_never_added():
    dialects = ChatCompletions("openrouter", "anthropic/claude-haiku-4.5"), ChatCompletions("openai", "gpt-5.6-luna")
    assert not any("cache" in str(dialect.body(few_shot())) for dialect in dialects)
    claude, gpt = (dialect.body(few_shot(cache=CacheConfig(prefix_until_index=1))) for dialect in dialects)
    assert claude["messages"][1]["content"][0]["cache_control"] == {"type": "ephemeral"}
    assert gpt["messages"][0]["content"][0]["prompt_cache_breakpoint"] == gpt["prompt_cache_options"]
    assert claude["messages"][2] == gpt["messages"][2] == {"role": "user", "content": "2 + 2?"}


def test_settings_that_a_model_turns_down_are_learned_for_good(connect, caplog):
    def strict(body):
        refused = [name for name in ("max_tokens", "temperature", "stop") if name in body]
        return error(400, f"Unsupported parameter: '{refused[0]}'.") if refused else "It is 4.\nQ: next"

    with Loopback(strict) as server:
        call = ask_few_shot(connect(server), max_tokens=9, temperature=0, stop=("\nQ:",))
        assert call.reply.text == "It is 4."
        assert server.requests[-1]["max_completion_tokens"] == 9
        assert connect(server).request_body(call.request) == server.requests[-1]
    assert "does not accept temperature" in caplog.text


def test_a_rejection_holds_only_for_the_settings_that_it_came_with_and_is_always_reported(connect):
    def respond(body):
        is_refused = "temperature" in body and body["reasoning_effort"] != "none"
        return error(400, "Unsupported parameter: 'temperature'.") if is_refused else "4"

    with Loopback(respond) as server:
        ask(connect(server), temperature=0.3, reasoning_effort="high")
        ask(model := connect(server), temperature=0.3, reasoning_effort="none")
        assert (server.requests[-1]["temperature"], model.warnings) == (0.3, [])
        assert ask(model, temperature=0.3, reasoning_effort="high").replayed
        assert model.warnings == [
            'tiny does not accept temperature at the thinking setting "high", so it was not sent.'
        ]
        for effort in ("high", "none"):
            body = {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0.3, "reasoning_effort": effort}
            model.lm(request_for(model.lm, body))
            assert ("temperature" in server.requests[-1]) == (effort == "none")
