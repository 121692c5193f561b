"""Several ordinary sweeps under one set of caps, with one plan and one progress line."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import sqlalchemy

from programs.auto_cot import TooFewDemos
from stepdial.digest import digest
from stepdial.errors import BadInput, ModelError, StepdialError, StorageError
from stepdial.models.failures import BudgetSpent
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.store.replays import Replays
from strategies.writing import NothingWritten
from sweeps.callback import Callback, PlanSummary
from sweeps.evaluate.task import EvalTask
from sweeps.planning.budget import MARGIN, Caps
from sweeps.planning.forecast import SPEED_IS_ASSUMED, Load
from sweeps.planning.sizing import stored_form
from sweeps.planning.summary import totals
from sweeps.search.storage import DATABASE_ERRORS, cause_of
from sweeps.settings import Settings
from sweeps.sweep import plan_of, sweep
from sweeps.wording import dollars

POLL_SECONDS = 2.0
# The server then notices within a minute that a worker's machine is gone, and frees its lock.
_KEEPALIVES = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"


@dataclass(frozen=True, eq=False)
class BatchRun:
    """One sweep of a batch. The caps in its `settings` are those of the whole batch."""

    name: str
    task: EvalTask
    settings: Settings


J = TypeVar("J", bound=BatchRun)
# The calls and the dollars of each job, by its name.
Shares = dict[str, tuple[float, float]]


class Batch(Generic[J]):
    """Plans every job at once, so that a fault in the last is found before the first runs.

    A job that is not `is_fixed` sizes its plan to its share of the caps. A forecast can change once a model has
    replied, so whoever resumes a batch passes the `shares` that it had, by their `shares_key`.

    With `storage`, several workers may run the same batch, if each job has the same `run_id` on all of them.
    """

    def __init__(self, jobs: Sequence[J], earlier_shares: Mapping[str, Shares] | None = None) -> None:
        self.setups = {job: plan_of(job.task, job.settings, Callback()) for job in jobs}
        sizings, settings = [setup.sizing for setup in self.setups.values()], jobs[0].settings
        cost = next((sizing.caps.cost for sizing in sizings if sizing.caps.cost is not None), None)
        self.caps, self._is_fixed = Caps(settings.max_calls, cost, settings.max_minutes), settings.is_fixed
        self._url = settings.storage if settings.run_id else None
        # The dollars that a call must find free, and so can never be spent. Jobs that run in turn hand them on.
        reservations = [sizing.reservation for sizing in sizings]
        self.reservation = sum(reservations) if self._url else max(reservations)
        self._spent = {job: setup.spent_before for job, setup in self.setups.items()}
        wished = sorted((job.name, stored_form(setup.sizing.wished)) for job, setup in self.setups.items())
        self.shares_key = digest([astuple(self.caps), wished])
        self.shares = self._divide() | (earlier_shares or {}).get(self.shares_key, {})
        if self._aims(jobs[0]):
            self.setups = {
                job: plan_of(job.task, replace(job.settings, aims=self._aims(job)), Callback()) for job in jobs
            }
        self.load = sum((setup.sizing.load for setup in self.setups.values()), Load())
        notes = defaultdict[str, list[str]](list)
        for job, setup in self.setups.items():
            notes[job.task.name] += setup.summary.notes
        self._notes = list(by_source(notes))
        # An assumed speed may be ten times off, so the time left then waits for a measured one.
        self._knows_pace = not any(SPEED_IS_ASSUMED in note for note in self._notes)
        self.clock = Ledger("", max_minutes=settings.max_minutes)
        self.spent_before, self.replays = self.spent, Replays(0, ())
        # For each job that has run: what stopped it, if anything did, and the message of its error.
        self.stopped_by: dict[J, str | None] = {}
        self.errors: dict[J, str] = {}

    @property
    def spent(self) -> Spent:
        return sum(self._spent.values(), Spent())

    def affords(self, load: Load) -> bool:
        """Whether the caps on calls and dollars allow this much in all."""
        return replace(self.caps, minutes=None).less(cost=self.reservation).allow(load)

    def summary(self, lines: Iterable[tuple[str, str]], folder: Path, notes: Iterable[str]) -> PlanSummary:
        """The plan of the whole: the caller's `lines`, then the models and the totals."""
        setups, load = list(self.setups.values()), self.load
        models = [setup.models for setup in setups]
        shown = [
            *lines,
            *(("Model", each.model.description) for each in models),
            ("Writer", ", ".join(dict.fromkeys(each.writer_name for each in models))),
            *totals([model for each in models for model in each.all], load, self.caps, is_bound=False).items(),
            ("Spent", _so_far(self.spent)),
            ("Folder", str(folder)),
        ]
        pace = (load.seconds - setups[0].sizing.load.opening_seconds) / load.graded if self._knows_pace else 0
        return PlanSummary(dict.fromkeys(shown), tuple(dict.fromkeys([*notes, *self._notes])), pace)

    def run(self, callback: Callback, on_finished: Callable[[J], None]) -> None:
        """Sweep each job. Raises `BudgetSpent` once the time is up.

        A worker leaves a job that another holds until last, and then replays it from the store into its own folder.
        """
        announced = 0
        while waiting := [job for job in self.setups if job not in self.stopped_by]:
            for job in waiting:
                self.clock.check_time(0.0)
                with _claimed(self._url, job.settings.run_id) as is_ours:
                    if is_ours:
                        self._sweep(job, callback)
                        on_finished(job)
                if self._is_fixed and self.stopped_by.get(job) == "minutes":
                    raise BudgetSpent("minutes")
            if held := len(self.setups) - len(self.stopped_by):
                if held != announced:
                    callback.stage(f"Waiting for other workers, which hold {held} of {len(self.setups)} runs")
                announced = held
                time.sleep(POLL_SECONDS)

    def _sweep(self, job: J, callback: Callback) -> None:
        others = [each for each in self.setups if each is not job and each not in self.stopped_by and not self._url]
        later = round(sum(self.setups[each].sizing.load.graded for each in others))
        progress = _Progress(callback, job.name, later, self._knows_pace)
        settings, began = self._within_its_share(job, others), time.monotonic()
        try:
            finished = sweep(job.task, settings, cast(Callback, progress))
        except (BadInput, NothingWritten, ModelError) as error:
            if len(self.setups) == 1 or not progress.has_begun or not self._others_can_go_on(error):
                raise
            self.stopped_by[job], self.errors[job] = "error", str(error)
        else:
            self.stopped_by[job], new = finished.result.stopped_by, finished.replays
            self.replays = Replays(self.replays.bought + new.bought, self.replays.ages + new.ages)
        finally:
            with suppress(StepdialError):  # It must not hide the error that stopped the sweep.
                self._spent[job] = plan_of(job.task, job.settings, Callback()).spent_before
        if self.clock.max_minutes and not self._is_fixed:
            # A sweep writes its report after its deadline. That must not take the time of the jobs that follow.
            self.clock.max_minutes += max((time.monotonic() - began) / 60 - (settings.max_minutes or 0), 0)

    def _others_can_go_on(self, error: StepdialError) -> bool:
        """Whether the fault is taken for one of this task. A model that fails two in a row is at fault itself."""
        if isinstance(error, BadInput | TooFewDemos | NothingWritten):
            return True
        return not self._is_fixed and list(self.stopped_by.values())[-1:] != ["error"]

    def _divide(self) -> Shares:
        """Each job's share of the calls and of the dollars."""
        loads = [setup.sizing.wished.load(setup.forecast) for setup in self.setups.values()]
        calls, cost = self.caps.calls or 0, max((self.caps.cost or 0) - self.reservation, 0)
        if self._is_fixed:
            of_calls = _in_proportion(calls, [load.calls for load in loads])
            of_cost = _in_proportion(cost, [load.cost for load in loads])
        else:
            spent = self._spent.values()
            of_calls = fair_shares(calls, [math.ceil(load.calls) for load in loads], [each.calls for each in spent])
            # A little over, so that no rounding cuts a plan that gets all it asks for.
            wishes = [1.001 * load.cost / MARGIN for load in loads]
            of_cost = fair_shares(cost, wishes, [each.known_cost for each in spent])
        return {job.name: (calls, cost) for job, calls, cost in zip(self.setups, of_calls, of_cost, strict=True)}

    def _aims(self, job: J) -> tuple[int | None, float | None, float | None] | None:
        """What the job sizes its plan to. Neither the clock nor the other jobs' progress has a part in it."""
        if self._is_fixed or self.caps == Caps():
            return None
        calls, cost = self.shares[job.name]
        return (
            None if self.caps.calls is None else math.floor(calls + 1e-6),
            None if self.caps.cost is None else cost + self.reservation,
            None if self.caps.minutes is None else self.caps.minutes / len(self.setups),
        )

    def _within_its_share(self, job: J, later: Sequence[J]) -> Settings:
        """The job's settings, with each cap lowered by the other jobs' shares.

        Alone, a job hands on what it did not use. Workers each keep to their shares, so they need no common balance.
        """
        calls, cost, minutes = self.caps.calls or 0.0, self.caps.cost or 0.0, self.clock.seconds_left / 60
        for other in self.setups.keys() - {job}:
            (its_calls, its_cost), spent = self.shares[other.name], self._spent[other]
            may_go_on = bool(self._url) or other in later
            its_cost += self.setups[other].sizing.reservation * bool(self._url)
            calls -= max(spent.calls, its_calls * may_go_on)
            cost -= max(spent.known_cost, its_cost * may_go_on)
        if not self._is_fixed:
            loads = [self.setups[each].sizing.load for each in (job, *later)]
            minutes = _in_proportion(minutes, [load.seconds or load.calls for load in loads])[0]
        return replace(
            job.settings,
            max_calls=None if self.caps.calls is None else max(math.floor(calls + 1e-6), 0),
            max_cost=None if self.setups[job].sizing.caps.cost is None else max(round(cost, 9), 0),
            max_minutes=None if self.caps.minutes is None else minutes,
            aims=self._aims(job),
        )


