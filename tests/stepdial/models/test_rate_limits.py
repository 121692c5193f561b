import threading
import time

import pytest

from stepdial.errors import ModelError
from stepdial.models import retry
from stepdial.models.failures import CallFailed
from stepdial.models.lm import Call
from tests.loopback import Loopback, prompt_text
from tests.stepdial.models.asking import ask_all, error, in_turn
from tests.waiting import eventually


def limited(retry_after=None):
    return error(429, "Slow down.", headers={"Retry-After": retry_after} if retry_after else {})


@pytest.fixture
def short_minute(monkeypatch):
    monkeypatch.setattr(retry, "RATE_LIMITED_SECONDS", 0.1)
    monkeypatch.setattr(retry, "RATE_LIMITED_ATTEMPTS", 10**6)


def test_the_wait_outlasts_a_limit_on_each_minute_and_ends_well_within_two():
    assert 60 < retry.RATE_LIMITED_SECONDS <= 90 - retry.LONGEST_WAIT


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("retry_after", [None, "0.01"])
def test_endless_rate_limits_stop_the_run(connect, short_minute, threads, retry_after):
    with Loopback(lambda body: limited(retry_after)) as server:
        outcomes = ask_all(connect(server), range(9), threads)
    assert isinstance(outcomes[-1], ModelError)
    assert "Lower `concurrency`" in str(outcomes[-1])


def test_a_longer_retry_after_is_waited_out(connect, short_minute):
    scripts = {prompt: in_turn(limited("0.2"), "fine") for prompt in "ab"}
    with Loopback(lambda body: scripts[prompt_text(body)](body)) as server:
        assert {type(each) for each in ask_all(connect(server), "ab")} == {Call}


def test_rate_limits_behind_a_long_call_do_not_stop_the_run(connect, short_minute, monkeypatch):
    monkeypatch.setattr(retry, "LONGEST_WAIT", 0.05)
    with Loopback(lambda body: time.sleep(0.4 * (not server.answered)) or "fine", capacity=1) as server:
        assert {type(each) for each in ask_all(connect(server, concurrency=64), "abc")} == {Call}


def test_one_prompt_that_is_always_turned_away_fails_alone(connect, short_minute):
    with Loopback(lambda body: limited() if prompt_text(body) == "b" else "fine") as server:
        assert [type(each) for each in ask_all(connect(server), "abc", threads=1)] == [Call, CallFailed, Call]


def test_the_model_says_what_it_is_waiting_for(connect):
    with Loopback(lambda body: limited("200")) as server:
        model, seen = connect(server), []
        threading.Thread(
            target=lambda: (seen.append(eventually(lambda: model.activity.waiting_for)), model.abort())
        ).start()
        ask_all(model, "a")
    assert (seen, model.activity.waiting_for) == (["a rate limit to lift"], None)
