"""Errors in the shapes that providers' users have reported."""

import dspy
import pytest

from stepdial.errors import ModelError
from stepdial.models import retry
from stepdial.models.failures import Refused
from tests.loopback import Loopback, Raw
from tests.stepdial.models.asking import ask, ask_all, completion, error, in_turn

FLAGGED = error(400, "Invalid prompt: your prompt was flagged as potentially violating our policy.", "invalid_prompt")
GEMINI_REPLY = Raw({"candidates": [{"content": {"role": "model", "parts": [{"text": "4"}]}, "finishReason": "STOP"}]})


def gemini_quota(quota, message="You exceeded your current quota."):
    details = [{"violations": [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel"}]}, {"retryDelay": "37s"}]
    return Raw({"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}, 429)


def in_flight_budget(headers=None):
    body = {"code": 402, "message": "Over budget.", "metadata": {"reason": "in_flight_budget_exhausted"}}
    return Raw({"error": body}, 402, headers or {})


@pytest.fixture
def reach(connect):
    def reach(server, provider):
        if provider is None:
            return connect(server, concurrency=1)
        return connect(name=dspy.LM(f"{provider}/tiny", api_base=server.url, api_key="key"), concurrency=1)

    return reach


@pytest.fixture
def stated_waits(monkeypatch):
    waits = []
    monkeypatch.setattr(retry, "back_off", lambda failures, retry_after=None: waits.append(retry_after) or 0)
    return waits


@pytest.mark.parametrize("provider", [None, "hosted_vllm"])
def test_a_flag_that_passes_is_retried_and_one_that_lasts_is_not_stored(reach, provider):
    with Loopback(in_turn(*[FLAGGED] * (retry.FLAGGED_ATTEMPTS + 1), "4")) as server:
        with pytest.raises(Refused, match="flagged"):
            ask(reach(server, provider))
        assert ask(reach(server, provider)).reply.text == "4"


@pytest.mark.parametrize(
    ("provider", "response", "wait"),
    [
        (None, in_flight_budget({"Retry-After": "120"}), 120),
        (None, in_flight_budget(), None),
        ("hosted_vllm", in_flight_budget({"Retry-After": "120"}), 120),
        (None, gemini_quota("PerMinute"), 37),
        ("gemini", gemini_quota("PerMinute", "Quota exceeded, limit: 10"), 37),
        (None, error(429, "Please retry in 250.5ms."), 0.2505),
    ],
)
def test_a_limit_that_will_lift_is_waited_for_as_long_as_stated(reach, stated_waits, provider, response, wait):
    with Loopback(in_turn(response, GEMINI_REPLY if provider == "gemini" else "4")) as server:
        assert ask(reach(server, provider)).reply.text == "4"
    assert stated_waits == [pytest.approx(wait)]


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        (None, gemini_quota("PerDay")),
        ("gemini", gemini_quota("PerDay")),
        ("gemini", gemini_quota("PerMinute", "Quota exceeded for metric: requests, limit: 0, model: tiny")),
        (None, error(429, "Rate limit exceeded: free-models-per-day-high-balance.")),
        (None, error(402, "This request requires more credits.")),
    ],
)
def test_a_quota_that_will_not_lift_today_stops_the_run_at_once(reach, stated_waits, provider, response):
    with Loopback(lambda body: response) as server:
        outcomes = ask_all(reach(server, provider), range(5), threads=1)
    assert all(isinstance(each, ModelError) and "quota at" in str(each) for each in outcomes)
    assert len(server.requests) == 1


@pytest.mark.parametrize("provider", [None, "deepseek"])
@pytest.mark.parametrize("finish", ["insufficient_system_resource", "aborted"])
def test_a_reply_that_the_server_gave_up_on_is_billed_and_asked_again(reach, ledger, provider, finish):
    unfinished = completion({"content": "The answer is 1"}, finish, {"prompt_tokens": 5, "completion_tokens": 100})
    with Loopback(in_turn(unfinished, "12")) as server:
        assert ask(reach(server, provider)).reply.text == "12"
    assert (ledger.spent.calls, ledger.spent.reply_tokens) == (1, 101)