def fair_shares(total: float, wishes: Sequence[float], spent: Sequence[float]) -> list[float]:
    """Divide the total equally, but give no one more than they wish for while another has less. What is spent stays."""

    def up_to(level: float) -> list[float]:
        return [max(used, min(wish, level)) for wish, used in zip(wishes, spent, strict=True)]

    if sum(up_to(math.inf)) <= total:
        return _in_proportion(total, up_to(math.inf))
    low, high = 0.0, total
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if sum(up_to(middle)) <= total else (low, middle)
    return up_to(low)


def _in_proportion(total: float, weights: Sequence[float]) -> list[float]:
    return [total * weight / (sum(weights) or 1) for weight in weights]


@dataclass
class _Progress:
    """A callback that shows one job's progress as part of the whole."""

    whole: Callback
    title: str
    replies_later: int
    knows_pace: bool
    has_begun: bool = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole, name)

    def planned(self, summary: PlanSummary) -> None:
        """Pass on the pace that this sweep has measured, if the plan of the whole had none."""
        self.has_begun = True
        if not self.knows_pace:
            self.whole.planned(replace(summary, lines=(), notes=()))

    def stage(self, doing: str) -> None:
        self.whole.stage(f"{self.title}: {doing[0].lower()}{doing[1:]}")

    def note(self, text: str) -> None:
        self.whole.note(f"{self.title}: {text}")

    def expect(self, replies_left: int) -> None:
        self.whole.expect(replies_left + self.replies_later)


