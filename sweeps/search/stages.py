"""The search: race the lengths, measure the references, then race TPE's mixes against the leaders."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from stepdial.errors import BadInput, ModelError
from stepdial.models.failures import BudgetSpent, Cap
from strategies.writing import NothingWritten
from sweeps.candidates.prompts import Prompt, PromptBook
from sweeps.planning.budget import Budget
from sweeps.planning.plan import Plan
from sweeps.racing import Race
from sweeps.scoring.evaluation import Cell, Evaluator
from sweeps.search.proposals import Space
from sweeps.search.study import StudyLog
from sweeps.verdict.findings import Findings
from sweeps.watcher import Watcher

LEADERS = 2
KEPT_FROM_THE_WRITER = 0.6
MIXES_A_ROUND = 4
WRITTEN_TRIES_A_MIX = 4
# A rung is topped up to a multiple of this with the references' calls, which would otherwise have a wait of their own.
# It is fixed, so that which calls come first does not depend on --concurrency.
FULL_WAVE = 64


class Search:
    def __init__(
        self,
        plan: Plan,
        book: PromptBook,
        findings: Findings,
        evaluator: Evaluator,
        budget: Budget,
        log: StudyLog,
        watcher: Watcher,
        seed: int,
    ) -> None:
        self._plan, self._book, self._findings, self._evaluator = plan, book, findings, evaluator
        self._board = findings.search
        self._budget, self._log, self._watcher, self._seed = budget, log, watcher, seed
        self._space = Space(plan.lengths, list(book.strategies), book.efforts)
        self._left = plan.share * len(plan.lengths) * plan.efforts + plan.side_share * (
            plan.mixes + len(plan.references)
        )
        self._references: list[Prompt] = []
        self._reference_cells: list[Cell] = []
        self._tops_up = False

    def run(self) -> None:
        try:
            self._race_lengths()
            self._measure_references()
            for done in range(0, self._plan.mixes, MIXES_A_ROUND):
                self._race_mixes(min(MIXES_A_ROUND, self._plan.mixes - done), self._seed + done)
        except BudgetSpent as spent:
            self._findings.stopped_by = spent.cap
        for prompt in self._book.prompts:
            saw_all = len(self._board.scores(prompt)) == len(self._board.questions)
            self._log.end(prompt, self._board, completed=saw_all or prompt in self._findings.ranked[:1])
        self._log.catch_up()

    def _race_lengths(self) -> None:
        self._watcher.stage("Writing the demos")
        entrants = list(dict.fromkeys(self._book.baselines.values()))
        # However many steps the guards turn down, the writer may not use up the calls that would measure them.
        racing = KEPT_FROM_THE_WRITER * self._plan.share * len(self._plan.lengths) * self._plan.efforts
        self._budget.hold_back_for_holdout(and_calls=self._evaluator.replies_for(round(racing)))
        for length in sorted(filter(None, self._plan.lengths), key=abs):
            try:
                entered = [self._book.for_length(length, effort) for effort in self._book.efforts]
            except NothingWritten:
                if length > 0 or max(self._plan.lengths) <= 0:
                    raise
                self._note(f"Length {length} is left out: none of the writer's merges passed the guards.")
            except BudgetSpent as spent:
                self._findings.stopped_by = spent.cap
                self._note(f"Length {length:+d} is left out: the writer has used its part of the budget.")
            else:
                entrants += [prompt for prompt, new in entered if new]
                if not entered[0][1]:
                    self._note(f"Length {length:+d} is left out: it gives the same prompt as {entered[0][0].name}.")
        self._watcher.stage("Searching the lengths")
        # Near a cap the race comes first. In process there is no waiting to fill.
        longest = max(entrants, key=lambda prompt: prompt.size)
        self._tops_up = not longest.model.embedded and longest.model.has_room_for(longest.preview, self._replies_left())
        if self._tops_up:
            self._enter_references()
        self._race(entrants, self._plan.share * len(entrants))

    def _enter_references(self) -> None:
        entered = [self._book.for_reference(name) for name in self._plan.references]
        self._references = [prompt for prompt, new in entered if new]
        questions = range(self._plan.side_share)
        self._reference_cells = [(prompt, question) for question in questions for prompt in self._references]

    def _take_reference_cells(self, count: int) -> list[Cell]:
        taken, self._reference_cells = self._reference_cells[:count], self._reference_cells[count:]
        return taken

    def _measure_references(self) -> None:
        if not self._tops_up:
            self._enter_references()
        if not self._references:
            return
        self._watcher.stage("Measuring the references")
        cap = self._measure(self._take_reference_cells(len(self._reference_cells)), self._references)
        if cap:
            raise BudgetSpent(cap)

    def _race_mixes(self, count: int, seed: int) -> None:
        self._watcher.stage("Searching the strategy mixes")
        self._budget.hold_back_for_holdout()
        newcomers: list[Prompt] = []
        proposals = self._space.proposals(self._findings.ranked, seed)
        for _, (recipe, effort) in zip(range(count * WRITTEN_TRIES_A_MIX), proposals, strict=False):
            with suppress(NothingWritten):
                prompt, new = self._book.for_recipe(recipe, effort)
                newcomers += [prompt] if new else []
            if len(newcomers) == count:
                break
        if newcomers:
            self._race([*self._findings.ranked[:LEADERS], *newcomers], self._plan.side_share * len(newcomers))

    def _race(self, entrants: Sequence[Prompt], calls: int) -> None:
        # An exact tie goes to the earlier entrant, which should be the cheaper.
        entrants = sorted(entrants, key=lambda prompt: prompt.size)
        for prompt in entrants:
            if prompt.trial is None and prompt.recipe:
                self._log.begin(prompt, self._space.point(prompt.recipe, prompt.effort), self._space.distributions())
        known = {
            (place, question): score
            for place, prompt in enumerate(entrants)
            for question, score in self._board.scores(prompt, steering=True).items()
        }
        positions = [prompt.recipe.steps if prompt.recipe and prompt.on_curve else None for prompt in entrants]
        race = Race(len(entrants), len(self._board.questions), calls, known=known, positions=positions)
        earlier = [prompt for prompt in self._findings.ranked if prompt not in entrants]
        while rung := race.next_rung():
            cells = [(entrants[place], question) for place, question in rung]
            spare = -self._evaluator.replies_for(len(cells)) % FULL_WAVE // self._evaluator.replies_for(1)
            cap = self._measure(cells + self._take_reference_cells(spare), (prompt for prompt, _ in cells))
            scores = [self._board.scores(prompt, steering=True) for prompt in entrants]
            for place, prompt in enumerate(entrants):
                if prompt.ruled_out:
                    race.withdraw(place)
            race.record({(place, question): scores[place].get(question) for place, question in rung})
            self._board.picked |= {(entrants[place], question) for place, question in rung}
            self._board.picked -= {(p, q) for place, p in enumerate(entrants) for q in race.fair_questions(place)}
            ranking = [place for place in race.ranking() if scores[place] and not entrants[place].ruled_out]
            self._findings.ranked = [entrants[place] for place in ranking] + earlier
            for place, prompt in enumerate(entrants):
                self._log.report(prompt, self._board)
                if place not in race.alive and prompt not in self._findings.ranked[:LEADERS]:
                    self._log.end(prompt, self._board, completed=False)
            if cap:
                raise BudgetSpent(cap)
        if not self._findings.ranked:
            raise ModelError("No call got a reply: each failed or was refused. Check the model, then run this again.")

    def _measure(self, cells: Sequence[Cell], judged: Iterable[Prompt]) -> Cap | None:
        """Ask the cells, then rule out those of `judged` that do not fit the context window."""
        self._budget.hold_back_for_holdout()
        self._watcher.expect(self._replies_left())
        cap = self._evaluator.measure(self._board, cells, meanwhile=self._log.catch_up)
        self._left = max(self._left - len(cells), 0)
        for prompt in dict.fromkeys(judged):
            if self._is_too_long(prompt):
                self._rule_out(prompt)
        return cap

    def _replies_left(self) -> int:
        return self._evaluator.replies_for(self._left + self._plan.holdout * self._plan.finalists)

    def _is_too_long(self, prompt: Prompt) -> bool:
        """One outsize question is not the prompt's fault, unless the base demos left room for it."""
        asked = {question: graded.failure for question, _, graded in self._board.rows(prompt)}
        too_long = {question for question, failure in asked.items() if failure == "too_long"}
        if not too_long:
            return False
        return 2 * len(too_long) > len(asked) or bool(too_long & self._board.scores(self._book.baseline).keys())

    def _rule_out(self, prompt: Prompt) -> None:
        if prompt in self._book.baselines.values():
            raise BadInput(
                "Even the base demos do not fit the model's context window. Lower --max-tokens, pass fewer or "
                "shorter --demos, or give the server a larger window."
            )
        prompt.ruled_out = "past the context window"
        self._note(f"Prompt {prompt.name} is ruled out: it does not fit the model's context window.")

    def _note(self, text: str) -> None:
        self._findings.notes.append(text)
        self._watcher.note(text)
