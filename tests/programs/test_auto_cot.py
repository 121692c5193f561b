import subprocess
import sys

import dspy
import numpy as np
import pytest

from programs import AutoCoT
from programs.auto_cot import MOST_TRIES_A_CLUSTER, choose_demos, demo_or_fault
from stepdial import BadInput, embeddings
from stepdial.errors import ModelError
from tests.loopback import prompt_text
from tests.planted import ROOT
from tests.scripted import Scripted

TOPICS = ("pens", "cats", "cups")
# Each topic's centre is its question 0. Of two questions equally far from it, the negative one sorts first.
QUESTIONS = [f"{topic} {offset}" for topic in TOPICS for offset in range(-7, 8)]
GOOD = ("There are 2 + 3 = 5.", "5")
LONG = ("One more.\n" * 5 + "So 5.", "5")


@pytest.fixture
def planted_embeddings(monkeypatch):
    def embed(texts):
        return np.array([[100.0 * TOPICS.index(text.split()[0]), int(text.split()[1])] for text in texts])

    monkeypatch.setattr(embeddings, "embed", embed)


def choose(reply, questions=QUESTIONS, count=3, seed=0):
    rounds = []

    def reason(asked):
        rounds.append(list(asked))
        return [reply(question) for question in asked]

    return [demo.question for demo in choose_demos(questions, "number", count, seed, reason)], rounds


@pytest.mark.usefixtures("planted_embeddings")
class TestChoosing:
    def test_only_clusters_without_a_demo_are_asked_again(self):
        replies = {"cats 0": LONG, "cats -1": None, "pens 0": (GOOD[0], "")}
        chosen, rounds = choose(lambda question: replies.get(question, GOOD))
        assert chosen == ["cats 1", "cups 0", "pens -1"]
        assert rounds == [["cats 0", "cups 0", "pens 0"], ["cats -1", "pens -1"], ["cats 1"]]
        assert choose(lambda question: replies.get(question, GOOD), QUESTIONS[::-1] * 2, seed=5) == (chosen, rounds)

    @pytest.mark.parametrize(("words", "asked"), [(60, "cats 0"), (61, "cats -1")])
    def test_a_long_question_costs_no_call(self, words, asked):
        questions = [each + " word" * (words - 2) * (each == "cats 0") for each in QUESTIONS]
        _, rounds = choose(lambda question: GOOD, questions)
        assert len(rounds) == 1
        assert rounds[0][0].startswith(asked)

    def test_a_cluster_that_never_passes_is_given_up(self):
        chosen, rounds = choose(lambda question: LONG if "cups" in question else GOOD)
        assert chosen == ["cats 0", "pens 0"]
        assert len(rounds) == MOST_TRIES_A_CLUSTER

    def test_too_few_demos_is_an_error_that_counts_the_causes(self):
        with pytest.raises(ModelError, match="1 of 21 did: 19 had more than 5 steps, 1 were empty"):
            choose(lambda question: {"cats 0": GOOD, "cups 0": None}.get(question, LONG))

    @pytest.mark.parametrize(
        ("given", "message"),
        [
            ({"questions": "pens 0"}, "list of questions"),
            ({"questions": [dspy.Example(question="pens 0")]}, "each a string"),
            ({"questions": ["pens 0", "pens 0", " ", "cats 0"]}, "3 demos from 2 different"),
            ({"questions": [each + " word" * 60 for each in QUESTIONS]}, "at most 60 words"),
            ({"count": 0}, "count is a whole number"),
            ({"seed": -1}, "seed is a whole number"),
        ],
    )
    def test_bad_input_costs_no_call(self, given, message):
        with pytest.raises(BadInput, match=message):
            choose(lambda question: pytest.fail("asked"), **given)

    def test_the_demos_hold_the_models_own_reasoning_and_answer(self):
        def respond(body):
            text = prompt_text(body)
            return "6" if "Therefore" in text else LONG[0] if "cups" in text else "1. Add **them**.\n2. 2 + 3 = 6."

        with Scripted(respond) as server:
            lm = dspy.LM("hosted_vllm/planted", api_base=server.url, cache=False)
            with dspy.context(lm=lm), pytest.warns(UserWarning, match="2 of 3 demos"):
                program = AutoCoT.from_questions(["pens 0", "cats 0", "cups 0"], count=3, max_tokens=99)
        assert [(demo.question, demo.reasoning, demo.answer) for demo in program.demos] == [
            (question, "Add them.\n2 + 3 = 6.", "6") for question in ("cats 0", "pens 0")
        ]
        assert sorted(body["max_tokens"] for body in server.requests) == [64] * 2 + [99] * 3
        assert program.predict.config == {"max_tokens": 99}


