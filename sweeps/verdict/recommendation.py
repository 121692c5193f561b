"""Which prompt to ship, and why, from the held-out questions alone."""

from __future__ import annotations

from dataclasses import dataclass

from stepdial.models.prices import Price
from sweeps.candidates.prompts import Prompt
from sweeps.scoring.costs import serving_cost
from sweeps.scoring.evaluation import Scoreboard
from sweeps.statistics import paired_gain, within_tolerance
from sweeps.verdict.confirmation import PLAUSIBLE, Confirmation
from sweeps.wording import called, points


@dataclass(frozen=True)
class Recommendation:
    prompt: Prompt
    reason: str
    most_accurate: Prompt | None = None
    cheapest_within_tolerance: Prompt | None = None
    tolerance_note: str | None = None


def recommend(test: Confirmation, holdout: Scoreboard, price: Price | None, tolerance: float) -> Recommendation:
    """`tolerance` is a fraction."""
    burdens = {p: serving_cost(replies, price) for p in test.finalists if (replies := holdout.replies(p))}
    leader = test.winner if test.gain.value > 0 else test.baseline
    if test.winner is test.baseline:
        choice, reason = leader, "nothing has been shown to beat them"
    elif test.verdict == "no_detectable_gain":
        choice = min(test.baseline, test.winner, key=lambda prompt: (prompt.size, burdens[prompt]))
        reason = "with no detectable gain, the shorter prompt is the better buy"
        if (
            choice is test.winner
            and paired_gain(*holdout.paired(choice, test.baseline), alpha=PLAUSIBLE).high < -tolerance
        ):
            # Failing to prove a loss is no reason to give up the demos that are in use.
            choice, reason = test.baseline, f"{called(choice)} is shorter, but scored {points(-test.gain.value)} lower"
    else:
        choice, reason = leader, "it is the more accurate on the held-out questions"

    challengers = [test.runner_up[0]] if test.runner_up else []
    challengers += [prompt for prompt in burdens if prompt.recipe is None]
    for challenger in challengers:
        gain = paired_gain(*holdout.paired(challenger, leader), alpha=test.alpha / len(challengers))
        if gain.low > 0:
            reason = f"it beats {called(leader)} by {points(gain.value)} on the held-out questions"
            choice = leader = challenger

    cheaper = sorted((prompt for prompt in burdens if burdens[prompt] < burdens[leader]), key=burdens.__getitem__)
    shown = [
        prompt
        for prompt in cheaper
        if within_tolerance(*holdout.paired(prompt, leader), tolerance, alpha=test.alpha, comparisons=len(cheaper))
    ]
    margin = f"within {tolerance * 100:g} points of {called(leader)}"
    if shown:
        saving = 1 - burdens[shown[0]] / burdens[leader]
        note = f"The cheapest prompt shown to be {margin} is {called(shown[0])}, which costs {saving:.0%} less."
        if burdens[shown[0]] < burdens[choice]:
            choice, reason = shown[0], f"it is shown to be {margin}, and costs {saving:.0%} less"
    elif cheaper:
        tested = ", ".join(called(prompt) for prompt in cheaper)
        note = f"The data cannot show that a cheaper prompt is {margin} (tested: {tested})."
    else:
        note = f"The data cannot show that a cheaper prompt is {margin}: none reached the held-out test."
    return Recommendation(choice, reason, leader, shown[0] if shown else None, note)
