"""Where a demo inside a text begins and ends, when no tag says so and more of the rules may follow it."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from programs.prompt_file.sections import Span, enclosure_end
from stepdial.errors import BadInput

HOW_TO_MARK = "{# demo #}the question{# reply #}the reply{# end #}"
FENCE = re.compile(r"^[ \t]*```.*$", re.MULTILINE)
_HEADING = re.compile(
    r"^[^\w\n]*(?:\d+\. )?(?:Example|Sample|Demo|Case) ?#?\d+\b[^\n]{0,60}\s*\Z", re.IGNORECASE | re.MULTILINE
)
_LEAD_IN = re.compile(r"\n\s*\n(?:[^\n]*:\**|#{1,3} [^\n]*)\Z")
_BREAK = re.compile(r"\n\s*?(?P<rule>[-=#*_]{3,})[ \t]*$|\n\s*\n|\n(?=#{1,3} )|\Z", re.MULTILINE)
_ANSWERS = re.compile(r"\banswer is\b|\\boxed|\n####|(?:\}|</[\w-]+>)[\s`]*\Z", re.IGNORECASE)
_CONCLUDES = re.compile(r"(?:^|\. )(?:So|Therefore|Thus)\b", re.MULTILINE)
_A_VALUE = re.compile(r"(?:\w+\.|(?:\S+ ){0,2}\S*[^\s,:!.])\s*")
_ALIKE = 0.6


class UnclearEnd(BadInput):
    """The last demo could end at more than one place."""


def furthest_end(text: str, start: int, following: int) -> int:
    """Where a demo ends at the latest: before any tag around it closes, and before what introduces the next."""
    demo = text[start : enclosure_end(text, start, following)].rstrip(" \t>")
    if len(fences := list(FENCE.finditer(demo))) > 1 and not demo[fences[-1].end() :].strip():
        between = demo[fences[-2].end() : fences[-1].start()]
        demo = demo if _HEADING.sub("", between).strip() else demo[: fences[-2].end()]
    return start + len(_LEAD_IN.sub("", _HEADING.sub("", demo).rstrip()))


def breaks(text: str, start: int, end: int, is_fenced: bool) -> list[re.Match[str]]:
    """Where a reply may end: after each paragraph or `rule`, up to the end of any fence that the demo is in."""
    fences = [fence.start() for fence in FENCE.finditer(text, start, end)]
    if is_fenced and fences:
        end, fences = fences[0] - 1, []
    end, found = max(start, end), []
    for each in _BREAK.finditer(text, start, end):
        if sum(fence < each.start() for fence in fences) % 2 == 0 or each.start() == end:
            found.append(each)
            if each.end() == end:
                break
    return found


def is_a_value(paragraph: str) -> bool:
    return bool(_A_VALUE.fullmatch(paragraph))


def paragraphs_of_a_reply(paragraphs: Sequence[str]) -> int:
    """How many of the paragraphs before the next demo are a reply's: up to its last answer, or else all."""
    return max((count for count, each in enumerate(paragraphs, 1) if _ANSWERS.search(each)), default=len(paragraphs))


def paragraphs_of_the_last(paragraphs: Sequence[str], others: Sequence[Sequence[str]]) -> int:
    """The same for the last demo, going by how the others end."""
    if not others:
        closes = (_ANSWERS.search(each) or _CONCLUDES.search(each) for each in paragraphs)
        return next((count for count, found in enumerate(closes, 1) if found), 1)
    most = max(map(len, others))
    if most == 1:
        return 1
    endings = [other[-1][-80:] for other in others[-3:]]
    likeness = [max(SequenceMatcher(None, each[-80:], ending).ratio() for ending in endings) for each in paragraphs]
    if max(likeness) > _ALIKE:
        return likeness.index(max(likeness)) + 1
    if len(paragraphs) > most:
        raise UnclearEnd(f"It is not clear where the last demo ends. Mark each demo as {HOW_TO_MARK}.")
    return len(paragraphs)


def with_heading(text: str, start: int, end: int, is_fenced: bool = False) -> Span:
    """The span from the start of its line, with a fence that holds nothing else, and its numbered heading."""
    line = text.rfind("\n", 0, start) + 1
    start = start if text[line:start].strip(" \t>") else line
    above = text.rfind("\n", 0, max(start - 1, 0)) + 1
    if is_fenced and FENCE.match(text, above) and (closing := FENCE.match(text, end + 1)):
        start, end = above, closing.end()
    heading = _HEADING.search(text, max(start - 200, 0), start)
    has_its_own = _HEADING.match(text[start:end].partition("\n")[0])
    return heading.start() if heading and not has_its_own else start, end
