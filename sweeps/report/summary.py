"""What a comparison shows of each run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.report import facts
from sweeps.runs.files import Run
from sweeps.runs.result import Interval, Result


@dataclass(frozen=True)
class RunSummary:
    """`run` counts from 1. The scores are from the held-out questions alone."""

    run: int
    folder: str
    result: Result
    gain: float | None
    interval: Interval | None
    ship: str | None
    base_accuracy: float | None
    base_effort: str | None
    ship_accuracy: float | None
    ship_tokens: float | None
    ship_cost_per_1000: float | None


def summaries(runs: Sequence[Run]) -> list[RunSummary]:
    return [_summary(number, run) for number, run in enumerate(runs, 1)]


def _summary(number: int, run: Run) -> RunSummary:
    result = run.result
    base, ours = (row.holdout if row and result.test else None for row in (result.base, result.shipped))
    # A winner that is the base demos was tested against nothing.
    test = None if result.winner is result.base else result.test
    return RunSummary(
        run=number,
        folder=str(run.folder),
        result=result,
        gain=test.gain if test else None,
        interval=test.interval if test else None,
        ship=facts.full_label(result, result.shipped) if result.shipped else None,
        base_accuracy=base.accuracy if base else None,
        base_effort=result.base.reasoning_effort if base and result.base else None,
        ship_accuracy=ours.accuracy if ours else None,
        ship_tokens=facts.tokens(ours) if ours else None,
        ship_cost_per_1000=ours.cost_per_1000 if ours else None,
    )
