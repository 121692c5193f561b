"""The search: race the lengths and variants, measure the references, then race new proposals against the leaders."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from stepdial.errors import BadInput, ModelError
from stepdial.models.failures import BudgetSpent, Cap
from strategies.writing import NothingWritten
from sweeps.callback import Callback
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.first_replies import FirstReplies
from sweeps.evaluate.scoreboard import Cell
from sweeps.goals.findings import Findings
from sweeps.goals.goal import LEADERS
from sweeps.planning.budget import Budget
from sweeps.planning.plan import Plan
from sweeps.racing.waves import WAVE
from sweeps.search import proposals
from sweeps.search.outlook import Outlook
from sweeps.search.study import StudyLog
from sweeps.search.turning import FEWEST_PAIRS, FEWEST_PAIRS_EARLY, stuck_settings
from sweeps.space.candidate import Candidate
from sweeps.space.dials.reference import reference
from sweeps.space.dials.steps import at_length
from sweeps.space.dials.thinking import Thinking
from sweeps.space.prompts import Prompt

KEPT_FROM_THE_WRITER = 0.6
MIXES_A_ROUND = 4
WRITTEN_TRIES_A_MIX = 4


class Search:
    """With `checks_first_replies`, it stops if nearly all of them are wrong."""

    def __init__(
        self,
        plan: Plan,
        findings: Findings,
        evaluator: Evaluator,
        budget: Budget,
        log: StudyLog,
        callback: Callback,
        outlook: Outlook,
        *,
        checks_first_replies: bool,
    ) -> None:
        assert findings.book is not None
        self._plan, self._findings, self._evaluator, self._budget = plan, findings, evaluator, budget
        self._book, self._board, self._goal = findings.book, findings.search, findings.goal
        self._log, self._callback, self._checks_first_replies = log, callback, checks_first_replies
        self._left, self._outlook = plan.search_cells, outlook
        self._references: list[Prompt] | None = None
        self._reference_cells: list[Cell] = []
        self._first_replies = FirstReplies(())
        self._stuck: set[tuple[str, str]] = set()

    def run(self, seed: int) -> None:
        plan, dials, findings = self._plan, self._book.dials, self._findings
        try:
            self._race_the_plan()
            self._measure_references()
            if plan.combinations:
                joined = proposals.combinations(dials, self._ranked(), self._book.baseline.candidate)
                self._race_newcomers("Combining what did best", joined, plan.combinations)
            for done in range(0, plan.mixes, MIXES_A_ROUND):
                count = min(MIXES_A_ROUND, plan.mixes - done)
                mixes = islice(
                    proposals.mixes(dials, plan.lengths, self._ranked(), seed + done), count * WRITTEN_TRIES_A_MIX
                )
                self._race_newcomers("Searching the strategy mixes", mixes, count)
        except BudgetSpent as spent:
            self._findings.stopped_by = spent.cap
        self._check_that_thinking_turned(FEWEST_PAIRS)
        if findings.ranked:
            findings.ranked = [prompt for prompt in findings.ranked if not prompt.ruled_out] or [self._book.baseline]
        for prompt in self._book.prompts:
            saw_all = len(self._board.scores(prompt)) == len(self._board.questions)
            self._log.end(prompt, self._board, completed=saw_all or prompt in self._findings.ranked[:1])
        self._log.catch_up()

    def _ranked(self) -> list[Candidate]:
        return [prompt.candidate for prompt in self._findings.ranked]

    def _race_the_plan(self) -> None:
        plan, book = self._plan, self._book
        self._callback.stage("Writing the demos")
        # However many steps the guards turn down, the writer may not use up the calls that would measure them.
        racing = KEPT_FROM_THE_WRITER * plan.share * plan.entrants
        self._budget.hold_back_for_holdout(and_calls=self._evaluator.replies_for(round(racing)))
        for control in book.dials.controls:
            book.enter(control)
        for variant in plan.variants:
            self._write(f'The "{book.dials.name(variant)}" prompt', [variant], is_needed=False)
        for length in sorted(filter(None, plan.lengths), key=abs):
            crossed = [at_length(length) | control for control in book.dials.controls]
            is_needed = length > 0 or not (max(plan.lengths) > 0 or plan.variants)
            self._write(f"Length {length:+d}", crossed, is_needed)
        entrants, calls = book.prompts, plan.share * len(book.prompts)

        self._callback.stage("Searching the lengths")
        if self._goal.races_references:
            raced = self._enter_references()
            entrants, calls, self._references = entrants + raced, calls + plan.side_share * len(raced), []
        # Near a cap the race comes first. A slow model has no waiting to fill.
        longest = max(entrants, key=lambda prompt: prompt.size)
        if not longest.model.profile.slow and longest.model.has_room_for(longest.preview, self._replies_left()):
            self._queue_references()
        if self._checks_first_replies:
            self._first_replies = FirstReplies(entrants)
        self._race(entrants, calls)

    def _write(self, what: str, candidates: Sequence[Candidate], is_needed: bool) -> None:
        try:
            if self._budget.out_of_time():  # The template writer makes no call that the ledger could refuse.
                raise BudgetSpent("minutes")
            (prompt, is_new), *_ = map(self._book.enter, candidates)
        except NothingWritten as error:
            if is_needed:
                raise
            self._note(f"{what} is left out. {error}")
        except BudgetSpent as spent:
            self._findings.stopped_by = spent.cap
            self._note(f"{what} is left out: the writer has used its part of the budget.")
        else:
            # With no demos, most dials have nothing to change.
            if not is_new and self._book.base:
                self._note(f"{what} is left out: it gives the same prompt as {prompt.title}.")

    def _enter_references(self) -> list[Prompt]:
        entered = (self._book.enter(reference(name)) for name in self._plan.references)
        return [prompt for prompt, is_new in entered if is_new]

    def _queue_references(self) -> list[Prompt]:
        if self._references is None:
            self._references, questions = self._enter_references(), range(self._plan.side_share)
            self._reference_cells = [(prompt, question) for question in questions for prompt in self._references]
        return self._references

    def _take_reference_cells(self, count: int) -> list[Cell]:
        taken, self._reference_cells = self._reference_cells[:count], self._reference_cells[count:]
        return taken

    def _measure_references(self) -> None:
        if references := self._queue_references():
            self._callback.stage("Measuring the references")
            if cap := self._measure(self._take_reference_cells(len(self._reference_cells)), references):
                raise BudgetSpent(cap)

    def _race_newcomers(self, stage: str, candidates: Iterator[Candidate], count: int) -> None:
        self._callback.stage(stage)
        self._budget.hold_back_for_holdout()
        newcomers: list[Prompt] = []
        for candidate in candidates:
            with suppress(NothingWritten):
                prompt, is_new = self._book.enter(candidate)
                newcomers += [prompt] if is_new else []
            if len(newcomers) == count:
                break
        if newcomers:
            leaders = self._goal.leaders([prompt.name for prompt in self._findings.ranked], self._book.baseline.name)
            self._race([*map(self._book.named, leaders), *newcomers], self._plan.side_share * len(newcomers))

    def _race(self, entrants: Sequence[Prompt], calls: int) -> None:
        findings, board = self._findings, self._board
        # An exact tie goes to the earlier entrant, which should be the cheaper.
        entrants = sorted((prompt for prompt in entrants if not prompt.ruled_out), key=lambda prompt: prompt.size)
        for prompt in entrants:
            if prompt.trial is None:
                self._log.begin(prompt, self._book.dials)
        cards = [findings.scorecard(prompt, board, steering=True) for prompt in entrants]
        race = self._goal.race(cards, self._book.baseline.name, len(board.questions), calls, self._plan.holdout)
        earlier = [prompt for prompt in findings.ranked if prompt not in entrants]
        while rung := race.next_rung():
            cells = [(entrants[place], question) for place, question in rung]
            # The references' calls top the rung up to whole waves, and so need no wait of their own.
            spare = -self._evaluator.replies_for(len(cells)) % WAVE // self._evaluator.replies_for(1)
            cap = self._measure(cells + self._take_reference_cells(spare), (prompt for prompt, _ in cells))
            self._check_that_thinking_turned(FEWEST_PAIRS_EARLY)
            cards = [findings.scorecard(prompt, board, steering=True) for prompt in entrants]
            for place, prompt in enumerate(entrants):
                if prompt.ruled_out:
                    race.withdraw(place)
            scores = {(place, question): cards[place].scores.get(question) for place, question in rung}
            race.record(scores, [card.cost for card in cards])
            board.picked |= set(cells)
            board.picked -= {(p, q) for place, p in enumerate(entrants) for q in race.fair_questions(place)}
            ranking = [place for place in race.ranking() if cards[place].scores and not entrants[place].ruled_out]
            findings.ranked = [entrants[place] for place in ranking] + earlier
            for place, prompt in enumerate(entrants):
                self._log.report(prompt, board)
                if place not in race.alive and prompt not in findings.ranked[:LEADERS]:
                    self._log.end(prompt, board, completed=False)
            if cap:
                raise BudgetSpent(cap)
            self._outlook.revise(findings, [entrants[place] for place in race.alive], self._left)
        if not findings.ranked:
            if any(row[2].failure == "not_judged" for prompt in entrants for row in board.rows(prompt)):
                raise ModelError("The judge gave no grade to any reply. Check it, or name another in --scorer.")
            raise ModelError("No call got a reply: each failed or was refused. Check the model, then run this again.")

    def _measure(self, cells: Sequence[Cell], judged: Iterable[Prompt]) -> Cap | None:
        """Ask the cells, then rule out those of `judged` that do not fit the context window."""
        self._budget.hold_back_for_holdout()
        self._callback.expect(self._replies_left())
        self._log.catch_up()
        cap = self._evaluator.evaluate(self._board, cells, on_bought=self._first_replies.add)
        self._left = max(self._left - len(cells), 0)
        for prompt in dict.fromkeys(judged):
            if self._is_too_long(prompt):
                self._rule_out(prompt)
        return cap

    def _check_that_thinking_turned(self, fewest_pairs: int) -> None:
        dial = next((dial for dial in self._book.dials.crossed if isinstance(dial, Thinking)), None)
        for stuck in stuck_settings(dial, self._book.prompts, self._board, fewest_pairs) if dial else ():
            for prompt in stuck.prompts:
                prompt.ruled_out = "the thinking dial did not turn"
            if stuck.setting not in self._stuck:
                self._stuck.add(stuck.setting)
                outcome = "so there is no verdict on that" if stuck.prompts else "so the setting itself earns no credit"
                self._findings.warnings.append(
                    f"The thinking dial did not turn: {stuck.seen}, {outcome}. The model may not take the setting, or "
                    "may need less than the budget. --extra-body sends a server's own control."
                )

    def _replies_left(self) -> int:
        return self._evaluator.replies_for(
            self._left + self._plan.holdout * (self._plan.finalists + len(self._plan.bystanders))
        )

    def _is_too_long(self, prompt: Prompt) -> bool:
        """One outsize question is not the prompt's fault, unless the baseline left room for it."""
        asked = {question: graded.failure for question, _, graded in self._board.rows(prompt)}
        too_long = {question for question, failure in asked.items() if failure == "too_long"}
        if not too_long:
            return False
        return 2 * len(too_long) > len(asked) or bool(too_long & self._board.by_question(self._book.baseline).keys())

    def _rule_out(self, prompt: Prompt) -> None:
        if prompt is self._book.control_of(prompt):
            raise BadInput(
                "Even the base demos do not fit the model's context window. Lower --max-tokens, pass fewer or "
                "shorter --demos, or give the server a larger window."
            )
        prompt.ruled_out = "past the context window"
        self._note(f"The model's context window is too small for {prompt.title}, which is ruled out.")

    def _note(self, text: str) -> None:
        self._findings.notes.append(text)
        self._callback.note(text)
