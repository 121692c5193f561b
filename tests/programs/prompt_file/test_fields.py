"""The fields of a structured reply: reading them, grading them, and sweeping against gold objects."""

import json
import re

import dspy
import pydantic
import pytest
import yaml

from stepdial.tasks import Question, SheetOptions, load_task
from strategies.binding import DemoFields
from sweeps.cli.prompt_file import eval_task_for, prompt_and_sheet
from sweeps.evaluate.choice import named_scorer
from sweeps.evaluate.metric import CheckedMetric, MetricScorer
from sweeps.space.template import Output
from tests.loopback import prompt_text
from tests.planted import answers_of, result_of, served
from tests.scripted import Scripted

SMALL = ("--search", 4, "--holdout", 12, "--no-references")
CHEAPEST = ("--goal", "cheapest", "--tolerance", 40, "--steps", 0, "--styles", "answer")
WHY = "The head of the bill names the vendor. The last line has the total. It is marked as paid."
FORMATS = {
    "json": lambda why, data: json.dumps({"reasoning": why, **data}),
    "tags": lambda why, data: "".join(f"<{k}>{v}</{k}>\n" for k, v in {"reasoning": why, **data}.items()),
    "lines": lambda why, data: "".join(f"{k}: {v}\n" for k, v in {"reasoning": why, **data}.items()),
}
RULES = {
    "json": 'Reply in JSON: {"reasoning": "...", "vendor": "...", "total": 0, "paid": true}',
    "tags": "Reply with the tags <reasoning>, <vendor>, <total> and <paid>.",
    "lines": "Rules: be exact.\n\nReply so.\nreasoning: why\nvendor: who\ntotal: the sum\npaid: yes or no",
}
every_format = pytest.mark.parametrize("form", FORMATS)


def bill(number):
    return {"vendor": f"Shop {number}", "total": 1000 + number + 0.5, "paid": number % 2 == 0}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("sweeps.report.page.run_figures", lambda *_, **__: {})


@pytest.fixture
def files(tmp_path):
    """A sheet and a prompt, as the arguments of a command."""

    def write(form="json", demos=2, row=lambda n: {"expected": bill(n)}, data=bill):
        turns = [("system", RULES[form])]
        for n in range(900, 900 + demos):
            turns += [("user", f"Bill {n}"), ("assistant", FORMATS[form](WHY, data(n)))]
        messages = [{"role": role, "content": text} for role, text in [*turns, ("user", "{{ text }}")]]
        (prompt := tmp_path / "prompt.json").write_text(json.dumps({"messages": messages}))
        rows = (json.dumps({"text": f"Bill {n}", **row(n)}) for n in range(40))
        (sheet := tmp_path / "bills.jsonl").write_text("\n".join(rows))
        return sheet, "--prompt", prompt

    return write


def first_row(arguments, **flags):
    """The scorer that the command line would use, and the sheet's first question."""
    given = vars(SheetOptions()) | {"prompt": arguments[2], "answer_field": None, "reasoning_field": None} | flags
    opened, options = prompt_and_sheet(given)
    task = load_task(arguments[0], options)
    return eval_task_for(task, opened, given).scorer, task.questions[0]


def reader(form="json", change=lambda data, reasons: data):
    """A `respond` that reads each bill rightly, and reasons unless its demos do not."""

    def respond(body):
        reasons = len(body["messages"]) == 2 or "vendor." in prompt_text(body)
        data = bill(int(re.findall(r"Bill (\d+)", prompt_text(body))[-1]))
        return FORMATS[form](WHY * reasons, change(data, reasons))

    return respond


@every_format
@pytest.mark.parametrize("demos", [2, 0])
def test_each_field_is_read_and_graded(files, form, demos):
    reply = FORMATS[form]("So.", {"paid": False, "total": "1,000.50", "vendor": "SHOP  0"})
    scorer, question = first_row(files(form, demos))
    grade = scorer.grade(question, Output(reply))
    assert (grade.score, grade.reasoning) == (0, "So.")
    assert grade.fields == {"vendor": "shop 0", "total": "1000.5", "paid": "false"}
    assert grade.field_scores == {"vendor": 1, "total": 1, "paid": 0}
    assert scorer.grade(question, Output(FORMATS[form]("So.", bill(0)))).score == 1
    broken = scorer.grade(question, Output("I cannot tell."))
    assert (broken.answer, broken.fields, broken.field_scores) == (None, {}, dict.fromkeys(bill(0), 0))

    for row in (lambda n: {"expected": bill(n)}, lambda n: bill(n) | {"expected": f"Shop {n}"}):
        scorer, question = first_row(files(form, demos, row), answer_field="vendor")
        for each in (scorer, named_scorer("judge:any", scorer, [question])):
            grade = each.grade(question, Output(reply))
            assert (grade.score, grade.fields) == (1, {"total": "1000.5", "paid": "false"})
            assert grade.field_scores == {"total": 1, "paid": 0}
            assert each.read(question, Output(reply)).fields == grade.fields


