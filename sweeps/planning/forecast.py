"""What a piece of a sweep will take in calls, tokens, dollars and time, worked out before any call is made."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

from stepdial.demos import Demo, Step
from stepdial.models.embedded import Speed
from stepdial.models.model import Model
from stepdial.models.prices import Price
from stepdial.models.wire import messages_of
from sweeps.evaluate.scorer import JudgeCall
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Parts, Size
from sweeps.space.dial_set import DialSet
from sweeps.space.dials.reference import CLOSING_TOKENS, FREE_REPLY_TOKENS
from sweeps.space.dials.steps import TOKENS_AN_ADDED_STEP

# For a dry run on a machine where the model has never run.
ASSUMED_SPEED = Speed(read_tokens_per_second=50, write_tokens_per_second=40)
SPEED_IS_ASSUMED = "Times assume the default model on 2 CPU cores."
TOKENS_A_TURN = 5
INSTRUCTION_TOKENS = 50
HIDDEN_REASONING_TOKENS = 600
WRITER_INSTRUCTION_TOKENS = 250
WRITER_CALLS_A_STEP = 1.4
DRAFTS_A_DEMO = 1.5
AUTO_COT_TRIES_A_DEMO = 4
LOGGED_SAMPLES = 200
# In process, a batch runs on until its longest reply ends, which takes about as long as this many more replies.
IDLE_PLACES = 5
# Stands in for a draft that is not written yet.
_USUAL_DRAFT = (Step("So the amount that is left over after this is 120 - 45 = 75 in all."),) * 5


@dataclass(frozen=True)
class Load:
    """An amount of work. `cost` and `seconds` leave out models whose price or speed is not known."""

    calls: float = 0
    prompt_tokens: float = 0
    reply_tokens: float = 0
    cost: float = 0
    seconds: float = 0
    # Of the reply tokens.
    thinking_tokens: float = 0
    # What progress counts. A writer's, a judge's and a second stage's calls are not among them.
    graded: float = 0
    # Of the seconds: those for the demos that are written before progress is first shown.
    opening_seconds: float = 0

    @classmethod
    def of_a_call(cls, price: Price | None, prompt: float, reply: float) -> Load:
        return cls(1, prompt, reply, price.cost(round(prompt), round(reply)) if price else 0)

    def __add__(self, other: Load) -> Load:
        return Load(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __mul__(self, times: float) -> Load:
        return Load(*(amount * times for amount in vars(self).values()))

    def as_opening(self) -> Load:
        return replace(self, opening_seconds=self.seconds)


class Forecast:
    """Estimates the load of each part of a sweep. `speed` is None for a model that is not sized by time."""

    def __init__(
        self,
        task: EvalTask,
        dials: DialSet,
        models: Models,
        repeats: int,
        speed: Speed | None,
        judging: Sequence[JudgeCall],
    ) -> None:
        template, splits = task.template, task.splits
        model, count = models.model, models.model.count_tokens
        config = models.decoding(template, splits.demos, model)
        self._model, self._writer, self._thinks, self._speed = model, models.writer, models.thinks, speed
        self.dials, self._repeats, self._calls_a_question = dials, repeats, repeats * template.calls_per_question
        self.baseline, self.holds_out = template.baseline, splits.search_order != splits.holdout_order
        self._most_reply_tokens = config.get("max_tokens", math.inf)
        to_draft = splits.to_draft[: splits.wanted_demos]
        demos = splits.demos or tuple(Demo(question.text, _USUAL_DRAFT, question.answer) for question in to_draft)
        self._to_draft, self._auto_cot = 0 if splits.demos else len(demos), task.auto_cot
        reasoning = fmean([count(demo.reasoning) for demo in demos] or [0])
        # Scored questions tend to be harder than demos, and their replies longer.
        reply = 1.5 * reasoning + CLOSING_TOKENS
        if task.logged:
            reply = fmean(count(record.text) for record in islice(task.logged.values(), LOGGED_SAMPLES))
        elif task.is_free_text:
            reply = max(reply, FREE_REPLY_TOKENS)
        self.base = Size(len(demos), fmean([max(len(demo.steps), 1) for demo in demos] or [1]), reasoning, reply)
        self._question = fmean(count(q.text) for q in splits.take(min(splits.max_search, 50), 0)[0])
        preview = model.preview(lambda: template.rehearse(template.program(Parts(demos, config), model)))
        # A call starts only if its worst case fits under the cap, so that many dollars can never be spent.
        self.reservation = model.worst_cost(preview)
        self._prices = {each: each.billing.price_for(preview) for each in models.tested}
        self._judging = sum((self._call(*call) for call in judging), Load())
        self.trying_the_judge = self._judging * task.scorer.trials
        self._gold, self._is_logged, samples = task.gold, bool(task.logged), models.samples(preview)
        self._buys_references = task.gold == "reference" and samples and not task.logged
        self._checks_steadiness = task.measure == "agreement" and samples
        turns = messages_of(model.request_body(preview))
        prefix = sum(count(str(turn.get("content"))) + TOKENS_A_TURN for turn in turns)
        self._instruction = max(INSTRUCTION_TOKENS, template.fixed_tokens(model))
        self._around_a_demo = (prefix - self._instruction) / max(len(demos), 1) - reasoning

    def asking(self, candidate: Candidate, questions: float, *, first_time: bool = True) -> Load:
        """The load of asking a candidate these questions. Unset crossed dials are the baseline's."""
        size = self.dials.size(self.dials.controls[0] | candidate, self.base)
        if size.in_two_stages:
            return (self._in_two_stages() + Load(graded=1)) * (questions * self._repeats)
        prefix = self._instruction + size.demos * (self._around_a_demo + size.reasoning)
        shared = prefix if self._speed and self._speed.shares_prefix else 0
        one = self._call(size.model or self._model, prefix + self._question, size.reply, shared, size.thinking)
        waiting = 0.0
        if shared and self._speed:
            waiting = first_time * shared / self._speed.read_tokens_per_second
            waiting += IDLE_PLACES * size.reply / self._speed.write_tokens_per_second
        judging = self._judging * (questions * self._repeats)
        besides = Load(seconds=waiting, graded=questions * self._repeats)
        return one * (questions * self._calls_a_question) + judging + besides

    def asking_at_each_setting(self, candidate: Candidate, questions: float, *, first_time: bool = True) -> Load:
        each = (self.asking(candidate | at, questions, first_time=first_time) for at in self.dials.controls)
        return sum(each, Load())

    def references(self, questions: float) -> Load:
        """The load of asking a sampling baseline once more, for the replies that all are compared with."""
        return self._unjudged(questions) * self._buys_references

    def second_replies(self, questions: float) -> Load:
        """The load of asking finalists once more, to see how steady they are."""
        return self._unjudged(questions) * self._checks_steadiness

    def logged(self, questions: float) -> Load:
        """The part of asking the baseline these search questions that a log saves."""
        asking = self.asking(self.baseline, questions, first_time=False)
        # A logged reply is still graded, unless it is the reference.
        still_done = self._judging * (self._gold != "reference") * (questions * self._repeats)
        return replace(asking + still_done * -1, graded=0) * self._is_logged

    def _unjudged(self, questions: float) -> Load:
        return self.asking(Candidate(), questions / self._repeats, first_time=False) + self._judging * -questions

    def writing(self, steps: float) -> Load:
        """The load of adding or merging this many steps in every demo."""
        if self._writer is None:
            return Load()
        prompt = WRITER_INSTRUCTION_TOKENS + self._question + self.base.reasoning
        calls = steps * self.base.demos * WRITER_CALLS_A_STEP
        return self._call(self._writer, prompt, 2 * TOKENS_AN_ADDED_STEP) * calls

    def rewriting(self, candidate: Candidate) -> Load:
        """The calls that the candidate's other dials make to write its demos."""
        calls = self.base.demos * self.dials.calls_a_demo(candidate, self._writer is not None)
        return self._draft() * calls

    def drafting(self) -> Load:
        if self._auto_cot:
            return self._in_two_stages() * (self._to_draft * AUTO_COT_TRIES_A_DEMO)
        return (self._draft() + self._judging) * (self._to_draft * DRAFTS_A_DEMO)

    def own_replies(self, questions: int) -> Load:
        """The load of having the model under test answer these questions step by step."""
        return (self._draft(self._model) + self._judging) * questions

    def _draft(self, model: Model | None = None) -> Load:
        """The load of one free reply, by the writer unless a model is named."""
        writer = model or self._writer or self._model
        return self._call(writer, self._question + self._instruction, FREE_REPLY_TOKENS)

    def _in_two_stages(self) -> Load:
        """The load of a zero-shot method whose second call reads the first one's reply."""
        prompt = self._question + 30
        first = self._call(self._model, prompt, FREE_REPLY_TOKENS)
        return first + self._call(self._model, prompt + FREE_REPLY_TOKENS + 30, CLOSING_TOKENS)

    def _call(
        self, model: Model, prompt: float, reply: float, already_read: float = 0, thinking: float | None = None
    ) -> Load:
        if thinking is None:
            thinking = HIDDEN_REASONING_TOKENS * (self._thinks(model) and not model.profile.slow)
        reply = min(reply + thinking, self._most_reply_tokens)
        seconds = 0.0
        if self._speed and model.profile.slow:
            seconds = (prompt - already_read) / self._speed.read_tokens_per_second
            seconds += reply / self._speed.write_tokens_per_second
            seconds *= (model.size or 1) / (self._model.size or 1)
        call = Load.of_a_call(self._prices.get(model, model.price), prompt, reply)
        return replace(call, seconds=seconds, thinking_tokens=min(thinking, reply))
