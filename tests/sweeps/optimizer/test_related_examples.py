"""Which of a program's examples may be scored: none that is behind a demo, and no passage on both sides."""

import codecs

import dspy
import pytest

from sweeps.optimizer.compilation import Compilation
from sweeps.optimizer.in_turn import _apart
from sweeps.settings import Settings
from sweeps.space.program_template import ProgramTemplate
from tests.stepdial.tasks.test_related import passage, words
from tests.sweeps.optimizer.scripted import WORKING, examples, right


class Rewording(dspy.Module):
    def __init__(self):
        self.reword = dspy.Predict("question -> problem")
        self.solve = dspy.Predict("problem -> reasoning, answer")

    def forward(self, question, context=""):
        return self.solve(problem=self.reword(question=question).problem)


def splits_of(student, trainset, valset=None):
    return ProgramTemplate(student, trainset, valset, predictor=None, reasoning_field=None, seed=0).examples.splits


def scored(splits):
    return {row.text for row in (*splits.search_order, *splits.holdout_order)}


def on_passages():
    rows = enumerate(examples(144, reasoning="reasoning"))
    return [row.copy(context=passage(number % 12)).with_inputs("context", "question") for number, row in rows]


def passages_in(rows):
    return {row.text.partition("\n")[0] for row in rows}


LABELLED = [dspy.Example(question=words(n, 12), answer=["yes", "no"][n % 2]).with_inputs("question") for n in range(96)]


@pytest.mark.parametrize(
    ("data", "places", "reworded"),
    [
        (examples(96), [5, 40, 77, 90], lambda text: "Add " + ", ".join(filter(str.isdigit, text.split()))),
        (examples(96), [5, 40, 77, 90], lambda text: "Count the stock."),
        (LABELLED, [5, 40, 77, 90], lambda text: " and ".join(text.upper().split()[::-3])),
        (LABELLED, [0, 3, 4, 9], lambda text: codecs.encode(text, "rot13")),
    ],
    ids=["numbers", "answer", "some words", "order"],
)
def test_the_example_behind_a_reworded_demo_is_never_scored(server, data, places, reworded):
    student = Rewording()
    student.solve.demos = [
        dspy.Example(augmented=True, problem=reworded(data[at].question), reasoning=WORKING, answer=data[at].answer)
        for at in places
    ]
    left = scored(splits_of(student, data))
    assert left.isdisjoint(data[at].question for at in places) and len(left) >= 64


def test_no_example_of_a_real_bootstrap_is_asked(server, small):
    class Terse(dspy.Module):
        def __init__(self):
            self.solve = dspy.Predict("problem -> reasoning, answer")

        def forward(self, question):
            return self.solve(problem=f"It {question[7:].partition('.')[0]}: total?")

    data, optimizer = examples(), small(holdout=30)
    bootstrap = dspy.BootstrapFewShot(lambda example, got, trace: right(example, got), max_labeled_demos=0)
    student = bootstrap.compile(Terse(), trainset=data)
    optimizer.compile(student, trainset=data)
    behind = [row.question for row in data if any(row.question[7:22] in demo.problem for demo in student.solve.demos)]
    assert len(behind) >= 4 and not optimizer.result.answers.question.isin(behind).any()


def test_the_demos_of_every_predictor_take_their_groups_with_them(server):
    student, data = Rewording(), on_passages()
    student.reword.demos = [dspy.Example(augmented=True, question=data[3].question, problem="Count.")]
    student.solve.demos = [dspy.Example(augmented=True, problem="Count.", reasoning=WORKING, answer=data[4].answer)]
    student.candidate_programs = [{"program": Rewording()}]
    student.candidate_programs[0]["program"].reword.demos = data
    splits = splits_of(student, data)
    left = passages_in((*splits.search_order, *splits.holdout_order))
    assert left.isdisjoint(f"context: {passage(number)}" for number in (3, 4)) and len(left) >= 9


@pytest.mark.parametrize("valset", [False, True])
def test_a_passage_is_on_one_side(server, valset):
    data = on_passages()
    given = (data[:72], data[72:]) if valset else (data,)
    splits = splits_of(dspy.Predict("context, question -> reasoning, answer"), *given)
    search, holdout = map(passages_in, splits.take(144, 144))
    shown = {demo.question.partition("\n")[0] for demo in splits.demos}
    assert (len(shown), len(search), len(holdout), len(shown | search | holdout)) == (2, 3, 7, 12)


def test_the_test_of_several_predictors_has_passages_of_its_own(server):
    sweeping, testing = _apart(Compilation(Rewording(), on_passages(), None, None, None, right, Settings()))
    swept, tested = ({each.context for each in part} for part in (sweeping.trainset, testing.valset))
    assert (len(swept), len(tested), len(swept | tested)) == (8, 4, 12)
