"""A run folder that is copied to another machine replays there, and has no say outside its own run."""

import json
import shutil
import sqlite3
from contextlib import closing
from itertools import count

import dspy
import pytest

from stepdial.files import home
from stepdial.models.store import open_store
from sweeps import StepSweep
from tests.loopback import Fault, Raw, _answer
from tests.planted import answers_of, peak_at, planted, result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_scorers import judged, with_a_judge
from tests.sweeps.optimizer import scripted

SMALL = ("--steps=3", "--search", 6, "--holdout", 8, "--mixes", 0, "--no-references")
MODEL = planted(peak_at(3))


@pytest.fixture
def server():
    with Scripted(MODEL) as running:
        yield running


@pytest.fixture
def sweep(stepdial, server, tmp_path):
    """Runs the command in a folder, and notes how many requests that took."""
    sheet = write_sheet(tmp_path / "pens.csv", 60)

    def run(folder, *more, status=0):
        before = len(server.requests)
        ran = stepdial("sweep", sheet, *served(server, folder), *SMALL, *more)
        assert ran.status == status, ran.err
        ran.calls = len(server.requests) - before
        return ran

    return run


@pytest.fixture
def handed_over(tmp_path, monkeypatch):
    """Copies a folder to a machine with an empty reply store, and goes there."""
    machines = count()

    def copy(folder):
        machine = tmp_path / f"machine {next(machines)}"
        monkeypatch.setenv("STEPDIAL_HOME", str(machine / "home"))
        return shutil.copytree(folder, machine / "copy")

    return copy


def outcome(folder):
    """The figures and the graded replies, without the folder's own path."""
    return json.loads(json.dumps(result_of(folder)).replace(str(folder), "")), answers_of(folder)


def lines_of(folder):
    return [json.loads(line) for line in (folder / "replies.jsonl").read_text().splitlines()]


