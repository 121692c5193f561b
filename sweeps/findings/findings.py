"""What a sweep has found so far. It is filled in as the sweep goes, so that a stopped run can still be written out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from stepdial.tasks import Question
from sweeps.evaluate.costs import ServingCost
from sweeps.evaluate.first_replies import NearlyAllWrong
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.evaluate.scorer import Measure
from sweeps.findings.breakdown import Breakdown
from sweeps.goals.comparison import Comparison
from sweeps.goals.goal import Cards, Decision, Goal, Shortlist
from sweeps.goals.latency import Latency, Times, chance_to_be_quick, latency_of
from sweeps.goals.optimum import Optimum, optimum_of
from sweeps.goals.scorecard import PLAINLY_SLOW, Part, Scorecard
from sweeps.space.candidate import Candidate
from sweeps.space.dials.mix import Mix
from sweeps.space.dials.steps import Steps
from sweeps.space.prompts import Prompt, PromptBook
from sweeps.statistics import Estimate

_ROLES = ("length", "variant", "mix", "reference")


@dataclass(frozen=True)
class Agreement:
    """Where the finalists differ from the baseline on held-out questions, and which of those are still `unlabelled`.

    `cards` have scores whose differences from the baseline's are the true ones, or the worst possible without a label.
    Their level means nothing. `sheets` wait for labels.
    """

    baseline_samples: bool
    differing: Mapping[str, Sequence[int]]
    unlabelled: Mapping[str, Sequence[int]]
    cards: Cards
    labels_decide: bool
    sheets: Sequence[Path] = ()

    @property
    def questions(self) -> list[int]:
        return sorted({place for places in self.differing.values() for place in places})

    @property
    def labelled(self) -> int:
        return len(self.questions) - len({place for places in self.unlabelled.values() for place in places})


class BeforeAfter(NamedTuple):
    before: float
    after: float

    @property
    def saved(self) -> float:
        """The share of `before` that is saved. It is negative if it grew, and 0 if `after` is unknown."""
        return 1 - self.after / self.before if self.before and not math.isnan(self.after) else 0.0


@dataclass(frozen=True)
class Saving:
    """What changes when a prompt replaces the baseline, on the questions that both answered. `cost` is of one."""

    prompt: Prompt
    accuracy: BeforeAfter
    reply_tokens: BeforeAfter
    cost: BeforeAfter
    gain: Estimate
    alpha: float


@dataclass
class Findings:
    goal: Goal
    cost_of: ServingCost
    search: Scoreboard
    holdout: Scoreboard
    book: PromptBook | None = None
    ranked: list[Prompt] = field(default_factory=list)
    comparison: Comparison | None = None
    decision: Decision | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    stopped_by: str | None = None
    wrong_replies: NearlyAllWrong | None = None
    measure: Measure = "accuracy"
    agreement: Agreement | None = None
    # Each finalist against the baseline, part by part, and those of the parts whose loss its mean hides.
    parts: dict[str, list[Part]] = field(default_factory=dict)
    losses: dict[str, list[Part]] = field(default_factory=dict)
    # The limit on latency by which prompts are dropped and the finalists are chosen. The goal's says what may ship.
    search_limit: float | None = None

    @property
    def labels_decide(self) -> bool:
        """Whether a run with no labels was given enough of them afterwards. Its gains are then the true ones."""
        return bool(self.agreement and self.agreement.labels_decide)

    @property
    def prompts(self) -> list[Prompt]:
        """All prompts: the lengths in order, then variants, mixes and references."""
        return sorted(self.book.prompts if self.book else [], key=lambda p: (_ROLES.index(p.role), p.steps))

    @property
    def is_held_out(self) -> bool:
        """Whether the test has questions of its own. The paper's protocol tests on the search questions."""
        return self.search.questions != self.holdout.questions

    @property
    def recommended(self) -> Prompt | None:
        """The prompt to ship, which is the baseline until there is a verdict."""
        if self.book is None:
            return None
        return self.book.named(self.decision.ship) if self.decision else self.book.baseline

    def measure_against(self, baseline: Candidate) -> None:
        assert self.book is not None
        self.book.measure_against(baseline)
        self.search.baseline = self.holdout.baseline = self.book.baseline

    def search_cards(self) -> dict[str, Scorecard]:
        """Every prompt that can be run, as the search saw it."""
        assert self.book is not None
        return {p.name: self.scorecard(p, self.search, steering=True) for p in self.book.prompts if not p.ruled_out}

    def optimum(self) -> Optimum | None:
        """The best of the lengths that were measured with the default mix, at the setting that led."""
        ladders: dict[Candidate, list[Prompt]] = {}
        for prompt in self.ranked:
            if prompt.role in ("length", "mix") and Mix.name not in prompt.candidate:
                ladders.setdefault(prompt.candidate | {Steps.name: None}, []).append(prompt)
        # A proposal may have begun another ladder. Of those that are whole, the first is the leader's.
        if not ladders or len(ladder := max(ladders.values(), key=len)) < 2:
            return None
        names = tuple(prompt.name for prompt in sorted(ladder, key=lambda prompt: prompt.steps))
        # A logged baseline agrees with itself by construction, so it counts at the score that the search steered by.
        steering = self.measure == "agreement"
        search = {prompt.name: self.scorecard(prompt, self.search, steering=steering) for prompt in self.ranked}
        held_out = {prompt.name: self.scorecard(prompt, self.holdout) for prompt in self.ranked if self.is_held_out}
        return optimum_of(names, search, held_out, self.goal.tolerance)

    def random_scores(self, prompt: Prompt) -> dict[Question, float]:
        """The prompt's scores in both phases, but for the questions that a race picked."""
        boards = (self.search, self.holdout)
        return {board.questions[place]: score for board in boards for place, score in board.fair_scores(prompt).items()}

    def scorecard(self, prompt: Prompt, board: Scoreboard, *, steering: bool = False) -> Scorecard:
        assert self.book is not None
        control = self.book.control_of(prompt) if self.goal.isolates_length else self.book.baseline
        if self.is_plainly_slow(control):
            control = self.book.baseline
        costs = self.cost_of(prompt, board)
        return Scorecard(
            name=prompt.name,
            scores=board.scores(prompt, steering=steering),
            cost=self.goal.steering_cost(costs) if board is self.search else fmean(costs) if costs else None,
            control=None if control is self.book.baseline else control.name,
            position=prompt.steps if prompt.role == "length" else None,
            clusters=board.clusters,
            is_agreement=self.measure == "agreement" and board is self.holdout,
            dials=prompt.candidate,
            reply_tokens=fmean([reply.reply_tokens for reply in board.replies(prompt)] or [0]),
            chance_quick=chance_to_be_quick(_times(prompt, board), self.search_limit),
            misses_limit=board is self.holdout and self._misses_limit(prompt),
        )

    def latency(self, prompt: Prompt, board: Scoreboard) -> Latency | None:
        return latency_of(_times(prompt, board))

    def is_plainly_slow(self, prompt: Prompt) -> bool:
        """Whether the search has seen enough of the prompt's times to give it up."""
        limit = self.search_limit
        return limit is not None and chance_to_be_quick(_times(prompt, self.search), limit) < PLAINLY_SLOW

    def _misses_limit(self, prompt: Prompt) -> bool:
        """Judged by the held-out times. Where those are unknown, only the baseline has the benefit of the doubt."""
        if (limit := self.goal.max_latency) is None:
            return False
        latency = self.latency(prompt, self.holdout)
        return latency.p95 > limit if latency else prompt is not self.holdout.baseline

    def weigh_later_times(self, shortlist: Shortlist, held_out: Cards, look: int) -> None:
        """Decide again if the replies that the prompt to ship went on to give have moved it across the limit."""
        assert self.book and self.decision
        card = held_out[self.decision.ship]
        if (misses := self._misses_limit(self.book.named(card.name))) != card.misses_limit:
            self.decision = self.goal.decide(
                shortlist, {**held_out, card.name: replace(card, misses_limit=misses)}, look
            )

    def shortlist(self, places: int, holdout: int) -> Shortlist:
        """The goal's finalists, were the search to end here."""
        assert self.book is not None
        baseline = self.book.baseline.name
        cards = {
            name: card for name, card in self.search_cards().items() if name == baseline or not card.is_plainly_slow
        }
        ranked = [prompt.name for prompt in self.ranked if prompt.name in cards]
        return self.goal.shortlist(ranked or [baseline], cards, baseline, places, holdout)

    def with_losses(self, cards: Cards, breakdown: Breakdown) -> dict[str, Scorecard]:
        """The finalists' cards with the losses that their means hide. All their parts are kept for the report."""
        assert self.book is not None
        base = cards[self.book.baseline.name]
        self.parts = {name: breakdown.parts(self.book.named(name), card, base) for name, card in cards.items()}
        self.losses = {name: breakdown.hidden_losses(self.parts[name], card, base) for name, card in cards.items()}
        return {name: replace(card, losses=self.losses[name]) for name, card in cards.items()}

    def held_out(self, name: str) -> Scorecard:
        """A finalist's scores, as the decision saw them."""
        assert self.book is not None
        if self.agreement and self.labels_decide:
            return self.agreement.cards[name]
        return self.scorecard(self.book.named(name), self.holdout)

    def gain(self, name: str, over: str, alpha: float) -> Estimate:
        return self.held_out(name).gain_over(self.held_out(over), alpha)

    def saving(self, name: str) -> Saving:
        """Compare a finalist with the baseline, at the confidence of the decision."""
        assert self.book and self.decision
        baseline, alpha = self.book.baseline, self.decision.alpha
        gain = self.gain(name, baseline.name, alpha)
        if name == baseline.name:
            gain = Estimate(gain.n, 0.0, 0.0, 0.0)
        elif (unproven := self.decision.unproven) and unproven.name == name and unproven.gain.n:
            # The interval of the test that it failed, as the usual one can lie just inside the tolerance.
            gain = unproven.gain
        board, prompt = self.holdout, self.book.named(name)
        scored = sorted(board.scores(baseline).keys() & board.scores(prompt).keys())
        answered = (board.by_question(baseline).keys() & board.by_question(prompt).keys()) or None

        def means(side: Prompt) -> tuple[float, float, float]:
            scores, costs = board.scores(side), self.cost_of(side, board, answered) or [math.nan]
            tokens = [reply.reply_tokens for reply in board.replies(side, answered)]
            return fmean(scores[question] for question in scored), fmean(tokens), fmean(costs)

        accuracy, reply_tokens, cost = map(BeforeAfter, means(baseline), means(prompt))
        return Saving(prompt, accuracy, reply_tokens, cost, gain, alpha)

    def dollars_to_settle(self) -> float | None:
        """What asking the likeliest saving and the baseline the further questions would cost."""
        unproven = self.decision and self.decision.unproven
        if not (unproven and unproven.more_questions) or self.cost_of.unit != "dollars":
            return None
        saving = self.saving(unproven.name)
        samples = len(self.holdout.replies(saving.prompt)) / unproven.gain.n
        return round(unproven.more_questions * samples * sum(saving.cost), 6)


def _times(prompt: Prompt, board: Scoreboard) -> Times:
    return [reply.seconds for reply in board.replies(prompt)]
