"""What each release stored opens, reports, exports, loads and is tested with its own figures, and stays as it is."""

import json
import threading
from pathlib import Path
from urllib.request import urlopen

import pytest

from programs import load
from stepdial.tasks import load_demos
from sweeps import Run
from sweeps.report.dashboard import dashboard_server
from tests.compatibility import released
from tests.compatibility.released import QUESTION, SECOND, SWEEPS, URL, contents_of, folder_of, read_json, request_of
from tests.planted import answers_of, result_of, run_here, write_sheet

pytestmark = pytest.mark.usefixtures("server", "no_drawing")
each_sweep = pytest.mark.parametrize(("release", "name"), SWEEPS)


def prompt_in(folder):
    return (folder / "prompt.txt").read_text(encoding="utf-8"), read_json(folder / "messages.json")


def is_kept(before, folder):
    """The manifest lists what a command has added."""
    now = contents_of(folder)
    return all(now[name] == content for name, content in before.items() if name != ".written.json")


@each_sweep
def test_a_run_opens_and_exports_its_prompt(name, server):
    folder = folder_of(name)
    before, stored, opened = contents_of(folder), result_of(folder), Run(folder)
    assert (opened.verdict, opened.summary) == (stored["verdict"], stored["summary"])
    assert opened.data.keys() >= stored.keys() and opened.data["holdout"] == stored["holdout"]
    assert list(opened.curve["accuracy"]) == [row["accuracy"] for row in stored["curve"]]
    assert list(opened.prompts["name"]) == [row["name"] for row in stored["prompts"]]
    assert len(opened.answers) == len(answers_of(folder))
    assert run_here("export", folder, "--out", "exported") == 0
    assert prompt_in(Path("exported")) == prompt_in(folder / "prompt")
    assert contents_of(folder) == before and not server.requests


@each_sweep
def test_a_run_is_reported_with_its_own_figures(name, server, capsys):
    folder = folder_of(name)
    before, stored = contents_of(folder), result_of(folder)
    assert run_here("report", folder, "--csv") == 0
    assert " ".join(stored["summary"].split()) in " ".join(capsys.readouterr().out.split())
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(f"{row['holdout']['accuracy']:.1%}" in page for row in stored["prompts"] if row["holdout"])
    assert is_kept(before, folder) and not server.requests


def test_a_prompt_has_a_title():
    titles = {row.name: row.title for name in ("default", "efforts") for row in Run(name).result.prompts}
    assert [titles[name] for name in ("0", "+1", "-2", "+3 effort=high", "zero-shot")] == [
        "the base demos",
        "+1 step",
        "-2 steps",
        "+3 steps (effort=high)",
        'the "zero-shot" prompt',
    ]


def test_runs_are_compared(release):
    folders = [folder_of(name) for each, name in SWEEPS if each == release]
    assert run_here("report", *folders, "--out", "all.html") == 0
    page = Path("all.html").read_text(encoding="utf-8")
    assert all(f"{result_of(folder_of(name))['holdout']['gain'] * 100:+.1f}" in page for name in ("default", "low"))


def test_a_comparison_does_not_replace_a_runs_report():
    assert run_here("report", "efforts") == 0
    assert run_here("report", "efforts", "capped", "--out", "efforts/report.html") == 2


@pytest.mark.parametrize("release", [SECOND])
def test_an_export_is_replaced_unless_it_was_edited():
    assert run_here("export", "default") == 0
    (script,) = Path("default").glob("exports/*/ask.py")
    script.write_text("mine")
    assert run_here("export", "default") == 2


def test_a_key_in_a_stored_address_is_never_shown(capsys):
    key = "k7Qx2mVt9LpZ4rWn8sYb3HdF6gJc5aEu"
    for file in (*Path("capped").glob("*.json"), *Path("capped/prompt").glob("holdout.json")):
        file.write_text(file.read_text().replace("8000/v1", f"8000/{key}/v1"))
    assert key in json.dumps(result_of("capped")) and key not in json.dumps(Run("capped").data)
    assert run_here("report", "capped") == run_here("export", "capped", "--out", "exported") == 0
    run_here("test", "capped/prompt", "pens.csv", "--dry-run")
    shown = [*capsys.readouterr(), Path("capped/report.html").read_text(), *map(str, contents_of("exported").values())]
    assert not any(key in text for text in shown)


