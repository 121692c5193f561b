"""Finding the demos of a prompt file, reading its replies, and writing it back."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs.prompt_file.file import PromptFile
from programs.prompt_file.opening import OpenedPrompt
from stepdial import BadInput
from stepdial.demos import Step
from stepdial.tasks import Question, Task
from sweeps.evaluate.prompt_file import prompt_file_task
from sweeps.space.dial import Parts
from sweeps.space.template import Output

SERVER = SimpleNamespace(in_process=False, name="adder", served_as="adder")
ROWS = tuple(Question(f"What is {n} + 1?", str(n + 1), fields={"q": f"What is {n} + 1?"}) for n in range(100, 130))
YAML = """\
# The adding prompt.
model: adder
messages:
  - role: system  # house rules
    content: |
      Add up.
      Be kind.
  # The first demo.
  - role: user
    content: 'Sum: 1 + 2'
  - role: assistant
    content: |-
      <thinking>
      One and two.
      That is three.
      </thinking>
      <answer>3</answer>
  - role: user
    content: 'Sum: 2 + 2'
  - role: assistant
    content: "<thinking>Two and two.</thinking><answer>4</answer>"
  - role: user
    content: "Sum: {{ q }}"
temperature: 0.2  # as in production
"""
TEXT = """\
Add up.{% if q | length > 99 %} Take care.{% endif %}

Example 1:
Q: 1 + 2
A: One and two. That is three. So it is 3.

Example 2:
Q: 2 + 2
A: Two and two. So it is 4.

