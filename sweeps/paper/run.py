"""`stepdial paper` from start to end: run each cell, alone or as one of several workers, and write the folder."""

from __future__ import annotations

from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stepdial.digest import digest
from stepdial.errors import StepdialError
from stepdial.models.failures import BudgetSpent
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.store import ReplyStore, open_store
from strategies.registry import resolve
from sweeps.callback import Callback
from sweeps.models import Models
from sweeps.paper.cells import Order
from sweeps.paper.claims import judge
from sweeps.paper.experiments import EXPERIMENTS
from sweeps.paper.grid import Grid, open_grid
from sweeps.paper.measuring import CellRun
from sweeps.paper.sizing import allowance
from sweeps.runs.cautions import caps_passed
from sweeps.runs.files import FORMAT
from sweeps.runs.folder import keep_outdated_paper, locked
from sweeps.runs.paper_result import ExperimentRow, PaperResult, PaperSettingsRow, ScoredCell
from sweeps.runs.result import CapsRow
from sweeps.runs.results import made, spent_row
from sweeps.wording import replayed


def show_plan(order: Order, callback: Callback) -> None:
    with open_store(order.settings.storage) as store:
        callback.planned(open_grid(order, store, dry_run=True).summary)


def run_paper(order: Order, callback: Callback) -> tuple[PaperResult, Path, str]:
    """The result, its folder, and what was replayed. Like a sweep, it is resumed by calling it again."""
    with open_store(order.settings.storage) as store:
        grid = open_grid(order, store, dry_run=False)
        callback.planned(grid.summary)
        # Workers may share a folder, so they lock it only to write.
        with nullcontext() if order.settings.storage else locked(grid.folder.path):
            keep_outdated_paper(grid.folder.path)
            run = _Run(grid, store, callback)
            return run.to_the_end(), grid.folder.path, run.what_was_replayed()


