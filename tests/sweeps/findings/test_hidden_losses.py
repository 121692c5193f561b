"""A saving does not ship if a class, a group or another field of the reply is shown to suffer."""

import csv
import json
import random
import re
from collections import Counter

import pytest

from sweeps.report.page import report_files
from sweeps.runs.files import Run
from tests.planted import result_of
from tests.scripted import Scripted

FLAGS = ("--no-references", "--steps=0", "--styles", "answer", "--writer", "template", "--price", "1,4")
CHEAPEST = ("--goal", "cheapest", "--tolerance", 10)
REASONING = "I read the order with care. Nothing in it is missing. So the fields follow from the text."
OTHER_FIELDS = ("city", "day", "count", "carrier", "size")


@pytest.fixture
def sweep(stepdial, tmp_path, out):
    """`label(number)` is the gold, and `reply(number, is_short)` gives the reply's fields besides the reasoning."""

    def run(label, reply, *flags, rows=120, temperature=0, cells=lambda number: {}):
        messages = [{"role": "system", "content": "Read the order. Reply in JSON."}]
        for number in (9001, 9002):
            demo = json.dumps({"reasoning": REASONING, **reply(number, False)})
            messages += [{"role": "user", "content": f"Order {number}"}, {"role": "assistant", "content": demo}]
        messages.append({"role": "user", "content": "{{ order }}"})
        (tmp_path / "prompt.json").write_text(json.dumps({"temperature": temperature, "messages": messages}))
        sheet = [{"order": f"Order {number}", "label": label(number), **cells(number)} for number in range(rows)]
        with (tmp_path / "orders.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, sheet[0])
            writer.writeheader()
            writer.writerows(sheet)

        def respond(body):
            reasoning = json.loads(body["messages"][-2]["content"])["reasoning"]
            number = int(re.search(r"\d+", body["messages"][-1]["content"])[0])
            return json.dumps({"reasoning": reasoning, **reply(number, not reasoning)})

        with Scripted(respond) as server:
            where = ("--prompt", tmp_path / "prompt.json", "--model", "m", "--base-url", server.url, "--out", out)
            ran = stepdial("sweep", tmp_path / "orders.csv", *where, *FLAGS, "--search", 8, *flags)
        assert not ran.status, ran.err
        result = result_of(out)
        result["printed"] = " ".join(ran.out.split())
        return result

    return run


def ships(result):
    return "answer" in result["recommendation"]["name"]


def fraud(number):
    return "fraud" if number % 20 == 0 else "fine"


@pytest.mark.parametrize("goal", [CHEAPEST, ("--goal", "cheapest", "--min-accuracy", 85), (*CHEAPEST, "--no-labels")])
def test_a_prompt_that_misses_the_rare_class_does_not_ship(sweep, goal):
    result = sweep(fraud, lambda number, is_short: {"label": "fine" if is_short else fraud(number)}, *goal, rows=200)
    loss = result["losses"][0]
    assert not ships(result) and result["likeliest_saving"] is None
    assert (loss["aspect"], loss["value"], loss["before"], loss["after"]) == ("class", "fraud", 1, 0)
    assert 'It loses where the answer is "fraud"' in result["printed"]


def test_the_test_does_not_stop_on_a_proof_while_a_class_is_on_course_to_lose(sweep):
    def reply(number, is_short):
        return {"label": "fine" if is_short else fraud(number)}

    result = sweep(fraud, reply, "--goal", "cheapest", "--tolerance", 20, "--holdout", 200, rows=220)
    assert not ships(result) and result["losses"] and result["holdout"]["n"] == 200


def test_a_higher_mean_does_not_ship_if_a_class_loses_more_than_it_gains(sweep):
    def reply(number, is_short):
        return {"label": "fine" if is_short else "fraud" if number % 4 == 0 else "fine"}

    result = sweep(fraud, reply, "--holdout", 190, rows=200)
    assert result["losses"][0]["value"] == "fraud" and not ships(result)
    assert "does not ship" in result["summary"]


def test_a_group_that_loses_stops_a_saving(sweep):
    def parity(number):
        return ("even", "odd")[number % 2]

    def reply(number, is_short):
        return {"label": parity(number + (is_short and number % 21 == 0))}

    def cells(number):
        return {"region": "north" if number % 21 == 0 else "south"}

    result = sweep(parity, reply, *CHEAPEST, "--by", "region", rows=200, cells=cells)
    assert not ships(result)
    assert [(loss["aspect"], loss["value"]) for loss in result["losses"]] == [("group", "north")]


def vendor(number):
    return f"vendor {number % 4}"


def fields(number):
    return {name: f"{name} {number % 7}" for name in OTHER_FIELDS}


def careless(number, is_short):
    """The short prompt gets one field wrong in a third of its replies, so that no one field loses 10 points."""
    slip = {OTHER_FIELDS[number // 3 % 5]: "none"} if is_short and number % 3 == 0 else {}
    return {"vendor": vendor(number), **fields(number), **slip}


@pytest.mark.parametrize("labels", [(), ("--no-labels",)])
def test_fields_with_no_gold_must_agree_with_the_baseline(sweep, labels):
    result = sweep(vendor, careless, *CHEAPEST, "--answer-field", "vendor", *labels)
    assert not ships(result)
    assert (result["losses"][0]["aspect"], result["losses"][0]["value"]) == ("unlabelled_field", "(all of these)")
    assert [row["value"] for row in result["unlabelled_fields"]["groups"]] == [*OTHER_FIELDS, "(all of these)"]


def test_each_field_of_a_gold_object_is_reported(sweep, out, no_drawing):
    def gold(number):
        return json.dumps({"vendor": vendor(number), **fields(number)})

    result = sweep(gold, careless, *CHEAPEST, "--answer-field", "vendor")
    rows = {row["value"]: row for row in result["fields"]["groups"]}
    assert not ships(result) and set(OTHER_FIELDS) < rows.keys()
    assert (rows["(all of these)"]["before"], rows["(all of these)"]["after"]) == (1, pytest.approx(2 / 3, abs=0.03))
    page = re.sub("<[^>]*>", "", report_files(Run(out), redraw=True)["report.html"].decode())
    assert re.search(r"carrier \d+ 100.0% 9\d.\d%", page)


def test_prose_confidence_and_a_field_that_the_baseline_itself_varies_do_not_stop_a_saving(sweep):
    draw = random.Random(0)

    def reply(number, is_short):
        summary = f"This is an order of no great interest, told {'briefly' if is_short else 'at length'}."
        return {"vendor": vendor(number), "summary": summary, "confidence": is_short + 0.0, "mood": draw.choice("ab")}

    result = sweep(vendor, reply, *CHEAPEST, "--answer-field", "vendor", "--tolerance", 25, temperature=1)
    assert ships(result) and not result["losses"]
    assert [row["value"] for row in result["unlabelled_fields"]["groups"]] == ["mood"]


@pytest.mark.parametrize("commonest", [lambda number: "fine", lambda number: f"case {number}"])
def test_a_prompt_that_steadily_gives_the_baselines_commonest_answer_is_no_gain_and_no_saving(sweep, commonest):
    asked = Counter()

    def reply(number, is_short):
        asked[number] += not is_short
        is_usual = is_short or random.Random(f"{number} {asked[number]}").random() < 0.6
        return {"label": commonest(number) if is_usual else f"other {asked[number] * (commonest(0) != 'fine')}"}

    result = sweep(fraud, reply, *CHEAPEST, "--no-labels", temperature=1)
    held_out = {row["name"]: row["holdout"]["accuracy"] for row in result["prompts"]}
    assert held_out.pop("0") < min(held_out.values())
    assert result["verdict"] != "better" and result["holdout"]["gain"] <= 0 and not ships(result)


@pytest.mark.parametrize("is_steady", [True, False])
def test_a_steadier_prompt_is_a_loss_even_where_its_agreement_holds(sweep, is_steady):
    asked = Counter()

    def reply(number, is_short):
        asked[number, is_short] += 1
        draw = random.Random(f"{number} {is_short} {asked[number, is_short]}").random()
        wavers = number % 2 == 0 and not (is_short and is_steady)
        return {"label": f"case {number}{'b' * (wavers and draw < 0.45)}"}

    result = sweep(fraud, reply, "--no-labels", "--tolerance", 15, temperature=1)
    assert [loss["aspect"] for loss in result["losses"]] == ["steadiness"] * is_steady
    assert ships(result) != is_steady


def test_a_long_field_that_most_replies_agree_on_is_data(sweep):
    def reply(number, is_short):
        door = number + (is_short and number % 3 == 0)
        return {"vendor": vendor(number), "address": f"Unit {door}, The Old Mill, 4 Long Lane, Little Town"}

    result = sweep(vendor, reply, *CHEAPEST, "--answer-field", "vendor")
    assert not ships(result) and result["losses"][0]["value"] == "address"
