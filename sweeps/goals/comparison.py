"""The held-out verdict on the search's winner, whichever goal chose it."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

from sweeps.goals.goal import Cards, Shortlist
from sweeps.statistics import Clustering, Estimate, Verdict, alpha_for_look, detectable_gain, verdict

FEWEST_FOR_A_VERDICT = 10


@dataclass(frozen=True)
class Comparison:
    """`control` differs from the winner in length alone, so that `gain` is that of length.

    `runner_up` is the next best length and its gain, where the control won the search. `crossing` is the control's
    gain over the baseline, where a crossed dial sets the two apart. If that is the verdict, `length` is the best
    other length at that setting, and its gain. `differed` and `detectable` are of the pair that was really compared.
    `stopped_early` is how many questions were asked and how many were planned, if the result was clear before the end.
    """

    winner: str
    control: str
    gain: Estimate
    look: int
    alpha: float
    fixed: int
    broke: int
    differed: int
    detectable: float | None
    runner_up: tuple[str, Estimate] | None
    crossing: Estimate | None
    length: tuple[str, Estimate] | None = None
    stopped_early: tuple[int, int] | None = None

    @property
    def verdict(self) -> Verdict:
        return verdict(self.gain)


def can_compare(shortlist: Shortlist, held_out: Cards) -> bool:
    """Whether enough of the held-out questions were answered for a verdict."""
    winner = held_out[shortlist.winner]
    answered = len(winner.paired(held_out[winner.control or shortlist.baseline]).ours)
    is_enough = answered >= max(2, min(FEWEST_FOR_A_VERDICT, math.ceil(shortlist.questions / 2)))
    return is_enough and held_out[shortlist.baseline].cost is not None


def compare(shortlist: Shortlist, held_out: Cards, look: int) -> Comparison:
    alpha = shortlist.alpha(alpha_for_look(look))
    winner, baseline = held_out[shortlist.winner], held_out[shortlist.baseline]
    control = held_out[winner.control or baseline.name]
    ours, theirs, _ = winner.paired(control)
    rivals = [
        card
        for card in (held_out[name] for name in shortlist.finalists)
        if card is not control and card.control == winner.control
    ]
    if not rivals and winner is baseline:
        rivals = [held_out[name] for name in shortlist.finalists if held_out[name].control == name]
    tested = rivals[0] if rivals and rivals[0].gain_over(control).n else None
    differed, detectable = 0, None
    if tested:
        pairs = tested.paired(control)
        differed = sum(gain != 0 for gain in pairs.gains)
        n = Clustering.of(pairs.gains, pairs.clusters).effective(len(pairs.ours))
        detectable = detectable_gain(n, disagreement=fmean(gain * gain for gain in pairs.gains), alpha=alpha)
    crossing = control.gain_over(baseline, alpha)
    return Comparison(
        winner=winner.name,
        control=control.name,
        gain=Estimate(len(ours), 0.0, 0.0, 0.0) if winner is control else winner.gain_over(control, alpha),
        look=look,
        alpha=alpha,
        fixed=sum(mine > base for mine, base in zip(ours, theirs, strict=True)),
        broke=sum(mine < base for mine, base in zip(ours, theirs, strict=True)),
        differed=differed,
        detectable=detectable,
        runner_up=(tested.name, tested.gain_over(control, alpha)) if tested and winner is control else None,
        crossing=crossing if control is not baseline and crossing.n else None,
        stopped_early=(shortlist.stopped_at, shortlist.questions) if shortlist.stopped_at else None,
    )


def on_what_changed(test: Comparison, shortlist: Shortlist, held_out: Cards) -> Comparison:
    """Where the winner has another setting of a crossed dial and its length adds nothing, the verdict is on that."""
    if test.crossing is None or test.verdict == "better":
        return test
    pair = {name: replace(held_out[name], control=None) for name in (test.control, shortlist.baseline)}
    crossing = compare(replace(shortlist, winner=test.control, finalists=tuple(pair)), pair, test.look)
    return replace(crossing, length=test.runner_up if test.winner == test.control else (test.winner, test.gain))
