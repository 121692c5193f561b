"""The plan of a sweep of several sources: its folder, a run for each source, and each run's share of the caps."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import inside
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from sweeps.batch import Batch, BatchRun, by_source
from sweeps.callback import PlanSummary
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.planning.budget import MARGIN
from sweeps.planning.forecast import Load
from sweeps.planning.sizing import AN_HOUR, EXTENSION_FACTOR
from sweeps.planning.summary import about_the_size
from sweeps.report.optima import CSV_FILE
from sweeps.runs.files import is_optima_folder, is_paper_folder, optima_record
from sweeps.runs.identity import default_folder, folder_name, run_identity
from sweeps.runs.optima_record import NOT_STARTED, OPTIMA_FILE, SourceRow
from sweeps.settings import Settings
from sweeps.wording import dollars

_CUT_SHORT = {"calls", "cost", "minutes", "caps", NOT_STARTED}
_WRITTEN = (OPTIMA_FILE, CSV_FILE, "report.html", "figures")
# By these files a folder is known as one run's.
_OF_A_RUN = ("run.json", "result.json")


@dataclass(frozen=True)
class SweptSource:
    """A source as it was `given`, and its sweep. `name` is a dataset's name or a file's stem."""

    name: str
    given: str
    task: EvalTask
    settings: Settings


class OptimaPlan:
    """Plans every source's run, and writes nothing. `rows` says where each stands, by the name of its folder."""

    def __init__(self, sources: Sequence[SweptSource]) -> None:
        placed, self._settings = _by_folder(sources), sources[0].settings
        self.folder = self._settings.out or _default_folder(list(placed.values()))
        _check_folder(self.folder)
        record = optima_record(self.folder) if is_optima_folder(self.folder) else None
        earlier = {row.folder: row for row in record.sources if row.folder in placed} if record else {}
        # As with one source, --fresh goes on with a fresh run that is unfinished. What is finished is not bought again.
        starts_afresh = self._settings.fresh and not any(row.awaits_fresh for row in earlier.values())
        self.rows: dict[str, SourceRow] = {}
        jobs = []
        for name, source in placed.items():
            row = SourceRow(name=source.name, given=source.given, dataset=source.task.dataset, folder=name)
            if name in earlier and not starts_afresh:
                row = earlier[name].model_copy(update={"given": row.given, "dataset": row.dataset})
            else:
                row = row.model_copy(update={"awaits_fresh": self._settings.fresh})
            self.rows[name] = row
            settings = replace(source.settings, out=inside(self.folder, name), fresh=row.awaits_fresh)
            jobs.append(BatchRun(name, source.task, settings))
        shares = record.shares if record and not starts_afresh else {}
        self.batch = Batch(jobs, shares)
        self.shares = shares | {self.batch.shares_key: self.batch.shares}

    def summary(self) -> PlanSummary:
        plans = {job.name: dict(setup.summary.lines) for job, setup in self.batch.setups.items()}
        sizings = {job.name: setup.sizing for job, setup in self.batch.setups.items()}
        lines = [
            ("Source", f"{name}: {plan['Questions']}; about {sizings[name].load.calls:,.0f} calls")
            for name, plan in plans.items()
        ]
        for label in ("Goal", "Prompts", "Baseline"):
            texts = by_source({name: [plan.get(label, "")] for name, plan in plans.items()})
            lines += [(label, text) for text in texts]
        return replace(self.batch.summary(lines, self.folder, ()), notes=tuple(self._notes()))

    def _notes(self) -> Iterator[str]:
        """The runs' own notes, but with one on the size of the whole in place of one for each."""
        setups = {job.name: setup for job, setup in self.batch.setups.items()}
        sizings = [setup.sizing for setup in setups.values()]
        on_size = {note for sizing in sizings for note in about_the_size(sizing)}
        others = {name: [note for note in each.summary.notes if note not in on_size] for name, each in setups.items()}
        yield from by_source(others)
        if starved := [name for name, setup in setups.items() if not setup.sizing.affordable]:
            least = _amount(self.batch.load, self.batch.reservation)
            yield f"The caps are too low for {', '.join(starved)}. A small sweep of every source needs {least}."
        elif minutes := sizings[0].aimed_minutes:
            yield f"With no cap, each source takes about {minutes:g} minutes. --max-minutes caps them together."
        elif cut := sum(sizing.was_cut for sizing in sizings):
            whole = sum((setup.sizing.wished.load(setup.forecast) for setup in setups.values()), Load())
            yield (
                f"The caps are shared, and cut {cut} of the {len(setups)} plans. Uncut, they need "
                f"{_amount(whole, self.batch.reservation)}."
            )

    def larger_run(self) -> dict[str, float]:
        """The flags that extend all the runs: higher caps if they cut any, or else more held-out questions for each."""
        caps, setups = self.batch.caps, self.batch.setups.values()
        sizings, stops = [setup.sizing for setup in setups], {row.stopped_by for row in self.rows.values()}
        if any(sizing.aimed_minutes and sizing.was_cut for sizing in sizings):
            return {"--max-minutes": AN_HOUR * len(sizings)}
        flags: dict[str, float] = {}
        if not (any(sizing.was_cut for sizing in sizings) or stops & _CUT_SHORT):
            most = min(each.sizing.larger_run(each.task.splits, None, None, 0).get("--holdout", 0) for each in setups)
            if most <= max(sizing.plan.holdout for sizing in sizings):
                return {}
            flags["--holdout"] = most
        load = self.batch.load
        if caps.calls is not None:
            flags["--max-calls"] = EXTENSION_FACTOR * max(caps.calls, math.ceil(load.calls))
        needed = EXTENSION_FACTOR * (load.cost + self.batch.reservation)
        # The default cap is raised only where it would be in the way.
        if caps.cost is not None and (self._settings.max_cost or "cost" in stops or needed > MARGIN * caps.cost):
            flags["--max-cost"] = math.ceil(100 * max(EXTENSION_FACTOR * caps.cost, needed)) / 100
        if caps.minutes is not None:
            flags["--max-minutes"] = math.ceil(EXTENSION_FACTOR * max(caps.minutes, load.seconds / 60, 0.25))
        return flags


