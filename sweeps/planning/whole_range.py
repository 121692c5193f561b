"""The dials of a sweep that names no --steps, which covers the whole range from answers only to added steps."""

from typing import Any

from strategies.registry import resolve
from sweeps.evaluate.task import EvalTask
from sweeps.models import Models
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial
from sweeps.space.dial_set import DialSet
from sweeps.space.dials.hint import BRIEF, CONCISE, MORE_STEPS, STEP_BY_STEP, Hint
from sweeps.space.dials.model import ModelChoice
from sweeps.space.dials.own_demos import SETS, OwnDemos
from sweeps.space.dials.shots import Shots
from sweeps.space.dials.style import Styles

USUAL_SHOTS = (2, 4)
USUAL_HINTS = (CONCISE, BRIEF, "50%", "75%")
# Our own prompt has these two as references.
PAPERS_HINTS = (STEP_BY_STEP, MORE_STEPS)
# What a small budget keeps, in order, by what the goal sets out to show.
LIKELIEST = {
    "gain": (
        Candidate(hint=STEP_BY_STEP, shots=0),
        Candidate(style="notes"),
        Candidate(hint=CONCISE, shots=0),
        Candidate(own_demos="typical"),
        Candidate(own_demos="shortest"),
        Candidate(style="answer"),
        Candidate(own_demos="longest"),
    ),
    "saving": (
        Candidate(style="notes"),
        Candidate(style="answer"),
        Candidate(hint=BRIEF, shots=0),
        Candidate(hint=CONCISE, shots=0),
        Candidate(own_demos="shortest"),
        Candidate(hint="50%", shots=0),
        Candidate(style="equations"),
        Candidate(shots=2),
    ),
}


def dials_of(task: EvalTask, settings: Settings, models: Models) -> DialSet:
    """The dials that were named and, if no steps were, the usual values of the others."""
    template, splits, named = task.template, task.splits, list(settings.dials)
    dials: dict[str, Dial[Any]] = {}
    if settings.steps is None:
        shots = Shots(shots for shots in USUAL_SHOTS if shots < splits.wanted_demos)
        hints = Hint((*USUAL_HINTS, *PAPERS_HINTS * template.is_users_own))
        usual = (OwnDemos(SETS if template.can_add_demos else ()), Styles(), shots, hints)
        dials = {dial.name: dial for dial in usual}
    if settings.more_models:
        named.append(ModelChoice({each: models.decoding(template, splits.demos, each) for each in models.tested}))
    for dial in named:
        dials[dial.name] = dial.longest_first() if dial.crossed and settings.policy.starts_from_dearest else dial
    if Hint.name in dials and dials[Hint.name].values:
        # A hint is also tried with no demos.
        dials[Shots.name] = Shots(dials[Shots.name].values if Shots.name in dials else (), unraced=(0,))
    others = sorted(dials.values(), key=lambda dial: dial.order)
    references = [*template.references, *template.baseline.values()]
    return DialSet(settings.lengths, resolve(settings.strategy_names), references, others)
