"""The held-out test of a sweep: the finalists answer new questions together, and the goal decides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from stepdial.digest import digest
from stepdial.models.failures import BudgetSpent, Cap
from strategies.writing import NothingWritten
from sweeps.callback import Callback
from sweeps.evaluate.evaluator import SAMPLE_TO_AGREE_WITH, Evaluator
from sweeps.evaluate.scoreboard import Graded
from sweeps.findings.breakdown import Breakdown
from sweeps.findings.findings import Findings
from sweeps.findings.labelling import weigh_labels
from sweeps.goals.comparison import can_compare, compare, on_what_changed
from sweeps.goals.goal import Cards, Shortlist
from sweeps.goals.scorecard import Scorecard
from sweeps.goals.stopping import interim_looks, met_an_outage
from sweeps.planning.plan import ASKED_TWICE
from sweeps.runs.setup import Setup
from sweeps.space.prompts import Prompt
from sweeps.statistics import shows_a_loss


class HeldOutTest:
    """Tests the search's finalists, which are frozen before any held-out question is asked."""

    def __init__(self, setup: Setup, findings: Findings, evaluator: Evaluator, callback: Callback) -> None:
        assert findings.book is not None
        self._setup, self._findings, self._evaluator, self._callback = setup, findings, evaluator, callback
        self._book, self._board, self._goal = findings.book, findings.holdout, findings.goal
        self._shortlist = self._shortlisted()
        # Bystanders are there for a whole curve, and labels that come later need every disagreement.
        if not (setup.settings.is_fixed or setup.sizing.plan.bystanders_of or findings.measure == "agreement"):
            self._shortlist = replace(self._shortlist, interim=interim_looks(self._shortlist.questions))
        self._finalists = [self._book.named(name) for name in self._shortlist.finalists]
        goal, task = self._goal, setup.task
        self._breakdown = Breakdown(
            self._board, self._book.baseline, task.by, goal.tolerance, goal.min_accuracy, task.kind == "object"
        )

    def run(self, labels: Mapping[str, str]) -> None:
        """Fill in the findings' verdict and decision. `labels` are the user's, for a run that began with none."""
        findings, board = self._findings, self._board
        self._callback.stage("Testing on held-out questions" if findings.is_held_out else "Comparing the winner")
        shortlist, cap = self._ask_the_finalists()
        findings.stopped_by = cap or findings.stopped_by
        cards = {prompt.name: findings.scorecard(prompt, board) for prompt in self._finalists}
        if not can_compare(shortlist, cards):
            return
        if self._setup.models.samples(self._book.baseline.preview):
            self._measure_noise(findings.with_losses(cards, self._breakdown))
        held_out = findings.with_losses(cards, self._breakdown)
        # The baseline alone claims nothing, unless it is held against a floor.
        look = self._look(record=len(self._finalists) > 1 or self._goal.min_accuracy is not None)
        findings.comparison = on_what_changed(compare(shortlist, held_out, look), shortlist, held_out)
        findings.decision = self._goal.decide(shortlist, held_out, look)
        if findings.is_held_out and self._setup.settings.contenders is None:
            search = findings.search_cards()
            findings.decision = self._goal.with_best_bet(findings.decision, shortlist, search, held_out, look)
        if findings.measure == "agreement":
            weigh_labels(findings, self._evaluator, shortlist, self._breakdown, labels, look)
        if not cap:
            self._record(self._book.named(findings.decision.ship))
            findings.weigh_later_times(shortlist, held_out, look)

    def _shortlisted(self) -> Shortlist:
        plan, ranked = self._setup.sizing.plan, tuple(prompt.name for prompt in self._findings.ranked)
        if self._setup.settings.contenders is not None:
            return Shortlist(ranked[0], self._book.baseline.name, ranked, plan.holdout)
        shortlist = self._findings.shortlist(plan.finalists, plan.holdout)
        # A size that was asked for by name is kept, or an extended run would ask nothing new.
        return replace(shortlist, questions=plan.holdout) if self._setup.settings.holdout else shortlist

    def _ask_the_finalists(self) -> tuple[Shortlist, Cap | None]:
        """Returns the shortlist, with where the test stopped if the result was clear, and the cap that cut it short."""
        book, shortlist = self._book, self._shortlist
        bystanders = self._bystanders()
        asked, cap = 0, None
        while not cap:
            so_far = {p.name: self._findings.scorecard(p, self._board, steering=True) for p in self._finalists}
            if asked in shortlist.interim and self._is_clear(stopped := replace(shortlist, stopped_at=asked), so_far):
                return stopped, None
            names, upto = self._goal.next_batch(shortlist, so_far, asked)
            if not names:
                break
            prompts = list(dict.fromkeys([*map(book.named, names), *bystanders]))
            self._expect(len(prompts), shortlist.questions - asked)
            cap, asked = self._ask(prompts, range(asked, upto)), upto
        if bystanders and not cap:
            cap = self._ask(bystanders, range(asked, self._setup.sizing.plan.holdout))
        return shortlist, cap

    def _is_clear(self, stopped: Shortlist, cards: Cards) -> bool:
        if met_an_outage(len(cards[stopped.baseline].scores), stopped.stopped_at or 0):
            return False
        # Where a finished run went on, its replay counts as a later look, which must not stop where the first did not.
        looks = range(1, self._look(record=False) + 1)
        decisions = [self._goal.clear_decision(stopped, cards, look) for look in looks]
        if not (all(decisions) and (decision := decisions[-1])):
            return False
        base, share = cards[stopped.baseline], (stopped.stopped_at or 0) / stopped.questions
        chosen = {decision.ship, decision.against} - {base.name}
        return not any(self._may_hide_a_loss(cards[name], base, share) for name in chosen)

    def _may_hide_a_loss(self, card: Scorecard, base: Scorecard, share: float) -> bool:
        """Whether some part is on course to lose, after this share of the questions.

        Its interval is narrowed by the share, and not by its root, as the rest may look worse than the start.
        """
        accepted = 0.0 if self._goal.min_accuracy is None else max(-card.gain_over(base).value, 0.0)
        gains = (part.gain for part in self._breakdown.parts(self._book.named(card.name), card, base))
        at_the_end = (replace(gain, high=gain.value + share * (gain.high - gain.value)) for gain in gains)
        return any(shows_a_loss(gain, self._goal.tolerance, accepted) for gain in at_the_end)

    def _record(self, shipped: Prompt) -> None:
        """After an early end, the prompt that ships goes on alone, as `stepdial test` needs its scores."""
        asked = max((place + 1 for place, _, _ in self._board.rows(shipped)), default=0)
        if places := range(asked, min(self._shortlist.questions, self._goal.fewest_recorded)):
            self._callback.stage(f"Recording more answers of {shipped.title}, for later tests")
            self._expect(1, len(places))
            self._findings.stopped_by = self._ask([shipped], places) or self._findings.stopped_by

    def _bystanders(self) -> list[Prompt]:
        """The prompts that answer beside the finalists, and play no part in the verdict."""
        findings, bystanders_of = self._findings, self._setup.sizing.plan.bystanders_of
        if bystanders_of is None:
            return []
        ranked = dict.fromkeys(prompt for prompt in (*findings.ranked, *self._book.prompts) if not prompt.ruled_out)
        prompts = []
        for candidate in bystanders_of([prompt.candidate for prompt in ranked]):
            try:
                prompts.append(self._book.enter(candidate)[0])
            except NothingWritten as error:
                findings.notes.append(f'The "{self._book.dials.label(candidate)}" prompt is left out. {error}')
            except BudgetSpent as spent:
                findings.stopped_by = spent.cap
        return list(dict.fromkeys(prompts))

    def _expect(self, prompts: int, questions: int) -> None:
        references = self._evaluator.references_for(self._board, questions)
        self._callback.expect(self._evaluator.replies_for(prompts * questions) + references)

    def _ask(self, prompts: Sequence[Prompt], places: range) -> Cap | None:
        return self._evaluator.evaluate(self._board, [(prompt, place) for prompt in prompts for place in places])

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
            if board.second_replies and self._setup.task.logged:
                # Its logged replies may be those of an older model.
                board.second_replies[baseline] = self._ask_again(baseline, answered[:ASKED_TWICE], afresh=True)

    def _ask_again(self, prompt: Prompt, places: Sequence[int], *, afresh: bool = False) -> dict[int, Graded]:
        self._callback.stage(f"Asking {prompt.title} again, to see how much its replies vary")
        self._callback.expect(len(places))
        board = self._board
        again = board.blank([replace(each, answer="") for each in board.questions] if board.gold != "label" else ())
        again.baseline = None if afresh else board.baseline
        cap = self._evaluator.evaluate(again, [(prompt, place) for place in places], samples=[SAMPLE_TO_AGREE_WITH])
        self._findings.stopped_by = cap or self._findings.stopped_by
        return dict(again.answered(prompt))

    def _look(self, *, record: bool = True) -> int:
        rows = {prompt.fingerprint: self._board.rows(prompt) for prompt in self._finalists}
        answered = {prompt: [row[:2] for row in own if row[2].score is not None] for prompt, own in rows.items()}
        winner, weights = self._book.named(self._shortlist.winner).fingerprint, self._shortlist.weights.values()
        test = digest([winner, answered, *weights])
        return self._setup.settings.earlier_looks + self._setup.folder.look(test, record=record)
