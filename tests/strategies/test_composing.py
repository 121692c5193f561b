import itertools
import re
import runpy
import sys
from pathlib import Path

import dspy
import pytest

from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies import Compress, Condense, Expand, MakeEquation, ReadAgain, SelfVerify, Strategy
from strategies.registry import resolve
from tests.strategies.samples import FERRY, added, scripted

ROOT = Path(__file__).parents[2]


class Cheer(Strategy):
    place = "inside"

    def template(self, question, above):
        working = [step.text for step in above if step.origin == "base"]
        yield f"The ferry is doing well after {working[-1].split()[1]}"


class Wonder(Strategy):
    signature = dspy.Signature("question -> thought", "Wonder aloud.")


def test_an_own_template_sees_only_the_steps_above_and_names_its_steps():
    (longer,) = Expand([Cheer()], 3)(demos=[FERRY]).demos
    assert [step.origin for step in longer.steps] == ["base", "Cheer", "base", "Cheer", "base"]
    assert added(longer) == ["The ferry is doing well after ferry.", "The ferry is doing well after 19."]


def test_an_own_signature_needs_no_note_field_to_be_retried():
    writer, engine = scripted(["Is it 39?", "I wonder how full the ferry is."])
    assert added(Expand([Wonder()], writer=writer)(demos=[FERRY]).demos[0]) == ["I wonder how full the ferry is."]
    assert "was rejected" in engine.prompts[1]


def test_an_own_template_is_guarded_and_may_be_endless():
    class Leak(Strategy):
        def template(self, question, above):
            return itertools.repeat("It comes to 39.")

    result = Expand([Leak()])(demos=[FERRY])
    assert result.demos == (FERRY,)
    assert ["before the working" in each.reason for each in result.rejected] == [True]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Expand([Wonder()]), "Wonder has no template"),
        (lambda: Expand([Cheer()], writer=scripted([""])[0]), 'Cheer has no signature.*writer="template"'),
        (lambda: Expand(writer="gpt-4o"), "must be a dspy.LM"),
        (lambda: Expand(steps=-1), "Compress removes"),
        (lambda: Expand([]), "at least one"),
        (lambda: Expand(ReadAgain()), "a list"),
        (lambda: Compress(1.5), "whole number"),
        (type("Lost", (Strategy,), {"place": "middle"}), "before.*inside.*after"),
        (type("Odd", (Strategy,), {"signature": dspy.Signature("answer -> step")}), "inputs among"),
    ],
)
def test_misuse_is_named_before_any_call(build, message):
    with pytest.raises(BadInput, match=message):
        build()


def test_rewriting_a_program_chains_on_copies():
    program = dspy.Predict("question -> reasoning, answer")
    program.demos = [dspy.Example(question=FERRY.question, reasoning=FERRY.reasoning, answer=FERRY.answer)]
    mix = [ReadAgain(), MakeEquation()]
    twice = Expand(mix, 2).rewrite(Expand(mix, 1).rewrite(program))
    assert twice.demos[0]["reasoning"] == Expand(mix, 3)(demos=[FERRY]).demos[0].reasoning
    assert len(Compress(2).rewrite(twice).demos[0]["reasoning"].splitlines()) == 4
    assert program.demos[0]["reasoning"] == FERRY.reasoning
    assert len(twice.predictors()) == 1


@pytest.mark.parametrize("module", [Expand, Compress, Condense])
def test_the_template_writer_has_the_name_that_errors_give_it(module):
    assert module(writer="template")(demos=[FERRY]).demos == module()(demos=[FERRY]).demos != (FERRY,)


def test_names_resolve_in_order_and_in_any_spelling():
    assert list(resolve(None)) == ["ReadAgain", "RepeatState", "SelfVerify", "MakeEquation", "ThinkAboutWord"]
    given = ["think-about-word", SelfVerify(), " read_again", "MakeEquation"]
    assert list(resolve(given)) == ["ThinkAboutWord", "SelfVerify", "ReadAgain", "MakeEquation"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    yield tmp_path
    sys.modules.pop("my_steps", None)


def test_an_own_strategy_is_imported_from_the_working_directory_which_comes_last(folder):
    (folder / "my_steps.py").write_text((ROOT / "examples" / "own_strategy.py").read_text())
    assert list(resolve(["my_steps:MakePlan"])) == ["MakePlan"]
    assert sys.path[-1] == str(folder)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Reread"], "Choose from ReadAgain, RepeatState"),
        ([], "No strategy was named"),
        (["ReadAgain", "read-again"], "List each once"),
        (["absent_module:Thing"], "Cannot import absent_module"),
        (["broken_steps:Thing"], "SyntaxError"),
        (["dir/my_steps.py:Thing"], "file that is not there"),
        (["json:loads"], "not a strategy"),
        (["strategies:Mine"], "hides your strategies.py"),
    ],
)
def test_a_bad_name_gets_its_fix(folder, names, message):
    (folder / "broken_steps.py").write_text("class Thing(")
    (folder / "strategies.py").write_text("class Mine: ...")
    with pytest.raises(BadInput, match=message):
        resolve(names)


def test_the_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "own_strategy.py"), run_name="__main__")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["MakePlan", "base", "SelfVerify"]


def test_the_manuals_snippets_print_what_it_shows(capsys):
    page = (ROOT / "docs" / "strategies.md").read_text(encoding="utf-8")
    scope = {}
    for snippet in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(snippet, scope)
    assert capsys.readouterr().out == "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL))


OWN_FILE = """
from strategies import Strategy

class Estimate(Strategy):
    skip_guards = {skipped}

    def template(self, question, above):
        yield "A rough guess would be 987."
"""


@pytest.mark.parametrize(("skipped", "added"), [("()", 0), ('["length"]', 0), ('["numbers"]', 1)])
def test_a_strategy_from_a_file_can_switch_off_a_guard(tmp_path, skipped, added):
    (file := tmp_path / "my steps.py").write_text(OWN_FILE.format(skipped=skipped))
    demo = Demo.from_text("Ann has 3 pens and buys 4. How many has she?", "She has 3 + 4 = 7 pens.", "7")
    (longer,) = Expand([f"{file}:Estimate"], steps=1)(demos=[demo]).demos
    assert len(longer.steps) == 1 + added


def test_a_file_names_its_classes_and_a_guard_its_fellows(tmp_path):
    (file := tmp_path / "mine.py").write_text(OWN_FILE.format(skipped='"numbers"'))
    with pytest.raises(BadInput, match="It defines Estimate"):
        Expand([f"{file}:Guess"])
    with pytest.raises(BadInput, match=r"List some of \['length'"):
        Expand([f"{file}:Estimate"])