def test_auto_cot_needs_a_model_and_never_takes_a_tasks_demos():
    with dspy.context(lm=None), pytest.raises(BadInput, match="configure"):
        AutoCoT.from_questions(QUESTIONS)
    with pytest.raises(BadInput, match="from_questions"):
        AutoCoT.for_task("multiarith")


@pytest.mark.parametrize(
    ("rationale", "expected"),
    [
        ("Go on.\n\n" * 4 + "So 5.\nThe answer is 5.", ["Go on."] * 4 + ["So 5."]),
        ("Go on.\n\n" * 5 + "So 5.", "had more than 5 steps"),
        ("Go on. " * 5 + "So 5.", ["Go on."] * 5 + ["So 5."]),
        ("Step 1: Add.\nIt is 5.\n\n" * 5, ["Add: It is 5."] * 5),
        ("### Add\n\\[\n2 \\times 2.5 = 5\n\\]\n---\n**Final Answer**\n\\boxed{5}", ["Add: 2 × 2.5 = 5"]),
        ("<think>Go on.</think>It is 2 + 3 = 5.\n#### 5", ["It is 2 + 3 = 5."]),
        ("It costs **$5.00.**", ["It costs $5.00."]),
        ("The answer is 5.", "had no reasoning"),
        ("It is 5 and then", "stopped inside a sentence"),
        ("It is 15.", "did not end on their answer"),
        ("It is 5. That is all that there is to say of the matter.", "did not end on their answer"),
    ],
)
def test_the_limits_on_a_rationale(rationale, expected):
    found = demo_or_fault("How many?", rationale, "5", "number")
    assert (found if isinstance(found, str) else [step.text for step in found.steps]) == expected


def test_letters_may_take_seven_steps():
    assert len(demo_or_fault("Join them.", "Go on.\n" * 7, "ab", "letters").steps) == 7
    assert demo_or_fault("Join them.", "Go on.\n" * 8, "ab", "letters") == "had more than 7 steps"


def test_clusters_cover_the_rows_and_follow_the_seed():
    points = np.random.default_rng(0).normal(size=(60, 5))
    found = embeddings.clusters(points, 6, seed=1)
    assert len(found) == 6
    assert sorted(row for rows in found for row in rows) == list(range(60))
    assert found == embeddings.clusters(points, 6, seed=1) != embeddings.clusters(points, 6, seed=2)
    assert embeddings.clusters(np.array([[0, 1], [1, 0], [0, 1]]), 3, seed=0) == [[0, 2], [1]]


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setattr(embeddings, "find_spec", lambda package: None)
    with pytest.raises(ModelError, match=r"\[local\]"):
        embeddings.require()


def test_a_failed_download_is_one_message(monkeypatch):
    hub = pytest.importorskip("huggingface_hub")

    def fail(*_, **__):
        raise OSError("No route.\nA long story.")

    monkeypatch.setattr(embeddings, "find_spec", lambda package: True)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(hub, "hf_hub_download", fail)
    with pytest.raises(ModelError, match=r"Cannot download .*: No route\. Check"):
        embeddings.require()


def test_importing_programs_loads_nothing_heavy():
    code = "import programs, sys; sys.exit(bool({'torch', 'scipy', 'transformers'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
