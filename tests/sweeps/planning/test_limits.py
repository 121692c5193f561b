"""stepdial's own limit on a reply never picks the prompt, and the user's is never passed."""

import json
import re

import dspy
import pytest

from programs import load
from sweeps import StepSweep
from tests.loopback import Raw, prompt_text
from tests.planted import added_steps, peak_at, planted, result_of, served
from tests.scripted import Scripted
from tests.sweeps.optimizer import scripted

SIZES = ("--no-references", "--mixes", 0, "--search", 8, "--holdout", 24)
WORKING = " ".join(f"w{n}" for n in range(1500))


def test_a_prompt_whose_replies_pass_the_default_limit_wins_and_ships_with_room(stepdial, sheet, out):
    def respond(body):
        return f"{WORKING}\n" * (added_steps(body) == 6) + planted(peak_at(6))(body)

    with Scripted(respond) as server:
        arguments = ("sweep", sheet, *served(server, out), "--steps=0,6", *SIZES)
        stepdial(*arguments)
        asked, result = len(server.requests), result_of(out)
        assert (result["verdict"], result["recommendation"]["steps"]) == ("better", 6)
        assert not any(row["truncated"] for row in result["prompts"])
        assert {body["max_tokens"] for body in server.requests if added_steps(body) == 0} == {1024}
        for _ in ("as bought", "as replayed"):
            shipped = json.loads((out / "prompt/messages.json").read_text())
            assert shipped["max_tokens"] == load(out).predict.config["max_tokens"] == 4096
            stepdial(*arguments)
        assert (len(server.requests), result_of(out)["prompts"]) == (asked, result["prompts"])


def test_the_writer_and_the_judge_get_room(stepdial, sheet, out):
    def respond(body):
        if body["model"] == "planted":
            return planted(lambda steps: 0.5)(body)
        compared = re.findall(r'(?m)^(?:Reference|Answer): "(.*)"', prompt_text(body))
        return f"{WORKING[:2000]}\n{'Yes' if len(set(compared)) < 2 else 'No'}"

    with Scripted(respond) as server:
        models = ("--model", "planted", "--writer", "writer", "--scorer", "judge:judge", "--base-url", server.url)
        stepdial("sweep", sheet, *models, "--out", out, "--steps=0,-1", "--styles", "notes", *SIZES, "--holdout", 4)
    for helper in ("writer", "judge"):
        assert {body["max_tokens"] for body in server.requests if body["model"] == helper} == {256, 1024}


@pytest.mark.parametrize("limit", [None, 256, 4096])
def test_a_users_program_gets_room_only_if_it_has_no_limit(out, limit):
    def respond(body):
        return " ".join(f"w{n}" for n in range(5000)) + "\n" + scripted.respond(body)

    sizes = {"steps": [0, 2], "search": 4, "holdout": 4, "references": False, "writer": "template"}
    optimizer, student = (
        StepSweep(scripted.right, price=(1, 1), out=out, **sizes),
        dspy.ChainOfThought("question -> answer"),
    )
    with Scripted(respond) as server, dspy.context(lm=scripted.served(server, max_tokens=limit)):
        best = optimizer.compile(student, trainset=scripted.examples(reasoning="reasoning"))
    assert {body["max_tokens"] for body in server.requests} == ({limit} if limit else {4096, 16384})
    assert best.predict.config == load(out, into=student).predict.config == ({} if limit else {"max_tokens": 16384})


def test_a_budget_of_thinking_never_raises_the_users_limit(stepdial, sheet, out):
    with Scripted(planted(peak_at(0))) as server:
        flags = ("--thinking", "256,15800", "--max-tokens", 16000, "--steps=0", "--styles", "own")
        stepdial("sweep", sheet, *served(server, out), *flags, *SIZES, "--holdout", 4)
    assert {body["max_tokens"] for body in server.requests} == {16000}


@pytest.mark.parametrize(("flags", "sent"), [(("--max-tokens", 16000), (16000, 14976)), ((), (32384, 16384))])
def test_claudes_effort_stays_within_the_limit_and_ships_so(stepdial, sheet, out, monkeypatch, flags, sent):
    def claude(body):
        content = [{"type": "text", "text": planted(peak_at(0))({"prompt": prompt_text(body)})}]
        return Raw({"content": content, "stop_reason": "end_turn", "usage": {"input_tokens": 9, "output_tokens": 9}})

    with Scripted(claude) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
        model = ("--model", "anthropic/claude-haiku-4-5", "--writer", "template", "--out", out)
        stepdial("sweep", sheet, *model, *flags, "--thinking", "high", "--steps=0", *SIZES, "--holdout", 4)
        assert not stepdial("ask", out, "A shop has 1 red pens, 2 blue pens and 3 green pens.").status
        with dspy.context(lm=dspy.LM("anthropic/claude-haiku-4-5", cache=False)):
            load(out)(question="A shop has 1 red pens, 2 blue pens and 3 green pens.")
    assert {(body["max_tokens"], body["thinking"]["budget_tokens"]) for body in server.requests} == {sent}
