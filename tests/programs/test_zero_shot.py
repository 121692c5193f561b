import asyncio

import dspy
import pytest
from dspy.lm15 import Message, Response, Usage

from programs import AutoCoT, ManualCoT, MustThinkMoreSteps, ZeroShot, ZeroShotCoT, export, load
from programs.rehearsal import dry_run, rehearse
from programs.zero_shot import read_triggered
from stepdial import BadInput
from stepdial.models.chat import ChatCompletions
from strategies import Expand

OPTIONS = "Which?\nAnswer Choices: (A) 1 (B) 2 (C) 3"
DIRECT = "Give only the answer, with no reasoning."


class Scripted:
    """Gives its replies in turn, and keeps the request bodies."""

    def __init__(self, *replies, finish="stop"):
        self.replies, self.finish, self.bodies = replies, finish, []

    def complete(self, request):
        text = self.replies[len(self.bodies) % len(self.replies)]
        self.bodies.append(ChatCompletions("local", "m").body(request))
        usage = Usage(input_tokens=1, output_tokens=1)
        return Response(id=None, model="m", message=Message.assistant(text), finish_reason=self.finish, usage=usage)

    def serving(self, name="local/m", **settings):
        return dspy.context(lm=dspy.LM(name, engine=self, async_engine=Awaited(self), cache=False, **settings))

    def turns(self, call):
        return [(message["role"], message["content"]) for message in self.bodies[call]["messages"]]


class Awaited:
    def __init__(self, engine):
        self.engine = engine

    async def complete(self, request):
        return self.engine.complete(request)


@pytest.mark.parametrize(
    ("kind", "question", "trigger", "reply", "answer"),
    [
        ("number", "How many?", "The answer (arabic numerals) is", " 1,200.\nBecause 3 + 5 = 8.", "1200"),
        ("choice", OPTIONS, "Among A through C, the answer is", " (B).", "B"),
        ("yes_no", "Is it?", "The answer (Yes or No) is", " No, it is not.", "no"),
        ("letters", "Join them.", "The answer is", ' "kela".', "kela"),
        ("text", "Where?", "The answer is", " Paris.\nIt is in France.", "Paris"),
    ],
)
def test_zero_shot_asks_with_the_trigger_of_its_kind(kind, question, trigger, reply, answer):
    with (model := Scripted(reply)).serving():
        predictions = [ZeroShot(kind, layout=layout)(question=question) for layout in ("text", "chat")]
    assert [(each.reasoning, each.answer) for each in predictions] == [("", answer)] * 2
    assert model.turns(0) == [("user", f"Q: {question}\nA: {trigger}")]
    assert model.turns(1) == [("user", f"{question}\n\n{DIRECT} {trigger}")]
    assert [body.get("stop") for body in model.bodies] == [["\nQ:"], None]


@pytest.mark.parametrize(("reply", "joined"), [("\n\nIt is 6 * 7.\n", "\n\nIt is 6 * 7."), ("It is.", " It is.")])
def test_in_text_the_second_call_continues_the_first(reply, joined):
    with (model := Scripted(reply, " 42.")).serving():
        prediction = ZeroShotCoT(layout="text")(question="How many?")
    first = "Q: How many?\nA: Let's think step by step."
    assert model.turns(0) == [("user", first)]
    assert model.turns(1) == [("user", f"{first}{joined}\nTherefore, the answer (arabic numerals) is")]
    assert [body["stop"] for body in model.bodies] == [["\nQ:"]] * 2
    assert (prediction.reasoning, prediction.answer, prediction.cut_off) == (reply.strip(), "42", False)