def _amount(load: Load, reservation: float) -> str:
    """The caps that this much work needs."""
    cost = f" and {dollars(load.cost / MARGIN + reservation)}" if load.cost else ""
    minutes = f" and {load.seconds / 60 / MARGIN:,.0f} minutes" if load.seconds else ""
    return f"about {load.calls:,.0f} calls{cost}{minutes}"


def _by_folder(sources: Sequence[SweptSource]) -> dict[str, SweptSource]:
    """The sources by the names of their runs' folders. One that is given twice counts once."""
    distinct: dict[tuple[str, str], SweptSource] = {}
    for source in sources:
        distinct.setdefault((folder_name(source.name, "") or "sheet", digest(source.task.identity(), 6)), source)
    uses = Counter([*_WRITTEN, *_OF_A_RUN, *(name for name, _ in distinct)])
    return {name if uses[name] == 1 else f"{name}-{questions}": each for (name, questions), each in distinct.items()}


def _default_folder(sources: Sequence[SweptSource]) -> Path:
    """A folder that the same sources and settings find again, whatever their order and the caps."""
    with ExitStack() as closing:
        store = closing.enter_context(open_store(sources[0].settings.storage))
        models = Models(sources[0].settings, store, Ledger(""), closing, dry_run=True)
        model = models.model.name
        own = [
            default_folder(each.name, model, run_identity(each.task, each.settings, models), each.settings).name
            for each in sources
        ]
    return Path("runs") / f"{folder_name('optima', model)}-{digest(sorted(own), 6)}"


def _check_folder(folder: Path) -> None:
    """Refuse a folder that holds other work."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. --out names a folder.")
    taken = [name for name in (*_OF_A_RUN, *_WRITTEN) if inside(folder, name).exists()]
    if taken and taken[0] in _OF_A_RUN:
        what = "the results of `stepdial paper`" if is_paper_folder(folder) else "the run of one source"
        raise BadInput(f"{folder} holds {what}. Choose another --out: stored replies are replayed for free.")
    if taken and taken[0] != OPTIMA_FILE:
        raise BadInput(f"{folder} has its own {taken[0]}, which this sweep would overwrite. Choose another --out.")
