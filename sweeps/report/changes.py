"""The held-out questions on which the two prompts that a report compares differ."""

from dataclasses import dataclass
from statistics import fmean

from sweeps.report import facts
from sweeps.runs.files import AnswerRow, Run, scored_held_out


@dataclass(frozen=True)
class Attempts:
    """One prompt's replies to one question. `score` is their mean, and `shown` the one that shows the change."""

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
    replies, found = scored_held_out(run), []
    for question, before in replies[pair[0].name].items():
        after = replies[pair[1].name].get(question)
        if after and (gain := _mean(after) - _mean(before)):
            found.append(ChangedQuestion(_attempts(before, ahead=gain < 0), _attempts(after, ahead=gain > 0)))
    return sorted(found, key=lambda change: -abs(change.after.score - change.before.score))


def _mean(rows: list[AnswerRow]) -> float:
    return fmean(row["score"] for row in rows)


def _attempts(rows: list[AnswerRow], *, ahead: bool) -> Attempts:
    return Attempts(_mean(rows), len(rows), (max if ahead else min)(rows, key=lambda row: row["score"]))
