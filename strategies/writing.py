"""Having a model write: a plain prompt, a bounded retry, and demos written side by side."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from threading import Event
from typing import Any, ClassVar, TypeVar

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import Message

from stepdial.demos import Demo
from stepdial.errors import BadInput, ModelError
from stepdial.terminal import printable
from stepdial.text import latex
from stepdial.text.thinking import without_thinking
from strategies.reading.words import stopped

ATTEMPTS = 3
_THREADS = 8

# A guard's reason, and the text that it turned down.
Refusal = tuple[str, str]
Result = TypeVar("Result")


class NothingWritten(ModelError):
    """No demo changed: the guards turned down all that the writer offered, or a style fits none of them."""


@dataclass(frozen=True)
class Rejection:
    """Why a demo did not get a step, a merge or a style. `text` is what was turned down, if anything was written."""

    question: str
    strategy: str
    reason: str
    text: str | None = None


class LabelledLines(dspy.Adapter):
    """Labelled lines in, plain text out. Unlike DSPy's own adapters it never makes a second call."""

    labels: ClassVar[dict[str, str]] = {}
    closing = ""

    def format(self, signature: type[dspy.Signature], demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        (output,) = signature.output_fields

        def request(values: dict[str, Any]) -> Message:
            given = [name for name in signature.input_fields if values.get(name)]
            lines = [f"{self.labels.get(name, name.capitalize())}: {values[name]}" for name in given]
            return Message.user("\n".join((*lines, "", signature.instructions + self.closing)))

        shown = [turn for demo in demos for turn in (request(demo), Message.assistant(demo[output]))]
        return Prompt(messages=(*shown, request(inputs)))

    def parse(self, signature: type[dspy.Signature], completion: str) -> dict[str, Any]:
        (output,) = signature.output_fields
        text = without_thinking(completion).replace("**", "").strip()
        return {output: self.tidy(re.sub(r"\A(?:Sure|Here)[^\n]*:\s*\n", "", text).strip())}

    def tidy(self, text: str) -> str:
        return re.sub(r"(?m)^```\w*$", "", text).strip()


class OneSentence(LabelledLines):
    labels: ClassVar[dict[str, str]] = {"steps": "Steps so far"}
    closing = " Reply with one short sentence, in the language of the text above."

    def tidy(self, text: str) -> str:
        text = re.sub(r"\A(?:[-*•] |(?:(?:next |new )?step(?: \d+)?|sentence|merged): )", "", text, flags=re.I)
        text = re.sub(r'\A["“]([^"“”]*)["”]\Z', r"\1", text)
        return stopped(re.sub(r"[^\S\n]+", " ", text)) if text else ""


def writing_predictor(
    owner: str, signature: type[dspy.Signature], example: dspy.Example | None, inputs: Sequence[str]
) -> dspy.Predict:
    """The predictor of the strategy or style named `owner`, whose signature may take any of `inputs`."""
    outputs = list(signature.output_fields)
    if not set(signature.input_fields) <= set(inputs) or len(outputs) != 1:
        raise BadInput(f"{owner}.signature needs one output field, and inputs among {', '.join(inputs)}.")
    if example and outputs[0] not in example:
        raise BadInput(f'{owner}.example needs a value for the output field "{outputs[0]}".')
    if "note" not in signature.input_fields:
        signature = signature.append("note", dspy.InputField(), str)
    predictor = dspy.Predict(signature, temperature=0.0)
    predictor.demos = [dict(example)] if example else []
    return predictor


def write_checked(
    predictor: dspy.Predict,
    writer: dspy.LM,
    inputs: dict[str, str],
    fault: Callable[[str], str | None],
    hint: str = "",
    adapter: type[LabelledLines] = OneSentence,
) -> tuple[str | None, list[Refusal]]:
    """The first text without a fault, or None, and whatever was turned down on the way."""
    (output,) = predictor.signature.output_fields
    wanted = {name: value for name, value in inputs.items() if name in predictor.signature.input_fields}
    refused: list[Refusal] = []
    while len(refused) < ATTEMPTS:
        # Every rejection stays in the note, so no retry is the same request as an earlier one.
        complaints = [f'"{" ".join(text.split())[:200]}" was rejected: {reason}.' for reason, text in refused]
        try:
            with dspy.context(adapter=adapter(), trace=None):
                text = predictor(**wanted, note=" ".join((hint, *complaints)).strip(), lm=writer)[output]
        except dspy.AdapterParseError:
            text = ""
        if not any("\\" in value or latex.formulas(value) for value in inputs.values()):
            # Hosted models typeset their sums. The demo does not, and the guards read plain arithmetic.
            text = latex.without_latex(text)
        if (reason := fault(text)) is None:
            return text, refused
        refused.append((reason, text))
    return None, refused


def require_model(writer: object) -> None:
    if writer is not None and not isinstance(writer, dspy.BaseLM):
        raise BadInput(f"writer must be a dspy.LM, or None for the template writer, not {writer!r}.")


def run_each(demos: Sequence[Demo], turns: Callable[[Demo, Event], Result], writer: dspy.LM | None) -> list[Result]:
    """Run `turns` on every demo. It should return early once the event is set, which means another demo has failed."""
    given_up = Event()

    def guarded(demo: Demo) -> Result:
        try:
            return turns(demo, given_up)
        except BaseException:
            given_up.set()
            raise

    if writer is None:
        return [guarded(demo) for demo in demos]
    with ThreadPoolExecutor(_THREADS) as pool:
        try:
            futures = [pool.submit(copy_context().run, guarded, demo) for demo in demos]
            return [future.result() for future in futures]
        finally:
            given_up.set()


def rewrite_each(
    demos: Sequence[Demo], turns: Callable[[Demo, Event], tuple[Demo, list[Rejection]]], writer: dspy.LM | None
) -> dspy.Prediction:
    """Gives `demos` and `rejected`, or raises NothingWritten if a model wrote nothing that could be used."""
    results = run_each(demos, turns, writer)
    rewritten = tuple(demo for demo, _ in results)
    rejected = tuple(rejection for _, rejections in results for rejection in rejections)
    written = [rejection for rejection in rejected if rejection.text is not None]
    if writer is not None and written and rewritten == tuple(demos):
        last = written[-1]
        raise NothingWritten(
            f"{writer.model} wrote no usable step in {len(written)} attempts. The last was "
            f'"{printable((last.text or "")[:120])}", rejected because {last.reason.partition(";")[0]}. '
            "Use --writer template (writer=None in Python), or name a stronger model with --writer."
        )
    return dspy.Prediction(demos=rewritten, rejected=rejected)
