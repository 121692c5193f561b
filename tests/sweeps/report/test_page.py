import html
import re

import matplotlib
import pytest

from sweeps.report import canvas, figures, write_report
from sweeps.report.changes import changes
from sweeps.report.page import FIGURES
from sweeps.runs.files import Run
from sweeps.runs.result import Result
from tests.loopback import Fault
from tests.planted import result_of, run_here
from tests.scripted import Scripted
from tests.sweeps.report.runs import all_measures, edited, respond, row_named, shipped, sweep

pytestmark = pytest.mark.usefixtures("quick_study")


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


def lines_of(figure):
    return {line.get_label(): (list(line.get_xdata()), list(line.get_ydata())) for line in figure.axes[0].lines}


def test_a_sweep_writes_each_figure_for_papers(swept):
    for name in set(FIGURES) - {"accuracy_by_thinking"}:
        assert (swept / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        pdf = (swept / "figures" / f"{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"Type3" not in pdf


@pytest.mark.parametrize("has_saving", [True, False])
def test_the_headline_scores_are_the_held_out_ones(folder, no_drawing, has_saving):
    def flatter(result):
        shipped(result)["accuracy"] = 0.999
        shipped(result)["holdout"]["accuracy"] = result["saving"]["after"]["accuracy"] = 0.777
        row_named(result, result["baseline"])["holdout"]["accuracy"] = result["saving"]["before"]["accuracy"] = 0.222
        result["saving"]["gain"] = 0.555
        if not has_saving:
            del result["saving"]

    top = text_of(write_report(edited(folder, flatter))).partition("The prompt to ship")[0]
    assert "Ship +2 steps" in top
    assert "held-out questions base demos baseline+2 steps shipChange Accuracy 22.2%77.7%+55.5 points" in top
    assert "99.9%" not in top


def test_the_curve_is_the_measured_one(swept):
    result = result_of(swept)
    lines = lines_of(figures.accuracy_by_steps(Run(swept).result))
    assert lines["search"] == ([-1, 0, 1, 2], [row["accuracy"] for row in result["curve"]])
    (place,), (accuracy,) = lines["held out, to ship"]
    assert (round(place), accuracy) == (2, shipped(result)["holdout"]["accuracy"])


@pytest.mark.parametrize(("price", "axis"), [(None, "Cost in tokens"), (0, "Cost in tokens"), (0.25, "Cost of 1,000")])
def test_cost_is_in_tokens_without_a_price(swept, price, axis):
    result = result_of(swept)
    for measures in all_measures(result):
        measures["cost_per_1000"] = price
    figure, held_out = figures.accuracy_by_cost(Result(**result)), shipped(result)["holdout"]
    costs = figure.axes[1]
    assert costs.texts[-1].get_text() == axis
    assert (price or held_out["serving_cost"]) in [bar.get_width() for bar in costs.patches]


def test_the_first_chart_names_each_finalist_and_has_no_search_score(swept):
    result = Run(swept).result
    scores = figures.accuracy_by_cost(result).axes[0]
    finalists = {row.label: [row.holdout.accuracy] for row in result.prompts if row.holdout}
    assert {name: across for name, (across, _) in lines_of(scores.figure).items()} == finalists
    names = [text.get_text() for text in scores.texts]
    assert {"+2 steps (to ship)", "base demos (baseline)"} <= set(names)


def test_only_the_demos_that_ship_are_shown(swept, outcomes):
    assert "The demos" in text_of(swept / "report.html")
    assert "The demos" not in text_of(outcomes["worse"].run.folder / "report.html")


def test_changes_agree_with_the_verdict(swept):
    found, test = changes(Run(swept)), result_of(swept)["holdout"]
    assert test["fixed"] and test["broke"]
    assert [sum(change.fixed == fixed for change in found) for fixed in (True, False)] == [test["fixed"], test["broke"]]


def test_repeats_are_averaged_and_failed_calls_change_nothing(folder):
    winner = result_of(folder)["best"]["name"]
    scores = {"fixed": ([1, 0], [1, 1]), "same": ([0, 1], [1, 0]), "failed": ([1], [None]), "broke": ([0.9], [0.1])}
    rows = [
        {"phase": "holdout", "prompt": prompt, "question_id": question, "score": score}
        for question, pair in scores.items()
        for prompt, repeats in zip(("0", winner), pair, strict=True)
        for score in repeats
    ]
    broke, fixed = changes(edited(folder, change_answers=lambda real: [real[0] | row for row in rows]))
    assert (broke.fixed, broke.after.shown["question_id"]) == (False, "broke")
    assert (fixed.fixed, fixed.before.score, fixed.before.shown["score"]) == (True, 0.5, 0)


def test_ten_thousand_long_replies_stay_under_5_mb(folder, no_figures):
    winner = result_of(folder)["best"]["name"]

    def many(rows):
        for number in range(5000):
            text = '"' * (9000 if number < 200 else 9)
            for side, prompt in enumerate(("0", winner)):
                graded = {"question_id": str(number), "prompt": prompt, "score": (number + side) % 2}
                yield rows[0] | graded | {"phase": "holdout", "question": text, "reply": text}

    page = write_report(edited(folder, change_answers=many))
    assert page.stat().st_size < 5_000_000
    assert "--csv writes all 2,500" in text_of(page) and "5,000 characters left out" in text_of(page)


def test_text_that_utf8_cannot_hold_is_spelled_out(folder, no_figures):
    run = edited(folder, change_answers=lambda rows: [row | {"reply": "half \ud83d nul \0"} for row in rows])
    assert r"half \ud83d nul \x00" in text_of(write_report(run))


def as_metric(result):
    result["measure"] = "score"


def rule_out(result):
    nothing = dict.fromkeys(("accuracy", "interval", "prompt_tokens", "reply_tokens", "steps_written", "cost_per_1000"))
    row_named(result, "-1").update(nothing, n=0, replies=0, ruled_out="it is too long")


def lose_the_ends(result):
    for row in all_measures(result):
        row.update(interval=[None, None], steps_written_interval=None)


def lose_the_choices(result):
    result.update(best=None, recommendation=None, baseline=None)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (as_metric, "Score against steps"),
        (rule_out, "ruled out: it is too long"),
        (lose_the_ends, "Ship +2 steps"),
        (lose_the_choices, "Nothing to ship yet"),
    ],
)
def test_unusual_results(folder, no_drawing, change, expected):
    text = text_of(write_report(edited(folder, change)))
    assert expected in text and not re.search(r"\b(None|nan)\b", text)


