"""The held-out questions on which the two prompts that a report compares differ."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sweeps.report import facts
from sweeps.runs.files import Run, answer_rows

AnswerRow = dict[str, Any]


@dataclass(frozen=True)
class Attempts:
    """One prompt on one question. `score` is the mean of its repeats, and `shown` the repeat that shows the change."""

    score: float
    repeats: int
    shown: AnswerRow


@dataclass(frozen=True)
class ChangedQuestion:
    before: Attempts
    after: Attempts

    @property
    def fixed(self) -> bool:
        return self.after.score > self.before.score


def changes(run: Run) -> list[ChangedQuestion]:
    """The questions whose score changed, the largest change first. A failed call neither fixes nor breaks one."""
    if not (pair := facts.compared(run.result)):
        return []
    baseline, challenger = pair
    replies: dict[str, dict[str, list[AnswerRow]]] = {row.name: defaultdict(list) for row in (baseline, challenger)}
    for row in answer_rows(run):
        if row["phase"] == "holdout" and row["prompt"] in replies and row["score"] is not None:
            replies[row["prompt"]][row["question_id"]].append(row)
    found = []
    for question, before in replies[baseline.name].items():
        after = replies[challenger.name].get(question)
        if after and (gain := _mean(after) - _mean(before)):
            found.append(ChangedQuestion(_attempts(before, ahead=gain < 0), _attempts(after, ahead=gain > 0)))
    return sorted(found, key=lambda change: -abs(change.after.score - change.before.score))


def _mean(rows: list[AnswerRow]) -> float:
    return fmean(row["score"] for row in rows)


def _attempts(rows: list[AnswerRow], *, ahead: bool) -> Attempts:
    return Attempts(_mean(rows), len(rows), (max if ahead else min)(rows, key=lambda row: row["score"]))
