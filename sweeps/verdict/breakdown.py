"""The held-out result within each group of questions, to find a loss that the whole hides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sweeps.statistics import Estimate
from sweeps.verdict.scorecard import Scorecard

MOST_GROUPS = 20
EMPTY, OTHERS = "(empty)", "(all others)"


@dataclass(frozen=True)
class GroupGain:
    """It `loses` if it is shown to be below the baseline, and its estimate is beyond the tolerance."""

    value: str
    questions: Sequence[int]
    gain: Estimate
    loses: bool


@dataclass(frozen=True)
class Breakdown:
    """`alpha` is that of each group's interval: all of them together have the risk of one."""

    groups: Sequence[GroupGain]
    alpha: float


def break_down(
    card: Scorecard, baseline: Scorecard, values: Sequence[str], tolerance: float, alpha: float = 0.05
) -> Breakdown:
    """`values` has each question's cell. The largest group comes first."""
    groups = _grouped({place: values[place] for place in sorted(card.scores.keys() & baseline.scores.keys())})
    alpha /= max(len(groups), 1)
    gains = []
    for value, places in groups.items():
        gain = replace(card, scores={place: card.scores[place] for place in places}).gain_over(baseline, alpha)
        gains.append(GroupGain(value, places, gain, loses=gain.high < 0 and gain.value < -tolerance))
    return Breakdown(gains, alpha)


def _grouped(values: Mapping[int, str]) -> dict[str, list[int]]:
    """Values that differ only in letter case or spacing are one group."""
    spelling: dict[str, str] = {}
    groups: dict[str, list[int]] = {}
    for place, cell in values.items():
        value = " ".join(cell.split()) or EMPTY
        groups.setdefault(spelling.setdefault(value.casefold(), value), []).append(place)
    ranked = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    if len(ranked) <= MOST_GROUPS:
        return dict(ranked)
    rest = [place for _, places in ranked[MOST_GROUPS - 1 :] for place in places]
    return dict(ranked[: MOST_GROUPS - 1]) | {OTHERS: rest}