def test_a_sweep_with_no_calls_has_a_report(tmp_path):
    with Scripted(respond) as server:
        assert sweep(server, tmp_path / "run", "--max-calls=2") == 0
    assert "No verdict" in text_of(tmp_path / "run" / "report.html")
    assert not list((tmp_path / "run" / "figures").glob("*.png"))


def test_a_sweep_that_stops_midway_has_a_report(tmp_path, no_drawing):
    def fail_later(body):
        if server.answered >= 12:
            raise Fault("bad_key")
        return respond(body)

    with Scripted(fail_later) as server:
        assert sweep(server, tmp_path / "run", "--steps=0,2", "--mixes=0") == 1
    text = text_of(tmp_path / "run" / "report.html")
    assert "No verdict" in text and "Search scores" in text and "figures to trust" not in text


def test_figures_are_drawn_again_only_when_they_must_be(folder, monkeypatch):
    drawn = []

    def rendered(figure, name):
        drawn.append(name)
        return {f"{name}.{suffix}": originals[suffix] for suffix in originals}

    originals = {suffix: (folder / f"figures/steps_written.{suffix}").read_bytes() for suffix in ("png", "pdf")}
    monkeypatch.setattr(canvas, "rendered", rendered)
    write_report(Run(folder))
    assert not drawn
    write_report(edited(folder, rule_out))
    (folder / "figures" / "steps_written.pdf").unlink()
    write_report(Run(folder))
    assert run_here("report", folder) == 0
    assert drawn == [*FIGURES, "steps_written", *FIGURES]


def test_a_figure_that_the_run_no_longer_has_is_removed(folder, no_drawing):
    assert len(list((folder / "figures").glob("steps_written.*"))) == 2
    write_report(edited(folder, lambda result: [row.update(steps_written=None) for row in result["prompts"]]))
    assert not list((folder / "figures").glob("steps_written.*"))


def test_names_are_not_formulas_whatever_the_users_matplotlib_settings(swept):
    result = result_of(swept)
    shipped(result)["title"] = r"$\nosuch{$ 策略"
    with matplotlib.rc_context({"text.usetex": True}):
        with canvas.house_style():
            assert canvas.rendered(figures.accuracy_by_cost(Result(**result)), "cost")
        assert matplotlib.rcParams["text.usetex"]


def test_marks_that_coincide_stay_where_they_were_measured(swept):
    result = result_of(swept)
    for measures in all_measures(result):
        measures.update(accuracy=0.5, reply_tokens=40.0, serving_cost=70.0)
    figure = figures.accuracy_by_tokens(Result(**result))
    assert {spot for across, up in lines_of(figure).values() for spot in zip(across, up, strict=True)} == {(40, 0.5)}
    assert not figure.axes[0].texts


def test_the_headline_rounds_its_change_as_the_verdict_does(folder, no_figures):
    def tie(result):
        result["likeliest_saving"], saving = None, result["saving"]
        saving["before"]["accuracy"], saving["after"]["accuracy"], saving["gain"] = 0.825, 0.8075, -0.0175

    assert "%−1.8 points" in text_of(write_report(edited(folder, tie)))


def test_no_two_sentences_run_together(swept, outcomes):
    # The templates drop the line break after a block tag, so a sentence on the next line needs its own space.
    for folder in (swept, *(outcome.run.folder for outcome in outcomes.values())):
        page = (folder / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
        assert re.findall(r"[a-z)]+\.[A-Z][a-z]+", page) == [], folder
