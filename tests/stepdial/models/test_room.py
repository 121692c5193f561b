"""A reply that stepdial's own limit cut is asked again with more room."""

import pytest

from stepdial.models.lm import recording
from stepdial.models.prices import Price
from stepdial.models.sending import request_for
from tests.loopback import Fault, Loopback
from tests.stepdial.models.asking import ask, completion


def long(words):
    return " ".join(f"w{n}" for n in range(words))


def limits(server):
    return [body["max_tokens"] for body in server.requests]


def test_later_replies_start_with_the_room_and_a_replay_in_any_order_is_free(connect, ledger):
    with Loopback(lambda body: long(5000)) as server:
        model = connect(server, price=Price(0, 1))
        limit = model.own_limit(1024)
        calls = [ask(model, prompt, max_tokens=limit) for prompt in "ab"]
        assert [(call.reply.finish, call.cost) for call in calls] == [("stop", 0.005)] * 2
        assert ledger.spent.reply_tokens == 1024 + 4096 + 2 * 5000
        model = connect(server)
        call = ask(model, "b", max_tokens=model.own_limit(1024))
    assert call.replayed and limits(server) == [1024, 4096, 16384, 16384]
    assert model.request_body(call.request) == server.requests[-1]


def test_a_scope_buys_its_own_longer_reply_once(connect):
    with Loopback(lambda body: long(1500)) as server:
        model = connect(server)
        limit = model.own_limit(1024)
        for scope in ("", "test", "test"):
            with recording(scope=scope):
                model.lm("Why?", max_tokens=limit)
    assert limits(server) == [1024, 4096, 4096]


@pytest.mark.parametrize(
    ("reply", "sent"),
    [
        ("Wait. " * 9000, [1024]),
        (f"{long(300)} " + f"{long(90)} " * 99, [1024]),
        (f"{long(1000)} " + "Let me check again. " * 9000, [1024, 4096]),
        (long(20000), [1024, 4096, 16384]),
    ],
    ids=["word", "paragraph", "late", "endless"],
)
def test_a_runaway_reply_gets_no_room_without_end_and_none_for_others(connect, reply, sent):
    with Loopback(lambda body: reply) as server:
        model = connect(server)
        limit = model.own_limit(1024)
        assert {ask(model, prompt, max_tokens=limit).reply.finish for prompt in "ab"} == {"length"}
    assert limits(server) == sent * 2


@pytest.mark.parametrize(
    ("thinking", "sent"),
    [
        (long(900), [16000, 64000]),
        ("Hm, again. " * 900, [16000]),
        ("The multiples of 2 are " + ", ".join(map(str, range(2, 900, 2))), [16000]),
        ("In order, they are " + ", ".join(str(n * n) for n in range(400)), [16000, 64000]),
    ],
    ids=["long", "loop", "counting", "a list"],
)
def test_thinking_that_is_cut_gets_room_unless_it_loops(connect, thinking, sent):
    with Loopback(lambda body: completion({"content": None, "reasoning_content": thinking}, "length")) as server:
        model = connect(server, name="qwen3-8b")
        ask(model, max_tokens=model.own_limit(16000))
    assert limits(server) == sent


@pytest.mark.parametrize(("words", "finish"), [(1500, "stop"), (2500, "length")])
def test_the_room_is_what_the_window_allows(connect, words, finish):
    def respond(body):
        if body["max_tokens"] > 3000:
            raise Fault("too_long")
        return long(words)

    with Loopback(respond) as server:
        for _ in range(2):
            model = connect(server)
            assert ask(model, max_tokens=model.own_limit(1024)).reply.finish == finish
    assert limits(server) == [1024, 4096, 2048] + [8192, 4096] * (finish == "length")


def test_a_users_limit_stays_even_if_it_equals_ours_and_a_missing_one_grows(connect):
    turns = [{"role": "user", "content": "Why?"}]
    with Loopback(lambda body: long(5000)) as server:
        model = connect(server, price=Price(1, 1))
        ask(model, max_tokens=model.own_limit(256, most=600))
        ask(model, "mine", max_tokens=256)
        model.lm(request_for(model.lm, {"messages": turns, "max_tokens": 4096}))
        assert model.lm(request_for(model.lm, {"messages": turns})).finish_reason == "stop"
    assert limits(server) == [256, 600, 256, 4096, 4096, 16384]
