import base64
import threading

import dspy
import pytest
from dspy.lm15 import CacheConfig, Message, Reasoning, Response, Usage

from stepdial.errors import BadInput, ModelError
from stepdial.models.backends import in_process
from stepdial.models.embedded import DEFAULT_MODEL, EmbeddedEngine
from stepdial.models.endpoints import server_endpoint
from stepdial.models.failures import Aborted, BudgetSpent, PromptTooLong, Refused
from stepdial.models.lm import Reply
from stepdial.models.prices import Price
from tests.loopback import Faults, Loopback, Raw
from tests.stepdial.models.asking import ask, ask_all, ask_few_shot, echo, error, in_turn


class ScriptedEngine:
    identity, concurrency, has_chat_template = "scripted@1", 4, True

    def __init__(self, name="scripted", raw_text=False):
        self.name = name
        self.aborted = threading.Event()
        self.abort = self.close = self.aborted.set

    def complete(self, request):
        if request.messages[-1].text == "endless":
            self.aborted.wait()
            raise Aborted("stopped")
        return Response(None, request.model, Message.assistant(str(request.config.seed)), "stop", Usage(3, 1))


@pytest.fixture
def scripted_embedded(monkeypatch):
    monkeypatch.setattr(in_process, "EmbeddedEngine", ScriptedEngine)


def test_the_default_is_embedded_and_free_whatever_keys_are_set(connect, ledger, scripted_embedded, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    model = connect(name=None)
    assert (model.embedded.name, model.paid, model.concurrency) == (DEFAULT_MODEL, False, 4)
    assert len({ask(model, repeat=repeat).reply.text for repeat in (0, 1, 2)}) == 3
    assert ledger.spent.cost == 0.0
    assert connect(name="hf/some/repo").embedded.name == "some/repo"


def test_a_dspy_lm_around_the_embedded_engine_fills_its_batches(connect):
    assert connect(name=dspy.LM("local/mine", engine=EmbeddedEngine())).concurrency == EmbeddedEngine.concurrency


def test_embedded_generation_stops_at_the_deadline(connect, ledger, scripted_embedded):
    model = connect(name=None)
    ledger.max_minutes = 10
    ledger.keep_back(seconds=ledger.seconds_left - 0.1)
    assert {type(each) for each in ask_all(model, ["endless"] * 2)} == {BudgetSpent}


@pytest.mark.parametrize(
    ("name", "options", "fix"),
    [
        ("gpt-4o", {}, "openai/gpt-4o"),
        ("openai/", {}, "PROVIDER/NAME"),
        ("openai/gpt-4o", {}, "OPENAI_API_KEY"),
        ("openrouter/openai/gpt-4o", {}, "OPENROUTER_API_KEY"),
        ("azure/mine", {}, "AZURE_OPENAI_ENDPOINT"),
        ("anthropic/claude-haiku-4-5", {}, "ANTHROPIC_API_KEY"),
        ("gemini/gemini-2.5-flash", {}, "GEMINI_API_KEY"),
        ("anthropic/claude-haiku-4-5", {"api": "completions"}, "--base-url"),
        (None, {"base_urls": ["http://localhost:1"]}, "needs --model"),
        ("tiny", {"base_urls": ["localhost:8000"]}, "http://"),
        ("tiny", {"base_urls": ["http://localhost:port"]}, "http://"),
        ("ollama/tiny", {"concurrency": 0}, "`concurrency`"),
        ("ollama/tiny", {"timeout": -1}, "`timeout`"),
    ],
)
def test_bad_input_is_refused_with_its_fix(connect, name, options, fix):
    with pytest.raises(BadInput, match=fix):
        connect(name=name, **options)


def test_a_hub_name_without_its_prefix_is_pointed_to_hf(connect, monkeypatch):
    monkeypatch.setattr("stepdial.models.backends.through_dspy.find_spec", lambda name: None)
    with pytest.raises(BadInput, match="hf/Qwen/Qwen3-8B"):
        connect(name="Qwen/Qwen3-8B")


def test_a_dry_run_needs_no_key_and_knows_the_price(connect):
    gpt = connect(name="openai/gpt-3.5-turbo-1106", dry_run=True)
    assert (gpt.paid, gpt.price, gpt.client_hint["key_variable"]) == (True, Price(1, 2), "OPENAI_API_KEY")
    claude = connect(name="anthropic/claude-haiku-4-5", dry_run=True)
    assert claude.paid
    assert claude.price.output > 0
    unlisted = connect(name="openai/unheard-of", dry_run=True)
    assert (unlisted.paid, unlisted.price) == (True, None)


def test_a_server_gets_only_its_own_key(connect, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: for-openai\nAuthorization: Bearer for-openai")
    with Loopback(echo) as server:
        ask(connect(server, name="openai/gpt-4o"), "no key")
        monkeypatch.setenv("STEPDIAL_API_KEY", "for-the-server\n")
        ask(connect(server, name="openai/gpt-4o"), "a key")
    assert "for-openai" not in str(server.headers)
    assert server.headers[1]["authorization"] == "Bearer for-the-server"
    assert server.requests[0]["model"] == "openai/gpt-4o"


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("https://mine.openai.azure.com", "AZURE_OPENAI_API_KEY"),
        ("http://api.openai.com/v1", "STEPDIAL_API_KEY"),
        ("https://api.openai.com.example/v1", "STEPDIAL_API_KEY"),
        ("https://api.openai.com@models.example/v1", "STEPDIAL_API_KEY"),
    ],
)
def test_a_providers_key_is_only_for_its_own_host(url, variable):
    assert server_endpoint(url).key_variable == variable


