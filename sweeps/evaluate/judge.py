"""`--scorer judge:MODEL`: asking a model for a verdict, and the judge that compares an answer with the gold one."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeVar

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
# JSON leaves these as they are, and a model may take them for the end of a line.
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")

Verdict = TypeVar("Verdict")


class Judge:
    """A model that gives a verdict of one word, through the reply store and the caps."""

    def __init__(self, name: str, signature: type[dspy.Signature], adapter: LabelledLines, models: Models) -> None:
        try:
            self.model = model = models.helper(name)
        except BadInput as error:
            raise BadInput(str(error).replace("--model ", f"--scorer {PREFIX}")) from error
        config = (
            {"max_tokens": models.own_limit(model, THINKING_LIMIT)}
            if model.is_reasoning
            else {"max_tokens": models.own_limit(model, VERDICT_LIMIT), "temperature": 0}
        )
        self._name, self._adapter, self._ledger = name, adapter, models.ledger
        self._predict = dspy.Predict(signature, **config)
        self._predict.lm = model.lm

    def usual_call(self, tokens_to_judge: float) -> JudgeCall:
        instruction = self.model.count_tokens(self._predict.signature.instructions) + _LABEL_TOKENS
        return JudgeCall(self.model, tokens_to_judge + instruction, _USUAL_VERDICT_TOKENS)

    def ask(self, read: Callable[[str], Verdict | None], **inputs: str) -> Verdict:
        """The verdict that `read` finds in the reply. Raises UnreadableGrade if there is none."""
        with dspy.context(adapter=self._adapter, trace=None):
            said = self._predict(**inputs).verdict
        trace = running_trace()
        was_cut_off = any(call.reply.finish == "length" for call in trace.calls[-1:])
        if was_cut_off or (verdict := read(said)) is None:
            trace.failure = UnreadableGrade(f"{self._name} gave no verdict: {quoted(said, 100)}.")
            raise trace.failure
        return verdict

    def fails(self, trial: Callable[[], bool], *, if_unreadable: bool = True) -> bool:
        """Whether a trial with a known outcome goes wrong. Each run asks anew, as a served judge can change."""
        with attempt(UnreadableGrade, CallFailed, Refused, PromptTooLong, scope=self._ledger.run_id) as seen:
            return not trial()
        return if_unreadable and isinstance(seen.failure, UnreadableGrade)

    def refusal(self, fault: str, misses: Sequence[tuple[Question, str]], trials: int) -> BadInput:
        row, answer = misses[0]
        return BadInput(
            f"The judge {self._name} {fault} in {len(misses)} of {trials} trials, such as {quoted(answer)} as the "
            f"answer to {quoted(row.text)}. Its grades would mean nothing. Name another judge in --scorer, with a new "
            "--out."
        )


class JudgeScorer(FreeTextScorer):
    """Asks a judge about the answer alone, so the reasoning cannot sway it. `samples` are for the forecast."""

    trials = 2 * TRIAL_ROWS

    def __init__(self, model: str, reading: Scorer, samples: Sequence[Question]) -> None:
        super().__init__(PREFIX + model, reading)
        self._model_name, self._samples = model, samples
        self._was_tried = False

    def attach(self, models: Models) -> Sequence[JudgeCall]:
        self._judge = judge = Judge(self._model_name, JudgeAnswer, LabelledLines(), models)
        return [judge.usual_call(fmean(judge.model.count_tokens(row.text + 2 * row.answer) for row in self._samples))]

    def check(self, questions: Sequence[Question]) -> None:
        """Refuse a judge that does not accept a gold answer as its own match, or accepts another row's."""
        if self._was_tried or len(rows := trial_rows(questions)) < 2:
            return
        for shift, fault in (0, "did not accept the gold answer itself"), (1, "accepted another row's gold answer"):
            answers = [row.answer for row in rows[shift:] + rows[:shift]]
            misses = [pair for pair in zip(rows, answers, strict=True) if self._misjudges(*pair, is_right=not shift)]
            # One miss may be a hard case, or two golds that mean the same.
            if len(misses) > 1:
                raise self._judge.refusal(fault, misses, len(rows))
        self._was_tried = True

    def _misjudges(self, row: Question, answer: str, *, is_right: bool) -> bool:
        return self._judge.fails(
            lambda: self._accepts(row.text, [row.answer], answer) is is_right, if_unreadable=is_right
        )

    def grade(self, question: Question, output: Output) -> Grade:
        read = self.read(question, output)
        if read.answer is None:
            return read
        golds = (question.answer, *question.aliases)
        is_right = any(same_answer(read.answer, gold, "text") for gold in golds)
        return replace(read, score=float(is_right or self._accepts(question.text, golds, read.answer)))

    def _accepts(self, question: str, golds: Sequence[str], answer: str) -> bool:
        texts = {"question": in_quotes(question), "reference": " or ".join(map(in_quotes, golds))}
        return self._judge.ask(lambda said: extract(said, "yes_no"), **texts, answer=in_quotes(answer)) == "yes"


def trial_rows(questions: Sequence[Question]) -> list[Question]:
    """The first few questions whose gold answers all differ."""
    rows: list[Question] = []
    for row in questions:
        if row.answer and not any(other.accepts(row.answer, "text") for other in rows):
            rows.append(row)
        if len(rows) == TRIAL_ROWS:
            break
    return rows


def in_quotes(value: object) -> str:
    """The value as JSON on one line, so that it cannot pass for another of the prompt's labelled lines."""
    return _LINE_BREAKS.sub(r"\\n", json.dumps(value, ensure_ascii=False))
