"""Sweeping several sources in turn, and writing their table."""

from contextlib import suppress

from stepdial.errors import StepdialError
from stepdial.files import write_json
from stepdial.models.failures import BudgetSpent
from sweeps.batch import BatchRun
from sweeps.callback import Callback
from sweeps.optima.setup import CAP_STOPS, OptimaPlan
from sweeps.report.optima import write_optima
from sweeps.runs.files import FORMAT
from sweeps.runs.folder import locked
from sweeps.runs.optima_record import OPTIMA_FILE, OptimaRecord


def run_optima(plan: OptimaPlan, callback: Callback) -> None:
    """Run each source's sweep, and bring the table up to date after each. Calling it again resumes."""
    batch = plan.batch

    def save() -> None:
        record = OptimaRecord(format=FORMAT, sources=list(plan.rows.values()), shares=plan.shares)
        write_json(plan.folder / OPTIMA_FILE, record.as_data())
        write_optima(plan.folder)

    def mark(job: BatchRun, stopped_by: str | None, error: str | None, *, is_over: bool) -> None:
        row = plan.rows[job.name]
        update = {"stopped_by": stopped_by, "error": error, "awaits_fresh": row.awaits_fresh and not is_over}
        plan.rows[job.name] = row.model_copy(update=update)
        save()

    def on_finished(job: BatchRun) -> None:
        mark(job, batch.stopped_by[job], batch.errors.get(job), is_over=batch.stopped_by[job] not in CAP_STOPS)

    with locked(plan.folder):
        save()
        try:
            batch.run(callback, on_finished)
        except BudgetSpent:
            pass  # The time is up, and the sources that are left are marked as not started.
        except BaseException as error:
            job = next((job for job in batch.setups if job not in batch.stopped_by), None)
            # The first error is the one to show, and a full disk would fail here too.
            with suppress(StepdialError):
                if job is None:
                    save()
                elif isinstance(error, KeyboardInterrupt):
                    mark(job, "interrupt", None, is_over=False)
                else:
                    mark(job, "error", str(error) if isinstance(error, StepdialError) else None, is_over=False)
            raise
