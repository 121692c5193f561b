"""Getting ready for the first call: opening the models and the run folder, and planning with what they hold."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass

from stepdial.models.embedded import Speed
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.model import Model
from stepdial.models.store import open_store
from strategies.registry import resolve
from sweeps.candidates.dial_set import DialSet
from sweeps.models import Models
from sweeps.planning.budget import Caps, caps_for
from sweeps.planning.forecast import ASSUMED_SPEED, SPEED_IS_ASSUMED, Forecast
from sweeps.planning.plan import wished_plan
from sweeps.planning.sizing import Sizing, aims_at_a_short_run, size_up
from sweeps.planning.summary import about_the_size, summarise
from sweeps.runs.folder import RunFolder
from sweeps.runs.identity import default_folder, run_identity
from sweeps.scoring.subject import Subject
from sweeps.settings import Settings
from sweeps.watcher import PlanSummary, Watcher


@dataclass(frozen=True)
class Setup:
    """The search steers by `steering_reader`, which the run began with."""

    subject: Subject
    settings: Settings
    models: Models
    dials: DialSet
    folder: RunFolder
    sizing: Sizing
    spent_before: Spent
    steering_reader: str
    summary: PlanSummary


def set_up(
    subject: Subject,
    settings: Settings,
    watcher: Watcher,
    closing: ExitStack,
    *,
    dry_run: bool,
    lent: Models | None = None,
) -> Setup:
    """With `dry_run`, no model is loaded or called and no run folder is made.

    Models are `lent` when the sweep is part of something larger, which has sized it and keeps the accounts.
    """
    template, splits = subject.template, subject.splits
    dials = dials_of(settings, template.references)
    models = lent or _open_models(settings, closing, dry_run)
    model, ledger = models.model, models.ledger
    template.attach(models.open)
    for dial in dials:
        dial.check(model, models.writers())
    caps, uncounted = (Caps(), []) if lent else caps_for(settings, [models])
    wished = wished_plan(settings, splits, dials, template.references, model.profile.slow)

    identity = run_identity(subject, settings, models)
    path = settings.out or default_folder(subject.name, model.name, identity, settings)
    folder = RunFolder(path, identity, models.store, ledger.run_id)
    if not dry_run:
        closing.enter_context(folder.claimed())
    if not lent:
        ledger.run_id, ledger.spent, ledger.max_cost = folder.id, folder.spent(), caps.cost

    is_timed = caps.minutes is not None or aims_at_a_short_run(settings, caps, model.profile.slow)
    speed = _speed(model, folder, watcher, dry_run=dry_run, is_timed=is_timed)
    forecast = Forecast(template, splits, dials, models, settings.repeats, speed, subject.auto_cot)
    sizing = size_up(wished, settings, forecast, caps, model.profile.slow, ledger.spent, folder.recalled("plans"))
    folder.check_questions(splits, sizing.plan.search, sizing.plan.holdout)
    reader = steering_reader = subject.scorer.reader
    if not dry_run:
        steering_reader = folder.remember("reader", reader)
        if sizing.affordable:
            folder.begin(sizing.record, sizing.plan.search, sizing.plan.holdout)

    notes = [*subject.notes, *uncounted]
    if speed is ASSUMED_SPEED:
        notes.append(f"{SPEED_IS_ASSUMED} A real run measures this machine first.")
    notes += about_the_size(sizing)
    if reader != steering_reader:
        notes.append(
            f'Re-graded with the "{reader}" reader. The winner and the finalists are still those chosen with '
            f'"{steering_reader}".'
        )
    summary = summarise(_task_line(subject), dials, models, sizing, settings.repeats, path, notes)
    return Setup(subject, settings, models, dials, folder, sizing, ledger.spent, steering_reader, summary)


def dials_of(settings: Settings, references: Sequence[str] = ()) -> DialSet:
    return DialSet(settings.lengths, resolve(settings.strategies), references, settings.dials)


def _open_models(settings: Settings, closing: ExitStack, dry_run: bool) -> Models:
    ledger = Ledger("", max_calls=settings.max_calls, max_minutes=settings.max_minutes)
    return Models(settings, closing.enter_context(open_store(settings.storage)), ledger, closing, dry_run)


def _speed(model: Model, folder: RunFolder, watcher: Watcher, *, dry_run: bool, is_timed: bool) -> Speed | None:
    """Measured once for a run, as a plan that followed the machine's moods could not be resumed."""
    if not model.profile.slow:
        return None
    if recalled := folder.recalled("speed"):
        return Speed(**recalled)
    if (dry_run or not is_timed) and (known := model.known_speed()):
        return known
    if dry_run:
        return ASSUMED_SPEED
    watcher.note("Loading the model and measuring its speed on this machine.")
    return Speed(**folder.remember("speed", asdict(model.measure_speed())))


def _task_line(subject: Subject) -> str:
    splits = subject.splits
    making = f"by Auto-CoT, from {len(splits.to_draft)} questions" if subject.auto_cot else "to be drafted"
    return f"{subject.name} (answers: {subject.kind}; demos: {len(splits.demos) or f'{splits.wanted_demos} {making}'})"
