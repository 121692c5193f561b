"""Choosing which rows of a sheet become demos."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

from stepdial.answers import extract, same_answer
from stepdial.demos import Demo
from stepdial.tasks.task import Question
from stepdial.text.numbers import DIGITS

if TYPE_CHECKING:
    from stepdial.answers import Kind

_MOST_EXAMINED = 500
_LONGEST_RATIONALE = 4000
_LONG_QUESTION = 1500
_STATES_AN_ANSWER = re.compile(r"\banswer(?: is\b|\s*:)", re.IGNORECASE)
_NUMBER = re.compile(rf"(?<![\w.])-?(?:{DIGITS})")


def demos_from_rationales(shuffled: Sequence[Question], kind: Kind, wanted: int) -> tuple[Demo, ...]:
    """Up to `wanted` demos whose rationales agree with their gold answers."""
    explained = (row for row in shuffled if row.rationale and len(row.rationale) <= _LONGEST_RATIONALE)
    demos = {}
    for row in islice(explained, _MOST_EXAMINED):
        demo = Demo.from_text(row.text, row.rationale or "", row.answer)
        if len(demo.reasoning.split()) >= 3 and _agrees(row, demo, kind):
            demos[row] = demo
    best_first = sorted(demos, key=lambda row: _awkwardness(demos[row]))
    return tuple(demos[row] for row in _in_turn(_by_answer(best_first), wanted))


def rows_to_draft(shuffled: Sequence[Question], wanted: int) -> tuple[Question, ...]:
    """At most a third of the rows with any one answer, so that a rare label is still there to be scored."""
    thirds = (group[: math.ceil(len(group) / 3)] for group in _by_answer(shuffled))
    return _in_turn(thirds, wanted)


def _awkwardness(demo: Demo) -> tuple[bool, int]:
    """Every call pays for a long demo, and one of under three steps leaves little to compress."""
    return len(demo.question) > _LONG_QUESTION, max(3 - len(demo.steps), len(demo.steps) - 5, 0)


def _by_answer(rows: Iterable[Question]) -> Iterable[list[Question]]:
    groups: dict[str, list[Question]] = defaultdict(list)
    for row in rows:
        groups[row.answer.casefold()].append(row)
    return groups.values()


def _in_turn(groups: Iterable[list[Question]], wanted: int) -> tuple[Question, ...]:
    """One row of each answer in turn, so that a prompt does not teach one label."""
    turns = zip_longest(*islice(groups, wanted))
    # Every other turn runs backwards: strict alternation is a pattern that a small model would continue.
    rows = (row for number, turn in enumerate(turns) for row in (turn[::-1] if number % 2 else turn) if row)
    return tuple(islice(rows, wanted))


def _agrees(row: Question, demo: Demo, kind: Kind) -> bool:
    rationale = row.rationale or ""
    if kind == "number" or _STATES_AN_ANSWER.search(rationale):
        reached = extract(rationale, kind, row.choices)
        if reached is not None and same_answer(reached, row.answer, kind):
            return True
        if _STATES_AN_ANSWER.search(rationale):
            return False
        last_numbers = (number.replace(",", "") for number in _NUMBER.findall(demo.steps[-1].text))
        return any(same_answer(number, row.answer, kind) for number in last_numbers)
    return True
