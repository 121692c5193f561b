"""A sweep of a sheet whose questions share passages."""

import csv
import json

import pytest

from tests.planted import answers_of, peak_at, planted, problem, run_here, served
from tests.scripted import Scripted
from tests.stepdial.tasks.test_related import passage


@pytest.mark.parametrize("own_prompt", [False, True])
def test_a_passage_is_a_demo_or_searched_or_held_out(tmp_path, monkeypatch, capsys, own_prompt):
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)
    sheet, prompt, out = tmp_path / "sheet.csv", tmp_path / "prompt.json", tmp_path / "run"
    with sheet.open("w", newline="") as file:
        rows = ([passage(number % 12), *problem(number).values()] for number in range(96))
        csv.writer(file).writerows([["passage", "question", "rationale", "answer"], *rows])
    demo = problem(500)
    turns = [
        ("user", f"{passage(0)}\n{demo['question']}"),
        ("assistant", f"{demo['rationale']}\nThe answer is {demo['answer']}."),
        ("user", "{{passage}}\n{{question}}"),
    ]
    prompt.write_text(json.dumps({"messages": [{"role": role, "content": text} for role, text in turns]}))
    source = [sheet, *(["--prompt", prompt] if own_prompt else [])]
    run_here("check", *source)
    assert "share a context" in " ".join(capsys.readouterr().out.split())

    with Scripted(planted(peak_at(2))) as server:
        for search, holdout in ((6, 10), (40, 44)):
            sizes = ["--steps=0,2", "--exhaustive", "--search", search, "--holdout", holdout]
            assert not run_here("sweep", *source, *served(server, out), *sizes)
    assert "share a context" in " ".join("".join(capsys.readouterr()).split())

    def passages_in(texts):
        return {number for text in texts for number in range(12) if passage(number) in text}

    shown = passages_in(each["content"] for body in server.requests[-1:] for each in body["messages"][:-1])
    search, holdout = (
        passages_in(row["question"] for row in answers_of(out) if row["phase"] == phase)
        for phase in ("search", "holdout")
    )
    assert shown and len(search) >= 3 and len(holdout) >= 6
    assert len(shown) + len(search) + len(holdout) == len(shown | search | holdout)
