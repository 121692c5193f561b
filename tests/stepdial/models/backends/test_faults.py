import time
from email.utils import formatdate

import pytest

from stepdial.errors import ModelError
from stepdial.models import retry
from stepdial.models.backends.faults import ErrorReader, read_error, read_retry_after
from stepdial.models.failures import CallFailed, PromptTooLong, Refused, Transient, cause_of
from stepdial.models.ledger import Ledger
from stepdial.models.lm import Call, recording
from stepdial.models.retry import Throttle
from tests.loopback import TRANSIENT, Fault, Faults, Loopback, Raw, prompt_text
from tests.stepdial.models.asking import ask, ask_all, completion, echo, error, in_turn


def failing(kind, only=None):
    def respond(body):
        if only in (None, prompt_text(body)):
            raise Fault(kind)
        return echo(body)

    return respond


@pytest.mark.parametrize("api", ["chat", "completions"])
def test_a_run_with_faults_equals_a_clean_one(connect, api):
    results = []
    for faults in (None, Faults(0.15, seed=3, hang_seconds=0.05)):
        ledger = Ledger(f"faults: {bool(faults)}")
        with Loopback(echo, faults=faults) as server:
            calls = ask_all(connect(server, ledger=ledger, api=api), range(200))
        results.append(([call.reply for call in calls], ledger.spent))
    assert set(server.injected) == set(TRANSIENT)
    assert results[0] == results[1]


def test_a_hang_is_cut_off_and_retried(connect):
    hung = []

    def hang_once(body):
        if not hung:
            hung.append(body)
            raise Fault("hang")
        return "fine"

    with Loopback(hang_once, faults=Faults(0, hang_seconds=600)) as server:
        assert ask(connect(server, timeout=0.2)).reply.text == "fine"


@pytest.mark.parametrize(
    "broken",
    [
        Raw(b""),
        Raw(b"<html>Bad gateway</html>", 502),
        Raw(b"<html>Sign in</html>"),
        Raw([]),
        Raw({"choices": [None]}),
        Raw({"choices": [{"message": None}]}),
        Raw({"choices": "none"}),
        Raw({"error": {"code": 502, "message": "The provider went away."}}),
        Raw(b'{"choices": [', headers={"Content-Length": 999, "Connection": "close"}),
        completion({"content": "The answer i"}, "error"),
    ],
)
def test_a_broken_response_is_retried_and_never_stored(connect, ledger, broken):
    with Loopback(in_turn(broken, "fine")) as server:
        assert ask(connect(server, timeout=0.3)).reply.text == "fine"
    assert ledger.spent.calls == 1


@pytest.mark.parametrize(("content", "finish"), [(None, "length"), ("", "length"), ("", "stop")])
def test_an_empty_reply_is_still_a_reply(connect, content, finish):
    with Loopback(lambda body: completion({"content": content}, finish)) as server:
        model = connect(server)
        assert (ask(model).reply.text, ask(model).reply.finish, len(server.requests)) == ("", finish, 1)


def test_one_prompt_that_always_fails_does_not_stop_the_others(connect, ledger):
    with Loopback(failing("server_error", only="poison")) as server:
        poison, fine = ask_all(connect(server), ["poison", "fine"], threads=1)
    assert (type(poison), type(fine)) == (CallFailed, Call)
    assert (len(server.requests), ledger.spent.calls) == (retry.ATTEMPTS + 1, 1)


def test_a_rejection_is_fatal_unless_the_same_settings_have_worked(connect):
    with Loopback(lambda body: error(400, "No.") if prompt_text(body) == "odd" else "fine") as server:
        assert [type(each) for each in ask_all(connect(server), ["a", "odd", "b"], 1)] == [Call, CallFailed, Call]
        assert all(isinstance(each, ModelError) for each in ask_all(connect(server), ["odd", "c"], 1))


@pytest.mark.parametrize(
    ("kind", "fix"), [("bad_key", "STEPDIAL_API_KEY"), ("unknown_model", "Check `model`"), ("quota", "Add credit")]
)
def test_a_fatal_fault_is_met_once_and_names_its_fix(connect, ledger, kind, fix):
    with Loopback(failing(kind)) as server:
        outcomes = ask_all(connect(server, concurrency=2), range(30))
    assert all(isinstance(each, ModelError) and fix in str(each) for each in outcomes)
    assert len(server.requests) <= 8
    assert ledger.spent.calls == 0


@pytest.mark.parametrize("ever_answered", [False, True])
def test_a_dead_server_stops_the_run(connect, monkeypatch, ever_answered):
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0.05)
    with Loopback(echo) as server:
        model = connect(server)
        if ever_answered:
            ask(model)
    outcomes = ask_all(model, range(20))
    assert all(isinstance(each, ModelError) and "server is running" in str(each) for each in outcomes)


