"""StepSweep's metrics, budgets and result, and its place among DSPy's other optimizers."""

import dspy
import optuna
import pytest

from programs import load
from stepdial import BadInput, ModelError
from sweeps import Run, StepSweep
from sweeps.evaluate.metric import CheckedMetric
from tests.loopback import prompt_text
from tests.scripted import Scripted
from tests.sweeps.optimizer.scripted import demo_steps, examples, right, served

WORKED = examples(reasoning="reasoning")


def student():
    return dspy.ChainOfThought("question -> answer")


def three(example, prediction, trace):
    return right(example, prediction)


def five(gold, pred, trace, pred_name, pred_trace):
    return dspy.Prediction(score=float(right(gold, pred)), feedback="Add all three counts.")


class Judge(dspy.Module):
    def forward(self, example, pred, trace=None):
        return 0.75 if trace is None else True


@pytest.mark.parametrize(
    ("metric", "scored", "drafted"),
    [
        (right, 1, 1),
        (three, 1, 1),
        (five, 1, 1),
        (Judge(), 0.75, 1),
        (lambda *arguments: len(arguments) == 2, 1, 1),
        (lambda example, prediction, weight=0.5: {"score": weight}, 0.5, 0.5),
    ],
)
def test_metrics_of_every_shape(metric, scored, drafted):
    example, prediction = WORKED[0], dspy.Prediction(answer=WORKED[0].answer)
    assert (CheckedMetric(metric)(example, prediction), CheckedMetric(metric)(example, prediction, [])) == (
        scored,
        drafted,
    )


@pytest.mark.parametrize("returned", [None, 85, -1, float("nan"), "good", dspy.Prediction(feedback="good")])
def test_a_score_must_be_from_0_to_1(returned):
    with pytest.raises(BadInput, match="from 0 to 1"):
        CheckedMetric(lambda example, prediction: returned)(WORKED[0], None)


def test_a_metric_that_raises_is_no_wrong_answer_and_loses_no_reply(server, small):
    with pytest.raises(AttributeError) as raised:
        small(lambda example, prediction: prediction.anwser).compile(student(), trainset=WORKED)
    assert "The metric raised this" in raised.value.__notes__[0]
    optimizer = small(three)
    optimizer.compile(student(), trainset=WORKED)
    assert optimizer.result.verdict == "better"
    assert len({prompt_text(body) for body in server.requests}) == len(server.requests)


@pytest.mark.parametrize(
    ("options", "data", "said"),
    [
        ({"metric": lambda prediction: 1}, WORKED, "metric must take"),
        ({"steps": 3}, WORKED, "list of lengths"),
        ({"styles": "notes"}, WORKED, "styles is a list"),
        ({"sampler": "tpe"}, WORKED, "an Optuna sampler"),
        ({"sampler": optuna.samplers.RandomSampler}, WORKED, "an Optuna sampler"),
        ({"thinking": ["low"], "reasoning_effort": ["high"]}, WORKED, "`thinking` .* `reasoning_effort`"),
        ({"max_calls": -1}, WORKED, "`max_calls` must be"),
        ({"max_cost": 1}, WORKED, "`max_cost` cannot be kept"),
        ({"holdout": 500}, WORKED, "`holdout`"),
        ({}, [], "trainset is empty"),
        ({}, WORKED[:12], "at least 15"),
        ({}, [dspy.Example(question="?")], "with_inputs"),
        ({}, [{"question": "?"}], "with_inputs"),
    ],
)
def test_bad_input_is_named_in_pythons_words(server, small, options, data, said):
    with pytest.raises(BadInput, match=said):
        small(**options).compile(student(), trainset=data)
    assert not server.requests


def test_no_lm(small):
    with dspy.context(lm=None), pytest.raises(BadInput, match="No LM is configured"):
        small().compile(student(), trainset=WORKED)


def test_the_whole_sweep_and_its_frames(server):
    optimizer = StepSweep(right, steps=range(-1, 4), writer="template", search=8, mixes=2, concurrency=2)
    optimizer.compile(student(), trainset=WORKED[:30], valset=WORKED[30:])
    result = optimizer.result
    assert result.curve.set_index("steps").accuracy.to_dict() == {-1: 0, 0: 0, 1: 0, 2: 1, 3: 0}
    assert "zero-shot CoT" in set(result.prompts.name)
    held_out = set(result.answers[result.answers.phase == "holdout"].question)
    assert held_out == {example.question for example in WORKED[30:]}
    assert not held_out & set(result.answers[result.answers.phase == "search"].question)
    on_disk = Run(result.folder)
    for frame in ("curve", "prompts", "answers"):
        assert getattr(result, frame).equals(getattr(on_disk, frame))


