"""Demos that a model writes: the base demos where the questions came with no rationale, and samples of its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dspy

from programs.auto_cot import TooFewDemos, choose_demos, rationale_and_answer
from programs.zero_shot import ZeroShotCoT
from stepdial.demos import Demo
from stepdial.errors import ModelError, setting
from stepdial.models.failures import CallFailed, PromptTooLong, Refused, UnreadableGrade
from stepdial.models.model import Model
from stepdial.models.parallel import Done, Job, run_all
from stepdial.tasks import Question
from sweeps.callback import Callback
from sweeps.evaluate.attempt import attempt
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.space.dial import THINKING_LIMIT
from sweeps.space.task_template import TaskTemplate
from sweeps.space.template import Output

FEWEST_DEMOS = 2
SAMPLING_TEMPERATURE = 0.8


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


def own_reasonings(task: EvalTask, models: Models, demos: Sequence[Demo], samples: int) -> list[list[str]]:
    """For each demo, the reasonings of the model under test that reach its answer."""
    config = models.for_writing(models.model, models.decoding(task.template, (), models.model))
    if models.model.profile.slow or not models.thinks(models.model):
        config["temperature"] = config.get("temperature") or SAMPLING_TEMPERATURE
    questions = [task.template.question_of(demo) for demo in demos]
    jobs = [(question, sample) for question in questions if question for sample in range(samples)]
    drafts = list(zip(jobs, _drafts(task, models.model, config, jobs), strict=True))
    return [[draft.reasoning for (asked, _), draft in drafts if draft and asked is question] for question in questions]


def _draft_demos(task: EvalTask, model: Model, config: Mapping[str, Any], callback: Callback) -> tuple[Demo, ...]:
    """Draft the base demos. Each round asks only for those that are missing, so that none is bought in vain."""
    waiting, wanted = list(task.splits.to_draft), task.splits.wanted_demos
    demos: list[Demo] = []
    while waiting and len(demos) < wanted:
        # Where calls are batched a small batch is slow, so there a whole one is drafted each time.
        size = wanted if model.profile.batch > 1 else wanted - len(demos)
        batch, waiting = waiting[:size], waiting[size:]
        demos += filter(None, _drafts(task, model, config, [(question, 0) for question in batch]))
        callback.drafted(len(task.splits.to_draft) - len(waiting))
    if len(demos) < min(FEWEST_DEMOS, wanted):
        if not task.template.needs_drafts:
            return ()
        fix = "pass --demos FILE, or name a stronger --writer"
        if task.template.is_users_own:
            fix = "or give the predictor demos with reasoning"
        if task.measure == "score":
            fix = f"lower {setting('metric_threshold')} from {task.pass_mark:g}, {fix}"
        reached = "the right answer" if task.has_labels else "a readable answer"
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
        replies = _all_or_stop("Writing Auto-CoT's demos", ask, questions, model)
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
    return not judging.failure and score >= task.pass_mark


def _drafts(
    task: EvalTask, model: Model, config: Mapping[str, Any], jobs: Iterable[tuple[Question, int]]
) -> Sequence[Demo | None]:
    """Draft a demo for each question and sample number. One that is cut off, refused or wrong is None."""
    template = task.template
    if model.profile.slow and config.get("max_tokens") == THINKING_LIMIT:
        # No dial is turned for a draft, so in process nothing thinks.
        config = {**config, "max_tokens": model.own_limit(model.profile.reply_limit)}
    program = template.drafter(model, config)

    def draft(job: tuple[Question, int]) -> Demo | None:
        question, sample = job
        output = None
        with (
            attempt(Refused, PromptTooLong, repeat=sample) as seen,
            suppress(dspy.AdapterParseError),
            dspy.context(lm=model.lm, trace=[]),
        ):
            prediction = template.run(program, question)
            output = Output(seen.calls[-1].reply.text, prediction, list(dspy.settings.trace))
        if output is None or seen.calls[-1].reply.finish != "stop":
            return None
        if task.has_labels or question.answer:
            return template.demo_from(question, program, output) if _passes(task, question, output) else None
        # With no gold to check it by, a draft's own answer stands.
        answer = task.scorer.read(question, output._replace(trace=None)).answer
        return template.demo_from(replace(question, answer=answer), program, output) if answer else None

    return _all_or_stop("Drafting the demos", draft, jobs, model)


def _all_or_stop(doing: str, work: Callable[[Job], Done], jobs: Iterable[Job], model: Model) -> list[Done]:
    """Run the jobs, and stop the sweep if a call fails: with other demos, every prompt would change on a resume."""
    try:
        return run_all(work, jobs, model)
    except CallFailed as error:
        raise ModelError(f"{doing} failed. {error} Run the same command to go on.") from error
