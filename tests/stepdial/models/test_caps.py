import threading
import time

import pytest

from stepdial.models.failures import Aborted, BudgetSpent
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.lm import Call
from stepdial.models.prices import Price
from tests.loopback import Fault, Faults, Loopback, prompt_text
from tests.stepdial.models.asking import ask, ask_all, completion, echo, error, in_turn


def caps_hit(outcomes):
    return {each.cap for each in outcomes if not isinstance(each, Call)}


def test_the_call_cap_is_met_exactly_despite_threads_and_faults(connect, ledger, store):
    ledger.max_calls = 25
    with Loopback(echo, latency=0.005, faults=Faults(0.3, retry_after=0, hang_seconds=0.01)) as server:
        outcomes = ask_all(connect(server, concurrency=16), range(60), threads=16)
    assert caps_hit(outcomes) == {"calls"}
    assert server.answered == ledger.spent.calls == 25
    assert server.injected.total() > 0
    assert store.spent("run") == ledger.spent


@pytest.mark.parametrize("letter", ["a", "漢", "😀"])
def test_the_cost_cap_holds_even_if_every_byte_is_a_token(connect, ledger, letter):
    def dearest(body):
        usage = {"prompt_tokens": len(prompt_text(body).encode()) + 30, "completion_tokens": body["max_tokens"]}
        return completion({"content": "x"}, "length", usage)

    ledger.max_cost = 0.03
    with Loopback(dearest, latency=0.005) as server:
        model = connect(server, price=Price(1, 2), concurrency=16)
        outcomes = ask_all(model, [f"{n}{letter * 500}" for n in range(40)], threads=16, max_tokens=200)
    assert caps_hit(outcomes) == {"cost"}
    bought = next(outcome for outcome in outcomes if not isinstance(outcome, Exception))
    assert 0.03 - model.worst_cost(bought.request) * 1.01 < ledger.spent.cost <= 0.03


def test_calls_wait_for_reservations_that_will_not_be_used_in_full(connect, ledger):
    ledger.max_cost = 0.0025
    with Loopback(echo, latency=0.005) as server:
        outcomes = ask_all(connect(server, price=Price(0, 1)), range(20), max_tokens=1000)
    assert not caps_hit(outcomes)
    assert server.most_in_flight <= 2


def test_a_paid_request_always_has_a_token_limit(connect):
    with Loopback(echo) as server:
        ask(connect(server, price=Price(1, 1)), "paid")
        ask(connect(server), "unpaid")
    assert [body.get("max_tokens") for body in server.requests] == [4096, None]


def test_two_models_share_the_caps_and_replays_stay_free(connect, ledger):
    ledger.max_calls = 2
    with Loopback(echo) as server:
        tested, writer = connect(server), connect(server, name="writer")
        ask(tested), ask(writer)
        with pytest.raises(BudgetSpent, match="`max_calls`"):
            ask(tested, "more")
        ledger.max_minutes = 0
        assert ask(tested).replayed


@pytest.mark.parametrize(
    ("cap", "kept"), [("calls", {"calls": 4}), ("cost", {"cost": 0.35}), ("minutes", {"seconds": 60})]
)
def test_what_is_kept_back_is_out_of_reach_until_released(cap, kept):
    ledger = Ledger("run", Spent(calls=6, cost=0.6), max_calls=10, max_cost=1.0, max_minutes=1)
    ledger.keep_back(**kept)
    with pytest.raises(BudgetSpent) as raised:
        ledger.reserve(0.1)
    assert raised.value.cap == cap
    ledger.keep_back()
    ledger.reserve(0.1)


def test_known_costs_stay_capped_beside_a_model_of_unknown_price():
    ledger = Ledger("run", Spent(calls=1, cost=0.9) + Spent(calls=1, cost=None), max_cost=1.0)
    assert ledger.spent.cost is None
    with pytest.raises(BudgetSpent):
        ledger.reserve(0.2)


def test_a_billed_failure_costs_money_but_is_no_call(connect, ledger, store):
    billed = completion({"content": None}, usage={"prompt_tokens": 1000, "completion_tokens": 0})
    with Loopback(in_turn(billed, "fine")) as server:
        assert ask(connect(server, price=Price(1, 0))).reply.text == "fine"
    assert (ledger.spent.calls, ledger.spent.cost) == (1, 0.001001)
    assert store.spent("run") == ledger.spent


def test_no_call_starts_that_would_end_after_the_deadline(connect, ledger):
    with Loopback(echo, latency=0.3) as server:
        model = connect(server)
        ask(model)
        ledger.max_minutes = 10
        ledger.keep_back(seconds=ledger.seconds_left - 0.25)
        assert caps_hit(ask_all(model, ["late"])) == {"minutes"}
        assert len(server.requests) == 1


def test_no_retry_is_waited_for_past_the_deadline(connect, ledger):
    ledger.max_minutes = 1
    with Loopback(lambda body: error(429, "Wait.", headers={"Retry-After": "200"})) as server:
        assert caps_hit(ask_all(connect(server), ["hello"])) == {"minutes"}


def test_a_hung_call_ends_at_the_deadline(connect, ledger):
    with Loopback(echo, latency=600) as server:
        model = connect(server)
        ledger.max_minutes = 10
        ledger.keep_back(seconds=ledger.seconds_left - 0.2)
        assert caps_hit(ask_all(model, ["hello"])) == {"minutes"}


def test_abort_ends_waits_and_still_stores_the_call_in_flight(connect):
    release = threading.Event()

    def respond(body):
        if prompt_text(body) == "backing off":
            raise Fault("rate_limit")
        release.wait()
        return "paid for"

    with Loopback(respond, faults=Faults(0, retry_after=200)) as server:
        model = connect(server)

        def abort_once_both_are_sent():
            while len(server.requests) < 2:
                time.sleep(0.005)
            model.abort()
            release.set()

        threading.Thread(target=abort_once_both_are_sent).start()
        waiting, sent, later = ask_all(model, ["backing off", "in flight", "later"], threads=2)
        assert isinstance(waiting, Aborted)
        assert isinstance(later, Aborted)
        assert ask(connect(server), "in flight").replayed
        assert sent.reply.text == "paid for"
