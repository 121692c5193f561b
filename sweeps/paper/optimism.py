"""The optimism of the paper's protocol: the same replies, scored with each shortcut taken away in turn."""

from collections.abc import Iterator, Mapping, Sequence

from sweeps.paper.experiments import CONDITIONS
from sweeps.paper.scores import Measured, Scores, gain
from sweeps.runs import tables
from sweeps.runs.files import AnswerRow
from sweeps.runs.paper_result import OptimismRow
from sweeps.runs.result import PromptRow
from sweeps.space.template import Output
from sweeps.statistics import accuracy

FOLDS = 10


def optimism(run: Measured) -> list[OptimismRow]:
    """Score the best added length and each kind of base demos as the paper did, then without each shortcut."""
    rows, added = [], [steps for steps in run.lengths if steps > 0]
    if added and 0 in run.lengths:
        label = "Added steps, against the base demos"
        stages = list(_stages(run, [run.lengths[steps] for steps in (0, *sorted(added))], "search"))
        how, scores = stages[0]
        rows.append(_row(label, how, run.scores(run.lengths[added[0]], "search"), scores[0], run.groups))
        stages[0] = "with the length chosen on other questions", scores
        for how, (base, *lengths) in stages:
            rows.append(_row(label, how, chosen_elsewhere(lengths, run.groups), base, run.groups))
    for name in (name for name in ("manual", "auto") if name in run.conditions):
        for how, (own,) in _stages(run, [run.conditions[name]], "holdout"):
            rows.append(_row(CONDITIONS[name].label, how, own, None, run.groups))
    return [row for row in rows if row.n]


def chosen_elsewhere(lengths: Sequence[Scores], groups: Mapping[str, str]) -> Scores:
    """Each question's score at the length that did best on the other folds. A tie goes to the earlier length.

    Related questions share a fold, or each would help to choose the length that the others are scored at.
    """
    clusters = {q: groups.get(q) or q for q in lengths[0] if all(q in scores for scores in lengths)}
    folds = {cluster: place % FOLDS for place, cluster in enumerate(dict.fromkeys(clusters.values()))}
    found: Scores = {}
    for fold in range(FOLDS):
        own = {question for question, cluster in clusters.items() if folds[cluster] == fold}
        best = max(lengths, key=lambda scores: sum(scores[q] for q in clusters if q not in own))
        found |= {question: best[question] for question in sorted(own)}
    return found


def _stages(run: Measured, prompts: list[PromptRow], phase: str) -> Iterator[tuple[str, list[Scores]]]:
    task, scores = run.job.task, [run.scores(prompt, phase) for prompt in prompts]
    yield "as the paper scored it", scores
    questions = {question.id: question for question in task.splits.holdout_order}
    shown = {demo.question for demo in run.demos(prompts[0])}
    leaked = {question for question in scores[0] if questions[question].text in shown}

    def unseen(scores: Scores) -> Scores:
        return {question: score for question, score in scores.items() if question not in leaked}

    def grade(answer: AnswerRow) -> float:
        return task.scorer.with_reader("commit").grade(questions[answer["question_id"]], Output(answer["reply"])).score

    if leaked:
        yield f"and without the questions that are demos ({len(leaked)})", list(map(unseen, scores))
    if task.scorer.reader != "commit":
        yield "and by the answer that each reply commits to", [unseen(run.scores(p, phase, grade)) for p in prompts]


def _row(label: str, how: str, scores: Scores, base: Scores | None, groups: Mapping[str, str]) -> OptimismRow:
    shared = [question for question in scores if base is None or question in base]
    estimate = accuracy([scores[q] for q in shared], clusters=[groups[q] for q in shared])
    over_base = gain(scores, base or {}, groups)
    measured = {"accuracy": tables.rounded(estimate.value), "interval": tables.interval(estimate)}
    measured |= {"gain": tables.rounded(over_base.value), "gain_interval": tables.interval(over_base)}
    return OptimismRow.model_validate({"prompt": label, "how": how, "n": estimate.n, **measured})
