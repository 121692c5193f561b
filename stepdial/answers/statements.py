"""The places where a reply says what its answer is: "The answer is", "Answer:", a box, "####"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from stepdial.answers.cues import CHECK
from stepdial.answers.markup import braced

WINDOW = 400

_ADVERB = r"(?:here|then|now|therefore|thus|still|actually|really|clearly|probably|likely|also)"
_IS = rf"(?:,? {_ADVERB},?)?(?:'s| +(?:is|was|remains|becomes|equals|comes (?:out )?to|[a-z]{{3,7}}(?: to| {_ADVERB})? be))\b"
_TOPIC = r"(?: (?:to|for|of|in|from|among) (?:\"[^\"\n]{1,200}\"|[^.\n:?\"]){1,100}?)?"
_COLON = r"[*_\"']{0,3} ?[:：=]"
_MARKERS = (
    rf"answer(?: choice| option)?[*_]{{0,2}}(?: \([^()\n]{{1,40}}\))?"
    rf"(?:{_TOPIC}{_IS}|{_COLON}|>| ## \]\]| [-–—] |[ *]{{0,3}}(?=\n))"
    rf"|ans(?:{_COLON}|\. )|\\boxed ?\{{|\\fbox\{{|####(?!#)|答案[是为:：]"
)
_PICKS = rf"|correct (?:option|choice|letter)(?:{_IS}|{_COLON})|best (?:option|choice)(?:{_IS}|{_COLON})"
_LABELS = "".join(
    rf"|{noun}(?:{_IS}|{_COLON})" for noun in ("label", "category", "classification", "sentiment", "intent", "verdict")
)
_MARKER = {
    "number": re.compile(_MARKERS),
    "letters": re.compile(_MARKERS),
    "yes_no": re.compile(_MARKERS + rf"|verdict{_COLON}"),
    "choice": re.compile(_MARKERS + _PICKS),
    "text": re.compile(_MARKERS + _LABELS + rf"|class{_COLON}|topic{_COLON}"),
}
_SENTENCE_START = re.compile(r".*(?:[.!?] |\n)", re.DOTALL)
_NOT_ASSERTED = re.compile(
    r"\b(?:(?:if|whether|unless|suppose|assum(?:e|ing)|doubt|(?:n't|not) (?:think|sure|say|believe|mean)|tempting to \w+"
    r"|(?:might|may|could) (?:think|say|guess))(?: that)?(?: the| my| our| your)?(?: final| correct)?"
    r"|wrong|incorrect|previous|earlier|tempting|naive|neither|no) \W{0,3}$"
)
_CONDITIONAL = re.compile(r"\b(?:if|otherwise|without|unless|perhaps|maybe|at first|initially)\b|^\W*had\b")
_HEADING = re.compile(r"[\s#*_]*(?:(?:the|my) )?(?:final |correct )?")
_ALTERNATIVE = re.compile(r"\bor(?: the)?[ $\\(]*$")


class Statement(NamedTuple):
    start: int
    end: int
    words: str  # what follows the marker, as written
    form: Literal["phrase", "label", "box", "hashes"]
    firm: bool  # not under a condition, nor part of a check
    alternative: bool  # joined to the statement before it by "or"


def statements(reply: str, lower: str, kind: str) -> Iterator[Statement]:
    """Each statement in order. `lower` is `lowered(reply)`."""
    for marker, following in pairwise(chain(_MARKER[kind].finditer(lower), [None])):
        assert marker
        start, end, name = marker.start(), marker.end(), marker[0]
        words = reply[end : min(end + WINDOW, following.start() if following else len(reply))]
        if not words or (name[0].isalpha() and name.isascii() and lower[start - 1 : start].isalpha()):
            continue
        before = _SENTENCE_START.sub("", lower[max(0, start - 100) : start], count=1)
        alternative = "or" in before and bool(_ALTERNATIVE.search(before))
        if name[0] == "\\":
            yield Statement(start, end, braced(words), "box", True, alternative)
        elif name[0] == "#":
            if not words.lstrip(" ").startswith("\n"):
                yield Statement(start, end, words.strip().partition("\n")[0], "hashes", True, False)
        elif name.rstrip(" *_").endswith("answer") and not _HEADING.fullmatch(before):
            continue
        elif len(before) < 5 or not _NOT_ASSERTED.search(before):
            doubted = name.endswith(("might be", "may be", "could be")) or (
                len(before) > 7 and (_CONDITIONAL.search(before) or (CHECK.search(before) and " so " not in before))
            )
            labelled = not name[-1].isalpha() or name.endswith("answer")
            firm = not doubted or before.endswith("final ")
            yield Statement(start, end, words, "label" if labelled else "phrase", firm, alternative)
