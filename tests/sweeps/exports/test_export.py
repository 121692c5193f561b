import json
import os
import runpy
import shutil
import subprocess
import sys

import dspy
import openai
import pytest
import yaml

import programs
from stepdial.tasks.demo_files import load_demos
from sweeps.exports.promptfoo import GUARD
from sweeps.runs.files import Run, saved_prompts
from tests.programs.transcripts import read_transcript

every_mode = pytest.mark.parametrize("mode", ["chat", "text", "completions"])


def read(path):
    return path.read_bytes().decode()


def exported(cli, run, *flags):
    out = run.folder.parent / "out"
    assert cli("export", run.folder, "--out", out, *flags) == 0
    return out


def filled(text, question):
    before, _, after = text.rpartition("{question}")
    return before + question + after


def post(server, body):
    with openai.OpenAI(base_url=server.url, api_key="none") as client:
        client.post("/completions" if "prompt" in body else "/chat/completions", body=body, cast_to=object)
    return server.requests[-1]


@every_mode
def test_the_request_and_the_text_send_what_the_sweep_sent(cli, run_of, mode):
    run = run_of(mode)
    out = exported(cli, run)
    body = json.loads(read(out / "messages.json"))
    settings = {key: value for key, value in body.items() if key not in ("messages", "prompt")}
    if mode == "completions":
        body["prompt"] = filled(body["prompt"], run.question)
    else:
        body["messages"][-1]["content"] = filled(body["messages"][-1]["content"], run.question)
    assert post(run.server, body) == run.measured

    text = read(out / "prompt.txt")
    assert json.loads(read(out / "about.json"))["text"] == ("transcript" if mode == "chat" else "exact")
    if mode == "completions":
        rebuilt = {"prompt": filled(text, run.question)}
    else:
        *earlier, last = read_transcript(text) if mode == "chat" else [{"role": "user", "content": text}]
        rebuilt = {"messages": [*earlier, {**last, "content": filled(last["content"], run.question)}]}
    assert post(run.server, settings | rebuilt) == run.measured


@every_mode
def test_the_dspy_export_sends_what_the_sweep_sent(cli, run_of, mode):
    run = run_of(mode)
    lm = dspy.LM("hosted_vllm/planted", api_base=run.server.url, cache=False)
    for folder in (exported(cli, run, "--format", "dspy"), run.folder):
        with dspy.context(lm=programs.completions_lm("planted", run.server.url) if mode == "completions" else lm):
            prediction = programs.load(folder)(question=run.question)
        assert run.server.requests.pop() == run.measured
        assert prediction.answer.isdigit()


@every_mode
def test_the_python_export_sends_what_the_sweep_sent(cli, run_of, mode, monkeypatch):
    run = run_of(mode)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    script = runpy.run_path(str(exported(cli, run) / "ask.py"))
    assert "The answer is" in script["ask"](run.question)
    assert run.server.requests[-1] == run.measured
    assert run.server.headers[-1]["authorization"] == "Bearer none"
    assert script["ABOUT"]["recipe"]["steps"] == 2


def test_the_python_export_runs_alone(cli, run_of):
    run = run_of()
    script = exported(cli, run) / "ask.py"
    assert {line for line in read(script).splitlines() if line.startswith(("import ", "from "))} == {
        "import os",
        "import sys",
        "from openai import OpenAI",
    }
    env = {**os.environ, "STEPDIAL_API_KEY": "sk-mine"}
    done = subprocess.run([sys.executable, script, run.question], capture_output=True, text=True, env=env, check=True)
    assert "The answer is" in done.stdout
    assert (run.server.requests[-1], run.server.headers[-1]["authorization"]) == (run.measured, "Bearer sk-mine")


@every_mode
def test_promptfoo_finds_no_template_or_path_in_the_users_text(cli, run_of, mode):
    import jinja2

    run = run_of(mode)
    config = yaml.safe_load(read(exported(cli, run) / "promptfooconfig.yaml"))
    questions = [test["vars"]["question"] for test in config["tests"]]
    assert len(questions) == 12
    assert not any(q.startswith("file://") or "{{" in q or "{%" in q or "{#" in q for q in questions)
    (question,) = [q for q in questions if q.replace(GUARD, "") == run.question]

    def render(text):
        # Nunjucks is a port of Jinja, and they agree on all that the config uses.
        return jinja2.Template(text, keep_trailing_newline=True).render(question=question)

    raw = config["prompts"][0]["raw"]
    if mode == "completions":
        prompt = {"prompt": render(raw)}
    else:
        prompt = {"messages": [{**turn, "content": render(turn["content"])} for turn in json.loads(raw)]}
    assert {"model": "planted", **prompt, **config["providers"][0]["config"]["passthrough"]} == run.measured


@every_mode
@pytest.mark.skipif(not shutil.which("promptfoo"), reason="promptfoo is not installed")
def test_promptfoo_itself_sends_what_the_sweep_sent(cli, run_of, mode, tmp_path):
    run = run_of(mode)
    out, before = exported(cli, run), len(run.server.requests)
    quiet = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    env = {**os.environ, **{f"PROMPTFOO_DISABLE_{name}": "1" for name in quiet}}
    env |= {"PROMPTFOO_CONFIG_DIR": str(tmp_path / "promptfoo"), "OPENAI_API_KEY": "sk-for-openai"}
    command = ["promptfoo", "eval", "--no-cache", "--no-share", "--output", "results.json"]
    done = subprocess.run(command, cwd=out, env=env, capture_output=True, text=True, check=False)
    sent = run.server.requests[before:]
    assert len(sent) == 12, done.stdout + done.stderr
    neutral = {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "best_of": 1} if mode == "completions" else {}
    assert all(body in [neutral | each for each in run.requests] for body in sent)
    assert run.server.headers[-1]["authorization"] == "Bearer none"
    passed = json.loads(read(out / "results.json"))["results"]["stats"]["successes"]
    assert passed == round(12 * json.loads(read(out / "about.json"))["scores"]["holdout"]["accuracy"])


