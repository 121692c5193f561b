import csv
import re
import shutil

import pytest

from sweeps.report.comparison import caveat, summary
from sweeps.runs.files import Run
from tests.planted import result_of, run_here
from tests.sweeps.report.runs import edited


@pytest.fixture
def other(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "other")


def unfinish(result):
    result.update(verdict="incomplete", best=None, recommendation=None, baseline=None, saving=None, prompts=[])
    result["holdout"] = {"n": 0, "gain": None, "interval": None}
    result["task"]["name"] = "=笔\x1b[2J"


def test_runs_are_compared_in_a_page_a_table_and_the_terminal(folder, other, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    edited(other, unfinish)
    assert run_here("report", "run", "other", "--csv") == 0
    out, gain = capsys.readouterr().out, result_of(folder)["holdout"]["gain"]
    first, second = out.splitlines()[1:3]
    assert "Better" in first and f"{100 * gain:+.1f}" in first
    assert "No verdict" in second and "\x1b" not in out
    page = (tmp_path / "comparison.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2
    links = re.findall(r'<a href="run/report.html">(?:<b>)?(.*?)<', page)
    assert links == ["1. pens"] * 2 and first.startswith("1. pens ")
    assert len(list((tmp_path / "comparison-figures").iterdir())) == 4
    with (tmp_path / "comparison.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["gain"] for row in rows] == [str(gain), ""] and rows[1]["task"].startswith("'=笔")


def test_different_held_out_questions_are_pointed_out(folder, other):
    assert "different questions" not in caveat([Run(folder), Run(other)])
    changed = edited(other, change_answers=lambda rows: [row | {"question": row["question"] + "!"} for row in rows])
    assert "different questions" in caveat([Run(folder), changed])


def test_base_demos_that_won_show_no_interval_of_zero_width(folder):
    def base_wins(result):
        result["best"]["name"] = result["recommendation"]["name"] = result["baseline"]
        result["holdout"].update(gain=0.0, interval=[0.0, 0.0])

    row = summary(edited(folder, base_wins))
    assert (row["gain"], row["low"], row["high"]) == (None, None, None)


def test_only_a_comparison_is_overwritten(folder, other, tmp_path, no_drawing, capsys):
    before = (folder / "report.html").read_bytes()
    assert run_here("report", folder, other, "--out", folder / "report.html") == 2
    assert "Choose another --out" in capsys.readouterr().err and (folder / "report.html").read_bytes() == before
    assert [run_here("report", folder, other, "--out", tmp_path / "both.html") for _ in range(2)] == [0, 0]


def test_bad_input_gets_one_message(folder, tmp_path, capsys):
    assert run_here("report", folder, tmp_path / "nowhere") == 2
    assert "nowhere has no result.json" in capsys.readouterr().err
    assert run_here("report", folder, "--out", tmp_path / "page.html") == 2
    assert "two runs or more" in capsys.readouterr().err
