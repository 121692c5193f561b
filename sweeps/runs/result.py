"""A sweep's `result.json` as typed data. docs/formats.md describes the main fields.

A new field needs a default, since stored files lack it. The sentences are made from the other fields, in `words`.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Tag, field_validator, model_validator

from stepdial.redaction import redact_url

# Too few questions leave an interval without ends.
Interval = tuple[float | None, float | None]
Claim = Literal["gain", "saving"]
Basis = Literal["proven", "best_bet", "unchanged"]
VerdictName = Literal["better", "cheaper", "no_detectable_gain", "worse", "incomplete"]
NEARLY_ALL = 0.95


class Row(BaseModel):
    """A part of a stored file. Fields that it does not know are ignored."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)

    def as_data(self) -> dict[str, Any]:
        """The row as JSON data."""
        return self.model_dump(mode="json", by_alias=True)


class IdentityRow(Row):
    """A prompt's name and dials. A reference has no `trial` and no `steps`."""

    name: str
    trial: int | None
    steps: int | None
    strategies: list[str]
    reasoning_effort: str | None
    dials: dict[str, Any] = {}


class AccuracyRow(Row):
    n: int
    accuracy: float | None
    interval: Interval | None


class RepliesRow(AccuracyRow):
    """A score, with the mean size of the replies and the count of each fault."""

    unreadable: int
    truncated: int
    failed: int
    prompt_tokens: float | None
    reply_tokens: float | None
    steps_written: float | None


class MeasuresRow(RepliesRow):
    """What one prompt scored and cost, on the search or on the held-out questions.

    `serving_cost` is that of one question, in dollars or tokens, and `cost_per_1000` the same in dollars for 1,000.
    """

    replies: int
    reasoning_tokens: float | None
    steps_written_interval: Interval | None
    cost_per_1000: float | None
    serving_cost: float | None = None
    median_seconds: float | None = None
    p95_seconds: float | None = None

    @property
    def tokens(self) -> float | None:
        return None if self.prompt_tokens is None else self.prompt_tokens + (self.reply_tokens or 0)


class _BuiltRow(IdentityRow):
    role: Literal["length", "mix", "variant", "reference"]
    title: str
    ruled_out: str | None
    demo_steps: float | None
    steps_reached: float | None

    @property
    def label(self) -> str:
        """The title as a table or a figure has it: "+3 steps", "base demos", "notes"."""
        quoted = re.match('the "(.+)" prompt', self.title)
        return quoted[1] if quoted else self.title.removeprefix("the ")

    @property
    def is_as_given(self) -> bool:
        """Whether it is the user's own prompt or program, unchanged but for its model or thinking."""
        return " as given" in self.title

    @property
    def has_length(self) -> bool:
        """Whether it is the base demos at some length, rather than a variant or a reference."""
        return self.role in ("length", "mix")


class PromptRow(MeasuresRow, _BuiltRow):
    """A prompt with its measures from the search. Only a finalist has `holdout`."""

    holdout: MeasuresRow | None


class ScoreRow(Row):
    n: int
    accuracy: float
    interval: Interval


class GainRow(Row):
    """One prompt's mean gain over another, on the `n` questions that both were scored on."""

    n: int
    gain: float
    interval: Interval


class NamedGainRow(GainRow):
    name: str


class HoldoutRow(GainRow):
    """The held-out test of the prompt `name` against the result's `baseline`.

    `name` is the search's winner, unless only its thinking or its model counts. `runner_up` is the next best prompt,
    if the baseline won the search. If a crossed dial was turned, `crossing` is the gain from that dial alone, or
    `length` the gain from length alone, whichever the verdict is not on.
    """

    name: str | None = None
    confidence: float
    look: int
    fixed: int
    broke: int
    differed: int | None = None
    detectable_gain: float | None
    sentence: str | None = None
    power: str
    runner_up: NamedGainRow | None
    crossing: GainRow | None = None
    length: NamedGainRow | None = None
    # The questions that it would have asked, if it stopped early on a clear result.
    planned: int | None = None

    @property
    def verdict(self) -> VerdictName:
        """What this test shows, whichever prompt ships."""
        low, high = self.interval
        return "better" if (low or 0) > 0 else "worse" if (high or 0) < 0 else "no_detectable_gain"


