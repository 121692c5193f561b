import re
import threading
from contextvars import ContextVar

import dspy
import pytest

from stepdial.errors import ModelError
from strategies import Compress, Expand, MakeEquation, ReadAgain, RepeatState, SelfVerify, ThinkAboutWord
from strategies.writing import ATTEMPTS
from tests.strategies import samples
from tests.strategies.samples import FERRY, added, scripted

GOOD = "The question asks how many passengers are aboard."


def competent(prompt):
    """A different, acceptable sentence about the ferry for each different request."""
    if "as an equation" in prompt:
        return "With x aboard, x = 46 - 19 = 27." if "27 + 12" not in prompt else "With y aboard, y = 27 + 12 = 39."
    return f"The ferry matters here, point {''.join(chr(97 + int(digit)) for digit in str(len(prompt)))}."


@pytest.mark.parametrize("kind", [ReadAgain, ThinkAboutWord, RepeatState, MakeEquation, SelfVerify])
def test_one_plain_request_with_one_example_and_only_the_steps_above(kind):
    writer, engine = scripted(competent)
    with dspy.context(lm=None, adapter=dspy.JSONAdapter()):
        (longer,) = Expand([kind()], writer=writer)(demos=[FERRY]).demos
    (request,) = engine.requests
    assert [message.role for message in request.messages] == ["user", "assistant", "user"]
    assert (request.config.temperature, request.config.max_tokens) == (0, None)
    position = [step.origin for step in longer.steps].index(kind.name)
    assert [step.text in engine.prompts[0] for step in FERRY.steps] == [index < position for index in range(3)]
    assert ("39" in engine.prompts[0]) == (kind is SelfVerify)


@pytest.mark.parametrize(
    "reply", [f"Step: {GOOD}", f'"{GOOD}"', f"<think>Hm.</think>\n**{GOOD}**", f"Sure:\n{GOOD[:-1]}"]
)
def test_wrapping_is_taken_off_a_reply(reply):
    writer, _ = scripted([reply])
    assert ReadAgain()(demo=FERRY, writer=writer).step.text == GOOD


def test_a_retry_says_what_was_rejected_and_is_never_the_same_request():
    writer, engine = scripted(["The ferry has 200 seats.", "The ferry has 200 seats.", GOOD])
    result = Expand([ReadAgain()], writer=writer)(demos=[FERRY])
    assert added(result.demos[0]) == [GOOD]
    assert len(set(engine.prompts)) == 3
    assert "it brings in 200" in engine.prompts[1]
    assert [each.text for each in result.rejected] == ["The ferry has 200 seats."]


@pytest.mark.parametrize(
    ("kind", "reply", "reason"),
    [
        (ReadAgain, "Bananas ripen quickly.", "does not restate"),
        (ThinkAboutWord, "Bananas ripen quickly.", "not about a word"),
        (RepeatState, "So far 46 + 12 = 58 passengers boarded.", "calculates something new"),
        (MakeEquation, "The passengers can be counted.", "no equation"),
        (MakeEquation, "The equation is x = 46 + 19.", "not a calculation that this question needs"),
        (SelfVerify, "That looks right.", "checks nothing"),
        (SelfVerify, "", "empty"),
    ],
)
def test_each_strategy_has_its_own_guard(kind, reply, reason):
    writer, engine = scripted(lambda prompt: reply)
    turn = kind()(demo=FERRY, writer=writer)
    assert (turn.step, turn.demo, len(engine.requests)) == (None, FERRY, ATTEMPTS)
    assert reason in turn.rejected[0].reason


def test_the_mix_moves_on_and_a_short_demo_says_why():
    writer, _ = scripted(lambda prompt: "To check, 39 - 12 = 27." if "39" in prompt else "No. Never.")
    result = Expand([ReadAgain(), SelfVerify()], 3, writer=writer)(demos=[FERRY])
    assert added(result.demos[0]) == ["To check, 39 - 12 = 27."]
    assert {(each.strategy, each.reason[:10]) for each in result.rejected} == {
        ("ReadAgain", "it is more"),
        ("SelfVerify", "it repeats"),
    }


@pytest.mark.parametrize("module", [Expand, Compress])
def test_a_writer_with_nothing_usable_is_an_error_not_a_fallback(module):
    writer, _ = scripted(lambda prompt: "No. Never.")
    with pytest.raises(ModelError, match='writer="template"'):
        module(writer=writer)(demos=[FERRY, samples.COIN])


def test_a_strategy_that_does_not_fit_costs_nothing():
    writer, engine = scripted(competent)
    assert Expand([MakeEquation()], writer=writer)(demos=[samples.COIN]).demos == (samples.COIN,)
    assert engine.requests == []


def test_a_longer_level_repeats_the_shorter_ones_requests_and_adds_one():
    previous, asked = FERRY, []
    for level in range(1, 9):
        writer, engine = scripted(competent)
        (current,) = Expand(steps=level, writer=writer)(demos=[FERRY]).demos
        assert len(current.steps) == len(previous.steps) + 1
        assert tuple(step for step in current.steps if step in previous.steps) == previous.steps
        assert engine.prompts[: len(asked)] == asked
        previous, asked = current, engine.prompts


def test_a_model_merges_and_is_told_what_it_lost():
    def reply(prompt):
        numbers = re.findall(r"\d+", " ".join(re.findall(r"(?:First|Second): (.*)", prompt)))
        return f"Aboard: {', '.join(dict.fromkeys(numbers))}." if "it loses" in prompt else "Some passengers."

    writer, engine = scripted(reply)
    (shorter,) = Compress(-2, writer=writer)(demos=[FERRY]).demos
    assert [(step.origin, step.text) for step in shorter.steps] == [("merged", "Aboard: 46, 19, 27, 12, 39.")]
    assert len(engine.requests) == 4


def test_demos_are_written_side_by_side_in_the_callers_context():
    marker, together = ContextVar("marker"), threading.Barrier(3, timeout=20)
    marker.set("ferry")

    def reply(prompt):
        together.wait()
        return f"The question is about the {marker.get()}."

    demos = Expand([ReadAgain()], writer=scripted(reply)[0])(demos=[FERRY] * 3).demos
    assert [added(demo) for demo in demos] == [["The question is about the ferry."]] * 3


def test_an_error_from_the_model_call_comes_through_untouched():
    error = RuntimeError("over budget")

    class Refusing(dspy.LM):
        def __call__(self, *args, **kwargs):
            raise error

    with pytest.raises(RuntimeError) as raised:
        Expand(writer=Refusing("test/writer", engine=samples.Script(competent)))(demos=[FERRY, FERRY])
    assert raised.value is error
