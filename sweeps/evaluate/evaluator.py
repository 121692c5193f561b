"""The one way to ask prompts questions and grade the replies. A call that fails has no score of its own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import dspy

from stepdial.errors import BadInput, ModelError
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
from stepdial.models.lm import Call, CallTrace
from stepdial.models.model import Model
from stepdial.models.parallel import run_all
from stepdial.models.records import prompt_text
from stepdial.tasks import Question
from stepdial.tasks.wording import quoted
from stepdial.text.sentences import split_steps
from sweeps.callback import Callback
from sweeps.evaluate.attempt import attempt
from sweeps.evaluate.logged_bar import steer_by_the_best
from sweeps.evaluate.pairs import ask_together
from sweeps.evaluate.scoreboard import Cell, Graded, Outcome, Scoreboard
from sweeps.evaluate.scorer import Measure
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.space.dials.thinking import thinking_family
from sweeps.space.prompts import Prompt
from sweeps.space.template import Output

FAILURES_IN_A_ROW = 25
UNJUDGED_IN_A_ROW = 10
FEWEST_UNREADABLE = 8
# A prompt that samples is scored on replies other than the one that it is compared with. No repeat has this number.
SAMPLE_TO_AGREE_WITH = 1_000_000
_FAILURES: dict[type, str] = {PromptTooLong: "too_long", Refused: "refused", CallFailed: "no_reply"}

# Is told of each new reply, from any thread.
OnBought = Callable[[Prompt, Question, Graded], None]


class _Job(NamedTuple):
    prompt: Prompt
    question: int
    repeat: int
    is_logged: bool


def _in_order(cells: Sequence[Cell], model: Model) -> list[Cell]:
    """Order the model's cells for its cache: a batch of questions for each prompt, and a family's together."""
    profile, own = model.profile, [cell for cell in cells if cell[0].model is model]
    prompts = dict.fromkeys(prompt for prompt, _ in own)
    families = {each: (profile.shares_thinking and thinking_family(each.candidate)) or each for each in prompts}
    places = {each: place for place, each in enumerate(dict.fromkeys(families.values()))}
    turn = {prompt: places[each] for prompt, each in families.items()}
    return sorted(own, key=lambda cell: (cell[1] // profile.batch, turn[cell[0]], cell[1]))


class Evaluator:
    """Asks and grades for the search, the held-out test and `stepdial test`, through the models' store and ledger.

    `on_calls` is told the calls behind each grade. The search steers by `steering_reader`, the one that the run began
    with. A run with `unscoped_pairs` has bought held-out replies that belong to no scope.
    """

    def __init__(
        self,
        task: EvalTask,
        models: Models,
        repeats: int,
        callback: Callback,
        *,
        on_calls: Callable[[Sequence[Call]], None] = lambda calls: None,
        steering_reader: str | None = None,
        unscoped_pairs: bool = False,
    ) -> None:
        self.models, self._template, self._scorer, self._on_calls = models, task.template, task.scorer, on_calls
        reader = steering_reader or task.scorer.reader
        self._steerer = None if reader == task.scorer.reader else task.scorer.with_reader(reader)
        self._repeats, self._callback, self._gold, self._measure = repeats, callback, task.gold, task.measure
        self._unscoped_pairs, self._logged = unscoped_pairs, task.logged
        self._failures_in_a_row = self._unjudged_in_a_row = 0
        self._last_was_stored = True

    def evaluate(
        self,
        board: Scoreboard,
        cells: Sequence[Cell],
        *,
        on_bought: OnBought = lambda *_: None,
        samples: Sequence[int] = (),
    ) -> Cap | None:
        """Ask each cell's prompt its question, and put the grades on the board. Returns the cap that cut it short.

        `samples` are the numbers of the replies to ask for, where those are not the run's repeats.
        """

        def ask(cells: Sequence[Cell]) -> Cap | None:
            if board.gold != "reference":
                return self._ask(board, cells, on_bought, samples)
            unasked, cap = self._record_golds(board, cells)
            cap = self._ask(board, unasked, samples=samples) or cap
            if self._logged and board.baseline and board.phase == "search" and self._measure == "agreement":
                steer_by_the_best(board, baseline_samples=self.models.samples(board.baseline.preview))
            return cap

        return ask_together(ask, board, cells, self.models, self._is_unscoped) if board.is_paired else ask(cells)

    def replies_for(self, cells: int) -> int:
        return cells * self._repeats

    def is_logged(self, prompt: Prompt, board: Scoreboard, repeat: int = 0) -> bool:
        """Whether a log has this reply. It has the baseline's in the search, and its held-out ones to agree with."""
        is_a_reference = board.phase == "search" or repeat == SAMPLE_TO_AGREE_WITH
        return bool(self._logged) and prompt is board.baseline and is_a_reference

    def scores_baseline_afresh(self, board: Scoreboard) -> bool:
        """Whether the baseline is scored on replies other than the references, which makes its own score the bar."""
        assert board.baseline is not None
        # Whatever its temperature, the model may have changed since a log was made.
        return board.phase == "holdout" if self._logged else self.models.samples(board.baseline.preview)

    def references_for(self, board: Scoreboard, questions: int) -> int:
        """The replies that these questions take besides the scored ones."""
        return questions * (board.gold == "reference" and not self._logged and self.scores_baseline_afresh(board))

    def _is_unscoped(self, prompt: Prompt, question: Question) -> bool:
        run = partial(self._template.run, prompt.program, question)
        return self._unscoped_pairs and prompt.model.stored_call(prompt.model.preview(run)) is not None

    def _record_golds(self, board: Scoreboard, cells: Sequence[Cell]) -> tuple[list[Cell], Cap | None]:
        """Make the baseline's answers the gold ones. Returns the cells that are still to be asked.

        A question where it gives no readable answer has no score. The others still answer it, for a later label.
        """
        baseline = board.baseline
        assert baseline is not None
        known, asked, varies = board.references, board.blank(), self.scores_baseline_afresh(board)
        asked.baseline = baseline
        new = [(baseline, place) for place in sorted({place for _, place in cells} - known.keys())]
        cap = self._ask(asked, new, samples=[SAMPLE_TO_AGREE_WITH if varies else 0])
        known |= {place: graded for place, _, graded in asked.rows(baseline)}
        board.questions = tuple(
            replace(each, answer=known[place].usable_answer or "") if place in known else each
            for place, each in enumerate(board.questions)
        )
        _check_readable([graded for graded in known.values() if graded.outcome != "failed"])
        for place, _, graded in asked.rows(baseline):
            if graded.outcome == "failed":
                board.add(baseline, place, 0, graded)
        cells = [cell for cell in cells if cell[1] in known]
        par = self._scorer.par
        for place in () if varies else [place for prompt, place in cells if prompt is baseline]:
            agreeing = replace(known[place], outcome=_outcome(self._measure, par), score=par, steering=par)
            board.add(baseline, place, 0, agreeing if known[place].usable_answer else known[place])
        return [cell for cell in cells if varies or cell[0] is not baseline], cap

    def _ask(
        self,
        board: Scoreboard,
        cells: Sequence[Cell],
        on_bought: OnBought = lambda *_: None,
        samples: Sequence[int] = (),
    ) -> Cap | None:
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
            # Progress does not count a reference that comes from a log.
            if graded.outcome != "failed" and not (job.is_logged and job.repeat == SAMPLE_TO_AGREE_WITH):
                self._callback.advance(replayed)
            self._last_was_stored = replayed
            if not replayed:
                on_bought(job.prompt, question, graded)

        def unstored(model: Model) -> Iterator[_Job]:
            """A run of stored replies is graded on the spot. A thread for each would make a replay far slower."""
            for (prompt, place), repeat in product(_in_order(cells, model), samples or range(self._repeats)):
                job = _Job(prompt, place, repeat, self.is_logged(prompt, board, repeat))
                try:
                    if self._last_was_stored:
                        work(job, stored_only=True)
                        continue
                except NotStored:
                    self._last_was_stored = False
                yield job

        try:
            self._scorer.check(board.questions)
        except BudgetSpent as spent:
            return spent.cap
        try:
            for model in dict.fromkeys(prompt.model for prompt, _ in cells):
                run_all(work, unstored(model), model, partial(self._tick, model))
        finally:
            for job, graded in list(done):
                board.add(job.prompt, job.question, job.repeat, graded)
        return caps[0] if caps else None

    def _tick(self, model: Model) -> None:
        self._callback.tick(model.activity)
        if self.models.ledger.usable_seconds <= 0:
            model.drop_unpaid_work()

    def _grade(self, job: _Job, question: Question, stored_only: bool, scope: str) -> tuple[Graded, bool]:
        """Ask one question, and return the grade and whether it took no new call."""
        prediction = None
        record, lm = partial(attempt, BaseException, stored_only=stored_only, scope=scope), job.prompt.model.lm
        asking = record(repeat=job.repeat, logged=self._logged[question.id] if job.is_logged else None)
        with asking as seen, suppress(dspy.AdapterParseError), dspy.context(lm=lm, trace=None):
            prediction = self._template.run(job.prompt.program, question)
        # The trace is asked even when nothing was raised, as a user's program may swallow errors.
        if seen.failure:
            self._on_calls(seen.calls)
            return self._failed(seen.failure), False
        # A judge's calls are kept apart, as serving the prompt would not make them.
        with record() as judging:
            graded = self._answered(question, prediction, seen)
        self._on_calls([*seen.calls, *judging.calls])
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
        return graded, replayed

    def _answered(
        self, question: Question, prediction: dspy.Prediction | None, seen: CallTrace, judged: bool = True
    ) -> Graded:
        replies = [call.reply for call in seen.calls]
        costs = [call.cost for call in seen.calls if call.cost is not None]
        times = [call.seconds for call in seen.calls if call.seconds is not None]
        output = Output(replies[-1].text if replies else "", prediction)
        has_gold = self._gold != "reference" or bool(question.answer)
        needs_a_grade = judged and has_gold and not (self._scorer.name and replies and replies[-1].finish == "length")
        grade = (self._scorer.grade if needs_a_grade else self._scorer.read)(question, output)
        steering = self._steerer.grade(question, output).score if self._steerer and needs_a_grade else grade.score
        truncated = any(reply.finish == "length" for reply in replies) if grade.cut_off is None else grade.cut_off
        read = _outcome(self._measure, grade.score) if has_gold else "unscored"
        outcome: Outcome = "unreadable" if grade.answer is None else read
        return Graded(
            outcome="truncated" if truncated else outcome,
            score=None if not has_gold else 0.0 if truncated else grade.score,
            steering=None if not has_gold else 0.0 if truncated else steering,
            answer=grade.answer,
            reply=grade.shown or output.reply,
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
            seconds=sum(times) if times and len(times) == len(replies) else None,
        )

    def _not_judged(self, failure: BaseException) -> Graded:
        """Record a judge's failure, and stop if it keeps failing: only matching answers would be left, all right."""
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
        if isinstance(failure, Aborted) and self.models.ledger.usable_seconds <= 0:
            raise BudgetSpent("minutes")
        if isinstance(failure, CallFailed):
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                raise ModelError(f"{FAILURES_IN_A_ROW} calls in a row failed. {failure} Run the same command to go on.")
        if type(failure) not in _FAILURES:
            raise failure
        return Graded("failed", failure=_FAILURES[type(failure)], may_pass=isinstance(failure, CallFailed))


def _outcome(measure: Measure, score: float) -> Outcome:
    if measure == "win rate":
        return "better" if score > 0.5 else "worse" if score < 0.5 else "tie"
    if measure == "agreement":
        return "agrees" if score >= 0.5 else "disagrees"
    return "right" if score >= 0.5 else "wrong"


def _check_readable(replies: Sequence[Graded]) -> None:
    """Refuse a baseline whose replies give nothing to agree with."""
    if len(replies) >= FEWEST_UNREADABLE and not any(graded.usable_answer for graded in replies):
        cut_off = replies[0].outcome == "truncated"
        raise BadInput(
            f"No answer could be read in the baseline's first {len(replies)} replies, so there is nothing to agree "
            f"with. One ends {quoted(replies[0].reply[-200:], 200)}. "
            + ("Raise --max-tokens." if cut_off else "Check --kind, and how the prompt asks for the answer.")
        )
