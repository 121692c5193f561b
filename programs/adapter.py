"""The plain prompt: questions and worked answers, with no field markers around them."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import CacheConfig, Message

from signatures.answering import Answer
from stepdial.answers import Kind, extract
from stepdial.models.caching import cache_rules, takes_marks
from strategies.binding import ENDS_AS_WRITTEN

Layout = Literal["chat", "text"]
CLOSING = "The answer is"


class PlainAdapter(dspy.Adapter):
    """Demos as user and assistant turns ("chat"), or as the paper's one block of `Q: ... A: ...` ("text").

    The question comes last, so that every call of a prompt shares one prefix for providers' caches.
    `cue` follows the question, as "Let's think step by step." does in a zero-shot prompt.
    The first `cached_turns` are marked for a model that caches only what is marked.
    """

    cached_turns = 0

    def __init__(
        self, kind: Kind, layout: Layout = "chat", cue: str = "", choices: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self.kind, self.layout, self.cue, self.choices = kind, layout, cue, choices

    def format(self, signature: type[dspy.Signature], demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        shots = tuple((demo["question"], _worked_answer(demo)) for demo in demos)
        if self.layout == "text":
            # The paper's prompt has no instruction, so only one that a user or an optimizer set is shown.
            blocks = [] if signature.instructions == Answer.instructions else [signature.instructions]
            blocks += [f"Q: {question}\nA: {answer}" for question, answer in shots]
            blocks.append(f"Q: {inputs['question']}\nA: {self.cue}".rstrip(" "))
            return Prompt(messages=(Message.user("\n\n".join(blocks)),))
        asked = f"{inputs['question']}\n\n{self.cue}" if self.cue else inputs["question"]
        return Prompt(system=signature.instructions, messages=(*_turns(shots), Message.user(asked)))

    def _call_preprocess(self, lm: dspy.BaseLM, lm_kwargs: dict[str, Any], *rest: Any) -> type[dspy.Signature]:
        if self.cached_turns and _wants_marks(lm):
            lm_kwargs.setdefault("prompt_cache", CacheConfig(prefix_until_index=self.cached_turns - 1))
        return super()._call_preprocess(lm, lm_kwargs, *rest)

    def parse(self, signature: type[dspy.Signature], completion: str) -> dict[str, Any]:
        reasoning, closing, _ = completion.rpartition(CLOSING)
        return {
            "reasoning": (reasoning if closing else completion).strip(),
            "answer": extract(completion, self.kind, self.choices) or "",
        }


def _wants_marks(lm: dspy.BaseLM) -> bool:
    """Whether to add cache marks: the LM sets none itself, and its engine carries them, which LiteLLM does not."""
    if "prompt_cache" in lm.kwargs or lm.engine == "litellm":
        return False
    if isinstance(lm.engine, str):
        return takes_marks(lm.model.partition("/")[0], lm.model)
    return cache_rules(lm.model).mark is not None


@lru_cache(maxsize=64)
def _turns(shots: tuple[tuple[str, str], ...]) -> tuple[Message, ...]:
    """The demos as chat turns. Building them anew for each question would be a third of a replay's time."""
    return tuple(turn for question, answer in shots for turn in (Message.user(question), Message.assistant(answer)))


def _worked_answer(demo: Mapping[str, Any]) -> str:
    if demo.get(ENDS_AS_WRITTEN):
        return str(demo["reasoning"])
    closing = f"{CLOSING} {demo['answer']}."
    return f"{demo['reasoning']}\n{closing}" if demo.get("reasoning") else closing


def known_answers(kind: str, question: str, labels: Sequence[str]) -> dict[str, str] | None:
    """The answers that a reply may name, as `extract` takes them: the question's options, or else the `labels`."""
    return choices_in(question) if kind == "choice" else {label: label for label in labels} or None


def choices_in(question: str) -> dict[str, str] | None:
    """The options of a question that ends in "Answer Choices: (A) ... (B) ...", so that a reply may give one's text."""
    _, *parts = re.split(r"\(([A-Z])\) ", question.partition("Answer Choices:")[2])
    return {letter: text.strip() for letter, text in zip(parts[::2], parts[1::2], strict=True)} or None
