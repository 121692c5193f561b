"""Reading and replacing the reasoning in the demos of any DSPy program, whatever it calls its fields."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import dspy

from stepdial.demos import Demo, Step
from stepdial.errors import BadInput

Program = TypeVar("Program", bound=dspy.Module)

# Adapters render only a signature's fields, so these keys travel with a demo and never reach a model.
ORIGINS = "step_origins"
# Only a demo in a model's own words has this one.
ENDS_AS_WRITTEN = "ends_as_written"
REASONING_NAMES = (
    "reasoning",
    "rationale",
    "explanation",
    "thought",
    "thoughts",
    "thinking",
    "steps",
    "working",
    "work",
    "analysis",
    "solution",
)


@dataclass(frozen=True)
class DemoFields:
    """Which fields of a predictor hold the question, the reasoning and the answer."""

    inputs: tuple[str, ...]
    reasoning: str
    answers: tuple[str, ...]

    @classmethod
    def find(cls, predictor: dspy.Predict, reasoning: str | None = None) -> DemoFields | None:
        outputs = predictor.signature.output_fields
        texts = [name for name, field in outputs.items() if field.annotation in (str, dspy.Reasoning)]
        # Reasoning that comes after every answer cannot have helped to reach it.
        before_an_answer = [name for name in texts if name != list(outputs)[-1]]
        if reasoning is None:
            named = [name for name in before_an_answer if name.lower() in REASONING_NAMES]
            typed = [name for name in before_an_answer if outputs[name].annotation is dspy.Reasoning]
            reasoning = next(iter(typed + named), None)
        if reasoning is None or reasoning not in before_an_answer:
            return None
        answers = tuple(name for name in outputs if name != reasoning)
        return cls(tuple(predictor.signature.input_fields), reasoning, answers)

    def has_reasoning(self, example: Mapping[str, Any]) -> bool:
        return bool(str(example.get(self.reasoning) or "").strip() and self.read(example).steps)

    def read(self, example: Mapping[str, Any]) -> Demo:
        question, answer = joined(example, self.inputs), joined(example, self.answers)
        reasoning = str(example.get(self.reasoning) or "")
        lines, origins = reasoning.split("\n"), example.get(ORIGINS)
        if ENDS_AS_WRITTEN in example:
            demo = Demo.word_for_word(question, reasoning, answer)
            if origins and len(origins) == len(demo.steps):
                steps = (replace(step, origin=origin) for step, origin in zip(demo.steps, origins, strict=True))
                return replace(demo, steps=tuple(steps))
            return demo
        if origins and len(origins) == len(lines):
            return Demo(question, tuple(map(Step, lines, origins)), answer)
        return Demo.from_text(question, reasoning, answer)

    def write(self, example: Mapping[str, Any], demo: Demo) -> dspy.Example:
        fields = {**dict(example.items()), self.reasoning: demo.text, ORIGINS: [s.origin for s in demo.steps]}
        if demo.reply:
            fields[ENDS_AS_WRITTEN] = demo.ends_as_written
        return dspy.Example(**fields).with_inputs(*self.inputs)


def joined(example: Mapping[str, Any], names: Sequence[str]) -> str:
    values = {name: str(example[name]) for name in names if example.get(name) is not None}
    if len(values) == 1:
        return next(iter(values.values()))
    return "\n".join(f"{name}: {value}" for name, value in values.items())


def find_predictor(
    program: dspy.Module, name: str | None = None, reasoning: str | None = None
) -> tuple[dspy.Predict, DemoFields]:
    """The one predictor whose demos are to change."""
    found = predictors_that_reason(program, name, reasoning)
    if len(found) > 1:
        raise BadInput(f"The program has several predictors that reason. Choose with predictor=: {', '.join(found)}.")
    return next(iter(found.values()))


def predictors_that_reason(
    program: dspy.Module, name: str | None = None, reasoning: str | None = None
) -> dict[str, tuple[dspy.Predict, DemoFields]]:
    """The predictors that have a reasoning field, by name, or BadInput. "solve" also finds "solve.predict"."""
    predictors = dict(program.named_predictors())
    if name is not None:
        named = {path: each for path, each in predictors.items() if path == name or path.startswith(f"{name}.")}
        if not named:
            raise BadInput(f"The program has no predictor named {name!r}. It has: {', '.join(predictors) or 'none'}.")
        predictors = named
    found = {path: (each, fields) for path, each in predictors.items() if (fields := DemoFields.find(each, reasoning))}
    if not found:
        wanted = repr(reasoning) if reasoning else '"reasoning"'
        raise BadInput(
            f"Reasoning in the demos would never reach the model: no predictor ({', '.join(predictors) or 'none'}) "
            f"has a text output field {wanted} before its answer. Use dspy.ChainOfThought, or a signature such as "
            '"question -> reasoning, answer".'
        )
    return found


def make_reasoning_plain(predictor: dspy.Predict, name: str) -> bool:
    """Turn a `dspy.Reasoning` field into a string, and say whether there was one.

    DSPy drops such a field on a reasoning model, demos and all, and ChainOfThought's asks for "a short plan".
    """
    field = predictor.signature.output_fields[name]
    if field.annotation is not dspy.Reasoning:
        return False
    described = {"desc": f"${{{name}}}"} if "__dspy_reasoning_fallback" in field.json_schema_extra else {}
    predictor.signature = predictor.signature.with_updated_fields(name, type_=str, **described)
    return True


def rewrite_demos(
    program: Program, change: Callable[[tuple[Demo, ...]], Sequence[Demo]], predictor: str | None = None
) -> Program:
    """A copy of the program whose demos have gone through `change`. Demos with no reasoning stay as they are."""
    copy = program.deepcopy()
    target, fields = find_predictor(copy, predictor)
    places = [place for place, example in enumerate(target.demos) if fields.has_reasoning(example)]
    if not places:
        raise BadInput(
            f"The program has no demos with a {fields.reasoning!r} field to rewrite. Give it some, run "
            "dspy.BootstrapFewShot first, or use sweeps.StepSweep, which drafts them."
        )
    make_reasoning_plain(target, fields.reasoning)
    demos = list(target.demos)
    for place, demo in zip(places, change(tuple(fields.read(demos[place]) for place in places)), strict=True):
        demos[place] = fields.write(demos[place], demo)
    target.demos = demos
    return copy
