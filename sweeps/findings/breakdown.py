"""The held-out result by group, by class and by field of the reply, to find a loss that the mean hides."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from stepdial.answers.labels import spelling
from stepdial.tasks import Question
from stepdial.text.objects import is_free_text
from sweeps.evaluate.scoreboard import Graded, Scoreboard
from sweeps.goals.scorecard import ALL_FIELDS, OTHERS, Aspect, Part, Scorecard
from sweeps.space.prompts import Prompt
from sweeps.statistics import shows_a_loss

ALPHA = 0.05
MOST_GROUPS = 20
FEWEST_IN_A_CLASS = 5
FEWEST_CLUSTERS = 20
EMPTY = "(empty)"

Scores = Mapping[int, float]
# The prompt's scores and the baseline's, by the name of the part.
Sides = Mapping[str, tuple[Scores, Scores]]


@dataclass(frozen=True)
class Breakdown:
    """Compares the finalists on `board` with the baseline. `by` is the column that sorts the questions into groups.

    With `is_object`, the answer is all of a reply's fields.
    `labels`, by question id, take the place of the baseline's answers in a run that began with none.
    """

    board: Scoreboard
    baseline: Prompt
    by: str | None
    tolerance: float
    floor: float | None
    is_object: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)

    def parts(self, prompt: Prompt, card: Scorecard, base: Scorecard) -> list[Part]:
        """Compare a prompt with the baseline part by part. An aspect's intervals share the risk of one."""
        # A floor accepts whatever the whole loses above it.
        accepted = 0.0 if self.floor is None else max(-card.gain_over(base).value, 0.0)
        parts = []
        for aspect, sides in self._aspects(prompt, card, base):
            for name, scores in sides.items():
                if shared := sorted(scores[0].keys() & scores[1].keys()):
                    ours, theirs = (replace(card, scores=own, clusters=self._clusters(shared)) for own in scores)
                    gain = ours.gain_over(theirs, alpha := ALPHA / len(sides))
                    after, before = (fmean(own[place] for place in shared) for own in scores)
                    loses = shows_a_loss(gain, self.tolerance, accepted)
                    parts.append(Part(aspect, name, before, after, gain, alpha, loses))
        return parts

    def hidden_losses(self, parts: Iterable[Part], card: Scorecard, base: Scorecard) -> list[Part]:
        """The parts that lose, the surest loss first. A mean that itself falls short hides none."""
        losses = sorted((part for part in parts if part.loses), key=lambda part: part.gain.high)
        if self.floor is not None:
            return losses if losses and fmean(card.scores.values()) >= self.floor else []
        return losses if card.gain_over(base).value >= -self.tolerance else []

    def _clusters(self, places: Sequence[int]) -> Sequence[str]:
        """The clusters to test by. Over a few, no loss could ever be shown, so there each question counts."""
        count = len({self.board.questions[place].group or place for place in places})
        return self.board.clusters if count >= FEWEST_CLUSTERS else ()

    def _aspects(self, prompt: Prompt, card: Scorecard, base: Scorecard) -> Iterator[tuple[Aspect, Sides]]:
        questions = {place: self.board.questions[place] for place in sorted(card.scores.keys() & base.scores.keys())}

        def among(groups: Mapping[str, Sequence[int]]) -> Sides:
            return {name: ({q: card.scores[q] for q in places}, base.scores) for name, places in groups.items()}

        if self.by:
            yield "group", among(_grouped({place: each.fields[self.by] for place, each in questions.items()}))
        answers = {place: _label(each, self.labels.get(each.id, each.answer)) for place, each in questions.items()}
        if len(classes := _grouped(answers, FEWEST_IN_A_CLASS)) > 1:
            yield "class", among(classes)
            if card.is_agreement:
                yield "share", {name: self._share(prompt, name) for name in classes if name != OTHERS}
        if card.is_agreement and (again := self.board.second_replies.get(prompt)):
            own = self.board.second_replies.get(self.baseline, self.board.references)
            yield "steadiness", {"": (self._steadiness(prompt, again), self._steadiness(self.baseline, own))}
        yield "field", self._fields(prompt, lambda _, reply: reply.field_scores)
        yield "unlabelled_field", self._unlabelled_fields(prompt)

    def _share(self, prompt: Prompt, label: str) -> tuple[Scores, Scores]:
        def gives_it(place: int, reply: Graded) -> dict[str, float]:
            return {label: _spelled(_label(self.board.questions[place], reply.usable_answer)) == _spelled(label)}

        return self._scored(prompt, gives_it)[label], self._scored(self.baseline, gives_it)[label]

    def _steadiness(self, prompt: Prompt, again: Mapping[int, Graded]) -> Scores:
        """How often a prompt agrees with itself. One that keeps to the baseline's commonest answer always does."""

        def repeats_it(place: int, reply: Graded) -> dict[str, float]:
            return {"": reply.usable_answer == again[place].usable_answer} if place in again else {}

        return self._scored(prompt, repeats_it)[""]

    def _unlabelled_fields(self, prompt: Prompt) -> Sides:
        """Score fields with no gold by agreement with the baseline where the answer, which they follow, is the same."""
        own = self.board.by_question(self.baseline)
        references = {place: self.board.references.get(place, replies[0]) for place, replies in own.items()}
        names = self._data_fields(prompt, references)

        def agrees(place: int, reply: Graded) -> dict[str, float]:
            if not (theirs := references.get(place)) or not theirs.fields:
                return {}
            if reply.answer != theirs.answer and not self.is_object:
                return {}
            unlabelled = (name for name in names if name not in reply.field_scores)
            return {name: reply.fields.get(name) == theirs.fields.get(name) for name in unlabelled}

        def is_written(place: int, reply: Graded) -> dict[str, float]:
            theirs = references[place].fields if place in references else {}
            prose = (name for name in theirs if name not in (*names, *reply.field_scores) and _is_filled(theirs[name]))
            return {f"{name} (not empty)": _is_filled(reply.fields.get(name)) for name in prose if reply.fields}

        # Free text cannot be compared, but a prompt that leaves it out is another prompt.
        ours, theirs = self._scored(prompt, is_written), self._scored(self.baseline, is_written)
        emptied = {name: (scores, theirs[name]) for name, scores in ours.items() if not all(scores.values())}
        return {**emptied, **self._fields(prompt, agrees)}

    def _data_fields(self, prompt: Prompt, references: Mapping[int, Graded]) -> list[str]:
        """The fields that are not prose. A long value is data if it is from the question, or most replies share it."""
        ours = dict(self.board.answered(prompt))

        def is_data(name: str) -> bool:
            values = {place: reply.fields[name] for place, reply in references.items() if name in reply.fields}
            if is_free_text(name, ()):
                return False
            if not is_free_text(name, values.values()):
                return True
            asked = (_words(value) <= _words(self.board.questions[place].text) for place, value in values.items())
            agreed = (place in ours and ours[place].fields.get(name) == value for place, value in values.items())
            return max(fmean(asked), fmean(agreed)) >= 0.5

        return list(filter(is_data, dict.fromkeys(name for reply in references.values() for name in reply.fields)))

    def _fields(self, prompt: Prompt, grade: Callable[[int, Graded], Mapping[str, float]]) -> Sides:
        """Score each field, and all of them together, where small losses add up."""

        def with_all(place: int, reply: Graded) -> Mapping[str, float]:
            scores = grade(place, reply)
            return {**scores, ALL_FIELDS: min(scores.values())} if len(scores) > 1 else scores

        ours, theirs = self._scored(prompt, with_all), self._scored(self.baseline, with_all)
        return {name: (ours[name], theirs[name]) for name in sorted(theirs, key=lambda name: name == ALL_FIELDS)}

    def _scored(self, prompt: Prompt, grade: Callable[[int, Graded], Mapping[str, float]]) -> dict[str, Scores]:
        """For each name that `grade` scores, its mean over each question's repeats."""
        found: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for place, reply in self.board.answered(prompt):
            for name, score in grade(place, reply).items():
                found[name][place].append(score)
        means = {name: {place: fmean(scores) for place, scores in own.items()} for name, own in found.items()}
        return defaultdict(dict, means)


def _grouped(values: Mapping[int, str], fewest: int = 1) -> dict[str, list[int]]:
    """The questions with each value, the largest group first. The rarest values are pooled."""
    spelling: dict[str, str] = {}
    groups: dict[str, list[int]] = {}
    for place, cell in values.items():
        groups.setdefault(spelling.setdefault(_spelled(cell), " ".join(cell.split()) or EMPTY), []).append(place)
    ranked = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    kept = [group for group in ranked if len(group[1]) >= fewest]
    if len(kept) == len(ranked) <= MOST_GROUPS:
        return dict(ranked)
    kept = kept[: MOST_GROUPS - 1]
    return dict(kept) | {OTHERS: [place for _, places in ranked[len(kept) :] for place in places]}


def _spelled(value: str) -> str:
    return " ".join(value.casefold().split())


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _label(question: Question, answer: str | None) -> str:
    """The class of an answer: an option's text, not its letter."""
    return (question.choices or {}).get(answer or "", answer or "")


def _is_filled(value: str | None) -> bool:
    return value not in (None, spelling(""), spelling(None))
