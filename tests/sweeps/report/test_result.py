import json

import pytest

from stepdial.errors import StorageError, settings_as_flags
from sweeps import Run
from sweeps.cli.outcome import show_outcome
from sweeps.report import figures, write_report
from sweeps.runs.result import Result
from sweeps.runs.words import with_sentences
from tests.planted import result_of, run_here
from tests.sweeps.report.papers import made_up, written
from tests.sweeps.report.runs import edited, row_named
from tests.sweeps.report.test_page import lines_of, text_of


def test_the_typed_result_dumps_as_the_file_that_it_was_read_from(swept):
    run = Run(swept)
    assert run.result.as_data() == run.data
    assert run.result.prompt(run.result.baseline).steps == 0


def test_a_field_that_is_not_known_is_ignored(swept):
    data = result_of(swept)
    assert Result.model_validate({**data, "strategy_effects": [], "later": 1}).as_data() == data


def without_sentences(value):
    if isinstance(value, list):
        return [without_sentences(each) for each in value]
    if not isinstance(value, dict):
        return value
    blanks = dict.fromkeys(("summary", "certainty", "cost_basis", "sentence", "power"), "") | {"sentences": []}
    return {key: each and blanks.get(key, without_sentences(each)) for key, each in value.items()}


def test_the_sentences_follow_from_the_stored_figures_whatever_the_goal_is_called(swept, outcomes):
    for run in (Run(swept), *(outcome.run for outcome in outcomes.values())):
        figures_alone = Result.model_validate(without_sentences(run.data) | {"goal": "another", "warnings": []})
        with settings_as_flags():
            assert with_sentences(figures_alone).as_data() == run.data | {"goal": "another"}


def told(folder, change):
    change(result := result_of(folder))
    result = with_sentences(Result.model_validate(result))
    return " ".join([result.summary, *result.recommendation.sentences, *result.warnings])


def miss_the_floor(result):
    result.update(claim="saving", settings=result["settings"] | {"min_accuracy": 99})
    result["decision"]["reason"] = "none_meets_floor"


def cross_a_dial(result):
    gain = {"n": 40, "gain": -0.05, "interval": [-0.2, 0.1]}
    result["holdout"].update(crossing=gain, length=gain | {"name": "+1"})
    result["settings"]["crossed"] = ["thinking"]
    result["baseline"] = "-1"
    row_named(result, "0")["dials"]["thinking"], row_named(result, "-1")["dials"]["thinking"] = "low", "high"


def break_the_format(result):
    result["task"]["has_prompt_file"] = True
    row_named(result, "+2")["holdout"]["unreadable"] = 3


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (miss_the_floor, "No prompt was shown to be at least 99% accurate, not even this one."),
        (cross_a_dial, "Length alone: against +2 steps, +1 step scored -5.0 points on 40 held-out questions"),
        (cross_a_dial, "Thinking alone: against low, high scored -5.0 points"),
        (break_the_format, "3 of 56 replies to +2 steps broke the format or held no answer, against 0 of 56 for"),
        (lambda result: result.update(stopped_by="cost"), "The winner was chosen on 16 of its 16 search questions"),
    ],
)
def test_a_figure_in_the_result_gets_its_sentence(swept, change, said):
    assert said in told(swept, change)


def test_a_sentence_names_an_argument_in_python(swept):
    assert "give --per-month" in Run(swept).result.cost_basis
    assert "give `per_month`" in with_sentences(Run(swept).result).cost_basis


def outcome_of(run, capsys):
    capsys.readouterr()
    show_outcome(run.result.model_copy(update={"larger_run": {}}), run.folder, None)
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda result: result.pop("spent"), "`spent` is missing"),
        (lambda result: result["holdout"].pop("power"), "`holdout.power` is missing"),
        (lambda result: result["prompts"][1].update(accuracy="0.5"), "`prompts.1.accuracy` has a wrong value"),
        (lambda result: result["prompts"][0].update(interval=[0.5]), "`prompts.0.interval"),
        (lambda result: result["best"].update(name="+9"), "no prompt is named '+9'"),
    ],
)
def test_a_damaged_result_gets_one_message_that_names_the_field(folder, capsys, damage, said):
    damage(result := result_of(folder))
    (folder / "result.json").write_text(json.dumps(result))
    for command in (("report",), ("export",), ("ask", "Why?")):
        assert run_here(command[0], folder, *command[1:]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert "result.json is damaged" in line and said in line


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda result: result.pop("findings"), "`findings` is missing"),
        (lambda result: result["cells"][0]["sweep"].update(best="4"), "`cells.0.sweep.best` has a wrong value"),
        (lambda result: result["cells"][0]["activations"]["per_token"]["long"].pop(), "activations.per_token`"),
    ],
)
def test_a_damaged_result_of_the_papers_experiments_does_too(tmp_path, capsys, damage, said):
    damage(result := made_up())
    assert run_here("report", written(tmp_path / "paper", result), "--csv") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


@pytest.mark.parametrize("kept", [0, -1])
@pytest.mark.parametrize("name", ["answers.jsonl", "prompts.jsonl"])
def test_a_file_cut_at_a_lines_end_is_noticed(folder, no_drawing, capsys, name, kept):
    (folder / name).write_bytes(b"".join((folder / name).read_bytes().splitlines(keepends=True)[:kept]))
    assert (run_here("report", folder), run_here("export", folder, "--format", "text")) == (1, 1)
    assert capsys.readouterr().err.count(f"{name} is damaged: it lacks") == 2
    if name == "answers.jsonl":
        with pytest.raises(StorageError, match=r"lacks \d+ of the replies"):
            _ = Run(folder).answers


@pytest.mark.parametrize("name", ["notes", "2 demos"])
def test_a_variant_goes_by_its_name_and_is_not_taken_for_a_length(folder, no_drawing, capsys, name):
    def rename(result):
        row_named(result, "+2").update(name=name, role="variant", steps=0, strategies=[], cost_per_1000=None)
        row_named(result, name)["title"] = f'the "{name}" prompt'
        result["best"]["name"] = result["recommendation"]["name"] = result["saving"]["name"] = name
        result["holdout"]["name"] = result["recommendation"]["most_accurate"] = name
        result["best_bet"]["name"] = name

    for file in (folder / "answers.jsonl", folder / "prompts.jsonl"):
        file.write_text(file.read_text().replace('"+2"', f'"{name}"'))
    run = edited(folder, rename)
    page = text_of(write_report(run))
    assert f'Ship the "{name}" prompt' in page and f'"{name}" prompt did better than the base demos' in page
    assert f"\n{name} * " in outcome_of(run, capsys)
    assert "held out, to ship" not in lines_of(figures.accuracy_by_steps(run.result))
    assert lines_of(figures.accuracy_by_cost(run.result))[name][0] == [run.result.shipped.holdout.accuracy]
    assert run_here("export", folder, "--trial", name, "--format", "text") == 0
