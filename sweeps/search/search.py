"""The search: find the demos and the setting to start from, race the other dials on those, and then the proposals."""

from collections.abc import Iterable, Sequence

from programs.references import ZERO_SHOT_COT
from stepdial.errors import BadInput, ModelError
from stepdial.models.failures import BudgetSpent, Cap
from stepdial.tasks.wording import quoted
from strategies.writing import NothingWritten
from sweeps.callback import Callback
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.first_replies import FirstReplies
from sweeps.evaluate.scoreboard import Cell
from sweeps.findings.findings import Findings
from sweeps.planning.budget import Budget
from sweeps.planning.plan import Plan
from sweeps.search.heat import Heat
from sweeps.search.opening import better_baseline, has_a_choice, leading_start, opening_depth
from sweeps.search.outlook import Outlook
from sweeps.search.study import SweepStudy
from sweeps.search.turning import stuck_settings
from sweeps.space.candidate import Candidate
from sweeps.space.dials.own_demos import OwnDemos
from sweeps.space.dials.reference import reference
from sweeps.space.dials.steps import at_length
from sweeps.space.dials.thinking import Thinking
from sweeps.space.prompts import Prompt

KEPT_FROM_THE_WRITER = 0.6
PROPOSALS_A_RACE = 4
# A sampler may propose a prompt that has been measured.
TRIES_A_PROPOSAL = 4
_IF_THINKING_IS_STUCK = (
    " The model may not take the setting, or may need less than the budget. A server's own control can be sent in the "
    "request's extra body."
)


