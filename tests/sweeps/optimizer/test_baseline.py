"""The program as given is the baseline, and comes back unless something is shown to be better or cheaper."""

import dspy
import pytest

from programs import load
from tests.loopback import prompt_text
from tests.sweeps.optimizer.scripted import demo_steps, examples

WORKED = examples(reasoning="reasoning")


def always_right(example, prediction):
    return True


def with_demos(demos):
    student = dspy.ChainOfThought("question -> answer")
    student.predict.demos = demos
    return student


def request_of(program, server, optimizer):
    """What the program sends for a held-out question."""
    answers = optimizer.result.answers
    program(question=answers[answers.phase == "holdout"].question.iloc[0])
    return server.requests.pop()


@pytest.mark.parametrize("demos", [[], examples(3)], ids=["no demos", "labelled demos"])
def test_the_same_score_returns_the_program_as_given(server, small, demos):
    student, optimizer = with_demos(demos), small(always_right, holdout=4)
    best = optimizer.compile(student, trainset=WORKED)
    assert 6 in map(demo_steps, server.requests)
    assert optimizer.result.summary.startswith("Ship the program as given, with no change")
    assert best.dump_state() == student.dump_state()
    own = request_of(student, server, optimizer)
    assert own in server.requests
    for program in (best, load(optimizer.result.folder, into=with_demos([]))):
        assert request_of(program, server, optimizer) == own


def test_the_cheapest_of_notes_own_and_a_hint(server, small):
    dials = {"steps": [0], "styles": ["notes", "own"], "hints": [30]}
    student = with_demos(WORKED[:2])
    optimizer = small(always_right, goal="cheapest", tolerance=40, search=2, **dials)
    best = optimizer.compile(student, trainset=WORKED)
    assert {"as given", "0", "notes", "own", "no demos, 30-word hint"} <= set(optimizer.result.prompts.name)
    saving = optimizer.result.data["saving"]
    assert (saving["name"], saving["against"], saving["proven"]) == ("no demos, 30-word hint", "as given", True)
    sent = request_of(best, server, optimizer)
    assert sent in server.requests
    assert "at most 30 words" in prompt_text(sent) and not best.predict.demos


def test_efforts_replace_the_predictors_own(server, small):
    student = dspy.ChainOfThought("question -> answer", reasoning_effort="medium")
    optimizer = small(always_right, reasoning_effort=["low", "high"], steps=[0], search=2, holdout=2)
    best = optimizer.compile(student, trainset=WORKED)
    assert {body["reasoning_effort"] for body in server.requests} == {"low", "high"}
    assert set(optimizer.result.prompts.name) == {
        "as given",
        "as given thinking=high",
        "0 thinking=low",
        "0 thinking=high",
    }
    assert best.predict.config["reasoning_effort"] == "low"
