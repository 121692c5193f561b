"""What a piece of a sweep will take in calls, tokens, dollars and time, worked out before any call is made."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from programs.references import ANSWER_ONLY, ZERO_SHOT
from stepdial.demos import Demo, Step
from stepdial.models.embedded import Speed
from stepdial.models.model import Model
from sweeps.models import CHARACTERS_A_TOKEN, Models
from sweeps.subject import Subject

TOKENS_A_TURN = 5
TOKENS_AN_ADDED_STEP = 19
TOKENS_SAVED_BY_A_MERGE = 4
CLOSING_TOKENS = 8
FREE_REPLY_TOKENS = 220
HIDDEN_REASONING_TOKENS = 600
WRITER_INSTRUCTION_TOKENS = 250
WRITER_CALLS_A_STEP = 1.4
DRAFTS_A_DEMO = 1.5
AUTO_COT_TRIES_A_DEMO = 4
# In process, a batch runs on until its longest reply ends, which takes about as long as this many more replies.
IDLE_PLACES = 5
# Stands in for a draft that is not written yet.
_USUAL_DRAFT = (Step("So the amount that is left over after this is 120 - 45 = 75 in all."),) * 5


@dataclass(frozen=True)
class Load:
    """`cost` and `seconds` leave out models whose price or speed is not known."""

    calls: float = 0
    prompt_tokens: float = 0
    reply_tokens: float = 0
    cost: float = 0
    seconds: float = 0

    def __add__(self, other: Load) -> Load:
        return Load(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __mul__(self, times: float) -> Load:
        return Load(*(amount * times for amount in vars(self).values()))


class Forecast:
    def __init__(
        self, subject: Subject, models: Models, config: Mapping[str, Any], repeats: int, speed: Speed | None
    ) -> None:
        model = self._model = models.model
        self._writer, self._thinks, self._speed = models.writer, models.thinks, speed
        self._calls_a_question = repeats * subject.calls_per_question
        self._most_reply_tokens = config.get("max_tokens", math.inf)
        splits, count = subject.splits, token_counter(model)
        to_draft = splits.to_draft[: splits.wanted_demos]
        demos = splits.demos or tuple(Demo(question.text, _USUAL_DRAFT, question.answer) for question in to_draft)
        self._to_draft, self._auto_cot, self._repeats = 0 if splits.demos else len(demos), subject.auto_cot, repeats
        self._demos = len(demos)
        self._reasoning = fmean(count(demo.reasoning) for demo in demos)
        self.merges_possible = fmean(max(len(demo.steps) - 1, 0) for demo in demos)
        self._question = fmean(count(q.text) for q in splits.take(min(splits.max_search, 50), 0)[0])
        preview = model.preview(lambda: subject.rehearse(subject.program(demos, model, config)))
        # A call starts only if its worst case fits under the cap, so that many dollars can never be spent.
        self.reservation = model.worst_cost(preview)
        request = model.request_body(preview)
        turns = request.get("messages") or [{"content": request.get("prompt", "")}]
        self._prefix = sum(count(str(turn.get("content"))) + TOKENS_A_TURN for turn in turns)

    def asking(self, prompt: float | str, questions: float, *, first_time: bool = True) -> Load:
        """A length, or a reference by name, on some questions."""
        prefix, reply = self._tokens(prompt)
        shared = prefix if self._speed and self._speed.shares_prefix else 0
        one = self._call(self._model, prefix + self._question, reply, already_read=shared)
        reading = Load(seconds=shared / self._speed.read_tokens_per_second if self._speed and first_time else 0)
        draining = Load(
            seconds=IDLE_PLACES * reply / self._speed.write_tokens_per_second if shared and self._speed else 0
        )
        return one * (questions * self._calls_a_question) + reading + draining

    def writing(self, steps: float) -> Load:
        """Adding or merging this many steps in every demo."""
        if self._writer is None:
            return Load()
        prompt = WRITER_INSTRUCTION_TOKENS + self._question + self._reasoning
        return self._call(self._writer, prompt, 2 * TOKENS_AN_ADDED_STEP) * (steps * self._demos * WRITER_CALLS_A_STEP)

    def drafting(self) -> Load:
        if self._auto_cot:
            return self._in_two_stages() * (self._to_draft * AUTO_COT_TRIES_A_DEMO)
        draft = self._call(self._writer or self._model, self._question + 50, FREE_REPLY_TOKENS)
        return draft * (self._to_draft * DRAFTS_A_DEMO)

    def asking_in_two_stages(self, questions: float) -> Load:
        return self._in_two_stages() * (questions * self._repeats)

    def _in_two_stages(self) -> Load:
        """The second call reads the first one's reply."""
        prompt = self._question + 30
        first = self._call(self._model, prompt, FREE_REPLY_TOKENS)
        return first + self._call(self._model, prompt + FREE_REPLY_TOKENS + 30, CLOSING_TOKENS)

    def _tokens(self, prompt: float | str) -> tuple[float, float]:
        if prompt == ANSWER_ONLY:
            return self._prefix - self._demos * self._reasoning, CLOSING_TOKENS
        if isinstance(prompt, str):
            return 50, 2 * CLOSING_TOKENS if prompt == ZERO_SHOT else FREE_REPLY_TOKENS
        change = prompt * TOKENS_AN_ADDED_STEP
        if prompt < 0:
            change = -min(-prompt, self.merges_possible) * TOKENS_SAVED_BY_A_MERGE
        # Scored questions tend to be harder than demos, and their replies longer.
        return self._prefix + self._demos * change, 1.5 * self._reasoning + change + CLOSING_TOKENS

    def _call(self, model: Model, prompt: float, reply: float, already_read: float = 0) -> Load:
        reply = min(reply + HIDDEN_REASONING_TOKENS * self._thinks(model), self._most_reply_tokens)
        seconds = 0.0
        if self._speed and model.embedded:
            seconds = (prompt - already_read) / self._speed.read_tokens_per_second
            seconds += reply / self._speed.write_tokens_per_second
        return Load(1, prompt, reply, model.price.cost(round(prompt), round(reply)) if model.price else 0, seconds)


def token_counter(model: Model) -> Callable[[str], float]:
    return model.embedded.count_tokens if model.embedded else lambda text: len(text) / CHARACTERS_A_TOKEN
