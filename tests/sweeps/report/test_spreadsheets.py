import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps.report.spreadsheets import cell
from tests.planted import answers_of, result_of, run_here


def read(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_tables_hold_the_run(folder, no_figures):
    assert run_here("report", folder, "--csv") == 0
    result, tables = result_of(folder), {path.stem: read(path) for path in (folder / "tables").iterdir()}
    assert len(tables["answers"]) == len(answers_of(folder))
    assert all(row["reply"].startswith("'=1+1") and "größer 答案" in row["reply"] for row in tables["answers"])
    assert [row["change"] for row in tables["changes"]].count("broke") == result["holdout"]["broke"]
    held_out = {row["steps"]: row for row in tables["prompts"] if row["phase"] == "holdout"}
    gain = float(held_out["2"]["accuracy"]) - float(held_out["0"]["accuracy"])
    assert gain == pytest.approx(result["holdout"]["gain"])
    assert "-1" in [row["steps"] for row in tables["prompts"]]


@pytest.mark.parametrize("value", [-2, -0.5, None, "-5", "3.25", "0", "yes", "a - b", "größer"])
def test_numbers_and_plain_text_are_left_alone(value):
    assert cell(value) == value


@pytest.mark.parametrize("text", ["=1+1", "+3", "-2+3", "@SUM(A1)", " =1", "＝1", "007", "3/4", "1e5", "1" * 16])
def test_text_that_a_spreadsheet_would_run_or_rewrite_is_marked(text):
    assert cell(text) == f"'{text}"


def test_a_cell_fits_excel():
    assert len(cell("😀" * 40_000).encode("utf-16-le")) // 2 <= 32_767


@given(st.lists(st.text('=+-@;,"\t\r\n a1', max_size=12), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(texts, separator):
    written = io.StringIO()
    csv.writer(written).writerow(map(cell, ["first", *texts]))
    for row in csv.reader(io.StringIO(written.getvalue(), newline=""), delimiter=separator):
        assert not [each for each in row if re.match(r"[=+@]|-(?!\d+$)", each)]
