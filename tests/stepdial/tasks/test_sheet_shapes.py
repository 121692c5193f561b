"""The shapes that public datasets and other tools give to questions and answers. The files are model-written."""

import csv
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stepdial.tasks import load_task

SHEETS = Path(__file__).parent / "sheets"
EXPECTED = json.loads((SHEETS / "expected.json").read_text())
STORY, ASKED = "Ada had 14 jars and sold 5 of them at noon.", "How many jars are left?"
CAPITAL = "Capital?\nAnswer Choices: (A) Rome (B) Paris (C) Bern"
CITIES = ["Rome", "Paris", "Bern"]
SQUAD_QUESTION = {"question": ASKED, "answers": [{"text": "9", "answer_start": 3}]}


def as_csv(records):
    """Nested cells are printed by Python, as pandas leaves them."""
    text = io.StringIO()
    csv.writer(text).writerows([records[0], *(record.values() for record in records)])
    return text.getvalue()


def as_parquet(records):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), content)
    return content.getvalue()


def as_jsonl(records):
    """A lone object would be read as JSON, so an empty one follows it."""
    return "\n".join(map(json.dumps, records if len(records) > 1 else [*records, {}]))


def with_answers(*answers, column="answer"):
    return as_csv([{"question": f"Question {number}?", column: answer} for number, answer in enumerate(answers)])


def golds(task):
    return task.kind, [" | ".join((each.answer, *each.aliases)) for each in task.questions]


def only(task):
    (question,) = task.questions
    return question.text, golds(task)[1][0]


in_every_format = pytest.mark.parametrize("saved", [as_csv, as_jsonl, json.dumps, as_parquet])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sheet_in_a_public_shape_needs_no_flag(name):
    task, expected = load_task(SHEETS / name), EXPECTED[name]
    assert len(task.questions) == expected["rows"]
    assert all(part in task.questions[0].text for part in expected["first_question_contains"])
    assert task.questions[0].answer in expected["first_answer_any"]
    assert not [note for note in task.notes if "Skipped" in note or "will not see" in note]


@pytest.mark.parametrize("column", ["story", "Table", "paragraph", "article", "text", "passage_1", "story_text"])
def test_text_that_the_question_needs_is_sent(load, column):
    assert only(load(as_csv([{"question": ASKED, column: STORY, "answer": 9}]))) == (f"{STORY}\n{ASKED}", "9")


def test_several_context_columns_are_sent_in_order_and_copies_once(load):
    row = {"passage": "A shop.", "question": ASKED, "context": STORY, "body": STORY, "table": "jars,14\nsold,5", "a": 9}
    assert only(load(as_csv([row])))[0] == f"A shop.\n{STORY}\njars,14\nsold,5\n{ASKED}"


@pytest.mark.parametrize(
    "cells",
    [{"table": "orders"}, {"paragraph": 3}, {"document": "https://example.com/reports/2020/annual-report.pdf"}],
)
def test_a_reference_is_neither_sent_nor_warned_of(load, cells):
    task = load(as_csv([{"question": ASKED, **cells, "answer": 9}]))
    assert (only(task), task.notes) == ((ASKED, "9"), ())


def test_a_long_column_that_is_left_out_is_named_and_can_be_added(load, refusal):
    content = as_csv([{"shop notes": STORY, "passage": "A shop.", "day": "Monday", "question": ASKED, "answer": 9}])
    assert only(load(content))[0] == f"A shop.\n{ASKED}"
    assert [note for note in load(content).notes if "will not see" in note][-1].endswith(
        "--context-column 'shop notes'."
    )
    task = load(content, context_column=["3", "Shop_Notes"])
    assert only(task)[0] == f"A shop.\nMonday\n{STORY}\n{ASKED}" and len(task.notes) == 1
    assert only(load(content, context_column=["none", "day"]))[0] == f"Monday\n{ASKED}"
    assert "--context-column stroy matches no column" in refusal(content, context_column="stroy")


