import pytest

from sweeps.report import write_report
from sweeps.report.comparison import summary
from sweeps.runs.files import Run
from tests.planted import planted
from tests.scripted import Scripted
from tests.sweeps.report.runs import sweep
from tests.sweeps.report.test_page import text_of

pytestmark = pytest.mark.usefixtures("quick_study")


def swept_with(respond, folder, *options):
    with Scripted(respond) as server:
        assert sweep(server, folder, "--steps=0,2", "--mixes=0", "--no-references", *options) == 0
    return Run(folder)


def test_the_base_demos_are_named_with_their_reasoning_effort(tmp_path, no_drawing):
    def respond(body):
        high = body.get("reasoning_effort") == "high"
        return "Hm. " * 200 * high + planted(lambda steps: 0.0 if not high else 1.0 if steps == 2 else 0.3)(body)

    run = swept_with(respond, tmp_path / "run", "--reasoning-effort=low,high")
    text = text_of(write_report(run))
    score = run.result.base.holdout.accuracy
    assert f"base demos (thinking=high) {score:.1%}" in text
    assert "Better: against the base demos (thinking=low), +2 steps (thinking=high) scored +100.0" in text
    assert "Thinking alone: against low, high scored" in text
    row = summary(run)
    assert (row["base_effort"], row["base_accuracy"], row["gain"]) == ("low", 0, 1)


def test_base_demos_that_won_are_not_compared_with_themselves(tmp_path, no_drawing):
    run = swept_with(planted(lambda steps: 1.0 if steps == 0 else 0.2), tmp_path / "run")
    text = text_of(write_report(run))
    assert "the base demos won the search, and the runner-up" in text
    assert "fixed and broke" not in text and "base demos 100.0%" not in text.partition("The prompt to ship")[0]
    assert summary(run)["gain"] is None
