"""A sweep's `result.json` as typed data. docs/formats.md describes each field.

A field added to a released format needs a default, since the files that users already have lack it.
"""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, field_validator, model_validator

from stepdial.redaction import redact_url, redact_urls
from sweeps.wording import in_steps

# Too few questions leave an interval without ends.
Interval = tuple[float | None, float | None]
VerdictName = Literal["better", "no_detectable_gain", "worse", "incomplete"]


class Row(BaseModel):
    """Fields that a later release adds are ignored."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)

    def as_data(self) -> dict[str, Any]:
        """As it stands in the file."""
        return self.model_dump(mode="json", by_alias=True)


class IdentityRow(Row):
    """Which prompt it is. A reference has no `trial` and no `steps`."""

    name: str
    trial: int | None
    steps: int | None
    strategies: list[str]
    reasoning_effort: str | None
    dials: dict[str, Any] = {}


class MeasuresRow(Row):
    """What one prompt scored and took, on the search or on the held-out questions."""

    n: int
    accuracy: float | None
    interval: Interval | None
    replies: int
    unreadable: int
    truncated: int
    failed: int
    prompt_tokens: float | None
    reply_tokens: float | None
    reasoning_tokens: float | None
    steps_written: float | None
    steps_written_interval: Interval | None
    cost_per_1000: float | None
    serving_cost: float | None = None


def _title_in_first_release(row: dict[str, Any]) -> str:
    """It stored no title. Its names were a reference's, or a length and then the rest."""
    length, _, rest = row.get("name", "").partition(" ")
    if row.get("role") not in ("length", "mix"):
        return f'the "{row.get("name")}" prompt'
    return ("the base demos" if length == "0" else in_steps(length)) + (f" ({rest.replace(',', ', ')})" if rest else "")


class _BuiltRow(IdentityRow):
    role: Literal["length", "mix", "variant", "reference"]
    title: str = Field(default_factory=_title_in_first_release)
    ruled_out: str | None
    demo_steps: float | None
    steps_reached: float | None

    @property
    def label(self) -> str:
        """The title as a table or a figure has it: "+3 steps", "base demos", "notes"."""
        return self.name if f'"{self.name}"' in self.title else self.title.removeprefix("the ")


class PromptRow(MeasuresRow, _BuiltRow):
    """Its own measures are those of the search. Only a finalist has `holdout`."""

    holdout: MeasuresRow | None


class RunnerUpRow(Row):
    name: str
    n: int
    gain: float
    interval: Interval


class HoldoutRow(Row):
    """The prompt `name`, which is the search's winner unless only its thinking or model counts, against `baseline`."""

    name: str | None = None
    n: int
    gain: float
    interval: Interval
    confidence: float
    look: int
    fixed: int
    broke: int
    detectable_gain: float | None
    sentence: str | None = None
    power: str
    runner_up: RunnerUpRow | None


class NoHoldoutRow(Row):
    """Stands in for the test in a run with no verdict."""

    n: Literal[0] = 0
    gain: None = None
    interval: None = None


def _has_gain(holdout: Any) -> str:
    gain = holdout.get("gain") if isinstance(holdout, dict) else getattr(holdout, "gain", None)
    return "untested" if gain is None else "tested"


MaybeHoldout = Annotated[
    Annotated[HoldoutRow, Tag("tested")] | Annotated[NoHoldoutRow, Tag("untested")], Discriminator(_has_gain)
]


class RecommendationRow(IdentityRow):
    sentences: list[str]
    most_accurate: str | None
    cheapest_within_tolerance: str | None
    tolerance: float


class ServingRow(Row):
    """One prompt on the held-out questions. `cost` is that of one question, or None if it is unknown."""

    accuracy: float
    reply_tokens: float
    cost: float | None


class SavingRow(Row):
    """The prompt `name` against the baseline. `reply_tokens` and `cost` are the shares saved, negative if they grew."""

    reply_tokens: float
    cost: float
    gain: float
    interval: Interval
    proven: bool
    name: str
    against: str
    n: int
    confidence: float
    cost_unit: Literal["dollars", "tokens"]
    before: ServingRow
    after: ServingRow
    dollars_a_month: float | None = None


class LikelySavingRow(SavingRow):
    """With what it would take to settle it. None where more questions are unlikely to."""

    more_questions: int | None
    more_dollars: float | None


class TrueGainRow(Row):
    """A finalist's gain over the baseline by the user's labels. Its `unlabelled` disagreements count against it."""

    name: str
    n: int
    gain: float
    interval: Interval
    unlabelled: int


