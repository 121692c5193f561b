"""The places where a reply says what its answer is: "The answer is", "Answer:", a box, "####"."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from stepdial.answers import languages
from stepdial.answers.cues import CHECK
from stepdial.answers.markup import BRACKET_SEQUENCE, LONGEST, braced

Form = Literal["phrase", "label", "box", "hashes"]
WINDOW = 400
_MOST_AT_EACH_END = 1000  # a reply with more markers than this is stuck in a loop, whose middle adds nothing

_ADVERB = r"(?:here|then|now|therefore|thus|still|actually|really|clearly|probably|likely|also)"
_MODAL = r"(?:would|should|must|will|might|may|could|(?:has|seems|appears|ought|turns out) to)"
_IS = rf"(?:,? {_ADVERB},?)?(?:'s| +(?:is|was|remains|becomes|equals|comes (?:out )?to|{_MODAL}(?: {_ADVERB})? be))\b"
_TOPIC = r"(?: (?:to|for|of|in|from|among) (?:\"[^\"\n]{1,200}\"|[^.\n:?\"]){1,100}?)?"
_COLON = r"[*_\"'}]{0,3} ?[:：=]"
_MARKERS = (
    rf"answer(?: choice| option)?[*_]{{0,2}}(?: \([^()\n]{{1,40}}\))?"
    rf"(?:{_TOPIC}{_IS}|{_COLON}|(?<!/answer)>| ## \]\]| [-–—] |[ *]{{0,3}}(?=\n))"
    rf"|ans(?:{_COLON}|\. )|\\boxed ?\{{|\\fbox\{{|####(?!#)|{languages.STATEMENT}"
)
_PICKS = rf"|correct (?:option|choice|letter)(?:{_IS}|{_COLON})|best (?:option|choice)(?:{_IS}|{_COLON})"
_FIELDS = ("label", "category", "class", "sentiment", "intent", "topic", "verdict")
_LABELS = rf"|(?:label|category|classification|sentiment){_IS}|(?:classification|{'|'.join(_FIELDS)}){_COLON}"
# A marker is tried only where one of its first words stands, which is several times faster than a search.
_OPENINGS = ("ans", "\\boxed", "\\fbox", "####")
# The further openings and markers of a kind.
_OF_KIND = {
    "yes_no": (("verdict",), rf"|verdict{_COLON}"),
    "choice": (("correct ", "best ", *languages.PICK_WORDS), rf"{_PICKS}|{languages.PICK}"),
    "text": (_FIELDS, _LABELS),
}
_THOUSANDS_DOT = re.compile(r"(?<![\d.,])([1-9]\d{0,2})\.(\d{3})(?![\d]|[.,]\d)")
_JSON_STRING = re.compile(r'\s*("(?:[^"\\]|\\.)*")\s*(?:[,}]|$)')
# Models write LaTeX's \frac and \times into JSON unescaped, so only these are taken for escapes.
_JSON_ESCAPE = re.compile(r'\\["\\/]|(?:\\u[0-9a-fA-F]{4})+|\\n(?![a-z])')
_OPEN_TEXT = re.compile(r"\\(?:text|math)[a-z]{0,4} ?\{[^{}]*$")
_USUAL = frozenset(("", "the ", "so the ", "so, the ", "thus, the ", "therefore, the "))
_NOT_ASSERTED = re.compile(
    r"\b(?:(?:if|whether|unless|suppose|assum(?:e|ing)|doubt|(?:n't|not) (?:think|sure|say|believe|mean)"
    r"|tempting to \w+"
    r"|(?:might|may|could) (?:think|say|guess))(?: that)?(?: the| my| our| your)?(?: final| correct)?"
    r"|(?:check|verify|confirm|test)(?:ing)? (?:the|our|my|this)|wrong|incorrect|previous|earlier|tempting"
    rf"|naive|neither|no) \W{{0,3}}$|{languages.NOT_ASSERTED}"
)
_CONDITIONAL = re.compile(r"\b(?:if|otherwise|without|unless|perhaps|maybe|at first|initially)\b|^\W*had\b")
_HEADING = re.compile(r"[\s#*_]*(?:(?:the|my) )?(?:final |correct )?")
_ALTERNATIVE = re.compile(r"\bor(?: the)?[ $\\(]*$")


class Statement(NamedTuple):
    start: int
    end: int
    words: str  # what follows the marker, as written
    form: Form
    firm: bool  # not under a condition, nor part of a check
    alternative: bool  # joined to the statement before it by "or"


def statements(reply: str, lower: str, kind: str) -> Iterator[Statement]:
    """Each statement in order. `lower` is `lowered(reply)`."""
    markers, window = _markers(lower, kind), LONGEST if kind == "math" else WINDOW
    for place, marker in enumerate(markers, 1):
        start, end, name = marker.start(), marker.end(), marker[0]
        words = reply[end : min(end + window, markers[place].start() if place < len(markers) else len(reply))]
        if not words.strip(" \n:$\\([*}" if place < len(markers) or kind != "text" else " \n:*"):
            continue
        if kind == "number" and name.startswith(languages.GROUPS_WITH_DOTS):
            words = _THOUSANDS_DOT.sub(r"\1,\2", words)
        before = lower[max(0, start - 100) : start].rpartition("\n")[2].rpartition(". ")[2].rpartition("? ")[2]
        alternative = "or " in before and bool(_ALTERNATIVE.search(before))
        if name[0] == "\\":
            brackets = kind == "text" and BRACKET_SEQUENCE.match(words)  # its own braces need not pair up
            content = brackets[0].rpartition("}")[0] if brackets else braced(words)
            yield Statement(start, end, content, "box", True, alternative)
        elif name[0] == "#":
            yield Statement(start, end, words.partition("\n")[0].strip(), "hashes", True, False)
        elif name.rstrip(" *_").endswith("answer"):
            if _HEADING.fullmatch(before):
                yield Statement(start, end, words, "label", True, False)
        elif before in _USUAL or not _NOT_ASSERTED.search(before):
            form: Form = "phrase" if name[-1].isalpha() else "label"
            yield Statement(start, end, _value(words, name, before), form, _is_firm(before, name), alternative)


def _value(words: str, marker: str, before: str) -> str:
    """`words` without the rest of what the marker stands in: a JSON object, or LaTeX's `\\text{The answer is }`."""
    if '"' in marker and (string := _JSON_STRING.match(words)):
        return _JSON_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), string[1])
    if "\\" in before and "}" not in marker and _OPEN_TEXT.search(before):
        inside = braced(words)
        return inside + words[len(inside) + 1 :]
    return words


