"""The task of a sweep that starts from a prompt file, and the scorer that reads replies in that file's format."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from programs.prompt_file.demos.shots import HOW_TO_MARK, shots_in
from programs.prompt_file.file import NOT_SENT
from programs.prompt_file.opening import OpenedPrompt
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_file.replies import ReplyFormat
from programs.prompt_file.replies.detection import Clues, reply_format
from programs.prompt_file.sandbox import MOST_SECONDS
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.tool_calls import TOOL_FIELD, is_a_chosen_call
from stepdial.models.verbatim import LIMITS
from stepdial.tasks import Question, Task, split
from stepdial.tasks.sheets.options import ReplyFields
from stepdial.tasks.wording import counted, listed, quoted
from stepdial.text.objects import field_key, literal, object_of
from sweeps.evaluate.free_text import as_free_text, free_text_in
from sweeps.evaluate.scorer import Grade, Scorer
from sweeps.evaluate.task import EvalTask
from sweeps.space.prompt_file_template import PromptFileTemplate
from sweeps.space.task_template import labels_of
from sweeps.space.template import Output

_ROWS_TRIED = 20_000
_MOST_SECONDS_A_ROW = 0.02
_NO_CALL = "(a reply that calls no tool)"


@dataclass(frozen=True)
class FormatScorer(Scorer):
    """Reads replies in the file's format. One that breaks it has no answer, even if a person could find one."""

    program: PromptFileProgram

    def grade(self, question: Question, output: Output) -> Grade:
        if action := self._action(output.reply):
            return Grade(action, float(action == question.answer), "")
        program, parts = self.program, self.program.parts(output.reply)
        answer = program.answer_in(parts, question.choices or program.choices_in(question.text))
        grade = Grade(answer, float(question.accepts(answer, program.kind)), parts.reasoning if parts else output.reply)
        data = parts.data if parts else {}
        if program.kind == "object" and not data:
            data = object_of(answer or "")
        return grade.with_fields(data, question.field_golds, program.replies.answer)

    def whole_answer(self, question: Question, output: Output) -> str | None:
        read, parts = self.read(question, output).answer, self.program.parts(output.reply)
        is_free_text = self.program.kind == "text" and read not in self.program.labels
        return parts.answer.strip() or None if parts and is_free_text and not self._action(output.reply) else read

    def free_text(self, question: Question, output: Output, *, with_fields: bool = False) -> str | None:
        text = self._action(output.reply) or free_text_in(self.program, output.reply, with_fields)
        return text or self.whole_answer(question, output)

    def _action(self, reply: str) -> str | None:
        """In a log, the answer of a reply that calls a tool where the format is a text's, or the other way round."""
        program = self.program
        if not program.file.is_from_a_log or is_a_chosen_call(reply) == (TOOL_FIELD in program.replies.fields):
            return None
        if is_a_chosen_call(reply):
            return json.dumps(literal(reply) or reply, sort_keys=True, ensure_ascii=False)
        return None if program.parts(reply) else _NO_CALL


def reply_fields(opened: OpenedPrompt, answer_field: str | None, reasoning_field: str | None) -> ReplyFields:
    """What is known of the replies before the sheet is read, which tells its golds from its other cells."""
    if opened.saved and not (answer_field or reasoning_field):
        return opened.saved.replies
    clues = Clues(answer_field, reasoning_field, has_labels=False)
    return replace(reply_format(opened.file, clues), answer=answer_field)


def prompt_file_task(
    task: Task,
    opened: OpenedPrompt,
    *,
    seed: int = 0,
    answer_field: str | None = None,
    reasoning_field: str | None = None,
    decoding: Mapping[str, Any] | None = None,
    logged: Sequence[str] = (),
    scorer: str | None = None,
) -> EvalTask:
    """Make the task that sweeps a prompt file.

    `decoding` has the limit and temperature that flags gave, and `logged` some replies that the prompt has had.
    """
    file, saved = opened.file, opened.saved
    replies = _replies(opened, replace(_clues(task, answer_field, reasoning_field), replies=logged))
    replies = as_free_text(replies, file, task, scorer)
    if replies.is_whole:
        task = replace(task, kind="object")
    limit = next((name for name in LIMITS if name in file.settings), "max_tokens")
    flags = {limit if name == "max_tokens" else name: value for name, value in (decoding or {}).items()}
    overrides = (saved.overrides if saved else {}) | {name: value for name, value in flags.items() if value is not None}
    given = PromptFileProgram(file, replies, task.kind, labels_of(task), overrides)
    template = PromptFileTemplate(given)

    # A sheet's rationales are not in the prompt's format, so demos are drafted instead.
    test, train = (
        tuple(replace(row, rationale=None) if row.rationale else row for row in template.without_demos(rows))
        for rows in (task.questions, task.train)
    )
    _try_to_fill(given, (*test, *train))
    _check_gold_fields(task, template)
    scored = replace(task, questions=test, train=train, demos=())
    if template.drafts:
        splits = split(scored, seed=seed, shown=template.demos)
    else:
        # The stand-in keeps rows from being set aside for drafts, and matches none of them.
        splits = split(scored, seed=seed, demos=[Demo("", (), "")], shown=template.demos)
        splits = replace(splits, demos=template.demos, wanted_demos=len(template.demos))
    sources = {"questions": digest([task.kind, [(q.text, q.answer) for q in (*task.questions, *task.train)]])}
    shown = len(task.questions) + len(task.train) - len(test) - len(train)
    notes = [*task.notes, *_notes(template, shown, scorer is not None)]
    return EvalTask(splits, template, FormatScorer(given), task.kind, sources, [*notes, *splits.notes])


