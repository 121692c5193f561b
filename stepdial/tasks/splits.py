"""Three disjoint sets of questions: demos, search and held-out."""

import hashlib
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest

from stepdial.answers import Kind, extract, same_answer
from stepdial.demos import Demo
from stepdial.errors import BadInput, setting
from stepdial.tasks.related import Relations, by_group, relations
from stepdial.tasks.task import Question, Task
from stepdial.tasks.wording import counted
from stepdial.text.numbers import DIGITS

MIN_ROWS = 20
MIN_SCORED = 15
MOST_DEMOS = 8
MOST_TO_DRAFT = 24
_FEWEST_GROUPS = 3
# While the average row's group is smaller, the two sets can share a pool and lose little by taking whole groups.
_LARGE_GROUP = 2

_MOST_EXAMINED = 500
_LONGEST_RATIONALE = 4000
_LONG_QUESTION = 1500
_STATES_AN_ANSWER = re.compile(r"\banswer(?: is\b|\s*:)", re.IGNORECASE)
_NUMBER = re.compile(rf"(?<![\w.])-?(?:{DIGITS})")


@dataclass(frozen=True)
class Splits:
    """The demos, and the order in which the other questions are handed out.

    When `demos` is empty, `to_draft` holds rows set aside for a model to draft `wanted_demos` rationales from.
    With `by_groups`, so many rows are related that each side has groups of its own. `notes` tell the user of them.
    """

    name: str
    demos: tuple[Demo, ...] = field(repr=False)
    to_draft: tuple[Question, ...] = field(repr=False)
    wanted_demos: int
    shared_pool: bool
    search_order: tuple[Question, ...] = field(repr=False)
    holdout_order: tuple[Question, ...] = field(repr=False)
    by_groups: bool = False
    notes: tuple[str, ...] = ()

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
        """The search and held-out questions. A larger set begins with the smaller one, so its replies are reused.

        A set is smaller than was asked where its groups have no more rows, or the search has begun its last group.
        """
        if search < 0 or holdout < 0:
            raise BadInput(f"{setting('search')} and {setting('holdout')} count questions, so they cannot be negative.")
        if self.shared_pool and search + holdout > self.capacity:
            raise BadInput(
                f"{self.name} has {counted(self.capacity, 'question')} besides those kept for demos, and "
                f"{search:,} search and {holdout:,} held-out questions need {search + holdout:,}. "
                f"Lower {setting('search')} or {setting('holdout')}."
            )
        for name, asked, most in (("search", search, self.max_search), ("holdout", holdout, self.max_holdout)):
            if asked > most and not self.by_groups:
                raise BadInput(
                    f"{self.name} has {counted(most, 'question')} for {setting(name)}, and {asked:,} are needed. "
                    f"Pass {setting(name, most)} or less."
                )
        searched, held_out = self.search_order[:search], self.holdout_order[:holdout]
        begun = searched[-1].group if self.shared_pool and searched else ""
        return searched, tuple(row for row in held_out if not begun or row.group != begun)


