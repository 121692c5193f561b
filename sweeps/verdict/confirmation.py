"""The held-out test. The winner and every other finalist are frozen before any held-out question is asked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from stepdial.digest import digest
from stepdial.models.prices import Price
from sweeps.candidates.prompts import Prompt, PromptBook
from sweeps.runs.folder import RunFolder
from sweeps.scoring.costs import serving_cost
from sweeps.scoring.evaluation import Scoreboard
from sweeps.statistics import Estimate, alpha_for_look, detectable_gain, paired_gain, verdict

FEWEST_FOR_A_VERDICT = 10
WORTHWHILE_SAVING = 0.05
# A cheaper prompt earns a held-out test if the search leaves it within about one standard error of the tolerance.
PLAUSIBLE = 0.32


@dataclass(frozen=True)
class Confirmation:
    """`baseline` has the winner's reasoning effort, so that `gain` is that of length alone.

    `runner_up` is the next best length and its gain, where the base demos won the search. `effort` is the base demos
    at the first reasoning effort, and the baseline's gain over them.
    """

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
    runner_up: tuple[Prompt, Estimate] | None
    effort: tuple[Prompt, Estimate] | None


def choose_finalists(
    ranked: Sequence[Prompt], book: PromptBook, search: Scoreboard, price: Price | None, tolerance: float
) -> tuple[Prompt, ...]:
    """In the order of their claim on the budget.

    The winner and its baseline (or the runner-up, if they are one), the baseline at the first reasoning effort, a
    reference that led the winner, and the cheapest prompts still in reach.
    """
    winner, prompts = ranked[0], book.prompts
    baseline = book.baselines[winner.effort]
    rival = [baseline] if winner is not baseline else [p for p in ranked[1:] if p.effort == winner.effort][:1]
    gaps = {
        prompt: paired_gain(*search.paired(prompt, winner, steering=True), alpha=PLAUSIBLE)
        for prompt in prompts
        if not prompt.ruled_out
    }
    gaps = {prompt: gap for prompt, gap in gaps.items() if gap.n}
    ahead = sorted((p for p in gaps if p.recipe is None and gaps[p].value > 0), key=lambda p: -gaps[p].value)
    burdens = {prompt: serving_cost(search.replies(prompt), price) for prompt in gaps}
    cheaper = [
        prompt
        for prompt in sorted(gaps, key=burdens.__getitem__)
        if burdens[prompt] < burdens[winner] * (1 - WORTHWHILE_SAVING) and gaps[prompt].high >= -tolerance
    ]
    return tuple(dict.fromkeys([winner, *rival, book.baseline, *ahead[:1], *cheaper]))


def confirm(
    finalists: tuple[Prompt, ...], book: PromptBook, holdout: Scoreboard, folder: RunFolder
) -> Confirmation | None:
    """None if too few of the held-out questions were answered for a verdict."""
    winner, baseline = finalists[0], book.baselines[finalists[0].effort]
    ours, theirs = holdout.paired(winner, baseline)
    if len(ours) < max(2, min(FEWEST_FOR_A_VERDICT, math.ceil(len(holdout.questions) / 2))):
        return None
    answered = {p.fingerprint: [row[:2] for row in holdout.rows(p) if row[2].score is not None] for p in finalists}
    look = folder.look(digest([winner.fingerprint, answered]))
    alpha = alpha_for_look(look)

    def gain_of(prompt: Prompt, over: Prompt) -> Estimate:
        return paired_gain(*holdout.paired(prompt, over), alpha=alpha)

    rivals = [p for p in finalists if p is not baseline and p.recipe and p.effort == baseline.effort]
    tested = rivals[0] if rivals and gain_of(rivals[0], baseline).n else None
    detectable = None
    if tested:
        differences = [mine - base for mine, base in zip(*holdout.paired(tested, baseline), strict=True)]
        detectable = detectable_gain(len(differences), disagreement=fmean(d * d for d in differences), alpha=alpha)
    gain = Estimate(len(ours), 0.0, 0.0, 0.0) if winner is baseline else gain_of(winner, baseline)
    efforts_differ = baseline is not book.baseline and gain_of(baseline, book.baseline).n
    return Confirmation(
        winner=winner,
        baseline=baseline,
        finalists=finalists,
        gain=gain,
        verdict=verdict(gain),
        look=look,
        alpha=alpha,
        fixed=sum(mine > base for mine, base in zip(ours, theirs, strict=True)),
        broke=sum(mine < base for mine, base in zip(ours, theirs, strict=True)),
        detectable=detectable,
        runner_up=(tested, gain_of(tested, baseline)) if tested and winner is baseline else None,
        effort=(book.baseline, gain_of(baseline, book.baseline)) if efforts_differ else None,
    )
