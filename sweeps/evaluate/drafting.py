"""Demos that a model writes: the base demos where the questions came with no rationale, and samples of its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dspy

from programs.auto_cot import TooFewDemos
from stepdial.demos import Demo
from stepdial.errors import ModelError, setting
from stepdial.models.failures import CallFailed, PromptTooLong, Refused, UnreadableGrade
from stepdial.models.lm import recording
from stepdial.models.model import Model
from stepdial.models.parallel import run_all
from stepdial.tasks import Question
from sweeps.callback import Callback
from sweeps.evaluate.auto_demos import auto_demos
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.space.dial import THINKING_LIMIT
from sweeps.space.template import Trace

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
        return auto_demos(task, model, config, models.writers().seed, callback)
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
    """Draft as many as are still missing, again and again, so that no draft is bought in vain."""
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


def _score(task: EvalTask, question: Question, prediction: dspy.Prediction, reply: str, trace: Trace) -> float:
    """A draft that its judge will not grade is not used. Any other failure of the judge is raised as it is."""
    with recording() as judging:
        try:
            score = task.scorer.grade(question, prediction, reply, trace).score
        except Exception:
            if judging.failure is None:
                raise
    if isinstance(judging.failure, Refused | PromptTooLong | UnreadableGrade):
        return 0.0
    if judging.failure:
        raise judging.failure
    return score


def _drafts(
    task: EvalTask, model: Model, config: Mapping[str, Any], jobs: Iterable[tuple[Question, int]]
) -> Sequence[Demo | None]:
    """A job is a question and the number of its sample. A draft that is cut off, refused or wrong is None."""
    template = task.template
    if model.profile.slow and config.get("max_tokens") == THINKING_LIMIT:
        # No dial is turned for a draft, so in process nothing thinks.
        config = {**config, "max_tokens": model.own_limit(model.profile.reply_limit)}
    program = template.drafter(model, config)

    def draft(job: tuple[Question, int]) -> Demo | None:
        question, sample = job
        with recording(sample) as seen, dspy.context(lm=model.lm, trace=[]):
            try:
                prediction = template.run(program, question)
            except Exception as error:
                if isinstance(error, dspy.AdapterParseError) or isinstance(seen.failure, Refused | PromptTooLong):
                    return None
                raise seen.failure or error from None
            trace, reply = list(dspy.settings.trace), seen.calls[-1].reply
        if reply.finish != "stop":
            return None
        if not (task.has_labels or question.answer):
            # With no gold to check it by, a draft's own answer stands.
            answer = task.scorer.read(question, prediction, reply.text).answer
            return template.demo_from(replace(question, answer=answer), program, trace, reply.text) if answer else None
        is_right = _score(task, question, prediction, reply.text, trace) >= task.pass_mark
        return template.demo_from(question, program, trace, reply.text) if is_right else None

    try:
        return run_all(draft, jobs, model)
    except CallFailed as error:
        # Going on with other demos would change every prompt when the run is resumed.
        raise ModelError(f"Drafting the demos failed. {error} Run the same command to go on.") from error
