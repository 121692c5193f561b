import csv
import html
import io
import re

import pytest
from matplotlib.text import Text
from PIL import Image

from stepdial.errors import StorageError
from stepdial.tasks.datasets import DATASETS
from sweeps import wording
from sweeps.cli.outcome import show_outcome, show_paper_outcome
from sweeps.report import canvas, published, write_paper_report, write_report
from sweeps.report.paper import outline
from sweeps.runs.paper_result import ConditionRow, PaperResult
from tests.planted import peak_at, planted, run_here, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.report.papers import made_up, table, written
from tests.sweeps.report.runs import edited


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.fixture
def drawn(monkeypatch):
    """Each figure asked for, by its name. A blank picture stands in for its files."""
    inputs, blank = {}, io.BytesIO()
    Image.new("P", (12, 9)).save(blank, "png")

    def rendered(figure, name):
        inputs[name] = figure
        return {f"{name}.png": blank.getvalue()}

    monkeypatch.setattr(canvas, "rendered", rendered)
    return inputs


@pytest.fixture
def shown(tmp_path, drawn, capsys):
    """A result's text on the page and in the terminal."""

    def show(result, **options):
        folder = written(tmp_path / "paper", result, **options)
        show_paper_outcome(PaperResult(**result), folder)
        return text_of(write_paper_report(folder)), " ".join(capsys.readouterr().out.split())

    return show


def test_the_published_tables_agree_with_what_is_said_of_them():
    assert set(published.DATASETS) == set(DATASETS)
    gains = [longer - plain for name in DATASETS for _, plain, longer in published.comparisons(name)]
    assert (len(gains), sum(gain < 0 for gain in gains), gains.count(0)) == (24, 3, 3)
    assert (published.accuracy("gsm8k", "auto+steps"), published.accuracy("letters", "zero-shot")) == (0.788, 0.43)
    assert published.accuracy("multiarith", "manual+steps-altered") == 0.966
    for source, prompt in (("coin", "auto-altered"), ("gsm8k.csv", "auto"), ("gsm8k", "filler")):
        assert published.accuracy(source, prompt) is None


@pytest.mark.parametrize("dataset", ["strategyqa", None])
def test_a_sweep_quotes_the_paper_for_a_dataset_and_not_for_its_namesake(folder, no_drawing, capsys, dataset):
    run = edited(folder, lambda result: result["task"].update(name="strategyqa", dataset=dataset))
    show_outcome(run.result.model_copy(update={"larger_run": {}}), folder, None)
    page = text_of(write_report(run))
    for words in ("68.9%", "suggest +3 here: an inference", "paper", *published.CAVEATS):
        assert (words in page) == bool(dataset)
    assert "paper" not in capsys.readouterr().out.replace(str(folder), "")


def test_a_length_that_the_test_tells_from_0_is_not_called_tied_with_it(tmp_path, no_figures):
    result = made_up()
    for cell in result["cells"]:
        cell["sweep"]["indistinguishable"] = [0, 2, 4]
    page = text_of(write_paper_report(written(tmp_path / "paper", result)))
    assert "+9.0 points on 128 held-out questions. The best length on the search questions is +4. They cannot" in page
    assert set(re.findall(r"cannot tell it from ([^a-z]*), allowing", page)) == {"+2"}


@pytest.mark.parametrize("fewer", [0, 4])
def test_the_search_is_said_to_drop_prompts_only_if_it_did(folder, no_drawing, drawn, fewer):
    def even_out(result):
        for row in result["prompts"]:
            row["replies"] = 5 - fewer * (row["steps"] == 1)

    assert ("drops weak ones early" in text_of(write_report(edited(folder, even_out)))) == bool(fewer)


def test_findings_come_first_and_each_figure_has_its_questions_and_interval(shown):
    page, terminal = shown(made_up())
    assert page.index("Rule: Supported if") < page.index("Contradicted A claim") < page.rindex("The methods experiment")
    assert "−12.0 (−17.0 to −7.0) on 128 questions" in page and "-12.0 (-17.0 to -7.0) on 128 questions" in terminal
    assert "Zero-Shot prompt 67.7% 58–78% 64 30.4%" in page and "Zero-Shot prompt 67.7% 58-78% 64 30.4%" in terminal
    for text in (page, terminal):
        for words in ("cannot tell it from +2, +6", "+0.12 (+0.04 to +0.20)", "were cut off", *published.CAVEATS):
            assert words in text


