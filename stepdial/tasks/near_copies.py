"""Finding the rows that ask the same question, apart from a small edit, a greeting, an id or a variant's tag.

Copies have the same answer and the same numbers, which is what tells them from the rows of one template.
"""

import re
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

from stepdial.tasks.contexts import sentences
from stepdial.tasks.task import Question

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


def words_of(text: str) -> list[str]:
    """The words and numbers. In a script that has no spaces, each character is a word."""
    return _WORD.findall(text.casefold())


def near_copies(rows: Sequence[Question]) -> tuple[list[list[int]], list[list[int]]]:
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
    """A sentence a line, without tags, and without a short first or last one such as "Problem 7." or "Cheers!"."""
    pieces = sentences(_TAG.sub("", text.casefold()).strip()) or [""]
    longest = max(pieces, key=len)
    for edge in (0, -1):
        if pieces[edge] != longest and len(words_of(pieces[edge])) <= _ASIDE_WORDS:
            del pieces[edge]
    return "\n".join(pieces)


def _clusters(alike: dict[tuple[str, ...], list[int]]) -> Iterator[tuple[tuple[str, ...], list[int]]]:
    """Each wording joins an earlier one that it resembles, and never a member of that one, so no chain can form.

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
