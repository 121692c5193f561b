"""What changes when the advice is followed: the table at the top of a report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sweeps.report import facts, formats
from sweeps.runs.result import MeasuresRow, PromptRow, Result, ServingRow
from sweeps.wording import dollars


@dataclass(frozen=True)
class HeadlineRow:
    measure: str
    values: list[str]
    change: str


@dataclass(frozen=True)
class Headline:
    """`prompts` is the baseline, and then the prompt to ship or the likeliest saving if there is one."""

    prompts: list[PromptRow]
    questions: int
    lines: list[HeadlineRow]


def headline(result: Result) -> Headline | None:
    """None for a run with no verdict."""
    base, ship = facts.baseline(result), result.shipped
    if not (result.test and base and ship):
        return None
    if saving := facts.saving_to_show(result) or result.saving:
        prompts = [base] if saving.name == base.name else [base, result.prompt(saving.name)]
        sides, questions = [saving.before, saving.after][: len(prompts)], saving.n
        priced = saving.cost_unit == "dollars"
    else:
        # The first release stored no saving.
        prompts = [row for row in ([base] if ship is base else [base, ship]) if facts.measured(row.holdout)]
        sides = [_serving(result, row.holdout) for row in prompts if row.holdout]
        questions, priced = result.holdout.n, facts.priced(result)
    if not sides:
        return None
    # The stored gain is the one in the sentence below the table. A difference of the two scores can round otherwise.
    gain = f"{formats.gain(saving.gain if saving else sides[-1].accuracy - sides[0].accuracy)} points"
    lines = [
        HeadlineRow(facts.measure_name(result).capitalize(), [formats.percent(side.accuracy) for side in sides], gain),
        _amounts("Reply tokens", [side.reply_tokens for side in sides], formats.number),
    ]
    if len(costs := [side.cost for side in sides if side.cost is not None]) == len(sides):
        name, times, written = ("Cost of 1,000", 1000, dollars) if priced else ("Cost in tokens", 1, formats.number)
        lines.append(_amounts(name, [times * cost for cost in costs], written))
        if priced and (per_month := result.settings.per_month):
            lines.append(_amounts("Cost a month", [per_month * cost for cost in costs], dollars))
    return Headline(prompts, questions, lines)


def _amounts(measure: str, amounts: Sequence[float], written: Callable[[float], str]) -> HeadlineRow:
    saved = 1 - amounts[-1] / amounts[0] if amounts[0] else None
    return HeadlineRow(measure, [written(amount) for amount in amounts], formats.change(saved))


def _serving(result: Result, measures: MeasuresRow) -> ServingRow:
    cost = (facts.cost(result, measures) or 0.0) / (1000 if facts.priced(result) else 1)
    return ServingRow(accuracy=facts.accuracy(measures), reply_tokens=measures.reply_tokens or 0.0, cost=cost)
