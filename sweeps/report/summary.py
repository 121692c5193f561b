"""What a comparison shows of each run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.report import facts
from sweeps.runs.files import Run
from sweeps.runs.result import Interval, Result, SavingRow


@dataclass(frozen=True)
class RunSummary:
    """`run` counts from 1. The scores are from the held-out questions alone."""

    run: int
    folder: str
    result: Result
    n: int
    confidence: float | None
    gain: float | None
    interval: Interval | None
    ship: str | None
    base_accuracy: float | None
    base_effort: str | None
    ship_accuracy: float | None
    ship_tokens: float | None
    ship_cost_per_1000: float | None
    saving: SavingRow | None


def summaries(runs: Sequence[Run]) -> list[RunSummary]:
    return [_summary(number, run) for number, run in enumerate(runs, 1)]


def _summary(number: int, run: Run) -> RunSummary:
    result = run.result
    base, ours = (row.holdout if row and result.test else None for row in (result.base, result.shipped))
    saving = facts.saving_to_show(result)
    # A winner that is the base demos was tested against nothing.
    test = saving if result.goal != "accuracy" else None if result.winner is result.base else result.test
    return RunSummary(
        run=number,
        folder=str(run.folder),
        result=result,
        n=test.n if test else result.holdout.n,
        confidence=tested.confidence if (tested := test or result.test) else None,
        gain=test.gain if test else None,
        interval=test.interval if test else None,
        ship=result.shipped.label if result.shipped else None,
        base_accuracy=base.accuracy if base else None,
        base_effort=result.base.reasoning_effort if base and result.base else None,
        ship_accuracy=ours.accuracy if ours else None,
        ship_tokens=facts.tokens(ours) if ours else None,
        ship_cost_per_1000=ours.cost_per_1000 if ours else None,
        saving=saving,
    )
