"""Everything that is settled before the first call: the models, the run folder, the caps and the plan."""

from __future__ import annotations

import json
import re
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import home, write_json
from stepdial.models.embedded import Speed
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from strategies.registry import resolve
from sweeps.briefing import brief, cuts
from sweeps.cast import DEFAULT_DOLLARS, Cast
from sweeps.forecast import Forecast
from sweeps.plan import FEWEST_OF_ANYTHING, MARGIN, Caps, smallest, wished_plan
from sweeps.replanning import choose_plan, plan_record
from sweeps.run_folder import RunFolder
from sweeps.settings import TEMPLATE, Settings
from sweeps.subject import Subject
from sweeps.watcher import Watcher
from sweeps.wording import dollars

EMBEDDED_MINUTES = 15.0
LOADING_MINUTES = 0.75
# For a dry run on a machine where the model has never run.
ASSUMED_SPEED = Speed(read_tokens_per_second=50, write_tokens_per_second=25)


class Preparation:
    """With `dry_run`, no model is loaded or called and no run folder is made."""

    def __init__(
        self, subject: Subject, settings: Settings, watcher: Watcher, closing: ExitStack, dry_run: bool
    ) -> None:
        self.subject, self.settings, self._watcher, self._dry_run = subject, settings, watcher, dry_run
        self.notes = list(subject.notes)
        self.strategies = resolve(settings.strategies)
        store = open_store(settings.storage)
        closing.callback(store.close)
        self.ledger = Ledger("", max_calls=settings.max_calls, max_minutes=settings.max_minutes)
        self.cast = Cast(settings, store, self.ledger, closing, dry_run)
        subject.attach(self.cast.open)
        for strategy in self.strategies.values():
            strategy.require(self.cast.writer_lm())
        model = self.cast.model
        self.config = self.cast.decoding(subject, model)
        self.caps = self._caps()
        self.wished = wished_plan(
            settings, subject.splits, subject.references, len(self.strategies), bool(model.embedded)
        )

        identity = self._identity()
        self.title = f"{subject.name} on {model.name}"
        self.folder = RunFolder(settings.out or _default_folder(subject.name, model.name, identity), identity, store)
        if not dry_run:
            closing.enter_context(self.folder.claimed())
            subject.steering_reader = self.folder.remember("reader", subject.reader)
        self.ledger.run_id, self.ledger.spent = self.folder.id, store.spent(self.folder.id)
        self.ledger.max_cost = self.caps.cost

        self.sized_to_default = (
            bool(model.embedded) and self.caps == Caps() and not (settings.search or settings.holdout)
        )
        self.forecast = Forecast(subject, self.cast, self.config, settings.repeats, self._speed())
        self._choose_plan()

    def _choose_plan(self) -> None:
        aims = Caps(minutes=(EMBEDDED_MINUTES - LOADING_MINUTES) / MARGIN) if self.sized_to_default else self.caps
        records = self.folder.recalled("plans") or []
        plan = choose_plan(self.wished, self.settings, self.forecast, aims, self.ledger.spent, records)
        self.affordable = plan is not None or self.sized_to_default
        self.plan = plan or replace(smallest(self.wished).with_share(FEWEST_OF_ANYTHING), holdout=FEWEST_OF_ANYTHING)
        self.folder.check_questions(self.subject.splits, self.plan.search, self.plan.holdout)
        if self.affordable and not self._dry_run:
            record = plan_record(self.plan, self.wished, self.settings, aims)
            self.folder.begin(record, self.plan.search, self.plan.holdout)
        load = self.plan.load(self.forecast)
        self.was_cut = bool(cut := cuts(self.wished, self.plan))
        if not self.affordable:
            reserved = f"{dollars(self.forecast.reservation)} that a call must reserve at this --max-tokens"
            cost = f" and about {dollars(load.cost)}, besides the {reserved}" if load.cost else ""
            self.notes.append(f"The caps are too low: the smallest sweep needs {load.calls:.0f} calls{cost}.")
        elif cut:
            reason = f"take about {EMBEDDED_MINUTES:g} minutes" if self.sized_to_default else "stay within the caps"
            self.notes.append(f"To {reason}, the plan has {cut}.")
        if self.subject.reader != self.subject.steering_reader:
            self.notes.append(
                f'Re-graded with the "{self.subject.reader}" reader. The winner and the finalists are still those '
                f'chosen with "{self.subject.steering_reader}".'
            )
        self.briefing = brief(
            self.subject, self.cast, self.plan, load, self.caps, self.settings.repeats, self.folder.path, self.notes
        )

    def _caps(self) -> Caps:
        settings, cost = self.settings, self.settings.max_cost
        unpriced = [model for model in self.cast.all if model.price is None]
        for model in unpriced:
            tested = model is self.cast.model
            fix = "Give --price IN,OUT in dollars a million tokens" if tested else "Choose another --writer"
            if cost is not None and (tested or model.paid):
                raise BadInput(
                    f"--max-cost cannot be kept, as the price of {model.name} is unknown. {fix}, or cap the run with "
                    "--max-calls."
                )
            if any(each.paid for each in self.cast.all):
                self.notes.append(f"The price of {model.name} is unknown, so no dollar cap counts its calls.")
        if cost is None and any(model.paid and model not in unpriced for model in self.cast.all):
            cost = DEFAULT_DOLLARS
        return Caps(settings.max_calls, cost, settings.max_minutes)

    def _identity(self) -> dict[str, Any]:
        return {
            **self.subject.identity(),
            "--model": self.cast.model.identity,
            "--api": self.settings.api,
            "--writer": self.cast.writer.identity if self.cast.writer else TEMPLATE,
            "--strategies": list(self.strategies),
            "--seed": self.settings.seed,
            "--max-tokens": self.config.get("max_tokens"),
            "--temperature": self.config.get("temperature"),
        }

    def _speed(self) -> Speed | None:
        """Measured once for a run, as a plan that followed the machine's moods could not be resumed."""
        engine = self.cast.model.embedded
        if engine is None:
            return None
        if recalled := self.folder.recalled("speed"):
            return Speed(**recalled)
        file = home() / "speeds" / f"{digest(engine.identity)}.json"
        sized_by_time = self.sized_to_default or self.caps.minutes is not None
        if self._dry_run or not sized_by_time:
            with suppress(OSError, ValueError, TypeError):
                return Speed(**json.loads(file.read_text()))
        if self._dry_run:
            self.notes.append("Times assume the default model on 2 CPU cores. A real run measures this machine first.")
            return ASSUMED_SPEED
        self._watcher.note("Loading the model and measuring its speed on this machine.")
        speed = self.folder.remember("speed", asdict(engine.measure_speed()))
        write_json(file, speed)
        return Speed(**speed)


def _default_folder(task: str, model: str, identity: dict[str, Any]) -> Path:
    """The same settings find the same folder, and other settings never collide with it."""
    words = re.sub(r"[^\w.]+", "-", f"{task[:40]} {model.rstrip('/').rpartition('/')[2][:40]}".lower()).strip("-.")
    return Path("runs") / f"{words}-{digest(identity, 6)}"
