"""Finding the rows that share a context: a context column, a long variable, or a passage pasted into the question."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from stepdial.tasks.sheets.names import is_usual_name, may_name_context
from stepdial.tasks.task import Question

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


def sentences(text: str) -> list[str]:
    """The text cut at every stop, colon and bracket. Equal passages need only be cut alike, so this is rough."""
    # Several times as fast as a regular expression, and a sheet may have a million rows.
    for mark, cut in _CUTS.items():
        text = text.replace(mark, cut)
    return [*filter(None, map(str.strip, text.split("\n")))]


def sharing_a_context(rows: Sequence[Question], most: int) -> list[tuple[int, ...]]:
    """Sets of rows by position, those that share the most first. Text in more than `most` rows is boilerplate."""
    uses = Counter(sentence for row in rows for sentence in set(sentences(_stem(row))))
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
        return size >= _LEAST_SHARE * sum(_size(each) for each in sentences(_stem(rows[at])) if uses[each] <= most)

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
        pieces = sentences(line)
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
