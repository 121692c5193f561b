"""Responses and Messages bodies on their way to a model."""

from types import SimpleNamespace

import dspy
import pytest

from stepdial.errors import BadInput, ModelError
from stepdial.models import client, flex, retry
from stepdial.models.caching import PromptCache, cache_rules, request_text
from stepdial.models.lm import recording
from stepdial.models.prices import Price
from stepdial.models.sending import check_sendable, reply_to, request_for
from stepdial.models.thinking import EXTRA, control_for, thinking_setting, with_options
from stepdial.models.verbatim import translated_request, written_request
from tests.loopback import Calls, Fault, Raw
from tests.scripted import Scripted
from tests.stepdial.models.asking import ask, ask_few_shot, echo, error, in_turn

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
ASKED = [{"role": "user", "content": "Which tier?"}]
PLAIN = {"system": "Rules.", "messages": ASKED, "max_tokens": 50}
BODIES = {
    "messages": {
        "system": [{"type": "text", "text": "Rules.", **HOUR}, {"type": "text", "text": "More."}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "A", **HOUR}, {"type": "text", "text": "B"}]}
        ],
        "tools": [{"name": "ship", "strict": True, "input_schema": {"type": "object"}, **HOUR}],
        "tool_choice": {"type": "tool", "name": "ship"},
        "output_config": {"effort": "low"},
        "temperature": 0,
        "max_tokens": 50,
    },
    "responses": {
        "instructions": "Rules.",
        "input": [*ASKED, {"type": "function_call", "call_id": "c", "name": "ship", "arguments": "{}"}],
        "tools": [{"type": "function", "name": "ship", "strict": True, "parameters": {"type": "object"}}],
        "reasoning": {"effort": "low", "summary": "auto"},
        "store": False,
        "temperature": 0,
        "max_output_tokens": 50,
    },
}
HOSTED = {"messages": "anthropic/claude-sonnet-4-5", "responses": "openai/gpt-4.1-mini"}
BOTH = pytest.mark.parametrize("api", BODIES)


def at_the_provider(server, monkeypatch):
    # Anthropic's client takes an address with no /v1, and OpenAI's one with it.
    urls = {"ANTHROPIC": server.url.removesuffix("/v1"), "OPENAI": server.url}
    for provider, url in urls.items():
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
        monkeypatch.setenv(f"{provider}_API_KEY", f"key-of-{provider}")


def call_to(model, body, api):
    with recording() as trace:
        reply_to(model.lm, body, api)
    return trace.calls[0]


@BOTH
@pytest.mark.parametrize("way", ["provider", "server", "dspy.LM"])
def test_a_body_reaches_its_own_endpoint_as_written(connect, monkeypatch, api, way):
    with Scripted(lambda body: Calls("ship", {"tier": "box"})) as server:
        at_the_provider(server, monkeypatch)
        if way == "dspy.LM":
            lm = dspy.LM(HOSTED[api], cache=False)
        else:
            lm = (connect(server, api=api) if way == "server" else connect(name=HOSTED[api], api=api)).lm
        chosen = '"tool": "ship", ' * ("tool_choice" not in BODIES[api])
        assert reply_to(lm, BODIES[api], api) == f'{{{chosen}"tier": "box"}}'
    name = "tiny" if way == "server" else HOSTED[api].partition("/")[2]
    assert (server.paths, server.requests) == ([f"/v1/{api}"], [{"model": name, **BODIES[api]}])
    own_key = f"key-of-{HOSTED[api].partition('/')[0].upper()}"
    keys = {value.removeprefix("Bearer ") for value in server.headers[0].values() if "key-of" in value}
    assert keys == (set() if way == "server" else {own_key})