@pytest.mark.parametrize("kind", ["unavailable", "null_content"])
def test_a_server_that_never_gives_a_reply_stops_the_run(connect, kind):
    with Loopback(failing(kind)) as server:
        assert isinstance(ask_all(connect(server, concurrency=16), range(40), 16)[-1], ModelError)


def test_a_long_prompt_fails_alone_and_is_on_the_tape(connect, ledger):
    with Loopback(failing("too_long", only="long")) as server:
        model = connect(server)
        with recording() as trace, pytest.raises(PromptTooLong) as raised:
            model.lm("long")
        assert (trace.failure, trace.calls, ledger.spent.calls) == (raised.value, [], 0)
        assert ask(model).reply.text


@pytest.mark.parametrize(
    "respond",
    [
        failing("content_filter"),
        in_turn(completion({"content": "Half a"}, "content_filter")),
        in_turn(completion({"content": None, "refusal": "I will not."})),
    ],
)
def test_a_refusal_is_bought_once(connect, respond):
    with Loopback(respond) as server:
        for _ in range(2):
            with pytest.raises(Refused):
                ask(connect(server))
        assert len(server.requests) == 1


def test_retry_after_is_obeyed(connect):
    arrivals = []
    replies = in_turn(error(429, "Wait.", headers={"Retry-After": "0.2"}), "fine")
    with Loopback(lambda body: arrivals.append(time.monotonic()) or replies(body)) as server:
        ask(connect(server))
    assert arrivals[1] - arrivals[0] >= 0.2


def test_every_form_of_retry_after_is_read():
    assert read_retry_after([("Retry-After-Ms", "250"), ("Retry-After", "1")]) == 0.25
    assert read_retry_after([("retry-after", formatdate(time.time() + 100, usegmt=True))]) == pytest.approx(100, abs=5)
    assert not any(read_retry_after([("retry-after", value)]) for value in ("soon", "nan", "-1"))


def test_concurrency_settles_near_what_the_server_allows(connect):
    with Loopback(echo, latency=0.02, capacity=4) as server:
        outcomes = ask_all(connect(server, concurrency=32), range(150), threads=32)
    assert all(isinstance(each, Call) for each in outcomes)
    assert 0 < server.injected["rate_limit"] < 100


def test_the_throttle_recovers():
    throttle = Throttle(10)
    with pytest.raises(Transient), throttle.slot(lambda: None):
        raise Transient("rate_limit", "")
    assert throttle.limit == 7
    for _ in range(40):
        with throttle.slot(lambda: None):
            pass
    assert throttle.limit == 10


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (400, {"object": "error", "message": "This model's maximum context length is 8 tokens."}, PromptTooLong),
        (400, {"error": {"type": "exceed_context_size_error", "message": "too big"}}, PromptTooLong),
        (400, {"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}}, PromptTooLong),
        (413, "", PromptTooLong),
        (403, {"error": {"code": 403, "message": "Your input was flagged for violence"}}, Refused),
        (400, {"error": {"code": "content_filter", "message": "filtered"}}, Refused),
        (402, {"error": {"code": 402, "message": "Buy more"}}, ModelError),
        (404, {"error": {"code": "DeploymentNotFound", "message": "none"}}, ModelError),
        (400, [{"error": {"message": "API key not valid."}}], ModelError),
        (429, {"error": {"code": "429", "message": "You exceeded the token rate limit."}}, Transient),
        (503, {"error": {"message": "Loading model"}}, Transient),
        (529, {"error": {"type": "overloaded_error", "message": "Overloaded"}}, Transient),
    ],
)
def test_each_servers_way_of_saying_it_is_understood(status, body, expected):
    assert type(ErrorReader("here", "tiny", "KEY").fault(status, *read_error(body))) is expected


def test_a_quota_that_resets_in_hours_is_not_waited_for():
    assert "wait 120 minutes" in str(ErrorReader("here", "tiny", "KEY").fault(429, "Daily limit", retry_after=7200))


def test_an_echoed_key_and_control_characters_are_not_passed_on(connect, monkeypatch):
    monkeypatch.setenv("STEPDIAL_API_KEY", "hunter2")
    with Loopback(lambda body: error(401, "hunter2 is wrong\x1b[2J")) as server, pytest.raises(ModelError) as raised:
        ask(connect(server))
    assert "*** is wrong\\x1b[2J" in str(raised.value)


def test_the_cause_is_dug_out_of_wrappers():
    ours, wrapper, unrelated = Refused("no"), RuntimeError(), KeyError()
    wrapper.__cause__ = ours
    assert (cause_of(wrapper), cause_of(unrelated)) == (ours, unrelated)
