"""What the first release stored opens, reports, exports and resumes, with no call bought again."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from programs import load
from stepdial.tasks import load_demos
from sweeps import Run
from tests.compatibility import released
from tests.compatibility.released import QUESTION, URL, fingerprint, folder_of, request_of, run
from tests.planted import answers_of, result_of, run_here

# The verdict, and the steps and reasoning effort of the prompt to ship.
SWEEPS = {
    "default": ("better", 3, None),
    "efforts": ("better", 3, "high"),
    "low": ("better", 3, "low"),
    "capped": ("better", 2, None),
}
RUNS = SWEEPS | {"program": ("better", 2, None)}


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """In a copy of the release's working directory, which has the reply store as `home`."""
    with tarfile.open(released.ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    with released.serving() as running:
        yield running


@pytest.fixture
def no_reports(monkeypatch):
    """Drawing one takes longer than the replay."""
    monkeypatch.setattr("sweeps.report.write_report", lambda *_, **__: None)
    monkeypatch.setattr("sweeps.report.write_paper_report", lambda *_, **__: None)


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def prompt_in(folder):
    return (folder / "prompt.txt").read_text(encoding="utf-8"), read_json(folder / "messages.json")


def picked(row, *names):
    return {name: row[name] for name in names}


def graded(rows):
    return sorted((row["phase"], row["question"], row["reply"], row["outcome"]) for row in rows)


def outcome_of(folder):
    result = result_of(folder)
    return {
        "verdict": result["verdict"],
        "best": picked(result["best"], "steps", "strategies", "reasoning_effort"),
        "holdout": picked(result["holdout"], "n", "gain", "interval", "look"),
        "curve": [picked(row, "steps", "n", "accuracy") for row in result["curve"]],
        "spent": picked(result["spent"], "calls", "prompt_tokens", "reply_tokens", "cost"),
        "answers": graded(answers_of(folder)),
        "prompt": prompt_in(folder / "prompt"),
    }


def forget_results(folder):
    """So that a command which rebuilds nothing cannot pass on the old files."""
    (folder / "answers.jsonl").unlink()
    (folder / "prompt/prompt.txt").unlink()


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_opens(name):
    opened, stored = Run(folder_of(name)), result_of(folder_of(name))
    assert (opened.verdict, opened.data["best"]["steps"], opened.data["best"]["reasoning_effort"]) == RUNS[name]
    assert opened.summary == stored["summary"]
    assert opened.data.keys() >= stored.keys()
    assert list(opened.curve["accuracy"]) == [row["accuracy"] for row in stored["curve"]]
    assert list(opened.prompts["name"]) == [row["name"] for row in stored["prompts"]]
    assert len(opened.effects) == len(stored["strategy_effects"])
    assert len(opened.answers) == len(answers_of(folder_of(name)))


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_exports_its_prompt(name, server):
    assert run_here("export", folder_of(name), "--out", "exported") == 0
    assert prompt_in(Path("exported")) == prompt_in(folder_of(name) / "prompt")
    assert not server.requests


@pytest.mark.parametrize("name", ["default", "efforts", "program"])
def test_a_run_folder_is_reported(name, server, capsys):
    assert run_here("report", name, "--csv") == 0
    gain = f"{result_of(name)['holdout']['gain'] * 100:+.1f} points"
    assert gain in capsys.readouterr().out
    assert gain in Path(name, "report.html").read_text(encoding="utf-8")
    assert not server.requests


def test_run_folders_are_compared():
    assert run_here("report", *map(folder_of, RUNS), "--out", "all.html") == 0
    page = Path("all.html").read_text(encoding="utf-8")
    assert all(f"{result_of(folder_of(name))['holdout']['gain'] * 100:+.1f}" in page for name in RUNS)


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_resumes_in_its_folder_with_its_plan(name, server, no_reports):
    folder = folder_of(name)
    before = outcome_of(folder)
    forget_results(folder)
    assert run(name) == 0
    assert not server.requests
    assert outcome_of(folder) == before
    assert list(Path("runs").iterdir()) == [folder_of("low")]


def test_a_higher_cap_buys_only_what_is_new(server, no_reports):
    before = outcome_of(Path("capped"))
    assert run("capped", "--max-calls", 260) == 0
    after = outcome_of(Path("capped"))
    assert not set(map(fingerprint, server.requests)) & set(read_json("sent.json")["bought"])
    assert before["spent"]["calls"] < after["spent"]["calls"] == before["spent"]["calls"] + server.answered <= 260
    assert after["holdout"]["n"] > before["holdout"]["n"]
    assert picked(after, "verdict", "curve", "prompt") == picked(before, "verdict", "curve", "prompt")


def test_the_optimizer_resumes_and_returns_the_same_program(server, no_reports):
    before = outcome_of(Path("program"))
    forget_results(Path("program"))
    _, best = released.optimize()
    assert not server.requests
    assert outcome_of(Path("program")) == before
    assert request_of(best, "program", server) == read_json("sent.json")["program"]


def test_the_reply_store_serves_a_new_folder(server, no_reports):
    before = outcome_of(folder_of("low"))
    shutil.rmtree("runs")
    assert run("low", "--out", "new") == 0
    # A new folder buys its own held-out pairs, and nothing else.
    assert len(server.requests) == sum(row["phase"] == "holdout" for row in answers_of("new")) > 0
    after = outcome_of(Path("new"))
    assert picked(after, "verdict", "answers", "prompt") == picked(before, "verdict", "answers", "prompt")


def test_ask_replays_a_stored_reply(server, capsys):
    best = result_of("capped")["best"]["name"]
    row = next(row for row in answers_of("capped") if row["prompt"] == best)
    assert run_here("ask", "capped", row["question"], "--base-url", URL) == 0
    assert row["reply"] in capsys.readouterr().out
    assert not server.requests


def paper_outcome():
    result = result_of("paper")
    [cell] = result["cells"]
    return {
        "findings": [picked(row, "name", "status", "n", "gain") for row in result["findings"]],
        "tables": {
            name: [picked(row, "name", "n", "accuracy") for row in rows] for name, rows in cell["tables"].items()
        },
        "spent": picked(result["spent"], "calls", "prompt_tokens", "reply_tokens"),
        "answers": graded(map(json.loads, Path("paper/answers/pens-paper.jsonl").read_text().splitlines())),
        "sweep": picked(outcome_of(Path("paper/runs/pens-paper")), "verdict", "best", "prompt"),
    }


def test_a_paper_folder_resumes(server, no_reports):
    before = paper_outcome()
    Path("paper/answers/pens-paper.jsonl").unlink()
    assert run("paper") == 0
    assert not server.requests
    assert paper_outcome() == before


def test_a_paper_folder_is_reported_and_its_sweep_exported(server, capsys):
    assert run_here("report", "paper", "--csv") == 0
    assert "4 supported" in capsys.readouterr().out
    page = Path("paper/report.html").read_text(encoding="utf-8")
    assert all(label in page for label in ("Zero-Shot-CoT", "one error a demo", "Manual-CoT, one step"))
    assert run_here("export", "paper/runs/pens-paper", "--out", "exported") == 0
    assert prompt_in(Path("exported")) == prompt_in(Path("paper/runs/pens-paper/prompt"))
    assert not server.requests


def test_a_prompt_folder_sends_what_it_sent(server):
    sent = read_json("sent.json")
    assert request_of(load("prompt"), "pens", server) == sent["prompt"]
    assert request_of(load("program", into=released.student()), "program", server) == sent["program"]


def test_a_run_folder_loads_as_the_prompt_that_it_measured(server):
    *demos, last = read_json("default/prompt/messages.json")["messages"]
    asked = last | {"content": last["content"].replace("{question}", QUESTION)}
    assert request_of(load("default"), "pens", server)["messages"] == [*demos, asked]


def test_a_demo_file_is_read_whole():
    stored = [
        (d["question"], [step["text"] for step in d["steps"]], d["answer"]) for d in read_json("demos.json")["demos"]
    ]
    read = [(demo.question, [step.text for step in demo.steps], demo.answer) for demo in load_demos(Path("demos.json"))]
    assert (len(read), read) == (8, stored)
