"""The optimism of the paper's protocol: the same replies, scored with each shortcut taken away in turn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.evaluate.task import EvalTask
from sweeps.findings.findings import Findings
from sweeps.paper.conditions import WrittenCondition
from sweeps.paper.experiments import CONDITIONS
from sweeps.paper.rows import by_length, gain_beside_accuracy
from sweeps.runs import tables
from sweeps.runs.paper_result import OptimismRow
from sweeps.space.prompts import Prompt
from sweeps.statistics import accuracy, paired_gain

FOLDS = 10
Scores = dict[int, float]


def optimism(
    task: EvalTask, swept: Findings | None, written: Mapping[str, WrittenCondition], board: Scoreboard
) -> list[OptimismRow]:
    found = list(_of_the_best_length(task, swept)) if swept and 0 in by_length(swept) else []
    for name in ("manual", "auto"):
        if name in written:
            stages = _stages(task, [written[name].prompt], board)
            found += [_row(CONDITIONS[name].label, how, scores, None) for how, (scores,) in stages]
    return [row for row in found if row.n]


def chosen_elsewhere(lengths: Sequence[Scores]) -> Scores:
    """Each question's score at the length that did best on the other folds. A tie goes to the earlier length."""
    shared = sorted(set.intersection(*map(set, lengths)))
    found: Scores = {}
    for fold in range(FOLDS):
        own = set(shared[fold::FOLDS])
        best = max(lengths, key=lambda scores: sum(scores[q] for q in shared if q not in own))
        found |= {question: best[question] for question in own}
    return found


def _of_the_best_length(task: EvalTask, swept: Findings) -> Iterator[OptimismRow]:
    """Among the lengths above 0, as in Table 2's rows with added steps."""
    prompts = by_length(swept)
    if not (added := [prompt for steps, prompt in prompts.items() if steps > 0]):
        return
    label, board = "Added steps, against the base demos", swept.search
    stages = list(_stages(task, [prompts[0], *sorted(added, key=lambda prompt: prompt.size)], board))
    yield _row(label, stages[0][0], board.scores(added[0]), board.scores(prompts[0]))
    stages[0] = "with the length chosen on other questions", stages[0][1]
    for how, (base, *lengths) in stages:
        yield _row(label, how, chosen_elsewhere(lengths), base)


def _stages(task: EvalTask, prompts: list[Prompt], board: Scoreboard) -> Iterator[tuple[str, list[Scores]]]:
    scores = [board.scores(prompt) for prompt in prompts]
    yield "as the paper scored it", scores
    shown = {demo.question for demo in prompts[0].demos}
    leaked = {place for place, question in enumerate(board.questions) if question.text in shown}
    if leaked:
        scores = [{q: score for q, score in own.items() if q not in leaked} for own in scores]
        yield f"and without the questions that are demos ({len(leaked)})", scores
    if task.scorer.reader != "commit":
        regraded = [_regraded(task, prompt, board) for prompt in prompts]
        scores = [{q: score for q, score in own.items() if q not in leaked} for own in regraded]
        yield "and by the answer that each reply commits to", scores


def _regraded(task: EvalTask, prompt: Prompt, board: Scoreboard) -> Scores:
    grader = task.scorer.with_reader("commit")
    found: dict[int, list[float]] = defaultdict(list)
    for place, _, graded in board.rows(prompt):
        if graded.outcome == "truncated":
            found[place].append(0.0)
        elif graded.outcome != "failed":
            found[place].append(grader.grade(board.questions[place], None, graded.reply).score)
    return {place: fmean(scores) for place, scores in found.items()}


def _row(label: str, how: str, scores: Scores, base: Scores | None) -> OptimismRow:
    shared = sorted(scores.keys() & (scores if base is None else base).keys())
    own = [scores[question] for question in shared]
    estimate = accuracy(own)
    gain = None if base is None else paired_gain(own, [base[question] for question in shared])
    measured: dict[str, Any] = {"accuracy": tables.rounded(estimate.value), "interval": tables.interval(estimate)}
    return OptimismRow(prompt=label, how=how, n=estimate.n, **measured, **gain_beside_accuracy(gain))