def test_secrets_in_an_address_are_sent_but_never_shown_or_stored(connect, fresh_home):
    with Loopback(echo) as server:
        model = connect(base_urls=[f"http://me:hunter2@127.0.0.1:{server.port}/v1/chat/completions?token=hunter3"])
        ask(model)
        assert ask(connect(base_urls=[f"http://127.0.0.1:{server.port}/"])).replayed
    assert server.headers[0]["authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    assert server.paths == ["/v1/chat/completions?token=hunter3"]
    assert "hunter" not in f"{model.description}{model.identity}{model.client_hint}"
    assert not any(b"hunter" in file.read_bytes() for file in fresh_home.iterdir())


@pytest.mark.parametrize(
    ("name", "variables", "path"),
    [
        ("openai/tiny", ("OPENAI_BASE_URL", "OPENAI_API_KEY"), "/v1/chat/completions"),
        ("azure/tiny", ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"), "/openai/v1/chat/completions"),
        ("ollama/tiny", ("OLLAMA_API_BASE", "OLLAMA_API_KEY"), "/v1/chat/completions"),
    ],
)
def test_a_providers_variables_give_its_address_and_key(connect, monkeypatch, name, variables, path):
    with Loopback(echo) as server:
        monkeypatch.setenv(variables[0], server.url.removesuffix("v1"))
        monkeypatch.setenv(variables[1], "key")
        ask(connect(name=name))
    assert (server.paths, server.requests[0]["model"]) == ([path], "tiny")
    assert server.headers[0]["authorization"] == "Bearer key"


def test_a_dspy_lm_keeps_its_settings_and_its_address_is_its_identity(connect, caplog):
    with Loopback(lambda body: "A B") as a, Loopback(lambda body: "B A") as b:
        lms = [dspy.LM("hosted_vllm/tiny", api_base=each.url, temperature=0.3, max_tokens=1) for each in (a, b, a)]
        calls = [ask(connect(name=lm)) for lm in lms]
        ask(connect(name=lms[0]), temperature=0.9)
    assert [(call.reply.text, call.replayed) for call in calls] == [("A", False), ("B", False), ("A", True)]
    assert [(body["temperature"], body["max_tokens"]) for body in a.requests] == [(0.3, 1), (0.9, 1)]
    assert (lms[0].cache, lms[0].history, caplog.text) == (True, [], "")


def test_a_dspy_lm_survives_the_same_faults(connect):
    with Loopback(echo, faults=Faults(0.3, seed=1, hang_seconds=0.01)) as server:
        calls = ask_all(connect(name=dspy.LM("hosted_vllm/tiny", api_base=server.url)), range(60))
    assert [call.reply.text for call in calls] == [f"You said {n}" for n in range(60)]
    assert len(server.requests) - 60 == server.injected.total() > 10


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (error(401, "hunter2 is wrong"), ModelError),
        (error(429, "Spent.", "insufficient_quota"), ModelError),
        (error(400, "The maximum context length is 8."), PromptTooLong),
        (None, ModelError),
    ],
)
def test_a_dspy_lms_errors_become_ours(connect, response, expected):
    with Loopback(lambda body: response) as server:
        if response is None:
            server.stop()
        with pytest.raises(expected) as raised:
            ask(connect(name=dspy.LM("hosted_vllm/tiny", api_base=server.url, api_key="hunter2")))
    assert "hunter2" not in str(raised.value)
    assert len(server.requests) <= 1