def split(task: Task, *, seed: int = 0, demos: Sequence[Demo] | None = None, shown: Sequence[Demo] = ()) -> Splits:
    """Set the demos aside and shuffle the rest. Without `demos`, they are the task's own or come from its rows.

    No row is scored that is related to a demo, or to one of the examples that a prompt has `shown` already.
    """
    test = _shuffled(task.questions, seed)
    in_test = {question.id for question in test}
    train = [question for question in _shuffled(task.train, seed) if question.id not in in_test]
    chosen, to_draft = tuple(demos or task.demos), tuple[Question, ...]()
    has_labels = any(row.answer for row in test)
    given = [Question(demo.question, demo.answer * has_labels) for demo in (*chosen, *shown) if demo.question]
    related = relations([*given, *train, *test])
    given, train, test = map(related.marked, (given, train, test))

    wanted = len(chosen)
    if not chosen:
        rows = train or test
        if len(rows) < MIN_ROWS:
            raise BadInput(
                f"{task.name} has {counted(len(rows), 'distinct question')}, and separate demo, search and held-out "
                f"sets need at least {MIN_ROWS}. Add {MIN_ROWS - len(rows)} or more; a few hundred give a useful test."
            )
        wanted, drafts = min(MOST_DEMOS, len(rows) // 10), min(MOST_TO_DRAFT, len(rows) // 4)
        explained = rows_to_spare([row for row in rows if row.rationale], wanted, [*train, *test])
        chosen = _demos_from_rationales(explained, task.kind, wanted)
        if len(chosen) < min(wanted, 3):
            chosen, to_draft = (), _rows_to_draft(rows_to_spare(rows, drafts, [*train, *test]), drafts)

    texts = {_bare(demo.question) for demo in chosen} | {_bare(question.text) for question in to_draft}
    aside = [*given, *(row for row in (*train, *test) if _bare(row.text) in texts)]
    wanted = len(chosen) or min(wanted, len(to_draft))
    return divide(Splits(task.name, chosen, to_draft, wanted, False, tuple(train), tuple(test)), aside, related)


def divide(whole: Splits, aside: Iterable[Question], related: Relations) -> Splits:
    """Take the rows `aside` and their groups out of both orders, and put every other group on one side.

    `whole` has the training and the test rows as its orders. With no training rows, or with `shared_pool`, the
    search may go on into the test rows.
    """
    gone = {key for row in aside for key in (row.id, row.group) if key}
    orders = whole.search_order, whole.holdout_order
    train, test = ([row for row in rows if row.id not in gone and row.group not in gone] for rows in orders)
    withheld = sum(row.group in gone and row.id not in gone for rows in orders for row in rows)
    groups, left = by_group([*train, *test]), len(train) + len(test)
    if left < MIN_SCORED or len(groups) < _FEWEST_GROUPS or len(test) < 2:
        kin = f" and the {counted(withheld, 'row')} related to them" if withheld else ""
        fix = f", in {_FEWEST_GROUPS} groups. Add unrelated rows, or give fewer demos." if kin else ". Add more rows."
        raise BadInput(
            f"{whole.name} has {counted(left, 'distinct question')} besides the demos{kin}, and separate search and "
            f"held-out sets need at least {MIN_SCORED}, with 2 or more to hold out{fix}"
        )
    tested = {row.group for row in test if row.group}
    free = [row for row in train if row.group not in tested]
    borrows = whole.shared_pool or not free or len(free) < min(len(train), MIN_SCORED)
    if by_groups := sum(len(group) ** 2 for group in groups) >= _LARGE_GROUP * left:
        is_apart = len(free) == len(train) >= MIN_SCORED
        searched = set() if is_apart else _to_search(by_group(test), len(by_group(free)))
        search = _spread([*free, *(row for row in (*train, *test) if (row.group or row.id) in searched)])
        holdout = _spread([row for row in reversed(test) if (row.group or row.id) not in searched])
    elif borrows:
        test = _together(test)
        search, holdout = (*free, *test), tuple(reversed(test))
    else:
        search, holdout = tuple(free), tuple(test)
    shared_pool = borrows and not by_groups
    made = replace(whole, shared_pool=shared_pool, search_order=search, holdout_order=holdout, by_groups=by_groups)
    return replace(made, notes=tuple(_notes(made, related, withheld, left)))


def rows_to_spare(rows: Sequence[Question], wanted: int, among: Sequence[Question]) -> Sequence[Question]:
    """Those of `rows` to take `wanted` demos from: all, unless the demos' groups would be much of the rows `among`."""
    sizes = Counter(row.group for row in among if row.group)
    most = max(len(among) // 6, min(MOST_TO_DRAFT, len(among) // 4))
    if wanted * sum(size * (size - 1) for size in sizes.values()) <= most * len(among):
        return rows
    spared: list[Question] = []
    for group in sorted(by_group(rows), key=lambda group: sizes[group[0].group]):
        most -= sizes[group[0].group] or 1
        if spared and most < 0:
            break
        spared += group
    return _spread(spared)


def _to_search(groups: Sequence[Sequence[Question]], others: int) -> set[str]:
    """Choose groups of every size for the search, so that with the `others` it has a third of all."""
    count = round((len(groups) + others) / 3) - others
    by_size = sorted(groups, key=len, reverse=True)
    firsts = (by_size[int((number + 0.5) * len(groups) / count)][0] for number in range(count))
    return {row.group or row.id for row in firsts}


def _spread(rows: Sequence[Question]) -> tuple[Question, ...]:
    """An order in which any first part has its fair share of every group."""
    groups = by_group(rows)
    place = {
        row.id: (rank + (number + 0.5) / len(groups)) / len(group)
        for number, group in enumerate(groups)
        for rank, row in enumerate(group)
    }
    return tuple(sorted(rows, key=lambda row: place[row.id]))


def _together(rows: Sequence[Question]) -> list[Question]:
    """The rows with each group in one place, so that the two ends of a pool can meet in one group at most."""
    groups = {min(row.id for row in group): group for group in by_group(rows)}
    return [row for each in rows for row in groups.get(each.id, ())]


def _notes(splits: Splits, related: Relations, withheld: int, left: int) -> Iterator[str]:
    scored = {row.id: row for row in (*splits.search_order, *splits.holdout_order)}
    if groups := Counter(row.group for row in scored.values() if row.group):
        yield (
            f"{counted(groups.total(), 'question')} {related.reason}, and form {counted(len(groups), 'group')}. "
            "A group is never both searched and held out, and the interval counts groups."
        )
    if splits.by_groups:
        search, holdout = splits.search_order, splits.holdout_order
        yield (
            f"The search can have up to {counted(len(search), 'question')} in {counted(len(by_group(search)), 'group')}"
            f", and the held-out test {len(holdout):,} in {len(by_group(holdout)):,}. To show that a saving holds "
            "within 5 points takes about 60 held-out groups, however many rows each has."
        )
    if unscored := withheld + left - len(scored):
        yield f"{counted(unscored, 'row')} will not be scored, being related to a demo or to a held-out question."
    if related.are_few:
        yield (
            "Many rows come from a few contexts or templates, too few to be a sample of others. Each such row counts "
            "on its own, so the result holds for more questions on these, and says nothing of new ones."
        )


def _bare(text: str) -> bytes:
    """A key for a question that is looser than its id, as other projects' demo files punctuate in their own way."""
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


def _demos_from_rationales(shuffled: Sequence[Question], kind: Kind, wanted: int) -> tuple[Demo, ...]:
    """Up to `wanted` demos whose rationales agree with their gold answers."""
    explained = (row for row in shuffled if row.rationale and len(row.rationale) <= _LONGEST_RATIONALE)
    demos, ideal_answers = {}, set()
    for row in islice(explained, _MOST_EXAMINED):
        demo = Demo.from_text(row.text, row.rationale or "", row.answer)
        if len(demo.reasoning.split()) >= 3 and _agrees(row, demo, kind):
            demos[row] = demo
            if not any(_awkwardness(demo)):
                ideal_answers.add(row.answer.casefold())
        if len(ideal_answers) >= wanted:
            break  # No later row could be chosen.
    best_first = sorted(demos, key=lambda row: _awkwardness(demos[row]))
    return tuple(demos[row] for row in _in_turn(_by_answer(best_first), wanted))


def _rows_to_draft(shuffled: Sequence[Question], wanted: int) -> tuple[Question, ...]:
    """Rows to draft rationales for: at most a third of those with any one answer, so a rare label is still scored."""
    thirds = (group[: math.ceil(len(group) / 3)] for group in _by_answer(shuffled))
    return _in_turn(thirds, wanted)


def _awkwardness(demo: Demo) -> tuple[bool, int]:
    """A sort key that puts long demos last, as every call pays for them, and then those of too few or many steps."""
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