def test_the_papers_protocol_is_never_called_held_out(shown, drawn):
    for text in shown(made_up(sources=("gsm8k", "coin"), protocol="paper")):
        assert "as the paper did" in text and not re.search("held.out", text, re.IGNORECASE)
    assert drawn and not any("held" in text.get_text() for figure in drawn.values() for text in figure.findobj(Text))


def test_a_real_run_under_the_papers_protocol_holds_nothing_out_on_any_page(tmp_path, no_drawing):
    sheet, folder = write_sheet(tmp_path / "pens.csv", 30), tmp_path / "paper"
    with Scripted(planted(peak_at(1))) as server:
        plan = ("--protocol=paper", "--steps=0,1", "--holdout=10", "--repeats=1")
        assert run_here("paper", "wrong", sheet, *served(server, folder), *plan) == 0
    paper, sweep = (text_of(page) for page in (folder / "report.html", *folder.glob("runs/*/report.html")))
    assert "Demo 1, before" in paper and "chosen on these same questions" in sweep
    assert "held-out" not in (paper + sweep).lower()


def test_several_sources_get_the_shape_of_table_2(shown):
    result = made_up(("methods",), sources=("gsm8k", "coin", "mine"))
    result["cells"][1]["tables"]["methods"][1]["n"] = 10
    page, _ = shown(result)
    assert "method gsm8k coin mine Zero-Shot prompt 67.7% 58–78%, n 64 paper 30.4% 41.6% 32–52%, n 64 paper" in page
    assert page.count(", n 10 ") == 1


def test_a_stopped_run_shows_what_it_has(shown, drawn):
    result = made_up() | {"complete": False, "stopped_by": "cost"}
    result["skipped"] = [{"experiment": "filler", "reason": "It cannot run."}]
    (cell,) = result["cells"]
    cell.update(stopped_by="cost", sweep=None, activations=None, tables={"methods": cell["tables"]["methods"]})
    for row in cell["tables"]["methods"][1:]:
        row.update(dict.fromkeys(("accuracy", "interval", "prompt_tokens", "reply_tokens", "steps_written")), n=0)
        row["comparisons"] = [each | {"n": 0, "gain": None, "interval": None} for each in row["comparisons"]]
    for stopped in (result, result | {"cells": [], "findings": []}):
        for text in shown(stopped):
            assert "Incomplete: --max-cost was reached" in text and "It cannot run." in text and "None" not in text
    assert list(drawn) == ["methods-gsm8k"] and len(drawn["methods-gsm8k"].axes[0].texts) == 1


def test_only_changed_figures_are_drawn_again_and_only_ours_are_removed(shown, drawn, tmp_path):
    result, folder = made_up(), tmp_path / "paper/figures"
    shown(result)
    drawn.clear()
    (folder / "mine.png").touch()
    result["cells"][0]["sweep"]["best"], result["cells"][0]["activations"] = 2, None
    shown(result)
    assert list(drawn) == ["curve-gsm8k"]
    assert {file.stem for file in folder.glob("*.png")} == {"mine", "curve-gsm8k", "methods-gsm8k", "wrong-gsm8k"}


def test_names_that_look_alike_get_figures_of_their_own(shown, drawn):
    result = made_up(("steps",), sources=("../Pens", "pens", "答案", "答案"))
    result["cells"][3]["questions"] = "others"
    page, _ = shown(result)
    assert len(drawn) == 4 and all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in drawn) and "答案 (2)" in page


