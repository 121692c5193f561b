"""The questions from whose replies the model's own demos are made. None of them is scored."""

from stepdial.tasks import Question
from sweeps.evaluate.task import EvalTask

DRAFTS, FEWEST_DRAFTS = 36, 8
# A sheet gives one row in this many to the drafts, beyond the rows that it needs for itself.
ROWS_FOR_A_DRAFT, ROWS_NEEDED = 8, 100


def spare_rows(task: EvalTask, drafts: int) -> int:
    """How many rows that could be scored are given to the drafts. A small sheet makes do with its demos' questions."""
    splits = task.splits
    if splits.by_groups:
        return 0
    affordable = (splits.capacity - ROWS_NEEDED) // ROWS_FOR_A_DRAFT
    needed = min(FEWEST_DRAFTS - len(task.unscored_questions), splits.capacity // 6)
    return min(max(affordable, needed, 0), drafts, splits.max_search // 3)


def questions_to_draft(task: EvalTask, search: int, holdout: int, spare: int) -> list[Question]:
    """The `spare` rows that follow the search's, less any that are related to a scored one, and then the demos' own."""
    scored = {row.group for rows in task.splits.take(search, holdout) for row in rows if row.group}
    following = task.splits.search_order[search : search + spare]
    return [*(row for row in following if row.group not in scored), *task.unscored_questions]
