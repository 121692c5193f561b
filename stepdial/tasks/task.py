"""A labelled question, and a task made of them."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from stepdial.answers import Kind, canonical, same_answer
from stepdial.demos import Demo

_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,?!](?: |$))")


def question_id(text: str) -> str:
    """An id that is the same for texts that differ only in case, spacing, curly quotes or how accents are encoded."""
    words = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    words = words.replace("’", "'").replace("“", '"').replace("”", '"')
    return hashlib.sha256(_SPACE_BEFORE_PUNCTUATION.sub("", words).encode(errors="replace")).hexdigest()[:16]


def with_choices(stem: str, choices: Mapping[str, str]) -> str:
    return f"{stem}\nAnswer Choices: " + " ".join(f"({letter}) {option}" for letter, option in choices.items())


def variables_as_text(values: Mapping[str, str]) -> str:
    """The text of a question that is made of a prompt's variables."""
    if len(values) == 1 or not any(values.values()):
        return "".join(values.values())
    return "\n".join(f"{name}: {value}" for name, value in values.items())


@dataclass(frozen=True)
class Question:
    """One question. `text` is all that a model sees, options included. `answer` is the canonical gold, or empty.

    `aliases` are other answers that count as right. Demos and reports show `answer` alone.
    `fields` are the cells of a sheet's row, as text, by the name of their column.
    `group` is shared by rows that are not independent of each other, and is empty for a row that stands alone.
    `field_golds` are the right values of a reply's fields, by name, from a gold object or from columns.
    """

    text: str
    answer: str
    rationale: str | None = None
    choices: Mapping[str, str] | None = field(default=None, hash=False)
    id: str = ""
    aliases: tuple[str, ...] = ()
    fields: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    group: str = field(default="", compare=False, repr=False)
    field_golds: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not self.id:
            object.__setattr__(self, "id", question_id(self.text))

    def accepts(self, answer: str | None, kind: Kind) -> bool:
        """Whether an answer that was read from a reply is right."""
        return any(same_answer(answer, gold, kind) for gold in (self.answer, *self.aliases))


@dataclass(frozen=True)
class Task:
    """Distinct questions with one kind of answer. `notes` are warnings worth showing before a sweep."""

    name: str
    kind: Kind
    questions: tuple[Question, ...] = field(repr=False)
    train: tuple[Question, ...] = field(default=(), repr=False)
    demos: tuple[Demo, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    built_in: bool = False

    def without_labels(self) -> Task:
        questions, train = (
            tuple(replace(question, answer="", rationale=None, aliases=(), field_golds={}) for question in part)
            for part in (self.questions, self.train)
        )
        return replace(self, questions=questions, train=train)

    def answered_like(self, demos: Sequence[Demo]) -> Task:
        """The task with the kind of answer that the demos have, for a sheet with no labels to tell it."""
        kinds: tuple[Kind, ...] = ("yes_no", "number") if self.kind == "text" and demos else ()
        fitting = (kind for kind in kinds if all(canonical(demo.answer, kind) for demo in demos))
        return replace(self, kind=next(fitting, self.kind))
