"""Demos that a model writes: the base demos where the questions came with no rationale, and its own replies."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from statistics import median
from typing import Any, NamedTuple

import dspy

from programs.auto_cot import TooFewDemos, choose_demos, rationale_and_answer
from programs.zero_shot import ZeroShotCoT
from stepdial.demos import Demo
from stepdial.errors import ModelError, setting
from stepdial.models.failures import CallFailed, PromptTooLong, Refused, UnreadableGrade
from stepdial.models.model import Model
from stepdial.models.parallel import Done, Job, run_all
from stepdial.tasks import Question
from strategies.places import working
from strategies.reading import words
from sweeps.callback import Callback
from sweeps.evaluate.attempt import attempt
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.space.dial import THINKING_LIMIT, OwnReplies
from sweeps.space.dials.own_demos import FEWEST_DEMOS
from sweeps.space.task_template import TaskTemplate
from sweeps.space.template import Output

SAMPLING_TEMPERATURE = 0.8
# If a larger share of the calls for the model's own replies fails, that is an outage.
MOST_GIVEN_UP = 0.25
# "It is 72" is no reasoning.
MOST_WORDS_AROUND_A_BARE_ANSWER = 2


class _Try(NamedTuple):
    """One try at a demo. `tokens` is the visible length of the reply, or 0 if there was none.

    `output` is None unless the reply is right and whole, and `question` then has the answer that the demo shows.
    """

    question: Question
    output: Output | None
    tokens: int


def base_demos(task: EvalTask, models: Models, callback: Callback) -> tuple[Demo, ...]:
    """The demos at length 0."""
    if task.splits.demos:
        return task.splits.demos
    # A user's own program drafts under its own model, as its other predictors take part.
    model = models.model if task.auto_cot or task.template.is_users_own else models.writer or models.model
    config = models.for_writing(model, models.decoding(task.template, (), model))
    if task.auto_cot:
        return _auto_cot_demos(task, model, config, models.writers().seed, callback)
    return _draft_demos(task, model, config, callback)


def own_replies(task: EvalTask, models: Models, questions: Iterable[Question], callback: Callback) -> OwnReplies:
    """Ask the model under test each question once, step by step and with no demos. A log gives only a length."""
    template, model, tried = task.template, models.model, count(1)
    if not template.can_reason:
        return OwnReplies()
    if task.logged:
        return OwnReplies((), round(median(each.reply_tokens - each.reasoning_tokens for each in task.logged.values())))
    config = models.for_writing(model, models.decoding(template, task.splits.demos, model))
    program = template.step_by_step(model, _without_room_to_think(config, model))

    # A question that is given up stays so for the run: with other demos, every prompt would change on a resume.
    subject, failures = f"own replies given up in {models.ledger.run_id}", dict[str, CallFailed]()
    distinct, given_up = {question.text: question for question in questions}.values(), models.store.recall(subject)

    def ask(question: Question) -> _Try:
        try:
            return _try(task, model, program, question)
        except CallFailed as failure:
            failures[question.id] = failure
            if len(failures) + len(given_up) > MOST_GIVEN_UP * len(distinct):
                raise
            return _Try(question, None, 0)
        finally:
            callback.drafted(next(tried))

    waiting = [question for question in distinct if question.id not in given_up]
    tries = _all_or_stop("Asking for the model's own replies", ask, waiting, model, callback)
    for question_id in sorted(failures):
        models.store.remember(subject, question_id)
    demos = (template.own_demo_from(question, program, output) for question, output, _ in tries if output)
    lengths = [each.tokens for each in tries if each.tokens]
    return OwnReplies(tuple(demo for demo in demos if demo and _reasons(demo)), round(median(lengths or [0])))


def _reasons(demo: Demo) -> bool:
    """Whether the demo does more than state its answer."""
    text = " ".join(demo.steps[index].text for index in working(demo))
    return "=" in text or words.length(text) > words.length(demo.answer) + MOST_WORDS_AROUND_A_BARE_ANSWER


def own_reasonings(
    task: EvalTask, models: Models, callback: Callback, demos: Sequence[Demo], samples: int
) -> list[list[str]]:
    """For each demo, the reasonings of the model under test that reach its answer."""
    config = models.for_writing(models.model, models.decoding(task.template, (), models.model))
    if models.model.profile.slow or not models.thinks(models.model):
        config["temperature"] = config.get("temperature") or SAMPLING_TEMPERATURE
    questions = [task.template.question_of(demo) for demo in demos]
    jobs = [(question, sample) for question in questions if question for sample in range(samples)]
    drafts = list(zip(jobs, _drafts(task, models.model, config, jobs, callback), strict=True))
    return [[draft.reasoning for (asked, _), draft in drafts if draft and asked is question] for question in questions]


def _draft_demos(task: EvalTask, model: Model, config: Mapping[str, Any], callback: Callback) -> tuple[Demo, ...]:
    """Draft the base demos. Each round asks only for those that are missing, so that none is bought in vain."""
    waiting, wanted = list(task.splits.to_draft), task.splits.wanted_demos
    demos: list[Demo] = []
    while waiting and len(demos) < wanted:
        # Where calls are batched a small batch is slow, so there a whole one is drafted each time.
        size = wanted if model.profile.batch > 1 else wanted - len(demos)
        batch, waiting = waiting[:size], waiting[size:]
        demos += filter(None, _drafts(task, model, config, [(question, 0) for question in batch], callback))
        callback.drafted(len(task.splits.to_draft) - len(waiting))
    if len(demos) < min(FEWEST_DEMOS, wanted):
        if not task.template.needs_drafts:
            return ()
        fix = "pass --demos FILE, or name a stronger --writer"
        if task.template.is_users_own:
            fix = "or give the predictor demos with reasoning"
        if task.measure == "score":
            fix = f"lower {setting('metric_threshold')} from {task.pass_mark:g}, {fix}"
        reached = {"label": "the right answer", "reference": "a readable answer", "none": "the pass mark"}[task.gold]
        raise TooFewDemos(
            f"{model.name} reached {reached} in {len(demos)} of {len(task.splits.to_draft)} drafts, too few "
            f"to make demos from. Give a few rows a rationale, {fix}."
        )
    return tuple(demos[:wanted])


def _auto_cot_demos(
    task: EvalTask, model: Model, config: Mapping[str, Any], seed: int, callback: Callback
) -> tuple[Demo, ...]:
    """Make Auto-CoT's demos. The model under test writes them, whoever the writer is, and never sees a label."""
    splits, template = task.splits, task.template
    assert isinstance(template, TaskTemplate)
    program, tried = ZeroShotCoT(template.kind, **template.options(model, config)), list[str]()

    def ask(question: str) -> tuple[str, str] | None:
        with attempt(Refused, PromptTooLong), dspy.context(lm=model.lm, trace=None):
            return rationale_and_answer(program, question)
        return None

    def reason(questions: Sequence[str]) -> list[tuple[str, str] | None]:
        replies = _all_or_stop("Writing Auto-CoT's demos", ask, questions, model, callback)
        tried.extend(questions)
        callback.drafted(len(tried))
        return replies

    return choose_demos([each.text for each in splits.to_draft], template.kind, splits.wanted_demos, seed, reason)


