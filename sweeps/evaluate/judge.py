"""`--scorer judge:MODEL`: a model says whether a free-text answer means the same as the gold one."""

import json
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import dspy

from signatures.judging import JudgeAnswer
from stepdial.answers import extract, same_answer
from stepdial.errors import BadInput
from stepdial.models.failures import CallFailed, PromptTooLong, Refused, UnreadableGrade
from stepdial.models.lm import running_trace
from stepdial.tasks import Question
from stepdial.tasks.wording import quoted
from strategies.writing import LabelledLines
from sweeps.evaluate.attempt import attempt
from sweeps.evaluate.scorer import FreeTextScorer, Grade, JudgeCall, Scorer
from sweeps.models import Models
from sweeps.space.dial import THINKING_LIMIT
from sweeps.space.template import Output

PREFIX = "judge:"
VERDICT_LIMIT = 256
TRIAL_ROWS = 3
_USUAL_VERDICT_TOKENS, _LABEL_TOKENS = 3, 20


class JudgeScorer(FreeTextScorer):
    """Asks a judge about the answer alone, so the reasoning cannot sway it. `samples` are for the forecast."""

    trials = 2 * TRIAL_ROWS

    def __init__(self, model: str, reading: Scorer, samples: Sequence[Question]) -> None:
        super().__init__(PREFIX + model, reading)
        self._model_name, self._samples = model, samples
        self._predict = dspy.Predict(JudgeAnswer)
        self._was_tried = False

    def attach(self, models: Models) -> Sequence[JudgeCall]:
        try:
            model = models.helper(self._model_name)
        except BadInput as error:
            raise BadInput(str(error).replace("--model ", f"--scorer {PREFIX}")) from error
        config = (
            {"max_tokens": models.own_limit(model, THINKING_LIMIT)}
            if model.is_reasoning
            else {"max_tokens": models.own_limit(model, VERDICT_LIMIT), "temperature": 0}
        )
        self._predict.lm, self._ledger = model.lm, models.ledger
        self._predict.update_config(**config)
        asked = fmean(model.count_tokens(each.text + 2 * each.answer) for each in self._samples)
        prompt = asked + model.count_tokens(JudgeAnswer.instructions) + _LABEL_TOKENS
        return [JudgeCall(model, prompt, _USUAL_VERDICT_TOKENS)]

    def check(self, questions: Sequence[Question]) -> None:
        """Refuse a judge that does not accept a gold answer as its own match, or accepts another row's."""
        rows: list[Question] = []
        for row in () if self._was_tried else questions:
            if row.answer and not any(other.accepts(row.answer, "text") for other in rows):
                rows.append(row)
            if len(rows) == TRIAL_ROWS:
                break
        if len(rows) < 2:
            return
        for shift, what in (0, "did not accept the gold answer itself"), (1, "accepted another row's gold answer"):
            answers = [row.answer for row in rows[shift:] + rows[:shift]]
            # One miss may be a hard case, or two golds that mean the same.
            misses = [pair for pair in zip(rows, answers, strict=True) if self._trial(*pair) is bool(shift)]
            if len(misses) > 1:
                row, answer = misses[0]
                raise BadInput(
                    f"The judge {self._model_name} {what} in {len(misses)} of {len(rows)} trials, such as "
                    f"{quoted(answer)} as the answer to {quoted(row.text)}. Its grades would mean nothing. Name "
                    "another judge in --scorer, with a new --out."
                )
        self._was_tried = True

    def _trial(self, row: Question, answer: str) -> bool | None:
        """Whether the judge says yes, or None if its call fails. Each run asks anew, as a served judge can change."""
        with attempt(UnreadableGrade, CallFailed, Refused, PromptTooLong, scope=self._ledger.run_id) as seen:
            return self._accepts(row.text, [row.answer], answer)
        return False if isinstance(seen.failure, UnreadableGrade) else None

    def grade(self, question: Question, output: Output) -> Grade:
        read = self.read(question, output)
        if read.answer is None:
            return read
        golds = (question.answer, *question.aliases)
        is_right = any(same_answer(read.answer, gold, "text") for gold in golds)
        return replace(read, score=float(is_right or self._accepts(question.text, golds, read.answer)))

    def _accepts(self, question: str, golds: Sequence[str], answer: str) -> bool:
        with dspy.context(adapter=LabelledLines(), trace=None):
            verdict = self._predict(
                question=_in_quotes(question), reference=" or ".join(map(_in_quotes, golds)), answer=_in_quotes(answer)
            ).verdict
        trace = running_trace()
        was_cut_off = any(call.reply.finish == "length" for call in trace.calls[-1:])
        if was_cut_off or (said := extract(verdict, "yes_no")) is None:
            trace.failure = UnreadableGrade(f"{self._model_name} said neither yes nor no: {quoted(verdict, 100)}.")
            raise trace.failure
        return said == "yes"


def _in_quotes(text: str) -> str:
    """Quote the text on one line, so that it cannot pass for another of the prompt's labelled lines."""
    return json.dumps(text, ensure_ascii=False)
