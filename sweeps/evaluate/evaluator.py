"""Running prompts' programs on questions and grading the replies. A call that fails has no score of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import dspy

from stepdial.errors import ModelError
from stepdial.models.failures import (
    Aborted,
    BudgetSpent,
    CallFailed,
    Cap,
    NotStored,
    PromptTooLong,
    Refused,
    UnreadableGrade,
)
from stepdial.models.lm import CallTrace, recording
from stepdial.models.model import Model
from stepdial.models.parallel import run_all
from stepdial.models.records import prompt_text
from stepdial.models.thinking import NONE
from stepdial.tasks import Question
from stepdial.text.sentences import split_steps
from sweeps.callback import Callback
from sweeps.evaluate.scoreboard import Cell, Graded, Outcome, Scoreboard
from sweeps.evaluate.task import EvalTask
from sweeps.planning.budget import Budget
from sweeps.space.dials.thinking import Thinking
from sweeps.space.prompts import Prompt

FAILURES_IN_A_ROW = 25
UNJUDGED_IN_A_ROW = 10
# A prompt that samples is scored on replies other than the one that it is compared with. No repeat has this number.
SAMPLE_TO_AGREE_WITH = 1_000_000
_FAILURES: dict[type, str] = {PromptTooLong: "too_long", Refused: "refused", CallFailed: "no_reply"}


class _Job(NamedTuple):
    prompt: Prompt
    question: int
    repeat: int


def _in_order(cells: Sequence[Cell], model: Model) -> list[Cell]:
    """The model's own cells: a batch of questions for each prompt in turn, and a question's budgets together."""
    profile, own = model.profile, [cell for cell in cells if cell[0].model is model]

    def family(prompt: Prompt) -> object:
        thinks = profile.shares_thinking and prompt.candidate.get(Thinking.name, NONE) != NONE
        return prompt.candidate | {Thinking.name: None} if thinks else prompt

    families = {prompt: family(prompt) for prompt in dict.fromkeys(prompt for prompt, _ in own)}
    places = {each: place for place, each in enumerate(dict.fromkeys(families.values()))}
    turn = {prompt: places[each] for prompt, each in families.items()}
    return sorted(own, key=lambda cell: (cell[1] // profile.batch, turn[cell[0]], cell[1]))


class Evaluator:
    """The search steers by `steering_reader`: the one that the run began with."""

    def __init__(self, task: EvalTask, budget: Budget, repeats: int, callback: Callback, steering_reader: str) -> None:
        self._template, self._scorer, self._budget = task.template, task.scorer, budget
        self._steerer = None if steering_reader == self._scorer.reader else self._scorer.with_reader(steering_reader)
        self._repeats, self._callback, self._has_labels = repeats, callback, task.has_labels
        self._failures_in_a_row = self._unjudged_in_a_row = 0
        self._last_was_stored = True

    def measure(
        self,
        board: Scoreboard,
        cells: Sequence[Cell],
        meanwhile: Callable[[], None] = lambda: None,
        on_bought: Callable[[Prompt, Question, Graded], None] = lambda *_: None,
        samples: Sequence[int] = (),
    ) -> Cap | None:
        """Put the cells' grades on the board. Returns the cap that left some of them unasked, if one did.

        `meanwhile` is called a few times a second while calls are in flight, and `on_bought` with each new reply.
        `samples` are the numbers of the replies to ask for, where those are not the run's repeats.
        """
        caps: list[Cap] = []
        done: list[tuple[_Job, Graded]] = []

        def work(job: _Job, stored_only: bool = False) -> None:
            question = board.questions[job.question]
            try:
                # Past a cap the other jobs still run, since stored replies are free: a resumed run finds them all.
                graded, replayed = self._grade(job, question, stored_only, board.scopes.get(job.question, ""))
            except BudgetSpent as spent:
                caps.append(spent.cap)
                return
            done.append((job, graded))
            self._last_was_stored = replayed
            if not replayed:
                on_bought(job.prompt, question, graded)

        def unstored(model: Model) -> Iterator[_Job]:
            """A run of stored replies is graded on the spot. A thread for each would make a replay far slower."""
            for job in (
                _Job(*cell, repeat) for cell in _in_order(cells, model) for repeat in samples or range(self._repeats)
            ):
                try:
                    if self._last_was_stored:
                        work(job, stored_only=True)
                        continue
                except NotStored:
                    self._last_was_stored = False
                yield job

        def tick(model: Model) -> None:
            self._tick(model)
            meanwhile()

        try:
            self._scorer.check(board.questions)
        except BudgetSpent as spent:
            return spent.cap
        try:
            for model in dict.fromkeys(prompt.model for prompt, _ in cells):
                run_all(work, unstored(model), model, partial(tick, model))
        finally:
            for job, graded in list(done):
                board.add(*job, graded)
        return caps[0] if caps else None

    def ask_again(
        self, board: Scoreboard, prompt: Prompt, places: Sequence[int]
    ) -> tuple[dict[int, Graded], Cap | None]:
        """One more sample of each question, which does not go on the board."""
        again = board.blank(() if self._has_labels else [replace(each, answer="") for each in board.questions])
        cap = self.measure(again, [(prompt, place) for place in places], samples=[SAMPLE_TO_AGREE_WITH])
        return dict(again.answered(prompt)), cap

    def is_stored(self, prompt: Prompt, question: Question) -> bool:
        """Whether the store has a reply that belongs to no scope."""
        request = prompt.model.preview(partial(self._template.run, prompt.program, question))
        return prompt.model.stored_call(request) is not None

    def replies_for(self, cells: int) -> int:
        return cells * self._repeats

    def _tick(self, model: Model) -> None:
        self._callback.waiting(model.waiting_for)
        self._callback.tick()
        if self._budget.out_of_time():
            model.drop_unpaid_work()

    def _grade(self, job: _Job, question: Question, stored_only: bool, scope: str) -> tuple[Graded, bool]:
        """The grade, and whether it took no new call."""
        prediction = None
        record = partial(recording, stored_only=stored_only, scope=scope)
        with record(job.repeat) as seen, dspy.context(lm=job.prompt.model.lm, trace=None):
            try:
                prediction = self._template.run(job.prompt.program, question)
            except Exception as error:
                if seen.failure is None and not isinstance(error, dspy.AdapterParseError):
                    raise
        # The trace is asked even when nothing was raised, as a user's program may swallow errors.
        if seen.failure:
            self._budget.observe(seen.calls)
            return self._failed(seen.failure), False
        # A judge's calls are kept apart, as serving the prompt would not make them.
        with record() as judging:
            try:
                graded = self._answered(question, prediction, seen)
            except Exception:
                if judging.failure is None:
                    raise
        self._budget.observe([*seen.calls, *judging.calls])
        if isinstance(judging.failure, UnreadableGrade):
            # "Partly" is not yes.
            graded = replace(self._answered(question, prediction, seen, judged=False), failure="not_judged")
        elif judging.failure:
            return self._not_judged(judging.failure), False
        if judging.calls:
            self._unjudged_in_a_row = 0
        replayed = all(call.replayed for call in (*seen.calls, *judging.calls))
        if not replayed:
            self._failures_in_a_row = 0
        self._callback.advance(replayed)
        return graded, replayed

    def _answered(
        self, question: Question, prediction: dspy.Prediction | None, seen: CallTrace, judged: bool = True
    ) -> Graded:
        replies = [call.reply for call in seen.calls]
        costs = [call.cost for call in seen.calls if call.cost is not None]
        text = replies[-1].text if replies else ""
        has_gold = self._has_labels or bool(question.answer)
        needs_a_grade = judged and has_gold and not (self._scorer.name and replies and replies[-1].finish == "length")
        grade = (self._scorer.grade if needs_a_grade else self._scorer.read)(question, prediction, text)
        steering = (
            self._steerer.grade(question, prediction, text).score if self._steerer and needs_a_grade else grade.score
        )
        truncated = any(reply.finish == "length" for reply in replies) if grade.cut_off is None else grade.cut_off
        read: Outcome = "unscored" if not has_gold else "right" if grade.score >= 0.5 else "wrong"
        outcome: Outcome = "unreadable" if grade.answer is None else read
        return Graded(
            outcome="truncated" if truncated else outcome,
            score=None if not has_gold else 0.0 if truncated else grade.score,
            steering=None if not has_gold else 0.0 if truncated else steering,
            answer=grade.answer,
            reply=grade.shown or text,
            fields=grade.fields,
            field_scores=dict.fromkeys(grade.field_scores, 0.0) if truncated else grade.field_scores,
            steps_written=len(split_steps(grade.reasoning)),
            calls=len(replies),
            prompt_tokens=sum(reply.prompt_tokens for reply in replies),
            cached_tokens=sum(reply.cached_tokens for reply in replies),
            reply_tokens=sum(reply.reply_tokens for reply in replies),
            reasoning_tokens=sum(reply.reasoning_tokens for reply in replies),
            cost=sum(costs) if len(costs) == len(replies) else None,
            list_cost=sum(call.list_cost or 0.0 for call in seen.calls),
            prompt_characters=sum(len(prompt_text(call.request)) for call in seen.calls),
        )

    def _not_judged(self, failure: BaseException) -> Graded:
        """Answers that match need no judge, so a judge that keeps failing would leave nothing but right ones."""
        if not isinstance(failure, tuple(_FAILURES)):
            return self._failed(failure)
        self._unjudged_in_a_row += 1
        if self._unjudged_in_a_row >= UNJUDGED_IN_A_ROW:
            raise ModelError(
                f"The judge gave no grade {UNJUDGED_IN_A_ROW} times in a row. {failure} Check it, or name another: "
                "the replies so far are stored."
            )
        return Graded("failed", failure="not_judged", may_pass=isinstance(failure, CallFailed))

    def _failed(self, failure: BaseException) -> Graded:
        if isinstance(failure, Aborted) and self._budget.out_of_time():
            raise BudgetSpent("minutes")
        if isinstance(failure, CallFailed):
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                raise ModelError(f"{FAILURES_IN_A_ROW} calls in a row failed. {failure} Run the same command to go on.")
        if type(failure) not in _FAILURES:
            raise failure
        return Graded("failed", failure=_FAILURES[type(failure)], may_pass=isinstance(failure, CallFailed))
