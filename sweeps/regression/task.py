"""A shipped prompt as a sweep sees one: a program, with the template that runs it and the scorer that grades it."""

from dataclasses import dataclass, replace
from typing import cast

import dspy

from programs.adapter import PlainAdapter, known_answers
from programs.slots import fill
from programs.transcript import transcript
from signatures.answering import Answer
from stepdial.answers import Reader
from stepdial.errors import BadInput, first_line
from stepdial.models.dspy_compat import response_text
from stepdial.models.model import Model
from stepdial.tasks import Question, Splits, Task
from sweeps.evaluate.choice import named_scorer, scorer_to_reuse
from sweeps.evaluate.prompt_file import FormatScorer
from sweeps.evaluate.scoreboard import Gold
from sweeps.evaluate.scorer import AnswerScorer, Grade, Scorer
from sweeps.evaluate.task import EvalTask
from sweeps.exports.asking import check_request, request_from
from sweeps.regression.shipped import ShippedPrompt
from sweeps.runs.holdout_record import answer_digest
from sweeps.space.candidate import Candidate
from sweeps.space.prompt_file_template import PromptFileTemplate
from sweeps.space.prompts import Prompt
from sweeps.space.task_template import TaskTemplate
from sweeps.space.template import Output, Template


class SavedRequest(dspy.Module):
    """Sends `messages.json`, which is what users copy and edit, and reads the reply as our own programs do."""

    def __init__(self, shipped: ShippedPrompt) -> None:
        super().__init__()
        self._shipped = shipped

    def forward(self, question: str) -> dspy.Prediction:
        shipped, lm = self._shipped, dspy.settings.lm
        reply = response_text(lm(request_from(fill(shipped.request, {"question": question}), lm.engine))) or ""
        adapter = PlainAdapter(shipped.kind, choices=known_answers(shipped.kind, question, shipped.record.labels))
        return dspy.Prediction(**adapter.parse(Answer, reply))


@dataclass(frozen=True)
class DigestScorer(Scorer):
    """Scores questions whose gold is only a digest. `reading` reads the answer."""

    reading: Scorer

    def grade(self, question: Question, output: Output) -> Grade:
        grade = self.reading.read(replace(question, answer=""), output)
        return replace(grade, score=float(answer_digest(question, grade.answer) == question.answer))


def task_and_prompt(
    shipped: ShippedPrompt, task: Task, model: Model, own_scorer: str | None
) -> tuple[EvalTask, Prompt]:
    program, template, scorer = _parts(shipped, task)
    if name := scorer_to_reuse(shipped.record.scorer, own_scorer):
        scorer = named_scorer(name, scorer, task.questions, template if shipped.record.measure == "win rate" else None)
    elif shipped.record.scores_by_digest:
        scorer = DigestScorer(scorer)
    try:
        # With a real question, which also shows that the file can be filled in.
        preview = model.preview(lambda: template.run(program, task.questions[0]))
    except BadInput:
        raise
    except (dspy.LMError, ValueError, LookupError, TypeError) as error:
        raise BadInput(f"{shipped.folder / shipped.sent_file} cannot be sent: {first_line(error)}.") from error
    check_request(model, preview, shipped.folder)
    splits = Splits(task.name, (), (), 0, False, (), task.questions)
    # The references that a run recorded are labels to a test.
    gold: Gold = "label" if any(question.answer for question in task.questions) else "none"
    eval_task = EvalTask(splits, template, scorer, task.kind, {}, [*task.notes, *template.notes_on(model)], gold=gold)
    return eval_task, Prompt(Candidate(), "shipped", "the shipped prompt", "reference", (), program, preview, model)


def _parts(shipped: ShippedPrompt, task: Task) -> tuple[dspy.Module, Template, Scorer]:
    if own := shipped.prompt_file:
        return own, PromptFileTemplate(own), FormatScorer(own)
    scorer = AnswerScorer(task.kind, shipped.record.labels, cast(Reader, shipped.record.reader))
    # The user's instruction, which a judge is told, comes before ours.
    instruction, ours, _ = transcript(shipped.request).removeprefix("### system\n").partition(Answer.instructions)
    return SavedRequest(shipped), TaskTemplate(task, instruction if ours else None), scorer