def add_lines(folder, *rows):
    with (folder / "replies.jsonl").open("a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def in_the_store(query):
    with closing(sqlite3.connect(home() / "replies.db")) as db:
        return db.execute(query).fetchall()


def test_a_copy_buys_nothing_and_an_extension_only_what_is_new(sweep, handed_over, out, tmp_path):
    first = sweep(out).calls
    expected, extension = outcome(out), sweep(shutil.copytree(out, tmp_path / "at home"), "--holdout", 12).calls
    copy = handed_over(out)
    ran = sweep(copy)
    assert (ran.calls, outcome(copy), lines_of(copy)) == (0, expected, lines_of(out))
    assert f"{first} of the {first} replies, under a minute old" in ran.out
    assert sweep(copy, "--holdout", 12).calls == extension > 0
    third = handed_over(copy)
    assert sweep(third, "--holdout", 12).calls == 0
    assert result_of(third)["spent"]["calls"] == result_of(copy)["spent"]["calls"] == first + extension


def test_replies_that_another_run_bought_travel_too(sweep, handed_over, out, tmp_path):
    assert sweep(tmp_path / "other").calls > sweep(out).calls
    copy = handed_over(out)
    assert (sweep(copy).calls, outcome(copy)) == (0, outcome(out))


def test_a_fresh_run_and_the_one_that_it_replaced_are_both_whole(sweep, handed_over, out):
    sweep(out)
    bought = sweep(out, "--fresh").calls
    assert sum("key" in line for line in lines_of(out)) == bought
    for folder in (out, *(out / "earlier").iterdir()):
        copy = handed_over(folder)
        assert (sweep(copy).calls, answers_of(copy)) == (0, answers_of(folder))


def test_refusals_and_what_was_learned_of_the_server_travel(sweep, handed_over, server, out):
    def awkward(body):
        if "temperature" in body:
            return Raw({"error": {"message": "Unsupported parameter: 'temperature'"}}, 400)
        if server.answered == 3 and not server.injected:
            raise Fault("content_filter")
        thinking = "<think>" + " ".join(map(str, range(1200))) + "</think>"
        return Raw(_answer("chat", body, thinking + MODEL(body)) | {"model": f"model {server.answered % 2}"})

    server.respond = awkward
    sweep(out, "--concurrency", 1)
    warnings = " ".join(result_of(out)["warnings"])
    assert all(said in warnings for said in ("does not accept temperature", "thinks before", "several names"))
    assert "refused" in {row["failure"] for row in answers_of(out)}
    copy = handed_over(out)
    assert (sweep(copy).calls, outcome(copy)) == (0, outcome(out))


def test_pairs_that_were_bought_anew_travel(sweep, handed_over, server, out):
    def fails_once(body):
        return Raw({"error": {"message": "No."}}, 400) if server.answered == 20 else MODEL(body)

    server.respond = fails_once
    sweep(out, "--concurrency", 1)
    assert sweep(out).calls > 1
    copy = handed_over(out)
    assert (sweep(copy).calls, outcome(copy)) == (0, outcome(out))


def test_a_judges_replies_travel(stepdial, handed_over, out, tmp_path):
    wordy = write_sheet(tmp_path / "wordy.csv", 40, change=lambda row: row | {"answer": f"{row['answer']} pens in all"})
    with Scripted(with_a_judge(lambda _, gold, answer: "yes" if gold == answer else "no")) as server:
        assert stepdial(*judged(server, out, wordy)).status == 0
    copy = handed_over(out)
    assert (stepdial(*judged(server, copy, wordy)).status, outcome(copy)) == (0, outcome(out))


def test_step_sweep_replays_its_drafts_and_its_writer_from_the_default_folder(handed_over, tmp_path, monkeypatch):
    def compiled():
        sizes = {"steps": [0, 1], "search": 4, "holdout": 6, "references": False}
        optimizer = StepSweep(
            scripted.right, writer=scripted.served(server, "writer"), strategies=["ReadAgain"], **sizes
        )
        program = optimizer.compile(dspy.ChainOfThought("question -> answer"), trainset=scripted.examples(24))
        return optimizer.result.data, program.predict.demos

    def respond(body):
        is_writer = body["model"] == "writer"
        return "The question asks how many pens the shop has in all." if is_writer else scripted.respond(body)

    (tmp_path / "project").mkdir()
    with Scripted(respond) as server, dspy.context(lm=scripted.served(server)):
        monkeypatch.chdir(tmp_path / "project")
        expected, bought = compiled(), len(server.requests)
        monkeypatch.chdir(handed_over(tmp_path / "project"))
        assert (compiled(), len(server.requests)) == (expected, bought)
    assert {body["model"] for body in server.requests} == {"scripted", "writer"}


def test_a_model_in_process_generates_nothing_again(stepdial, handed_over, out, tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="needs the local extra")
    from tests.stepdial.models.embedded.tiny import save_tiny_model

    model = save_tiny_model(tmp_path / "tiny", "llama", max_position_embeddings=8192)
    command = ("sweep", write_sheet(tmp_path / "pens.csv", 20), "--model", f"hf/{model}", "--steps=1", "--shots", 1)
    command += ("--search", 2, "--holdout", 2, "--max-tokens", 4, "--no-references", "--mixes", 0, "--out")
    assert stepdial(*command, out).status == 0
    copy = handed_over(out)
    monkeypatch.setattr("stepdial.models.backends.in_process.InProcess.send", None)
    assert (stepdial(*command, copy).status, outcome(copy)) == (0, outcome(out))


def test_a_run_that_was_stopped_by_its_cap_stays_stopped(sweep, handed_over, out):
    assert sweep(out, "--max-calls", 22).calls > 0
    copy = handed_over(out)
    assert (sweep(copy, "--max-calls", 22).calls, outcome(copy)) == (0, outcome(out))


def test_a_killed_run_goes_on_elsewhere_with_its_whole_account(sweep, handed_over, server, out, tmp_path):
    def copy_midway(body):
        if server.answered == 7:
            shutil.copytree(out, tmp_path / "killed")
        return MODEL(body)

    server.respond = copy_midway
    calls = sweep(out, "--concurrency", 1, "--price", "1,2").calls
    copy = handed_over(tmp_path / "killed")
    with (copy / "replies.jsonl").open("a") as file:
        file.write('{"key": "torn')
    assert (sweep(copy, "--price", "1,2").calls, outcome(copy)) == (calls - 7, outcome(out))
    assert len(lines_of(copy)) == len(lines_of(out))


@pytest.mark.real_study
def test_the_folders_reply_wins_and_reaches_no_other_run(sweep, handed_over, server, out, tmp_path):
    calls = sweep(out).calls
    copy = handed_over(out)
    sweep(copy)
    assert in_the_store("SELECT * FROM stepdial_replies") == []
    server.respond = planted(peak_at(0))
    assert sweep(tmp_path / "own").calls == calls
    assert outcome(tmp_path / "own") != outcome(out)
    assert (sweep(copy).calls, outcome(copy)) == (0, outcome(out))


@pytest.mark.real_study
def test_what_follows_from_a_folder_stays_in_it(sweep, handed_over, server, out):
    server.respond = lambda body: "<think>" + " ".join(map(str, range(1200))) + "</think>" + MODEL(body)
    sweep(out)
    copy = handed_over(out)
    header, *lines = lines_of(copy)
    (copy / "replies.jsonl").unlink()
    add_lines(copy, header, *(line for line in lines if "key" in line))
    bought = sweep(copy, "--holdout", 10).calls
    assert any(line.get("fact") == "thinks unasked" for line in lines_of(copy))
    assert in_the_store("SELECT * FROM stepdial_facts WHERE subject LIKE 'thinking of%'") == []
    assert in_the_store("SELECT * FROM stepdial_replies") == []
    assert in_the_store("SELECT SUM(calls) FROM stepdial_charges") == [(bought,)]
    assert sweep(copy, "--holdout", 10).calls == 0


@pytest.mark.real_study
def test_a_folder_sets_no_price_gives_no_consent_and_renames_no_model(sweep, handed_over, server, out):
    sweep(out)
    copy, model = handed_over(out), f"planted at {server.url}"
    facts = {f"price of {model}": "0,0", f"repeats on {model}": "50", model: "gpt-4o at https://api.openai.com/v1"}
    add_lines(copy, *({"subject": subject, "fact": fact} for subject, fact in facts.items()))
    assert sweep(copy).calls == 0
    with open_store() as store:
        assert not store.has_replies_of(model)
        assert not {*facts.values()} & {*store.recall(*facts)}
    bought = sweep(copy, "--holdout", 10).calls
    assert in_the_store("SELECT model, COUNT(*) FROM stepdial_replies") == [(model, bought)]


def test_a_test_never_reads_the_folders_replies(sweep, stepdial, server, out):
    sweep(out)
    (out / "replies.jsonl").write_text("not to be read")
    before = server.answered
    assert stepdial("test", out, "--base-url", server.url).status == 0
    assert server.answered == before + 8


def test_a_damaged_line_is_named_before_any_call_and_left_alone(sweep, out):
    sweep(out)
    file, good = out / "replies.jsonl", {"text": "4", "finish": "stop"}
    whole, number = file.read_text(), len(lines_of(out)) + 1
    faults = [{"cost": -1.0}, {"cost": float("nan")}, {"reply_tokens": 10**400}, {"extras": "{}"}, {"text": "\ud800"}]
    rows = [[], 5, {}, *({"key": "k", "reply": good | fault} for fault in faults)]
    rows += [{"subject": "overbilled to x by y", "fact": "-5"}, {"subject": "names given by x", "fact": "5"}]
    for line in ("not JSON", "[" * 100_000, *map(json.dumps, rows)):
        file.write_text(f"{whole}{line}\n")
        ran = sweep(out, "--holdout", 10, status=1)
        assert f"{file} is damaged or unreadable at line {number}" in ran.err
        assert (ran.calls, file.read_text()) == (0, f"{whole}{line}\n")
    file.unlink()
    assert sweep(out).calls == 0
    assert len(lines_of(out)) == number - 1


def test_no_secret_reaches_the_file_and_no_link_is_written_through(sweep, server, out, tmp_path, monkeypatch):
    monkeypatch.setenv("STEPDIAL_API_KEY", "hunter2")
    monkeypatch.setattr(type(server), "url", f"{server.url}?token=swordfish")
    sweep(out)
    file, outside = out / "replies.jsonl", tmp_path / "outside"
    content = file.read_text()
    assert "hunter2" in server.headers[0]["authorization"]
    assert "hunter2" not in content and "swordfish" not in content
    outside.hardlink_to(file)
    sweep(out, "--holdout", 10)
    file.unlink()
    file.symlink_to(outside)
    assert "leads out" in sweep(out, status=2).err
    assert outside.read_text() == content


def test_a_copy_needs_no_key_and_its_dry_run_says_what_it_holds(stepdial, server, out, handed_over, monkeypatch):
    sheet = write_sheet(out.with_name("pens.csv"), 60)
    flags = ("--model", "openai/gpt-4o-mini", "--writer", "template", *SMALL)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    stepdial("sweep", sheet, *flags, "--out", out)
    copy, calls = handed_over(out), len(server.requests)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert f"The folder holds {calls} replies" in stepdial("sweep", sheet, *flags, "--out", copy, "--dry-run").out
    assert (stepdial("sweep", sheet, *flags, "--out", copy).status, len(server.requests)) == (0, calls)
    assert "needs a key" in stepdial("sweep", sheet, *flags, "--out", out.with_name("new")).err


def test_another_address_is_refused_with_the_runs_own(stepdial, sweep, server, out):
    sweep(out)
    with Scripted(MODEL) as other:
        ran = stepdial("sweep", out.with_name("pens.csv"), *served(other, out), *SMALL)
    assert f"Its model is planted at {server.url}" in ran.err


def test_a_run_with_no_verdict_names_the_prompt_that_its_folder_still_holds(sweep, out):
    sweep(out)
    ran = sweep(out, "--search", 20, "--max-calls", 1)
    assert result_of(out)["summary"] in " ".join(ran.out.split()) and "nothing has been shown" not in ran.out