class NoHoldoutRow(Row):
    """The `holdout` of a run with no verdict."""

    n: Literal[0] = 0
    gain: None = None
    interval: None = None


def _has_gain(holdout: Any) -> str:
    gain = holdout.get("gain") if isinstance(holdout, dict) else getattr(holdout, "gain", None)
    return "untested" if gain is None else "tested"


MaybeHoldout = Annotated[
    Annotated[HoldoutRow, Tag("tested")] | Annotated[NoHoldoutRow, Tag("untested")], Discriminator(_has_gain)
]


class DecisionRow(GainRow):
    """Why the prompt ships, and its gain over the prompt `against`. `cheaper` lists those tested as savings.

    Under a limit on latency, `too_slow` lists the prompts that are over it, and `untimed` the finalists with no times.
    """

    reason: Literal[
        "unbeaten", "more_accurate", "holds", "best_bet", "meets_floor", "none_meets_floor", "none_quick_enough"
    ]
    against: str
    confidence: float
    cheaper: list[str]
    too_slow: list[str] = []
    untimed: list[str] = []


class RecommendationRow(IdentityRow):
    """The prompt to ship. Its `basis` is `unchanged` if it is the baseline, and otherwise says if it was proven."""

    basis: Basis
    sentences: list[str]
    most_accurate: str | None
    cheapest_within_tolerance: str | None
    tolerance: float


class BestBetRow(Row):
    """The prompt that all the evidence favours, and its score beside the baseline's, which flatters it.

    Both are on the `n` random questions, of the search and the held-out test together, that the two answered.
    """

    name: str
    against: str
    n: int
    before: float | None
    after: float | None


class OptimumRow(Row):
    """The best length among the prompts in `lengths`, which differ in their added steps alone, shortest first.

    `low` and `high` end the range of those that are `alike`, which cannot be told from the best. In steps, it also
    takes in the lengths beside it that the caps left out. `shortest` is the shortest that is estimated to be within the
    tolerance of the best. Where the range has all that was measured, there is no best and no shortest. The score is
    the best length's, on its random questions of both phases.
    """

    name: str | None
    lengths: list[str]
    alike: list[str]
    steps: int | None
    steps_low: int
    steps_high: int
    steps_shortest: int | None
    steps_written: float | None
    steps_written_low: float
    steps_written_high: float
    steps_written_shortest: float | None
    reply_tokens: float | None
    reply_tokens_low: float
    reply_tokens_high: float
    reply_tokens_shortest: float | None
    score: ScoreRow | None
    sentence: str


class ServingRow(Row):
    """One prompt on the held-out questions. `cost` is that of one question, or None if it is unknown."""

    accuracy: float
    reply_tokens: float
    cost: float | None


class SavingRow(NamedGainRow):
    """The prompt `name` against the baseline. `reply_tokens` and `cost` are the shares saved, negative if they grew.

    `score` is the prompt's own, which is what `min_accuracy` is held against.
    """

    reply_tokens: float
    cost: float
    proven: bool
    against: str
    confidence: float
    cost_unit: Literal["dollars", "tokens"]
    before: ServingRow
    after: ServingRow
    dollars_a_month: float | None = None
    score: ScoreRow | None = None


class LikelySavingRow(SavingRow):
    """An unproven saving, and what it would take to settle it: None where more questions are unlikely to."""

    more_questions: int | None
    more_dollars: float | None


class TimesRow(Row):
    """The median and the 95th percentile of the times of `n` held-out replies, in seconds."""

    n: int
    median: float
    p95: float


class LatencyRow(Row):
    """The times of the baseline and of the prompt to ship, where they are known, and the `limit` that was set."""

    before: TimesRow | None
    after: TimesRow | None
    limit: float | None
    sentence: str


class TrueGainRow(NamedGainRow):
    """A finalist's gain over the baseline by the user's labels. Its `unlabelled` disagreements count against it."""

    unlabelled: int


class AgreementRow(Row):
    """The held-out result of a run with no labels. `with_itself` is None if the baseline does not sample."""

    with_itself: float | None
    with_itself_interval: Interval | None = None
    scored: int | None = None
    unscored: int
    disagreements: int
    labelled: int
    labels_decide: bool
    true_gains: list[TrueGainRow]
    sheets: list[str] = []
    sentences: list[str]


