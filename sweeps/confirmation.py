"""The held-out test. The winner and every other finalist are frozen before any held-out question is asked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from stepdial.digest import digest
from stepdial.models.prices import Price
from sweeps.evaluation import Scoreboard
from sweeps.prompts import Prompt
from sweeps.run_folder import RunFolder
from sweeps.serving import burden
from sweeps.statistics import Estimate, alpha_for_look, detectable_gain, paired_gain, verdict

FEWEST_FOR_A_VERDICT = 10
WORTHWHILE_SAVING = 0.05
# A cheaper prompt earns a held-out test if the search leaves it within about one standard error of the tolerance.
PLAUSIBLE = 0.32


@dataclass(frozen=True)
class Confirmation:
    winner: Prompt
    baseline: Prompt
    finalists: tuple[Prompt, ...]
    gain: Estimate
    verdict: str
    look: int
    alpha: float
    fixed: int
    broke: int
    detectable: float | None


def choose_finalists(
    winner: Prompt,
    baseline: Prompt,
    prompts: Sequence[Prompt],
    search: Scoreboard,
    price: Price | None,
    tolerance: float,
    places: int,
) -> tuple[Prompt, ...]:
    """The winner and the base demos; then a reference that led the winner; then the cheapest prompts still in reach."""
    gaps = {
        prompt: paired_gain(*search.paired(prompt, winner, steering=True), alpha=PLAUSIBLE)
        for prompt in prompts
        if not prompt.ruled_out
    }
    gaps = {prompt: gap for prompt, gap in gaps.items() if gap.n}
    ahead = sorted((p for p in gaps if p.recipe is None and gaps[p].value > 0), key=lambda p: -gaps[p].value)
    burdens = {prompt: burden(search.replies(prompt), price) for prompt in gaps}
    cheaper = [
        prompt
        for prompt in sorted(gaps, key=burdens.__getitem__)
        if burdens[prompt] < burdens[winner] * (1 - WORTHWHILE_SAVING) and gaps[prompt].high >= -tolerance
    ]
    return tuple(dict.fromkeys([winner, baseline, *ahead[:1], *cheaper]))[:places]


def confirm(
    finalists: tuple[Prompt, ...], baseline: Prompt, holdout: Scoreboard, folder: RunFolder
) -> Confirmation | None:
    """None if too few of the held-out questions were answered for a verdict."""
    winner = finalists[0]
    ours, theirs = holdout.paired(winner, baseline)
    if len(ours) < max(2, min(FEWEST_FOR_A_VERDICT, math.ceil(len(holdout.questions) / 2))):
        return None
    answered = {p.fingerprint: [row[:2] for row in holdout.rows(p) if row[2].score is not None] for p in finalists}
    look = folder.look(digest([winner.fingerprint, answered]))
    alpha = alpha_for_look(look)
    fixed = sum(mine > base for mine, base in zip(ours, theirs, strict=True))
    broke = sum(mine < base for mine, base in zip(ours, theirs, strict=True))
    if winner is baseline:
        gain, detectable = Estimate(len(ours), 0.0, 0.0, 0.0), detectable_gain(len(ours), alpha=alpha)
    else:
        gain = paired_gain(ours, theirs, alpha=alpha)
        spread = sum((mine - base) ** 2 for mine, base in zip(ours, theirs, strict=True)) / len(ours)
        detectable = detectable_gain(len(ours), disagreement=spread, alpha=alpha)
    return Confirmation(winner, baseline, finalists, gain, verdict(gain), look, alpha, fixed, broke, detectable)