class _Run:
    def __init__(self, grid: Grid, store: ReplyStore, callback: Callback) -> None:
        self._grid, self._store, self._callback = grid, store, callback
        self._url = grid.order.settings.storage
        self._clock = Ledger("", max_minutes=grid.caps.minutes)
        self._names = [each.cell.name for each in grid.sized]
        self._done: dict[str, ScoredCell] = {}
        self._spent_before = sum(grid.folder.spent(), Spent())
        self._waiting_for = self._cells_from_queue = 0

    def to_the_end(self) -> PaperResult:
        if not self._grid.affordable:
            return self._save("caps")
        self._save(None, with_report=False)
        try:
            self._work_with_others(self._url) if self._url else self._work_alone()
        except BudgetSpent as spent:
            return self._save(spent.cap)
        except BaseException as error:
            # The first error is the one to show, and a full disk would fail here too.
            with suppress(StepdialError):
                self._save("interrupt" if isinstance(error, KeyboardInterrupt) else "error")
            raise
        self._callback.stage("Writing the report")
        return self._save(None)

    def what_was_replayed(self) -> str:
        sentence = replayed(self._store.replays.so_far(), advice="")
        if cells := self._cells_from_queue:
            sentence += (
                f" That leaves out {cells} of {len(self._names)} cells, which other or earlier workers measured."
            )
        return sentence

    def _work_alone(self) -> None:
        for name in self._names:
            self._run_cell(name)
            self._save(None, with_report=False)

    def _work_with_others(self, url: str) -> None:
        from sweeps.paper.queue import CellQueue

        grid, order = self._grid, self._grid.order
        sizes = [(each.search, each.holdout) for each in grid.sized]
        plan = digest([sizes, order.lengths, order.reader, order.settings.repeats, grid.caps.calls, grid.caps.cost], 4)
        with closing(CellQueue(url, f"paper {order.experiment} {grid.id}-{plan}", self._names)) as queue:
            try:
                queue.work(lambda name: self._run_cell(name).as_data(), self._wait, _is_worth_redoing)
            finally:
                with suppress(StepdialError):
                    results = queue.results()
                    self._cells_from_queue = len(results.keys() - self._done.keys())
                    self._done |= {name: ScoredCell.model_validate(cell) for name, cell in results.items()}

    def _wait(self, running: int) -> None:
        self._clock.check_time(0.0)
        if running != self._waiting_for:
            self._waiting_for = running
            self._callback.stage(f"Waiting for other workers, which hold {running} of {len(self._names)} cells")

    def _run_cell(self, name: str) -> ScoredCell:
        grid, place = self._grid, self._names.index(name)
        sized, spent = grid.sized[place], grid.folder.spent()
        self._clock.check_time(0.0)
        caps = allowance(place, grid.sized, spent, grid.caps, at_once=grid.is_shared)
        minutes = None if grid.caps.minutes is None else self._clock.seconds_left / 60
        run_id = grid.folder.accounts[name].run_id
        ledger = Ledger(run_id, spent[place], max_calls=caps.calls, max_cost=caps.cost, max_minutes=minutes)
        later = 0 if self._url else round(sum(each.load.graded for each in grid.sized[place + 1 :]))
        with ExitStack() as stack:
            models = Models(grid.order.on_model(sized.cell.model), self._store, ledger, stack, dry_run=False)
            every = (Models(grid.order.on_model(m), self._store, ledger, stack, True) for m in grid.order.model_names)
            models.compare_with(each.model for each in every)
            row = self._done[name] = CellRun(grid, sized, models, self._callback, later).run()
        if row.stopped_by == "minutes":
            raise BudgetSpent("minutes")
        return row

    def _save(self, stopped_by: str | None, *, with_report: bool = True) -> PaperResult:
        from sweeps.report import write_paper_report

        result, folder = self._result(stopped_by), self._grid.folder
        with locked(folder.path, wait=True) if self._url else nullcontext():
            if not folder.save(result):
                result.notes.append(f"{folder.path} still holds the result of an earlier run, which got further.")
            elif with_report:
                write_paper_report(folder.path)
        return result

    def _result(self, stopped_by: str | None) -> PaperResult:
        grid, order, settings = self._grid, self._grid.order, self._grid.order.settings
        cells = [self._done[name] for name in self._names if name in self._done]
        stopped_by = stopped_by or next((cell.stopped_by for cell in cells if cell.stopped_by), None)
        notes = list(dict.fromkeys(grid.notes))
        if stopped_by in ("calls", "cost"):
            search, holdout = max(each.search for each in grid.sized), max(each.holdout for each in grid.sized)
            notes.append(
                "A higher cap alone would plan more questions. "
                f"To finish these, add --search {search} --holdout {holdout}."
            )
        spent = sum(grid.folder.spent(), Spent())
        return PaperResult(
            format=FORMAT,
            experiment=order.experiment,
            id=grid.id,
            account=grid.folder.account,
            protocol="paper" if order.as_the_paper else "held-out",
            complete=len(cells) == len(self._names) and not stopped_by,
            stopped_by=stopped_by,
            findings=judge(order.experiments, cells, held_out=not order.as_the_paper),
            experiments=[ExperimentRow(name=name, **vars(EXPERIMENTS[name])) for name in grid.experiments],
            cells=list(cells),
            skipped=grid.skipped,
            warnings=list(caps_passed(spent, grid.caps, self._spent_before)),
            notes=notes,
            spent=spent_row(spent),
            settings=PaperSettingsRow(
                lengths=list(order.lengths),
                reader=order.reader,
                repeats=settings.repeats,
                seed=settings.seed,
                strategies=list(resolve(settings.strategies)),
                reasoning_effort=next(iter(settings.crossed), None),
                caps=CapsRow(**asdict(grid.caps)),
            ),
            made=made(),
        )


def _is_worth_redoing(queued: dict[str, Any]) -> bool:
    cell = ScoredCell.model_validate(queued)
    in_the_curve = cell.sweep is not None and any(point.failed for point in cell.sweep.curve)
    in_a_table = any(row.failed for table in cell.tables.values() for row in table)
    return cell.stopped_by == "error" or in_the_curve or in_a_table