def test_in_chat_the_second_call_continues_the_conversation_and_has_the_last_word():
    with (model := Scripted("It is 6 * 7.\nThe answer is 41.", "42", finish="length")).serving():
        prediction = MustThinkMoreSteps(instructions="Be exact.")(question="How many?")
    assert model.turns(1) == [
        ("system", "Be exact."),
        ("user", "How many?\n\nLet's think step by step, you must think more steps."),
        ("assistant", "It is 6 * 7.\nThe answer is 41."),
        ("user", f"{DIRECT} Therefore, the answer (arabic numerals) is"),
    ]
    assert model.turns(0) == model.turns(1)[:2]
    assert (prediction.answer, prediction.cut_off) == ("42", True)


@pytest.mark.parametrize(
    ("name", "on_the_lm", "config", "limits"),
    [
        ("local/m", {}, {}, [None, 64]),
        ("local/m", {"max_tokens": 16000}, {"max_tokens": 500}, [500, 64]),
        ("local/m", {"max_tokens": 20}, {}, [20, 20]),
        ("local/m", {"max_tokens": 16000}, {}, [16000, 16000]),
        ("local/m", {}, {"max_tokens": 16000}, [16000, 16000]),
        ("local/deepseek-r1", {}, {"max_tokens": 4000}, [4000, 4000]),
        ("local/m", {}, {"max_tokens": 4000, "reasoning_effort": "low"}, [4000, 4000]),
    ],
)
def test_the_second_call_is_short_unless_the_model_thinks(name, on_the_lm, config, limits):
    with (model := Scripted("So.", "42")).serving(name, **on_the_lm):
        ZeroShotCoT(**config)(question="How many?")
    assert [body.get("max_tokens") for body in model.bodies] == limits


@pytest.mark.parametrize(
    ("reply", "kind", "commit", "paper"),
    [
        ("42 apples in 3 boxes", "number", "42", "42"),
        ("Therefore, the answer (arabic numerals) is **42**.", "number", "42", "42"),
        ("15 + 18 = 33\n33 - 31 = 2", "number", "2", "15"),
        (" 42. That is 40 + 2 = 42, or 21 pairs.", "number", "42", "42"),
        ("<think>5</think>42", "number", "42", "42"),
        ("I cannot tell.", "number", None, None),
        ("Among A through C, the answer is B.", "choice", "B", "B"),
        ("The answer (Yes or No) is No.", "yes_no", "no", "no"),
    ],
)
def test_a_reply_to_a_trigger_is_read_as_its_continuation(reply, kind, commit, paper):
    assert [read_triggered(reply, kind, reader=reader) for reader in ("commit", "paper")] == [commit, paper]


@pytest.mark.parametrize("layout", ["chat", "text"])
@pytest.mark.parametrize("method", [ZeroShot, ZeroShotCoT, MustThinkMoreSteps, ManualCoT, AutoCoT])
def test_a_copy_and_a_reload_send_the_same_requests(tmp_path, method, layout):
    program = method(kind="yes_no", instructions="Be exact.", layout=layout, max_tokens=90, temperature=0.5)
    with (model := Scripted("The answer is yes.")).serving():
        loaded = load(export(program, tmp_path))
        assert not model.bodies
        answers = [each(question="{why}").answer for each in (program, program.deepcopy())]
        answers.append(asyncio.run(loaded.acall(question="{why}")).answer)
        rehearse(program)
    *sent, rehearsed = model.bodies
    assert (type(loaded), answers) == (method, ["yes"] * 3)
    calls = 2 if issubclass(method, ZeroShotCoT) else 1
    assert sent == sent[:calls] * 3
    assert dry_run(program).calls == calls
    assert str(rehearsed).replace("{question}", "{why}") == str(sent[0])


def test_manual_cot_takes_added_steps():
    base = ManualCoT.for_task("multiarith")
    longer = Expand(steps=2).rewrite(base)
    assert type(longer) is ManualCoT
    assert {len(after.steps) - len(before.steps) for before, after in zip(base.demos, longer.demos, strict=True)} == {2}


@pytest.mark.parametrize("options", [{"kind": "date"}, {"layout": "raw"}])
def test_bad_options_are_refused(options):
    with pytest.raises(BadInput, match="Use"):
        ZeroShotCoT(**options)