def test_the_figures_draw_the_results_numbers(shown, drawn):
    result = made_up(models=("a", "b"))
    shown(result)
    cell = result["cells"][1]

    def lines(axes, label):
        return [line.get_xydata().T.tolist() for line in axes.lines if line.get_label() == label]

    (axes,) = drawn["curve-gsm8k"].axes
    assert lines(axes, "b")[0][1] == [point["accuracy"] for point in cell["sweep"]["curve"]]
    assert [round(steps) for steps in lines(axes, "best")[0][0]] == [4, 4]
    (axes,) = drawn["methods-gsm8k"].axes
    assert lines(axes, "b")[0][0] == [row["accuracy"] for row in cell["tables"]["methods"]]
    assert lines(axes, f"paper, {published.MODEL}")[0][0] == [row["paper"] for row in cell["tables"]["methods"]]
    *_, gaps = drawn["activations-gsm8k--b"].axes
    assert lines(gaps, "long − short")[0][1] == cell["activations"]["equal_tokens"]["difference"]


def test_report_rebuilds_a_paper_folder_with_small_figures_and_tables(tmp_path):
    result = made_up(("wrong",), sources=("=pens",), protocol="paper")
    folder = written(tmp_path / "paper", result)
    assert run_here("report", folder, "--csv") == 0
    png = folder / "figures/wrong-pens.png"
    assert png.stat().st_size < 50_000 and Image.open(png).convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    assert {file.stem for file in folder.glob("tables/*")} == {
        "findings",
        "scores",
        "comparisons",
        "curves",
        "flattery",
    }
    (row,) = csv.DictReader((folder / "tables/comparisons.csv").read_text(encoding="utf-8-sig").splitlines())
    (measured,) = result["cells"][0]["tables"]["wrong"][1]["comparisons"]
    assert (row["source"], float(row["gain"]), float(row["low"])) == (
        "'=pens",
        measured["gain"],
        measured["interval"][0],
    )


@pytest.mark.real_study
@pytest.mark.parametrize("command", [("export",), ("ask", "Why?"), ("dashboard",), ("report", "other")])
def test_commands_for_one_sweep_point_into_a_paper_folders_runs(tmp_path, capsys, command):
    folder = written(tmp_path / "paper", made_up(("wrong",)), ran_here=True)
    assert run_here(command[0], folder, *command[1:]) == 2
    assert f"such as {folder / 'runs' / 'cell #0'}" in capsys.readouterr().err


def test_a_damaged_prompts_file_is_named(tmp_path):
    folder = written(tmp_path / "paper", made_up(("wrong",)), ran_here=True)
    (folder / "prompts/cell #0.jsonl").write_text('{"name": ')
    with pytest.raises(StorageError, match=r"cell #0\.jsonl is damaged"):
        write_paper_report(folder)


def test_a_small_difference_keeps_its_digits():
    assert wording.estimate(0.0004, [-0.0001, 0.0009]) == "+0.04 (−0.01 to +0.09)"
    assert wording.estimate(0.5, [None, None]) == "+50.0 (no interval)"


def test_a_finding_shows_what_it_rests_on_and_one_with_no_figure_is_not_tested(tmp_path, shown):
    result = made_up(sources=("gsm8k", "coin"))
    parts = [{"cell": cell["name"], "n": 64, "gain": 0.09, "interval": [0.0, 0.18]} for cell in result["cells"]]
    result["findings"][0] |= {"experiments": ["steps"], "parts": parts}
    for text in shown(result):
        assert "1 supported, 1 contradicted, 0 undecided, 1 not tested" in text
        assert re.search(r"made from gsm8k \+9.0 \(.*?\) on 64 questions; coin \+9.0", text)
    page = (tmp_path / "paper/report.html").read_text(encoding="utf-8")
    assert '<a href="#experiment-steps">See' in page and 'id="experiment-steps"' in page


def test_the_table_gives_compression_against_zero_shot_the_sign_of_its_finding():
    scores = {"zero-shot": 0.2, "manual-compressed": 0.7}
    rows = table({"zero-shot": (), "manual-compressed": ("zero-shot",)}, "gsm8k", scores)
    for interval, written_as in (([0.42, 0.58], "−58.0 to −42.0"), ([None, None], "no interval")):
        rows[1]["comparisons"][0]["interval"] = interval
        row = ConditionRow(**rows[1])
        name, cells = outline.difference(row, *row.comparisons)
        assert (name, cells[""].text) == ("Zero-Shot prompt vs Manual-Compressed prompt", "worse")
        assert cells["gain in points\n(95% interval)"].text == f"−50.0 ({written_as})"
