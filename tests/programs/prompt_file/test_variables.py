"""A sheet whose question is a prompt's variables."""

import pytest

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
