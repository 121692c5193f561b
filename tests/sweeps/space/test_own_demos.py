"""The model's own replies: which become demos, how each template shows them, and the hints that are sized by them."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import dspy
import pytest

import programs
from programs.prompt_file.file import PromptFile
from programs.prompt_file.opening import OpenedPrompt
from programs.references import ZERO_SHOT_COT
from stepdial import BadInput, Demo, ModelError, Step
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from stepdial.tasks import Question, Task
from strategies.writing import NothingWritten
from sweeps.callback import Callback
from sweeps.evaluate.drafting import own_replies
from sweeps.evaluate.metric import CheckedMetric
from sweeps.evaluate.prompt_file import prompt_file_task
from sweeps.evaluate.task import few_shot_task, program_task
from sweeps.models import Models
from sweeps.settings import Settings
from sweeps.space.dial import OwnReplies, Parts, Writers
from sweeps.space.dials.hint import Hint
from sweeps.space.dials.own_demos import OwnDemos, sets_of
from sweeps.space.program_template import ProgramTemplate
from sweeps.space.prompt_file_template import PromptFileTemplate
from sweeps.space.template import Output
from tests.loopback import Fault, prompt_text
from tests.scripted import Scripted

ROWS = tuple(Question(f"What is {n} + 1?", str(n + 1), fields={"q": f"What is {n} + 1?"}) for n in range(100, 130))
SUMS = Task("sums", "number", ROWS)
SERVER = SimpleNamespace(in_process=False)
GIVEN = (Demo.from_text("What is 1 + 2?", "One and two make three.", "3"),)


def working(n):
    return f"**Step 1: Add.**  \nWe start at {n}. Then {{{{ one }}}} more:\n\\[\n{n} + 1 = {n + 1}\n\\]\n\n---\n\nDone."


def asked(body):
    return int(re.findall(r"What is (\d+) \+ 1", prompt_text(body))[-1])


@pytest.fixture
def served():
    """Gives a server that responds as it is told to, and the models of a sweep against it."""
    with ExitStack() as closing:

        def serve(respond):
            server = closing.enter_context(Scripted(respond))
            settings = Settings(model="adder", base_urls=(server.url,), writer="template")
            return server, Models(settings, closing.enter_context(open_store(None)), Ledger("test"), closing, False)

        yield serve


def sent(task, models, server, parts):
    """The program of these parts, and the request that it sends."""
    program = task.template.program(parts, models.model)
    with dspy.context(lm=models.model.lm):
        task.template.run(program, task.splits.search_order[0])
    return program, server.requests[-1]


def test_only_right_replies_that_reason_become_demos_and_all_count_for_the_length(served):
    replies = {100: "It is 101.", 101: "Adding one, we get to 7. The answer is 7.", 102: "The answer is 103."}
    replies |= {103: f"<think>{'Hm. ' * 900}</think>\n\n{'We add one more. ' * 20}The answer is 104.\n"}
    replies |= {104: "104 + 1 = 105"}
    server, models = served(lambda body: replies.get(asked(body), "?"))
    task, tried = few_shot_task(SUMS, demos=GIVEN), []
    callback = type("Counting", (Callback,), {"drafted": lambda _, tries: tried.append(tries)})()
    own = own_replies(task, models, [*ROWS[:5], ROWS[0]], callback)
    assert [demo.text for demo in own.demos] == [f"{'We add one more. ' * 20}The answer is 104.", "104 + 1 = 105"]
    assert 0 < own.natural_tokens < 10 and sorted(tried) == [1, 2, 3, 4, 5]
    assert (own_replies(task, models, ROWS[:5], Callback()), server.answered) == (own, 5)

    config = models.decoding(task.template, GIVEN, models.model)
    with dspy.context(lm=models.model.lm):
        task.template.program(Parts((), config, reference=ZERO_SHOT_COT), models.model)(question=ROWS[0].text)
    assert server.answered == 5


@pytest.mark.parametrize("layout", ["chat", "text"])
def test_our_prompt_shows_a_reply_word_for_word_and_so_does_its_saved_copy(served, layout, tmp_path):
    server, models = served(lambda body: f"{working(asked(body))}\n\nThe answer is **{asked(body) + 1}**")
    task = few_shot_task(SUMS, demos=GIVEN, layout=layout)
    demos = own_replies(task, models, ROWS[:2], Callback()).demos
    program, request = sent(task, models, server, Parts(demos))
    assert f"{working(100)}\n\nThe answer is **101**" in prompt_text(request)
    assert "The answer is 101" not in prompt_text(request)
    with dspy.context(lm=models.model.lm):
        loaded, calls = programs.load(programs.export(program, tmp_path / "saved")), server.answered
        loaded(question=task.splits.search_order[0].text)
    assert server.answered == calls


def test_a_program_shows_its_reasoning_field_word_for_word_in_place_of_all_its_demos(served):
    def respond(body):
        n = asked(body)
        return f"<reasoning>\n{working(n)} The answer is {n + 1}.\n</reasoning>\n<answer>\n{n + 1}\n</answer>"

    server, models = served(respond)
    student = dspy.Predict("question -> reasoning, answer")
    student.demos = [
        {"question": ROWS[0].text, "reasoning": "Given.", "answer": "101.0"},
        {"question": "Bare?", "answer": "1"},
    ]
    rows = [dspy.Example(question=row.text, answer=row.answer).with_inputs("question") for row in ROWS]
    with dspy.context(lm=models.model.lm):
        template = ProgramTemplate(student, rows, None, predictor=None, reasoning_field=None, seed=0)
    task = program_task(template, CheckedMetric(lambda row, got: float(row.answer) == float(got.answer)))
    own = own_replies(task, models, [template.question_of(task.splits.demos[0])], Callback())
    assert "step by step" in server.requests[0]["messages"][0]["content"] and len(server.requests[0]["messages"]) == 2
    _, request = sent(task, models, server, Parts(own.demos))
    (reply,) = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
    assert f"\n{working(100)} The answer is 101.\n" in reply and "101.0" not in reply
    assert "Given." in prompt_text(sent(task, models, server, Parts(task.splits.demos))[1])


def chat(*turns):
    roles = ["system", *["user", "assistant"] * (len(turns) // 2)]
    return json.dumps([{"role": role, "content": text} for role, text in zip(roles, turns, strict=False)])


FORMS = {
    "json": lambda text, n: json.dumps({"why": text, "sum": n}, indent=1),
    "tags": lambda text, n: f"<thinking>\n{text}\n</thinking>\n\n<answer>{n}</answer>",
    "labels": lambda text, n: f"Reasoning: {text}\n\nAnswer: {n}",
    "plain": lambda text, n: f"{text}\nSo it is {n}.",
}
PLACES = {
    "turns": lambda q, a: chat("Add.", f"Sum: {q[0]}", a[0], f"Sum: {q[1]}", a[1], "Sum: {{ q }}"),
    "text": lambda q, a: (
        f"Add.\n\nExample 1:\nQ: {q[0]}\nA: {a[0]}\n\nExample 2:\nQ: {q[1]}\nA: {a[1]}\n\nGo on:\n\nQ: {{{{ q }}}}\nA:"
    ),
    "system": lambda q, a: chat(
        f"Add.\n\nInput: {q[0]}\nOutput: {a[0]}\n\nInput: {q[1]}\nOutput: {a[1]}\n\nBe kind.", "{{ q }}"
    ),
}


def file_task(text):
    return prompt_file_task(SUMS, OpenedPrompt(PromptFile("prompt", text), None))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_prompt_file_has_the_replies_where_its_demos_were_and_reads_them_back(served, form, place):
    server, models = served(lambda body: form(working(asked(body)), asked(body) + 1))
    given = [form("One more is added.", n).replace("\n\n", "\n") for n in (101, 8)]
    task = file_task(PLACES[place]([ROWS[0].text, "What is 7 + 1?"], given))
    own = own_replies(
        task,
        models,
        [task.template.question_of(task.splits.demos[0]) if place != "system" else ROWS[0], ROWS[1]],
        Callback(),
    )
    assert "step by step" in prompt_text(server.requests[0]) and "One more" not in prompt_text(server.requests[0])

    program, request = sent(task, models, server, Parts(own.demos))
    replies = [form(working(n), n + 1) for n in (100, 101)]
    expected = PromptFile("prompt", PLACES[place]([row.text for row in ROWS[:2]], ["{{ a }}", "{{ b }}"]))
    assert request["messages"] == expected.filled(
        {"q": task.splits.search_order[0].text, "a": replies[0], "b": replies[1]}
    )
    assert [shot.reply for shot in PromptFileTemplate(program).shots] == replies


def test_a_prompt_file_with_no_room_for_reasoning_makes_no_call(served):
    server, models = served(lambda body: "3")
    task = file_task(chat("Add.", "1 + 2", '{"sum": 3}', "{{ q }}"))
    assert (own_replies(task, models, ROWS, Callback()), server.answered) == (OwnReplies(), 0)


def test_a_failed_call_stops_the_sweep_and_does_not_change_the_demos(served, monkeypatch):
    def respond(body):
        raise Fault("server_error")

    monkeypatch.setattr("stepdial.models.retry.LONGEST_WAIT", 0.001)
    _, models = served(respond)
    with pytest.raises(ModelError, match=r"own replies failed.*Run the same command"):
        own_replies(few_shot_task(SUMS, demos=GIVEN), models, ROWS[:1], Callback())


def of_lengths(answers):
    return [Demo.word_for_word(str(n), "We add. " * (n + 1), answer) for n, answer in enumerate(answers)]


def places(answers):
    return {name: [int(demo.question) for demo in demos] for name, demos in sets_of(of_lengths(answers)).items()}


def test_the_sets_are_disjoint_where_they_can_be_and_show_more_than_one_answer():
    assert places("abcdefghijklmn") == {"shortest": [0, 1, 2, 3], "typical": [5, 6, 7, 8], "longest": [10, 11, 12, 13]}
    assert places("yyyyyyyyynnnnnn") == {
        "shortest": [0, 1, 9, 10],
        "typical": [5, 6, 11, 12],
        "longest": [7, 8, 13, 14],
    }
    assert all(0 in chosen for chosen in places("n" + "y" * 20).values())
    assert places("abcde")["longest"] == [1, 2, 3, 4]


def test_too_few_replies_and_bad_values_are_named():
    with pytest.raises(NothingWritten, match="wrote 1 usable demo, and a set needs 2"):
        OwnDemos().apply("typical", Parts(GIVEN), Writers(own_replies=lambda: OwnReplies(GIVEN)))
    with pytest.raises(BadInput, match=r"own.demos`? takes shortest, typical and longest, not 'best'"):
        OwnDemos(["best"])
    for bad in ("0%", "half", "-5%", "%"):
        with pytest.raises(BadInput, match="shares of the model's natural length"):
            Hint([bad])


@pytest.mark.parametrize(("natural", "limit"), [(183, 90), (730, 350), (12, 20)])
def test_a_share_of_the_natural_length_becomes_a_round_limit(natural, limit):
    hint, writers = Hint(["50%"]), Writers(own_replies=lambda: OwnReplies((), natural))
    assert hint.apply("50%", Parts(()), writers).hint == f"Think step by step and use less than {limit} tokens."
    assert [hint.needs_own_replies(value) for value in ("50%", "concise", "30")] == [True, False, False]


def test_a_step_added_to_a_plain_reply_stays_out_of_its_closing_formula():
    template, closing = file_task("Think.\n\nQ: {{ q }}\nA:").template, "So the sum is:\n\\[\n\\boxed{101}\n\\]"
    demo = template.own_demo_from(ROWS[0], None, Output(f"We start at 100.\n\nWe add one.\n\n{closing}"))
    file = template.program(Parts((demo.with_step(len(demo.steps), Step("New.")),)), SERVER).file
    assert f"A: We start at 100.\n\nWe add one.\n\nNew.\n\n{closing}\n\nQ: ?" in file.filled({"q": "?"})[0]["content"]


def test_the_cache_mark_of_a_replaced_demo_goes_to_the_last_new_one():
    mark = {"type": "text", "cache_control": {"type": "ephemeral"}}
    template = file_task(chat("Add.", "1 + 2", [mark | {"text": "One more.\nAnswer: 3"}], "{{ q }}")).template
    demos = tuple(template.own_demo_from(row, None, Output(f"Add one.\nAnswer: {row.answer}")) for row in ROWS[:2])
    contents = [message["content"] for message in template.program(Parts(demos), SERVER).file.messages]
    assert contents[::2] == ["Add.", "Add one.\nAnswer: 101", [mark | {"text": "Add one.\nAnswer: 102"}]]


def test_short_replies_need_no_marks_and_a_hint_still_ends_the_system_message():
    template = file_task(chat("Add.\n\nQ: 1 + 2\nA: One more. It is 3.", "{{ q }}")).template
    demo = template.own_demo_from(ROWS[0], None, Output("Add one.\nIt is 101."))
    system = template.program(Parts((demo,), hint="Be brief."), SERVER).file.messages[0]["content"]
    assert system == f"Add.\n\nQ: {ROWS[0].text}\nA: Add one.\nIt is 101.\n\nBe brief. Keep to the format of the reply."
