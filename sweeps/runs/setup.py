"""Getting ready for the first call: opening the models and the run folder, and planning with what they hold."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import product

from stepdial.errors import BadInput
from stepdial.models.embedded import Speed
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.model import Model
from stepdial.models.store import open_store
from sweeps.callback import Callback, PlanSummary
from sweeps.evaluate.costs import require_comparable_costs
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.planning.budget import caps_for
from sweeps.planning.forecast import ASSUMED_SPEED, SPEED_IS_ASSUMED, Forecast
from sweeps.planning.plan import wished_plan
from sweeps.planning.sizing import SHORT_RUN_MINUTES, Sizing, aims_at_a_short_run, size_up
from sweeps.planning.summary import about_the_size, summarise
from sweeps.planning.whole_range import dials_of
from sweeps.runs.consent import remember_terms
from sweeps.runs.folder import RunFolder
from sweeps.runs.identity import default_folder, run_identity
from sweeps.runs.replies import FolderStore
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial_set import DialSet
from sweeps.space.dials.model import ModelChoice
from sweeps.space.dials.steps import at_length

_NO_LABELS = "With no labels, a prompt is scored by how often it agrees with the baseline, which is asked first."
_NOTHING_TO_BEAT = " No prompt can beat the baseline at that, so the goal is cheapest."


@dataclass(frozen=True)
class Setup:
    """All that is settled before the first call. The search steers by `steering_reader`, which the run began with."""

    task: EvalTask
    settings: Settings
    models: Models
    dials: DialSet
    folder: RunFolder
    sizing: Sizing
    spent_before: Spent
    steering_reader: str
    summary: PlanSummary
    baseline: Candidate
    forecast: Forecast


def set_up(task: EvalTask, settings: Settings, callback: Callback, closing: ExitStack, *, dry_run: bool) -> Setup:
    """Open the models and the run folder, and plan. With `dry_run`, no model is loaded and no folder is made."""
    task = replace(task, pass_mark=settings.metric_threshold)
    template, splits, notes = task.template, task.splits, list(task.notes)
    if not task.has_labels:
        notes.append(_NO_LABELS + _NOTHING_TO_BEAT * (settings.policy.claim == "gain"))
        settings = _by_agreement(settings)
    models = _open_models(settings, closing, dry_run)
    identity = run_identity(task, settings, models)
    path = settings.out or default_folder(task.name, models.model.name, identity, settings)
    folder = RunFolder(path, identity, models.store, models.ledger.run_id, fresh=settings.fresh)
    store = FolderStore(models.store, folder)
    # The models named the folder. They are opened again, as they recall facts when they open.
    models = Models(settings, store, models.ledger, closing, dry_run)
    model, ledger = models.model, models.ledger
    if settings.policy.needs_costs:
        require_comparable_costs(models.tested)
    template.attach(models.open)
    judging = task.scorer.attach(models)
    notes += task.scorer.notes
    caps, uncounted = caps_for(settings, [models])

    whole_range = settings.steps is None
    decodings = {each: models.decoding(template, splits.demos, each) for each in models.tested}
    choice = [ModelChoice(decodings)] if settings.more_models else []
    references = [*template.references, *template.baseline.values()]
    dials = dials_of(settings, references, whole_range=whole_range, demos=splits.wanted_demos, more=choice)
    for dial, each in product(dials, models.tested):
        dial.check(each, models.writers())
    baseline = template.baseline
    if settings.compare:
        rival, baseline = (at_length(max(settings.lengths)) | dials.mix.at((name,)) for name in dials.mix.strategies)
        settings = replace(settings, contenders=(rival,))
    wished = wished_plan(settings, splits, dials, template.references, model.profile.slow)
    if not dry_run:
        closing.enter_context(folder.claimed())
        closing.enter_context(store.recording())
        remember_terms(models, settings.repeats)
    ledger.run_id, ledger.spent, ledger.max_cost = folder.id, store.spent_anywhere(), caps.cost
    if folder.is_fresh:
        models.ask_afresh()
    if folder.note and not dry_run:
        callback.note(folder.note)

    minutes = SHORT_RUN_MINUTES if aims_at_a_short_run(settings, caps, model.profile.slow) else None
    speed = _speed(model, folder, callback, dry_run=dry_run, is_timed=bool(minutes) or caps.minutes is not None)
    forecast = Forecast(
        template,
        splits,
        dials,
        models,
        settings.repeats,
        speed,
        task.auto_cot,
        judging=judging,
        judge_trials=task.scorer.trials,
        has_labels=task.has_labels,
    )
    # A run's first plan is sized by the whole caps. If it has spent already, it will mostly replay that.
    plans = folder.recalled("plans")
    sizing = size_up(wished, settings, forecast, caps, minutes, ledger.spent if plans else Spent(), plans)
    folder.check_questions(splits, sizing.plan.search, sizing.plan.holdout)
    reader = steering_reader = task.scorer.reader
    if not dry_run:
        steering_reader = folder.remember("reader", reader)
        if sizing.affordable:
            folder.begin(sizing.record, sizing.plan.search, sizing.plan.holdout)

    notes += [*uncounted, *dict.fromkeys(note for each in models.tested for note in template.notes_on(each))]
    if speed is ASSUMED_SPEED:
        notes.append(f"{SPEED_IS_ASSUMED} A real run measures this machine first.")
    notes += about_the_size(sizing)
    if reader != steering_reader:
        notes.append(
            f'Re-graded with the "{reader}" reader. The winner and the finalists are still those chosen with '
            f'"{steering_reader}".'
        )
    summary = summarise(_task_line(task), dials, models, sizing, settings, path, notes, baseline)
    return Setup(
        task, settings, models, dials, folder, sizing, ledger.spent, steering_reader, summary, baseline, forecast
    )


def _by_agreement(settings: Settings) -> Settings:
    if settings.min_accuracy is not None:
        raise BadInput("--min-accuracy needs labels. With --no-labels, --tolerance says how far agreement may fall.")
    return replace(settings, goal="cheapest")


def _open_models(settings: Settings, closing: ExitStack, dry_run: bool) -> Models:
    ledger = Ledger(settings.run_id, max_calls=settings.max_calls, max_minutes=settings.max_minutes)
    return Models(settings, closing.enter_context(open_store(settings.storage)), ledger, closing, dry_run)


def _speed(model: Model, folder: RunFolder, callback: Callback, *, dry_run: bool, is_timed: bool) -> Speed | None:
    """Measured once for a run, as a plan that followed the machine's moods could not be resumed."""
    if not model.profile.slow:
        return None
    if recalled := folder.recalled("speed"):
        return Speed(**recalled)
    if (dry_run or not is_timed) and (known := model.known_speed()):
        return known
    if dry_run:
        return ASSUMED_SPEED
    callback.note("Loading the model and measuring its speed on this machine.")
    return Speed(**folder.remember("speed", asdict(model.measure_speed())))


def _task_line(task: EvalTask) -> str:
    splits = task.splits
    making = f"by Auto-CoT, from {len(splits.to_draft)} questions" if task.auto_cot else "to be drafted"
    demos = f"{splits.wanted_demos} {making}" if splits.to_draft and not splits.demos else len(splits.demos)
    kind = f"{task.kind}, scored by {task.scorer.name}" if task.scorer.name else task.kind
    return f"{task.name} (answers: {kind}; demos: {demos})"
