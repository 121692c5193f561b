"""The parts of a result that show it by group and by field, and the losses that a mean hides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stepdial.tasks.wording import quoted
from sweeps.goals.breakdown import ALL_FIELDS, OTHERS
from sweeps.goals.findings import Findings
from sweeps.goals.scorecard import Aspect, Part
from sweeps.runs import tables
from sweeps.runs.result import BreakdownRow, GroupRow, LossRow, PartsRow
from sweeps.statistics import Estimate
from sweeps.wording import confidence


def parts_row(findings: Findings, aspect: Aspect) -> PartsRow | None:
    """Of the prompt to ship. Where that is the baseline, of the rival that came closest."""
    book, test, decision = findings.book, findings.comparison, findings.decision
    if not (book and test and decision):
        return None
    baseline = book.baseline.name
    losers = [name for name, losses in findings.losses.items() if losses]
    names = [decision.ship, *losers, decision.unproven and decision.unproven.name, test.winner]
    name = next((n for n in (*names, test.runner_up and test.runner_up[0]) if n and n != baseline), baseline)
    if not (parts := [part for part in findings.parts[name] if part.aspect == aspect]):
        return None
    groups = [GroupRow(**_fields(part, is_baseline=name == baseline)) for part in parts]
    return PartsRow(name=name, against=baseline, confidence=round(1 - parts[0].alpha, 6), groups=groups)


def breakdown_row(findings: Findings, column: str | None, tolerance: float) -> BreakdownRow | None:
    if not (column and findings.decision and (row := parts_row(findings, "group"))):
        return None
    holds = row.name == findings.decision.ship or findings.gain(row.name, row.against, 0.05).value >= -tolerance / 100
    return BreakdownRow(**dict(row), column=column, whole_holds=holds)


def loss_rows(findings: Findings, column: str | None) -> Iterator[LossRow]:
    for name, losses in findings.losses.items():
        for part in losses:
            yield LossRow(name=name, aspect=part.aspect, sentence=loss_in_words(part, column), **_fields(part))


def loss_in_words(part: Part, column: str | None) -> str:
    """A sentence about the prompt that was last named."""
    name, change = quoted(part.name), f"{part.before:.1%} to {part.after:.1%}"
    field = "the fields taken together" if part.name == ALL_FIELDS else f"the field {name}"
    value = "one of the rarest" if part.name == OTHERS else name
    what = {
        "group": f"It loses where {column} is {value}, from {change}",
        "class": f"It loses where the answer is {value}, from {change}",
        "share": f"It changes how often the answer is {value}, from {change}",
        "steadiness": f"It answers differently from the baseline: its agreement with itself goes from {change}",
        "field": f"It loses on {field}, from {change}",
        "unlabelled_field": f"It changes {field}, where agreement with the baseline goes from {change}",
    }[part.aspect]
    # A shift either way is scored as a loss, but is told here as it was measured.
    low, high = (-part.gain.high, -part.gain.low) if part.after > part.before else (part.gain.low, part.gain.high)
    return (
        f"{what} on {part.gain.n} held-out questions ({confidence(part.alpha)} interval "
        f"{100 * low:+.1f} to {100 * high:+.1f} points)."
    )


def _fields(part: Part, is_baseline: bool = False) -> dict[str, Any]:
    gain = Estimate(part.gain.n, 0.0, 0.0, 0.0) if is_baseline else part.gain
    means = {"before": tables.rounded(part.before), "after": tables.rounded(part.after)}
    return {"value": part.name, "loses": part.loses, **means, **tables.gain_fields(gain)}
