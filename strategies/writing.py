"""Having a model write one sentence: a plain prompt, a bounded retry, and demos written side by side."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from threading import Event
from typing import Any

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import Message

from stepdial.demos import Demo
from stepdial.errors import BadInput, ModelError
from stepdial.terminal import printable
from strategies.reading.words import stopped

ATTEMPTS = 3
_THREADS = 8
_LABELS = {"steps": "Steps so far"}

# A guard's reason, and the text that it turned down.
Refusal = tuple[str, str]


class NothingWritten(ModelError):
    """The guards turned down every step or merge that the writer offered."""


@dataclass(frozen=True)
class Rejection:
    """Why a demo did not get a step or a merge. `text` is what was turned down, or None if nothing was written."""

    question: str
    strategy: str
    reason: str
    text: str | None = None


class OneSentence(dspy.Adapter):
    """Labelled lines in, one sentence out. Unlike DSPy's own adapters it never makes a second call."""

    def format(self, signature: type[dspy.Signature], demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        (output,) = signature.output_fields

        def request(values: dict[str, Any]) -> Message:
            given = [name for name in signature.input_fields if values.get(name)]
            lines = [f"{_LABELS.get(name, name.capitalize())}: {values[name]}" for name in given]
            task = f"{signature.instructions} Reply with one short sentence, in the language of the text above."
            return Message.user("\n".join((*lines, "", task)))

        shown = [turn for demo in demos for turn in (request(demo), Message.assistant(demo[output]))]
        return Prompt(messages=(*shown, request(inputs)))

    def parse(self, signature: type[dspy.Signature], completion: str) -> dict[str, Any]:
        (output,) = signature.output_fields
        text = completion.rpartition("</think>")[2].replace("**", "").strip()
        text = re.sub(r"\A(?:Sure|Here)[^\n]*:\s*\n", "", text).strip()
        text = re.sub(r"\A(?:[-*•] |(?:(?:next |new )?step(?: \d+)?|sentence|merged): )", "", text, flags=re.I)
        text = re.sub(r'\A["“]([^"“”]*)["”]\Z', r"\1", text)
        return {output: stopped(re.sub(r"[^\S\n]+", " ", text)) if text else ""}


def write_checked(
    predictor: dspy.Predict, writer: dspy.LM, inputs: dict[str, str], fault: Callable[[str], str | None], hint: str = ""
) -> tuple[str | None, list[Refusal]]:
    """The first sentence without a fault, or None, and whatever was turned down on the way."""
    (output,) = predictor.signature.output_fields
    wanted = {name: value for name, value in inputs.items() if name in predictor.signature.input_fields}
    refused: list[Refusal] = []
    while len(refused) < ATTEMPTS:
        # Every rejection stays in the note, so no retry is the same request as an earlier one.
        complaints = [f'"{" ".join(text.split())[:200]}" was rejected: {reason}.' for reason, text in refused]
        try:
            with dspy.context(adapter=OneSentence(), trace=None):
                text = predictor(**wanted, note=" ".join((hint, *complaints)).strip(), lm=writer)[output]
        except dspy.AdapterParseError:
            text = ""
        if not any("\\" in value for value in inputs.values()):
            text = without_latex(text)
        if (reason := fault(text)) is None:
            return text, refused
        refused.append((reason, text))
    return None, refused


def without_latex(text: str) -> str:
    """Hosted models typeset their sums. The demos around the step do not, and the guards read plain arithmetic."""
    text = re.sub(r"\\[(\[] ?| ?\\[)\]]|\\(?:left|right)\b", "", text)
    text = re.sub(r"(?<![\\\d])\$(?=\S)([^$]*[\w})])\$(?!\.?\d)", r"\1", text)
    text = re.sub(r"\\(?:text|mathrm|boxed)\{([^{}]*)\}", r"\1", text)
    text = re.sub(
        r"\\d?frac\{([^{}]*)\}\{([^{}]*)\}", lambda parts: " / ".join(map(_grouped, parts.groups())).join("()"), text
    )
    text = re.sub(r" ?\\(times|cdot|div)(?![a-z]) ?", lambda sign: " / " if sign[1] == "div" else " * ", text)
    return re.sub(r" {2,}", " ", re.sub(r"\\([$%])", r"\1", text))


def _grouped(term: str) -> str:
    return term if re.fullmatch(r"[\w.,]+", term) else f"({term})"


def require_model(writer: object) -> None:
    if writer is not None and not isinstance(writer, dspy.BaseLM):
        raise BadInput(f"writer must be a dspy.LM, or None for the template writer, not {writer!r}.")


def rewrite_each(
    demos: Sequence[Demo], turns: Callable[[Demo, Event], tuple[Demo, list[Rejection]]], writer: dspy.LM | None
) -> dspy.Prediction:
    """Run `turns` on every demo. It should return early once the event is set, which means another demo has failed."""
    given_up = Event()

    def guarded(demo: Demo) -> tuple[Demo, list[Rejection]]:
        try:
            return turns(demo, given_up)
        except BaseException:
            given_up.set()
            raise

    if writer is None:
        results = [guarded(demo) for demo in demos]
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            try:
                futures = [pool.submit(copy_context().run, guarded, demo) for demo in demos]
                results = [future.result() for future in futures]
            finally:
                given_up.set()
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