class GroupRow(GainRow):
    """One part of the held-out result. `before` is the baseline's mean score there, and `after` the prompt's."""

    value: str
    before: float | None
    after: float | None
    loses: bool


class PartsRow(Row):
    """The prompt `name` against the baseline, in each of several parts of the held-out result."""

    name: str
    against: str
    confidence: float
    groups: list[GroupRow]


class BreakdownRow(PartsRow):
    """The held-out result for each value of `column`."""

    column: str
    whole_holds: bool


class LossRow(GroupRow):
    """A loss of the finalist `name` that its mean score hides. `value` is the group, the answer or the field."""

    name: str
    aspect: Literal["group", "class", "share", "steadiness", "field", "unlabelled_field"]
    confidence: float = 0.95
    sentence: str


class WrongRepliesRow(Row):
    """Why a sweep stopped at its first replies: how few were right, and one that was not."""

    replies: int
    right: int
    question: str
    gold: str
    reply: str
    answer: str | None
    outcome: str
    reasoning_tokens: int


class CostsRow(Row):
    """What the serving costs assume. Tokens of two served models are not `comparable`."""

    unit: Literal["dollars", "tokens"]
    comparable: bool
    cache_hit_rate: float


class SpentRow(Row):
    calls: int
    prompt_tokens: int
    cached_tokens: int
    reply_tokens: int
    reasoning_tokens: int
    cost: float | None


class TaskRow(Row):
    """The task. `chance` is the score of always giving the commonest answer, and `by` the column that groups it."""

    name: str
    dataset: str | None
    kind: str
    inputs: list[str]
    demos: int
    drafted: bool
    auto_cot: bool
    sheet: dict[str, Any] = {}
    has_prompt_file: bool = False
    has_related_rows: bool = False
    chance: float | None = None
    is_logged: bool = False
    by: str | None = None


class ClientRow(Row):
    """How an export reaches the model. It names the key's variable, never the key."""

    base_url: str | None
    key_variable: str | None
    provider: str | None

    @field_validator("base_url")
    @classmethod
    def _without_keys(cls, url: str | None) -> str | None:
        return url and redact_url(url)