@contextmanager
def _claimed(url: str | None, run_id: str) -> Iterator[bool]:
    """Try to lock the run, and yield whether this worker has it. PostgreSQL frees it when the connection ends."""
    if url is None:
        yield True
        return
    address = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT")
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql(_KEEPALIVES)
            key = sqlalchemy.literal(int(digest(run_id, 15), 16), sqlalchemy.BigInteger)
            yield connection.execute(sqlalchemy.select(sqlalchemy.func.pg_try_advisory_lock(key))).scalar_one()
    except DATABASE_ERRORS as error:
        raise StorageError(
            f"Cannot share the work through the database: {cause_of(error)}. Check it, then run the same command: "
            "replies that were already stored are not bought again."
        ) from error


def _so_far(spent: Spent) -> str:
    cost = f" and {dollars(spent.cost)}" if spent.cost is not None else ""
    if spent.cost is None and spent.known_cost:
        cost = f" and at least {dollars(spent.known_cost)}"
    return f"{spent.calls:,} calls{cost} so far, which caps count" if spent.calls else ""


def by_source(texts: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Each text once, after the names of the sources that have it, unless all do."""
    for text in dict.fromkeys(text for own in texts.values() for text in own if text):
        names = [name for name, own in texts.items() if text in own]
        yield text if len(names) == len(texts) else f"{', '.join(names)}: {text}"
