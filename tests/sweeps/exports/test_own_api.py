"""A Responses or Messages request, from its sweep to each way of shipping it."""

import json
import runpy

import dspy
import pytest
import yaml

import programs
from tests.loopback import Calls, Loopback, prompt_text
from tests.planted import run_here

MARK = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {"reasoning": {"type": "string"}, "tier": {"enum": ["box", "pallet"]}}}
RULES = "Up to 20 kg is box, and more is pallet. Reply in JSON."
TURNS = [
    {"role": "user", "content": "A crate of 50 kg"},
    {"role": "assistant", "content": '{"reasoning": "It weighs 50 kg. That is over 20 kg.", "tier": "pallet"}'},
    {"role": "user", "content": "{{ parcel }}"},
]
BODIES = {
    "responses": {
        "model": "openai/gpt-5.2",
        "instructions": RULES,
        "input": TURNS,
        "text": {"format": {"type": "json_schema", "name": "tier", "strict": True, "schema": SCHEMA}},
        "reasoning": {"effort": "low", "summary": "auto"},
    },
    "messages": {
        "model": "anthropic/claude-sonnet-5",
        "max_tokens": 2000,
        "system": [{"type": "text", "text": RULES, **MARK}, {"type": "text", "text": "Be exact."}],
        "messages": TURNS,
        "tools": [{"name": "ship", "strict": True, "input_schema": SCHEMA, **MARK}],
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "low"},
    },
}
SMALL = ("--search", 4, "--holdout", 6, "--no-references", "--steps", 0, "--writer", "template", "--max-tokens", 2000)
PARCEL = "A lamp of 3 kg"


def respond(body):
    fields = {"reasoning": "I weighed it.", "tier": "box" if int(prompt_text(body).split()[-2]) <= 20 else "pallet"}
    return Calls("ship", fields) if "tools" in body else json.dumps(fields)


@pytest.fixture
def server(monkeypatch):
    with Loopback(respond) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", running.url.removesuffix("/v1"))
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.setenv(name, "test")
        yield running


@pytest.fixture
def stepdial(tmp_path, monkeypatch, capsys, quick_study, no_figures):
    """Runs in a folder that has a sheet, and this body as its prompt file."""
    monkeypatch.chdir(tmp_path)
    rows = (f"Parcel {kg} of {kg} kg,{'box' if kg <= 20 else 'pallet'}\n" for kg in range(10, 30))
    (tmp_path / "parcels.csv").write_text("parcel,label\n" + "".join(rows))

    def run(command, *arguments, body=None, status=0):
        if body:
            (tmp_path / "request.json").write_text(json.dumps(body, indent=2))
            arguments = ("parcels.csv", "--prompt", "request.json", *arguments)
        ended, (out, err) = run_here(command, *arguments), capsys.readouterr()
        assert (ended or 0) == status, out + err
        return " ".join((out + err).split())

    return run


@pytest.mark.parametrize("api", BODIES)
def test_a_request_is_measured_and_shipped_in_its_own_api(stepdial, server, tmp_path, api):
    body, folder = BODIES[api], tmp_path / "all"
    said = stepdial("sweep", *SMALL, "--thinking", "high", "--out", "run", body=body)
    assert "translate" not in said and "It was measured with" not in said
    effort = "reasoning" if api == "responses" else "output_config"
    assert {json.dumps(sent[effort]) for sent in server.requests} == {
        json.dumps(body[effort] | {"effort": word}) for word in ("low", "high")
    }
    limit = "max_output_tokens" if api == "responses" else "max_tokens"
    measured = body | {"model": body["model"].partition("/")[2], limit: 2000}
    assert json.loads((tmp_path / "run/prompt/messages.json").read_text()) == measured
    assert (tmp_path / "run/prompt/prompt.txt").read_text().startswith(f"### system\n{RULES}")

    stepdial("test", "run")
    stepdial("export", "run", "--out", folder)
    assert "Answer: box" in stepdial("ask", "run", PARCEL)
    assert json.loads(runpy.run_path(str(folder / "ask.py"))["ask"](PARCEL))["tier"] == "box"
    with dspy.context(lm=dspy.LM(body["model"], cache=False)):
        assert programs.load(folder)(parcel=PARCEL).answer == "box"
    assert set(server.paths) == {f"/v1/{api}"}
    assert server.requests[-3:] == [json.loads(json.dumps(measured).replace("{{ parcel }}", PARCEL))] * 3
    assert not (folder / "anthropic.json").exists()
    config = yaml.safe_load((folder / "promptfooconfig.yaml").read_text())
    assert config["providers"][0]["id"] == body["model"].replace("/", f":{api}:")
    given, turns = config["providers"][0]["config"], json.loads(config["prompts"][0]["raw"])
    if api == "responses":
        assert {"model": measured["model"], "input": TURNS, **given["passthrough"]} == measured
    else:
        assert (turns.pop(0)["content"], given["extra_body"]) == (body["system"], {"tools": body["tools"]})
    assert turns[:-1] == TURNS[:-1]


def test_a_model_without_the_api_measures_a_translation_and_says_so(stepdial, server, tmp_path):
    body = {key: value for key, value in BODIES["messages"].items() if key not in ("thinking", "output_config")}
    said = stepdial("sweep", *SMALL, "--model", "openai/gpt-4.1", "--styles", "answer", "--out", "run", body=body)
    assert "is a Messages request, and is translated for openai/gpt-4.1" in said and "It was measured with" not in said
    assert "system" in json.loads((tmp_path / "run/prompt/request.json").read_text())
    assert "Answer: box" in stepdial("ask", "run", PARCEL)
    assert set(server.paths) == {"/v1/chat/completions"}


@pytest.mark.parametrize(
    ("model", "flags", "route"),
    [
        ("claude-x", (), "messages"),
        ("claude-x", ("--api", "chat"), "completions"),
        ("m", ("--api", "messages"), "messages"),
    ],
)
def test_a_body_that_reads_alike_in_two_apis_goes_by_its_model_or_the_flag(stepdial, server, model, flags, route):
    body = {"model": model, "messages": TURNS, "max_tokens": 2000}
    said = stepdial("sweep", *SMALL, "--base-url", server.url, *flags, "--styles", "answer", "--out", "run", body=body)
    assert {path.rpartition("/")[2] for path in server.paths} == {route} and "translate" not in said


def test_check_refuses_what_the_named_model_cannot_be_sent(stepdial):
    stepdial("check", body=BODIES["messages"])
    assert "Only Claude" in stepdial("check", body=BODIES["messages"] | {"model": "openai/gpt-4.1"}, status=2)