def test_a_named_context_column_takes_no_other_role(load):
    content = as_csv([{"input": STORY, "question": ASKED, "answer": 9}])
    assert only(load(content, context_column="input"))[0] == f"{STORY}\n{ASKED}"


def test_a_file_with_no_header_takes_context_by_number(load):
    content, columns = f"{STORY},{ASKED},9", {"question_column": "2", "answer_column": "3"}
    assert "--context-column 1." in load(content, **columns).notes[-1]
    assert only(load(content, context_column="1", **columns))[0] == f"{STORY}\n{ASKED}"


def test_alpaca_rows(load):
    rows = [("Add 2 and 3.", "", "5"), ("Double this number.", "4", "8"), ("Double this number.", "", "0")]
    records = [{"instruction": i, "input": x, "output": y, "text": f"{i}\n{x}\n### Response: {y}"} for i, x, y in rows]
    task = load(json.dumps(records))
    assert [question.text for question in task.questions] == ["Add 2 and 3.", "Double this number.\n4"]
    assert task.notes[-1] == "Skipped 1 row with no question: row 3."


def turns(*said, speaker="role", text="content"):
    return [{speaker: who, text: words} for who, words in zip(said[::2], said[1::2], strict=True)]


@in_every_format
@pytest.mark.parametrize(
    "record",
    [
        {"messages": turns("system", STORY, "user", ASKED, "assistant", "9")},
        {"prompt": ASKED, "messages": turns("developer", STORY, "user", ASKED, "assistant", "The answer is 9.")},
        {"id": 1, "conversations": turns("system", STORY, "human", ASKED, "gpt", "9", speaker="from", text="value")},
        {"contents": turns("user", [{"text": STORY}, {"text": ASKED}], "model", [{"text": "9"}], text="parts")},
        {"messages": turns("system", STORY, "user", ASKED, "assistant", "It may be 8."), "answer": "9"},
        {"input": turns("system", STORY, "user", ASKED), "ideal": ["9", "9.0"]},
        {"passage": STORY, "question": ASKED, "answers": {"text": ["9", "9"], "answer_start": [3, 3]}},
    ],
    ids=["chat", "beside a prompt", "sharegpt", "gemini", "beside an answer", "evals", "squad"],
)
def test_chats_and_nested_answers(load, saved, record):
    task = load(saved([record]))
    assert (task.kind, only(task)) == ("number", (f"{STORY}\n{ASKED}", "9"))


def test_a_chat_of_several_turns_names_its_speakers(load):
    chat = turns("system", "Be brief.", "user", "2 + 2?", "assistant", "4", "user", "Doubled?", "assistant", "8")
    task = load(as_jsonl([{"messages": chat}, {"messages": chat[:2]}]))
    assert only(task) == ("Be brief.\nUser: 2 + 2?\nAssistant: 4\nUser: Doubled?", "8")
    assert task.notes == ("Skipped 1 row with no answer: row 2.",)


def test_a_system_message_with_no_text_is_passed_over(load):
    chat = [{"role": "system"}, *turns("user", ASKED, "assistant", "9")]
    assert only(load(as_jsonl([{"messages": chat}]))) == (ASKED, "9")


