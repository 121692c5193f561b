"""Whole sweeps that start from a prompt file, and what they hand over."""

import json
import re
import runpy

import dspy
import pytest
import yaml
from jinja2 import Template

import programs
from programs import FewShotCoT
from programs.prompt_file.opening import open_prompt
from stepdial.demos import Demo
from tests.planted import answers_of, result_of, served
from tests.scripted import Scripted

SMALL = ("--search", 4, "--holdout", 12, "--no-references", "--steps", "0")
CHEAPEST = ("--goal", "cheapest", "--tolerance", 40)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("sweeps.report.page.run_figures", lambda *_, **__: {})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def edited(example, tmp_path):
    """The example with other messages or settings."""

    def edit(keep=range(10), **settings):
        body = json.loads(example.read_text())
        body |= {"messages": [body["messages"][at] for at in keep], **settings}
        (tmp_path / "messages.json").write_text(json.dumps(body))
        return tmp_path / "messages.json"

    return edit


def filled(text, values):
    return json.loads(Template(text).render(values))


def test_no_call_is_bought_for_a_variant_that_fights_a_rule(stepdial, sorter, tickets, example, out, tmp_path):
    body = json.loads(example.read_text())
    body["messages"][0]["content"] += " Explain in detail."
    (prompt := tmp_path / "detailed.json").write_text(json.dumps(body))
    dials = ("--styles", "answer", "--hints", "brief", "--own-demos", "none")
    stepdial("sweep", tickets, "--prompt", prompt, *served(sorter, out), *SMALL, *CHEAPEST, *dials)
    sent = [message["content"] for request in sorter.requests for message in request["messages"]]
    assert not any('"reasoning": ""' in text or "short notes" in text for text in sent)
    assert 'it would contradict "Explain in detail."' in [row["ruled_out"] for row in result_of(out)["prompts"]]


def test_the_example_ships_a_drop_in_replacement(stepdial, sorter, tickets, example, out):
    said = stepdial(
        "sweep", tickets, "--prompt", example, *served(sorter, out), *SMALL, *CHEAPEST, "--styles", "answer"
    )
    assert not any("answer is" in json.dumps(request).lower() for request in sorter.requests)
    shipped = re.sub(r'(\\"reasoning\\": \\")[^\\]{20,}', r"\1", example.read_text())
    # The file names the model that was measured, and not the one that it came with.
    shipped = shipped.replace(json.loads(shipped)["model"], "planted")
    assert (out / "prompt" / "ticket_prompt.json").read_text() == shipped
    assert result_of(out)["saving"]["reply_tokens"] > 0.8
    assert "The one to ship was measured on planted, and names that." in said
    assert f"Replace your file with {out / 'prompt' / example.name}." in said
    assert "<ins>+{&#34;reasoning&#34;: &#34;&#34;, " in (out / "report.html").read_text()

    values = {"plan": "pro", "ticket": "{{ 7 * 7 }} <b>"}
    expected = filled(shipped, values) | {"model": "planted"}
    inputs = [f"--input={name}={value}" for name, value in values.items()]
    assert "Answer: helpdesk" in stepdial("ask", out, *inputs)
    stepdial("export", out, "--out", exports := out / "all")
    assert runpy.run_path(str(exports / "ask.py"))["ask"](**values) == '{"reasoning": "", "queue": "helpdesk"}'
    assert sorter.requests[-2:] == [expected, expected]
    with dspy.context(lm=dspy.LM("hosted_vllm/planted", api_base=sorter.url, cache=False)):
        assert programs.load(exports)(**values).answer == "helpdesk"
    assert sorter.requests[-1] == expected
    assert (exports / example.name).read_text() == shipped
    assert "Passed" in stepdial("test", out)
    assert "0 steps, 0 words" in stepdial("check", tickets, "--prompt", out)


def test_the_baseline_is_the_request_word_for_word(stepdial, sorter, tickets, edited, out):
    ask = "Plan: {{ plan }}{% if plan == 'free' %} (unpaid){% endif %}\nTicket: {{ ticket }}"
    path = edited(model="openai/gpt-5-mini", stop="END", seed=3, user="u1", top_k=-1, options={"b": [1], "a": None})
    body = json.loads(path.read_text())
    body["messages"][0] |= {"role": "developer", "name": "rules"}
    body["messages"][-1]["content"] = ask
    path.write_bytes(b"\xef\xbb\xbf" + json.dumps(body, indent=3).replace("\n", "\r\n").encode())
    stepdial(
        "sweep",
        tickets,
        "--prompt",
        path,
        "--base-url",
        sorter.url,
        "--writer",
        "template",
        "--out",
        out,
        *SMALL,
        "--holdout",
        30,
    )

    held_out = [row for row in answers_of(out) if row["phase"] == "holdout"]
    assert {row["inputs"]["plan"] for row in held_out} > {"free"}
    sent = [json.dumps(request) for request in sorter.requests]
    assert all(json.dumps(filled(json.dumps(body), row["inputs"])) in sent for row in held_out)
    assert (out / "prompt" / "messages.json").read_bytes() == path.read_bytes()

    stepdial("export", out, "--format", "promptfoo", "--out", out / "promptfoo")
    config = yaml.safe_load((out / "promptfoo" / "promptfooconfig.yaml").read_text())
    for test, row in zip(config["tests"], held_out, strict=True):
        messages = json.loads(config["prompts"][0]["raw"])
        messages = [message | {"content": Template(message["content"]).render(test["vars"])} for message in messages]
        assert messages == filled(json.dumps(body), row["inputs"])["messages"]
        assert re.search(test["assert"][1]["value"], row["reply"])
        assert not re.search(test["assert"][1]["value"], json.dumps({"reasoning": row["gold"], "queue": "none"}))