def test_an_lm_with_an_engine_of_its_own_works(connect):
    model = connect(name=dspy.LM("local/mine", engine=ScriptedEngine(), seed=5))
    assert (ask(model).reply.text, model.identity, model.paid) == ("5", "local/mine through scripted@1", False)


def test_claude_gets_a_cached_prefix_and_the_settings_that_thinking_allows(connect):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 10, "output_tokens": 7}
    message = {"role": "assistant", "content": [{"type": "text", "text": "4"}], "stop_reason": "end_turn"}
    with Loopback(lambda body: Raw({**message, "id": "1", "type": "message", "usage": usage})) as server:
        lm = dspy.LM("anthropic/claude-haiku-4-5", api_base=server.url, api_key="key")
        model = connect(name=lm, price=Price(1, 5, 0.1, 1.25))
        marks = CacheConfig(prefix_until_index=1)
        call = ask_few_shot(model, max_tokens=50, temperature=0, stop=("\nQ:", "\n\n"), cache=marks)
        thinking = ask_few_shot(model, max_tokens=5000, temperature=0, reasoning=Reasoning("low"))
    plain_body, thinking_body = server.requests
    assert call.reply == Reply("4", "stop", 100, 80, 7, 0)
    assert call.cost == pytest.approx((10 + 8 + 12.5 + 35) / 1e6)
    assert ["cache_control" in turn["content"][0] for turn in plain_body["messages"]] == [False, True, False]
    assert (plain_body["temperature"], plain_body["stop_sequences"]) == (0, ["\nQ:"])
    assert (thinking_body["max_tokens"], thinking_body["thinking"]["budget_tokens"]) == (5000, 2048)
    assert "cache_control" not in str(thinking_body)
    assert "temperature" not in thinking_body
    assert model.worst_cost(thinking.request) > thinking_body["max_tokens"] * 5 / 1e6


def test_a_dspy_lms_provider_options_reach_the_wire(connect):
    message = {"role": "assistant", "content": [{"type": "text", "text": "4"}], "stop_reason": "end_turn"}
    thinking = {"type": "enabled", "budget_tokens": 1024}
    with Loopback(lambda body: Raw(message)) as server:
        lm = dspy.LM("anthropic/claude-haiku-4-5", api_base=server.url, api_key="k", thinking=thinking, max_tokens=2000)
        ask(connect(name=lm), temperature=0)
    assert server.requests[0]["thinking"] == thinking
    assert "temperature" not in server.requests[0]


def test_geminis_hidden_tokens_are_counted_and_its_blocks_are_refusals(connect):
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 30, "totalTokenCount": 42}
    answer = {"content": {"role": "model", "parts": [{"text": "4"}]}, "finishReason": "STOP"}
    responses = [
        {"candidates": []},
        {"candidates": [answer], "usageMetadata": usage},
        {"promptFeedback": {"blockReason": "SAFETY"}},
        {"candidates": [{"finishReason": "SAFETY"}]},
        {"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}], "usageMetadata": usage},
    ]
    with Loopback(in_turn(*map(Raw, responses))) as server:
        model = connect(name=dspy.LM("gemini/gemini-2.5-flash", api_base=server.url, api_key="key"))
        answered, blocked, cut, eaten = ask_all(model, range(4), threads=1)
    assert model.is_reasoning
    assert answered.reply == Reply("4", "stop", 10, 0, 32, 30)
    assert (type(blocked), type(cut)) == (Refused, Refused)
    assert (eaten.reply.text, eaten.reply.finish) == ("", "length")