def test_a_reply_with_only_reasoning_and_an_answer_has_no_fields(files):
    scorer, question = first_row(files(row=lambda n: {"expected": n}, data=lambda n: {"total": n}))
    grade = scorer.grade(question, Output('{"reasoning": "So.", "total": 0}'))
    assert (grade.score, grade.fields, grade.field_scores) == (1, {}, {})


def test_a_gold_finds_its_fields_inside_the_reply(files):
    for flags in ({}, {"answer_field": "bill"}, {"answer_field": "bill.total"}):
        scorer, question = first_row(files(data=lambda n: {"bill": bill(n)}), **flags)
        grade = scorer.grade(question, Output(FORMATS["json"]("So.", {"bill": bill(0)})))
        assert (grade.score, grade.fields["bill.vendor"], grade.field_scores["bill.vendor"]) == (1, "shop 0", 1)


def test_with_no_labels_the_answer_is_the_object_less_its_free_text(files):
    def data(n):
        return bill(n) | {"category": "food", "gist": f"This is the bill of shop {n}, which sells food."}

    scorer, question = first_row(files(data=data), no_labels=True)
    baseline = scorer.read(question, Output(FORMATS["json"]("So.", data(0))))
    assert (baseline.fields.keys(), baseline.field_scores) == (data(0).keys(), {})
    to_agree_with = Question(question.text, baseline.answer)
    for change, score in (({"gist": "Food.", "total": "1,000.5"}, 1), ({"paid": False}, 0)):
        assert scorer.grade(to_agree_with, Output(FORMATS["json"]("", data(0) | change))).score == score

    scorer, question = first_row(files(data=lambda n: {"label": "food", "confidence": 0.9}), no_labels=True)
    assert scorer.read(question, Output('{"reasoning": "", "label": "fuel", "confidence": 1}')).answer == "fuel"


def test_with_no_labels_the_labels_that_a_prompt_quotes_are_no_fields(files, monkeypatch):
    monkeypatch.setitem(RULES, "json", 'Give JSON with "reasoning" and "label", which is "food" or "fuel".')
    scorer, question = first_row(files(demos=0), no_labels=True)
    assert scorer.read(question, Output('{"reasoning": "", "label": "fuel"}')).answer == "fuel"


@every_format
def test_a_sweep_on_gold_objects_ships_and_is_tested_and_exported(stepdial, files, tmp_path, form):
    sheet, *_ = arguments = files(form)
    out, is_broken = tmp_path / "run", False
    with Scripted(reader(form, lambda data, _: data | {"total": 0} if is_broken else data)) as server:
        said = stepdial("sweep", *arguments, *served(server, out), *SMALL, *CHEAPEST)
        assert result_of(out)["recommendation"]["name"] == "answer-only demos"
        assert "format of the replies changes" not in said
        shipped = json.loads((out / "prompt" / "prompt.json").read_text())["messages"][2]["content"]
        assert shipped.strip() == FORMATS[form]("", bill(900)).strip()
        assert '"vendor": "Shop 7"' in stepdial("ask", out, "--input=text=Bill 7")
        stepdial("test", out / "prompt", sheet, "--base-url", server.url)
        is_broken = True
        stepdial("test", out, "--base-url", server.url, status=3)

    stepdial("export", out, "--format", "promptfoo", "--out", out / "promptfoo")
    test = yaml.safe_load((out / "promptfoo" / "promptfooconfig.yaml").read_text())["tests"][0]
    right = bill(int(test["vars"]["text"].split()[1]))
    patterns = [check["value"] for check in test["assert"] if check["type"] == "regex"]
    for data, passed in ((right, 3), (right | {"total": 0}, 2)):
        assert sum(bool(re.search(pattern, FORMATS[form]("", data))) for pattern in patterns) == passed


