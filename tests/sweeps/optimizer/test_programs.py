"""StepSweep on the shapes of program that people write."""

import json
import runpy
from typing import Literal

import dspy
import pydantic
import pytest

import programs
from programs.rehearsal import dry_run
from programs.slots import fill
from stepdial import BadInput
from sweeps import Run
from sweeps.exports import asking
from sweeps.exports.folder import write_exports
from sweeps.runs.shipping import shipment
from tests.loopback import prompt_text
from tests.scripted import Scripted
from tests.sweeps.optimizer.scripted import demo_steps, examples, respond, served

WORKED = examples(reasoning="reasoning")


class Stock(pydantic.BaseModel):
    count: int


class Count(dspy.Signature):
    """Count the {story}."""

    policy: str = dspy.InputField()
    story: str = dspy.InputField()
    why: str = dspy.OutputField()
    stock: Stock = dspy.OutputField()
    unit: Literal["pens", "boxes"] = dspy.OutputField()


class Bound(dspy.Module):
    def __init__(self, adapter=None, **options):
        self.solve = dspy.Predict("question, hint -> reasoning, answer")
        self.adapter, self.options = adapter, options

    def forward(self, question):
        with dspy.context(adapter=self.adapter):
            return self.solve(question=question, hint=f"{len(question.split())} words", **self.options)


class Pipeline(dspy.Module):
    def __init__(self):
        self.clean = dspy.ChainOfThought("text -> tidy")
        self.solve = dspy.ChainOfThought("problem, note -> answer")

    def forward(self, question):
        return self.solve(problem=f"Problem: {question}", note=self.clean(text=question).tidy)


class Terse(dspy.ChatAdapter):
    def format(self, signature, demos, inputs):
        return super().format(signature, [{**demo, "reasoning": "Omitted."} for demo in demos], inputs)


class Shouting(dspy.ChatAdapter):
    def format(self, signature, demos, inputs):
        return super().format(signature, demos, {**inputs, "hint": inputs["hint"].upper()})


def held_out(optimizer, data):
    answers = optimizer.result.answers
    question = answers[answers.phase == "holdout"].question.iloc[0]
    return next(example for example in data if all(value in question for value in example.inputs().values()))


def sends_a_measured_request(server, program, example):
    measured = list(server.requests)
    program(**example.inputs())
    assert len(server.requests) > len(measured)
    assert demo_steps(server.requests[-1]) == 6
    return server.requests[-1] in measured


@pytest.mark.parametrize("adapter", [None, dspy.ChatAdapter(), dspy.JSONAdapter()], ids=["xml", "chat", "json"])
def test_own_names_several_inputs_and_typed_outputs(server, small, adapter, tmp_path):
    rows = examples(question="story", reasoning="why", policy="One long policy that every example shares.")
    data = [row.copy(stock=Stock(count=row.answer), unit="pens").with_inputs("policy", "story") for row in rows]
    student, optimizer = dspy.Predict(Count), small(lambda example, got: got.stock == example.stock)
    with dspy.context(adapter=adapter):
        best = optimizer.compile(student, trainset=data[:30], valset=data[30:], reasoning_field="why")
        assert (optimizer.result.verdict, optimizer.result.data["best"]["steps"]) == ("better", 2)
        example = held_out(optimizer, data[30:])
        assert sends_a_measured_request(server, best, example)
        measured = server.requests[-1]

        best.save(tmp_path / "best.json")
        reloaded = dspy.Predict(Count)
        reloaded.load(tmp_path / "best.json")
        for program in (reloaded, programs.load(optimizer.result.folder, into=dspy.Predict(Count))):
            program(**example.inputs())
            assert server.requests.pop() == measured
    assert (student.demos, student.lm, best.lm) == ([], None, None)

    shipped, inputs = shipment(Run(optimizer.result.folder)), dict(example.inputs())
    assert fill(shipped.request, inputs) == measured
    runpy.run_path(str(write_exports(shipped).files["python"]))["ask"](**inputs)
    asking.ask(shipped, inputs, None, None)
    assert server.requests[-2:] == [measured, measured]


@pytest.mark.parametrize("name", ["hosted_vllm/scripted", "openai/gpt-5-mini"])
def test_chain_of_thought_shows_its_reasoning_even_to_a_reasoning_model(server, small, name):
    student, optimizer = dspy.ChainOfThought("question -> answer"), small()
    before = student.dump_state()
    lm = dspy.LM(name, api_base=server.url, api_key="sk-hunter2", model_type="chat", cache=False)
    with dspy.context(lm=lm):
        best = optimizer.compile(student, trainset=WORKED)
        assert optimizer.result.verdict == "better"
        example = held_out(optimizer, WORKED)
        assert sends_a_measured_request(server, best, example)
        assert sends_a_measured_request(server, programs.load(optimizer.result.folder, into=student), example)
    assert student.dump_state() == before
    assert student.predict.signature.output_fields["reasoning"].annotation is dspy.Reasoning
    assert not any(b"hunter2" in path.read_bytes() for path in optimizer.result.folder.rglob("*") if path.is_file())


