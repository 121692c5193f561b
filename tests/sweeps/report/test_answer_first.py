"""The terminal and the page open with the prompt to ship against the baseline, and with nothing that argues."""

import re
import shutil
import textwrap

import pytest

from sweeps.report import write_report
from sweeps.runs.files import Run
from sweeps.wording import confidence
from tests.planted import planted, run_here, served
from tests.scripted import Scripted
from tests.sweeps.report.runs import edited, sweep
from tests.sweeps.report.test_page import text_of
from tests.sweeps.report.test_result import miss_the_floor


def test_the_ending_opens_with_the_answer_and_fits_one_screen(outcomes):
    for name in outcomes.keys() - {"incomplete"}:
        run, printed = outcomes[name]
        lines = printed.replace(str(run.folder.parent), "runs").strip().splitlines()
        assert lines[0] == run.summary and any(line.startswith("Next ") for line in lines), name
        assert sum(len(textwrap.wrap(line, 100)) or 1 for line in lines) <= 24, name


def test_the_verdict_is_on_the_prompt_to_ship(outcomes):
    assert {name: outcome.run.verdict for name, outcome in outcomes.items()} == {
        "proven": "cheaper",
        "two_models": "cheaper",
        "unproven": "no_detectable_gain",
        "no_gain": "no_detectable_gain",
        "worse": "worse",
        "incomplete": "incomplete",
    }


@pytest.mark.parametrize(("winner", "is_told"), [("+2", True), ("0", False)])
def test_the_power_is_told_only_of_a_test_of_the_prompt_to_ship(outcomes, tmp_path, no_drawing, winner, is_told):
    folder = shutil.copytree(outcomes["no_gain"].run.folder, tmp_path / "run")
    run = edited(folder, lambda result: result["best"].update(name=winner))
    assert run.result.shipped.name == "+2"
    assert (run.result.test.power in text_of(write_report(run))) == is_told


def test_a_cheaper_finalist_ships_with_one_gain_and_its_interval(tmp_path, quick_study, no_drawing, capsys):
    with Scripted(planted(lambda steps: {3: 1.0, 1: 0.88}.get(steps, 0.0))) as server:
        flags = ("--steps=1,3", "--exhaustive", "--no-references", "--tolerance=35", "--concurrency=1")
        assert sweep(server, tmp_path / "run", *flags) == 0
    run = Run(tmp_path / "run")
    result = run.result
    assert (result.shipped.name, result.decision.reason, result.decision.against) == ("+1", "holds", "+3")
    assert result.verdict == "better"
    for text in (text_of(write_report(run)).partition("The prompt to ship")[0], capsys.readouterr().out):
        gains = re.findall(r"scored (\S+) points on 40 held-out questions \(95% interval", text)
        assert gains == [f"{100 * result.saving.gain:+.1f}"]
        assert not re.search(r"ReadAgain|SelfVerify|of work|\d\.\d+% interval", text)


def test_a_missed_floor_is_the_headline(folder, no_figures):
    top = text_of(write_report(edited(folder, miss_the_floor))).partition("The prompt to ship")[0]
    assert "No prompt is shown to reach 99%" in top and "Try a stronger model" in top


def test_a_prompt_that_never_had_demos_is_not_named_for_having_none(tmp_path, quick_study, no_figures):
    (prompt := tmp_path / "prompt.txt").write_text("Write a note to the customer: {{ ticket }}")
    (scorer := tmp_path / "score.py").write_text(
        "def kind(example, prediction):\n    return 'help' in prediction.reply\n"
    )
    (sheet := tmp_path / "tickets.csv").write_text("ticket\n" + "".join(f"Order {n} is late.\n" for n in range(40)))
    with Scripted(lambda body: "We are sorry, and will help you with this as soon as we can.") as server:
        flags = ("--prompt", prompt, "--scorer", f"{scorer}:kind", "--search=4", "--holdout=10")
        assert run_here("sweep", sheet, *served(server, tmp_path / "run"), *flags) == 0
    labels = [row.label for row in Run(tmp_path / "run").result.prompts]
    assert "concise hint" in labels and not any("demos" in label for label in labels)


@pytest.mark.parametrize(("level", "said"), [(0.95, "95%"), (0.9674, "95%"), (0.9496, "94%"), (0.91, "91%")])
def test_a_level_is_never_overstated(level, said):
    assert confidence(level) == said
