"""Choosing which rows of a sheet become demos."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

from stepdial.answers import extract, same_answer
from stepdial.demos import Demo
from stepdial.tasks.task import Question

if TYPE_CHECKING:
    from stepdial.answers import Kind

_MOST_EXAMINED = 500
_LONGEST_RATIONALE = 4000
_STATES_AN_ANSWER = re.compile(r"\banswer(?: is\b|\s*:)", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?")


def demos_from_rationales(shuffled: Sequence[Question], kind: Kind, wanted: int) -> tuple[Demo, ...]:
    """Up to `wanted` demos whose rationales agree with their gold answers, those of three to five steps first."""
    explained = (row for row in shuffled if row.rationale and len(row.rationale) <= _LONGEST_RATIONALE)
    demos = {}
    for row in islice(explained, _MOST_EXAMINED):
        demo = Demo.from_text(row.text, row.rationale or "", row.answer)
        if len(demo.reasoning.split()) >= 3 and _agrees(row, demo, kind):
            demos[row] = demo
    best_first = sorted(demos, key=lambda row: max(3 - len(demos[row].steps), len(demos[row].steps) - 5, 0))
    return tuple(demos[row] for row in balanced(best_first, wanted))


def balanced(rows: Sequence[Question], wanted: int) -> tuple[Question, ...]:
    """The first rows of each answer in turn, so that a prompt does not teach one label."""
    by_answer: dict[str, list[Question]] = defaultdict(list)
    for row in rows:
        by_answer[row.answer.casefold()].append(row)
    return tuple(islice(_in_turn(by_answer.values()), wanted))


def _in_turn(groups: Iterable[list[Question]]) -> Iterable[Question]:
    for number, turn in enumerate(zip_longest(*groups)):
        # Every other round runs backwards: strict alternation is a pattern that a small model would continue.
        yield from (row for row in (reversed(turn) if number % 2 else turn) if row is not None)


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
