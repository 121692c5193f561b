"""The task of a sweep that starts from a log."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

from programs.logs.opening import OpenedLog
from programs.logs.shared_text import WORDS_OF_A_SENTENCE, words_in
from programs.prompt_file.program import PromptFileProgram
from stepdial.answers import Kind, canonical
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.tool_calls import is_a_chosen_call
from stepdial.tasks import Task
from stepdial.tasks.wording import quoted
from sweeps.evaluate.prompt_file import FormatScorer
from sweeps.evaluate.task import EvalTask

SAMPLED_REPLIES = 50
# The share of the logged replies that must be of one kind, and that must have an answer at all.
_OF_A_KIND, _READABLE = 0.9, 0.5
# With a smaller share of written replies, a log is one of tool calls.
_WRITTEN = 0.1
_KINDS: tuple[Kind, ...] = ("yes_no", "number")


def sampled_replies(log: OpenedLog) -> list[str]:
    """Replies that show the format. Where the model both calls tools and writes, it is that of what it writes."""
    replies = [log.replies[name].text for name in sorted(log.replies)]
    written = [reply for reply in replies if not is_a_chosen_call(reply)]
    return (written if len(written) >= _WRITTEN * len(replies) else replies)[:SAMPLED_REPLIES]


def log_task(log: OpenedLog, build: Callable[[Task], EvalTask], kind: Kind | None, *, has_scorer: bool) -> EvalTask:
    """Make the task with `build`, with the `kind` of answer that is given or else that the logged replies have."""
    task, replies = build(replace(log.task, kind=kind or "text")), sampled_replies(log)
    if task.kind == "text" and not kind:
        answers = _answers(task, replies) or [demo.answer for demo in task.splits.demos]
        counts = {each: sum(bool(canonical(answer, each)) for answer in answers) for each in _KINDS}
        if kind := next((each for each in _KINDS if counts[each] > _OF_A_KIND * len(answers)), None):
            task = build(replace(log.task, kind=kind))
    if replies:
        _check_answers(task, replies, has_scorer)
    sources = {"questions": digest([task.kind, sorted((name, reply.text) for name, reply in log.replies.items())])}
    return replace(task, logged=log.replies, sources=sources if log.replies else task.sources)


def _answers(task: EvalTask, replies: Sequence[str]) -> list[str]:
    program = _program(task)
    return list(filter(None, (program.answer_in(program.parts(reply), None) for reply in replies)))


def _check_answers(task: EvalTask, replies: Sequence[str], has_scorer: bool) -> None:
    """Refuse logged replies that have no answer to agree with."""
    program = _program(task)
    parts = [found for reply in replies if (found := program.parts(reply))]
    if len(parts) < _READABLE * len(replies):
        unread = next(reply for reply in replies if not program.parts(reply))
        raise BadInput(
            f"Most of the logged replies cannot be read as {program.replies.describe()}, which is how the prompt "
            f"shows them. One is {quoted(unread, 200)}. Name their fields with --answer-field and --reasoning-field."
        )
    if has_scorer or task.kind != "text":
        return
    answers = _answers(task, replies)
    is_open = 2 * len({answer.casefold() for answer in answers}) > len(answers)
    if len(answers) < _READABLE * len(replies) or (is_open and median(map(words_in, answers)) >= WORDS_OF_A_SENTENCE):
        raise BadInput(
            f"The logged replies are free text, such as {quoted(parts[0].answer, 80)}, so no two would be the same. "
            "Have a model compare them, with --scorer judge:MODEL, or score them with --scorer FILE.py:FUNCTION. If "
            "each does state one short answer, say what it is with --kind or --answer-field."
        )


def _program(task: EvalTask) -> PromptFileProgram:
    assert isinstance(task.scorer, FormatScorer)
    return task.scorer.program
