"""Setting aside the questions from which Auto-CoT chooses its demos."""

from dataclasses import replace

from programs.auto_cot import FEWEST_DEMOS, MOST_WORDS, is_short
from stepdial import embeddings
from stepdial.errors import BadInput
from stepdial.tasks import Question, Splits
from stepdial.tasks.related import by_group
from stepdial.tasks.splits import MIN_SCORED
from sweeps.evaluate.task import EvalTask

POOL_SHARE = 0.25
LARGEST_POOL = 600


def with_auto_demos(task: EvalTask, *, from_scored: bool = False) -> EvalTask:
    """The task with demos that Auto-CoT will make, from questions set aside or, as the paper did, scored ones."""
    splits = _with_pool(task.splits, from_scored=from_scored)
    return replace(task, splits=splits, sources={**task.sources, "--demos": "auto"}, auto_cot=True)


def _with_pool(splits: Splits, *, from_scored: bool) -> Splits:
    """Splits with no demos, and Auto-CoT's questions as those to draft from.

    They are the ones that a sweep would reach last, so its first questions are the same as with other demos.
    """
    embeddings.require()
    if sum(is_short(question.text) for question in splits.search_order) < FEWEST_DEMOS:
        raise BadInput(
            f"Auto-CoT takes its demos from questions of at most {MOST_WORDS} words, and {splits.name} has too few."
        )
    if from_scored:
        return replace(splits, demos=(), to_draft=splits.holdout_order)
    order = splits.search_order
    size = min(max(round(POOL_SHARE * len(order)), splits.wanted_demos), LARGEST_POOL)
    start = (len(order) - size) // 2 if splits.shared_pool else len(order) - size
    groups = {group[0].group or group[0].id: group for group in by_group(order)}
    pool: list[Question] = []
    for row in order[start : start + size]:
        if len(pool) < size:
            pool += groups.pop(row.group or row.id, ())
    rest = tuple(row for row in order if (row.group or row.id) in groups)
    if len(rest) < (MIN_SCORED if splits.shared_pool else 2):
        raise BadInput(
            f"{splits.name} has too few questions to set {size} aside for Auto-CoT and score others. Add more rows."
        )
    held_out = rest[::-1] if splits.shared_pool else splits.holdout_order
    return replace(splits, demos=(), to_draft=tuple(pool[:size]), search_order=rest, holdout_order=held_out)
