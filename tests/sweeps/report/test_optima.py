import pytest

from sweeps.report import figures, optima, write_report
from sweeps.runs.optima_record import SourceRow
from tests.sweeps.report.runs import edited
from tests.sweeps.report.test_page import text_of


def with_optimum(folder, steps):
    sizes = {f"{unit}{part}": 5.0 for unit in ("steps_written", "reply_tokens") for part in ("", "_low", "_high")}
    sizes |= dict.fromkeys(("steps_shortest", "steps_written_shortest", "reply_tokens_shortest", "score", "name"))
    sizes |= {"lengths": ["0", "+1", "+2"], "alike": []}
    optimum = {"steps": steps, "steps_low": 1, "steps_high": 2, "sentence": "Two is best.", **sizes}

    def change(result):
        result["optimum"], result["recommendation"]["basis"] = optimum, "best_bet"

    return edited(folder, change)


@pytest.mark.parametrize("steps", [2, None])
def test_a_run_states_its_optimum_first_and_marks_its_range(folder, no_drawing, steps):
    run = with_optimum(folder, steps)
    assert "Two is best." in text_of(write_report(run)).partition("The prompt to ship")[0]
    bands = figures.accuracy_by_steps(run.result).axes[0].patches
    assert [(round(band.get_x()), round(band.get_x() + band.get_width())) for band in bands] == [(1, 2)] * bool(steps)


@pytest.mark.parametrize(("steps", "shown"), [(2, "+2"), (0, "0"), (None, "none")])
def test_a_row_has_the_optimum_what_ships_and_the_papers_figures(folder, steps, shown):
    source = SourceRow(name="coin", given="coin", dataset="coin", folder="coin", stopped_by=None)
    found = optima.SourceResult("coin", source, result := with_optimum(folder, steps).result)
    row, table = optima.csv_row(found), optima.table([found], for_a_page=True)
    assert [row[name] for name in ("steps", "steps_low", "steps_high", "basis")] == [steps, 1, 2, "best_bet"]
    assert (row["gain"], row["ship_accuracy"]) == (result.saving.gain, result.shipped.holdout.accuracy)
    cells = dict(zip(table.headings, (cell.text for cell in table.lines[0][1:]), strict=True))
    assert (cells["best\nsteps"], cells["paper:\nAuto"], cells["paper: steps,\ninferred"]) == (shown, "99.0%", "+6")
    lines = figures.optima([("coin", row, found.ladder)]).axes[0].lines
    drawn = {line.get_label(): list(line.get_xdata()) for line in lines}
    assert drawn.get("best length") == (None if steps is None else [steps])


@pytest.mark.parametrize(("answered", "status"), [(39, "finished"), (30, "stopped by --max-calls")])
def test_a_plan_that_fills_its_cap_is_finished_though_its_last_call_did_not_fit(folder, answered, status):
    def stop(result):
        result["stopped_by"], result["saving"]["n"] = "calls", answered

    source = SourceRow(name="pens", given="pens", dataset=None, folder="pens", stopped_by="calls")
    assert optima.SourceResult("pens", source, edited(folder, stop).result).status == status


def test_a_terminal_says_under_its_table_what_a_page_says_in_it(folder):
    source = SourceRow(name="pens", given="pens", dataset=None, folder="pens", stopped_by="minutes")
    found = [optima.SourceResult("pens", source, with_optimum(folder, 2).result)]
    assert optima.table(found, for_a_page=True).lines[0][0].note == "stopped by --max-minutes"
    assert list(optima.remarks(found)) == ["Not finished: pens (stopped by --max-minutes)."]
