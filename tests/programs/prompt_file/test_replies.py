"""Reading replies and rewriting those of demos: scores, stops, steps, prose, free text and tool calls."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from programs.prompt_file.file import PromptFile
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_file.replies import FreeTextFormat
from programs.prompt_file.replies.detection import Clues, reply_format
from programs.transcript import transcript
from stepdial.demos import Step
from stepdial.tasks import Question
from sweeps.space.dial import Parts
from sweeps.space.dials.hint import HINTS
from sweeps.space.prompt_file_template import PromptFileTemplate
from sweeps.space.template import Output
from tests.programs.prompt_file.test_formats import ROWS, SERVER, chat, task_of, written

NO_LABELS = Clues(has_labels=False)
STEPS = [
    {"step": 1, "explanation": "Take one. Keep it.", "output": "1 so far"},
    {"step": 2, "explanation": "Add two more.", "output": "3 in all"},
]
SUPPORT = [
    "Hi Ana,\n\nSorry about the lamp. We will send another.\n\nIt should come in 5 days.",
    "Thanks for writing. Your refund is on its way. Write again if it is not there by Friday.",
    "Yes, we ship to Spain. So please order as usual, and choose your country at the checkout.",
]


def program_of(text, clues=NO_LABELS, kind="number"):
    """The program as it is after it was saved and opened."""
    file = PromptFile("p.json", text)
    saved = PromptFileProgram(file, reply_format(file, clues), kind).saved_form()
    return PromptFileProgram.from_saved(json.loads(json.dumps(saved)))


def read(program, reply):
    return program.answer_in(program.parts(reply), program.choices_in("")) or ""


@pytest.mark.parametrize("clues", [NO_LABELS, Clues(answers={"1", "2", "4"})], ids=["no labels", "labels"])
@pytest.mark.parametrize(
    "form",
    [
        "Reasoning: It has 3 flaws.\nScore: N/5",
        "Score: **N / 5**\nReasoning: It has 3 flaws.",
        "It has 3 flaws. I give it N out of 5.",
        "It has 3 flaws.\n\nRating: [[N]]",
        "It has 3 flaws. [[N]]",
        "<why>It has 3 flaws.</why><score>N/5</score>",
        '{"reasoning": "It has 3 flaws.", "score": "N/10"}',
        "N/5. It has 3 flaws.",
    ],
)
def test_a_score_out_of_a_number_is_no_fraction(form, clues):
    program = program_of(chat(form.replace("N", "2"), form.replace("N", "1"), system="Rate the card."), clues)
    assert read(program, form.replace("N", "4")) == "4"
    assert "flaws" not in program.replies.with_steps(form.replace("N", "4"), [])


@pytest.mark.parametrize(
    "system", ["Grade it.\nReasoning: <why>\nScore: <points>/5", "Rate it from 1 to 5.", "End with Score: X/5"]
)
def test_the_rules_alone_may_show_the_scale(system):
    assert read(program_of(chat(system=system)), "Reasoning: It has 3 flaws.\nScore: 4/5") == "4"


@pytest.mark.parametrize(
    ("system", "clues"), [("Find the chance.", NO_LABELS), ("Find the rate.", Clues(answers={"0.2", "0.8"}))]
)
def test_a_fraction_that_is_an_answer_stays_one(system, clues):
    program = program_of(chat("One in five.\nAnswer: 1/5", "Two in five.\nAnswer: 2/5", system=system), clues)
    assert read(program, "Answer: 4/5") == "0.8"


@pytest.mark.parametrize("key", ["stop", "stop_sequences"])
@pytest.mark.parametrize(
    ("start", "stop"),
    [
        ("<scratchpad>Add.</scratchpad>\n<answer>N", "</answer>"),
        ('{"why": "Add one.", "n": N', "}"),
        ("Add.\nAnswer: N\n", "END"),
    ],
)
def test_a_stop_sequence_never_comes_back_and_a_new_demo_has_it(start, stop, key):
    task = task_of(chat(start.replace("N", "3") + stop, **{key: [stop]}), "p.json")
    reply = Output(start.replace("N", "101"))
    assert task.scorer.grade(ROWS[0], reply).score == 1
    file = task.template.program(Parts((task.template.own_demo_from(ROWS[0], None, reply),)), SERVER).file
    assert file.messages[2]["content"] == reply.reply + stop
    assert written(task, ["Sum it."]).messages[2]["content"].endswith(stop)


def test_the_reasoning_and_its_latex_may_come_before_the_json():
    ending = '\n```json\n{"n": 3}\n```'
    task = task_of(chat(r"It is \frac{6}{2} in all. That is {three}." + ending), "p.json")
    assert task.scorer.grade(ROWS[0], Output(r'So \boxed{101}{}. {"n": 101}')).score == 1
    assert written(task, ["Halve six."]).saved == chat("Halve six." + ending)
    assert written(task, []).saved == chat(ending.strip())


def test_a_reply_goes_on_from_the_label_that_the_prompt_ends_with():
    scorer = task_of("Sum: 1 + 2\nReasoning: Add.\nOutput: 3\n\nSum: {{ q }}\nOutput:").scorer
    assert [scorer.grade(ROWS[0], Output(each)).score for each in (" 101", "Reasoning: 1.\nOutput: 101")] == [1, 1]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["Take one and keep it, then add two more."], [("Take one and keep it, then add two more.", "3 in all")]),
        (
            ["Read the question.", "Take one.", "Keep it.", "Add two more."],
            [("Read the question.", ""), ("Take one. Keep it.", "1 so far"), ("Add two more.", "3 in all")],
        ),
        ([], []),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_step_objects_keep_their_results_numbers_and_lines(steps, expected, indent):
    task = task_of(chat(json.dumps({"steps": STEPS, "total": 3}, indent=indent)), "p.json")
    objects = [{"step": n, "explanation": text, "output": output} for n, (text, output) in enumerate(expected, 1)]
    assert written(task, steps).saved == chat(json.dumps({"steps": objects, "total": 3}, indent=indent))


SCHEMA = {
    "$defs": {
        "Step": {"properties": {"explanation": {"type": "string"}, "next": {"$ref": "#/$defs/Step"}}},
        "Size": {"enum": ["small", "large"], "type": "string"},
    },
    "properties": {
        "analysis": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
        "steps": {"type": "array", "items": {"$ref": "#/$defs/Step"}, "minItems": 1},
        "result": {"type": "integer"},
    },
    "required": ["steps", "result"],
}
FORCED = {
    "chat": {
        "tools": [{"function": {"name": "other"}}, {"function": {"name": "add", "parameters": SCHEMA}}],
        "tool_choice": {"type": "function", "function": {"name": "add"}},
    },
    "responses": {"tools": [{"name": "add", "parameters": SCHEMA}], "tool_choice": "required"},
    "messages": {"tools": [{"name": "add", "input_schema": SCHEMA}], "tool_choice": {"type": "tool", "name": "add"}},
}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["Take one.", "Keep it.", "Add two more."]) | st.text(min_size=1), max_size=5))
def test_any_steps_make_objects_that_the_schema_takes(steps):
    reply = json.dumps({"steps": STEPS, "result": 3})
    replies = program_of(chat(reply, **FORCED["chat"]), Clues(answers={"3"})).replies
    objects = json.loads(replies.with_steps(reply, steps))["steps"]
    assert [each["step"] for each in objects] == list(range(1, max(len(objects), 1) + 1))
    assert all([*map(type, each.values())] == [int, str, str] for each in objects)
    assert " ".join(each["explanation"] for each in objects) == " ".join(steps)


@pytest.mark.parametrize(
    "held",
    [*FORCED.values(), {"text": {"format": {"schema": SCHEMA}}}, {"output_config": {"format": {"schema": SCHEMA}}}],
)
def test_the_schema_is_found_in_each_api(held):
    program = program_of(chat(**held), Clues(answers={"3"}))
    parts = program.parts('{"steps": [{"explanation": "Add."}], "result": 3}')
    assert (parts.reasoning, parts.answer) == ("Add.", "3")


def calling(api, demos, ids):
    """A request whose demos call a tool."""
    turns, results = [], []
    for (question, reasoning), call_id in zip([*demos, ("{{ q }}", None)], [*ids, None], strict=True):
        turns.append(
            {"role": "user", "content": [*results, {"type": "text", "text": question}] if results else question}
        )
        arguments = {"reasoning": reasoning, "result": 3}
        call = {"name": "add", "arguments": json.dumps(arguments)}
        if call_id and api == "chat":
            turns.append({"role": "assistant", "content": None, "tool_calls": [{"id": call_id, "function": call}]})
            turns += [
                {"role": "tool", "tool_call_id": call_id, "content": "ok"},
                {"role": "assistant", "content": "Done"},
            ]
        elif call_id and api == "responses":
            turns.append({"type": "function_call", "call_id": call_id, **call})
            turns.append({"type": "function_call_output", "call_id": call_id, "output": "ok"})
        elif call_id:
            turns.append({"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "input": arguments}]})
            results = [{"type": "tool_result", "tool_use_id": call_id, "content": "ok"}]
    return {"input" if api == "responses" else "messages": turns, **FORCED[api]}


def happenings(turns):
    """The questions, calls and results of a request, in order."""
    for part in (part for turn in turns for part in (turn, *turn.get("tool_calls", ()))):
        if isinstance(part.get("content"), list):
            yield from happenings(part["content"])
        elif arguments := part.get("function", part).get("arguments") or json.dumps(part.get("input") or {}).strip(
            "{}"
        ):
            yield "call", part.get("call_id") or part["id"], arguments.strip("{}")
        elif call_id := part.get("tool_call_id") or part.get("call_id") or part.get("tool_use_id"):
            yield "result", call_id
        elif text := part.get("text") or part.get("content"):
            yield "text", text


@pytest.mark.parametrize("api", FORCED)
def test_demos_that_call_a_tool_are_rewritten_dropped_and_added_with_their_results(api):
    def sent(demos):
        body = task.template.program(Parts(tuple(demos)), SERVER).file.body
        return list(happenings(body.get("messages") or body["input"]))

    def expected(demos, ids):
        body = calling(api, demos, ids)
        return list(happenings(body.get("messages") or body["input"]))

    task = task_of(json.dumps(calling(api, [("1 + 2", "Add two."), ("2 + 1", "Add one.")], "ab")), "p.json")
    first, second = task.splits.demos
    assert sent([]) == expected([], "")
    assert sent([replace(first, steps=())]) == expected([("1 + 2", "")], "a")
    assert sent([replace(second, steps=(Step("Sum."),))]) == expected([("2 + 1", "Sum.")], "b")

    reply = Output('{"reasoning": "Count.", "result": 3}')
    new = sent([*(task.template.own_demo_from(row, None, reply) for row in ROWS[:2]), second])
    ids = [each[1] for each in new if each[0] == "call"]
    assert len({*ids}) == 3
    assert new == expected([(ROWS[0].text, "Count."), (ROWS[1].text, "Count."), ("2 + 1", "Add one.")], ids)


@pytest.mark.parametrize("api", FORCED)
def test_a_transcript_shows_each_call_and_its_result(api):
    shown = transcript(
        {"messages": PromptFile("p.json", json.dumps(calling(api, [("1 + 2", "Add two.")], "a"))).messages}
    )
    assert shown.index("Add two.") < shown.rindex("ok")


def test_the_use_of_a_tool_that_is_not_forced_is_no_demo():
    body = calling("messages", [("1 + 2", "Add two.")], "a") | {"tool_choice": {"type": "auto"}}
    body["messages"] += [{"role": "assistant", "content": "It is 3."}, {"role": "user", "content": "And {{ q }}"}]
    body["messages"][2]["content"][1]["text"] = "Go on."
    assert not task_of(json.dumps(body), "p.json").template.shots


@pytest.mark.parametrize("clues", [NO_LABELS, Clues(answers={"brakes", "gears"})], ids=["no labels", "labels"])
@pytest.mark.parametrize(
    ("form", "bare"),
    [
        ("N. The cable is slack. It is not the wheels.", "N."),
        ("**N**\n\nThe cable is slack.\nIt is not the wheels.", "**N**"),
        ("N\nReason: The cable is slack. It is worn.", "N\nReason:"),
        ("Thought: It is slack.\nThought: It is worn.\nBench: N", "Thought: \nBench: N"),
        ("The cable is slack. It is worn.\nBench: N", "Bench: N"),
        ("The cable is slack. That goes to the N bench.", "That goes to the N bench."),
        ("N - the cable is slack.", "N"),
        ("N, because the cable is slack.", "N"),
        ("The answer is N. The cable is slack.", "The answer is N."),
        ("The cable is slack. It is worn. The answer is N.", "The answer is N."),
        ("The cable is slack. It is worn.\nN", "N"),
    ],
)
def test_prose_has_its_answer_first_or_last(form, bare, clues):
    text = chat(form.replace("N", "brakes"), form.replace("N", "gears"), system="Name brakes, wheels or gears.")
    program = program_of(text, clues, "text")
    program.labels = [*clues.answers]
    assert read(program, form.replace("N", "gears")) == "gears"
    assert program.replies.with_steps(form.replace("N", "gears"), []) == bare.replace("N", "gears")


@pytest.mark.parametrize("is_logged", [False, True])
@pytest.mark.parametrize(
    "form", ["@", "<thinking>Be kind.</thinking>\n@", "Reasoning: Be kind.\nReply: @", "Analysis: Be kind.\n\n@"]
)
def test_no_sentence_of_free_text_is_taken_for_reasoning(form, is_logged):
    replies = [form.replace("@", text) for text in SUPPORT]
    text = chat(*([] if is_logged else replies), system="Help, and explain our rules.")
    program = program_of(text, replace(NO_LABELS, replies=replies * is_logged), "text")
    assert program.replies.has_room == (form != "@")
    for reply, whole in zip(replies, SUPPORT, strict=True):
        assert program.parts(reply)[:2] == (whole, "Be kind." * (form != "@"))
        assert read(program, reply).split() == whole.split()
        assert program.parts(program.replies.with_steps(reply, []))[:2] == (whole, "")


def test_with_no_replies_the_rules_may_ask_for_free_text():
    assert isinstance(program_of(chat(system="Summarise the report.")).replies, FreeTextFormat)


def test_a_few_odd_replies_in_a_log_do_not_set_the_format():
    odd = ["", "I cannot help.", 'Sure! {"n": 1}', '{"why": null, "n": 2, "error": "late"}']
    replies = [json.dumps({"why": "Add the two of them.", "n": n}) for n in range(20)]
    found = program_of(chat(), replace(NO_LABELS, replies=[*odd, *replies])).replies
    assert (found.answer, found.reasoning, {*found.required}, found.is_wrapped) == ("n", "why", {"why", "n"}, False)


def test_a_turn_that_only_agrees_to_the_rules_is_no_demo():
    text = chat("Understood.", *SUPPORT).replace("1 + 2", "Answer every customer kindly.")
    assert len(PromptFileTemplate(program_of(text, kind="text")).demos) == len(SUPPORT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Add. Think step by step.\n\nQ: 1 + 2\nA: Let's think step by step. Add two. So it is 3.\n\n"
            "Q: {{ q }}\nA: Let's think step by step.",
            "Add.\n\nQ: 1 + 2\nA: So it is 3.\n\nQ: {{ q }}\nA:",
        ),
        (chat("Add two. So it is 3.", ask="{{ q }}\nLet’s think step-by-step:"), chat("So it is 3.")),
        (
            json.dumps(
                [
                    *json.loads(chat("Add. So 3."))["messages"],
                    {"role": "assistant", "content": "Let me think step by step."},
                ]
            ),
            json.dumps(json.loads(chat("So 3."))["messages"]),
        ),
    ],
)
def test_answer_only_demos_are_followed_by_no_cue_to_reason(text, expected):
    task = task_of(text)
    assert written(task, []).saved == expected
    assert written(task).saved == text
    assert "step" in written(task, shots=0).saved


@pytest.mark.parametrize(
    ("rule", "ruled_out"),
    [
        ("Reason first, then give the sum.", set()),
        ("Think step by step. Do not explain in detail.", set()),
        ("Explain your reasoning in detail.", {"answer", "brief", "concise", "short", "shortest"}),
        ("Work step by step, and end with the sum.", {"answer"}),
        ("Explain in one sentence.", {"more-steps"}),
    ],
)
def test_a_variant_that_fights_a_rule_is_ruled_out(rule, ruled_out):
    template = task_of(chat("Add two in detail, step by step. So it is 3.", system=rule)).template
    bare = tuple(replace(demo, steps=()) for demo in template.demos)
    variants = {name: Parts(template.demos, hint=hint) for name, hint in HINTS.items()}
    variants |= {"answer": Parts(bare), "as given": Parts(template.demos), "no demos": Parts(())}
    assert {name for name, parts in variants.items() if template.contradiction(parts)} == ruled_out
    assert template.contradiction(Parts(bare, hint=HINTS["step-by-step"]))


def test_a_question_that_needs_more_than_its_message_is_no_demo():
    assert PromptFileTemplate(program_of(chat())).drafts
    template = PromptFileTemplate(program_of(chat(system="Use {{ notes }}.")))
    row, reply = Question("?", "101", fields={"q": "?", "notes": "n"}), Output("Add one. So it is 101.")
    assert not (template.drafts or template.own_demo_from(row, None, reply))


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ('Answer: {{ q }}\n\nExplain, then end with "Score: N".', "It has 3 flaws.\nScore: 4"),
        ('**Answer:** "{{ q }}"\nExplain, and give the number last.', "It has 3 flaws. So 4."),
        ("<answer>\n{{ q }}\n</answer>\nUse <score> tags for the <answer>.", "It has 3 flaws. <score>4</score>"),
        ('Grade the reply in {"answer": "{{ q }}"}', "It has 3 flaws. So 4."),
        ("Text: {{ q }}\nScore: from 1 to {{ top }}", "Score: 4\nIt has 3 flaws."),
        (
            'Text: {{ q }}\nStart with "Let\'s think step by step:". <S0>your thoughts</S0>, <S2>your Score</S2>',
            "<S0>It has 3 flaws.</S0><S2>4</S2> 2",
        ),
    ],
)
def test_a_judge_is_read_by_what_it_asks_for_and_not_by_what_it_is_given(text, reply):
    assert read(program_of(chat(system="Rate it from 1 to 5.", ask=text)), reply) == "4"


def test_an_apostrophe_opens_no_label():
    assert not program_of(chat(system='Start with "Let\'s think step by step:", and add.')).replies.reasoning


@pytest.mark.parametrize(("label", "answers"), [("Tier", ("pouch", "box")), ("Total", ("46", "51"))])
@pytest.mark.parametrize("demos", [2, 0])
def test_a_last_label_holds_the_answer_after_calculations(label, answers, demos):
    replies = [f"It comes to 3 * 4 = 12.\n{label}: {answer}" for answer in answers]
    program = program_of(chat(*replies[:demos], system=f"End with a line of the form {label}: VALUE"), kind="text")
    assert read(program, replies[1]) == answers[1]
    assert Question("?", answers[1]).accepts(read(program, f"{replies[1]}."), "text")


PICK = {"name": "pick", "parameters": {"properties": {"reasoning": {"type": "string"}, "tier": {"type": "string"}}}}


@pytest.mark.parametrize(
    "asked",
    [
        {"functions": [PICK], "function_call": {"name": "pick"}},
        {"tools": [{"type": "function", "function": PICK}], "system": "Always call pick."},
        {"system": 'Reply as {"tier": "..."}'},
    ],
)
def test_an_object_may_be_asked_for_without_the_word_json(asked):
    assert read(program_of(chat(**asked), kind="text"), '{"tool": "pick", "reasoning": "So.", "tier": "box"}') == "box"


@pytest.mark.parametrize("around", ["@", "```json\n@\n```", "It is heavy.\n@"])
def test_an_object_that_nothing_asked_for_is_compared_whole_but_for_its_reasoning(around):
    program = program_of(chat(tools=[{"type": "function", "function": PICK}]), kind="text")
    fields = [{"reasoning": why, "tier": tier, "n": 1} for why, tier in (("A.", "box"), ("B.", "box"), ("A.", "pouch"))]
    box, same, other = (read(program, around.replace("@", json.dumps(each, indent=2))) for each in fields)
    assert box == same != other


def test_no_step_takes_the_label_of_the_answer():
    replies = program_of(chat("The two come to 20 + 36 = 56 in all.\nTotal: 56"), Clues(answers={"56"})).replies
    rewritten = replies.with_steps("They come to 56.\nTotal: 56", ["Total: 20 + 36 = 56"])
    assert rewritten == "Total 20 + 36 = 56\nTotal: 56"
