"""The part of a result that --by adds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from stepdial.tasks.wording import quoted
from sweeps.runs import tables
from sweeps.runs.result import BreakdownRow, GroupRow
from sweeps.statistics import Estimate
from sweeps.verdict.breakdown import break_down
from sweeps.verdict.findings import Findings
from sweeps.wording import confidence


def breakdown_row(findings: Findings, column: str | None, tolerance: float) -> BreakdownRow | None:
    """Of the prompt to ship. Where that is the baseline, of the likeliest saving or else the closest rival."""
    book, test, decision, board = findings.book, findings.comparison, findings.decision, findings.holdout
    if not (column and book and test and decision):
        return None
    baseline = book.baseline.name
    names = [decision.ship, decision.unproven and decision.unproven.name, test.winner]
    name = next((n for n in (*names, test.runner_up and test.runner_up[0]) if n and n != baseline), baseline)
    card, theirs = findings.held_out(name), findings.held_out(baseline)
    values = [question.fields[column] for question in board.questions]
    found = break_down(card, theirs, values, tolerance / 100)
    before, after = board.scores(book.baseline), board.scores(book.named(name))
    return BreakdownRow(
        column=column,
        name=name,
        against=baseline,
        confidence=round(1 - found.alpha, 6),
        whole_holds=name == decision.ship or card.gain_over(theirs).value >= -tolerance / 100,
        groups=[
            GroupRow(
                value=group.value,
                before=_mean(before, group.questions),
                after=_mean(after, group.questions),
                loses=group.loses,
                **tables.gain_fields(Estimate(group.gain.n, 0.0, 0.0, 0.0) if name == baseline else group.gain),
            )
            for group in found.groups
        ],
    )


def hidden_losses(breakdown: BreakdownRow | None, findings: Findings) -> Iterator[str]:
    if not (breakdown and breakdown.whole_holds and findings.book):
        return
    for group in (group for group in breakdown.groups if group.loses):
        low, high = (100 * (end or 0) for end in group.interval)
        yield (
            f"The whole holds, but {findings.book.named(breakdown.name).title} loses where {breakdown.column} is "
            f"{quoted(group.value)}: {100 * group.gain:+.1f} points on {group.n} held-out questions "
            f"({confidence(1 - breakdown.confidence)} interval {low:+.1f} to {high:+.1f}, which allows for "
            f"{len(breakdown.groups)} groups). Read those replies before you ship it."
        )


def _mean(scores: Mapping[int, float], places: Sequence[int]) -> float | None:
    own = [scores[place] for place in places if place in scores]
    return tables.rounded(fmean(own)) if own else None
