"""Dry runs, drafts under a graded metric, several predictors, and the test of a program that was tuned afterwards."""

import dspy
import pytest

from programs import load
from stepdial import BadInput
from strategies import ReadAgain, Strategy
from sweeps import Run
from sweeps.report.page import report_files
from tests.loopback import prompt_text
from tests.sweeps.optimizer.scripted import WORKING, demo_steps, examples, respond

WORKED = examples(64, reasoning="reasoning")


class TwoParts(dspy.Module):
    def __init__(self):
        self.tidy = dspy.Predict("question -> reasoning, tidy")
        self.solve = dspy.Predict("question -> reasoning, answer")

    def forward(self, question):
        self.tidy(question=question)
        return self.solve(question=question)


def student_with_demos():
    student = dspy.Predict("question -> reasoning, answer")
    student.demos = WORKED[:2]
    return student


def test_a_dry_run_plans_and_calls_nothing(server, small, tmp_path):
    for student in (student_with_demos(), TwoParts()):
        optimizer = small(dry_run=True, max_calls=400)
        best = optimizer.compile(student, trainset=WORKED)
        assert best is not student and best.dump_state() == student.dump_state()
        assert optimizer.result is None
        assert optimizer.plan.count("Expected: ") == (3 if isinstance(student, TwoParts) else 1)
    assert not server.requests and not (tmp_path / "runs").exists()


def test_a_threshold_lets_a_graded_metric_give_demos(server, small):
    def nearly(example, prediction):
        return 0.8

    student = dspy.Predict("question -> reasoning, answer")
    with pytest.raises(Exception, match="lower `metric_threshold` from 1"):
        small(nearly, holdout=2).compile(student, trainset=examples())
    optimizer = small(nearly, holdout=2, metric_threshold=0.75)
    optimizer.compile(student, trainset=examples())
    assert optimizer.result.data["task"]["demos"] == 4


def test_each_predictor_is_swept_and_the_whole_is_tested_on_other_examples(server, small):
    student = TwoParts()
    student.solve.demos = WORKED[:2]
    student.tidy.demos = [dspy.Example(question="What is there?", reasoning=WORKING, tidy="Tidy.")]
    optimizer = small(max_calls=600)
    best = optimizer.compile(student, trainset=WORKED[2:])
    assert len(best.solve.demos[0].reasoning.splitlines()) == 6
    assert best.tidy.dump_state() == student.tidy.dump_state()
    result = optimizer.result
    assert (result.verdict, result.data["recommendation"]["name"]) == ("better", "tuned")
    sweeps = [Run(folder) for folder in (result.folder / "predictors").iterdir()]
    assert len(sweeps) == 2
    assert all(set(run.answers.question).isdisjoint(result.answers.question) for run in sweeps)
    assert load(result.folder, into=TwoParts()).solve.demos[0]["reasoning"] == best.solve.demos[0].reasoning


def test_the_caps_cover_all_predictors(server, small):
    small(max_calls=100).compile(
        TwoParts(), trainset=[each.copy(tidy="Tidy.").with_inputs("question") for each in WORKED]
    )
    assert 40 < server.answered <= 100


def test_a_tuned_program_meets_the_student_on_the_held_out_examples(server, small, no_drawing):
    def obeys(body):
        reply = respond(body)
        return reply.replace("<answer>\n", "<answer>\n-") if "Guess." in prompt_text(body) else reply

    server.respond, optimizer = obeys, small(holdout=20)
    best = optimizer.compile(student_with_demos(), trainset=WORKED[2:30], valset=WORKED[30:])
    held_out = set(optimizer.result.answers.query("phase == 'holdout'").question)
    verdicts = []
    for instruction in ("Count with care.", "Guess."):
        tuned = best.deepcopy()
        tuned.signature = tuned.signature.with_instructions(instruction)
        tested = optimizer.test(tuned)
        assert set(tested.answers.question) == held_out
        verdicts.append((tested.verdict, tested.data["holdout"]["look"], tested.data["recommendation"]["name"]))
    assert verdicts == [("better", 2, "tuned"), ("no_detectable_gain", 3, "as given")]
    assert b"named in advance" in report_files(Run(tested.folder), redraw=False)["report.html"]

    tuned.demos = [*tuned.demos, *WORKED[30:]]
    with pytest.raises(BadInput, match="demos show 20 of the held-out examples"):
        optimizer.test(tuned)


def test_a_test_needs_examples_that_no_optimizer_has_seen(server, small):
    optimizer = small(holdout=2, search=2)
    with pytest.raises(BadInput, match="Run that first"):
        optimizer.test(student_with_demos())
    best = optimizer.compile(student_with_demos(), trainset=WORKED)
    with pytest.raises(BadInput, match="Compile with a valset"):
        optimizer.test(best)


class Cheer(Strategy):
    def template(self, question, above):
        yield from ("We can do this.", "It will go well.")


def test_two_strategies_are_compared_at_equal_length(server, small):
    def likes_cheer(body):
        reply = respond(body)
        return reply if "We can do this." in prompt_text(body) else reply.replace("<answer>\n", "<answer>\n-")

    server.respond = likes_cheer
    optimizer = small(compare=[Cheer(), ReadAgain()], search=None)
    optimizer.compile(student_with_demos(), trainset=WORKED)
    assert server.answered == 24 and set(map(demo_steps, server.requests)) == {6}
    assert "Better: against +2 steps (rereading), +2 steps (Cheer) scored +100.0" in optimizer.result.summary
    with pytest.raises(BadInput, match="not of equal length"):
        small(compare=[Cheer(), "SelfVerify"], steps=[3], search=None).compile(student_with_demos(), trainset=WORKED)
    assert server.answered == 24
