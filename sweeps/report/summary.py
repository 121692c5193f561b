"""What a comparison shows of each run."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.runs.files import Run
from sweeps.runs.result import Interval, Result, SavingRow
from sweeps.wording import last_part


@dataclass(frozen=True)
class RunSummary:
    """One run in a comparison. `run` counts from 1, and `name` starts with it. The scores are held-out ones."""

    run: int
    name: str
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
    ship_cost: float | None
    ship_cost_per_1000: float | None
    saving: SavingRow | None


def summaries(runs: Sequence[Run]) -> list[RunSummary]:
    """Runs are named by their tasks or their models if those tell them all apart, and otherwise by their folders."""
    tasks, models = [run.result.task.name for run in runs], [run.result.model.name for run in runs]
    folders = [str(run.folder) for run in runs]
    short = ([last_part(name) for name in names] for names in (tasks, models, folders))
    apart = (names for names in short if len(set(names)) == len(names))
    names = next(apart, folders)
    return [_summary(place + 1, names[place], run) for place, run in enumerate(runs)]


def _summary(number: int, name: str, run: Run) -> RunSummary:
    result = run.result
    base, ours = (row.holdout if row and result.test else None for row in (result.base, result.shipped))
    saving = result.saving_to_show
    # A winner that is the base demos was tested against nothing.
    test = saving if result.claim == "saving" else None if result.winner is result.base else result.test
    return RunSummary(
        run=number,
        name=f"{number}. {name}",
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
        ship_tokens=ours.tokens if ours else None,
        ship_cost=result.cost_of(ours) if ours else None,
        ship_cost_per_1000=ours.cost_per_1000 if ours else None,
        saving=saving,
    )
