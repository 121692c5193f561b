import threading
from contextlib import suppress

import pytest

from stepdial.models.failures import BudgetSpent
from stepdial.models.ledger import Ledger
from stepdial.models.lm import Call
from stepdial.models.prices import Price
from tests.loopback import Loopback
from tests.stepdial.models.asking import ask, ask_all, completion

PRICE = Price(1, 10)


def billing(prompt_tokens=10, reply_tokens=20_000):
    return completion({"content": "4"}, usage={"prompt_tokens": prompt_tokens, "completion_tokens": reply_tokens})


@pytest.mark.parametrize("bill", [billing(), billing(200_000, 1)])
@pytest.mark.parametrize(("cap", "calls"), [(0.5, 2), (3, 14)])
def test_the_cost_cap_holds_against_a_server_that_bills_past_the_limit(connect, ledger, caplog, bill, cap, calls):
    ledger.max_cost = cap
    with Loopback(lambda body: bill, latency=0.01) as server:
        outcomes = ask_all(connect(server, price=PRICE, concurrency=32), range(40), threads=32, max_tokens=100)
    assert {each.cap for each in outcomes if not isinstance(each, Call)} == {"cost"}
    assert (server.answered, ledger.spent.cost <= cap) == (calls, True)
    assert caplog.text.count("more than the request allows") == 1


def test_a_resumed_run_knows_what_it_was_billed(connect, store):
    with Loopback(lambda body: billing()) as server:
        for _ in range(2):
            ledger = Ledger("run", store.spent("run"), max_cost=0.3)
            ask_all(connect(server, price=PRICE, ledger=ledger), range(4), max_tokens=100)
    assert server.answered == 1


@pytest.mark.parametrize(("cap", "first_alone"), [(None, False), (100, False), (0.5, True)])
def test_all_calls_go_out_together_far_from_a_cap_or_after_honest_bills(connect, ledger, cap, first_alone):
    together = threading.Barrier(8, timeout=30)

    def respond(body):
        if not body["messages"][0]["content"].startswith("first"):
            together.wait()
        return "4"

    ledger.max_cost = cap
    with Loopback(respond) as server:
        model = connect(server, price=PRICE)
        for number in range(6 * first_alone):
            ask(model, f"first {number}", max_tokens=100)
        ask_all(model, range(8), max_tokens=100)
    assert (server.most_in_flight, together.broken) == (8, False)


def test_one_short_reply_does_not_open_the_rest(connect, ledger):
    def respond(body):
        tokens = 20_000 if server.answered else 5
        return completion({"content": "4"}, usage={"prompt_tokens": 10, "completion_tokens": tokens})

    ledger.max_cost = 0.5
    with Loopback(respond, latency=0.05) as server, suppress(BudgetSpent):
        ask_all(connect(server, price=PRICE), range(32), max_tokens=100)
    assert 0.2 < ledger.spent.cost <= 0.5