def _try_to_fill(given: PromptFileProgram, rows: Sequence[Question]) -> None:
    """Refuse a template that fails or is slow, on as many rows as a few seconds allow."""
    started = time.thread_time()
    for count, question in enumerate(rows[:_ROWS_TRIED], 1):
        try:
            given.file.filled(given.values(question))
        except BadInput as error:
            raise BadInput(f"{error} The row is {quoted(question.text, 80)}.") from None
        if (seconds := time.thread_time() - started) > MOST_SECONDS:
            if seconds / count > _MOST_SECONDS_A_ROW:
                raise BadInput(
                    f"The prompt's template does too much. It takes {seconds / count:.2f} seconds to fill in a row, "
                    f"and the limit is {_MOST_SECONDS_A_ROW} on average. Shorten its loops and repeats."
                )
            return


def _clues(task: Task, answer_field: str | None, reasoning_field: str | None) -> Clues:
    rows = task.questions[:50]
    columns = [name for name in rows[0].fields if all(row.accepts(row.fields[name], task.kind) for row in rows)]
    answers = {row.answer for row in task.questions}
    gold_fields = {name for row in rows if task.kind == "object" for name in object_of(row.answer)}
    # With no labels, a kind other than these says that the answer is one value.
    has_labels = any(answers) or task.kind not in ("text", "object")
    return Clues(answer_field, reasoning_field, answers, columns, gold_fields, has_labels)


def _replies(opened: OpenedPrompt, clues: Clues) -> ReplyFormat:
    """The format of the replies. A shipped prompt keeps its own, unless flags or new gold answers change it."""
    if opened.saved and not (clues.answer_field or clues.reasoning_field):
        replies = opened.saved.replies
        if not (replies.is_whole and clues.has_labels):
            return replies
        clues = replace(clues, reasoning_field=replies.reasoning)
    return reply_format(opened.file, clues)


def _check_gold_fields(task: Task, template: PromptFileTemplate) -> None:
    """Refuse gold objects that no reply could match."""
    given, first = template.given, task.questions[0]
    if task.kind != "object" or not first.answer:
        return
    names = sorted(set.intersection(*({*object_of(row.answer)} for row in task.questions[:_ROWS_TRIED])))
    told = field_key(f"{given.file.filled(given.values(first))} {given.settings}")
    if unasked := [quoted(name) for name in names if not all(field_key(part) in told for part in name.split("."))]:
        raise BadInput(
            f"Every gold answer has {listed(unasked)}, which {given.file.name} never asks for, so no reply could be "
            "right. Give the field one name in both, take it out of the gold answers, or grade one field with "
            "--answer-field NAME."
        )
    if shots_in(given.file, template.asking) and not template.demos:
        raise BadInput(
            f"The gold answers are objects, such as {quoted(first.answer)}, but the demos hold none when they are read "
            f"as {given.replies.describe()}. Give the fields the same names in both."
        )


def _notes(template: PromptFileTemplate, shown: int, has_scorer: bool) -> Iterator[str]:
    file, replies = template.given.file, template.given.replies
    if shown:
        yield f"{counted(shown, 'row')} will not be scored, being among the prompt's own demos."
    if not replies.has_room:
        yield (
            "The format of the replies has no room for reasoning, and stepdial never changes it, so no reasoning is "
            'added or rewritten. To try reasoning, give it a place, such as a field "reasoning" before the answer. If '
            "it has one, name it with --reasoning-field."
        )
        if not (template.demos or has_scorer):
            yield "With no demos either, a sweep needs a --scorer, several models or values of --thinking."
    elif not (template.can_add_demos or any(demo.steps for demo in template.demos)):
        why = "a logged request may be private" if file.is_from_a_log else "a demo could not show all of a question"
        yield f"The prompt has no demos that reason, and none are added, since {why}. Length hints are swept."
    elif not template.demos:
        yield f"No demos were found in {file.name}, so the model drafts some in its format."
    elif template.drafts:
        yield f"The demos in {file.name} have no reasoning, so the model drafts others that do."
    if not template.demos and not file.is_from_a_log:
        yield f"If the prompt has demos inside its text, mark each as {HOW_TO_MARK}. The marks are not sent."
    if answers_first := [s for s, d in template.shots.items() if d.steps and _answers_first(template, s.reply)]:
        yield (
            f"{counted(len(answers_first), 'demo')} give the answer before the reasoning, which then cannot help the "
            "model reach it."
        )
    if left_out := [k for k in NOT_SENT if _matters(k, file.body.get(k))]:
        yield f"One whole reply is read for a question, so {listed(left_out)} is not sent. The shipped file keeps it."


def _answers_first(template: PromptFileTemplate, reply: str) -> bool:
    parts = template.given.replies.parts(reply)
    return bool(
        parts
        and parts.span
        and parts.answer.strip() in reply[: parts.span[0]]
        and parts.answer not in reply[parts.span[1] :]
    )


def _matters(setting: str, value: Any) -> bool:
    return bool(value) and (setting != "n" or value != 1)
