import threading

import dspy
import pytest

from stepdial.models import client, retry
from stepdial.models.failures import BudgetSpent
from stepdial.models.prices import Price
from tests.loopback import Drip, Loopback
from tests.stepdial.models.asking import ask, ask_all, completion, in_turn
from tests.waiting import eventually


def through_dspy(server, **settings):
    return {"name": dspy.LM("hosted_vllm/tiny", api_base=server.url, **settings)}


def direct(server):
    return {"base_urls": [server.url]}


@pytest.mark.parametrize("route", [direct, through_dspy])
@pytest.mark.parametrize("in_headers", [False, True])
def test_a_dripping_server_cannot_outlast_the_timeout(connect, route, in_headers):
    with Loopback(in_turn(Drip(in_headers=in_headers), "fine")) as server:
        assert ask(connect(**route(server), timeout=0.2)).reply.text == "fine"


@pytest.mark.parametrize("route", [direct, through_dspy])
def test_a_dripping_server_cannot_outlast_the_time_cap(connect, ledger, route):
    with Loopback(lambda body: Drip()) as server:
        model = connect(**route(server))
        ledger.max_minutes = 10
        ledger.keep_back(seconds=ledger.seconds_left - 0.2)
        assert [each.cap for each in ask_all(model, "ab")] == ["minutes"] * 2


def test_a_server_that_drips_past_the_deadline_is_hung_up_on(connect, monkeypatch):
    monkeypatch.setattr(retry, "ATTEMPTS", 1)
    with Loopback(lambda body: Drip()) as server:
        assert "timeout" in str(ask_all(connect(server, timeout=0.2), "a")[0])
        assert eventually(lambda: server.requests and not server.open_connections)


def test_spaces_that_keep_a_connection_open_do_no_harm(connect):
    with Loopback(lambda body: Drip(seconds=0.1, then=completion({"content": "4"}))) as server:
        assert (ask(connect(server)).reply.text, len(server.requests)) == ("4", 1)


def test_an_lms_own_timeout_is_its_deadline(connect):
    with Loopback(in_turn(Drip(), "fine")) as server:
        assert ask(connect(**through_dspy(server, timeout=0.2))).reply.text == "fine"


def test_an_engine_that_answers_after_the_time_cap_is_left_behind_and_its_reply_is_kept(connect, ledger, store):
    release = threading.Event()

    class Stuck:
        def complete(self, request):
            release.wait()
            return dspy.lm15.Response(None, "stuck", dspy.lm15.Message.assistant("4"), "stop", dspy.lm15.Usage(3, 1))

    model = connect(name=dspy.LM("local/stuck", engine=Stuck()), price=Price(1, 1))
    ledger.max_minutes = 10
    ledger.keep_back(seconds=ledger.seconds_left - 0.2)
    with pytest.raises(BudgetSpent):
        ask(model)
    release.set()
    assert eventually(lambda: store.spent("run").calls)
    assert (ask(model).replayed, ledger.spent.cost) == (True, 4e-6)


def test_a_reply_that_is_long_in_coming_is_what_the_model_waits_for(connect, monkeypatch):
    monkeypatch.setattr(client, "SLOW_SECONDS", 0.01)
    with Loopback(lambda body: eventually(lambda: model.activity.waiting_for)) as server:
        model = connect(server)
        assert (ask(model).reply.text, model.activity.waiting_for) == ("a slow reply", None)


def test_calls_share_threads_that_end_with_the_model():
    deadlines = retry.Deadlines()
    threads = {deadlines.within(60, threading.current_thread, print) for _ in range(200)}
    assert len(threads) < 50
    deadlines.close()
    assert eventually(lambda: not any(thread.is_alive() for thread in threads))