class PriceRow(Row):
    """Dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None
    cache_write: float | None


class ModelRow(Row):
    name: str
    identity: str
    description: str
    api: Literal["chat", "completions", "responses", "messages"]
    in_process: bool
    client: ClientRow
    price: PriceRow | None


class CapsRow(Row):
    calls: int | None
    cost: float | None
    minutes: float | None


class SettingsRow(Row):
    writer: str
    strategies: list[str]
    reader: str
    seed: int
    repeats: int
    decoding: dict[str, Any]
    caps: CapsRow
    held_out: bool
    lengths: list[int]
    search: int
    holdout: int
    exhaustive: bool
    min_accuracy: float | None = None
    per_month: int | None = None
    scorer: str | None = None
    crossed: list[str] = []
    picks_baseline: bool = False
    protects_baseline: bool = True


class MadeRow(Row):
    date: str
    stepdial: str


class Result(Row):
    format: int
    goal: str = "accuracy"
    claim: Claim
    # What every field named `accuracy` holds.
    measure: Literal["accuracy", "score", "agreement", "win rate"] = "accuracy"
    # What is shown of the prompt to ship against the baseline. If that stays, "worse" is said of the search's winner.
    verdict: VerdictName
    summary: str
    certainty: str | None = None
    cost_basis: str | None = None
    costs: CostsRow | None = None
    best: IdentityRow | None
    best_steps: int | None = None
    optimum: OptimumRow | None = None
    best_bet: BestBetRow | None = None
    baseline: str | None
    holdout: MaybeHoldout
    decision: DecisionRow | None = None
    recommendation: RecommendationRow | None
    saving: SavingRow | None = None
    likeliest_saving: LikelySavingRow | None = None
    latency: LatencyRow | None = None
    agreement: AgreementRow | None = None
    breakdown: BreakdownRow | None = None
    fields: PartsRow | None = None
    unlabelled_fields: PartsRow | None = None
    losses: list[LossRow] = []
    curve: list[PromptRow]
    prompts: list[PromptRow]
    warnings: list[str]
    notes: list[str]
    stopped_by: str | None
    wrong_replies: WrongRepliesRow | None = None
    spent: SpentRow
    larger_run: dict[str, int | float]
    task: TaskRow
    model: ModelRow
    more_models: list[ModelRow] = []
    settings: SettingsRow
    made: MadeRow

    @model_validator(mode="after")
    def _names_its_own_prompts(self) -> Self:
        savings = [row for row in (self.saving, self.likeliest_saving) if row]
        named = {self.baseline, *(row.name for row in (self.best, self.recommendation, *savings) if row)}
        named |= {*(row.against for row in savings), *self.off_the_limit}
        if unknown := named - {None, *(row.name for row in self.prompts)}:
            raise ValueError(f"no prompt is named {unknown.pop()!r}")
        if self.verdict != "incomplete" and not self.test:
            raise ValueError("it has a verdict, and no held-out gain")
        return self

    @property
    def test(self) -> HoldoutRow | None:
        """The held-out test, or None if the run reached no verdict."""
        return self.holdout if isinstance(self.holdout, HoldoutRow) else None

    @property
    def shipped(self) -> PromptRow | None:
        return self.prompt(self.recommendation.name) if self.recommendation else None

    @property
    def is_proven(self) -> bool:
        """Whether a proof replaces the baseline."""
        return self.recommendation is not None and self.recommendation.basis == "proven"

    @property
    def misses_floor(self) -> bool:
        return self.decision is not None and self.decision.reason == "none_meets_floor"

    @property
    def is_too_slow(self) -> bool:
        """Whether the prompt that stays is over the limit on latency."""
        return self.decision is not None and self.decision.reason == "none_quick_enough"

    @property
    def is_whole(self) -> bool:
        """Whether the plan was carried out, but for the last few calls of one that filled its cap."""
        if self.stopped_by != "calls" or not (self.test and self.test.name and self.saving):
            return self.stopped_by is None
        searched = self.prompt(self.test.name).replies / self.settings.repeats
        is_tested = min(self.test.n, self.saving.n) >= NEARLY_ALL * self.settings.holdout
        return is_tested and searched >= NEARLY_ALL * self.settings.search

    @property
    def winner(self) -> PromptRow | None:
        return self.prompt(self.best.name) if self.best else None

    @property
    def base(self) -> PromptRow | None:
        """The prompt that `holdout` compares with. It is not the `incumbent` if a crossed dial was turned."""
        return None if self.baseline is None else self.prompt(self.baseline)

    @property
    def incumbent(self) -> PromptRow | None:
        """The prompt that the user runs today."""
        return self.prompt(self.saving.against) if self.saving else self.base

    @property
    def likeliest(self) -> PromptRow | None:
        return self.prompt(self.likeliest_saving.name) if self.likeliest_saving else None

    @property
    def leader(self) -> PromptRow | None:
        """The prompt whose gain `holdout` has, or None if a saving was sought."""
        if self.claim == "saving":
            return None
        return self.prompt(self.test.name) if self.test and self.test.name else self.winner

    @property
    def saving_to_show(self) -> SavingRow | None:
        """The saving of the prompt to ship or, where the baseline stays, the likeliest one."""
        return self.likeliest_saving if self.shipped is self.incumbent else self.saving

    @property
    def off_the_limit(self) -> list[str]:
        """The prompts that are not shown to keep to the limit on latency."""
        return [*self.decision.too_slow, *self.decision.untimed] if self.decision else []

    @property
    def test_kind(self) -> str:
        """What the finalists' questions are called. Under the paper's protocol none is held out."""
        return "held-out" if self.settings.held_out else "test"

    @property
    def models(self) -> list[ModelRow]:
        return [self.model, *self.more_models]

    @property
    def is_priced(self) -> bool:
        """Whether costs are in dollars. For an unknown price or a free model, they are in tokens."""
        return any(row.cost_per_1000 for row in self.prompts)

    def cost_of(self, measures: MeasuresRow) -> float | None:
        """A prompt's cost to serve: dollars for 1,000 questions, or tokens for one."""
        if self.is_priced:
            return measures.cost_per_1000
        return measures.serving_cost if self.costs else measures.tokens

    def model_of(self, row: IdentityRow) -> ModelRow:
        return next((model for model in self.more_models if model.name == row.dials.get("model")), self.model)

    def prompt(self, name: str) -> PromptRow:
        return {row.name: row for row in self.prompts}[name]
