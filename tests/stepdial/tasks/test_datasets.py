"""The catalogue, its demos, and each published format's quirks, on rows invented for these tests."""

import json
import os
import re
import runpy
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest

from stepdial import Demo
from stepdial.tasks import Question, datasets, load_task, split, written_demos
from stepdial.tasks.datasets import DATASETS, Dataset

EXAMPLES = Path(__file__).parents[3] / "examples"
# Read at import, since each test starts without it.
DATA = os.environ.get("STEPDIAL_DATA")
EQUATION = re.compile(r"(\(?\d[\d.+\-*/() ]*) = (\d+(?:[./]\d+)?)")


def value(expression):
    return eval(re.sub(r"\d+(?:\.\d+)?", r"Fraction('\g<0>')", expression), {"Fraction": Fraction})


def last_result(reasoning):
    equations = EQUATION.findall(reasoning)
    assert len(equations) == reasoning.count("=")
    for left, right in equations:
        assert value(left) == value(right), reasoning
    return equations[-1][1]


def test_written_demos_are_true_and_reach_their_answers():
    for demo in written_demos.ARITHMETIC:
        assert value(last_result(demo.reasoning)) == value(demo.answer)
    for demo in written_demos.ALGEBRA:
        assert re.search(rf"\({demo.answer}\) \$?{last_result(demo.reasoning)}\b", demo.question)
        assert demo.reasoning.endswith(f"option ({demo.answer}).")


@pytest.mark.parametrize("name", [name for name in DATASETS if name != "gsm8k"])
def test_demos_are_balanced_and_have_one_sentence_a_step(name):
    demos = DATASETS[name].demos()
    assert len(demos) >= 4 and len(set(Counter(demo.answer for demo in demos).values())) == 1
    for demo in demos:
        assert 3 <= len(demo.steps) <= 5
        assert Demo.from_text(demo.question, demo.reasoning.replace("\n", " "), demo.answer) == demo


def test_coin_answers_follow_from_the_text():
    task = load_task("coin")
    assert Counter(question.answer for question in task.questions) == {"yes": 250, "no": 250}
    for text, answer in [(q.text, q.answer) for q in task.questions] + [(d.question, d.answer) for d in task.demos]:
        assert text.count("the coin.") == 4
        assert answer == ("no" if text.count(" flips ") % 2 else "yes")


def test_letters_answers_follow_from_the_text_and_not_from_the_demos():
    task = load_task("Letters")
    assert len(task.questions) == split(task).capacity == 500
    demo_names = {name for demo in task.demos for name in demo.question.split('"')[1].split()}
    for question in task.questions:
        names = question.text.split('"')[1].split()
        assert question.answer == "".join(name[-1] for name in names)
        assert len(set(names) - demo_names) == 4


def test_generated_questions_never_change():
    assert load_task("letters").questions[0].answer == "mknh"


def test_gsm8k_quirks():
    row = {"question": "Two\xa0kilns  cost?", "answer": "They cost 2*600 = $<<2*600=1200>>1,200.\nDone.\n#### 1,200"}
    expected = Question("Two kilns cost?", "1200", "They cost 2*600 = $1,200.\nDone.")
    assert list(datasets.gsm8k(json.dumps(row) + "\n")) == [expected]


def test_aqua_quirks():
    row = {"question": "Which?", "options": ["A)A)4", "B)2(√7 + 1)", "C) A/9"], "correct": "B"}
    (question,) = datasets.aqua(json.dumps(row))
    assert question.text == "Which?\nAnswer Choices: (A) 4 (B) 2(√7 + 1) (C) A/9"


def test_svamp_quirks():
    rows = [
        {"ID": "chal-680", "Body": "Al has 5 figs.", "Question": "How many?", "Answer": 1.0},
        {"ID": "other", "Body": "If Al has 2 figs", "Question": "How many?", "Answer": 2.0},
    ]
    assert list(datasets.svamp(json.dumps(rows))) == [
        Question("Al has 5 figs. How many?", "5"),
        Question("If Al has 2 figs, how many?", "2"),
    ]


def test_duplicates_and_demo_rows_are_in_neither_split():
    one, two, three, four = (Question(f"{n}?", str(n), f"First {n}.\nThen {n}.") for n in range(1, 5))
    dataset = Dataset(
        "d", "number", "", "", 2, lambda: [one, two, one], train=lambda: [two, three, four], demo_rows=(1,)
    )
    task = dataset.load()
    assert (task.questions, task.train, task.notes) == ((one, two), (four,), ("Removed 2 duplicate questions from d.",))
    assert [(demo.question, len(demo.steps)) for demo in task.demos] == [("3?", 2)]


@pytest.mark.skipif(not DATA, reason="set STEPDIAL_DATA to check the published files")
@pytest.mark.parametrize("name", DATASETS)
def test_published_files_have_the_listed_sizes(name, monkeypatch):
    monkeypatch.setenv("STEPDIAL_DATA", DATA)
    dataset = DATASETS[name]
    if not all(file.supplied for file in dataset.files):
        pytest.skip(f"{name} is not in STEPDIAL_DATA")
    task = load_task(name)
    assert (len(task.questions), len(task.train)) == (dataset.size, dataset.train_size)
    assert split(task).capacity == dataset.size + dataset.train_size
    for demo in task.demos if dataset.demo_rows else ():
        assert last_result(demo.reasoning.replace("$", "").replace(" x ", " * ")) == demo.answer


def test_the_example_sheet_is_what_its_generator_writes(tmp_path):
    runpy.run_path(str(EXAMPLES / "make_word_problems.py"))["write"](tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == (EXAMPLES / "word_problems.csv").read_text()


def test_the_example_sheet_is_clean_and_its_arithmetic_true():
    task = load_task(EXAMPLES / "word_problems.csv")
    assert (task.kind, len(task.questions), task.notes, len(split(task).demos)) == ("number", 650, (), 8)
    for question in task.questions:
        assert last_result(question.rationale) == question.answer
        assert 2 <= len(Demo.from_text(question.text, question.rationale, question.answer).steps) <= 4
