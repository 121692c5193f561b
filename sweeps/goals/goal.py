"""A goal's policy: its default sizes, how it ranks, whom it holds out and what it ships, by scores and costs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import ClassVar, Literal

from sweeps.goals.scorecard import Scorecard
from sweeps.goals.stopping import level_at
from sweeps.racing.rungs import Contest
from sweeps.statistics import Estimate

LEADERS = 2
# A smaller share of the cost is not worth a change.
WORTHWHILE_SAVING = 0.05
Cards = Mapping[str, Scorecard]
Claim = Literal["gain", "saving"]
Reason = Literal[
    "unbeaten",  # The baseline: nothing was shown to be better, or cheaper and as good.
    "more_accurate",  # It was shown to beat the prompt named in `Decision.against`.
    "holds",  # It is cheaper, and was shown to be within the tolerance of `Decision.against`.
    "best_bet",  # All the evidence favours it, though nothing was shown of it.
    "meets_floor",  # It is the cheapest that was shown to reach the least accuracy.
    "none_meets_floor",  # The baseline, though it was not shown to reach the least accuracy either.
    "none_quick_enough",  # The baseline, though it is too slow: nothing quick enough was shown to be good enough.
]


@dataclass(frozen=True)
class Defaults:
    """The sizes of a sweep where no setting gives them."""

    lengths: tuple[int, ...]
    search: int
    holdout: int
    # Of a sheet that is too small for both, and of a cap that is too low for both.
    search_part_of_a_sheet: float
    holdout_part_of_a_budget: float
    # However many prompts there are, the first race takes no more calls than this many rounds of the search questions.
    race_rounds: float
    proposals: int
    # Held-out places, the baseline's counted.
    finalists: int = 3


@dataclass(frozen=True)
class Shortlist:
    """The held-out test, frozen before its first question: the finalists by name, and the most questions for each.

    `weights` divides the risk of a false proof among the finalists. Without it they have equal shares.
    The test may stop after any of the `interim` numbers of questions, and `stopped_at` is the one at which it does.
    """

    winner: str
    baseline: str
    finalists: tuple[str, ...]
    questions: int
    weights: Mapping[str, float] = field(default_factory=dict)
    interim: tuple[int, ...] = ()
    stopped_at: int | None = None

    def level(self, risk: float) -> float:
        """The one-sided level to test at where the test has stopped, so that all its stops together take `risk`."""
        shares = tuple(asked / self.questions for asked in self.interim)
        return level_at(self.stopped_at / self.questions if self.stopped_at else 1.0, shares, risk)

    def alpha(self, risk: float) -> float:
        """The same as `level`, but two-sided."""
        return 2 * self.level(risk / 2)

    def next_stop(self, asked: int) -> int:
        return next((stop for stop in self.interim if stop > asked), self.questions)


@dataclass(frozen=True)
class Unproven:
    """The likeliest saving that was not shown to hold.

    `more_questions` further held-out questions would settle it four times in five, or None if no number would.
    """

    name: str
    gain: Estimate
    more_questions: int | None


@dataclass(frozen=True)
class Decision:
    """What to ship, and why. `claim` is what the goal set out to show.

    `alpha` is two-sided, and is the level at which `ship` was tested: its interval there agrees with `reason`.
    `cheaper` lists the finalists that were tested as savings, and `dropped` those given up before the test's end.
    `best_bet` is the finalist that all the evidence favours, which may not ship without a proof.
    """

    claim: Claim
    ship: str
    reason: Reason
    against: str
    alpha: float
    most_accurate: str | None = None
    cheaper: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    unproven: Unproven | None = None
    best_bet: str | None = None


@dataclass(frozen=True)
class Goal(ABC):
    """What a sweep looks for. Every method is a pure function of its arguments, so that a sweep can be replayed.

    `tolerance` is the loss that a cheaper prompt is worth, and `min_accuracy` a floor in its place, as fractions.
    An `exhaustive` race drops no prompt. If it `protects_baseline`, nothing but a proof replaces the baseline.
    `max_latency` is the limit on the 95th percentile of a prompt's times, in seconds.
    """

    tolerance: float
    min_accuracy: float | None = None
    exhaustive: bool = False
    protects_baseline: bool = True
    max_latency: float | None = None

    name: ClassVar[str]
    claim: ClassVar[Claim]
    defaults: ClassVar[Defaults]
    # Whether the baseline has the dearest setting of thinking, as for someone who wants to spend less, or the first.
    starts_from_dearest: ClassVar[bool] = False
    # Whether other mixes of added steps can serve the goal, and so are proposed unasked.
    tries_mixes: ClassVar[bool] = False
    # Whether the costs of all the models must be in one unit.
    needs_costs: ClassVar[bool] = False
    # Whether the race favours the questions on which prompts disagree, or asks all of them in order.
    picks_questions: ClassVar[bool] = False
    # Whether the winner is compared with its control, to tell what length did from what a crossed dial did.
    isolates_length: ClassVar[bool] = False
    # After an early end, the prompt that ships goes on alone to this many of the held-out questions.
    fewest_recorded: ClassVar[int] = 0

    @property
    def bets(self) -> bool:
        """Whether a prompt may ship with no proof."""
        return False

    def steering_cost(self, costs: Sequence[float]) -> float | None:
        """A prompt's cost as the search sees it, from those of its replies."""
        return fmean(costs) if costs else None

    @abstractmethod
    def leader(self, cards: Cards, baseline: str, holdout: int) -> str:
        """Which of the few prompts of the opening the other dials should be turned on. In doubt, the baseline."""

    def leaders(self, ranked: Sequence[str], baseline: str) -> list[str]:
        """Whom newcomers must meet in a later race."""
        return list(dict.fromkeys([*ranked[:LEADERS], baseline]))

    @abstractmethod
    def race(self, entrants: Sequence[Scorecard], baseline: str, questions: int, calls: int, holdout: int) -> Contest:
        """A race of at most `calls` new cells. Entrants bring the scores that they have.

        `holdout` is the most questions that the test to come can ask.
        """

    @abstractmethod
    def shortlist(self, ranked: Sequence[str], search: Cards, baseline: str, places: int, holdout: int) -> Shortlist:
        """At most `places` finalists, the baseline counted, and at most `holdout` questions.

        `ranked` is the race's order, best first. `search` also has the prompts that were measured outside the race.
        """

    def next_batch(self, shortlist: Shortlist, held_out: Cards, asked: int) -> tuple[tuple[str, ...], int]:
        """Whom to ask next, and up to which question, once the first `asked` were put. Nobody, to end the test."""
        return shortlist.finalists if asked < shortlist.questions else (), shortlist.next_stop(asked)

    @abstractmethod
    def decide(self, shortlist: Shortlist, held_out: Cards, look: int) -> Decision:
        """`look` counts from 1 the different tests that this run has made on its held-out questions.

        A cap may have ended the test early, so a finalist may have few scores or none.
        """

    def with_best_bet(
        self, decision: Decision, shortlist: Shortlist, search: Cards, held_out: Cards, look: int
    ) -> Decision:
        """The decision once the search's scores are weighed too. They can choose, and never prove."""
        return decision

    @abstractmethod
    def clear_decision(self, shortlist: Shortlist, held_out: Cards, look: int) -> Decision | None:
        """The decision at `shortlist.stopped_at`, if it is shown there and the rest would hardly alter it."""

    def questions_to_settle(self, decision: Decision) -> int | None:
        """How many held-out questions in all would settle the decision: 0 if no number would, and None if unknown."""
        return None


def price_of(card: Scorecard, other: Scorecard) -> float:
    """The cost by which prompts that may replace `other` are compared. Each dial must earn a worthwhile saving."""
    return (card.cost or 0.0) / (1 - WORTHWHILE_SAVING) ** len(card.changes(other))
