import pytest

from stepdial.models.prices import Price, listed_price
from tests.loopback import Loopback
from tests.stepdial.models.asking import ask, completion

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


def billed(usage=None, **more):
    return lambda body: completion({"content": "4"}, usage=USAGE | (usage or {}), **more)


@pytest.mark.parametrize(
    ("asked", "served", "times", "reserved"),
    [("priority", None, 2, 2), ("priority", "default", 1, 2), (None, "priority", 2, 1), ("flex", "flex", 0.5, 1)],
)
def test_the_ledger_counts_the_tier_that_served(connect, ledger, monkeypatch, asked, served, times, reserved):
    with Loopback(billed(service_tier=served)) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        model = connect(name="openai/gpt-5")
        call = ask(model, max_tokens=10_000, service_tier=asked)
    assert ledger.spent.cost == pytest.approx(times * model.price.cost(100, 10))
    assert model.worst_cost(call.request) == pytest.approx(reserved * model.price.cost(0, 10_000), rel=0.01)


def test_priority_is_never_taken_for_the_standard_price():
    price = listed_price("gemini-2.5-flash", provider="gemini")
    assert price.at("priority").output > price.output == price.at("auto").output


@pytest.mark.parametrize(
    ("usage", "price", "cost"),
    [
        ({"cost": 0.002}, None, 0.002),
        ({"cost": 0}, Price(1, 1), 0),
        ({"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}, None, 0.021),
        ({"cost": 0.001, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.001}}, None, 0.001),
        ({"cost": -1}, Price(1, 1), 0.00011),
        ({"cost": {"total": 5}}, Price(1, 1), 0.00011),
    ],
)
def test_a_reported_bill_is_taken_if_it_makes_sense(connect, ledger, caplog, usage, price, cost):
    with Loopback(billed(usage)) as server:
        bought, replayed = (ask(connect(server, price=price)) for _ in range(2))
    assert (ledger.spent.cost, bought.cost, replayed.cost) == pytest.approx((cost, cost, cost))
    assert not caplog.text