def test_a_model_writes_the_steps_under_the_same_budget(server, small):
    with Scripted(lambda body: "The question asks how many pens the shop has in all.") as writing:
        optimizer = small(writer=served(writing, "writer"), strategies=["ReadAgain"], steps=[0, 1])
        optimizer.compile(student(), trainset=WORKED)
    assert writing.answered and 5 in map(demo_steps, server.requests)
    assert optimizer.result.data["spent"]["calls"] == server.answered + writing.answered


def test_a_writer_that_writes_nothing_usable_is_named_with_the_fix(server, small):
    with Scripted(lambda body: "7 + 7 = 15.") as writing, pytest.raises(ModelError, match='Use writer="template"'):
        small(writer=served(writing, "writer")).compile(student(), trainset=WORKED[:2] + examples()[2:])


@pytest.mark.parametrize("cap", [{"max_calls": 24}, {"max_cost": 0.03, "price": (1, 1)}])
def test_budgets_hold(server, small, cap):
    optimizer = small(search=None, holdout=None, **cap)
    with dspy.context(lm=served(server, max_tokens=200)):
        optimizer.compile(student(), trainset=examples(200, reasoning="reasoning"))
    spent = optimizer.result.data["spent"]
    assert 0 < server.answered == spent["calls"]
    assert spent["calls"] <= 24 if "max_calls" in cap else spent["cost"] <= 0.03
    assert optimizer.result.verdict != "incomplete"


def test_settings_that_the_sweep_added_stay_on_the_program(server, small):
    optimizer = small(price=(1, 1), repeats=2, holdout=2)
    best = optimizer.compile(student(), trainset=WORKED)
    assert load(optimizer.result.folder, into=student()).predict.config == best.predict.config
    assert best.predict.config == {"temperature": 0.7, "max_tokens": 4096}
    assert {(body["temperature"], body["max_tokens"]) for body in server.requests} == {(0.7, 4096)}


def test_a_rerun_is_free_and_one_with_no_verdict_shows_none(server, small):
    first, again, starved = small(), small(), small(steps=[0, 1], max_calls=1)
    first.compile(student(), trainset=WORKED)
    bought = server.answered
    again.compile(student(), trainset=WORKED)
    assert (again.result.verdict, server.answered) == ("better", bought)
    unchanged = starved.compile(student(), trainset=WORKED)
    assert starved.result.folder == first.result.folder
    assert (starved.result.verdict, Run(first.result.folder).verdict) == ("incomplete", "better")
    assert starved.result.answers.empty and not unchanged.predict.demos
    with pytest.raises(BadInput):
        first.compile(student(), trainset=[])
    assert first.result is None


def test_after_bootstrap_and_before_mipro_and_gepa(server, small):
    data, optimizer = examples(), small(five)
    bootstrap = dspy.BootstrapFewShot(metric=lambda *_: True, max_bootstrapped_demos=2, max_labeled_demos=3)
    bootstrapped = bootstrap.compile(student(), trainset=data[:30])
    best = optimizer.compile(bootstrapped, trainset=data[:30], valset=data[30:])
    shown = [demo.question for demo in best.predict.demos]
    assert shown == [demo.question for demo in bootstrapped.predict.demos]
    assert optimizer.result.verdict == "better"
    assert not optimizer.result.answers.question.isin(shown).any()

    server.requests.clear()
    mipro = dspy.MIPROv2(three, auto=None, num_candidates=2, max_bootstrapped_demos=0, max_labeled_demos=0)
    off = dict.fromkeys(("minibatch", "program_aware_proposer", "data_aware_proposer"), False)
    after_mipro = mipro.compile(best, trainset=data[:4], valset=data[4:6], num_trials=2, **off)
    assert any("Count with care." in prompt_text(body) and demo_steps(body) == 6 for body in server.requests)

    def likes_care(gold, pred, trace=None, pred_name=None, pred_trace=None):
        return dspy.Prediction(score=float("Count with care." in prompt_text(server.requests[-1])), feedback="Care.")

    with Scripted(lambda body: '{"new_instruction": "Count with care."}') as reflecting:
        gepa = dspy.GEPA(likes_care, max_metric_calls=12, reflection_lm=served(reflecting), num_threads=1)
        after_gepa = gepa.compile(best, trainset=data[:3], valset=data[3:5])
    assert after_gepa.predict.signature.instructions == "Count with care."
    for program in (after_mipro, after_gepa):
        assert program.predict.demos == best.predict.demos
        assert program(question=data[40].question).answer == data[40].answer


def test_the_sampler_that_is_given_proposes_the_prompts(server, small):
    asked = []

    class Watched(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            asked.append(name)
            return super().sample_independent(study, trial, name, distribution)

    small(sampler=Watched(seed=0), mixes=2).compile(student(), trainset=WORKED)
    assert "steps" in asked