def test_ask_replays_a_stored_reply(server, capsys):
    before, best = contents_of("capped"), result_of("capped")["recommendation"]["name"]
    row = next(row for row in answers_of("capped") if row["prompt"] == best)
    assert run_here("ask", "capped", row["question"], "--base-url", URL) == 0
    assert row["reply"] in capsys.readouterr().out
    assert contents_of("capped") == before and not server.requests


@pytest.mark.parametrize(("release", "name"), [each for each in SWEEPS if each[1] in ("low", "file", "unlabelled")])
def test_a_shipped_prompt_is_tested_against_its_scores(name, server, capsys):
    folder = folder_of(name)
    before = contents_of(folder)
    for given in ([folder], [folder / "prompt", "bare.csv" if name == "unlabelled" else "pens.csv"]):
        assert run_here("test", *given, "--base-url", URL) == 0
        assert "+0.0 points on 24 questions" in " ".join(capsys.readouterr().out.split())
    assert len(server.requests) == 2 * 24 and contents_of(folder) == before


def test_a_prompt_with_no_scores_is_tested_or_explained(capsys):
    sheet = write_sheet(Path("few.csv"), 10)
    assert run_here("test", "prompt", sheet, "--min-accuracy", 1, "--model", "pens", "--base-url", URL) == 0
    assert run_here("test", "prompt", "pens.csv") == run_here("test", "program") == 2
    error = capsys.readouterr().err
    assert "no held-out scores" in error and "metric is code" in error


def test_the_dashboard_serves_the_study(release, unpacked):
    folder = unpacked / release / "efforts"
    before = contents_of(folder)
    with dashboard_server(str(folder), 0) as dashboard:
        threading.Thread(target=dashboard.serve_forever, daemon=True).start()
        # `serving` leads every connection to a closed port.
        with pytest.MonkeyPatch.context() as patch:
            patch.delattr("socket.socket.connect")
            with urlopen(f"http://127.0.0.1:{dashboard.server_port}/api/studies/1") as reply:
                trials = json.load(reply)["trials"]
        dashboard.shutdown()
    assert len(trials) == len(result_of(folder)["prompts"]) and contents_of(folder) == before


def test_a_paper_folder_is_reported_and_its_sweep_exported(server, capsys):
    before = contents_of("paper")
    supported = sum(row["status"] == "supported" for row in result_of("paper")["findings"])
    assert run_here("report", "paper", "--csv") == 0
    assert f"{supported} supported" in capsys.readouterr().out
    page = Path("paper/report.html").read_text(encoding="utf-8")
    assert all(label in page for label in ("Zero-Shot-CoT", "one error a demo", "Manual-CoT, one step"))
    assert run_here("export", "paper/runs/pens-paper", "--out", "exported") == 0
    assert prompt_in(Path("exported")) == prompt_in(Path("paper/runs/pens-paper/prompt"))
    assert is_kept(before, "paper") and not server.requests


def test_a_prompt_folder_sends_what_it_sent(server):
    sent = read_json("sent.json")
    assert request_of(load("prompt"), "pens", server) == sent["prompt"]
    assert request_of(load("program", into=released.student()), "program", server) == sent["program"]


@pytest.mark.parametrize(("release", "name"), [each for each in SWEEPS if each[1] in ("default", "thinking", "file")])
def test_a_run_loads_as_the_prompt_that_it_measured(name, server):
    measured = read_json(folder_of(name) / "prompt/messages.json")
    *demos, last = measured.pop("messages")
    asked = last | {"content": last["content"].replace("{{ question }}", "{question}").replace("{question}", QUESTION)}
    sent = request_of(load(folder_of(name)), "pens", server)
    assert sent["messages"] == [*demos, asked]
    assert sent.get("reasoning_effort") == measured.get("reasoning_effort")


def test_a_demo_file_is_read_whole():
    stored = [
        (d["question"], [step["text"] for step in d["steps"]], d["answer"]) for d in read_json("demos.json")["demos"]
    ]
    read = [(demo.question, [step.text for step in demo.steps], demo.answer) for demo in load_demos(Path("demos.json"))]
    assert (len(read), read) == (8, stored)
