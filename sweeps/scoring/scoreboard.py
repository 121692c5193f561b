"""The graded replies of one phase of a sweep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from stepdial.tasks import Question
from sweeps.candidates.prompts import Prompt

Phase = Literal["search", "holdout"]
Outcome = Literal["right", "wrong", "unreadable", "truncated", "failed", "agrees", "disagrees", "unscored"]
Cell = tuple[Prompt, int]


@dataclass(frozen=True, slots=True)
class Graded:
    """`steering` is the score that the search acts on.

    It differs from `score` only when a run is graded again with another reader: the search must then take its old path,
    or it would buy new replies.
    """

    outcome: Outcome
    score: float | None = None
    steering: float | None = None
    answer: str | None = None
    reply: str = ""
    failure: str | None = None
    steps_written: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    reply_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    list_cost: float = 0.0
    prompt_characters: int = 0

    @property
    def usable_answer(self) -> str | None:
        return None if self.outcome == "truncated" else self.answer


class Scoreboard:
    """Every graded reply of one phase, by prompt, question and repeat."""

    def __init__(self, phase: Phase, questions: Sequence[Question]) -> None:
        self.phase, self.questions = phase, questions
        self.picked: set[Cell] = set()
        self._rows: dict[Prompt, dict[int, dict[int, Graded]]] = defaultdict(lambda: defaultdict(dict))

    def add(self, prompt: Prompt, question: int, repeat: int, graded: Graded) -> None:
        self._rows[prompt][question][repeat] = graded

    def rows(self, prompt: Prompt) -> Iterator[tuple[int, int, Graded]]:
        for question, repeats in sorted(self._rows.get(prompt, {}).items()):
            for repeat, graded in sorted(repeats.items()):
                yield question, repeat, graded

    def answered(self, prompt: Prompt, among: Container[int] | None = None) -> list[tuple[int, Graded]]:
        rows = ((question, graded) for question, _, graded in self.rows(prompt) if graded.outcome != "failed")
        return [row for row in rows if among is None or row[0] in among]

    def replies(self, prompt: Prompt, among: Container[int] | None = None) -> list[Graded]:
        return [graded for _, graded in self.answered(prompt, among)]

    def by_question(self, prompt: Prompt) -> dict[int, list[Graded]]:
        found: dict[int, list[Graded]] = {}
        for question, graded in self.answered(prompt):
            found.setdefault(question, []).append(graded)
        return found

    def scores(self, prompt: Prompt, *, steering: bool = False) -> dict[int, float]:
        """One score a question, the mean of its repeats. Questions with no reply are left out."""
        found: dict[int, list[float]] = defaultdict(list)
        for question, _, graded in self.rows(prompt):
            if (score := graded.steering if steering else graded.score) is not None:
                found[question].append(score)
        return {question: fmean(scores) for question, scores in found.items()}

    def fair_scores(self, prompt: Prompt) -> dict[int, float]:
        """The scores that are a random sample. A race also picks questions because prompts disagree on them."""
        return {q: score for q, score in self.scores(prompt).items() if (prompt, q) not in self.picked}

    def paired(self, one: Prompt, other: Prompt) -> tuple[list[float], list[float]]:
        first, second = self.scores(one), self.scores(other)
        shared = sorted(first.keys() & second.keys())
        return [first[question] for question in shared], [second[question] for question in shared]
