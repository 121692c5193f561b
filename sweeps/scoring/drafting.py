"""Base demos for questions that came with no rationale: a model drafts them, and only right ones are kept."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import dspy

from programs.auto_cot import TooFewDemos
from stepdial.demos import Demo
from stepdial.errors import ModelError
from stepdial.models.failures import CallFailed, PromptTooLong, Refused
from stepdial.models.model import Model
from stepdial.models.parallel import run_all
from stepdial.models.trace import recording
from stepdial.tasks import Question
from sweeps.models import Models
from sweeps.subject import Subject
from sweeps.watcher import Watcher

# Drafts that are already long would leave the sweep nothing to add.
DRAFTING_CUE = "Let's think step by step, briefly, in plain sentences, one to a line."
FEWEST_DEMOS = 2
MOST_STEPS_IN_A_DRAFT = 12

_THINKING = re.compile(r"\A.*</think>", re.DOTALL)
_MARKUP = re.compile(r"\*\*|^#+ +|\\[()\[\]]", re.MULTILINE)


def finished_reply(call: Callable[[], object]) -> str:
    """The text of the last reply that `call` got, or "" if it was cut off or refused."""
    with recording() as trace:
        try:
            call()
        except Exception as error:
            unusable = isinstance(error, dspy.AdapterParseError) or isinstance(trace.failure, Refused | PromptTooLong)
            if not unusable:
                raise trace.failure or error from None
            return ""
    return trace.calls[-1].reply.text if trace.calls[-1].reply.finish == "stop" else ""


def demo_from_reply(question: Question, reasoning: str) -> Demo | None:
    demo = Demo.from_text(question.text, _MARKUP.sub("", _THINKING.sub("", reasoning)), question.answer)
    return demo if 1 <= len(demo.steps) <= MOST_STEPS_IN_A_DRAFT else None


def own_or_drafted(subject: Subject, models: Models, watcher: Watcher) -> tuple[Demo, ...]:
    if subject.splits.demos:
        return subject.splits.demos
    # A user's own program drafts under its own model, as its other predictors take part.
    drafter = models.model if subject.brings_own_decoding else models.writer or models.model
    return _draft_demos(subject, drafter, models.decoding(subject, drafter), watcher)


def _draft_demos(subject: Subject, model: Model, config: Mapping[str, Any], watcher: Watcher) -> tuple[Demo, ...]:
    """Draft as many as are still missing, again and again, so that no draft is bought in vain."""
    waiting, wanted = list(subject.splits.to_draft), subject.splits.wanted_demos
    demos: list[Demo] = []

    def draft(question: Question) -> Demo | None:
        with dspy.context(lm=model.lm):
            return subject.draft(question, model, config)

    while waiting and len(demos) < wanted:
        # In process a call is free and a small batch is slow, so there a whole batch is drafted each time.
        size = wanted if model.embedded else wanted - len(demos)
        batch, waiting = waiting[:size], waiting[size:]
        try:
            demos += [demo for demo in run_all(draft, batch, model) if demo]
        except CallFailed as error:
            # Going on with other demos would change every prompt when the run is resumed.
            raise ModelError(f"Drafting the demos failed. {error} Run the same command to go on.") from error
        watcher.drafted(len(subject.splits.to_draft) - len(waiting))
    if len(demos) < min(FEWEST_DEMOS, wanted):
        raise TooFewDemos(
            f"{model.name} reached the right answer in {len(demos)} of {len(subject.splits.to_draft)} drafts, too few "
            "to make demos from. Give a few rows a rationale, pass --demos FILE, or name a stronger --writer."
        )
    return tuple(demos[:wanted])
