"""Getting ready for the first call: opening the models and the run folder, and planning with what they hold."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import product

from stepdial.errors import BadInput, setting
from stepdial.models.embedded import Speed
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.store import open_store
from sweeps.callback import Callback, PlanSummary
from sweeps.evaluate.costs import require_comparable_costs
from sweeps.evaluate.scorer import JudgeCall
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.planning.budget import Caps, caps_for
from sweeps.planning.forecast import ASSUMED_SPEED, SPEED_IS_ASSUMED, Forecast
from sweeps.planning.plan import Plan, wished_plan
from sweeps.planning.sizing import SHORT_RUN_MINUTES, Sizing
from sweeps.planning.summary import about_the_references, about_the_size, sweep_lines
from sweeps.planning.whole_range import dials_of
from sweeps.runs.consent import remember_terms
from sweeps.runs.folder import RunFolder
from sweeps.runs.identity import default_folder, run_identity
from sweeps.runs.replies import FolderStore
from sweeps.settings import Settings
from sweeps.space.dials.steps import at_length


class Setup:
    """Opens the models and the run folder, and plans the sweep. With `dry_run`, nothing is loaded or written.

    The search steers by `steering_reader`, the reader that the run began with.
    """

    def __init__(
        self, task: EvalTask, settings: Settings, callback: Callback, closing: ExitStack, *, dry_run: bool
    ) -> None:
        self.task = replace(task, pass_mark=settings.metric_threshold)
        self._callback, self._closing, self._dry_run, self._notes = callback, closing, dry_run, list(task.notes)
        is_named = task.template.is_users_own or settings.is_fixed or settings.compare or settings.contenders
        self.settings = replace(settings, protects_baseline=bool(is_named))
        self._notes += about_the_references(task, self.settings)
        if task.gold == "reference":
            self._seek_a_saving()
        store = self._open()
        task.template.attach(self.models.open)
        judging = task.scorer.attach(self.models)
        caps, uncounted = caps_for(self.settings, self.models)
        self._notes += [*task.scorer.notes, *uncounted]
        wished = self._wish()
        self._claim(store, caps)
        self._size(wished, caps, judging)
        self.steering_reader = task.scorer.reader if dry_run else self.folder.remember("reader", task.scorer.reader)
        if self.sizing.affordable and not dry_run:
            self.folder.begin(self.sizing.record, self.sizing.plan.search, self.sizing.plan.holdout)
        self.summary = self._summarise()

    def _seek_a_saving(self) -> None:
        if self.settings.min_accuracy is not None:
            raise BadInput(
                "--min-accuracy needs labels, or a function that scores a reply with none. Without them, --tolerance "
                f"says how far the {self.task.measure} may fall."
            )
        self.settings = replace(self.settings, goal="cheapest")

    def _open(self) -> FolderStore:
        """Open the folder and the models. They name the folder, and are opened again to recall the facts in it.

        A folder with replies may need no call, and so no key.
        """
        settings, closing = self.settings, self._closing
        ledger = Ledger(settings.run_id, max_calls=settings.max_calls, max_minutes=settings.max_minutes)
        own_store = closing.enter_context(open_store(settings.storage))
        try:
            models, no_key = Models(settings, own_store, ledger, closing, self._dry_run), None
        except BadInput as error:
            # Only a missing key does not stop a dry run too.
            models, no_key = Models(settings, own_store, ledger, closing, dry_run=True), error
        identity = run_identity(self.task, settings, models)
        path = settings.out or default_folder(self.task.name, models.model.name, identity, settings)
        self.folder = RunFolder(path, identity, models.store, ledger.run_id, fresh=settings.fresh)
        store = FolderStore(models.store, self.folder)
        if no_key and not store.replies_held:
            raise no_key
        self.models = Models(settings, store, ledger, closing, dry_run=self._dry_run or bool(no_key))
        if self._dry_run and store.replies_held:
            self._notes.append(f"The folder holds {store.replies_held:,} replies. Those are replayed at no cost.")
        if settings.policy.needs_costs:
            require_comparable_costs(self.models.tested)
        if settings.max_latency and (batched := [model.name for model in self.models.tested if model.in_process]):
            raise BadInput(
                f"{batched[0]} runs in this process and answers in batches, so its calls have no times to hold to "
                f"{setting('max_latency')}. Sweep it on the server that you will use, or drop the limit."
            )
        return store

    def _wish(self) -> Plan:
        """Choose the dials and the baseline, and plan with no budget in the way."""
        template, models = self.task.template, self.models
        self.dials, self.baseline = dials_of(self.task, self.settings, models), template.baseline
        for dial, model in product(self.dials, models.tested):
            dial.check(model, models.writers())
        if self.settings.compare:
            length, mix = at_length(max(self.settings.lengths)), self.dials.mix
            rival, self.baseline = (length | mix.at((name,)) for name in mix.strategies)
            self.settings = replace(self.settings, contenders=(rival,))
        self._notes += dict.fromkeys(note for model in models.tested for note in template.notes_on(model))
        return wished_plan(self.settings, self.task, self.dials, models.model.profile.slow)

    def _claim(self, store: FolderStore, caps: Caps) -> None:
        """Lock the folder, and put the ledger on the account of its run."""
        folder, ledger = self.folder, self.models.ledger
        if not self._dry_run:
            self._closing.enter_context(folder.claimed())
            self._closing.enter_context(store.recording())
            remember_terms(self.models, self.settings.repeats)
            if folder.note:
                self._callback.note(folder.note)
        self.spent_before = store.spent_anywhere()
        ledger.run_id, ledger.spent, ledger.max_cost = folder.id, self.spent_before, caps.cost
        if folder.is_fresh:
            self.models.ask_afresh()

    def _size(self, wished: Plan, caps: Caps, judging: Sequence[JudgeCall]) -> None:
        """Fit the plan to the caps. On a slow model, a sweep with no size and no cap aims at a short run."""
        settings, is_slow, plans = self.settings, self.models.model.profile.slow, self.folder.recalled("plans")
        minutes = (
            SHORT_RUN_MINUTES if is_slow and caps == Caps() and not (settings.search or settings.holdout) else None
        )
        speed = self._speed(is_timed=bool(minutes) or caps.minutes is not None) if is_slow else None
        self.forecast = Forecast(self.task, self.dials, self.models, settings.repeats, speed, judging)
        # A run's first plan is sized by the whole caps. If it has spent already, it will mostly replay that.
        spent = self.spent_before if plans else Spent()
        self.sizing = Sizing(wished, settings, self.forecast, caps, minutes, spent, plans)
        self.folder.check_questions(self.task.splits, self.sizing.plan.search, self.sizing.plan.holdout)

    def _speed(self, *, is_timed: bool) -> Speed:
        """The model's speed. It is measured once for a run, as a plan that changed with it could not be resumed."""
        if recalled := self.folder.recalled("speed"):
            return Speed(**recalled)
        if (self._dry_run or not is_timed) and (known := self.models.model.known_speed()):
            return known
        if self._dry_run:
            self._notes.append(f"{SPEED_IS_ASSUMED} A real run measures this machine first.")
            return ASSUMED_SPEED
        self._callback.note("Loading the model and measuring its speed on this machine.")
        return Speed(**self.folder.remember("speed", asdict(self.models.model.measure_speed())))

    def _summarise(self) -> PlanSummary:
        notes, load = [*self._notes, *about_the_size(self.sizing)], self.sizing.load
        if (reader := self.task.scorer.reader) != self.steering_reader:
            notes.append(
                f'Re-graded with the "{reader}" reader. The winner and the finalists are still those chosen with '
                f'"{self.steering_reader}".'
            )
        look = self.settings.earlier_looks + len(self.folder.recalled("looks")) + 1
        lines = sweep_lines(self.task, self.settings, self.models, self.dials, self.sizing, self.baseline, look)
        lines["Folder"] = str(self.folder.path)
        pace = (load.seconds - load.opening_seconds) / load.graded
        return PlanSummary(lines.items(), tuple(notes), pace)
