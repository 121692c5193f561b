"""The graded replies of one phase of a sweep."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from stepdial.tasks import Question
from sweeps.goals.scorecard import Scorecard
from sweeps.space.prompts import Prompt
from sweeps.statistics import Estimate, accuracy

Phase = Literal["search", "holdout"]
# What a reply is scored against: its question's label, the baseline's reply, or nothing, by a scorer that needs none.
Gold = Literal["label", "reference", "none"]
Outcome = Literal[
    "right", "wrong", "agrees", "disagrees", "better", "tie", "worse", "unreadable", "truncated", "failed", "unscored"
]
Cell = tuple[Prompt, int]
# A question and a repeat.
Sample = tuple[int, int]
# Two prompts whose rates of lost calls are within this many standard errors have met one outage.
ERRORS_OF_CHANCE = 2


@dataclass(frozen=True, slots=True)
class Graded:
    """One reply with its grade and its size, or the failure that took its place.

    The search acts on `steering`. That differs from `score` for a logged baseline, and when a run is graded again with
    another reader, as the search must then take its old path. A failure `may_pass` if asking again may get a reply.
    """

    outcome: Outcome
    score: float | None = None
    steering: float | None = None
    answer: str | None = None
    reply: str = ""
    failure: str | None = None
    may_pass: bool = False
    fields: Mapping[str, str] = field(default_factory=dict)
    field_scores: Mapping[str, float] = field(default_factory=dict)
    steps_written: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    reply_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    list_cost: float = 0.0
    prompt_characters: int = 0
    # How long its calls took when they were bought, if that is known.
    seconds: float | None = None

    @property
    def usable_answer(self) -> str | None:
        return None if self.outcome == "truncated" else self.answer


class Scoreboard:
    """Every graded reply of one phase, by prompt, question and repeat.

    `references` are the baseline's replies that others are to agree with, where those are not its scored ones.
    `second_replies` show how steady a prompt is, and `scopes` say which stored replies a question may replay.
    With `has_floor`, scores are held against a fixed bar and not against the baseline's. On a board that `is_paired`,
    the prompts that are asked together are bought together.
    """

    def __init__(
        self,
        phase: Phase,
        questions: Sequence[Question],
        *,
        has_floor: bool = False,
        is_paired: bool = False,
        gold: Gold = "label",
    ) -> None:
        self.phase, self.questions, self._has_floor = phase, questions, has_floor
        self.is_paired, self.gold = is_paired, gold
        self.clusters = [each.group for each in questions] if any(each.group for each in questions) else []
        self.baseline: Prompt | None = None
        self.picked: set[Cell] = set()
        self.scopes: dict[int, str] = {}
        self.references: dict[int, Graded] = {}
        self.second_replies: dict[Prompt, dict[int, Graded]] = {}
        self._rows: dict[Prompt, dict[int, dict[int, Graded]]] = defaultdict(lambda: defaultdict(dict))

    @property
    def prompts(self) -> list[Prompt]:
        return list(self._rows)

    def blank(self, questions: Sequence[Question] = ()) -> Scoreboard:
        """An empty board that finds the same stored replies, for these questions or the same with other golds."""
        board = Scoreboard(self.phase, questions or self.questions)
        board.scopes = self.scopes
        return board

    def forget(self, question: int) -> None:
        self.references.pop(question, None)
        for by_question in self._rows.values():
            by_question.pop(question, None)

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
        """One score a question, the mean of its repeats. A missing reply scores 0, unless it is left out."""
        found: dict[int, list[float]] = defaultdict(list)
        wrong = self.counted_as_wrong(prompt)
        for question, repeat, graded in self.rows(prompt):
            score = graded.steering if steering else graded.score
            # A verdict that is missing must not lower the bar that the baseline's own score sets.
            if graded.failure == "not_judged" and prompt is self.baseline and self.gold == "reference":
                continue
            if score is not None or (question, repeat) in wrong:
                found[question].append(score or 0.0)
        return {question: fmean(scores) for question, scores in found.items()}

    def fair_scores(self, prompt: Prompt) -> dict[int, float]:
        """The scores that are a random sample. A race also picks questions because prompts disagree on them."""
        return {q: score for q, score in self.scores(prompt).items() if (prompt, q) not in self.picked}

    def accuracy(self, scores: Mapping[int, float], alpha: float = 0.05) -> Estimate:
        return accuracy(list(scores.values()), alpha=alpha, clusters=[self.questions[q].group for q in scores])

    def gain(self, one: Prompt, other: Prompt, alpha: float = 0.05) -> Estimate:
        ours, theirs = (Scorecard("", self.scores(side), clusters=self.clusters) for side in (one, other))
        return ours.gain_over(theirs, alpha)

    def counted_as_wrong(self, prompt: Prompt) -> set[Sample]:
        """The prompt's failed calls that score 0. Missing replies never help, and an outage changes nothing."""
        failed = self._failed(prompt)
        # A question has no reference until the baseline has answered it.
        scored = (sample for sample in failed if self.questions[sample[0]].answer or self.gold != "reference")
        wrong = {sample for sample in scored if not self._hit_all(sample, failed[sample])}
        lost = sorted(sample for sample in wrong if failed[sample].may_pass)
        if not lost or self.baseline is None:
            return wrong
        if prompt is not self.baseline:
            return wrong - self._lost_to_an_outage(prompt, self.baseline, lost)
        # No gain is claimed from replies that the baseline may yet give, but a floor is a claim of its own.
        if not self._has_floor:
            return wrong - set(lost)
        excused = (self._lost_to_an_outage(prompt, other, lost) for other in self._rows if other is not prompt)
        return wrong - min(excused, key=len, default=set())

    def _failed(self, prompt: Prompt) -> dict[Sample, Graded]:
        return {(q, repeat): graded for q, repeat, graded in self.rows(prompt) if graded.outcome == "failed"}

    def _graded(self, prompt: Prompt, sample: Sample) -> Graded | None:
        return self._rows[prompt].get(sample[0], {}).get(sample[1]) if prompt in self._rows else None

    def _hit_all(self, sample: Sample, failed: Graded) -> bool:
        """Whether no prompt got a reply there. Against a floor, that excuses only an outage that several met."""
        replies = [graded for prompt in self._rows if (graded := self._graded(prompt, sample))]
        is_excused = not self._has_floor or (failed.may_pass and len(replies) > 1)
        return is_excused and all(graded.outcome == "failed" for graded in replies)

    def _lost_to_an_outage(self, prompt: Prompt, other: Prompt, lost: Sequence[Sample]) -> set[Sample]:
        """The `lost` calls that an outage explains: all, unless the prompt lost more than the other beyond chance."""
        theirs = {sample for sample, graded in self._failed(other).items() if graded.may_pass}
        if not theirs:
            return set()
        own, mirrored = [sample for sample in lost if sample not in theirs], theirs - self._failed(prompt).keys()
        asked, their_asked = (len(list(self.rows(side))) for side in (prompt, other))
        rate = (len(own) + len(mirrored)) / (asked + their_asked)
        error = math.sqrt(rate * (1 - rate) * (1 / asked + 1 / their_asked))
        usual = len(mirrored) / their_asked
        is_alike = len(own) / asked - usual <= ERRORS_OF_CHANCE * error
        return theirs | set(own if is_alike else own[: round(usual * asked)])