def test_the_auto_cot_file_reads_back_as_the_same_demos(cli, run_of):
    run = run_of()
    demos = load_demos(exported(cli, run) / "auto_cot.json")
    saved = saved_prompts(Run(run.folder))["+2"]["demos"]
    assert [(d.question, [step.text for step in d.steps], d.answer) for d in demos] == [
        (d["question"], [step["text"] for step in d["steps"]], d["answer"]) for d in saved
    ]


def test_exports_sit_beside_their_scores_and_hold_no_secret(cli, run_of):
    out = exported(cli, run_of("text"))
    files = {path.name: read(path) for path in out.iterdir()}
    assert len(files) == 8
    assert not any("hunter2" in text for text in files.values())
    about = json.loads(files["about.json"])
    assert (about["model"], about["recipe"]["steps"], about["scores"]["holdout"]["n"]) == ("planted", 2, 12)
    assert about["date"] and about["recommended"]


@pytest.mark.parametrize(
    ("trial", "name"), [("0", "0"), ("base", "0"), ("1", "+2"), ("+2", "+2"), ("Zero-shot cot", "zero-shot CoT")]
)
def test_any_trial_is_exported_and_the_runs_prompt_stays(cli, run_of, trial, name):
    run = run_of()
    before = {path: read(path) for path in (run.folder / "prompt").iterdir()}
    assert cli("export", run.folder, "--trial", trial) == 0
    (out,) = (run.folder / "exports").iterdir()
    assert json.loads(read(out / "messages.json")) == saved_prompts(Run(run.folder))[name]["request"]
    assert json.loads(read(out / "about.json"))["recommended"] == (name == "+2")
    assert (out / "auto_cot.json").exists() == (name != "zero-shot CoT")
    assert cli("export", run.folder, "--trial", trial, "--out", run.folder / "exports/../prompt") == 2
    assert before == {path: read(path) for path in (run.folder / "prompt").iterdir()}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--trial", "99"], "1 (+2 steps)"),
        (["--format", "pickle"], "auto-cot"),
        (["--trial", "zero-shot", "--format", "text,auto-cot"], "no worked demos"),
    ],
)
def test_bad_flags_get_one_message_and_write_nothing(cli, run_of, capsys, flags, said):
    run = run_of()
    assert cli("export", run.folder, *flags) == 2
    assert said in capsys.readouterr().err
    assert not (run.folder / "exports").exists()


def test_no_file_is_overwritten_or_left_beside_another_prompts_scores(cli, run_of, tmp_path):
    run = run_of()
    (tmp_path / "ask.py").write_text("mine")
    assert cli("export", run.folder, "--out", tmp_path) == 2
    assert read(tmp_path / "ask.py") == "mine"
    out = exported(cli, run)
    assert cli("export", run.folder, "--out", out, "--format", "text") == 0
    assert cli("export", run.folder, "--out", out, "--format", "text", "--trial", "base") == 2
    assert cli("export", run.folder, "--out", out, "--trial", "base") == 0


@pytest.mark.parametrize(
    ("provider", "url", "named", "used"),
    [
        ("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_API_KEY"),
        ("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY"),
        ("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "GEMINI_API_KEY"),
        ("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "GROQ_API_KEY"),
        ("ollama", "http://localhost:11434/v1", "OLLAMA_API_KEY", "OLLAMA_API_KEY"),
        ("openai", "http://127.0.0.1:9/v1", "OPENAI_API_KEY", "STEPDIAL_API_KEY"),
        ("anthropic", "http://127.0.0.1:9/v1", "ANTHROPIC_API_KEY", "STEPDIAL_API_KEY"),
        ("server", "http://127.0.0.1:9/v1", "DATABASE_PASSWORD", "STEPDIAL_API_KEY"),
    ],
)
def test_a_providers_key_goes_only_to_that_provider(cli, run_of, provider, url, named, used):
    run = run_of()
    run.edit_model(client={"provider": provider, "base_url": url, "key_variable": named})
    out = exported(cli, run)
    script = runpy.run_path(str(out / "ask.py"))
    assert (script["BASE_URL"], script["KEY_VARIABLE"]) == (url, used)
    assert f"env.{used} " in read(out / "promptfooconfig.yaml")


def test_an_in_process_model_comes_with_how_to_serve_it(cli, run_of, capsys):
    run = run_of()
    nowhere = {"provider": "hf", "base_url": None, "key_variable": None}
    run.edit_model(in_process=True, description='tiny"""\nraise SystemExit, in process, int8', client=nowhere)
    advice = runpy.run_path(str(exported(cli, run) / "ask.py"))["ABOUT"]["serving"]
    assert "vllm serve" in advice and "int8" in advice
    assert "int8" in capsys.readouterr().err


def test_a_damaged_run_gets_a_message(cli, run_of, capsys):
    run = run_of()
    run.edit_model(client=None)
    assert (cli("export", run.folder), cli("ask", run.folder, "Why?")) == (1, 1)
    assert capsys.readouterr().err.count("is damaged: `model.client`") == 2
