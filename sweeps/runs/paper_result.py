"""What a report reads of the `result.json` of `stepdial paper`, as typed data. docs/formats.md has every field."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from sweeps.runs.result import Interval, MadeRow, Row, VerdictName


class ScoreRow(Row):
    n: int
    accuracy: float | None
    interval: Interval | None


class _RepliesRow(ScoreRow):
    prompt_tokens: float | None
    reply_tokens: float | None
    steps_written: float | None
    unreadable: int
    truncated: int
    failed: int


class PointRow(_RepliesRow):
    """One length of a curve, with its gain over the base demos."""

    steps: int
    gain: float | None
    gain_interval: Interval | None


class GainRow(Row):
    n: int
    gain: float | None
    interval: Interval | None


class SweepTestRow(GainRow):
    power: str = ""


class CurveRow(Row):
    curve: list[PointRow]
    best: int | None
    indistinguishable: list[int]


class SweepRow(CurveRow):
    verdict: VerdictName
    summary: str
    holdout: SweepTestRow


class ComparisonRow(GainRow):
    against: str
    label: str
    verdict: str
    paper_gain: float | None


class ConditionRow(_RepliesRow):
    """One prompt of an experiment. `paper` is the accuracy that the paper gives for it."""

    name: str
    label: str
    steps: int | None
    demos: int
    demo_steps: float
    paper: float | None
    comparisons: list[ComparisonRow]


class OptimismRow(ScoreRow):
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
    short: float
    long: float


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


class _ModelNameRow(Row):
    name: str
    description: str


class CostRow(Row):
    calls: int
    prompt_tokens: int
    reply_tokens: int
    cost: float | None


class CellRow(Row):
    name: str
    source: str
    dataset: str | None
    questions: str | None = None
    model: _ModelNameRow
    experiments: list[str]
    stopped_by: str | None
    search: int
    holdout: int
    demos: str
    writer: str
    sweep: SweepRow | None
    tables: dict[str, list[ConditionRow]]
    optimism: list[OptimismRow] | None = Field(alias="flattery")
    activations: ActivationsRow | None
    warnings: list[str]
    notes: list[str]
    spent: CostRow


class FindingRow(GainRow):
    name: str
    claim: str
    section: str
    model: str
    status: Literal["supported", "contradicted", "undecided"]
    test: str
    rule: str
    sources: list[str]
    reason: str | None


class ExperimentRow(Row):
    name: str
    title: str
    section: str
    about: str
    paper_says: str | None


class _SkippedRow(Row):
    experiment: str
    reason: str


class _PaperSettingsRow(Row):
    reader: str
    repeats: int
    seed: int
    strategies: list[str]


class PaperResult(Row):
    experiment: str
    protocol: Literal["held-out", "paper"]
    complete: bool
    stopped_by: str | None
    findings: list[FindingRow]
    experiments: list[ExperimentRow]
    cells: list[CellRow]
    skipped: list[_SkippedRow]
    notes: list[str]
    spent: CostRow
    settings: _PaperSettingsRow
    made: MadeRow
