import socket

import pytest

from stepdial.errors import BadInput
from stepdial.models.prices import Price, listed_price, parse_price


def test_each_kind_of_token_is_billed_once_at_its_own_rate():
    price = Price(2, 10, cached_input=0.5, cache_write=4)
    assert price.cost(1000, 100, 600, 300) == pytest.approx((100 * 2 + 600 * 0.5 + 300 * 4 + 100 * 10) / 1e6)
    assert price.most(1000, 100) == pytest.approx((1000 * 4 + 100 * 10) / 1e6)
    assert Price(2, 10).cost(1000, 0, 600) == pytest.approx(0.002)


def test_prices_are_read_from_text():
    assert parse_price("$0.15, 0.6") == Price(0.15, 0.6)
    assert parse_price("1,2,0") == Price(1, 2, 0)


@pytest.mark.parametrize("text", ["", "1", "1,2,3,4", "a,b", "-1,2", "nan,1", "1,inf"])
def test_unusable_prices_are_refused(text):
    with pytest.raises(BadInput, match="per million tokens"):
        parse_price(text)


def test_the_table_is_read_without_the_network(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    assert listed_price("gpt-3.5-turbo-1106", provider="openai") == Price(1, 2)
    assert listed_price("gpt-3.5-turbo-1106", url="https://api.openai.com/v1") == Price(1, 2)
    claude = listed_price("claude-sonnet-4-5", provider="anthropic")
    assert claude.cached_input < claude.input < claude.cache_write
    assert listed_price("gemini-2.5-pro", provider="gemini").output > 0


def test_an_unlisted_price_is_unknown_and_not_zero():
    assert listed_price("no-such-model", provider="openai") is None
    assert listed_price("gpt-4o", provider="no-such-provider") is None
    assert listed_price("gpt-4o", url="https://models.example/v1") is None
