"""Three disjoint sets of questions: demos, search and held-out."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.tasks.demo_picking import demos_from_rationales, rows_to_draft
from stepdial.tasks.task import Question, Task
from stepdial.tasks.wording import counted

MIN_ROWS = 20
MIN_SCORED = 15
MOST_DEMOS = 8
MOST_TO_DRAFT = 24


@dataclass(frozen=True)
class Splits:
    """The demos, and the order in which the other questions are handed out.

    When `demos` is empty, `to_draft` holds rows set aside for a model to draft `wanted_demos` rationales from.
    """

    name: str
    demos: tuple[Demo, ...] = field(repr=False)
    to_draft: tuple[Question, ...] = field(repr=False)
    wanted_demos: int
    shared_pool: bool
    search_order: tuple[Question, ...] = field(repr=False)
    holdout_order: tuple[Question, ...] = field(repr=False)

    @property
    def max_search(self) -> int:
        return len(self.search_order)

    @property
    def max_holdout(self) -> int:
        return len(self.holdout_order)

    @property
    def capacity(self) -> int:
        """The most search and held-out questions that can be taken together."""
        return self.max_search if self.shared_pool else self.max_search + self.max_holdout

    def take(self, search: int, holdout: int) -> tuple[tuple[Question, ...], tuple[Question, ...]]:
        """The search and held-out questions. A larger set begins with the smaller one, so its replies are reused."""
        if search < 0 or holdout < 0:
            raise BadInput("--search and --holdout count questions, so they cannot be negative.")
        if self.shared_pool and search + holdout > self.capacity:
            raise BadInput(
                f"{self.name} has {counted(self.capacity, 'question')} besides those kept for demos, and "
                f"{search:,} search and {holdout:,} held-out questions need {search + holdout:,}. "
                "Lower --search or --holdout."
            )
        for flag, asked, most in (("--search", search, self.max_search), ("--holdout", holdout, self.max_holdout)):
            if asked > most:
                raise BadInput(
                    f"{self.name} has {counted(most, 'question')} for {flag}, and {asked:,} are needed. "
                    f"Pass {flag} {most} or less."
                )
        return self.search_order[:search], self.holdout_order[:holdout]


def split(task: Task, *, seed: int = 0, demos: Sequence[Demo] | None = None) -> Splits:
    """Set the demos aside and shuffle the rest. Without `demos`, they are the task's own or come from its rows."""
    test = _shuffled(task.questions, seed)
    in_test = {question.id for question in test}
    train = [question for question in _shuffled(task.train, seed) if question.id not in in_test]

    chosen, to_draft = tuple(demos or task.demos), tuple[Question, ...]()
    wanted = len(chosen)
    if not chosen:
        rows = train or test
        if len(rows) < MIN_ROWS:
            raise BadInput(
                f"{task.name} has {counted(len(rows), 'distinct question')}, and separate demo, search and held-out "
                f"sets need at least {MIN_ROWS}. Add {MIN_ROWS - len(rows)} or more; a few hundred give a useful test."
            )
        wanted = min(MOST_DEMOS, len(rows) // 10)
        chosen = demos_from_rationales(rows, task.kind, wanted)
        if len(chosen) < min(wanted, 3):
            chosen, to_draft = (), rows_to_draft(rows, min(MOST_TO_DRAFT, len(rows) // 4))

    set_aside = {_bare(demo.question) for demo in chosen} | {_bare(question.text) for question in to_draft}
    search, holdout = (tuple(row for row in rows if _bare(row.text) not in set_aside) for rows in (train, test))
    if len(search) + len(holdout) < MIN_SCORED:
        raise BadInput(
            f"{task.name} has {counted(len(search) + len(holdout), 'distinct question')} besides the demos, and "
            f"separate search and held-out sets need at least {MIN_SCORED}. Add more rows."
        )
    shared_pool = not search
    if shared_pool:
        search, holdout = holdout, holdout[::-1]
    return Splits(task.name, chosen, to_draft, len(chosen) or wanted, shared_pool, search, holdout)


def _bare(text: str) -> bytes:
    """Looser than a question's id: other projects' demo files punctuate the same question in their own way."""
    letters = unicodedata.normalize("NFC", text).casefold().encode(errors="replace")
    for curly in "’“”\xa0":
        letters = letters.replace(curly.encode(), b"")
    return letters.translate(None, b" \t\r\n.,?'\"")


def _shuffled(questions: Iterable[Question], seed: int) -> list[Question]:
    """Distinct questions, ordered by a hash, so that sorting a sheet or adding rows leaves the rest in place."""
    distinct: dict[str, Question] = {}
    for question in questions:
        distinct.setdefault(question.id, question)
    return sorted(distinct.values(), key=lambda question: hashlib.sha256(f"{seed}:{question.id}".encode()).digest())
