"""Everything that is settled before the first call: the models, the run folder, the caps and the plan."""

from __future__ import annotations

import json
import re
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from stepdial.digest import digest
from stepdial.files import home, write_json
from stepdial.models.embedded import EmbeddedEngine, Speed
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from strategies.registry import resolve
from sweeps.models import Models
from sweeps.planning.budget import caps_for
from sweeps.planning.forecast import Forecast
from sweeps.planning.plan import FEWEST_OF_ANYTHING, MARGIN, Caps, smallest, wished_plan
from sweeps.planning.replanning import choose_plan, plan_record
from sweeps.planning.summary import brief, cuts
from sweeps.runs.folder import RunFolder
from sweeps.settings import TEMPLATE, Settings
from sweeps.subject import Subject
from sweeps.watcher import Watcher
from sweeps.wording import dollars

EMBEDDED_MINUTES = 15.0
LOADING_MINUTES = 0.75
# For a dry run on a machine where the model has never run.
ASSUMED_SPEED = Speed(read_tokens_per_second=50, write_tokens_per_second=40)
SPEED_IS_ASSUMED = "Times assume the default model on 2 CPU cores."


class Preparation:
    """With `dry_run`, no model is loaded or called and no run folder is made.

    A `models` is given when the sweep is part of something larger, which has sized it and keeps the accounts.
    """

    def __init__(
        self,
        subject: Subject,
        settings: Settings,
        watcher: Watcher,
        closing: ExitStack,
        dry_run: bool,
        models: Models | None = None,
    ) -> None:
        self.subject, self.settings, self._watcher, self._dry_run = subject, settings, watcher, dry_run
        self.notes = list(subject.notes)
        self.strategies = resolve(settings.strategies)
        self.models = models or self._open_models(closing)
        store, self.ledger = self.models.store, self.models.ledger
        subject.attach(self.models.open)
        for strategy in self.strategies.values():
            strategy.require(self.models.writer_lm())
        model = self.models.model
        self.config = self.models.decoding(subject, model)
        self.caps = Caps() if models else caps_for(settings, [self.models], self.notes)
        self.wished = wished_plan(
            settings, subject.splits, subject.references, len(self.strategies), bool(model.embedded)
        )

        identity = run_identity(subject, settings, self.models)
        self.title = f"{subject.name} on {model.name}"
        path = settings.out or _default_folder(subject.name, model.name, identity)
        self.folder = RunFolder(path, identity, store, self.ledger.run_id)
        if not dry_run:
            closing.enter_context(self.folder.claimed())
            subject.steering_reader = self.folder.remember("reader", subject.reader)
        if models is None:
            self.ledger.run_id, self.ledger.spent = self.folder.id, store.spent(self.folder.id)
            self.ledger.max_cost = self.caps.cost

        self.sized_to_default = (
            bool(model.embedded) and self.caps == Caps() and not (settings.search or settings.holdout)
        )
        self.forecast = Forecast(subject, self.models, self.config, settings.repeats, self._speed())
        self._choose_plan()

    def _open_models(self, closing: ExitStack) -> Models:
        settings = self.settings
        ledger = Ledger("", max_calls=settings.max_calls, max_minutes=settings.max_minutes)
        return Models(settings, closing.enter_context(open_store(settings.storage)), ledger, closing, self._dry_run)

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
        self.summary = brief(
            self.subject, self.models, self.plan, load, self.caps, self.settings.repeats, self.folder.path, self.notes
        )

    def _speed(self) -> Speed | None:
        """Measured once for a run, as a plan that followed the machine's moods could not be resumed."""
        engine = self.models.model.embedded
        if engine is None:
            return None
        if recalled := self.folder.recalled("speed"):
            return Speed(**recalled)
        sized_by_time = self.sized_to_default or self.caps.minutes is not None
        if (self._dry_run or not sized_by_time) and (known := known_speed(engine)):
            return known
        if self._dry_run:
            self.notes.append(f"{SPEED_IS_ASSUMED} A real run measures this machine first.")
            return ASSUMED_SPEED
        self._watcher.note("Loading the model and measuring its speed on this machine.")
        speed = self.folder.remember("speed", asdict(engine.measure_speed()))
        write_json(_speed_file(engine), speed)
        return Speed(**speed)


def run_identity(subject: Subject, settings: Settings, models: Models) -> dict[str, Any]:
    """What must stay the same for a run to be resumed or extended."""
    config = models.decoding(subject, models.model)
    return {
        **subject.identity(),
        "--model": models.model.identity,
        "--api": settings.api,
        "--writer": models.writer.identity if models.writer else TEMPLATE,
        "--strategies": list(resolve(settings.strategies)),
        "--seed": settings.seed,
        "--max-tokens": config.get("max_tokens"),
        "--temperature": config.get("temperature"),
    }


def known_speed(engine: EmbeddedEngine) -> Speed | None:
    """As last measured on this machine."""
    with suppress(OSError, ValueError, TypeError):
        return Speed(**json.loads(_speed_file(engine).read_text()))
    return None


def _speed_file(engine: EmbeddedEngine) -> Path:
    return home() / "speeds" / f"{digest(engine.identity)}.json"


def folder_name(task: str, model: str) -> str:
    return re.sub(r"[^\w.]+", "-", f"{task[:40]} {model.rstrip('/').rpartition('/')[2][:40]}".lower()).strip("-.")


def _default_folder(task: str, model: str, identity: dict[str, Any]) -> Path:
    """The same settings find the same folder, and other settings never collide with it."""
    return Path("runs") / f"{folder_name(task, model)}-{digest(identity, 6)}"
