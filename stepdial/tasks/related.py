"""Putting related rows into groups: those that share a context, and near copies of one question.

A context is a context column, a long variable, or a passage pasted into the question. Near copies differ by a small
edit, a greeting, an id or a tag. They have the same answer and numbers, unlike the rows of one template.
"""

import re
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from stepdial.tasks.sheets.names import is_usual_name, may_name_context
from stepdial.tasks.task import Question

# With fewer, they are all that the sheet is about, and no sample of anything wider.
FEWEST_CONTEXTS = 6
FEWEST_TEMPLATES = 8

# In bytes, as a Chinese character says about as much as three letters.
_LONG_LINE = 60
_OPENING_PASSAGE = 100
# The rows of one template may share a sentence or two after their first.
_LATER_PASSAGE = 180
# Shared text that is less of its rows than this is a signature, or a stock question about different passages.
_LEAST_SHARE = 1 / 3
_CUTS = (
    {f"{end} ": f"{end}\n" for end in '.!?:;])"”'}
    | {end: f"{end}\n" for end in "。！？：；"}
    | {" (": "\n(", " [": "\n["}
)

_SAME_WORDS = 0.75
# This many equal and uncommon numbers say which question it is, so common words count too.
_TELLING_NUMBERS = 2
# Many rows that have fewer words of their own than this fill a slot in a template, such as a vendor's name.
_TELLING_WORDS = 3
_MANY_ROWS = 20
_ASIDE_WORDS = 4
_COMPARED = 4
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(rf"{_NUMBER.pattern}|[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d_\u0e00-\u0eff\u3040-\u9fff]+|[+*/×÷<>]")
_TAG = re.compile(
    r"(?:#|\b(?:ticket|case|ref|reference|id|order|request|question|variant|version|copy|attempt|v)[ :#._-]{0,3})"
    r"[a-z-]{0,8}\d[\w-]*|\b(?:hi|hello|hey|please|kindly|thanks|thank you)\b"
    r"|^[a-z]* ?\d+(?: [-–—|]|,) (?=[^\W\d])"
)


@dataclass(frozen=True)
class Relations:
    """The related rows. `groups` has each one's group by the row's id, and `reason` completes "These rows ...".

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
    copies, templates = _near_copies(rows)
    is_templated = _count_as_under(FEWEST_TEMPLATES, [*copies, *templates], len(rows))
    copies, fewest = ([], FEWEST_TEMPLATES) if is_templated else (copies, FEWEST_CONTEXTS)
    given: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        if row.group:
            given[row.group].append(at)

    contexts = _joined(_sharing_a_context(rows, len(rows) // 2))
    if are_few := _are_few(contexts, len(rows), fewest):
        contexts = _joined(_sharing_a_context(rows, len(rows) // fewest))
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
    """Whether Kish's effective number of groups is under `fewest`. A few stray rows hardly raise that number."""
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


def _sentences(text: str) -> list[str]:
    """The text cut at every stop, colon and bracket. Equal passages need only be cut alike, so this is rough."""
    # Several times as fast as a regular expression, and a sheet may have a million rows.
    for mark, cut in _CUTS.items():
        text = text.replace(mark, cut)
    return [*filter(None, map(str.strip, text.split("\n")))]


def _sharing_a_context(rows: Sequence[Question], most: int) -> list[tuple[int, ...]]:
    """The sets of rows, by position, that share a context, longest first. Text in over `most` rows is boilerplate."""
    uses = Counter(sentence for row in rows for sentence in set(_sentences(_stem(row))))
    uses = Counter({sentence: count for sentence, count in uses.items() if count > 1})
    named: dict[str, list[int]] = defaultdict(list)
    pasted: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        for context in set(_named_contexts(row)):
            named[context].append(at)
        for passage in set(_passages(_stem(row), uses, most)):
            pasted[passage].append(at)
    # A demo from a file has no cells, so the contexts of the others are looked for in its text.
    for at, row in enumerate(rows):
        if not row.fields:
            for context in (each for each in named if f"\n{each}\n" in f"\n{row.text}\n"):
                named[context].append(at)

    def is_much_of(at: int, size: int) -> bool:
        return size >= _LEAST_SHARE * sum(_size(each) for each in _sentences(_stem(rows[at])) if uses[each] <= most)

    passages = [found for found, size in _longest_first(pasted, most) if any(is_much_of(at, size) for at in found)]
    return [found for found, _ in _longest_first(named, most)] + passages


def _longest_first(rows_with: dict[str, list[int]], most: int) -> list[tuple[tuple[int, ...], int]]:
    sizes = Counter[tuple[int, ...]]()
    for text, found in rows_with.items():
        if 1 < len(found) <= most:
            sizes[tuple(found)] += _size(text)
    return sorted(sizes.items(), key=lambda item: (-item[1], item[0]))


