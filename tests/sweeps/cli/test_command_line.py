import json
import subprocess
import sys
from importlib.metadata import version

import pytest

from stepdial.models.embedded.source import locate
from sweeps.settings import parse_steps
from tests.planted import ROOT, answers_of, peak_at, planted, result_of, run_process, served, write_sheet
from tests.scripted import Scripted

TINY_MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.real_study
def test_the_command_runs_on_a_real_model_in_process(tmp_path, out):
    pytest.importorskip("torch", reason="needs the local extra")
    # The model reads every demo and writes a step for each, which is most of its work.
    demo = {"question": "A coin is heads up. Bo flips the coin. Is the coin still heads up?", "answer": "no"}
    demo["rationale"] = "The coin was flipped once. So the coin is tails up."
    (demos := tmp_path / "demos.json").write_text(json.dumps([demo]))
    sizes = ("--demos", demos, "--steps=1", "--search", 3, "--holdout", 3, "--exhaustive", "--max-tokens", 16)
    ran = run_process("coin", "--model", TINY_MODEL, *sizes, "--out", out)
    assert ran.returncode == 0, ran.stderr
    result, answers = result_of(out), answers_of(out)
    assert [(row["steps"], row["n"]) for row in result["curve"]] == [(0, 3), (1, 3)]
    assert (result["holdout"]["n"], result["spent"]["calls"], result["spent"]["cost"]) == (3, len(answers), 0)
    assert all("coin" in row["reply"] for row in answers)
    assert {"study.db", "report.html", "prompt"} <= {file.name for file in out.iterdir()}


def test_a_key_in_the_environment_does_not_change_the_default_model(stepdial, monkeypatch):
    pytest.importorskip("torch", reason="needs the local extra")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    # A small model's tokenizer stands in, so that nothing of the default model is downloaded.
    monkeypatch.setattr("stepdial.models.embedded.engine.locate", lambda name: locate(TINY_MODEL.removeprefix("hf/")))
    ran = stepdial("sweep", "coin", "--dry-run")
    lines = dict(line.split(None, 1) for line in ran.out.splitlines())
    assert "SmolLM3-3B" in lines["Model"]
    assert 7 <= int(lines["Expected"].split()[-2]) <= 10
    assert all(name in lines["Prompts"] for name in ("zero-shot CoT", "notes", "+"))


@pytest.mark.parametrize("arguments", [["--help"], ["sweep", "--help"]])
def test_help_loads_nothing_heavy(arguments):
    program = [sys.executable, "-X", "importtime", "-c", "from sweeps.cli import main; main()", *arguments]
    ran = subprocess.run(program, cwd=ROOT, text=True, capture_output=True, check=True)
    loaded = {line.split()[-1] for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"dspy", "optuna", "pandas", "numpy", "torch", "rich", "pydantic"}


def test_version(stepdial):
    ran = stepdial("--version")
    assert (ran.status, ran.out) == (0, f"stepdial {version('stepdial')}\n")
    assert "--version" in stepdial("--help").out


def test_help_lists_the_commands_and_groups_the_flags(stepdial):
    commands, flags = stepdial("--help"), stepdial("sweep", "--search", "many", "--help")
    assert (commands.status, flags.status) == (0, 0)
    assert "\n  dashboard " in commands.out
    assert flags.out.startswith("Usage: stepdial sweep ")
    assert "--max-cost USD" in flags.out.partition("\nBudget:\n")[2].partition("\n\n")[0]
    assert "\x1b" not in flags.out
    assert "Usage" not in stepdial("check", "--worksheet", "--help", "missing.xlsx").out


@pytest.mark.parametrize(
    ("text", "lengths"), [("-2..1", (-2, -1, 0, 1)), ("0, 2,+4", (0, 2, 4)), ("−1,3..4", (-1, 3, 4))]
)
def test_steps_are_ranges_or_lists(text, lengths):
    assert parse_steps(text) == lengths


@pytest.mark.real_study
@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("--steps=2-4",), "--steps"),
        (("--steps=4..2",), "--steps"),
        (("--steps=0..999",), "--steps"),
        (("--search", 0), "--search"),
        (("--search", 300, "--holdout", 300), "392"),
        (("--max-cost", "nan"), "--max-cost"),
        (("--max-calls", -1), "--max-calls"),
        (("--strategies", "Ponder"), "ReadAgain"),
        (("--reasoning-effort", "huge"), "low"),
        (("--repeats", 2, "--temperature", 0), "--repeats"),
        (("--price", "cheap"), "IN,OUT"),
        (("--demos", "missing.json"), "missing.json"),
        (("--storage", "mysql://db"), "postgresql"),
    ],
)
def test_bad_input_is_one_message_before_any_call(stepdial, sheet, out, flags, named):
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *flags)
    assert (ran.status, server.requests, out.exists(), len(ran.err.splitlines())) == (2, [], False, 1)
    assert named in ran.err


def test_demos_shows_what_the_sweep_sends(stepdial, sheet, out):
    shown = json.loads(stepdial("demos", sheet, "--steps=3", "--json").out)["demos"]
    with Scripted(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, out), "--exhaustive", "--steps=3", "--search", 10, "--holdout", 20)
    sent = json.loads((out / "prompt/messages.json").read_text())["messages"]
    texts = [
        "\n".join([*(step["text"] for step in demo["steps"]), f"The answer is {demo['answer']}."]) for demo in shown
    ]
    assert texts == [turn["content"] for turn in sent if turn["role"] == "assistant"]
    assert all(sum(step["origin"] != "base" for step in demo["steps"]) == 3 for demo in shown)


def test_demos_marks_added_steps_and_keeps_escape_codes_out_of_the_terminal(stepdial, tmp_path):
    sheet = write_sheet(tmp_path / "s.csv", 30, change=lambda row: row | {"question": f"\x1b[2J[red]{row['question']}"})
    ran = stepdial("demos", sheet, "--steps=1", "--strategies", "self-verify")
    assert ran.out.count("[SelfVerify]") == ran.out.count("\n + ") == 3
    assert "\x1b" not in ran.out
    assert "[red]A shop" in ran.out


def test_a_users_own_strategy_works_on_the_command_line(stepdial, sheet, out, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with Scripted(planted(peak_at(1))) as server:
        options = ("--steps=1", "--search", 10, "--holdout", 2, "--exhaustive")
        ran = stepdial("sweep", sheet, *served(server, out), *options, "--strategies", "examples.own_strategy:MakePlan")
    assert ran.status == 0, ran.err
    assert result_of(out)["best"]["strategies"] == ["MakePlan"]


def test_a_users_strategies_py_that_shadows_ours_is_named(tmp_path):
    (tmp_path / "strategies.py").write_text("")
    code = f"import sys; sys.path.insert(1, {str(ROOT)!r}); from sweeps.cli import main; main()"
    ran = subprocess.run([sys.executable, "-c", code, "datasets"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 2
    assert f"{tmp_path / 'strategies.py'} shadows" in ran.stderr