class AgreementRow(Row):
    """On the held-out questions of a run with no labels. `with_itself` is None if the baseline does not sample."""

    with_itself: float | None
    unscored: int
    disagreements: int
    labelled: int
    labels_decide: bool
    true_gains: list[TrueGainRow]
    sentences: list[str]


class GroupRow(Row):
    """`before` is the baseline's mean score, and `after` the prompt's."""

    value: str
    n: int
    before: float | None
    after: float | None
    gain: float
    interval: Interval
    loses: bool


class PartsRow(Row):
    """The prompt `name` against the baseline, in each of several parts of the held-out result."""

    name: str
    against: str
    confidence: float
    groups: list[GroupRow]


class BreakdownRow(PartsRow):
    """The parts are the questions with each value of `column`."""

    column: str
    whole_holds: bool


class LossRow(GroupRow):
    """A loss of the finalist `name` that its mean score hides. `value` is the group, the answer or the field."""

    name: str
    aspect: Literal["group", "class", "share", "steadiness", "field", "unlabelled_field"]
    sentence: str


class EffectRow(Row):
    """The change in accuracy for each step that a strategy added."""

    strategy: str
    n: int
    gain: float | None
    interval: Interval | None

    @property
    def is_in_its_interval(self) -> bool:
        low, high = self.interval or (None, None)
        return self.gain is None or low is None or high is None or low <= self.gain <= high


class SpentRow(Row):
    calls: int
    prompt_tokens: int
    cached_tokens: int
    reply_tokens: int
    reasoning_tokens: int
    cost: float | None


class TaskRow(Row):
    name: str
    dataset: str | None
    kind: str
    inputs: list[str]
    demos: int
    drafted: bool
    auto_cot: bool
    sheet: dict[str, Any] = {}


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
    api: Literal["chat", "completions"]
    in_process: bool
    client: ClientRow
    price: PriceRow | None

    @field_validator("identity", "description")
    @classmethod
    def _without_keys(cls, text: str) -> str:
        """An earlier release stored an address's path whole."""
        return redact_urls(text, re.findall(r"https?://[^\s,]+", text))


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


class MadeRow(Row):
    date: str
    stepdial: str


class Result(Row):
    format: int
    goal: str = "accuracy"
    # What every field named `accuracy` holds.
    measure: Literal["accuracy", "score", "agreement"] = "accuracy"
    verdict: VerdictName
    summary: str
    certainty: str | None = None
    cost_basis: str | None = None
    best: IdentityRow | None
    best_steps: int | None = None
    baseline: str | None
    holdout: MaybeHoldout
    recommendation: RecommendationRow | None
    saving: SavingRow | None = None
    likeliest_saving: LikelySavingRow | None = None
    agreement: AgreementRow | None = None
    breakdown: BreakdownRow | None = None
    fields: PartsRow | None = None
    unlabelled_fields: PartsRow | None = None
    losses: list[LossRow] = []
    curve: list[PromptRow]
    prompts: list[PromptRow]
    strategy_effects: list[EffectRow]
    warnings: list[str]
    notes: list[str]
    stopped_by: str | None
    spent: SpentRow
    larger_run: dict[str, int | float]
    task: TaskRow
    model: ModelRow
    more_models: list[ModelRow] = []
    settings: SettingsRow
    made: MadeRow

    @field_validator("strategy_effects")
    @classmethod
    def _without_impossible_effects(cls, effects: list[EffectRow]) -> list[EffectRow]:
        """The first release could store a fit beyond ±100 points, beside an interval cut off there."""
        return [effect for effect in effects if effect.is_in_its_interval]

    @model_validator(mode="after")
    def _names_its_own_prompts(self) -> Self:
        savings = [row for row in (self.saving, self.likeliest_saving) if row]
        named = {self.baseline, *(row.name for row in (self.best, self.recommendation, *savings) if row)}
        named |= {row.against for row in savings}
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
    def winner(self) -> PromptRow | None:
        return self.prompt(self.best.name) if self.best else None

    @property
    def base(self) -> PromptRow | None:
        return None if self.baseline is None else self.prompt(self.baseline)

    @property
    def models(self) -> list[ModelRow]:
        return [self.model, *self.more_models]

    def model_of(self, row: IdentityRow) -> ModelRow:
        return next((model for model in self.more_models if model.name == row.dials.get("model")), self.model)

    def prompt(self, name: str) -> PromptRow:
        return {row.name: row for row in self.prompts}[name]