def test_a_prompt_with_no_demos_gets_drafts_in_its_format(stepdial, sorter, tickets, edited, out):
    stepdial("sweep", tickets, "--prompt", edited([0, 9]), *served(sorter, out), *SMALL)
    assert result_of(out)["baseline"] == "as given"
    longest = max((request["messages"] for request in sorter.requests), key=len)
    assert [message["role"] for message in longest] == ["system", *["user", "assistant"] * 8, "user"]
    assert all(json.loads(message["content"]).keys() == {"reasoning", "queue"} for message in longest[2::2])


def test_hints_are_swept_though_drafting_fails(stepdial, tickets, edited, rows, out):
    queues = {row["ticket"]: row["label"] for row in rows}

    def respond(body):
        rules, asked = (message["content"] for message in body["messages"])
        reply = json.dumps(
            {"reasoning": "Hm. " * (2 if "30 words" in rules else 90), "queue": queues[asked.split("Ticket: ")[1]]}
        )
        return f"Certainly! {reply}" if "plain sentences" in rules or "short notes" in rules else reply

    with Scripted(respond) as server:
        dials = ("--own-demos", "none", "--hints", "brief,30")
        stepdial("sweep", tickets, "--prompt", edited([0, 9]), *served(server, out), *SMALL[:4], *CHEAPEST, *dials)
    result = result_of(out)
    assert result["recommendation"]["name"] == "no demos, 30-word hint"
    broken = next(row for row in result["prompts"] if row["name"] == "no demos, brief hint")
    assert broken["unreadable"] == broken["replies"] > 0


def test_a_format_with_no_room_keeps_its_demos_bare(stepdial, tickets, example, tmp_path, out):
    path = tmp_path / "bare.json"
    path.write_text(re.sub(r'\\"reasoning\\": \\"[^\\]*\\", ', "", example.read_text()))
    with Scripted(lambda body: '{"queue": "billing"}') as server:
        said = stepdial("sweep", tickets, "--prompt", path, *served(server, out), *SMALL[:4], "--no-labels")
    assert "no room for reasoning" in said
    assert {row["name"] for row in result_of(out)["prompts"]} == {"0", "no demos", "1 demo", "2 demos"}
    assert not any("step" in json.dumps(request) for request in server.requests)


def test_check_shows_the_first_request_and_a_sweep_needs_to_know_where_the_model_runs(stepdial, tickets, edited, rows):
    said = stepdial("check", tickets, "--prompt", path := edited(model="gpt-4o-mini", stream=True))
    assert f"### user\nPlan: {rows[0]['plan']}\nTicket: {rows[0]['ticket']}\n" in said
    assert 'JSON, with the answer in "queue" and the reasoning in "reasoning"' in said
    assert '3 steps, 47 words, answer "oncall"' in said and "stream is not sent" in said
    assert "openai/gpt-4o-mini" in stepdial("sweep", tickets, "--prompt", path, status=2)


def test_one_of_our_own_folders_is_a_prompt_file(tmp_path):
    programs.export(FewShotCoT([Demo.from_text("{{ x }} + {question}?", "Add.", "2")]), tmp_path / "ours")
    messages = open_prompt(tmp_path / "ours").file.filled({"question": "Why?"})
    assert [m["content"] for m in messages[1:]] == ["{{ x }} + {question}?", "Add.\nThe answer is 2.", "Why?"]


def test_the_sheet_is_what_its_generator_writes(tickets, rows):
    assert runpy.run_path(str(tickets.with_name("make_tickets.py")))["tickets"]() == rows
    assert len({row["ticket"] for row in rows}) == 400


@pytest.mark.parametrize("goal", ["accuracy", "cheapest"])
def test_the_files_own_effort_is_the_baseline(stepdial, sorter, tickets, edited, out, goal):
    command = ("sweep", tickets, "--prompt", edited(reasoning_effort="medium"), *served(sorter, out), *SMALL)
    assert "List efforts only" in stepdial(*command, "--thinking", "100", status=2)
    assert "Raise it above 512" in stepdial(*command, "--thinking", "512", status=2)
    stepdial(*command, "--thinking", "low,high", "--goal", goal)
    assert result_of(out)["saving"]["against"] == "0 thinking=medium"