def _passes(task: EvalTask, question: Question, output: Output) -> bool:
    """Whether a draft is right. One that the judge will not grade is not."""
    with attempt(BaseException) as judging:
        score = task.scorer.grade(question, output).score
    if judging.failure and not isinstance(judging.failure, Refused | PromptTooLong | UnreadableGrade):
        raise judging.failure
    return not judging.failure and score >= task.pass_mark * task.scorer.par


def _drafts(
    task: EvalTask, model: Model, config: Mapping[str, Any], jobs: Iterable[tuple[Question, int]], callback: Callback
) -> Sequence[Demo | None]:
    """Draft a demo for each question and sample number. One that is cut off, refused or wrong is None."""
    program = task.template.drafter(model, _without_room_to_think(config, model))

    def draft(job: tuple[Question, int]) -> Demo | None:
        question, output, _ = _try(task, model, program, *job)
        return output and task.template.demo_from(question, program, output)

    return _all_or_stop("Drafting the demos", draft, jobs, model, callback)


def _without_room_to_think(config: Mapping[str, Any], model: Model) -> Mapping[str, Any]:
    """No dial is turned for a draft, so in process nothing thinks."""
    if model.profile.slow and config.get("max_tokens") == THINKING_LIMIT:
        return {**config, "max_tokens": model.own_limit(model.profile.reply_limit)}
    return config


def _try(task: EvalTask, model: Model, program: dspy.Module, question: Question, sample: int = 0) -> _Try:
    output = None
    with (
        attempt(Refused, PromptTooLong, repeat=sample) as seen,
        suppress(dspy.AdapterParseError),
        dspy.context(lm=model.lm, trace=[]),
    ):
        prediction = task.template.run(program, question)
        output = Output(seen.calls[-1].reply.text, prediction, list(dspy.settings.trace))
    if seen.failure and not isinstance(seen.failure, Refused | PromptTooLong):
        # A user's program may have swallowed it.
        raise seen.failure
    replies = [call.reply for call in seen.calls]
    # Of a program's several calls, the longest stands for the one that reasons.
    tokens = max((reply.reply_tokens - reply.reasoning_tokens for reply in replies), default=0)
    if output is None or any(reply.finish != "stop" for reply in replies):
        return _Try(question, None, tokens)
    if task.gold == "label" or question.answer:
        return _Try(question, output if _passes(task, question, output) else None, tokens)
    # With no gold to check it by, a draft's own answer stands.
    answer = task.scorer.read(question, output._replace(trace=None)).answer
    is_usable = answer and (task.gold == "reference" or _passes(task, question, output))
    return _Try(replace(question, answer=answer or ""), output if is_usable else None, tokens)


def _all_or_stop(
    doing: str, work: Callable[[Job], Done], jobs: Iterable[Job], model: Model, callback: Callback
) -> list[Done]:
    """Run the jobs, and stop the sweep if a call fails: with other demos, every prompt would change on a resume."""
    try:
        return run_all(work, jobs, model, lambda: callback.drafting(model.activity))
    except CallFailed as error:
        raise ModelError(f"{doing} failed. {error} Run the same command to go on.") from error
