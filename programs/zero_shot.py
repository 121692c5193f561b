"""The zero-shot methods of Kojima et al. (2022), and the variant of Jin et al. (2024) that asks for more steps."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import Message, Response

from programs.adapter import CLOSING, Layout, PlainAdapter
from programs.plain import PlainProgram
from signatures.answering import Answer, StateAnswer
from stepdial.answers import Kind, Reader, extract
from stepdial.answers.scope import answering_part
from stepdial.models.dialect import reasons
from stepdial.text.thinking import split_thinking

NO_REASONING = "Give only the answer, with no reasoning."
ANSWER_TOKENS = 64
# A limit this high is set only for a model that thinks in private first, and that thinking counts against it.
THINKING_TOKENS = 16000
_LIMITS = ("max_tokens", "max_completion_tokens")

_FORMATS = {"number": " (arabic numerals)", "yes_no": " (Yes or No)"}
# A chat model may say the trigger again, and the "A" in "among A through E" is no answer.
_ECHO = re.compile(r"\A(?:therefore,? )?(?:among \w through \w,? )?the answer (?:\([a-z ]+\) )?is\b", re.IGNORECASE)


class ZeroShot(PlainProgram):
    """Asks for the answer at once, in one call. It takes the options of `FewShotCoT`, and its `reasoning` is empty."""

    def adapter(self, question: str = "") -> PlainAdapter:
        choices = self._choices(question)
        words = _trigger(self.kind, choices)
        return _Answering(self.kind, self.layout, _asking(words[0].upper() + words[1:], self.layout), choices)


class ZeroShotCoT(PlainProgram):
    """Two calls: "Let's think step by step." draws out the `reasoning`, and "Therefore, the answer is" the `answer`.

    It takes the options of `FewShotCoT`. They apply to both calls, but the second has a short token limit.
    A prediction also has `cut_off`: whether the reasoning ran into its limit.

    The text layout has the words of Kojima et al. The chat layout is ours, and asks for only the answer, as a chat
    model does not finish the user's sentence. Their limits were 128 and 32 tokens. Here the first call has your limit,
    and the second has 64 tokens unless the model thinks. They took the first thing that fits the format, and `answer`
    is the one that the reply commits to.
    """

    cue = "Let's think step by step."

    def __init__(self, kind: Kind = "number", **options: Any) -> None:
        super().__init__(kind, **options)
        self.conclude = dspy.Predict(StateAnswer, **self.predict.config)

    def adapter(self, question: str = "") -> _Reasoning:
        return _Reasoning(self.kind, self.layout, self.cue, self._choices(question))

    def forward(self, question: str) -> dspy.Prediction:
        return self._forward_if(question, lambda reasoning, cut_off: True)

    def _forward_if(self, question: str, is_wanted: Callable[[str, bool], bool]) -> dspy.Prediction:
        """Reason, and buy the second call for the answer only if the reasoning `is_wanted`."""
        with dspy.context(adapter=(first := self.adapter(question))):
            reasoning, answer = self.predict(question=question).reasoning, ""
        if is_wanted(reasoning.strip(), first.cut_off):
            with dspy.context(adapter=_Concluding(first, self.predict)):
                answer = self.conclude(question=question, reasoning=reasoning, config=self._answer_limit(first)).answer
        return dspy.Prediction(reasoning=reasoning.strip(), answer=answer, cut_off=first.cut_off)

    async def aforward(self, question: str) -> dspy.Prediction:
        with dspy.context(adapter=(first := self.adapter(question))):
            reasoning = (await self.predict.acall(question=question)).reasoning
        with dspy.context(adapter=_Concluding(first, self.predict)):
            stated = await self.conclude.acall(question=question, reasoning=reasoning, config=self._answer_limit(first))
        return dspy.Prediction(reasoning=reasoning.strip(), answer=stated.answer, cut_off=first.cut_off)

    def _answer_limit(self, first: _Reasoning) -> dict[str, int]:
        lm = self.conclude.lm or dspy.settings.lm
        sources = (self.conclude.config, lm.kwargs)
        limit = next((source[name] for source in sources for name in _LIMITS if source.get(name)), None)
        settings = {**lm.kwargs, **self.conclude.config}
        told_to_think = any(settings.get(name) for name in ("reasoning_effort", "reasoning", "thinking"))
        if first.thought or told_to_think or reasons(lm.model) or (limit or 0) >= THINKING_TOKENS:
            return {}
        return {"max_tokens": min(limit or ANSWER_TOKENS, ANSWER_TOKENS)}


class MustThinkMoreSteps(ZeroShotCoT):
    """`ZeroShotCoT` with the cue "Let's think step by step, you must think more steps."."""

    cue = "Let's think step by step, you must think more steps."


def _asking(words: str, layout: Layout) -> str:
    """The trigger as a layout needs it. A chat model does not finish the user's sentence, so it is told what to do."""
    return words if layout == "text" else f"{NO_REASONING} {words}"


