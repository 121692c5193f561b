"""The held-out test of a sweep: the finalists answer new questions together, and the goal decides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from stepdial.digest import digest
from stepdial.models.failures import Cap
from sweeps.callback import Callback
from sweeps.evaluate.agreement import AgreementEvaluator
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.pairs import ask_together
from sweeps.evaluate.scoreboard import Graded
from sweeps.goals.breakdown import Breakdown
from sweeps.goals.comparison import can_compare, compare, on_what_changed
from sweeps.goals.findings import Findings
from sweeps.goals.goal import Cards, Shortlist
from sweeps.goals.labelling import weigh_labels
from sweeps.planning.plan import ASKED_TWICE
from sweeps.runs.setup import Setup
from sweeps.space.dials.thinking import Effort
from sweeps.space.prompts import Prompt


class HeldOutTest:
    """The finalists are frozen before any held-out question is asked."""

    def __init__(
        self, setup: Setup, findings: Findings, evaluator: Evaluator | AgreementEvaluator, callback: Callback
    ) -> None:
        assert findings.book is not None
        self._setup, self._findings, self._evaluator, self._callback = setup, findings, evaluator, callback
        self._book, self._board, self._goal = findings.book, findings.holdout, findings.goal
        self._shortlist = self._shortlisted()
        self._finalists = [self._book.named(name) for name in self._shortlist.finalists]
        task, settings = setup.task, setup.settings
        tolerance, floor = settings.tolerance / 100, settings.min_accuracy and settings.min_accuracy / 100
        self._breakdown = Breakdown(self._board, self._book.baseline, task.by, tolerance, floor, task.kind == "object")

    def run(self, labels: Mapping[str, str], further: Sequence[Prompt]) -> None:
        """The `further` prompts answer beside the finalists, and play no part in the verdict."""
        findings, shortlist, board = self._findings, self._shortlist, self._board
        self._callback.stage("Testing on held-out questions" if findings.is_held_out else "Comparing the winner")
        findings.stopped_by = self._ask_the_finalists(further) or findings.stopped_by
        cards = {prompt.name: findings.scorecard(prompt, board) for prompt in self._finalists}
        if not can_compare(shortlist, cards):
            return
        if self._setup.models.samples(self._book.baseline.preview):
            self._measure_noise(findings.with_losses(cards, self._breakdown))
        held_out = findings.with_losses(cards, self._breakdown)
        look = self._look()
        test = compare(shortlist, held_out, look)
        # As released, --reasoning-effort leaves the verdict to length wherever another length was tested.
        tested_a_length = test.winner != test.control or test.runner_up is not None
        on_length = tested_a_length and all(isinstance(dial, Effort) for dial in self._book.dials.crossed)
        keeps = self._setup.by_first_rules or on_length
        findings.comparison = test if keeps else on_what_changed(test, shortlist, held_out)
        findings.decision = self._goal.decide(shortlist, held_out, look)
        if isinstance(self._evaluator, AgreementEvaluator):
            weigh_labels(findings, self._evaluator, shortlist, self._breakdown, labels, look)

    def _shortlisted(self) -> Shortlist:
        plan, ranked = self._setup.sizing.plan, tuple(prompt.name for prompt in self._findings.ranked)
        if self._setup.pair:
            return Shortlist(ranked[0], self._book.baseline.name, ranked, plan.holdout)
        shortlist = self._findings.shortlist(plan.finalists, plan.holdout)
        # A size that was asked for by name is kept, or an extended run would ask nothing new.
        return replace(shortlist, questions=plan.holdout) if self._setup.settings.holdout else shortlist

    def _ask_the_finalists(self, further: Sequence[Prompt]) -> Cap | None:
        book, shortlist = self._book, self._shortlist
        everyone = [prompt for prompt in book.prompts if self._setup.settings.hold_out_all and not prompt.ruled_out]
        asked, cap = 0, None
        while not cap:
            so_far = {p.name: self._findings.scorecard(p, self._board, steering=True) for p in self._finalists}
            names, upto = self._goal.next_batch(shortlist, so_far, asked)
            if not names:
                break
            prompts = list(dict.fromkeys([*map(book.named, names), *further, *everyone]))
            self._callback.expect(self._evaluator.replies_for(len(prompts) * (shortlist.questions - asked)))
            cap, asked = self._ask(prompts, range(asked, upto)), upto
        if everyone and not cap:
            return self._ask(everyone, range(asked, self._setup.sizing.plan.holdout))
        return cap

    def _ask(self, prompts: Sequence[Prompt], places: range) -> Cap | None:
        board, evaluator = self._board, self._evaluator
        if not self._findings.is_held_out:
            return evaluator.measure(board, [(prompt, place) for prompt in prompts for place in places])
        # A run from before pairs were bought together has its replies in no scope.
        earlier = () if self._setup.folder.recalled("buys_pairs") else places
        paid_for = {q for q in earlier if all(evaluator.is_stored(prompt, board.questions[q]) for prompt in prompts)}
        return ask_together(evaluator.measure, board, prompts, places, self._setup.models, paid_for)

    def _measure_noise(self, held_out: Cards) -> None:
        """Second replies tell a sampling baseline's own noise from a finalist's changes."""
        board, baseline, tolerance = self._board, self._book.baseline, self._breakdown.tolerance
        base, answered = held_out[baseline.name], list(board.by_question(baseline))
        if not base.is_agreement:
            if any(part.aspect == "unlabelled_field" for card in held_out.values() for part in card.losses):
                board.references |= self._ask_again(baseline, answered)
        elif 1 - fmean(base.scores.values()) > tolerance:
            for name, card in held_out.items():
                if card is not base and not card.losses and card.gain_over(base).value >= -tolerance:
                    prompt = self._book.named(name)
                    board.second_replies[prompt] = self._ask_again(prompt, answered[:ASKED_TWICE])

    def _ask_again(self, prompt: Prompt, places: Sequence[int]) -> dict[int, Graded]:
        self._callback.stage(f"Asking {prompt.title} again, to see how much its replies vary")
        self._callback.expect(len(places))
        replies, cap = self._evaluator.ask_again(self._board, prompt, places)
        self._findings.stopped_by = cap or self._findings.stopped_by
        return replies

    def _look(self) -> int:
        rows = {prompt.fingerprint: self._board.rows(prompt) for prompt in self._finalists}
        answered = {prompt: [row[:2] for row in own if row[2].score is not None] for prompt, own in rows.items()}
        winner, weights = self._book.named(self._shortlist.winner).fingerprint, self._shortlist.weights.values()
        return self._setup.settings.earlier_looks + self._setup.folder.look(digest([winner, answered, *weights]))
