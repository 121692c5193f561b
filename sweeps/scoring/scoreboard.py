"""The graded replies of one phase of a sweep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from stepdial.digest import digest
from stepdial.tasks import Question
from sweeps.candidates.prompts import Prompt
from sweeps.statistics import Estimate, accuracy, paired_gain

Phase = Literal["search", "holdout"]
Outcome = Literal["right", "wrong", "unreadable", "truncated", "failed", "agrees", "disagrees", "unscored"]
Cell = tuple[Prompt, int]
# A question and a repeat.
Sample = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Graded:
    """`steering` is the score that the search acts on.

    It differs from `score` only when a run is graded again with another reader: the search must then take its old path,
    or it would buy new replies. A failure `may_pass` if the server gave no answer at all, and asking again may get one.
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

    @property
    def usable_answer(self) -> str | None:
        return None if self.outcome == "truncated" else self.answer


class Scoreboard:
    """Every graded reply of one phase, by prompt, question and repeat.

    `references` are the baseline's replies that others are to agree with, where those are not its scored ones.
    With `has_floor`, scores are held against a fixed bar and not against the baseline's.
    """

    def __init__(self, phase: Phase, questions: Sequence[Question], *, has_floor: bool = False) -> None:
        self.phase, self.questions, self._has_floor = phase, questions, has_floor
        self.clusters = [each.group for each in questions] if any(each.group for each in questions) else []
        self.baseline: Prompt | None = None
        self.picked: set[Cell] = set()
        self.scopes: dict[int, str] = {}
        self.references: dict[int, Graded] = {}
        self._rows: dict[Prompt, dict[int, dict[int, Graded]]] = defaultdict(lambda: defaultdict(dict))

    def blank(self, questions: Sequence[Question] = ()) -> Scoreboard:
        """An empty board that finds the same stored replies, for these questions or the same with other golds."""
        board = Scoreboard(self.phase, questions or self.questions)
        board.scopes = self.scopes
        return board

    def buy_together(self, prompts: Iterable[Prompt], questions: Iterable[int], run_id: str) -> None:
        """Replay a reply to these questions only if this run bought it to compare these same prompts.

        A served model can change at any time, and need not say so.
        """
        self.scopes |= dict.fromkeys(questions, digest([run_id, sorted({prompt.fingerprint for prompt in prompts})]))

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
            if score is not None or (question, repeat) in wrong:
                found[question].append(score or 0.0)
        return {question: fmean(scores) for question, scores in found.items()}

    def fair_scores(self, prompt: Prompt) -> dict[int, float]:
        """The scores that are a random sample. A race also picks questions because prompts disagree on them."""
        return {q: score for q, score in self.scores(prompt).items() if (prompt, q) not in self.picked}

    def accuracy(self, scores: Mapping[int, float], alpha: float = 0.05) -> Estimate:
        return accuracy(list(scores.values()), alpha=alpha, clusters=[self.questions[q].group for q in scores])

    def gain(self, one: Prompt, other: Prompt, alpha: float = 0.05) -> Estimate:
        ours, theirs = self.scores(one), self.scores(other)
        shared = sorted(ours.keys() & theirs.keys())
        clusters = [self.questions[question].group for question in shared]
        return paired_gain([ours[q] for q in shared], [theirs[q] for q in shared], alpha=alpha, clusters=clusters)

    def counted_as_wrong(self, prompt: Prompt) -> set[Sample]:
        """The prompt's failed calls that score 0. Missing replies never help, and an outage changes nothing."""
        failed = self._failed(prompt)
        wrong = {sample for sample, graded in failed.items() if not self._hit_all(sample, graded)}
        if self._has_floor or self.baseline is None:
            return wrong
        lost = sorted(sample for sample in wrong if failed[sample].may_pass)
        # No gain is claimed from replies that the baseline may yet give.
        return wrong - set(lost if prompt is self.baseline else self._offset(prompt, self.baseline, lost))

    def _failed(self, prompt: Prompt) -> dict[Sample, Graded]:
        return {(q, repeat): graded for q, repeat, graded in self.rows(prompt) if graded.outcome == "failed"}

    def _graded(self, prompt: Prompt, sample: Sample) -> Graded | None:
        return self._rows[prompt].get(sample[0], {}).get(sample[1]) if prompt in self._rows else None

    def _hit_all(self, sample: Sample, failed: Graded) -> bool:
        """Whether no prompt got a score there. Against a floor, that excuses only an outage that several met."""
        replies = [graded for prompt in self._rows if (graded := self._graded(prompt, sample))]
        is_excused = not self._has_floor or (failed.may_pass and len(replies) > 1)
        return is_excused and all(graded.score is None for graded in replies)

    def _offset(self, prompt: Prompt, baseline: Prompt, lost: Sequence[Sample]) -> Iterator[Sample]:
        """Those of the `lost` calls that the baseline's own make up for, both in number and in points."""
        mirrored = (self._graded(prompt, sample) for sample, its in self._failed(baseline).items() if its.may_pass)
        scores = [graded.score for graded in mirrored if graded and graded.score is not None]
        calls, points = len(scores), sum(scores)
        for sample in lost:
            theirs = self._graded(baseline, sample)
            if theirs and theirs.may_pass:
                yield sample
            elif theirs and calls and (left := points - (theirs.score or 0.0)) >= 0:
                calls, points = calls - 1, left
                yield sample