@pytest.mark.parametrize("flags", [(), ("--no-labels",)])
def test_one_wrong_field_makes_the_whole_answer_wrong(stepdial, files, tmp_path, flags):
    out = tmp_path / "run"
    with Scripted(reader(change=lambda data, reasons: data if reasons else data | {"total": 0})) as server:
        stepdial("sweep", *files(), *served(server, out), *SMALL, *CHEAPEST, *flags)
        stepdial("test", out, "--base-url", server.url)
    assert result_of(out)["recommendation"]["name"] == "0"
    assert {(row["prompt"], row["score"]) for row in answers_of(out)} == {("0", 1), ("answer-only demos", 0)}


def test_a_shipped_answer_field_is_found_in_the_gold_again(stepdial, files, tmp_path):
    sheet, *_ = arguments = files()
    with Scripted(reader()) as server:
        stepdial(
            "sweep", *arguments, *served(server, out := tmp_path / "run"), *SMALL, *CHEAPEST, "--answer-field=total"
        )
        assert "changed" not in stepdial("test", out / "prompt", sheet, "--base-url", server.url)
    assert "Kind       number" in stepdial("check", sheet, "--prompt", out)


@every_format
def test_drafts_have_every_field_right(stepdial, files, tmp_path, form):
    with Scripted(reader(form, lambda data, _: data | {"paid": True})) as server:
        stepdial("sweep", *files(form, demos=0), *served(server, tmp_path / "run"), *SMALL, "--steps", "0,1")
    shown = {m["content"] for body in server.requests for m in body["messages"][1:-1] if m["role"] == "user"}
    assert shown and all(bill(int(text.split()[1]))["paid"] for text in shown)


def test_check_says_which_fields_are_graded(stepdial, files):
    said = stepdial("check", *files(row=lambda n: {"expected": {"vendor": "A"}, "total": n or None}))
    assert 'graded one by one: "vendor", "total" (in 39 rows)' in said
    assert "JSON, with all its data fields as the answer" in said and "Not used" not in said


def test_gold_objects_that_no_reply_could_match_are_refused_before_any_call(stepdial, files, tmp_path):
    sheet, *_ = arguments = files(row=lambda n: {"expected": bill(n) | {"iban": "X"}})
    with Scripted(reader()) as server:
        assert "--prompt FILE" in stepdial("sweep", sheet, *served(server, tmp_path / "run"), status=2)
        assert '"iban", which' in stepdial("sweep", *arguments, *served(server, tmp_path / "run"), status=2)
    assert not server.requests


def test_a_scorer_is_given_an_object_that_only_it_can_read(stepdial, files, tmp_path):
    arguments = files(row=lambda n: {"expected": json.dumps({"least": n})}, data=lambda n: {"total": n})
    (file := tmp_path / "m.py").write_text(
        "import json\ndef f(e, p): return p.answer >= str(json.loads(e.answer)['least'])"
    )
    with Scripted(lambda body: '{"reasoning": "So.", "total": 99}') as server:
        stepdial("sweep", *arguments, *served(server, tmp_path / "run"), *SMALL, *CHEAPEST, "--scorer", f"{file}:f")
    assert {row["score"] for row in answers_of(tmp_path / "run")} == {1}


class Place(pydantic.BaseModel):
    city: str


@pytest.mark.parametrize(
    ("outputs", "labels", "fields", "scores"),
    [
        ({"total": 5}, {"total": 5}, {}, {}),
        ({"answer": "A", "unit": "KG"}, {"answer": "B", "unit": "kg", "id": 7}, {"unit": "kg"}, {"unit": 1}),
        ({"vendor": "A", "total": 5.0, "trajectory": {"tool_0": "x"}}, {"vendor": "A"}, {"total": "5"}, {}),
        ({"a": 1, "b": None}, {"a": "1.0", "b": 2}, {"a": "1", "b": "null"}, {"a": 1, "b": 0}),
        ({"to": Place(city="Oslo")}, {"to": {"city": "oslo"}}, {"to.city": "oslo"}, {"to.city": 1}),
    ],
)
def test_a_programs_outputs_are_its_fields(outputs, labels, fields, scores):
    example, question = dspy.Example(text="?", **labels).with_inputs("text"), Question("?", "")
    names = DemoFields(("text",), "notes", tuple(outputs))
    scorer = MetricScorer(CheckedMetric(lambda example, prediction: 1), lambda _: example, names, question)
    grade = scorer.grade(question, Output("", dspy.Prediction(notes="So.", **outputs)))
    assert (grade.fields, grade.field_scores) == (fields, scores)
    unparsed = scorer.grade(question, Output(""))
    assert (unparsed.fields, unparsed.field_scores) == ({}, dict.fromkeys(scores, 0))
