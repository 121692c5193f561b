from itertools import cycle

import dspy
import pytest

from stepdial.errors import ModelError
from stepdial.models import checks
from stepdial.models.checks import same_model
from stepdial.models.lm import Call
from tests.loopback import Loopback
from tests.stepdial.models.asking import ask, ask_all, completion, in_turn


@pytest.fixture(autouse=True)
def short_opening(monkeypatch):
    monkeypatch.setattr(checks, "OPENING_REPLIES", 3)


def answering_as(*names):
    return in_turn(*(completion({"content": f"from {name}"}, model=name) for name in names))


@pytest.mark.parametrize("through_dspy", [False, True])
def test_a_change_in_mid_run_stops_it_and_stores_no_reply_of_the_new_model(connect, ledger, store, through_dspy):
    with Loopback(answering_as(*["tiny-1"] * 4, "tiny-2", "tiny-1")) as server:
        route = {"name": dspy.LM("hosted_vllm/tiny", api_base=server.url), "base_urls": []} if through_dspy else {}
        outcomes = ask_all(connect(server, **route), range(7), threads=1)
        assert [type(each) for each in outcomes] == [Call] * 4 + [ModelError] * 3
        assert "now answers as 'tiny-2', and earlier replies came from 'tiny-1'" in str(outcomes[4])
        assert store.spent("run").calls == ledger.spent.calls == 5
        resumed = connect(server, **route)
        assert {call.reply.text for call in ask_all(resumed, range(7))} == {"from tiny-1"}
        assert not resumed.warnings


def test_a_change_between_invocations_stops_a_resumed_run_until_it_is_allowed(connect, monkeypatch):
    with Loopback(answering_as("tiny-1", "tiny-2")) as server:
        ask(connect(server), "a")
        for _ in range(2):
            assert "STEPDIAL_MIX_MODELS=1" in str(ask_all(connect(server), "ab", threads=1)[1])
        monkeypatch.setenv("STEPDIAL_MIX_MODELS", "1")
        assert ask_all(connect(server), "ab", threads=1)[1].reply.text == "from tiny-2"
        monkeypatch.delenv("STEPDIAL_MIX_MODELS")
        ask(replaying := connect(server), "a")
    assert "'tiny-1', 'tiny-2'" in replaying.warnings[0]


def test_a_new_model_is_no_mix_until_an_old_reply_is_replayed(connect):
    with Loopback(answering_as("tiny-1", "tiny-2")) as server:
        ask(connect(server), "a")
        ask(model := connect(server), "b")
        assert not model.warnings
        ask(model, "a")
        assert model.warnings


def test_names_that_take_turns_from_the_start_earn_one_warning(connect, caplog):
    names = cycle(["tiny-east", "tiny-west"])
    with Loopback(lambda body: completion({"content": "4"}, model=next(names))) as server:
        model = connect(server)
        assert {type(each) for each in ask_all(model, range(8), threads=1)} == {Call}
    assert "'tiny-east', 'tiny-west'" in model.warnings[0]
    assert caplog.text.count("several names") == 1


def test_a_server_that_joins_later_under_its_own_name_earns_a_warning(connect):
    with Loopback(answering_as("tiny-q4")) as first, Loopback(answering_as("tiny-q8")) as second:
        ask_all(connect(first), range(4))
        model = connect(first, second)
        assert {type(each) for each in ask_all(model, range(8), threads=1)} == {Call}
    assert "'tiny-q4', 'tiny-q8'" in model.warnings[0]


def test_another_spelling_or_no_name_is_no_change(connect):
    with Loopback(answering_as(*["tiny-1"] * 4, "/models/Tiny-1.gguf", None, "")) as server:
        model = connect(server)
        assert {type(each) for each in ask_all(model, range(7), threads=1)} == {Call}
    assert not model.warnings


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("gpt-4o", "openai/gpt-4o-2024-08-06", True),
        ("llama3.2", "llama3.2:latest", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20", False),
        ("/runs/1/final", "/runs/2/final", False),
    ],
)
def test_which_names_are_one_model(one, other, same):
    assert same_model(one, other) == same_model(other, one) == same