class Search:
    """Races the plan's prompts, and keeps their ranking in the findings.

    With `checks_first_replies`, it stops if nearly all of them are wrong.
    """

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
        self._first_replies = FirstReplies()
        self._finished: set[Prompt] = set()
        self._stuck: set[tuple[str, str]] = set()

    def run(self, search_id: str) -> None:
        """A search with the same `search_id` is given the proposals that the study holds for it."""
        findings, proposals = self._findings, self._plan.proposals
        try:
            self._race_the_plan()
            for done in range(0, proposals, PROPOSALS_A_RACE):
                count = min(PROPOSALS_A_RACE, proposals - done)
                self._race_proposals(f"{search_id}-{done // PROPOSALS_A_RACE + 1}", count)
        except BudgetSpent as spent:
            findings.stopped_by = spent.cap
        self._pick_baseline()
        self._finish([prompt for prompt in self._book.prompts if prompt.trial is not None], pruned=False)
        self._study.save()

    def _race_the_plan(self) -> None:
        plan, book, dials = self._plan, self._book, self._book.dials
        self._hold_back_for_the_race()
        book.enter(Candidate())
        starts = [variant for variant in plan.variants if OwnDemos.name in variant]
        if starts:
            self._callback.stage("Asking the model to reason in its own way, for demos of its own")
        self._write_variants(starts)
        asked = self._open()
        anchor = dials.anchor or dials.controls[0]

        self._callback.stage("Writing the demos")
        self._hold_back_for_the_race()
        settings = dials.controls if plan.crosses_lengths else [dials.control_of(anchor)]
        for setting in settings:
            book.enter(anchor | setting)
        self._write_variants(dials.on(anchor, variant) for variant in plan.variants if variant not in starts)
        for length in sorted(filter(None, plan.lengths), key=abs):
            # Added steps are what a search for a gain is about. They never save anything.
            is_sought = length > 0 and not (self._findings.goal.claim == "saving" and plan.variants)
            is_needed = is_sought or not (max(plan.lengths) > 0 or plan.variants)
            self._write(
                f"Length {length:+d}", [anchor | setting | at_length(length) for setting in settings], is_needed
            )
        for name in plan.references:
            book.enter(dials.on(anchor, reference(name)))

        self._callback.stage("Searching the lengths")
        self._enter(book.prompts)
        # The opening may add a few prompts to the plan, and a variant may be left out. The race keeps its calls.
        entrants = plan.entrants if plan.variants and not plan.exhaustive else len(book.prompts)
        self._race(book.prompts, [], max(plan.share * entrants - asked, 0))

    def _hold_back_for_the_race(self) -> None:
        """However many steps the guards turn down, the writer may not use up the calls that would measure them."""
        racing = KEPT_FROM_THE_WRITER * (self._left - self._plan.side_share * self._plan.proposals)
        self._budget.hold_back_for_holdout(and_calls=self._evaluator.replies_for(max(round(racing), 0)))

    def _open(self) -> int:
        """Ask the prompts that the others will build on, or be measured against. Returns the number of cells."""
        plan, book, findings = self._plan, self._book, self._findings
        if plan.picks_baseline:
            book.enter(reference(ZERO_SHOT_COT))
        openers = [prompt for prompt in book.prompts if not prompt.ruled_out]
        if not (has_a_choice(plan, book) and len(openers) > 1):
            return 0
        self._callback.stage("Comparing the prompts to start from")
        depth = opening_depth(plan, len(openers))
        cells = [(prompt, question) for question in range(depth) for prompt in openers]
        self._enter(openers)
        cap = self._measure(cells, openers)
        self._check_that_thinking_turned(is_final=False)
        for prompt in openers:
            self._study.report(prompt)
        findings.ranked = Heat(findings, openers, [], 0, plan.holdout).ranking()
        if cap:
            raise BudgetSpent(cap)
        book.anchor_at(leading_start(findings, plan))
        self._pick_baseline()
        return len(cells)

    def _pick_baseline(self) -> None:
        if self._plan.picks_baseline:
            self._findings.measure_against(better_baseline(self._findings))

    def _enter(self, prompts: Sequence[Prompt]) -> None:
        """Give each prompt a trial, unless it has one."""
        if self._checks_first_replies:
            self._first_replies.watch([p for p in prompts if not self._evaluator.is_logged(p, self._board)])
        for prompt in prompts:
            if prompt.trial is None and not prompt.ruled_out:
                self._study.enqueue(prompt)

    def _write_variants(self, variants: Iterable[Candidate]) -> None:
        for variant in variants:
            self._write(f'The "{self._book.dials.label(variant)}" prompt', [variant], is_needed=False)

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

    def _race_proposals(self, batch: str, count: int) -> None:
        self._callback.stage("Racing the sampler's proposals")
        self._budget.hold_back_for_holdout()
        book, newcomers, declined = self._book, list[Prompt](), 0
        for number, candidate in self._study.proposals(batch, count * TRIES_A_PROPOSAL):
            if isinstance(written := self._written(candidate), str):
                self._study.decline(number, written)
                declined += 1
            else:
                self._study.enqueue(written)
                newcomers.append(written)
            if len(newcomers) == count:
                break
        if declined and len(newcomers) < count:
            self._note(f"The sampler found {len(newcomers)} of {count} new prompts, and repeated {declined} others.")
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
        findings, board = self._findings, self._board
        heat = Heat(findings, newcomers, leaders, calls, self._plan.holdout)
        while not heat.is_over:
            cells = heat.next_cells()
            asked = list(dict.fromkeys(prompt for prompt, _ in cells))
            cap = self._measure(cells, asked)
            self._check_that_thinking_turned(is_final=False)
            heat.record(cells)
            if is_over := bool(cap) or heat.is_over:
                self._check_that_thinking_turned(is_final=True)
            findings.ranked, alive = heat.ranking(), heat.alive
            # One that was dropped comes back if the rest are ruled out.
            self._finished.difference_update(asked)
            for prompt in asked:
                self._study.report(prompt)
            for prompt in heat.entrants:
                if (is_dropped := prompt not in alive) or is_over:
                    self._finish([prompt], pruned=is_dropped and len(board.scores(prompt)) < len(board.questions))
            if cap:
                raise BudgetSpent(cap)
            self._outlook.revise(findings, alive, self._left)
        if not findings.ranked:
            if any(row[2].failure == "not_judged" for prompt in heat.entrants for row in board.rows(prompt)):
                raise ModelError("The judge gave no grade to any reply. Check it, or name another in --scorer.")
            if unread := next((each.reply for each in board.references.values() if each.reply), None):
                raise BadInput(
                    f"No answer could be read in the baseline's replies, so there is nothing to agree with. One ends "
                    f"{quoted(unread[-200:], 200)}. Say where the answer is with --answer-field, or check --kind."
                )
            raise ModelError("No call got a reply: each failed or was refused. Check the model, then run this again.")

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
        for prompt in judged:
            if self._is_too_long(prompt):
                self._rule_out(prompt)
        return cap

    def _check_that_thinking_turned(self, *, is_final: bool) -> None:
        dial = next((dial for dial in self._book.dials.crossed if isinstance(dial, Thinking)), None)
        for stuck in stuck_settings(dial, self._book.prompts, self._board, is_final=is_final) if dial else ():
            for prompt in stuck.prompts:
                prompt.ruled_out = "the thinking dial did not turn"
            if stuck.setting not in self._stuck:
                outcome = "so there is no verdict on that" if stuck.prompts else "so the setting itself earns no credit"
                advice = "" if self._stuck else _IF_THINKING_IS_STUCK
                self._findings.warnings.append(f"The thinking dial did not turn: {stuck.seen}, {outcome}.{advice}")
                self._stuck.add(stuck.setting)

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
