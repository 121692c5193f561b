"""Sweeping several sources in turn, and writing their table."""

from contextlib import suppress

from stepdial.errors import StepdialError
from stepdial.files import write_json
from stepdial.models.failures import BudgetSpent
from sweeps.batch import BatchRun
from sweeps.callback import Callback
from sweeps.optima.setup import OptimaPlan
from sweeps.report.optima import write_optima
from sweeps.runs.files import FORMAT
from sweeps.runs.folder import locked
from sweeps.runs.optima_record import OPTIMA_FILE, OptimaRecord


def run_optima(plan: OptimaPlan, callback: Callback) -> None:
    """Run each source's sweep, and write the table of all. Calling it again resumes."""
    batch = plan.batch

    def record() -> None:
        state = OptimaRecord(format=FORMAT, sources=list(plan.rows.values()), shares=plan.shares)
        write_json(plan.folder / OPTIMA_FILE, state.as_data())

    def mark(job: BatchRun, stopped_by: str | None, error: str | None, *, is_over: bool) -> None:
        row = plan.rows[job.name]
        update = {"stopped_by": stopped_by, "error": error, "awaits_fresh": row.awaits_fresh and not is_over}
        plan.rows[job.name] = row.model_copy(update=update)
        record()

    def on_finished(job: BatchRun) -> None:
        mark(job, batch.stopped_by[job], batch.errors.get(job), is_over=True)

    with locked(plan.folder):
        record()
        with suppress(StepdialError):  # A damaged result is about to be rebuilt.
            write_optima(plan.folder)
        try:
            # Once the time is up, the sources that are left stay marked as not started.
            with suppress(BudgetSpent):
                batch.run(callback, on_finished)
        except BaseException as error:
            # The first error is the one to show, and a full disk would fail here too.
            with suppress(StepdialError):
                if job := next((job for job in batch.setups if job not in batch.stopped_by), None):
                    stopped_by = "interrupt" if isinstance(error, KeyboardInterrupt) else "error"
                    mark(job, stopped_by, str(error) if isinstance(error, StepdialError) else None, is_over=False)
                write_optima(plan.folder)
            raise
        write_optima(plan.folder)
