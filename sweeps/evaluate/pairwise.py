"""`--scorer judge:MODEL` with no labels: a model compares a reply with the baseline's, in both orders.

The measure is a win rate, in which a tie counts as half. A judge's bias for one position cancels out, and one that
cannot tell a plainly worse reply is refused, since it would call every saving free.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import ClassVar

from programs.prompt_file.passthrough import Passthrough
from programs.prompt_file.program import PromptFileProgram
from signatures.judging import CompareReplies
from stepdial.models.model import Model
from stepdial.tasks import Question
from strategies.writing import LabelledLines
from sweeps.evaluate.judge import PREFIX, TRIAL_ROWS, Judge, in_quotes, trial_rows
from sweeps.evaluate.scorer import FreeTextScorer, Grade, JudgeCall, Scorer
from sweeps.models import Models
from sweeps.space.dial import Parts
from sweeps.space.dials.reference import FREE_REPLY_TOKENS
from sweeps.space.prompt_file_template import PromptFileTemplate
from sweeps.space.task_template import TaskTemplate
from sweeps.space.template import Output, Template

TIE = 0.5
# For a trial, a reply is cut off after this share of its characters, and no later than this many.
_STUMP_SHARE, _LONGEST_STUMP = 0.25, 30
_VERDICT = re.compile(
    r"\W*(?:verdict\W+)?(?:(?:it is |it's )?(?:a )?(tie)\b|(?:reply )?([ab]) *(?:$|[^\w ]|is better))", re.IGNORECASE
)
_FIRST_SCORES = {"a": 1.0, "tie": TIE, "b": 0.0}
_ENCODED_FILE = re.compile(r'(?<!\\)"(?:data:[\w/.+-]+;base64,)?[A-Za-z0-9+/=]{400,}"')


class _TwoReplies(LabelledLines):
    labels: ClassVar[dict[str, str]] = {"first": "Reply A", "second": "Reply B"}


class PairwiseScorer(FreeTextScorer):
    """Scores a reply against the reference that stands as its question's answer. `samples` are for the forecast."""

    measure = "win rate"
    par = TIE
    trials = 2 * TRIAL_ROWS

    def __init__(self, model: str, reading: Scorer, template: Template, samples: Sequence[Question]) -> None:
        super().__init__(PREFIX + model, reading)
        self._model_name, self._template, self._samples = model, template, samples
        self._was_tried = False

    def attach(self, models: Models) -> Sequence[JudgeCall]:
        self._judge = Judge(self._model_name, CompareReplies, _TwoReplies(), models)
        self._task_of, count = task_teller(self._template, models.model), self._judge.model.count_tokens
        replies = fmean(count(row.answer) if row.answer else FREE_REPLY_TOKENS for row in self._samples)
        return 2 * [self._judge.usual_call(fmean(count(self._task_of(row)) for row in self._samples) + 2 * replies)]

    def check(self, questions: Sequence[Question]) -> None:
        """Refuse a judge that does not prefer a reference to its own first words, or to another question's."""
        if self._was_tried or not (rows := trial_rows(questions)):
            return
        stumps = [(row, row.answer[: min(int(_STUMP_SHARE * len(row.answer)), _LONGEST_STUMP)]) for row in rows]
        strays = [(row, rows[at - 1].answer) for at, row in enumerate(rows) if len(rows) > 1]
        for trials, worse in (strays, "the reply to another question"), (stumps, "a reply that was cut short"):
            misses = [trial for trial in trials if self._overrates(*trial)]
            # One miss may be a hard case, or two references that mean the same.
            if 2 * len(misses) > len(trials):
                raise self._judge.refusal(f"did not find {worse} worse than the baseline's", misses, len(trials))
        self._was_tried = True

    def read(self, question: Question, output: Output) -> Grade:
        text = self._reading.free_text(question, output, with_fields=True)
        return Grade(text, 0.0, self._reading.read(question, output).reasoning)

    def grade(self, question: Question, output: Output) -> Grade:
        read = self.read(question, output)
        return read if read.answer is None else replace(read, score=self._score(question, read.answer))

    def _overrates(self, row: Question, worse: str) -> bool:
        return self._judge.fails(lambda: self._score(row, worse) < TIE)

    def _score(self, question: Question, reply: str) -> float:
        if reply.split() == question.answer.split():
            return TIE
        task, ours, theirs = self._task_of(question), in_quotes(reply), in_quotes(question.answer)
        as_first = self._judge.ask(score_of_first, task=task, first=ours, second=theirs)
        as_second = 1 - self._judge.ask(score_of_first, task=task, first=theirs, second=ours)
        return (as_first + as_second) / 2


def score_of_first(said: str) -> float | None:
    """What the judge's words give the reply that it was shown first, or None if they are no verdict."""
    found = _VERDICT.match(said)
    return _FIRST_SCORES[(found[1] or found[2]).lower()] if found else None


def task_teller(template: Template, model: Model) -> Callable[[Question], str]:
    """What the judge is told of a question: the baseline's request with no demos, whose length could sway it."""
    if not isinstance(template, PromptFileTemplate):
        instruction = template.instruction if isinstance(template, TaskTemplate) else ""
        return lambda question: in_quotes(f"{instruction}\n\n{question.text}".strip())
    given = template.given
    original = PromptFileProgram(given.original, given.replies, given.kind, given.labels)
    bare = PromptFileTemplate(original).program(Parts(()), model)

    def task_of(question: Question) -> str:
        values = bare.values(question)
        messages = Passthrough.among(values).around(bare.file.filled(values))
        return _ENCODED_FILE.sub('"(a file, which is not shown)"', in_quotes(messages))

    return task_of
