"""The dials of a sweep that names no --steps, which covers the whole range from answers only to added steps."""

from collections.abc import Sequence
from typing import Any

from strategies.registry import resolve
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial
from sweeps.space.dial_set import DialSet
from sweeps.space.dials.hint import BRIEF, Hint
from sweeps.space.dials.shots import Shots
from sweeps.space.dials.style import Styles

USUAL_SHOTS = (2, 4)
USUAL_HINTS = (BRIEF, 30)
# What a small budget keeps, in order.
LIKELIEST = (
    Candidate(style="notes"),
    Candidate(style="answer"),
    Candidate(hint=BRIEF, shots=0),
    Candidate(style="equations"),
    Candidate(shots=2),
)


def dials_of(
    settings: Settings,
    references: Sequence[str] = (),
    *,
    whole_range: bool = False,
    demos: int = 0,
    more: Sequence[Dial[Any]] = (),
) -> DialSet:
    """The dials that were named and, for the `whole_range`, the usual values of the others."""
    dials: dict[str, Dial[Any]] = {}
    if whole_range:
        usual = (Styles(), Shots(shots for shots in USUAL_SHOTS if shots < demos), Hint(USUAL_HINTS))
        dials = {dial.name: dial for dial in usual}
    for dial in (*settings.dials, *more):
        dials[dial.name] = dial.longest_first() if dial.crossed and settings.policy.starts_from_dearest else dial
    if Hint.name in dials and dials[Hint.name].values:
        # A hint is also tried with no demos.
        dials[Shots.name] = Shots(dials[Shots.name].values if Shots.name in dials else ()).down_to_none()
    others = sorted(dials.values(), key=lambda dial: dial.order)
    return DialSet(settings.lengths, resolve(settings.strategy_names), references, others)