@BOTH
@pytest.mark.parametrize("is_hosted", [False, True])
def test_a_writer_on_the_same_model_is_answered_and_may_be_told_how_to_think(connect, monkeypatch, api, is_hosted):
    with Scripted(lambda body: "It is 4. Q: more") as server:
        at_the_provider(server, monkeypatch)
        name = {"messages": "anthropic/claude-sonnet-5"}.get(api, HOSTED[api])
        model = connect(name=name, api=api) if is_hosted else connect(server, api=api)
        assert ask_few_shot(model, stop=(" Q:",), seed=1).reply.text == "It is 4."
        model.check(options := model.thinking.options("low"))
        assert thinking_setting(ask(model, **options).request) == "low"
    assert set(server.paths) == {f"/v1/{api}"}
    assert server.requests[-1]["output_config" if api == "messages" else "reasoning"] == {"effort": "low"}


def test_thinking_is_spelled_as_each_api_and_model_wants():
    assert control_for("openai", "gpt-5", "responses").options("none") == {EXTRA: {"reasoning": {"effort": "none"}}}
    older = control_for("server", "claude-haiku-4-5", "messages").options("low")[EXTRA]
    assert older.keys() == {"thinking"} and older["thinking"]["budget_tokens"] >= 1024
    own = {"thinking": {"type": "enabled", "budget_tokens": 2000}, "output_config": {"effort": "high"}}
    off = with_options(PLAIN | own, control_for("server", "m", "messages").options("none")[EXTRA])
    assert off["thinking"] == {"type": "disabled"}
    assert thinking_setting(written_request("m", off, "messages")) == "none"


@pytest.mark.parametrize("is_hosted", [False, True])
def test_claudes_cache_is_billed_at_its_own_rates(connect, monkeypatch, is_hosted):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 5}
    reply = Raw({"content": [{"type": "text", "text": "box"}], "stop_reason": "end_turn", "usage": usage})
    with Scripted(lambda body: reply) as server:
        at_the_provider(server, monkeypatch)
        where = {"name": HOSTED["messages"]} if is_hosted else {"name": "claude-sonnet-4-5", "base_urls": [server.url]}
        call = call_to(connect(**where, api="messages", price=Price(3, 15, 0.3)), BODIES["messages"], "messages")
    assert (call.reply.prompt_tokens, call.reply.cached_tokens) == (130, 100)
    assert call.cost == pytest.approx((10 * 3 + 100 * 0.3 + 20 * 6 + 5 * 15) / 1e6)


def test_a_mark_on_a_tool_caches_the_tools():
    body = PLAIN | {"tools": [{"name": "ship", "description": "d" * 2000, "input_schema": {}, **HOUR}]}
    size = len(request_text(body))
    read, _ = PromptCache(cache_rules("claude-sonnet-4-5"), body, size - 5).tokens(size, size, 10**7)
    assert read == size - len("Rules.Which tier?")


@BOTH
def test_a_rejected_setting_is_left_out_of_every_later_question(connect, api):
    def respond(body):
        return error(400, "`temperature` is deprecated for this model.") if "temperature" in body else "fine"

    with Scripted(respond) as server:
        model, turns = connect(server, api=api), "input" if api == "responses" else "messages"
        for question in "ab":
            reply_to(model.lm, BODIES[api] | {turns: [{"role": "user", "content": question}]}, api)
    assert ["temperature" in body for body in server.requests] == [True, False, False]


def test_our_own_limit_is_raised_under_the_name_that_responses_has_for_it(connect):
    with Scripted(lambda body: " ".join(map(hex, range(5000)))) as server:
        call = call_to(connect(server, api="responses", price=Price(1, 1)), {"input": "Count."}, "responses")
    assert ([body["max_output_tokens"] for body in server.requests], call.reply.finish) == ([4096, 16384], "stop")


def test_claude_has_one_stored_reply_for_a_body_and_its_translation(connect, monkeypatch):
    with Scripted(echo) as server:
        at_the_provider(server, monkeypatch)
        chat = {"messages": [{"role": "system", "content": "Rules."}, *ASKED], "max_tokens": 50}
        lm = connect(name=HOSTED["messages"]).lm
        lm(translated_request(lm, chat))
        model = connect(name=HOSTED["messages"], api="messages")
        assert call_to(model, PLAIN, "messages").replayed
        assert not call_to(model, PLAIN | {"top_k": 5}, "messages").replayed