class _Uninstructed(PlainAdapter):
    """The plain prompt with no instruction, unless a user or an optimizer has set one."""

    def format(self, signature: type[dspy.Signature], demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        prompt = super().format(signature, demos, inputs)
        return replace(prompt, system=None) if signature.instructions == Answer.instructions else prompt


class _Answering(_Uninstructed):
    def parse(self, signature: type[dspy.Signature], completion: str) -> dict[str, Any]:
        return {"reasoning": "", "answer": read_triggered(completion, self.kind, self.choices) or ""}


class _Reasoning(_Uninstructed):
    """The adapter of the first call. It serves one call, and remembers how that ended."""

    cut_off = thought = False

    def _call_postprocess(self, processed: Any, original: Any, responses: list[Response]) -> list[dict[str, Any]]:
        # The one place where DSPy shows an adapter more of a reply than its text.
        self.cut_off = responses[0].finish_reason == "length"
        self.thought = bool(responses[0].usage.reasoning_tokens) or bool(split_thinking(responses[0].text or "")[0])
        return super()._call_postprocess(processed, original, responses)

    def parse(self, signature: type[dspy.Signature], completion: str) -> dict[str, Any]:
        # Whole and unstripped, as the second call goes on from it.
        return super().parse(signature, completion) | {"reasoning": completion}


class _Concluding(dspy.Adapter):
    """The adapter of the second call, which sends the first call's prompt, its reply, and the trigger."""

    def __init__(self, first: PlainAdapter, predictor: dspy.Predict) -> None:
        super().__init__()
        self._first, self._signature, self._demos = first, predictor.signature, predictor.demos

    def format(self, signature: type[dspy.Signature], demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        first, reasoning = self._first, inputs["reasoning"]
        prompt = first.format(self._signature, self._demos, inputs)
        asking = _asking(f"Therefore, {_trigger(first.kind, first.choices)}", first.layout)
        if first.layout == "text":
            gap = "" if reasoning[:1].isspace() else " "
            return Prompt(messages=(Message.user(f"{prompt.messages[-1].text}{gap}{reasoning.rstrip()}\n{asking}"),))
        return replace(prompt, messages=(*prompt.messages, Message.assistant(reasoning.strip()), Message.user(asking)))

    def parse(self, signature: type[dspy.Signature], completion: str) -> dict[str, Any]:
        return {"answer": read_triggered(completion, self._first.kind, self._first.choices) or ""}


def _trigger(kind: Kind, choices: Mapping[str, str] | None) -> str:
    """The words with which Kojima et al. ask for the answer alone, as they stand after "Therefore, "."""
    if kind == "choice" and choices:
        return f"among {min(choices)} through {max(choices)}, the answer is"
    return f"the answer{_FORMATS.get(kind, '')} is"


def read_triggered(
    reply: str, kind: Kind, choices: Mapping[str, str] | None = None, *, reader: Reader = "commit"
) -> str | None:
    """The answer in a reply to a trigger. The words that mark it are in the prompt, where `extract` cannot see them."""
    reply = _ECHO.sub("", answering_part(reply))
    if reader == "commit" and "=" in reply.strip().partition("\n")[0].partition(". ")[0]:
        # It began to work the question out anyway, so its answer comes at the end.
        return extract(reply, kind, choices)
    return extract(f"{CLOSING} {reply}", kind, choices, reader=reader)