def _named_contexts(row: Question) -> Iterator[str]:
    """Cells that are sent before the question, and variables with a name such as "passage", however short."""
    rest = _stem(row)
    if "\n" not in rest:
        return
    cells = {name: cell for name, cell in row.fields.items() if cell}
    yield from (line for name in cells if _names_a_context(name) and (line := f"{name}: {cells[name]}") in rest)
    while first := next((cell for cell in map(str.strip, cells.values()) if rest.startswith(f"{cell}\n")), ""):
        yield first
        rest = rest[len(first) + 1 :]


@lru_cache(maxsize=1024)
def _names_a_context(name: str) -> bool:
    return is_usual_name(name, "context") or may_name_context(name)


def _passages(text: str, uses: Counter[str], most: int) -> Iterator[str]:
    """The stretches of the text that are long enough to be a context, and that another row may have too."""
    own: list[str] = []
    lines = text.split("\n")
    for line in lines:
        pieces = _sentences(line)
        rare = [piece for piece in pieces if uses[piece] <= most]
        own += rare
        if len(lines) > 1 and _size(line) >= _LONG_LINE and all(piece in uses for piece in pieces):
            yield line
        # Passages made from one form may differ in their first sentence alone.
        if rare:
            yield from _passage_from(pieces, pieces.index(rare[0]), uses, _OPENING_PASSAGE)
    for start in range(len(own)):
        yield from _passage_from(own, start, uses, _LATER_PASSAGE)


def _passage_from(pieces: Sequence[str], start: int, repeated: Collection[str], least: int) -> Iterator[str]:
    size = 0
    for end in range(start, len(pieces)):
        if pieces[end] not in repeated:
            return
        if (size := size + _size(pieces[end])) >= least:
            yield " ".join(pieces[start : end + 1])
            return


def _stem(row: Question) -> str:
    """The text without its options, which unrelated rows often share."""
    return row.text.partition("\nAnswer Choices:")[0]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def words_of(text: str) -> list[str]:
    """The words and numbers. In a script that has no spaces, each character is a word."""
    return _WORD.findall(text.casefold())


def _near_copies(rows: Sequence[Question]) -> tuple[list[list[int]], list[list[int]]]:
    """Sets of rows by position: the copies of each question, and the rows of each template that an id tells apart."""
    cores = [_core(row.text) for row in rows]
    common = max(len(rows) // 6, 3)
    uses = Counter(word for core in cores for word in set(words_of(core)))
    boilerplate = {line for line, count in Counter(s for c in cores for s in c.split("\n")).items() if count > common}
    comparable: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, (row, core) in enumerate(zip(rows, cores, strict=True)):
        answer = (row.choices or {}).get(row.answer, row.answer)
        comparable[answer.casefold(), *sorted(_NUMBER.findall(core))].append(at)

    copies: list[list[int]] = []
    templates: list[list[int]] = []
    for (_, *numbers), found in comparable.items():
        if len(found) == 1:
            continue
        alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
        telling = [number for number in numbers if uses[number] <= common]
        for at in found:
            lines = [line for line in cores[at].split("\n") if line not in boilerplate]
            if len(telling) >= _TELLING_NUMBERS:
                # Where the sentences with the numbers are most of the text, the others are a greeting or a plea.
                whole, numbered = " ".join(lines), " ".join(filter(_NUMBER.search, lines))
                words = words_of(numbered if 2 * len(numbered) >= len(whole) else whole)
            else:
                words = [word for word in words_of(" ".join(lines)) if uses[word] <= common]
            own = set(map(sys.intern, words))
            alike[tuple(sorted(own, key=lambda word: (uses[word] == 1, uses[word], word)))].append(at)
        for wording, members in _clusters(alike):
            if not wording or (len(wording) < _TELLING_WORDS and len(members) > _MANY_ROWS and not telling):
                templates.append(members)
            elif len(members) > 1:
                copies.append(members)
    return copies, templates


def _core(text: str) -> str:
    """The text, a sentence a line, without tags or a short first or last sentence such as "Problem 7." or "Cheers!"."""
    pieces = _sentences(_TAG.sub("", text.casefold()).strip()) or [""]
    longest = max(pieces, key=len)
    for edge in (0, -1):
        if pieces[edge] != longest and len(words_of(pieces[edge])) <= _ASIDE_WORDS:
            del pieces[edge]
    return "\n".join(pieces)


def _clusters(alike: dict[tuple[str, ...], list[int]]) -> Iterator[tuple[tuple[str, ...], list[int]]]:
    """Cluster the wordings. Each joins an earlier one that it resembles, never a member of it, so no chain can form.

    A wording has its rarest words first. Copies share one of those, and sorting brings them close together.
    """
    first_with: dict[str, deque[tuple[str, ...]]] = defaultdict(lambda: deque(maxlen=_COMPARED))
    clusters: dict[tuple[str, ...], list[int]] = {}
    for wording in sorted(alike):
        words, rarest = set(wording), wording[: int((1 - _SAME_WORDS) * len(wording)) + 1]
        for other in (other for word in rarest for other in first_with.get(word, ())):
            if len(words.intersection(other)) > _SAME_WORDS * max(len(words), len(other)):
                clusters[other] += alike[wording]
                break
        else:
            clusters[wording] = alike[wording]
            for word in rarest:
                first_with[word].append(wording)
    yield from clusters.items()
