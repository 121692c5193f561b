"""The demos at one length, written as a sweep would write them, but with no run."""

from __future__ import annotations

from contextlib import ExitStack

from stepdial.demos import Demo
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from strategies import Recipe
from strategies.registry import resolve
from sweeps.models import DEFAULT_DOLLARS, Models
from sweeps.scoring.drafting import base_demos
from sweeps.scoring.subject import Subject
from sweeps.settings import TEMPLATE, Settings
from sweeps.watcher import Watcher


def demos_at(steps: int, subject: Subject, settings: Settings, watcher: Watcher) -> tuple[tuple[Demo, ...], list[str]]:
    """The demos, and a line for each that fell short of the length. A later sweep replays what a model wrote here."""
    strategies, base, writer = resolve(settings.strategies), subject.splits.demos, None
    with ExitStack() as closing:
        if not base or (settings.writer != TEMPLATE and (settings.writer or settings.model)):
            store = closing.enter_context(open_store(settings.storage))
            models = Models(settings, store, Ledger("demos", max_cost=DEFAULT_DOLLARS), closing, dry_run=False)
            base, writer = base_demos(subject, models, watcher), models.writers().lm
        written = Recipe(steps, tuple(strategies)).run(base, strategies, writer=writer, seed=settings.seed)
    reasons = {rejection.question: f" ({rejection.strategy}: {rejection.reason})" for rejection in written.rejected}
    return written.demos, [
        f"Demo {number} reached {len(new.steps) - len(old.steps):+d} of {steps:+d}{reasons.get(new.question, '')}."
        for number, (old, new) in enumerate(zip(base, written.demos, strict=True), 1)
        if len(new.steps) - len(old.steps) != steps
    ]