def _markers(lower: str, kind: str) -> list[re.Match[str]]:
    openings, pattern = _marker_of(kind)
    if not languages.is_plain_english(lower):
        openings += tuple(word for word in languages.ANSWER_WORDS if word in lower)
    starts = []
    for opening in openings:
        start = lower.find(opening)
        while start >= 0:
            if not ("a" <= opening[0] <= "z" and lower[start - 1 : start].isalpha()):
                starts.append(start)
            start = lower.find(opening, start + len(opening))
    starts.sort()
    del starts[_MOST_AT_EACH_END:-_MOST_AT_EACH_END]
    found: list[re.Match[str]] = []
    for start in starts:
        if (not found or start >= found[-1].end()) and (marker := pattern.match(lower, start)):
            found.append(marker)
    return found


@cache
def _marker_of(kind: str) -> tuple[tuple[str, ...], re.Pattern[str]]:
    openings, markers = _OF_KIND.get(kind, ((), ""))
    return _OPENINGS + openings, re.compile(_MARKERS + markers)


def _is_firm(before: str, name: str) -> bool:
    if name.endswith(("might be", "may be", "could be")) or (name.startswith(_FIELDS) and not name.startswith("label")):
        return False
    if before in _USUAL or before.endswith("final "):
        return True
    return not _CONDITIONAL.search(before) and (" so " in before or not CHECK.search(before))
