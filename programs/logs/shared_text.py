"""The text that many texts share, as the fixed pieces of a template. Between two pieces stands what differs."""

import os
import re
from collections.abc import Sequence
from itertools import groupby

# Shared text that is shorter than this is the template's only if it is a label, a tag or a line of its own.
WORDS_OF_A_SENTENCE = 8
_SAMPLED = 24
_RUN_OF_TOKENS = 3
_TOKEN = re.compile(r"\w+|\s+|[^\w\s]")
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")
# Where a template's text usually ends before a value, and where it goes on after one.
_BEFORE_A_VALUE = re.compile(r"""(?s).*(?:\n|[:：](?!\d)[ \t]*["“]?|>|\"\"\"|```)""")
_AFTER_A_VALUE = re.compile(r"""["”]?\r?\n|</|\"\"\"|```|["”],? ?(?:"|\}|\Z)""")


def words_in(text: str) -> int:
    return len(WORD.findall(text))


def common_start(texts: Sequence[str]) -> str:
    return os.path.commonprefix(list(texts))  # noqa: RUF071 - these are texts, and no paths


def shared_pieces(texts: Sequence[str]) -> list[str]:
    """The first piece opens every text and the last closes it. Either may be empty, and equal texts are one piece."""
    texts = list(dict.fromkeys(texts))
    if len(texts) == 1:
        return texts
    opening = _up_to_a_value(common_start(texts))
    texts = [text[len(opening) :] for text in texts]
    closing = _after_a_value(common_start([text[::-1] for text in texts])[::-1])
    texts = [text[: len(text) - len(closing)] for text in texts]

    between, reached = [], [0] * len(texts)
    for piece in _shared_runs(texts[:: len(texts) // _SAMPLED + 1]):
        places = [text.find(piece, at) for text, at in zip(texts, reached, strict=True)]
        if min(places) >= 0:
            between.append(piece)
            reached = [place + len(piece) for place in places]
    return [opening, *between, closing]


def values_between(pieces: Sequence[str], text: str) -> list[str] | None:
    """What the text has between the pieces, or None if it is not made of them."""
    if len(pieces) == 1:
        return [] if text == pieces[0] else None
    opening, *between, closing = pieces
    if not (text.startswith(opening) and text[len(opening) :].endswith(closing)):
        return None
    values, rest = [], text[len(opening) : len(text) - len(closing)]
    for piece in between:
        value, found, rest = rest.partition(piece)
        if not found:
            return None
        values.append(value)
    return [*values, rest]


def _shared_runs(texts: Sequence[str]) -> list[str]:
    """The stretches of the shortest text whose every few tokens are in all the others too."""
    tokens = _TOKEN.findall(min(texts, key=len))
    starts = range(len(tokens) - _RUN_OF_TOKENS + 1)
    runs = {"".join(tokens[at : at + _RUN_OF_TOKENS]) for at in starts}
    for text in texts:
        runs = {run for run in runs if run in text}
    is_shared = ("".join(tokens[at : at + _RUN_OF_TOKENS]) in runs for at in starts)
    stretches = (list(run) for shared, run in groupby(zip(starts, is_shared, strict=True), lambda x: x[1]) if shared)
    found = ("".join(tokens[run[0][0] : run[-1][0] + _RUN_OF_TOKENS]) for run in stretches)
    return [piece for each in found if words_in(piece := _up_to_a_value(_after_a_value(each)))]


def _up_to_a_value(shared: str) -> str:
    """Without the words that the values which follow happen to begin with."""
    end = found.end() if (found := _BEFORE_A_VALUE.match(shared)) else 0
    if words_in(shared[end:]) >= WORDS_OF_A_SENTENCE:
        return shared[: max(shared.rfind(" ") + 1, end) or len(shared)]
    # Before a value in the middle of a line, whole sentences still belong to the template.
    return shared[: max(end, *(shared.rfind(stop) + len(stop) * (stop in shared) for stop in (". ", "? ", "! ", "。")))]


def _after_a_value(shared: str) -> str:
    """Without the words that the values before it happen to end with."""
    start = found.start() if (found := _AFTER_A_VALUE.search(shared)) else len(shared)
    if words_in(shared[:start]) >= WORDS_OF_A_SENTENCE:
        return re.sub(r"\A[A-Za-z0-9]+", "", shared)
    return shared[start:]
