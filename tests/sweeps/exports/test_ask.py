import pytest
from dspy.lm15 import Config, Message, Reasoning, Request

from stepdial.models.choice import open_model
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from sweeps import Run
from sweeps.exports.asking import request_from
from tests.loopback import Loopback


@pytest.mark.parametrize("mode", ["chat", "text", "completions"])
def test_ask_sends_the_measured_request_once(cli, run_of, capsys, mode):
    run = run_of(mode)
    before = len(run.server.requests)
    capsys.readouterr()
    assert cli("ask", run.folder, run.question) == 0
    out, err = capsys.readouterr()
    assert out.endswith(f"\n\nAnswer: {out.partition('The answer is ')[2].partition('.')[0]}\n")
    assert "other settings" not in err
    assert f"Asked with {Run(run.folder).result.shipped.title} on " in err
    assert cli("ask", run.folder, run.question) == 0
    assert "from the reply store" in capsys.readouterr().err
    assert run.server.requests[before:] == [run.measured]


def test_another_server_and_trial_and_a_reply_with_control_codes(cli, run_of, capsys):
    run = run_of()
    with Loopback(lambda body: "\x1b]owned\x07[red]Hmm[/red]") as other:
        assert cli("ask", run.folder, "Why?", "--trial", "zero-shot", "--model", "big", "--base-url", other.url) == 0
    (sent,) = other.requests
    assert (sent["model"], len(sent["messages"])) == ("big", 2)
    assert "\\x1b]owned\\x07[red]Hmm[/red]\n\nAnswer: none could be read" in capsys.readouterr().out


def test_an_address_from_the_folder_needs_the_users_word(cli, run_of, capsys, monkeypatch):
    run = run_of()
    # The test's own server stands in for a remote one.
    monkeypatch.setattr("sweeps.exports.asking.is_loopback", lambda url: False)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    run.edit_model(
        name="openai/planted",
        client={"provider": "openai", "base_url": run.server.url, "key_variable": "OPENAI_API_KEY"},
    )
    before = len(run.server.requests)
    assert cli("ask", run.folder, run.question) == 2
    assert f"--base-url {run.server.url}" in capsys.readouterr().err
    assert len(run.server.requests) == before
    assert cli("ask", run.folder, run.question, "--base-url", run.server.url) == 0
    assert (run.server.requests[-1], run.server.headers[-1]["authorization"]) == (run.measured, "Bearer none")


@pytest.mark.parametrize("arguments", [[], [" "], ["Why?", "--input", "context=Because."]])
def test_one_question_is_needed(cli, run_of, capsys, arguments):
    assert cli("ask", run_of().folder, *arguments) == 2
    assert "question" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name",
    [
        "openai/gpt-4o-mini",
        "openai/gpt-5.6",
        "openrouter/anthropic/claude-sonnet-4.5",
        "anthropic/claude-sonnet-4-5",
        "hosted_vllm/any",
    ],
)
@pytest.mark.parametrize(
    "config",
    [Config(max_tokens=9, temperature=0.0, top_k=5, seed=1, stop=("Q:",)), Config(reasoning=Reasoning(effort="low"))],
)
def test_each_dialects_saved_body_is_rebuilt_unchanged(name, config):
    turns = (Message.user("a"), Message.assistant("b"), Message.user("c"))
    with open_store(None) as store, open_model(name, store=store, ledger=Ledger(""), dry_run=True) as model:
        body = model.request_body(Request(model=name, system="s", messages=turns, config=config))
        assert model.request_body(request_from(body, model)) == body
