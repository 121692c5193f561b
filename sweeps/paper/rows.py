"""The parts of a cell's row in `result.json`. None holds the text of a question or a reply."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.findings.findings import Findings
from sweeps.paper.cells import Cell
from sweeps.paper.conditions import WrittenCondition
from sweeps.paper.experiments import CONDITIONS, EXPERIMENTS
from sweeps.report import published
from sweeps.runs import tables
from sweeps.runs.cautions import failures
from sweeps.runs.paper_result import ComparisonRow, ConditionRow, PointRow, SweepRow
from sweeps.runs.results import Finished
from sweeps.runs.words.warnings import COMMON_LOSS
from sweeps.space.prompts import Prompt, mean_steps
from sweeps.statistics import Estimate, verdict

ALPHA = 0.05


def by_length(swept: Findings | None) -> dict[int, Prompt]:
    """The lengths that were measured, the best first."""
    return {prompt.steps: prompt for prompt in (swept.ranked if swept else ())}


def best_lengths(swept: Findings | None) -> dict[str, int | None]:
    lengths = by_length(swept)
    return {"best": next(iter(lengths), None), "best added": next((n for n in lengths if n > 0), None)}


def sweep_row(finished: Finished | None) -> SweepRow | None:
    if finished is None or 0 not in (prompts := by_length(finished.findings)):
        return None
    swept, result = finished.findings, finished.result
    board, best = swept.search, swept.ranked[0]
    curve = []
    for steps, prompt in sorted(prompts.items()):
        gain = board.gain(prompt, prompts[0]) if steps else None
        curve.append(PointRow(steps=steps, **tables.measures(prompt, board), **gain_beside_accuracy(gain)))
    # Each length is set against the best of several, so the 5% is shared among the comparisons.
    alpha = ALPHA / max(len(prompts) - 1, 1)
    tied = [n for n, prompt in sorted(prompts.items()) if board.gain(prompt, best, alpha).high >= 0]
    lengths = best_lengths(swept)
    return SweepRow(
        curve=curve,
        best=lengths["best"],
        best_added=lengths["best added"],
        indistinguishable=tied,
        verdict=result.verdict,
        summary=(result.test and result.test.sentence) or result.summary,
        holdout=result.holdout,
    )


def sweep_warnings(finished: Finished | None) -> Iterator[str]:
    yield from finished.cautions if finished else ()
    if finished and (test := finished.result.test) and test.look > 1:
        yield (
            f"This is look {test.look} at these questions. The sweep's own verdict allows for that, but the "
            "tables and findings do not: extending a run until a finding appears will find one by luck."
        )


def experiment_tables(
    cell: Cell, written: Mapping[str, WrittenCondition], board: Scoreboard
) -> dict[str, list[ConditionRow]]:
    def in_the_paper(name: str) -> float | None:
        condition = CONDITIONS[name]
        if condition.demos == "swept" and not condition.change and condition.length != "best":
            name = ("auto" if cell.swept.auto_cot else "manual") + "+steps" * (condition.length == "best added")
        return published.accuracy(cell.swept.dataset or "", name)

    def comparison(name: str, other: str) -> ComparisonRow:
        gain = board.gain(written[name].prompt, written[other].prompt)
        ours, theirs = in_the_paper(name), in_the_paper(other)
        return ComparisonRow(
            against=other,
            label=CONDITIONS[other].label,
            verdict=verdict(gain),
            paper_gain=None if ours is None or theirs is None else round(ours - theirs, 4),
            **tables.gain_fields(gain),
        )

    def row(name: str, others: tuple[str, ...]) -> ConditionRow:
        prompt = written[name].prompt
        return ConditionRow(
            name=name,
            label=CONDITIONS[name].label,
            steps=written[name].steps,
            demos=len(prompt.demos),
            demo_steps=round(mean_steps(prompt.demos), 6),
            paper=in_the_paper(name),
            comparisons=[comparison(name, other) for other in others if other in written],
            **tables.measures(prompt, board),
        )

    found = {
        experiment: [row(name, others) for name, others in EXPERIMENTS[experiment].rows.items() if name in written]
        for experiment in cell.experiments
    }
    return {experiment: table for experiment, table in found.items() if table}


def scores(
    swept: Findings | None, written: Mapping[str, WrittenCondition], board: Scoreboard
) -> dict[str, list[float | None]]:
    measured = {name: (each.prompt, board) for name, each in written.items()}
    if swept:
        measured |= {str(steps): (prompt, swept.search) for steps, prompt in by_length(swept).items()}
    return {
        name: list(map(own.scores(prompt).get, range(len(own.questions)))) for name, (prompt, own) in measured.items()
    }


def cautions(written: Mapping[str, WrittenCondition], board: Scoreboard) -> Iterator[str]:
    named = {each.prompt: name for name, each in reversed(list(written.items()))}
    for prompt, name in reversed(named.items()):
        replies = board.replies(prompt)
        for outcome in ("truncated", "unreadable"):
            lost = sum(reply.outcome == outcome for reply in replies)
            if lost and lost >= COMMON_LOSS * len(replies):
                label = CONDITIONS[name].label
                yield f'{lost} of {len(replies)} replies to "{label}" were {outcome}, and scored nothing.'
    yield from failures(list(named), board)


def gain_beside_accuracy(gain: Estimate | None) -> dict[str, Any]:
    return {"gain": gain and tables.rounded(gain.value), "gain_interval": gain and tables.interval(gain)}
