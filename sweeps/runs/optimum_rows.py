"""Building the fields of a result that rest on all its scores: the best length, and the best bet."""

import math
from collections.abc import Callable, Collection
from statistics import fmean
from typing import Any

from sweeps.evaluate.scoreboard import Graded
from sweeps.findings.findings import Findings
from sweeps.goals.optimum import Optimum
from sweeps.runs.result import BestBetRow, OptimumRow
from sweeps.runs.tables import interval, rounded
from sweeps.statistics import accuracy

_SIZES: dict[str, Callable[[Graded], float]] = {
    "steps_written": lambda reply: reply.steps_written,
    "reply_tokens": lambda reply: reply.reply_tokens,
}


def optimum_fields(findings: Findings, left_out: Collection[int]) -> dict[str, Any]:
    """`left_out` are the lengths that the caps took from the plan."""
    if not (findings.book and (found := findings.optimum())):
        return {"best_steps": findings.ranked[0].steps if findings.ranked else None}
    return {"best_steps": findings.book.named(found.likeliest).steps, "optimum": _optimum(findings, found, left_out)}


def _optimum(findings: Findings, found: Optimum, left_out: Collection[int]) -> OptimumRow:
    assert findings.book is not None
    prompts = {name: findings.book.named(name) for name in found.alike}
    sizes: dict[str, dict[str, float]] = {"steps": {name: prompt.steps for name, prompt in prompts.items()}}
    for field, size_of in _SIZES.items():
        replies = {
            name: findings.search.replies(each) + findings.holdout.replies(each) for name, each in prompts.items()
        }
        sizes[field] = {name: round(fmean([*map(size_of, own)] or [0]), 2) for name, own in replies.items()}
    fields: dict[str, Any] = {"name": None, "score": None}
    for field, own in sizes.items():
        fields |= {f"{field}_low": min(own.values()), f"{field}_high": max(own.values())}
        fields[field] = own[found.likeliest] if found.is_known else None
        fields[f"{field}_shortest"] = own[found.shortest] if found.is_known else None
    if found.is_known:
        fields["name"], scores = found.likeliest, findings.random_scores(prompts[found.likeliest])
        if (score := accuracy(list(scores.values()), clusters=[question.group for question in scores])).n:
            fields["score"] = {"n": score.n, "accuracy": rounded(score.value), "interval": interval(score)}
        measured = [findings.book.named(name).steps for name in found.ladder]
        below = max((steps for steps in measured if steps < fields["steps_low"]), default=-math.inf)
        above = min((steps for steps in measured if steps > fields["steps_high"]), default=math.inf)
        possible = [*sizes["steps"].values(), *(steps for steps in left_out if below < steps < above)]
        fields |= {"steps_low": min(possible), "steps_high": max(possible)}
    return OptimumRow(lengths=list(found.ladder), alike=list(found.alike), sentence="", **fields)


def best_bet(findings: Findings) -> BestBetRow | None:
    if not (findings.book and findings.decision and (name := findings.decision.best_bet)):
        return None
    baseline = findings.book.baseline
    before, after = findings.random_scores(baseline), findings.random_scores(findings.book.named(name))
    shared = [question for question in before if question in after]
    means = [rounded(fmean(own[question] for question in shared)) if shared else None for own in (before, after)]
    return BestBetRow(name=name, against=baseline.name, n=len(shared), before=means[0], after=means[1])
