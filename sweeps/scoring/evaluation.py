"""Asking prompts questions and grading the replies. A call that fails is never a wrong answer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import dspy
from dspy.lm15 import Request

from stepdial.errors import ModelError
from stepdial.models.failures import Aborted, BudgetSpent, CallFailed, Cap, PromptTooLong, Refused
from stepdial.models.model import Model
from stepdial.models.parallel import run_all
from stepdial.models.trace import CallTrace, recording
from stepdial.tasks import Question
from stepdial.text.sentences import split_steps
from sweeps.candidates.prompts import Prompt
from sweeps.planning.budget import Budget
from sweeps.subject import Subject
from sweeps.watcher import Watcher

Phase = Literal["search", "holdout"]
Outcome = Literal["right", "wrong", "unreadable", "truncated", "failed"]
Cell = tuple[Prompt, int]
_Job = tuple[Prompt, int, int, Request | None]

# In process, questions that share a prefix are far quicker together. Elsewhere prompts take turns question by
# question, so that a stop at a budget leaves them with the same questions.
EMBEDDED_BLOCK = 64
FAILURES_IN_A_ROW = 25
_FAILURES: dict[type, str] = {PromptTooLong: "too_long", Refused: "refused", CallFailed: "no_reply"}


@dataclass(frozen=True, slots=True)
class Graded:
    outcome: Outcome
    score: float | None = None
    steering: float | None = None
    answer: str | None = None
    reply: str = ""
    failure: str | None = None
    steps_written: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    reply_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None


class Scoreboard:
    """Every graded reply of one phase, by prompt, question and repeat."""

    def __init__(self, phase: Phase, questions: Sequence[Question]) -> None:
        self.phase, self.questions = phase, questions
        self.picked: set[Cell] = set()
        self._rows: dict[Prompt, dict[int, dict[int, Graded]]] = defaultdict(lambda: defaultdict(dict))

    def add(self, prompt: Prompt, question: int, repeat: int, graded: Graded) -> None:
        self._rows[prompt][question][repeat] = graded

    def rows(self, prompt: Prompt) -> Iterator[tuple[int, int, Graded]]:
        for question, repeats in sorted(self._rows.get(prompt, {}).items()):
            for repeat, graded in sorted(repeats.items()):
                yield question, repeat, graded

    def replies(self, prompt: Prompt) -> list[Graded]:
        return [graded for _, _, graded in self.rows(prompt) if graded.outcome != "failed"]

    def scores(self, prompt: Prompt, *, steering: bool = False) -> dict[int, float]:
        """One score a question, the mean of its repeats. Questions with no reply are left out."""
        found: dict[int, list[float]] = defaultdict(list)
        for question, _, graded in self.rows(prompt):
            if (score := graded.steering if steering else graded.score) is not None:
                found[question].append(score)
        return {question: fmean(scores) for question, scores in found.items()}

    def fair_scores(self, prompt: Prompt) -> dict[int, float]:
        """The scores that are a random sample. A race also picks questions because prompts disagree on them."""
        return {q: score for q, score in self.scores(prompt).items() if (prompt, q) not in self.picked}

    def paired(self, one: Prompt, other: Prompt, *, steering: bool = False) -> tuple[list[float], list[float]]:
        first, second = self.scores(one, steering=steering), self.scores(other, steering=steering)
        shared = sorted(first.keys() & second.keys())
        return [first[question] for question in shared], [second[question] for question in shared]


class Evaluator:
    def __init__(self, subject: Subject, model: Model, budget: Budget, repeats: int, watcher: Watcher) -> None:
        self._subject, self._model, self._budget = subject, model, budget
        self._repeats, self._watcher = repeats, watcher
        self._failures_in_a_row = 0

    def measure(
        self, board: Scoreboard, cells: Sequence[Cell], meanwhile: Callable[[], None] = lambda: None
    ) -> Cap | None:
        """Put the cells' grades on the board. Returns the cap that left some of them unasked, if one did.

        `meanwhile` is called a few times a second while calls are in flight.
        """
        block = EMBEDDED_BLOCK if self._model.embedded else 1
        turn = {prompt: place for place, prompt in enumerate(dict.fromkeys(prompt for prompt, _ in cells))}
        ordered = sorted(cells, key=lambda cell: (cell[1] // block, turn[cell[0]], cell[1]))
        caps: list[Cap] = []
        done: list[tuple[Prompt, int, int, Graded]] = []

        def unstored() -> Iterator[_Job]:
            for prompt, question in ordered:
                request = self._subject.request_for(prompt.preview, board.questions[question])
                for repeat in range(self._repeats):
                    if request and (graded := self._replay(request, board.questions[question], repeat)):
                        done.append((prompt, question, repeat, graded))
                    else:
                        yield prompt, question, repeat, request

        def work(job: _Job) -> None:
            prompt, question, repeat, request = job
            try:
                # Past a cap the other jobs still run, since stored replies are free: a resumed run finds them all.
                graded = self._grade(prompt, board.questions[question], repeat, request)
            except BudgetSpent as spent:
                caps.append(spent.cap)
            else:
                done.append((prompt, question, repeat, graded))

        def tick() -> None:
            self._tick()
            meanwhile()

        try:
            run_all(work, unstored(), self._model, tick)
        finally:
            for row in list(done):
                board.add(*row)
        return caps[0] if caps else None

    def replies_for(self, cells: int) -> int:
        return cells * self._repeats

    def _tick(self) -> None:
        self._watcher.tick()
        if self._model.embedded and self._budget.out_of_time():
            self._model.embedded.abort()

    def _replay(self, request: Request, question: Question, repeat: int) -> Graded | None:
        """A stored reply, graded on the spot. A thread for each would make a replay several times slower."""
        if (call := self._model.stored_call(request, repeat)) is None:
            return None
        self._budget.observe([call])
        self._watcher.advance(replayed=True)
        return self._answered(question, None, CallTrace(repeat, [call]))

    def _grade(self, prompt: Prompt, question: Question, repeat: int, request: Request | None) -> Graded:
        prediction = None
        with recording(repeat) as trace:
            try:
                if request:
                    self._model.lm(request)
                else:
                    with dspy.context(lm=self._model.lm, trace=None):
                        prediction = self._subject.ask(prompt.program, question)
            except Exception as error:
                if trace.failure is None and not isinstance(error, dspy.AdapterParseError):
                    raise
        # The trace is asked even when nothing was raised, as a user's program may swallow errors.
        graded = self._failed(prompt, trace.failure) if trace.failure else self._answered(question, prediction, trace)
        self._budget.observe(trace.calls)
        self._watcher.advance(replayed=all(call.replayed for call in trace.calls))
        return graded

    def _answered(self, question: Question, prediction: dspy.Prediction | None, trace: CallTrace) -> Graded:
        if not all(call.replayed for call in trace.calls):
            self._failures_in_a_row = 0
        replies = [call.reply for call in trace.calls]
        costs = [call.cost for call in trace.calls if call.cost is not None]
        text = replies[-1].text if replies else ""
        grade = self._subject.grade(question, prediction, text)
        truncated = any(reply.finish == "length" for reply in replies) if grade.cut_off is None else grade.cut_off
        outcome: Outcome = "unreadable" if grade.answer is None else "right" if grade.score >= 0.5 else "wrong"
        return Graded(
            outcome="truncated" if truncated else outcome,
            score=0.0 if truncated else grade.score,
            steering=0.0 if truncated else grade.steering,
            answer=grade.answer,
            reply=grade.shown or text,
            steps_written=len(split_steps(grade.reasoning)),
            calls=len(replies),
            prompt_tokens=sum(reply.prompt_tokens for reply in replies),
            cached_tokens=sum(reply.cached_tokens for reply in replies),
            reply_tokens=sum(reply.reply_tokens for reply in replies),
            reasoning_tokens=sum(reply.reasoning_tokens for reply in replies),
            cost=sum(costs) if len(costs) == len(replies) else None,
        )

    def _failed(self, prompt: Prompt, failure: BaseException) -> Graded:
        if isinstance(failure, Aborted) and self._budget.out_of_time():
            raise BudgetSpent("minutes")
        if isinstance(failure, CallFailed):
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                raise ModelError(f"{FAILURES_IN_A_ROW} calls in a row failed. {failure} Run the same command to go on.")
        if type(failure) not in _FAILURES:
            raise failure
        return Graded("failed", failure=_FAILURES[type(failure)])