def test_a_model_without_the_api_is_sent_a_translation(connect, monkeypatch):
    with Scripted(echo) as server:
        at_the_provider(server, monkeypatch)
        reply_to(connect(name="openai/gpt-4.1", api="messages").lm, PLAIN | {"stop_sequences": ["Q:"]}, "messages")
    turns = [{"role": "system", "content": "Rules."}, *ASKED]
    assert server.requests == [{"model": "gpt-4.1", "messages": turns, "max_tokens": 50, "stop": ["Q:"]}]


def test_the_model_in_process_reads_a_responses_body(connect):
    body = {"instructions": "Rules.", "input": "Which tier?", "max_output_tokens": 50}
    request = request_for(connect(name="hf/a/b", api="responses").lm, body, "responses")
    assert [(turn.role, turn.text) for turn in request.messages] == [("developer", "Rules."), ("user", "Which tier?")]
    assert request.config.max_tokens == 50


@pytest.mark.parametrize(
    ("name", "api", "body", "cause"),
    [
        ("openai/gpt-4.1", "messages", PLAIN | {"thinking": {"type": "adaptive"}}, "Only Claude"),
        ("hf/a/b", "responses", {"input": "Why?", "tools": [{"type": "web_search"}]}, "web_search"),
        ("hf/a/b", "responses", BODIES["responses"] | {"input": [{"type": "function_call"}]}, "shape"),
        ("anthropic/claude-sonnet-5", "responses", {"input": "Why?", "prompt": {"id": "p"}}, '"prompt"'),
        ("openai/gpt-4.1", "responses", {"input": "Why?", "conversation": "conv_1"}, "would be added"),
        (HOSTED["messages"], "messages", PLAIN | {"thinking": {"budget_tokens": 1024}}, "Raise it above 1,024"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_or_without_a_model(connect, name, api, body, cause):
    with pytest.raises(BadInput, match=cause):
        check_sendable(name, body, api)
    with pytest.raises(BadInput, match=cause):
        request_for(connect(name=name, api=api, dry_run=True).lm, body, api)


def test_a_server_without_the_api_is_named_with_the_way_round(connect):
    with Scripted(lambda body: error(404, "Not Found")) as server, pytest.raises(ModelError, match="--api chat"):
        reply_to(connect(server, api="messages").lm, PLAIN, "messages")


@pytest.mark.parametrize(("fault", "times"), [("overloaded", 15), ("no_capacity", 40)])
def test_a_full_provider_is_waited_for(connect, ledger, monkeypatch, fault, times):
    monkeypatch.setattr(retry, "LONGEST_WAIT", 0.001)
    faults = in_turn(*[fault] * times, None)

    def respond(body):
        if kind := faults(body):
            raise Fault(kind)
        return "fine"

    with Scripted(respond) as server:
        assert reply_to(connect(server, api="messages").lm, PLAIN, "messages") == "fine"
    assert ledger.spent.calls == 1


def test_the_wait_for_flex_ends_after_an_hour(connect, monkeypatch):
    waits = []
    monkeypatch.setattr(client.Client, "_wait", lambda _, seconds: waits.append(seconds))
    full = error(429, "Resource Unavailable")
    with Scripted(lambda body: full) as server, pytest.raises(ModelError, match="flex tier has had no capacity"):
        reply_to(connect(server).lm, {"messages": ASKED, "service_tier": "flex"})
    assert sum(waits) == pytest.approx(3600, rel=0.1)


def test_flex_has_the_time_that_it_needs_unless_the_user_sets_another(connect, monkeypatch):
    timeouts = []
    within = lambda seconds, call, _: timeouts.append(seconds) or call()  # noqa: E731
    monkeypatch.setattr(client, "Deadlines", lambda: SimpleNamespace(within=within, close=lambda: None))
    with Scripted(echo) as server:
        for tier, timeout in (("default", None), ("flex", None), ("flex", 5)):
            body = {"input": f"Within {timeout}?", "service_tier": tier}
            reply_to(connect(server, api="responses", timeout=timeout).lm, body, "responses")
    assert timeouts == [client.TIMEOUT, flex.FLEX_TIMEOUT, 5]
