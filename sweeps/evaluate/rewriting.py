"""The demos in one style and at one length, written as a sweep would write them, but with no run."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

from stepdial.demos import Demo
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from strategies.registry import instantiate_style, resolve
from strategies.writing import Rejection
from sweeps.callback import Callback
from sweeps.evaluate.drafting import base_demos, own_reasonings
from sweeps.evaluate.task import EvalTask
from sweeps.models import DEFAULT_DOLLARS, Models
from sweeps.settings import TEMPLATE, Settings
from sweeps.space.dial import Writers
from sweeps.space.dials.steps import with_steps
from sweeps.space.dials.style import in_style


def demos_at(
    steps: int, style_name: str | None, task: EvalTask, settings: Settings, callback: Callback
) -> tuple[tuple[Demo, ...], list[str]]:
    """The demos, and a line for each that missed the style or the length. A later sweep replays what a model wrote."""
    strategies, demos, writers = resolve(settings.strategies), task.splits.demos, Writers(seed=settings.seed)
    style = None if style_name is None else instantiate_style(style_name)
    has_writer = settings.writer != TEMPLATE and (settings.writer or settings.model)
    shortfalls: list[str] = []
    with ExitStack() as closing:
        if not demos or has_writer or (style and style.calls_a_demo(False)):
            store = closing.enter_context(open_store(settings.storage))
            models = Models(settings, store, Ledger("demos", max_cost=DEFAULT_DOLLARS), closing, dry_run=False)
            demos = base_demos(task, models, callback)
            writers = models.writers(partial(own_reasonings, task, models, callback), callback)
        if writers.lm:
            callback.stage("Writing the demos")
        if style:
            condensed = in_style(style, demos, writers)
            demos, reasons = condensed.demos, _reasons(condensed.rejected)
            shortfalls += [
                f"Demo {number} keeps its own reasoning{reasons.get(demo.question, '')}."
                for number, demo in enumerate(demos, 1)
                if any(step.origin != style.name for step in demo.steps)
            ]
        written = with_steps(steps, demos, list(strategies.values()), writers)
    reasons = _reasons(written.rejected)
    return written.demos, shortfalls + [
        f"Demo {number} reached {len(new.steps) - len(old.steps):+d} of {steps:+d}{reasons.get(new.question, '')}."
        for number, (old, new) in enumerate(zip(demos, written.demos, strict=True), 1)
        if len(new.steps) - len(old.steps) != steps
    ]


def _reasons(rejected: Iterable[Rejection]) -> dict[str, str]:
    return {rejection.question: f" ({rejection.strategy}: {rejection.reason})" for rejection in rejected}
