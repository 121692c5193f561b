"""The `result.json` of `stepdial paper` as typed data."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from sweeps.runs.result import (
    AccuracyRow,
    CapsRow,
    Interval,
    MadeRow,
    MaybeHoldout,
    RepliesRow,
    Row,
    SpentRow,
    VerdictName,
)

# The name of that field in `result.json`, and of its CSV file.
OPTIMISM_KEY = "flattery"
Status = Literal["supported", "contradicted", "undecided"]


class PointRow(RepliesRow):
    """One length of a curve, with its gain over the base demos."""

    steps: int
    gain: float | None
    gain_interval: Interval | None


class DifferenceRow(Row):
    n: int
    gain: float | None
    interval: Interval | None


class SweepRow(Row):
    """A run's search over the lengths. A paired test cannot tell the `indistinguishable` ones from the `best`."""

    curve: list[PointRow]
    best: int | None
    indistinguishable: list[int]
    best_added: int | None
    verdict: VerdictName
    summary: str
    holdout: MaybeHoldout

    @property
    def tied(self) -> list[int]:
        """The other lengths that cannot be told from the best. The held-out test may have told it from 0."""
        is_settled = self.verdict in ("better", "worse")
        return sorted(steps for steps in self.indistinguishable if steps != self.best and (steps or not is_settled))

    @property
    def points(self) -> list[PointRow]:
        """The lengths that have a score, shortest first."""
        return sorted((point for point in self.curve if point.n), key=lambda point: point.steps)


class ComparisonRow(DifferenceRow):
    against: str
    label: str
    verdict: str
    paper_gain: float | None


class ConditionRow(RepliesRow):
    """One prompt of an experiment. `paper` is the accuracy that the paper gives for it."""

    name: str
    label: str
    steps: int | None
    demos: int
    demo_steps: float
    paper: float | None
    comparisons: list[ComparisonRow]


class OptimismRow(AccuracyRow):
    prompt: str
    how: str
    gain: float | None
    gain_interval: Interval | None


class SharesRow(Row):
    """The share of neurons that are active under short and long demos."""

    short: float
    long: float
    difference: float
    interval: Interval | None


class LayersRow(Row):
    short: list[float]
    long: list[float]
    difference: list[float]
    interval: list[Interval]
    overall: SharesRow

    @model_validator(mode="after")
    def _has_every_layer(self) -> Self:
        if len({len(self.short), len(self.long), len(self.difference), len(self.interval)}) > 1:
            raise ValueError("its lists differ in length")
        return self


class _SidesRow(Row):
    short: int | float
    long: int | float


class ActivationsRow(Row):
    n: int
    layers: int
    neurons: int
    window: int
    active: str
    steps: _SidesRow
    tokens: _SidesRow
    per_token: LayersRow
    equal_tokens: LayersRow

    @property
    def measures(self) -> dict[str, LayersRow]:
        """Each way of counting active neurons, by its title."""
        return {"Per token": self.per_token, f"Per {self.window} tokens": self.equal_tokens}


class ModelNameRow(Row):
    name: str
    identity: str
    description: str


class RunRow(Row):
    """One source with one model."""

    model_config = ConfigDict(populate_by_name=True)

    name: str
    source: str
    dataset: str | None
    kind: str
    chance: float
    questions: str | None = None
    model: ModelNameRow
    experiments: list[str]
    stopped_by: str | None
    search: int
    holdout: int
    demos: str
    writer: str
    decoding: dict[str, Any]
    sweep: SweepRow | None
    tables: dict[str, list[ConditionRow]]
    optimism: list[OptimismRow] | None = Field(validation_alias=OPTIMISM_KEY, serialization_alias=OPTIMISM_KEY)
    activations: ActivationsRow | None
    warnings: list[str]
    notes: list[str]
    spent: SpentRow

    @property
    def title(self) -> str:
        return f"{self.source} on {self.model.name}"


class PartRow(DifferenceRow):
    """What one run gave to a finding."""

    cell: str


class FindingRow(DifferenceRow):
    name: str
    claim: str
    section: str
    model: str
    status: Status
    test: str
    rule: str
    sources: list[str]
    reason: str | None
    experiments: list[str] = Field(default_factory=list)
    parts: list[PartRow] = Field(default_factory=list)


class ExperimentRow(Row):
    name: str
    title: str
    section: str
    about: str
    paper_says: str | None


class SkippedRow(Row):
    experiment: str
    reason: str


class PaperSettingsRow(Row):
    lengths: list[int]
    reader: str
    repeats: int
    seed: int
    strategies: list[str]
    reasoning_effort: str | None
    caps: CapsRow


class PaperResult(Row):
    model_config = ConfigDict(populate_by_name=True)

    format: int
    experiment: str
    id: str
    account: str
    protocol: Literal["held-out", "paper"]
    complete: bool
    stopped_by: str | None
    findings: list[FindingRow]
    experiments: list[ExperimentRow]
    runs: list[RunRow] = Field(validation_alias="cells", serialization_alias="cells")
    skipped: list[SkippedRow]
    warnings: list[str] = Field(default_factory=list)
    notes: list[str]
    spent: SpentRow
    settings: PaperSettingsRow
    made: MadeRow

    @property
    def is_held_out(self) -> bool:
        return self.protocol == "held-out"

    @property
    def scored(self) -> str:
        """What the questions of the tables are called."""
        return "held-out" if self.is_held_out else "test"

    @property
    def searched(self) -> str:
        """What the questions of the curves are called."""
        return "search" if self.is_held_out else "test"
