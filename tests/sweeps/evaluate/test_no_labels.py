"""Sweeps that score by agreement, against a server whose baseline and cheaper prompt err on planted questions."""

import csv
import json
import re
from collections import Counter

import pytest

from stepdial.errors import BadInput
from stepdial.tasks import SheetOptions, load_task
from sweeps.report.page import report_files
from sweeps.runs.files import Run
from tests.loopback import prompt_text
from tests.planted import answers_of, demo_replies, result_of, served, write_sheet
from tests.scripted import Scripted

FLAGS = ("--no-labels", "--kind", "number", "--no-references", "--steps=0", "--styles", "answer", "--price", "1,4")
SIZES = ("--search", 8, "--holdout", 48, "--tolerance", 10)


def pens(text):
    return [int(count) for count in re.findall(r"(\d+) \w+ pens", text)[:3]]


def erring(baseline=lambda red: 0, cheaper=lambda red: 0):
    """Each function gives that prompt's error on a question, or None for a reply with no answer."""

    def respond(body):
        counts, demos = pens(body["messages"][-1]["content"]), demo_replies(body)
        reasons = not demos or "\n" in demos[0]
        error = (baseline if reasons else cheaper)(counts[0]) if demos else 0
        working = "I count the red pens.\nThen I add the others to them.\n" * reasons
        return "I cannot say." if error is None else f"{working}The answer is {sum(counts) + error}."

    return respond


@pytest.fixture
def logs(tmp_path):
    return write_sheet(tmp_path / "logs.csv", 100, columns=("question",))


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def label(path, count=None, **dialect):
    rows = rows_of(path)
    for row in rows[:count]:
        row["right_answer"] = sum(pens(row["question"]))
    with path.open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(reversed(rows))
    return rows


def test_labels_for_the_disagreements_give_the_true_gain_with_no_new_call(stepdial, logs, out, no_drawing):
    respond = erring(lambda red: None if red % 25 == 0 else red % 4 == 0, lambda red: 2 * (red % 20 == 1))
    with Scripted(respond) as server:
        command = ("sweep", logs, *served(server, out), *FLAGS, *SIZES)
        ran, first, calls = stepdial(*command), result_of(out), server.answered
        page = report_files(Run(out), redraw=True)["report.html"].decode()
        held_out = {pens(row["question"])[0] for row in answers_of(out) if row["phase"] == "holdout"}
        sheet = out / "disagreements.csv"
        blank = sheet.read_bytes()
        label(sheet, 2)
        stepdial(*command)
        partly = result_of(out)
        sheet.write_bytes(blank)
        rows, saved = label(sheet, delimiter=";"), sheet.read_bytes()
        last, final = stepdial(*command), result_of(out)
        assert server.answered == calls == len({json.dumps(body) for body in server.requests})
        stepdial(*command, "--holdout", 60)

    fixed = {red for red in held_out if red % 25 == 0 or red % 4 == 0}
    broke = {red for red in held_out if red % 20 == 1}
    unscored = sum(red % 25 == 0 for red in held_out)
    assert fixed and broke and unscored
    assert (first["goal"], first["measure"], first["recommendation"]["name"]) == ("cheapest", "agreement", "0")
    assert (first["agreement"]["unscored"], first["agreement"]["with_itself"]) == (unscored, None)
    assert first["likeliest_saving"]["gain"] == pytest.approx(-(len(fixed | broke) - unscored) / (48 - unscored), 1e-4)
    assert {pens(row["question"])[0] for row in rows} == fixed | broke
    assert str(sheet) in ran.out and "so the goal is cheapest" in ran.out + ran.err
    assert "accura" not in (ran.out + ran.err + last.out + page).lower()

    assert (partly["agreement"]["labelled"], partly["agreement"]["labels_decide"]) == (2, False)
    assert partly["agreement"]["true_gains"][0]["unlabelled"] == len(rows) - 2
    assert first["likeliest_saving"]["gain"] < partly["agreement"]["true_gains"][0]["gain"] < 0

    assert final["saving"]["gain"] == pytest.approx((len(fixed) - len(broke)) / 48, 1e-4)
    assert (final["saving"]["proven"], final["holdout"]["look"], final["prompts"]) == (True, 1, first["prompts"])
    assert "by your labels" in last.out and "Warning" not in last.out

    more = rows_of(out / "disagreements-2.csv")
    assert sheet.read_bytes() == saved
    assert more and not {row["id"] for row in more} & {row["id"] for row in rows}


def test_a_baseline_that_samples_has_its_agreement_with_itself_as_the_bar(stepdial, logs, out):
    asked, steady = Counter(), erring(cheaper=lambda red: red % 4 == 0)

    def respond(body):
        asked[prompt_text(body)] += 1
        return (steady if asked[prompt_text(body)] == 1 else erring(lambda red: red % 4 == 0))(body)

    with Scripted(respond) as server:
        ran = stepdial("sweep", logs, *served(server, out), *FLAGS, *SIZES, "--temperature", 0.7)
    result = result_of(out)
    held_out = {pens(row["question"])[0] for row in answers_of(out) if row["phase"] == "holdout"}
    assert result["agreement"]["with_itself"] == pytest.approx(sum(map(bool, (r % 4 for r in held_out))) / 48, 1e-4)
    assert (result["saving"]["proven"], result["saving"]["gain"], result["agreement"]["disagreements"]) == (True, 0, 0)
    assert "agrees with itself" in ran.out


def test_a_baseline_that_cannot_be_read_stops_the_sweep_before_any_other_prompt_is_asked(stepdial, logs, out):
    with Scripted(erring(lambda red: None)) as server:
        ran = stepdial("sweep", logs, *served(server, out), *FLAGS, *SIZES)
    assert ran.status == 2 and "nothing to agree with" in " ".join(ran.err.split())
    assert all("\n" in demo for body in server.requests for demo in demo_replies(body))


@pytest.mark.parametrize("content", ["question\nHow many?\n", "id,question\n1,How many?\n", "question,answer\nWhy?,\n"])
def test_a_sheet_with_no_answers_is_offered_the_flag(tmp_path, content):
    (path := tmp_path / "logs.csv").write_text(content)
    with pytest.raises(BadInput, match="--no-labels"):
        load_task(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("logs.csv", 'question\n"One, two; three?"\nFour; five?\n'),
        ("logs.csv", "question\nOne, two; three?\nFour; five?\n"),
        ("logs.csv", 'id,question,response\n1,"One, two; three?",a\n2,Four; five?,\n3,Four; five?,b\n'),
        ("logs.jsonl", '{"input": "One, two; three?"}\n{"input": "Four; five?"}\n'),
    ],
)
def test_rows_load_with_no_gold(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    questions = load_task(path, SheetOptions(no_labels=True)).questions
    assert [(each.text, each.answer) for each in questions] == [("One, two; three?", ""), ("Four; five?", "")]