def test_an_adapter_and_config_bound_inside_forward(server, small):
    optimizer, data = small(), examples()
    best = optimizer.compile(Bound(dspy.ChatAdapter(), config={"temperature": 0.25}), trainset=data)
    example = held_out(optimizer, data)
    assert sends_a_measured_request(server, best, example)
    saved = json.loads((optimizer.result.folder / "prompt/messages.json").read_text())
    inputs = {"question": example.question, "hint": f"{len(example.question.split())} words"}
    assert fill(saved, inputs) == server.requests[-1]
    assert saved["temperature"] == 0.25


def test_an_adapter_that_reshapes_inputs_gets_no_inexact_export(server, small):
    optimizer = small()
    optimizer.compile(Bound(Shouting()), trainset=examples())
    exported = write_exports(shipment(optimizer.result))
    assert list(exported.files) == ["dspy", "auto-cot"]
    assert "reshapes" in exported.notes[0]


@pytest.mark.parametrize("bound", ["clean", "solve"])
def test_several_predictors_each_keep_their_lm(server, small, bound):
    student, optimizer, data = Pipeline(), small(), examples()
    with Scripted(respond) as other:
        getattr(student, bound).set_lm(own := served(other, "other"))
        best = optimizer.compile(student, trainset=data, predictor="solve")
        solving, cleaning = (other, server) if bound == "solve" else (server, other)
        assert all("`problem`" in prompt_text(body) for body in solving.requests)
        assert all("`text`" in prompt_text(body) for body in cleaning.requests)
        assert optimizer.result.data["spent"]["calls"] == server.answered + other.answered
        assert optimizer.result.verdict == "better"
        assert sends_a_measured_request(solving, best, held_out(optimizer, data))
    assert getattr(best, bound).predict.lm is own
    assert best.clean.dump_state() == student.clean.dump_state()


def test_the_plan_counts_the_calls_that_forward_makes(server):
    class Voting(Pipeline):
        def forward(self, question):
            return [self.solve(problem=question, note=str(turn)) for turn in range(3)][-1]

    student = Voting()
    # Optimizers leave the programs that they tried on the one that they return.
    student.candidate_programs = [{"program": Voting()} for _ in range(4)]
    assert dry_run(student, "solve").calls == 3
    assert not server.requests


def test_labelled_demos_get_drafted_reasoning_and_are_never_scored(server, small):
    student, optimizer, data = dspy.ChainOfThought("question -> answer"), small(), examples()
    student.predict.demos = [dict(data[0]), data[4], data[44]]
    best = optimizer.compile(student, trainset=data[1:30], valset=data[30:])
    shown = [demo.question for demo in best.predict.demos]
    assert shown == [data[place].question for place in (0, 4, 44)]
    assert all(demo.reasoning.count("\n") == 5 for demo in best.predict.demos)
    assert not optimizer.result.answers.question.isin(shown).any()
    assert optimizer.result.data["task"]["drafted"]


def test_our_own_program_is_a_student_too(server, small):
    server.respond = lambda body: "One.\nTwo.\nThe answer is 0."
    optimizer = small(lambda example, got: got.answer == "0")
    best = optimizer.compile(programs.FewShotCoT(), trainset=WORKED, valset=WORKED)
    assert optimizer.result.verdict == "no_detectable_gain"
    assert programs.load(optimizer.result.folder).demos == best.demos


@pytest.mark.parametrize("data", [WORKED, examples()], ids=["worked", "to draft"])
@pytest.mark.parametrize(
    ("student", "said"),
    [
        (dspy.Predict("question -> answer"), "would never reach the model"),
        (dspy.Predict("question -> answer, reasoning"), "would never reach the model"),
        (Bound(Terse()), "never reach the model: the adapter drops it"),
        (Bound(demos=[]), "never reach the model: forward passes demos="),
        (Bound(lm=dspy.LM("hosted_vllm/x", api_base="http://127.0.0.1:9/v1")), "set_lm"),
    ],
)
def test_refusals_come_before_any_call(server, small, student, said, data, tmp_path):
    with pytest.raises(BadInput, match=said):
        small(writer=None).compile(student, trainset=data)
    assert not server.requests
    assert not (tmp_path / "runs").exists()
