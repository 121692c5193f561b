"""Gold answers that are objects, and columns that hold the gold for a field."""

import csv
import datetime
import io
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stepdial import BadInput
from stepdial.answers import same_answer
from stepdial.answers.labels import spelling
from stepdial.tasks import SheetOptions, load_task
from stepdial.tasks.sheets.options import ReplyFields

GOLD = {"vendor": "Café Ltd", "total": 12.5, "due": "2026-03-01", "po": None, "to": {"city": "Oslo"}, "tags": ["a"]}
LEAVES = {"vendor": "Café Ltd", "total": 12.5, "due": "2026-03-01", "po": None, "to.city": "Oslo", "tags": ["a"]}


def jsonl(*answers, **cells):
    return "\n".join(json.dumps({"text": f"Bill {n}", "expected": each, **cells}) for n, each in enumerate(answers))


def in_csv(*answers, **cells):
    out = io.StringIO()
    rows = ([f"Bill {n}", each, *cells.values()] for n, each in enumerate(answers))
    csv.writer(out).writerows([["text", "expected", *cells], *rows])
    return out.getvalue()


def in_parquet():
    typed = GOLD | {"total": Decimal("12.50"), "due": datetime.date(2026, 3, 1)}
    pq.write_table(pa.Table.from_pylist([{"text": "Bill 0", "expected": typed}]), out := io.BytesIO())
    return out.getvalue()


@pytest.fixture
def for_replies(tmp_path):
    def load(content, *fields, answer=None, **options):
        (tmp_path / "sheet").write_text(content, encoding="utf-8")
        replies = ReplyFields(answer, "why", fields)
        return load_task(tmp_path / "sheet", SheetOptions(**options).with_variables(["text"], replies))

    return load


@pytest.mark.parametrize(
    "content",
    [
        jsonl(GOLD),
        jsonl(json.dumps(GOLD)),
        jsonl({"reasoning": "The answer is 5.", **GOLD}),
        in_csv(json.dumps(GOLD, indent=2)),
        in_csv(repr(GOLD)),
        in_csv(f"equals: {json.dumps(GOLD)}"),
        in_parquet(),
        json.dumps(
            [{"messages": [{"role": "user", "content": "?"}, {"role": "assistant", "content": json.dumps(GOLD)}]}]
        ),
    ],
    ids=["object", "string", "reasoning", "csv", "pandas", "promptfoo", "parquet", "chat"],
)
def test_an_object_is_one_gold_however_it_is_stored(load, content):
    task = load(content)
    assert (task.kind, json.loads(task.questions[0].answer), task.questions[0].field_golds) == ("object", GOLD, LEAVES)


@pytest.mark.parametrize("gold", [{"value": 5, "unit": "kg"}, {"label": 5, "unit": "kg"}, {"text": 5, "unit": "kg"}])
def test_the_prompt_tells_a_gold_object_from_an_answer_with_a_note(for_replies, load, gold):
    assert json.loads(for_replies(jsonl(gold), *gold).questions[0].answer) == gold
    assert for_replies(jsonl(gold), next(iter(gold))).questions[0].answer == "5"
    assert load(jsonl(gold)).questions[0].answer == "5"
    assert load(jsonl(gold), kind="object").questions[0].field_golds == gold


def test_squad_keeps_its_several_answers_whatever_the_prompt_asks_for(for_replies):
    task = for_replies(jsonl({"text": ["UK", "Britain"], "answer_start": [1, 9]}), "text", "answer_start")
    assert (task.questions[0].answer, task.questions[0].aliases) == ("UK", ("Britain",))


@pytest.mark.parametrize(
    ("field", "kind", "answer"),
    [("total", "number", "12.5"), ("bill.to.city", "text", "Oslo"), ("to", "object", '{"city": "Oslo"}')],
)
def test_one_field_of_the_gold_may_be_the_answer(for_replies, field, kind, answer):
    task = for_replies(jsonl(GOLD, {"vendor": "Other"}), field, answer=field)
    assert (task.kind, [question.answer for question in task.questions]) == (kind, [answer])
    assert task.questions[0].field_golds["vendor"] == "Café Ltd"
    assert "Skipped 1 row with no" in task.notes[0]


def test_columns_named_as_fields_are_their_golds(for_replies):
    cells = {"Due date": "2026-03-01", "to": '{"city": "Oslo"}', "zip": '="007"', "po": "", "tax": "#N/A", "other": "x"}
    fields = ("vendor", "text", "dueDate", "to.city", "zip", "po", "tax")
    golds = {"dueDate": "2026-03-01", "to.city": "Oslo", "zip": "007"}
    assert for_replies(in_csv("Acme", **cells), *fields).questions[0].field_golds == golds
    assert for_replies(in_csv("Acme", **cells), *fields, no_labels=True).questions[0].field_golds == {}


def test_a_broken_object_is_named_and_other_cells_stay_text(load):
    cells = [json.dumps(GOLD)] * 4 + ['{"vendor": "Acme"']
    with pytest.raises(BadInput, match="in row 6 is not a JSON object"):
        load(in_csv(*cells))
    assert len(load(in_csv(*cells), kind="object").questions) == 4
    assert [question.answer for question in load(in_csv(*cells), kind="text").questions] == cells
    assert load(in_csv("{1, 2}", "{}", "[1]", '{"a": 1}')).kind == "text"


def test_a_field_of_long_text_is_pointed_out(load):
    assert '"summary" holds long text' in load(jsonl({"total": 1, "summary": "Many words. " * 9})).notes[0]


@pytest.mark.parametrize(
    "values",
    [
        (12.5, "12.50", "$12.50", "12,50"),
        (1200, 1200.0, "1,200", " 1200 "),
        (None, "null", "", []),
        (True, "TRUE", "yes"),
        ("Acme  Ltd.", "acme ltd"),
        (["a", "B"], "a, b"),
        ([{"n": 1, "item": "Pen"}], [{"item": "pen", "n": "1.0"}]),
    ],
)
def test_one_value_has_one_spelling(values):
    assert len(set(map(spelling, values))) == 1


def test_other_values_have_other_spellings():
    values = (
        7,
        "007",
        -7,
        0,
        None,
        False,
        "none",
        "1/2",
        "2/4",
        [1, 2],
        [2, 1],
        [[1], 2],
        10**20,
        10**20 + 1,
        "?",
        "!",
    )
    assert len(set(map(spelling, values))) == len(values)


def test_an_object_is_right_when_all_the_golds_fields_are():
    gold = '{"total": 5, "po": null}'
    assert same_answer('{"bill": {"PO": null, "total": "5.0"}, "extra": 1}', gold, "object")
    assert not any(same_answer(given, gold, "object") for given in ('{"total": 5}', '{"total": 6, "po": null}', "5"))
