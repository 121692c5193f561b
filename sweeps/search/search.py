"""The search: race the ladder of lengths and each dial on its own, and then the sampler's proposals."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from stepdial.errors import BadInput, ModelError
from stepdial.models.failures import BudgetSpent, Cap
from strategies.writing import NothingWritten
from sweeps.callback import Callback
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.first_replies import FirstReplies
from sweeps.evaluate.scoreboard import Cell
from sweeps.findings.findings import Findings
from sweeps.goals.scorecard import Scorecard
from sweeps.planning.budget import Budget
from sweeps.planning.plan import Plan
from sweeps.racing.policy import WAVE
from sweeps.search.outlook import Outlook
from sweeps.search.study import SweepStudy
from sweeps.search.turning import FEWEST_PAIRS, FEWEST_PAIRS_EARLY, stuck_settings
from sweeps.space.candidate import Candidate
from sweeps.space.dials.reference import reference
from sweeps.space.dials.steps import at_length
from sweeps.space.dials.thinking import Thinking
from sweeps.space.prompts import Prompt

KEPT_FROM_THE_WRITER = 0.6
PROPOSALS_A_RACE = 4
# A sampler may propose a prompt that has been measured.
TRIES_A_PROPOSAL = 4


class Search:
    """Fills in the findings' ranking. With `checks_first_replies`, it stops if nearly all of them are wrong."""

    def __init__(
        self,
        plan: Plan,
        findings: Findings,
        evaluator: Evaluator,
        budget: Budget,
        study: SweepStudy,
        callback: Callback,
        outlook: Outlook,
        *,
        checks_first_replies: bool,
    ) -> None:
        assert findings.book is not None
        self._plan, self._findings, self._evaluator, self._budget = plan, findings, evaluator, budget
        self._book, self._board, self._goal = findings.book, findings.search, findings.goal
        self._study, self._callback, self._checks_first_replies = study, callback, checks_first_replies
        self._left, self._outlook = plan.search_cells, outlook
        self._references: list[Prompt] | None = None
        self._reference_cells: list[Cell] = []
        self._first_replies = FirstReplies(())
        self._finished: set[Prompt] = set()
        self._stuck: set[tuple[str, str]] = set()

    def run(self, search_id: str) -> None:
        """A search with the same `search_id` is given the proposals that the study holds for it."""
        findings, proposals = self._findings, self._plan.proposals
        try:
            self._race_the_plan()
            self._measure_references()
            for done in range(0, proposals, PROPOSALS_A_RACE):
                self._race_proposals(
                    f"{search_id}-{done // PROPOSALS_A_RACE + 1}", min(PROPOSALS_A_RACE, proposals - done)
                )
        except BudgetSpent as spent:
            findings.stopped_by = spent.cap
        self._finish([prompt for prompt in self._book.prompts if prompt.trial is not None], pruned=False)
        self._study.save()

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
        for prompt in entrants:
            if not prompt.ruled_out:
                self._study.enqueue(prompt)
        # Near a cap the race comes first. A slow model has no waiting to fill.
        longest = max(entrants, key=lambda prompt: prompt.size)
        if not longest.model.profile.slow and longest.model.has_room_for(longest.preview, self._replies_left()):
            self._queue_references()
        if self._checks_first_replies:
            self._first_replies = FirstReplies(entrants)
        self._race(entrants, [], calls)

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
            for prompt in self._references:
                self._study.enqueue(prompt)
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
            self._finish(references, pruned=False)

    def _race_proposals(self, batch: str, count: int) -> None:
        self._callback.stage("Racing the sampler's proposals")
        self._budget.hold_back_for_holdout()
        book, newcomers = self._book, list[Prompt]()
        for number, candidate in islice(self._study.proposals(batch), count * TRIES_A_PROPOSAL):
            if isinstance(written := self._written(candidate), str):
                self._study.decline(number, written)
            else:
                self._study.enqueue(written)
                newcomers.append(written)
            if len(newcomers) == count:
                break
        if newcomers:
            leaders = self._goal.leaders([prompt.name for prompt in self._findings.ranked], book.baseline.name)
            self._race(newcomers, list(map(book.named, leaders)), self._plan.side_share * len(newcomers))

    def _written(self, candidate: Candidate) -> Prompt | str:
        """A proposal's prompt, or why it is not worth a question."""
        book = self._book
        if not book.dials.all_matter(candidate, len(book.base)):
            return "it rewrites reasoning that it does not show"
        if book.dials.role(candidate) == "reference":
            return "the plan names the references"
        try:
            prompt, is_new = book.enter(candidate)
        except NothingWritten as error:
            return str(error)
        return (prompt.ruled_out or prompt) if is_new else f"it is the same prompt as {prompt.title}"

    def _race(self, newcomers: Sequence[Prompt], leaders: Sequence[Prompt], calls: int) -> None:
        """The `leaders` have finished their trials, so the newcomers meet them on questions that they have answered."""
        findings, board = self._findings, self._board
        # An exact tie goes to the earlier entrant, which should be the cheaper.
        entrants = sorted((p for p in (*leaders, *newcomers) if not p.ruled_out), key=lambda prompt: prompt.size)
        questions, to_ask = self._questions_of(leaders)
        cards = self._cards(entrants, questions)
        race = self._goal.race(cards, self._book.baseline.name, to_ask, calls, self._plan.holdout)
        earlier = [prompt for prompt in findings.ranked if prompt not in entrants]
        while rung := race.next_rung():
            cells = [(entrants[place], questions[turn]) for place, turn in rung if entrants[place] not in leaders]
            # The references' calls top the rung up to whole waves, and so need no wait of their own.
            spare = -self._evaluator.replies_for(len(cells)) % WAVE // self._evaluator.replies_for(1)
            cap = self._measure(cells + self._take_reference_cells(spare), (prompt for prompt, _ in cells))
            self._check_that_thinking_turned(FEWEST_PAIRS_EARLY)
            cards = self._cards(entrants, questions)
            for place, prompt in enumerate(entrants):
                if prompt.ruled_out:
                    race.withdraw(place)
            race.record({(place, turn): cards[place].scores.get(turn) for place, turn in rung}, [c.cost for c in cards])
            board.picked |= set(cells)
            # One that was dropped comes back if the rest are ruled out.
            self._finished -= {prompt for prompt, _ in cells}
            for place, prompt in enumerate(entrants):
                if prompt not in self._finished:
                    has_had_all = len({question for question, _, _ in board.rows(prompt)}) == to_ask
                    fair = range(to_ask) if has_had_all else race.fair_questions(place)
                    board.picked -= {(prompt, questions[turn]) for turn in fair}
                    self._study.report(prompt)
            alive, is_over = [entrants[place] for place in race.alive], cap or not race.next_rung()
            if is_over:
                self._check_that_thinking_turned(FEWEST_PAIRS)
            ranking = [entrants[at] for at in race.ranking() if cards[at].scores and not entrants[at].ruled_out]
            # A newcomer that beat no leader has not been shown to beat anyone.
            cut = max((place + 1 for place, prompt in enumerate(ranking) if prompt in leaders), default=0)
            findings.ranked = [*ranking[:cut], *(p for p in earlier if not p.ruled_out), *ranking[cut:]]
            for prompt in entrants:
                if prompt not in alive or is_over:
                    saw_all = len(board.scores(prompt)) == len(board.questions)
                    self._finish([prompt], pruned=prompt not in alive and not saw_all)
            if cap:
                raise BudgetSpent(cap)
            self._outlook.revise(findings, alive, self._left)
        if not findings.ranked:
            if any(row[2].failure == "not_judged" for prompt in entrants for row in board.rows(prompt)):
                raise ModelError("The judge gave no grade to any reply. Check it, or name another in --scorer.")
            raise ModelError("No call got a reply: each failed or was refused. Check the model, then run this again.")

    def _questions_of(self, leaders: Sequence[Prompt]) -> tuple[list[int], int]:
        """The questions of a race, and how many of the first may be asked. Those are a random sample."""
        board = self._board
        if not leaders:
            return list(range(len(board.questions))), len(board.questions)
        anchor = max(leaders, key=lambda prompt: len(board.scores(prompt)))
        fair = board.fair_scores(anchor)
        return [*sorted(fair), *sorted(board.scores(anchor).keys() - fair.keys())], len(fair)

    def _cards(self, entrants: Sequence[Prompt], questions: Sequence[int]) -> list[Scorecard]:
        """The entrants' cards, with the scores numbered as the race numbers its questions."""
        cards = (self._findings.scorecard(prompt, self._board, steering=True) for prompt in entrants)
        return [
            replace(card, scores={turn: card.scores[q] for turn, q in enumerate(questions) if q in card.scores})
            for card in cards
        ]

    def _finish(self, prompts: Iterable[Prompt], *, pruned: bool) -> None:
        for prompt in prompts:
            if prompt not in self._finished:
                self._finished.add(prompt)
                self._study.finish(prompt, pruned=pruned)

    def _measure(self, cells: Sequence[Cell], judged: Iterable[Prompt]) -> Cap | None:
        """Ask the cells, then rule out those of `judged` that do not fit the context window."""
        self._budget.hold_back_for_holdout()
        self._callback.expect(self._replies_left())
        self._study.save()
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
                    "may need less than the budget. A server's own control can be sent in the request's extra body."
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
                "Even the base demos do not fit the model's context window. Lower the token limit, give fewer or "
                "shorter demos, or give the server a larger window."
            )
        prompt.ruled_out = "past the context window"
        self._note(f"The model's context window is too small for {prompt.title}, which is ruled out.")

    def _note(self, text: str) -> None:
        self._findings.notes.append(text)
        self._callback.note(text)
