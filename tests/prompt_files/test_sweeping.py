"""Whole sweeps that start from a prompt file."""

import json

import pytest

from tests.planted import answers_of, result_of, served

SMALL = ("--search", 6, "--holdout", 30, "--no-references", "--steps", "0")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("sweeps.report.page.run_figures", lambda *_, **__: {})


def test_the_example_ships_a_drop_in_replacement(stepdial, sorter, tickets, example, rows, tmp_path):
    out, cheapest = tmp_path / "run", ("--goal", "cheapest", "--tolerance", 25, "--styles", "answer")
    said = stepdial("sweep", tickets, "--prompt", example, *served(sorter, out), *SMALL, *cheapest)

    given = example.read_text()
    first = next(row for row in answers_of(out) if row["prompt"] == "0")["inputs"]
    body = json.loads(given.replace("{{ plan }}", first["plan"]).replace("{{ ticket }}", first["ticket"]))
    assert body | {"model": "planted"} in sorter.requests
    assert not any("answer is" in json.dumps(request).lower() for request in sorter.requests)

    reasonings = [json.loads(m["content"])["reasoning"] for m in body["messages"] if m["role"] == "assistant"]
    for reasoning in reasonings:
        given = given.replace(reasoning, "")
    assert (out / "prompt" / "ticket_prompt.json").read_text() == given
    assert result_of(out)["saving"]["reply_tokens"] > 0.8
    assert '\n+{"reasoning": "", "queue": "oncall"}\n' in said
