"""Putting related rows into groups: those that share a context, and near copies of one question."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from stepdial.tasks.contexts import sharing_a_context
from stepdial.tasks.near_copies import near_copies
from stepdial.tasks.task import Question

# With fewer, they are all that the sheet is about, and no sample of anything wider.
FEWEST_CONTEXTS = 6
FEWEST_TEMPLATES = 8


@dataclass(frozen=True)
class Relations:
    """`groups` has the group of each related row by the row's id, and `reason` completes "These rows ...".

    `are_few` says that the rows come from so few contexts or templates that those were not made groups.
    """

    groups: dict[str, str]
    reason: str
    are_few: bool

    def marked(self, questions: Iterable[Question]) -> list[Question]:
        return [replace(row, group=self.groups[row.id]) if row.id in self.groups else row for row in questions]


def relations(questions: Iterable[Question]) -> Relations:
    """How the questions are related, whatever their order. Of two with one id, the later stands for both."""
    rows = sorted({row.id: row for row in questions}.values(), key=lambda row: row.id)
    copies, templates = near_copies(rows)
    is_templated = _count_as_under(FEWEST_TEMPLATES, [*copies, *templates], len(rows))
    copies, fewest = ([], FEWEST_TEMPLATES) if is_templated else (copies, FEWEST_CONTEXTS)
    given: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        if row.group:
            given[row.group].append(at)

    contexts = _joined(sharing_a_context(rows, len(rows) // 2))
    if are_few := _are_few(contexts, len(rows), fewest):
        contexts = _joined(sharing_a_context(rows, len(rows) // fewest))
    groups = _joined([*given.values(), *contexts, *copies])

    reasons = ["share a context"] if contexts else []
    if sum(map(len, groups)) > sum(map(len, contexts)):
        reasons.append("were given one group" if given else "are near copies")
    names = {rows[at].id: rows[first].id for group in groups for first in [min(group)] for at in group}
    return Relations(names, " or ".join(reasons), are_few or (is_templated and not contexts))


def by_group(questions: Iterable[Question]) -> list[list[Question]]:
    """The groups in the order in which they first appear. A row that stands alone is a group of one."""
    groups: dict[str, list[Question]] = defaultdict(list)
    for question in questions:
        groups[question.group or question.id].append(question)
    return list(groups.values())


def _are_few(contexts: Sequence[Sequence[int]], rows: int, fewest: int) -> bool:
    """Whether the largest contexts are what the sheet is about: they outweigh the others, or many rows have none."""
    if max(map(len, contexts), default=0) <= rows // fewest:
        return False
    return 4 * sum(map(len, contexts)) < 3 * rows or _count_as_under(fewest, contexts, rows)


def _count_as_under(fewest: int, groups: Sequence[Sequence[int]], rows: int) -> bool:
    """By Kish's effective number, which a few stray rows beside the large groups hardly raise."""
    alone = rows - sum(map(len, groups))
    return rows**2 < (fewest - 0.5) * (alone + sum(len(group) ** 2 for group in groups))


def _joined(links: Iterable[Sequence[int]]) -> list[list[int]]:
    """Groups from sets of rows that may overlap, the surest first.

    A set joins the groups that it touches only if it makes up half of the result, so no chain can swallow a sheet.
    Otherwise those of its rows that have no group yet become one.
    """
    group_of: dict[int, list[int]] = {}
    for link in links:
        touched = {id(group): group for at in link if (group := group_of.get(at))}.values()
        joined = [at for at in link if at not in group_of]
        if len(joined) + sum(map(len, touched)) <= 2 * len(link):
            joined += [at for group in touched for at in group]
        if len(joined) > 1:
            group_of |= dict.fromkeys(joined, joined)
    return list({id(group): group for group in group_of.values()}.values())
