"""A sheet whose question is a prompt's variables."""

import pytest

from programs.prompt_file.file import PromptFile
from stepdial import BadInput
from stepdial.tasks import Question, SheetOptions, load_task

SHEET = """Ticket,plan,body,label
Refund me,free,a,billing
Refund me,pro,b,priority
Refund me,pro,c,priority
It crashes,,d,bugs
Ticket,plan,body,label
"""


def read(tmp_path, text=SHEET, variables=(), **options):
    (tmp_path / "sheet.csv").write_text(text)
    return load_task(tmp_path / "sheet.csv", SheetOptions(**options).with_variables(variables))


def filled(path, text, template):
    path.write_text(text)
    file = PromptFile("p.txt", template)
    [question] = load_task(path, SheetOptions().with_variables(file.variables, None, file.data_variables)).questions
    return file.filled(question.fields)[0]["content"], question.answer


def test_rows_are_one_question_only_if_all_variables_agree(tmp_path):
    task = read(tmp_path, variables=("ticket", "plan"))
    assert [(q.fields["ticket"], q.fields["plan"], q.answer) for q in task.questions] == [
        ("Refund me", "free", "billing"),
        ("Refund me", "pro", "priority"),
        ("It crashes", "", "bugs"),
    ]
    assert task.questions[0].text == "ticket: Refund me\nplan: free"


def test_every_cell_is_a_field_and_none_is_compared(tmp_path):
    [question] = read(tmp_path, "question,team,answer\nWhat is 2 + 2?,sums,4\n").questions
    assert dict(question.fields) == {"question": "What is 2 + 2?", "team": "sums", "answer": "4"}
    assert {question} == {Question("What is 2 + 2?", "4")}


def test_a_missing_column_is_named_beside_those_there_are(tmp_path):
    with pytest.raises(BadInput, match=r'\{\{ tier \}\}; the columns are "Ticket", "plan", "body", "label"'):
        read(tmp_path, variables=("ticket", "tier"))
    filled = read(tmp_path, variables=("ticket", "tier"), question_column="plan")
    assert filled.questions[1].fields["tier"] == "pro"


def test_a_variable_is_never_taken_for_the_answer(tmp_path):
    with pytest.raises(BadInput, match="No column is named like the answer"):
        read(tmp_path, variables=("ticket", "label"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.csv", 'job,label\n"{""title"": ""Fix"", ""at"": {""town"": ""Rye""}}",a\n'),
        ("s.csv", "job,label\n\"{'title': 'Fix', 'at': {'town': 'Rye'}}\",a\n"),
        ("s.csv", "Jobs\n\njob.title,job.at.town,label\nFix,Rye,a\n"),
        ("s.jsonl", '{"job": {"title": "Fix", "at": {"town": "Rye"}}, "label": "a"}'),
        ("s.jsonl", '{"job": {"title": "Fix", "at": {"town": "Rye"}, "answer": "a"}}\n' * 2),
    ],
)
def test_a_variable_with_fields_takes_them_from_json_or_from_columns(tmp_path, name, text):
    assert filled(tmp_path / name, text, '{{ job.title }} in {{ job["at"].town | upper }}') == ("Fix in RYE", "a")


def test_a_loop_goes_through_the_items_of_a_list(tmp_path):
    row = '{"docs": ["One\\nline.", "Two."], "tags": ["x", "y"], "label": "a"}'
    template = "{% for doc in docs %}[{{ doc }}]{% endfor %} {{ tags.splitlines() | join('+') }}"
    assert filled(tmp_path / "s.jsonl", row, template) == ("[One\nline.][Two.] x+y", "a")


@pytest.mark.parametrize(
    "template", ["{{ job.title }}", "{{ job['title'] | upper }}", "{% set j = job %}{{ j.title }}", "{{ job | join }}"]
)
@pytest.mark.parametrize("cell", ["Fix it.", "[Urgent] Fix it."])
def test_text_has_no_fields_and_no_items(template, cell):
    with pytest.raises(BadInput, match="is text"):
        PromptFile("p.txt", template).filled({"job": cell})


def test_a_field_comes_before_a_method_and_json_that_is_only_shown_stays_text():
    file = PromptFile("p.txt", "{{ a.items }} {% for k, v in b.items() %}{{ k.title() }}{% endfor %} {{ c.strip() }}")
    assert file.filled({"a": '{"items": 2}', "b": '{"x": 1}', "c": '{"n":1}'})[0]["content"] == '2 X {"n":1}'


def test_a_variable_may_have_the_name_of_a_jinja_function():
    assert PromptFile("p.txt", "{{ namespace }} {{ range(2) | list }}").variables == ("namespace",)