def test_a_question_with_an_image_is_refused(refusal):
    content = [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": "a.png"}}]
    assert "nested data" in refusal(json.dumps([{"input": turns("user", content), "ideal": "a jar"}]))


@pytest.mark.parametrize(
    "document",
    [
        {"data": [{"title": "Jars", "paragraphs": [{"context": STORY, "qas": [SQUAD_QUESTION]}]}]},
        {"name": "jars", "task_prefix": STORY, "examples": [{"input": ASKED, "target": ["9"]}]},
        [{"story": STORY, "questions": [{"question": ASKED, "answer": 9}]}],
        [{"item": {"context": STORY, "input": ASKED, "label": 9}}],
        [{"inputs": {"context": STORY, "question": ASKED}, "outputs": {"answer": 9}}],
        [{"vars": {"context": STORY, "question": ASKED}, "assert": [{"type": "equals", "value": 9}]}],
    ],
    ids=["squad", "big-bench", "grouped", "wrapped rows", "inputs and outputs", "promptfoo"],
)
def test_rows_inside_other_rows(load, document):
    assert only(load(json.dumps(document))) == (f"{STORY}\n{ASKED}", "9")


@pytest.mark.parametrize("saved", [as_jsonl, as_parquet])
def test_arc_labels_some_rows_with_numbers(load, saved):
    def row(stem, labels, key):
        choices = [{"text": text, "label": label} for text, label in zip(CITIES, labels, strict=True)]
        return {"question": {"stem": stem, "choices": choices}, "answerKey": key}

    task = load(saved([row("Capital?", "ABC", "B"), row("Oldest?", "123", "1"), row("Smallest?", "123", "3")]))
    assert (task.questions[0].text, golds(task)) == (CAPITAL, ("choice", ["B", "A", "C"]))


@in_every_format
@pytest.mark.parametrize(
    "record",
    [
        {"question_stem": "Capital?", "choices": {"text": CITIES, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"input": "Capital?", "target_scores": {"Rome": 0.0, "Paris": 1.0, "Bern": 0.5}},
        {"question": "Capital?", "mc1_targets": {"choices": CITIES, "labels": [0, 1, 0]}},
    ],
    ids=["openbookqa", "big-bench", "truthfulqa"],
)
def test_options_with_labels_or_scores(load, saved, record):
    assert only(load(saved([record]))) == (CAPITAL, "B")


def test_options_as_numpy_prints_them(load):
    printed = (
        "{'text': array(['Rome', 'Paris',\n 'Bern'], dtype=object), 'label': array(['A', 'B', 'C'], dtype=object)}"
    )
    assert only(load(as_csv([{"question": "Capital?", "choices": printed, "answerKey": "B"}]))) == (CAPITAL, "B")


def test_scores_may_tie_and_may_be_all_zero(load):
    scores = [{"B": 1, "A": 0}, {"x": 1, "y": 0, "z": 1}, {"x": 0, "y": 0}]
    task = load(json.dumps([{"input": f"Which {at}?", "target_scores": each} for at, each in enumerate(scores)]))
    assert (golds(task), task.notes) == (("choice", ["A", "A | C"]), ("Skipped 1 row with no answer: row 3.",))


def test_a_right_option_that_is_always_first_is_moved(load):
    task = load(json.dumps([{"input": f"Is {at} it?", "target_scores": {"y": 1, "n": 0, "?": 0}} for at in range(20)]))
    assert {question.choices[question.answer] for question in task.questions} == {"y"}
    assert {question.answer for question in task.questions} == {"A", "B", "C"}


@pytest.mark.parametrize("start", ["", "Quiz\n\n"])
@pytest.mark.parametrize("row_id", ["", "q1,"])
def test_options_with_no_header(load, start, row_id):
    rows = ["Capital?,Rome,Paris,Bern,B", "What goes in?,input,output,result,A", "Twice 2?,2,3,4,C"]
    task = load(start + "\n".join(row_id + row for row in rows))
    assert (task.questions[0].text, golds(task)) == (CAPITAL, ("choice", ["B", "A", "C"]))


def test_options_with_no_header_and_columns_by_number(load):
    content = "Capital?,Rome,Paris,Bern,B"
    assert only(load(content, question_column="1", answer_column="5")) == (CAPITAL, "B")
    assert only(load(f"Europe,{content},easy", question_column="2", answer_column="6")) == (CAPITAL, "B")
    assert "name no column" in load(content, question_column="1", answer_column="2").notes[1]


@in_every_format
@pytest.mark.parametrize(
    "cells",
    [
        {"ideal": ["United Kingdom", "UK", "Britain"]},
        {"answer": {"aliases": ["UK", "United Kingdom", "Britain"], "value": "United Kingdom", "type": "Entity"}},
        {"answer": "United Kingdom", "aliases": ["UK", "Britain"]},
        {"answer": "United Kingdom", "Accepted answers": "UK | Britain"},
        {"possible_answers": '["United Kingdom", "UK", "Britain"]'},
        {"__expected": "icontains-any: United Kingdom, UK, Britain"},
    ],
)
def test_several_accepted_answers(load, saved, cells):
    assert golds(load(saved([{"question": "Where?", **cells}]))) == ("text", ["United Kingdom | UK | Britain"])


@pytest.mark.parametrize(
    ("answers", "kind", "read"),
    [
        (["9 (apples)", "$1,200.5 (US dollars)", "3 [cm^2]", "4(jars)", "7"], "number", ["9", "1200.5", "3", "4", "7"]),
        (["['9']", "[11]", '["2.5"]', "4"], "number", ["9", "11", "2.5", "4"]),
        (["['nine', '9']", "['11', 'eleven']"], "number", ["9", "11"]),
        (["equals: 9", "contains:11", "starts-with: 4"], "number", ["9", "11", "4"]),
        (["So 9 are left. The answer is 9.", "**Final answer:** 11", "<answer>4</answer>"], "number", ["9", "11", "4"]),
        (["<think>14 - 5\n</think>\n9", "4 + 7 = 11\n#### 11\nThe answer is: 11"], "number", ["9", "11"]),
        (["9, because 5 were sold.", "11. Since 6 were sold."], "number", ["9", "11"]),
        (["Yes. Because 9 are left.", "no, since 3 are", "True - it has enough", "No"], "yes_no", ["yes", "no"] * 2),
        (["Yes. Enough remain.", "No, sorry."], "yes_no", ["yes", "no"]),
        ([r"$\boxed{\frac{1}{2}}$.", r"So it is \boxed{9}", r"\boxed{(3,4)}"], "math", [r"\frac{1}{2}", "9", "(3,4)"]),
        (["1", "2", "3", r"2\sqrt{2}"], "math", ["1", "2", "3", r"2\sqrt{2}"]),
        ([r"It is in the \boxed{attic}.", r"\boxed{porch}"], "text", ["attic", "porch"]),
    ],
)
def test_answers_lose_what_is_written_around_them(load, answers, kind, read):
    assert golds(load(with_answers(*answers))) == (kind, read)


@pytest.mark.parametrize(
    "answers",
    [
        ["[3, 4]", "[5]"],
        ["5 (million)", "5 (or 6)"],
        ["1 (poor)", "5 (very good)"] * 4,
        ["Yes, but only in part", "No"] * 4,
        ["No, No, Nanette and more", "Hair", "Cats"],
        ["The answer is blowing", "Yesterday", "Help"],
        ["python: a snake", "grade: a slope"],
        ["E = mc^2", "Einstein", "Bohr"],
        ['{"value": 3}', '{"value": 4}'],
    ],
)
def test_text_that_only_looks_wrapped_stays_as_written(load, answers):
    assert golds(load(with_answers(*answers))) == ("text", answers)


def test_kind_text_keeps_the_whole_cell(load):
    answers = ["['a', 'b']", "9 (apples)", r"It is \boxed{9}."]
    assert golds(load(with_answers(*answers), kind="text")) == ("text", answers)


def test_working_and_reasons_become_rationales(load):
    worked = r"Take 5 from 14. That leaves $\boxed{9}$."
    task = load(with_answers(worked, worked, worked, "This one was never finished by anyone.", column="solution"))
    assert task.questions[0].rationale == worked
    assert task.notes == ("Skipped 1 row whose solution marks no final answer: row 5.",)
    assert load(with_answers("Yes. Nine are left.")).questions[0].rationale == "Nine are left."


def test_an_assertion_that_names_no_answer_is_skipped(load):
    task = load(with_answers("attic", "llm-rubric: is polite", "is-json", "not-contains: x", column="__expected"))
    assert golds(task) == ("text", ["attic"]) and task.notes[0].endswith("rows 3, 4, 5.")


def test_long_answers_get_a_warning(load):
    assert "word for word" in load(with_answers(f"{STORY} So she has 9 jars left.")).notes[0]
