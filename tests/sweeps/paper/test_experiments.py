import json

import pytest

from sweeps.runs.files import Run
from sweeps.statistics import accuracy
from tests.loopback import Fault, prompt_text
from tests.planted import answers_of, result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.paper.scripted import as_the_paper_says, features, paper, scripted, statuses, table

SMALL = ("--steps=0,2", "--search", 10, "--holdout", 10)
TINY = ("--steps=0,2", "--holdout", 2)


def lines(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def test_all_measures_what_was_planted_in_each_prompt(sheet, out):
    def chance(wrong=False, altered=False, filler=False, **rest):
        return 0 if wrong or filler else as_the_paper_says(**rest) - 0.3 * altered

    with Scripted(scripted(chance)) as server:
        result = paper("all", server, out, sheet, "--steps=0,1,3", "--search", 20, "--holdout", 30)
        bought = len(server.requests)
        assert len({json.dumps(body) for body in server.requests}) == bought == result["spent"]["calls"]

    assert result["complete"] and [each["experiment"] for each in result["skipped"]] == ["sizes", "activations"]
    assert statuses(result) == {
        **dict.fromkeys(("added-steps", "linear", "think-more", "compression"), "supported"),
        **dict.fromkeys(("wrong-arithmetic", "questions", "length-alone"), "contradicted"),
        **dict.fromkeys(("harder-tasks", "wrong-logic", "weaker-models", "compression-to-zero-shot"), "undecided"),
    }
    [cell] = result["cells"]
    assert (cell["sweep"]["best"], cell["sweep"]["indistinguishable"][-1]) == (3, 3)
    assert 0 not in cell["sweep"]["indistinguishable"]
    methods = table(result, "methods")
    assert [(row["steps"], row["demo_steps"]) for row in methods.values()] == [
        *[(None, 0)] * 3,
        *[(0, 4), (0, 2), (3, 7), (3, 5)],
    ]
    assert table(result, "compress")["auto-compressed"]["demo_steps"] == 1
    assert any("of the reasoning's characters" in warning for warning in cell["warnings"])
    assert all(row["paper"] is None and row["n"] == 30 for row in methods.values())

    answers = lines(out / "answers" / "pens-planted.jsonl")
    for name, row in methods.items():
        own = [answer["score"] for answer in answers if answer["prompt"] == name]
        assert row["accuracy"] == pytest.approx(sum(own) / 30, abs=1e-6)
    held_out = {answer["question"] for answer in answers}
    searched = {row["question"] for row in answers_of(out / "runs" / "pens-planted") if row["phase"] == "search"}
    shown = {demo["question"] for prompt in lines(out / "prompts" / "pens-planted.jsonl") for demo in prompt["demos"]}
    assert len(held_out | searched | shown) == len(held_out) + len(searched) + len(shown)
    assert "red pens" not in (out / "result.json").read_text(encoding="utf-8")


def test_the_same_command_buys_nothing_and_another_folder_only_its_held_out_replies(sheet, out):
    with Scripted(scripted(as_the_paper_says)) as server:
        first, bought = paper("all", server, out / "a", sheet, *TINY), len(server.requests)
        assert paper("all", server, out / "a", sheet, *TINY) == first and len(server.requests) == bought
        alone = paper("questions", server, out / "b", sheet, *TINY)
    assert len({json.dumps(body) for body in server.requests}) == bought
    assert len({body["messages"][-1]["content"] for body in server.requests[bought:]}) == 2
    assert table(alone, "questions") == table(first, "questions")


def test_each_experiment_leaves_an_ordinary_run_with_the_figures_of_its_table(sheet, out):
    with Scripted(scripted(as_the_paper_says)) as server:
        result = paper("compress", server, out, sheet, "--holdout", 4, "--demos", "auto")
    rows, ordinary = table(result, "compress"), Run(out / "runs" / "pens-planted").result
    assert {row.name: (row.holdout.accuracy, row.demo_steps) for row in ordinary.prompts} == {
        name: (rows[condition]["accuracy"], rows[condition]["demo_steps"])
        for name, condition in {
            "0": "auto",
            "compressed": "auto-compressed",
            "zero-shot": "zero-shot",
            "manual demos": "manual",
            "manual demos, compressed": "manual-compressed",
        }.items()
    }
    assert [row["steps"] for row in rows.values()] == [None, 0, -3, 0, -1]


def test_the_optimism_intervals_count_related_rows_as_one(tmp_path, out):
    """Each question is there four times over, and the copies are right or wrong together."""
    rows = write_sheet(tmp_path / "pens.csv", 20).read_text(encoding="utf-8").splitlines()
    copies = [
        row.replace("How many", f"{word}, how many") for row in rows[1:] for word in ("So", "Now", "Then", "Well")
    ]
    (sheet := tmp_path / "copies.csv").write_text("\n".join([rows[0], *copies]), encoding="utf-8")
    with Scripted(scripted(as_the_paper_says)) as server:
        result = paper("steps", server, out, sheet, "--protocol", "paper", "--repeats", 1, "--steps=0,2")
    [cell] = result["cells"]
    as_paper, point = cell["flattery"][0], cell["sweep"]["curve"][1]
    assert (as_paper["interval"], as_paper["gain_interval"]) == (point["interval"], point["gain_interval"])
    answers = [row for row in answers_of(out / "runs" / cell["name"]) if (row["phase"], row["steps"]) == ("search", 2)]
    as_if_unrelated = accuracy([row["score"] for row in answers])
    assert as_paper["interval"][0] < as_if_unrelated.low - 0.03


def test_a_dataset_has_the_papers_figures_beside_ours(out):
    with Scripted(lambda body: "The answer is yes.") as server:
        result = paper("steps", server, out, "coin", *TINY)
    rows = table(result, "steps")
    assert (rows["base"]["paper"], rows["added"]["paper"]) == (0.927, 0.973)
    assert rows["added"]["comparisons"][0]["paper_gain"] == 0.046


def test_sizes_runs_each_model_on_the_same_questions(sheet, out):
    weak, strong = scripted(lambda steps, **_: 0.1 + 0.4 * steps), scripted(lambda **_: 0.9)
    with Scripted(lambda body: (weak if body["model"] == "planted" else strong)(body)) as server:
        result = paper("sizes", server, out, sheet, "--model", "large", "--steps=0,2", "--search", 10, "--holdout", 20)
    assert [(cell["model"]["name"], cell["sweep"]["best"]) for cell in result["cells"]] == [
        ("planted", 2),
        ("large", 0),
    ]
    [finding] = result["findings"]
    gains = [table(result, "sizes", cell)["added"]["comparisons"][0]["gain"] for cell in (0, 1)]
    assert (finding["status"], finding["n"]) == ("supported", 20)
    assert finding["gain"] == pytest.approx(gains[0] - gains[1])


def test_the_papers_protocol_chooses_on_the_scored_questions_and_says_what_that_adds(tmp_path, out):
    sheet, count = write_sheet(tmp_path / "pens.csv", 24), iter(range(10**6))
    right, wrong = scripted(lambda **_: 1), scripted(lambda **_: 0)

    def respond(body):
        # Length does nothing here, so any gain is luck. The first number of a few-shot reply is not its answer.
        if "cue" in features(body):
            return right(body)
        return "Step 1. " * (next(count) % 5 == 0) + (right if next(count) % 7 < 4 else wrong)(body)

    with Scripted(respond) as server:
        result = paper("steps", server, out, sheet, "--protocol", "paper", "--demos", "auto", "--steps=0..3")
    [cell] = result["cells"]
    assert (result["settings"]["repeats"], result["settings"]["reader"], cell["holdout"]) == (3, "paper", 22)
    assert result["spent"]["calls"] == 4 * 22 * 3 + 2 * 2
    as_paper, elsewhere, without_demos, commit = cell["flattery"]
    assert as_paper["accuracy"] == max(row["accuracy"] for row in cell["sweep"]["curve"][1:])
    assert as_paper["accuracy"] >= elsewhere["accuracy"]
    assert (elsewhere["n"], without_demos["n"], commit["n"]) == (22, 20, 20)
    assert any("Nothing was held out" in warning for warning in result_of(out / "runs" / cell["name"])["warnings"])


def test_the_larger_run_offered_under_the_papers_protocol_works(sheet, out):
    flags = ("--protocol", "paper", "--repeats", 1, "--steps=0,1")
    with Scripted(scripted(as_the_paper_says)) as server:
        [cell] = paper("steps", server, out, sheet, *flags, "--holdout", 5)["cells"]
        larger = [f"{flag}={count}" for flag, count in result_of(out / "runs" / cell["name"])["larger_run"].items()]
        [cell] = paper("steps", server, out, sheet, *flags, *larger)["cells"]
    assert (cell["search"], cell["holdout"]) == (20, 20)


def test_a_model_too_wordy_for_auto_cot_still_gets_the_other_methods(sheet, out, capsys, monkeypatch):
    monkeypatch.setattr("sweeps.cli.progress.SECONDS_BETWEEN_LINES", 0)
    usual = scripted(as_the_paper_says)

    def respond(body):
        text = prompt_text(body)
        return "It is a sum.\n" * 6 * ("step by step" in text and "Therefore" not in text) + usual(body)

    with Scripted(respond) as server:
        result = paper("compress", server, out, sheet, "--holdout", 4)
    assert list(table(result, "compress")) == ["zero-shot", "manual", "manual-compressed"]
    assert not any("Therefore" in prompt_text(body) for body in server.requests)
    tried = sum("step by step" in prompt_text(body) for body in server.requests)
    assert f"  {tried} questions tried as demos" in capsys.readouterr().err
    assert sum("Auto-CoT prompts are left out" in warning for warning in result["cells"][0]["warnings"]) == 1


def test_demos_auto_in_a_sweep_keeps_the_models_own_answers_and_its_pool_unscored(stepdial, sheet, out):
    with Scripted(scripted(lambda cue=None, **_: 0 if cue else 1)) as server:
        flags = ("--demos", "auto", "--no-references", *served(server, out))
        assert stepdial("sweep", sheet, *SMALL, *flags).status == 0
    drafted = {body["messages"][0]["content"].partition("\n")[0] for body in server.requests if "cue" in features(body)}
    demos = lines(out / "prompts.jsonl")[0]["demos"]
    assert len(demos) == 8 and {demo["question"] for demo in demos} == drafted
    assert not drafted & {answer["question"] for answer in answers_of(out)}
    for demo in demos:
        assert int(demo["answer"]) == 1 + sum(int(word) for word in demo["question"].split() if word.isdigit())


def test_calls_that_only_one_prompt_is_refused_count_against_it(sheet, out):
    usual = scripted(lambda **_: 1)

    def respond(body):
        if features(body)["wrong"] and int(prompt_text(body).split(" red pens")[-2].split()[-1]) % 2:
            raise Fault("content_filter")
        return usual(body)

    with Scripted(respond) as server:
        result = paper("wrong", server, out, sheet, *SMALL)
    row = table(result, "wrong")["wrong"]
    assert row["accuracy"] == 1 - row["failed"] / 10 < 1 and row["n"] == row["comparisons"][0]["n"] == 10


def test_a_two_stage_method_is_graded_on_its_second_reply_and_keeps_its_first(sheet, out):
    usual = scripted(lambda **_: 1)
    with Scripted(lambda body: usual(body) + " Because 3 + 5 = 8." * ("Therefore" in prompt_text(body))) as server:
        results = [paper("methods", server, out, sheet, "--steps=0,1", "--holdout", 3) for _ in range(2)]
    assert results[0] == results[1]
    row = table(results[1], "methods")["zero-shot-cot"]
    assert (row["accuracy"], row["steps_written"]) == (1, 2)
    replies = [row["reply"] for row in lines(out / "answers" / "pens-planted.jsonl") if row["prompt"] == "think-more"]
    assert len(replies) == 3 and all("Adding them" in reply and "Because" in reply for reply in replies)


def test_demos_of_one_step_are_not_compared_with_themselves(tmp_path, out):
    def one_step(row):
        return row | {"rationale": f"Adding up gives {row['answer']} pens."}

    with Scripted(scripted(lambda **_: 1)) as server:
        result = paper("compress", server, out, write_sheet(tmp_path / "p.csv", 20, change=one_step), "--holdout", 3)
    assert list(table(result, "compress")) == ["zero-shot", "manual"]
    assert statuses(result)["compression"] == "undecided"


def test_a_model_that_turns_out_to_think_keeps_its_token_limit_for_the_answer(sheet, out):
    usual = scripted(lambda **_: 1)
    with Scripted(lambda body: f"<think>Let me see.</think>{usual(body)}") as server:
        paper("compress", server, out, sheet, "--holdout", 2, "--max-tokens", 8000)
    assert {body["max_tokens"] for body in server.requests if "Therefore" in prompt_text(body)} == {8000}
