import json

import pytest

from tests.loopback import Fault
from tests.planted import answers_of, problem, write_sheet


def edit(file, change):
    content = json.loads(file.read_bytes())
    change(content)
    file.write_text(json.dumps(content))


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_each_test_asks_afresh_and_a_fall_under_one_name_exits_3(swept, stepdial):
    before = files_in(swept.run)
    same = stepdial("test", swept.run)
    assert same.status == 0 and "+0.0 points on 50 questions" in same.out and "is not ruled out" in same.out
    assert len(swept.server.requests) == 50 and all(body in swept.measured for body in swept.server.requests)
    swept.model.accuracy = 0.71
    fallen = stepdial("test", swept.run)
    assert fallen.status == 3 and "is more than 2 points worse" in fallen.out and "none of the 50" in fallen.out
    assert files_in(swept.run) == before


def test_the_prompt_folder_and_the_sheet_are_enough_and_tokens_are_compared(swept, stepdial):
    record = (swept.prompt / "holdout.json").read_text()
    assert "red pens" not in record and len(json.loads(record)["questions"]) == 50
    assert "name your sheet" in stepdial("test", swept.prompt).err
    swept.server.respond = lambda body: f"{'Hm. ' * len(swept.model(body).split())}{swept.model(body)}"
    ran = stepdial("test", swept.prompt, swept.sheet, "--model", "other", "--base-url", swept.server.url, "--price=2,4")
    rows = {line[:14].strip(): line.split()[-1] for line in ran.out.splitlines() if line}
    assert ran.status == 0 and (rows["Prompt tokens"], rows["Reply tokens"]) == ("+0%", "+100%")
    assert int(rows["To serve 1,000"][:-1]) > 100
    assert {body["model"] for body in swept.server.requests} == {"other"}


def test_an_export_is_tested_as_it_was_edited(swept, stepdial, tmp_path):
    assert stepdial("export", swept.run, "--format", "request,text", "--out", tmp_path / "out").status == 0
    command = ("test", tmp_path / "out", swept.sheet)
    (tmp_path / "out/prompt.txt").write_text("Mine.")
    assert "prompt.txt are not tested" in stepdial(*command, "--dry-run").out and not swept.server.requests
    edit(tmp_path / "out/messages.json", lambda request: request.update(max_tokens=3))
    ran = stepdial(*command)
    assert ran.status == 3 and "messages.json has changed" in ran.out and "50 of 50 replies hit the token" in ran.out


def test_a_changed_gold_is_named_and_left_out(swept, stepdial, tmp_path):
    question = next(row["question"] for row in answers_of(swept.run) if row["phase"] == "holdout")
    sheet = write_sheet(
        tmp_path / "new.csv", 120, change=lambda r: r | {"answer": "7"} if question in r.values() else r
    )
    ran = stepdial("test", swept.prompt, sheet)
    assert ran.status == 0 and "gold answer has changed" in ran.out and "on 49 questions" in ran.out


def test_another_sheet_needs_a_floor(swept, stepdial, tmp_path):
    numbers = iter(range(500, 520))
    sheet = write_sheet(tmp_path / "new.csv", 20, change=lambda _: problem(next(numbers)))
    refused = stepdial("test", swept.prompt, sheet)
    assert refused.status == 2 and "--min-accuracy" in refused.err and not swept.server.requests
    assert stepdial("test", swept.prompt, sheet, "--min-accuracy", 70).status == 0
    swept.model.accuracy = 0.3
    assert stepdial("test", swept.prompt, sheet, "--min-accuracy", 70).status == 3


@pytest.mark.parametrize("fault", ["quota", "content_filter"])
def test_an_unfinished_test_does_not_pass(swept, stepdial, fault):
    def respond(body):
        if len(swept.server.requests) > 40:
            raise Fault(fault)
        return swept.model(body)

    swept.server.respond = respond
    assert stepdial("test", swept.run).status == 1


def test_a_cap_never_gives_a_pass(swept, stepdial):
    for cap in ("--max-calls=49", "--max-cost=0.001"):
        assert stepdial("test", swept.run, cap).status == 2
    ran = stepdial("test", swept.run, "--max-minutes=0")
    assert ran.status == 1 and "Raise --max-minutes" in ran.out and not swept.server.requests


def test_an_address_in_the_folder_is_not_enough(swept, stepdial):
    elsewhere = {"base_url": "https://models.invalid/v1"}
    edit(swept.prompt / "holdout.json", lambda record: record["model"]["client"].update(elsewhere))
    ran = stepdial("test", swept.prompt, swept.sheet, "--dry-run")
    assert ran.status == 2 and "--base-url https://models.invalid/v1" in ran.err


@pytest.mark.parametrize("name", ["holdout.json", "messages.json"])
@pytest.mark.parametrize("content", ["<<<<<<< HEAD", "[]", '{"format": 1, "messages": [{"content": "{question}"}]}'])
def test_a_damaged_file_gets_a_message(swept, stepdial, name, content):
    (swept.prompt / name).write_text(content)
    assert stepdial("test", swept.prompt, swept.sheet, "--base-url", swept.server.url, "--model", "m").status == 2


def test_with_no_labels_it_compares_agreement_and_reads_the_sheet_as_the_sweep_did(shop, stepdial, tmp_path):
    demos = {"demos": [problem(900 + n) | {"steps": [{"text": "Add them up.", "origin": "base"}]} for n in range(2)]}
    (tmp_path / "demos.json").write_text(json.dumps(demos))
    write_sheet(shop.sheet, 30, ("question", "asked"), lambda row: {"question": "?", "asked": row["question"]})
    flags = (
        "--no-labels",
        "--question-column",
        "asked",
        "--context-column",
        "none",
        "--demos",
        tmp_path / "demos.json",
    )
    assert stepdial(*shop.sweep, "--holdout", 12, *flags).status == 0
    same = stepdial("test", shop.run / "prompt", shop.sheet)
    assert same.status == 0 and "Agreement" in same.out and "ccura" not in same.out
    assert "+0.0 points on 12 questions" in same.out
    shop.model.accuracy = 0
    assert stepdial("test", shop.run).status == 3


def test_a_prompt_file_is_tested_from_either_folder_and_as_it_was_edited(sorter, stepdial, tickets, example, tmp_path):
    run, sizes = tmp_path / "run", ("--steps=0", "--no-references", "--search=2", "--holdout=12", "--writer=template")
    served = ("--model", "sorter", "--base-url", sorter.url)
    assert stepdial("sweep", tickets, "--prompt", example, *served, *sizes, "--out", run).status == 0
    measured, file = list(sorter.requests), run / "prompt" / example.name
    for command in ((run,), (run / "prompt", tickets)):
        ran = stepdial("test", *command)
        assert ran.status == 0 and "+0.0 points on 12 questions" in ran.out and "Warning" not in ran.out
    assert len(sorter.requests) == len(measured) + 24 and all(body in measured for body in sorter.requests)

    edit(file, lambda body: body["messages"][-1].update(content=body["messages"][-1]["content"] + " Thanks."))
    ran = stepdial("test", run / "prompt", tickets)
    assert ran.status == 3 and f"{example.name} has changed" in ran.out
    edit(file, lambda body: body["messages"][-1].update(content="Now {{ ticket }} on {{ plan }}"))
    assert "points on 12 questions" in stepdial("test", run / "prompt", tickets).out
    edit(file, lambda body: body.update(model="newer"))
    assert "now names the model newer" in stepdial("test", run).err
