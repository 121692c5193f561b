"""Choosing how a task is scored, from --scorer, --no-labels and --by."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stepdial.errors import BadInput
from stepdial.tasks import Question
from stepdial.tasks.sheets.names import candidates
from stepdial.tasks.wording import listed, quoted
from sweeps.evaluate.function import FunctionScorer
from sweeps.evaluate.judge import PREFIX, JudgeScorer
from sweeps.evaluate.pairwise import PairwiseScorer
from sweeps.evaluate.scorer import Scorer
from sweeps.evaluate.task import EvalTask
from sweeps.space.template import Template

_SAMPLES = 50
_AS_TEXT = "Answers are compared as text. If they are numbers, or yes and no, say so with --kind."
_NO_ANSWERS = "No answers were found, so none is used. If a column holds them, name it with --answer-column."


def with_scoring(
    task: EvalTask, *, scorer: str | None = None, no_labels: bool = False, by: str | None = None
) -> EvalTask:
    """Questions that have no answers are scored as with `no_labels`."""
    splits, notes = task.splits, list(task.notes)
    rows = (*splits.search_order, *splits.to_draft, *splits.holdout_order)
    has_labels = not no_labels and any(row.answer for row in rows)
    if scorer is not None:
        compared = None if has_labels else task.template
        if compared and scorer.startswith(PREFIX) and task.logged:
            rows = tuple(replace(row, answer=task.logged[row.id].text) for row in rows[:_SAMPLES])
        task = replace(task, scorer=named_scorer(scorer, task.scorer, rows, compared))
    if not (has_labels or no_labels):
        if isinstance(task.scorer, FunctionScorer) and task.scorer.needs_gold:
            raise BadInput(
                f"{task.scorer.name} reads the example's answer, and {task.name} has none. Name their column with "
                "--answer-column, or add --no-labels to have the baseline's answers stand in."
            )
        notes.append(_NO_ANSWERS)
    if not has_labels:
        notes += [_AS_TEXT] * (task.kind == "text" and scorer is None)
        task = replace(task, gold="reference" if task.scorer.needs_gold else "none", dataset=None, notes=notes)
    return task if by is None else replace(task, by=_column(by, splits.holdout_order))


def named_scorer(name: str, reading: Scorer, rows: Sequence[Question], compared: Template | None = None) -> Scorer:
    """The scorer that --scorer names. `reading` is the template's own, which finds the answer in a reply.

    A judge compares two replies to the `compared` template, if one is given, and otherwise an answer with the gold.
    """
    file, _, function = name.rpartition(":")
    if name.startswith(PREFIX) and (model := name.removeprefix(PREFIX).strip()):
        samples = rows[:_SAMPLES]
        return PairwiseScorer(model, reading, compared, samples) if compared else JudgeScorer(model, reading, samples)
    if file.endswith(".py") and function.isidentifier():
        return FunctionScorer(Path(file).expanduser(), function, reading, rows)
    raise BadInput(f"--scorer is FILE.py:FUNCTION or judge:MODEL, not {quoted(name)}.")


def scorer_to_reuse(recorded: str | None, given: str | None) -> str | None:
    """The --scorer for testing a prompt again. A folder may come from anyone, so the user must name it too."""
    if given is None and recorded:
        flag = shlex.quote(recorded) if recorded.startswith(PREFIX) else "FILE.py:FUNCTION"
        raise BadInput(
            f"This prompt was scored by {quoted(recorded)}, and stepdial runs no file and asks no judge merely because "
            f"a folder names it. If you want that scorer, add: --scorer {flag}"
        )
    if given and not recorded:
        raise BadInput("This prompt was measured with no --scorer, and both sides must be scored alike. Leave it out.")
    return given


def _column(name: str, questions: Sequence[Question]) -> str:
    columns = list(questions[0].fields)
    if not columns:
        raise BadInput("--by needs a sheet with columns, and a built-in dataset has none. Leave it out.")
    if not (found := candidates(columns, "question", name) if name else []):
        raise BadInput(f"--by {name} matches no column. The columns are {listed([*map(quoted, columns)], 30)}.")
    column = columns[found[0]]
    if len({question.fields[column] for question in questions}) == len(questions):
        raise BadInput(
            f"--by {name}: no two rows have the same value there. Name a column that sorts them into groups."
        )
    return column
