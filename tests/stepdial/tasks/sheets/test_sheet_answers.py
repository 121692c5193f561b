"""The kind of a sheet's answers, and their canonical form."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepdial.answers import canonical, same_answer
from stepdial.tasks.sheets.entries import Entry
from stepdial.tasks.sheets.numbers import read_number


def sheet(*answers, separator=",", question="Question {}?"):
    text = io.StringIO()
    rows = [(question.format(number), answer) for number, answer in enumerate(answers)]
    csv.writer(text, delimiter=separator).writerows([("question", "answer"), *rows])
    return text.getvalue()


def read(task):
    return task.kind, [question.answer for question in task.questions]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$1,200.50", "1200.5"),
        ("1.200,50 €", "1200.5"),
        ("1\u202f200,5", "1200.5"),
        ("CHF 1'200", "1200"),
        ("1,20,000", "120000"),
        ("1.200.000", "1200000"),
        ("0,125", "0.125"),
        ("-$5", "-5"),
        ("$-5", "-5"),
        ("($5.00)", "-5"),
        ("−5", "-5"),
        ("+5", "5"),
        (".5", "0.5"),
        ("1.2E+03", "1200"),
        ("１２", "12"),
        ("12 km/h", "12"),
        ("12kg", "12"),
        ("18.", "18"),
        ("12345678901234567890123", "12345678901234567890123"),
    ],
)
def test_numbers_as_people_write_them(load, written, value):
    assert read(load(sheet(written, "3", separator=";"))) == ("number", [value, "3"])


@given(st.from_regex(r"-?[0-9]{1,13}(\.[0-9]{1,4})?", fullmatch=True))
def test_plain_numbers_get_the_canonical_form_of_replies(written):
    assert read_number(Entry(1, "x?", written, written, "", None)).point == canonical(written, "number")


def test_fractions_and_percentages_are_graded_like_replies(load):
    _, (fraction, mixed, percent) = read(load(sheet("3/4", "1 1/2", "12,5 %")))
    assert same_answer("0.75", fraction, "number") and same_answer("1.5", mixed, "number")
    assert same_answer("12.5%", percent, "number")


def test_one_answer_settles_the_decimal_mark_for_the_column(load):
    assert read(load(sheet("1.200", "2,5")))[1] == ["1200", "2.5"]
    assert read(load(sheet("1,200", "2.5", separator=";")))[1] == ["1200", "2.5"]


@pytest.mark.parametrize(("answer", "separator"), [("1.200", ";"), ("1,200", ";"), ("1,200", "\t"), ("1.200 €", ",")])
def test_an_unsettled_decimal_mark_stops(load, refusal, answer, separator):
    content = sheet("3", answer, separator=separator)
    assert "row 3" in refusal(content) and "--decimal" in refusal(content)
    assert {read(load(content, decimal=mark))[1][1] for mark in ("point", "comma")} == {"1.2", "1200"}


def test_a_comma_separated_file_has_decimal_points_and_says_so(load):
    task = load(sheet("1,200", "3.125"))
    assert read(task)[1] == ["1200", "3.125"]
    assert "--decimal comma" in task.notes[0]


def test_a_stored_number_is_never_regrouped(load):
    content = json.dumps([{"question": "a?", "answer": 1.125}, {"question": "b?", "answer": "2,5"}])
    assert read(load(content))[1] == ["1.125", "2.5"]


def test_two_decimal_marks_stop(refusal):
    assert '"1.5" in row 2 needs a decimal point and "2,5" in row 3' in refusal(sheet("1.5", "2,5"))


@pytest.mark.parametrize("odd", ["about 7", "NA", "5 million", "3 pm", "1,2,3", "nan"])
def test_a_stray_answer_among_numbers_stops(load, refusal, odd):
    content = sheet("1", "2", odd, "4")
    assert f'"{odd}" in row 4' in refusal(content)
    assert read(load(content, kind="text")) == ("text", ["1", "2", odd, "4"])
    task = load(content, kind="number")
    assert (read(task)[1], task.notes) == (["1", "2", "4"], ("Skipped 1 row whose answer is not a number: row 4.",))


@pytest.mark.parametrize(
    "answers", [["007", "NA", "None", "null", "N/A", "São Paulo"], ["007", "12", "1.50"], ["A", "B", "C"]]
)
def test_text_stays_as_written(load, answers):
    assert read(load(sheet(*answers))) == ("text", answers)


def test_yes_and_no(load, refusal):
    assert read(load(sheet("Yes", "FALSE", "y", "no."))) == ("yes_no", ["yes", "no", "yes", "no"])
    assert read(load('[{"question": "x?", "answer": false}]')) == ("yes_no", ["no"])
    assert "--kind yes_no" in load(sheet("1", "0")).notes[0]
    assert read(load(sheet("1", "0"), kind="yes_no")) == ("yes_no", ["yes", "no"])
    assert '"maybe" in row 5' in refusal(sheet("yes", "no", "no", "maybe"))


def test_letters_need_a_question_that_asks_for_them(load):
    assert read(load(sheet("nky", "AOE", question="Join the last letters of list {}."))) == ("letters", ["nky", "aoe"])
    assert load(sheet("nky", "AOE")).kind == "text"


@pytest.mark.parametrize(
    "options",
    [
        {"A": "Rome", "B": "Paris, France", "C": "Bern", "D": ""},
        {"Option 1": "Rome", "Option 2": "Paris, France", "Option 3": "Bern"},
        {"choices": ["Rome", "Paris, France", "Bern"]},
        {"options": ["A)Rome", "B)Paris, France", "C)Bern"]},
        {"choices": {"b": "Paris, France", "a": "Rome", "c": "Bern"}},
        {"choices": {"text": ["Rome", "Paris, France", "Bern"], "label": ["A", "B", "C"]}},
        {"choices": '["Rome", "Paris, France", "Bern"]'},
        {"choices": "['Rome', 'Paris, France', 'Bern']"},
        {"choices": "['Rome' 'Paris, France' 'Bern']"},
        {"choices": "Rome | Paris, France | Bern"},
        {"choices": "A) Rome, B) Paris, France, C) Bern"},
        {"choices": "a. Rome\nb. Paris, France\nc. Bern"},
    ],
)
@pytest.mark.parametrize("answer", ["B", "(b)", "B) Paris, France", "paris, france"])
def test_options_and_answers_in_their_usual_shapes(load, options, answer):
    task = load(json.dumps([{"question": "Capital?", **options, "answer": answer}]))
    assert read(task) == ("choice", ["B"])
    assert task.questions[0].text == "Capital?\nAnswer Choices: (A) Rome (B) Paris, France (C) Bern"
    assert task.questions[0].choices == {"A": "Rome", "B": "Paris, France", "C": "Bern"}


def test_options_inside_the_question_are_found_and_not_repeated(load):
    (question,) = load(sheet("b", question="Is plan A) safe? Pick: (A) yes (B) no")).questions
    assert (question.text, question.answer) == ("Is plan A) safe? Pick: (A) yes (B) no", "B")
    assert question.choices == {"A": "yes", "B": "no"}


def test_positions_are_read_only_when_one_count_fits(load, refusal):
    def content(*answers):
        return "question,A,B,C,answer\n" + "".join(f"q{at}?,x,y,z,{answer}\n" for at, answer in enumerate(answers))

    assert read(load(content(0, 2)))[1] == ["A", "C"]
    assert read(load(content(1, 3)))[1] == ["A", "C"]
    assert "row 2" in refusal(content(1, 2)) and "--choice-answers from-1" in refusal(content(1, 2))
    assert read(load(content(1, 2), choice_answers="from-1"))[1] == ["A", "B"]
    assert "--choice-answers text" in refusal("question,A,B,answer\nq?,2,1,2")


def test_an_answer_that_is_no_option_stops(load, refusal):
    content = "question,A,B,answer\nOne?,x,y,A\nTwo?,x,y,E"
    assert '"E" in row 3 is none of its options' in refusal(content)
    assert "row 3" in load(content, kind="choice").notes[0]


def test_another_kind_leaves_lettered_columns_out(load):
    task = load("question,a,b,answer\nAdd 2 and 3.,2,3,5", kind="number")
    assert (task.questions[0].text, task.questions[0].choices) == ("Add 2 and 3.", None)
    assert "options are not shown" in task.notes[0]


@pytest.mark.parametrize("header", ["question,answer,rationale", "question,answer,"])
def test_an_unquoted_thousand_does_not_spill_into_the_next_column(refusal, header):
    assert 'row 3 may be "1,200"' in refusal(f"{header}\nFirst?,5,\nSecond?,1,200\n")


def test_a_number_in_a_named_column_beside_the_answer_is_not_a_spill(load):
    assert read(load("question,answer,points\nFirst?,1,200\n")) == ("number", ["1"])


def test_letters_that_are_also_options_need_the_flag(load, refusal):
    groups = "question,choices,answer\nWhose blood?,B|A|O,A\nAnd hers?,B|A|O,B\n"
    assert "row 2 is option A with --choice-answers letter and option B" in refusal(groups)
    assert read(load(groups, choice_answers="text")) == ("choice", ["B", "A"])
    assert read(load(groups.replace("B|A|O", "A|B|O"))) == ("choice", ["A", "B"])


def test_an_instruction_beside_an_input_is_kept(load):
    task = load(json.dumps([{"instruction": "Give the plural.", "input": "mouse", "output": "mice"}]))
    assert task.questions[0].text == "Give the plural.\nmouse"


@pytest.mark.parametrize(("answers", "remark"), [(("T", "F"), "--kind yes_no"), (("25%", "0.5"), "25% is 25")])
def test_answers_that_may_mean_something_else_get_a_note(load, answers, remark):
    assert remark in " ".join(load(sheet(*answers)).notes)