Q: {{ q }}
A:
"""


def task_of(text, name="p.txt", rows=ROWS, **fields):
    file = PromptFile(name, text)
    file.check()
    return prompt_file_task(Task("sums", "number", rows), OpenedPrompt(file, None), **fields)


def chat(*replies, ask="{{ q }}", system="Add up.", **settings):
    turns = [("system", system)]
    for number, reply in enumerate(replies, 1):
        turns += [("user", f"{number} + 2"), ("assistant", reply)]
    messages = [{"role": role, "content": content} for role, content in [*turns, ("user", ask)]]
    return json.dumps({"messages": messages, **settings}, indent="\t")


def written(task, steps=None, shots=None, **parts):
    demos = task.splits.demos[:shots]
    demos = demos if steps is None else tuple(replace(demo, steps=tuple(map(Step, steps))) for demo in demos)
    return task.template.program(Parts(demos, **parts), SERVER).file


@pytest.mark.parametrize(
    ("reply", "short", "bare"),
    [
        ('{"why": "One and two. So three.", "n": 3}', '{"why": "A; b", "n": 3}', '{"why": "", "n": 3}'),
        ('{"steps":["One.","Two."],"answer":"3"}', '{"steps":["A","b"],"answer":"3"}', '{"steps":[],"answer":"3"}'),
        (
            '```json\n{"out": {"reason": "One.", "result": 3}, "sure": true}\n```',
            '```json\n{"out": {"reason": "A; b", "result": 3}, "sure": true}\n```',
            '```json\n{"out": {"reason": "", "result": 3}, "sure": true}\n```',
        ),
        ("<reasoning>One.</reasoning>\n3", "<reasoning>A; b</reasoning>\n3", "<reasoning></reasoning>\n3"),
        ("One.\nTwo.\n<answer>3</answer>", "A\nb\n<answer>3</answer>", "<answer>3</answer>"),
        ("Reasoning: One. Two.\nSum: 3", "Reasoning: A; b\nSum: 3", "Reasoning: \nSum: 3"),
        ("Answer: 3\nExplanation: One.", "Answer: 3\nExplanation: A; b", "Answer: 3\nExplanation:"),
        ("One.\nTwo.\n**Final answer:** 3", "A\nb\n**Final answer:** 3", "**Final answer:** 3"),
        ("One and two. So it is 3.", "A; b. So it is 3.", "So it is 3."),
        ("One.\nTwo.\n#### 3", "A\nb\n#### 3", "#### 3"),
    ],
)
def test_only_the_reasoning_of_a_reply_changes(reply, short, bare):
    task = task_of(text := chat(reply), "p.json")
    assert [demo.answer for demo in task.splits.demos] == ["3"]
    assert written(task).saved == text
    assert written(task, ["A", "b"]).saved == chat(short)
    assert written(task, []).saved == chat(bare)
    assert task.scorer.grade(Question("?", "3"), Output(bare)).score == 1


@given(st.text(min_size=1), st.sampled_from(["p.yaml", "p.json", "p.txt"]))
def test_a_rewritten_step_reaches_the_model_as_it_was_written(text, name):
    step = "x" + " ".join(f"{text} {{{{ q }}}} {{% '\"\\".split())
    original = {"p.yaml": YAML, "p.json": chat("One.\nTwo.\nAnswer: 3"), "p.txt": TEXT}[name]
    file = written(task_of(original, name), [step])
    assert step in "".join(message["content"] for message in file.filled({"q": "?"}))


def test_yaml_keeps_its_comments_and_styles():
    task = task_of(YAML, "p.yaml")
    expected = YAML.replace("One and two.\n      That is three.", "A\n      b")
    expected = expected.replace(
        "Be kind.\n", "Be kind.\n\n      In <thinking>, be brief. Keep to the format of the reply.\n"
    )
    expected = (
        expected[: expected.index("  - role: user\n    content: 'Sum: 2")] + expected[expected.rindex("  - role") :]
    )
    assert written(task, ["A", "b"], shots=1, hint="Be brief.").saved == expected
    with_effort = written(task, config={"reasoning_effort": "low"})
    assert with_effort.settings == {"temperature": 0.2, "reasoning_effort": "low"}
    assert with_effort.saved.startswith(YAML.partition("  # as in")[0])


def test_a_text_template_keeps_its_logic():
    expected = (
        "Add up.{% if q | length > 99 %} Take care.{% endif %}\n\nBe brief. Keep to the format of the reply.\n\n"
        "Example 1:\nQ: 1 + 2\nA: Three. So it is 3.\n\nQ: {{ q }}\nA:\n"
    )
    assert written(task_of(TEXT), ["Three."], shots=1, hint="Be brief.").saved == expected


@pytest.mark.parametrize(
    "text",
    [
        "Q: 1 + 2\nA: One and two. So it is 3.\nQ: {{ q }}\nA:",
        "Sum: 1 + 2\nReasoning: One and two.\nAnswer: 3\n\nSum: {{ q }}\n",
        "Sum:\n1 + 2\nReasoning: One and two.\nAnswer: 3\n---\nSum:\n{{ q }}\nReasoning:",
        "Add. {# demo #}For 1 + 2 say: {# reply #}One and two. So it is 3.{# end #}\nNow do {{ q }}.",
        chat(system='Add up.\n\nInput: 1 + 2\nOutput: {"reasoning": "One and two.", "sum": 3}\n\nBe kind.'),
    ],
)
def test_demos_are_found_inside_a_text(text):
    task = task_of(text)
    assert [(demo.reasoning, demo.answer) for demo in task.splits.demos] == [("One and two.", "3")]
    assert written(task, ["Three."]).saved == text.replace("One and two.", "Three.")
    assert "1 + 2" not in written(task, shots=0).saved


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        (
            'Think, then end with "Answer: N".\n\nQ: {{ q }}\nA:\n',
            "Add one. It is 101.\nAnswer: 101",
            'Think, then end with "Answer: N".\n\nQ: What is 100 + 1?\nA: Add one. It is 101.\nAnswer: 101\n\n'
            "Q: {{ q }}\nA:\n",
        ),
        (
            '- role: system\n  content: Use <thinking> and <answer>.\n- role: user\n  content: "{{ q }}"\n',
            "<thinking>Add.</thinking><answer>101</answer>",
            '- role: system\n  content: Use <thinking> and <answer>.\n- role: user\n  content: "What is 100 + 1?"\n'
            '- role: assistant\n  content: "<thinking>Add.</thinking><answer>101</answer>"\n'
            '- role: user\n  content: "{{ q }}"\n',
        ),
    ],
)
def test_drafted_demos_take_the_files_own_form(text, reply, expected):
    template = task_of(text, "p.yaml" if text[0] == "-" else "p.txt").template
    demo = template.demo_from(ROWS[0], None, Output(reply))
    assert template.program(Parts((demo,)), SERVER).file.saved == expected


@pytest.mark.parametrize(
    "reply", ['Sure! {"why": "", "n": 3}', '```json\n{"why": "", "n": 3}\n```', '{"n": 3}', '{"why": "", "n": 3', "3"]
)
def test_a_reply_that_would_break_the_parser_has_no_answer(reply):
    scorer = task_of(chat('{"why": "One.", "n": 3}')).scorer
    assert scorer.grade(Question("?", "3"), Output(reply)).answer is None
    assert scorer.grade(Question("?", "3"), Output(' {"n": 4, "why": "3"}\n')).answer == "4"


def test_fields_come_from_a_schema_or_from_flags():
    schema = {"properties": {"notes": {"type": "string"}, "total": {"type": "integer"}, "unit": {"type": "string"}}}
    text = chat(response_format={"type": "json_schema", "json_schema": {"schema": schema}})
    with pytest.raises(BadInput, match=r'--answer-field NAME\. The replies have "notes", "total", "unit"'):
        task_of(text)
    with pytest.raises(BadInput, match="--answer-field sum matches no field"):
        task_of(text, answer_field="sum")
    assert "no room for reasoning" in task_of(text, answer_field="total").notes[0]
    assert task_of(text, answer_field="total", reasoning_field="notes").splits.to_draft


def test_a_row_that_is_a_demo_is_not_scored():
    rows = (*ROWS, *(Question(text, "3", fields={"q": text}) for text in ("1 + 2", "1 + 2 + 0", "2")))
    for text, name in ((YAML, "p.yaml"), (TEXT, "p.txt")):
        task = task_of(text, name, rows)
        assert {row.text for row in rows} - {row.text for row in task.splits.search_order} == {"1 + 2"}


def test_cells_are_data_and_the_template_is_in_a_sandbox():
    cell = '{{ 7 * 7 }} <b> "x" \\n {% raw %}'
    assert PromptFile("p.json", chat()).filled({"q": cell})[-1]["content"] == cell
    with pytest.raises(BadInput, match="unsafe"):
        task_of("{{ q.__class__.__mro__ }}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_sends_the_same_and_comes_back_as_it_was_saved(tmp_path, encoding):
    text = TEXT.replace("Add up.", "Add up the café’s bill, s’il vous plaît.")
    (path := tmp_path / "p.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    file = PromptFile.read(path)
    assert file.messages == PromptFile("p.txt", text).messages
    task = prompt_file_task(Task("sums", "number", ROWS), OpenedPrompt(file, None))
    assert written(task).content == path.read_bytes()
    shorter = written(task_of(text), ["Three."]).saved
    assert written(task, ["Three."]).content == shorter.replace("\n", "\r\n").encode(encoding)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.txt", "Add.", "no variable"),
        ("p.txt", "{{ q }} {% if q %}", "not valid Jinja"),
        ("p.txt", "{% for x in q %}{{ x }}{% endfor %}", r"q\.splitlines\(\)"),
        ("p.txt", "{% include 'rules' %}{{ q }}", "includes another template"),
        ("p.txt", "{# demo #}1 + 2: 3\n\n{{ q }}", "marks are not complete"),
        ("p.txt", "{{ q }}{% if q > 3 %}!{% endif %}", "Every cell is text"),
        ("p.yaml", "- role: user\n  content: {{ q }}", "inside a quoted string"),
        ("p.json", '{"text": "{{ q }}"}', "holds no prompt"),
        ("p.json", '[{"content": "{{ q }}"}]', 'Message 1 needs a "role"'),
        ("p.json", chat(api_key="sk-1"), 'Take "api_key" out'),
        ("p.json", chat(temperature="hot"), "temperature"),
    ],
)
def test_a_bad_file_gets_its_cause_and_fix(name, text, message):
    with pytest.raises(BadInput, match=message):
        task_of(text, name)


@pytest.mark.parametrize(
    "text",
    [
        chat('{"refund_reason": "It came two weeks late.", "answer": 3}'),
        chat('{"next_steps": "Call them back today.", "answer": 3}'),
        chat('{"reason": "late", "answer": 3}'),
        chat(system="Find the reason for this sum. Reply with one word only."),
        chat(system="I think you know this. Reply with the number only."),
    ],
)
def test_data_and_passing_words_are_no_room_for_reasoning(text):
    assert not task_of(text, "p.json").template.given.replies.has_room


@pytest.mark.parametrize(
    ("system", "ask", "fields"),
    [
        ("Think in <scratchpad> tags, then put the sum in <total> tags.", "{{ q }}", ("total", "scratchpad")),
        ("The sum is in <sum> tags. Use <thinking> and <total>.</total>", "<sum>{{ q }}</sum>", ("total", "thinking")),
        ("Reply in JSON with the keys reasoning and total.", "{{ q }}", ("total", "reasoning")),
    ],
)
def test_with_no_demos_the_answers_place_is_the_one_beside_the_reasoning(system, ask, fields):
    replies = task_of(chat(system=system, ask=ask), "p.json").template.given.replies
    assert (replies.answer, replies.reasoning) == fields


def test_a_demo_in_a_text_may_have_several_paragraphs():
    demos = "Q: 1 + 2\nA: One and two.\n\nSo it is 3.\n\nAnother:\nQ: 2 + 2\nA: Two and two.\n\nSo it is 4.\n\n"
    task = task_of(f"Add.\n\n{demos}Q: {{{{ q }}}}\nA:")
    assert [demo.answer for demo in task.splits.demos] == ["3", "4"]
    assert "So it is" not in written(task, shots=0).saved
    followed = f"{demos}Be kind.\n\nQ: {{{{ q }}}}\nA:"
    assert written(task_of(followed), shots=0).saved == "Be kind.\n\nQ: {{ q }}\nA:"
    with pytest.raises(BadInput, match="where the last demo ends"):
        task_of(followed.replace("So it is 4.", "That makes four."))
