"""Having a model write: a plain prompt, a bounded retry, and the base classes of the modules that use a writer."""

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

from stepdial.demos import BASE, MERGED, Demo
from stepdial.errors import BadInput, ModelError, setting
from stepdial.terminal import printable
from stepdial.text import latex
from stepdial.text.thinking import without_thinking
from strategies.binding import Program, rewrite_demos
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
    """An adapter that sends labelled lines and reads plain text. Unlike DSPy's own, it never makes a second call."""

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


def model_of(writer: object) -> dspy.LM | None:
    """The model that a `writer` argument names, or None for the template writer."""
    if writer is None or writer == "template":
        return None
    if not isinstance(writer, dspy.BaseLM):
        raise BadInput(f'writer must be a dspy.LM, or "template" or None for the template writer, not {writer!r}.')
    return writer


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


class WritingMethod(dspy.Module):
    """The base of `Strategy` and `Style`: a name, and the predictor through which a model writes for it."""

    name: str
    signature: ClassVar[type[dspy.Signature] | None] = None
    example: ClassVar[dspy.Example | None] = None
    _inputs: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.name = cls.__dict__.get("name", cls.__name__)

    def __init__(self) -> None:
        super().__init__()
        if self.name in (BASE, MERGED):
            raise BadInput(f'"{self.name}" marks steps that no strategy or style wrote. Give yours another name.')
        if self.signature is None:
            return
        signature = dspy.ensure_signature(self.signature)
        outputs = list(signature.output_fields)
        if not set(signature.input_fields) <= set(self._inputs) or len(outputs) != 1:
            raise BadInput(f"{self.name}.signature needs one output field, and inputs among {', '.join(self._inputs)}.")
        if self.example and outputs[0] not in self.example:
            raise BadInput(f'{self.name}.example needs a value for the output field "{outputs[0]}".')
        if "note" not in signature.input_fields:
            signature = signature.append("note", dspy.InputField(), str)
        self.write = dspy.Predict(signature, temperature=0.0)
        self.write.demos = [dict(self.example)] if self.example else []


class Resizer(dspy.Module):
    """The base of `Expand` and `Compress`, which change the length of each demo by `steps`."""

    def __init__(self, steps: int, writer: dspy.LM | str | None) -> None:
        super().__init__()
        self.steps, self.writer = steps, model_of(writer)

    def forward(self, demos: Sequence[Demo]) -> dspy.Prediction:
        """Gives `demos`, rewritten, and `rejected`: each sentence turned down, and why any demo fell short."""
        results = run_each(demos, self._resize, self.writer)
        rewritten = tuple(demo for demo, _ in results)
        rejected = tuple(rejection for _, rejections in results for rejection in rejections)
        written = [rejection for rejection in rejected if rejection.text is not None]
        if self.writer is not None and written and rewritten == tuple(demos):
            last = written[-1]
            raise NothingWritten(
                f"{self.writer.model} wrote no usable step in {len(written)} attempts. The last was "
                f'"{printable((last.text or "")[:120])}", rejected because {last.reason.partition(";")[0]}. '
                f"Use {setting('writer', 'template')}, or name a stronger model with {setting('writer')}."
            )
        return dspy.Prediction(demos=rewritten, rejected=rejected)

    def rewrite(self, program: Program, *, predictor: str | None = None) -> Program:
        """A copy of the program with its demos rewritten. Name the `predictor` if it has several."""
        return rewrite_demos(program, lambda demos: self(demos=demos).demos, predictor=predictor)

    def _resize(self, demo: Demo, given_up: Event) -> tuple[Demo, list[Rejection]]:
        raise NotImplementedError
