"""Reading the replies to a prompt file as free text, which has no gold to say how much of one is the answer."""

from dataclasses import replace

from programs.adapter import CLOSING
from programs.prompt_file.file import PromptFile
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_file.replies import ProseFormat, ReplyFormat, ReplyParts
from programs.transcript import text_of
from stepdial.tasks import Task
from stepdial.text.objects import written
from sweeps.evaluate.judge import PREFIX
from sweeps.evaluate.scorer import after_closing


def as_free_text(replies: ReplyFormat, file: PromptFile, task: Task, scorer: str | None) -> ReplyFormat:
    """The format for a judge with no labels. Prose in which nothing marks off the answer is all answer."""
    is_compared = (scorer or "").startswith(PREFIX) and not any(question.answer for question in task.questions)
    if not (is_compared and task.kind == "text" and isinstance(replies, ProseFormat)):
        return replies
    is_marked = replies.answer or replies.reasoning or any(CLOSING in text_of(message) for message in file.messages)
    return replies if is_marked else replace(replies, has_room=False)


def free_text_in(program: PromptFileProgram, reply: str, with_fields: bool) -> str | None:
    """A reply without its reasoning, or None where that is no more than the answer that is usually read."""
    replies, parts, reply = program.replies, program.parts(reply), program.whole(reply)
    if parts is None:
        return None
    if not isinstance(replies, ProseFormat):
        return written(parts.data) if replies.is_whole or (with_fields and len(parts.data) > 1) else None
    if not (replies.answer or replies.is_whole):
        return None if program.kind != "text" else after_closing(reply) if replies.has_room else reply.strip()
    rest = _without_reasoning(reply, parts, is_labelled=bool(replies.reasoning))
    if replies.is_whole or len(parts.data) > 1:
        return rest if replies.is_whole or with_fields else None
    # The usual reading ends with the label's first paragraph.
    return rest[max(rest.find(parts.answer), 0) :] if program.kind == "text" else None


def _without_reasoning(reply: str, parts: ReplyParts, *, is_labelled: bool) -> str:
    """Text with no label is reasoning where it comes before the answer. After it, it is more of the answer."""
    start, end = parts.span or (0, 0)
    if not is_labelled and reply[:start].strip():
        return reply.strip()
    return (reply[:start].rstrip().rpartition("\n")[0] + reply[end:]).strip()
