"""Finding the demos inside a text: between marks, in tags, or under labels and headings."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from programs.prompt_file.asking import Asking
from programs.prompt_file.cues import CUE
from programs.prompt_file.names import ANSWER, COUNTEREXAMPLE, EXAMPLE, QUESTION, REASONING, SCORE, WHOLE_REPLY
from programs.prompt_file.sections import Section, Span, enclosure_end, opening_name, sections, trimmed
from stepdial.errors import BadInput

HOW_TO_MARK = "{# demo #}the question{# reply #}the reply{# end #}"
_MARK = r"\{#-?\s*(?:%s)\s*-?#\}"
MARKED = re.compile(
    rf"{_MARK % 'demo'}(?P<asked>.*?){_MARK % 'reply'}\s*+(?P<reply>.*?)\s*+{_MARK % 'end ?(?:demo)?'}", re.DOTALL
)
# A line that only says that examples follow.
INTRODUCTION = re.compile(
    r"^[^\w\n<]*(?:(?:here|below|we|provide|these|are|is|see|consider|study|for|some|an?|few|the|following|two|three|four|five"
    r"|\d+|shot|worked|solved|labell?ed)[ -])*(?:examples?|demonstrations|demos)[^\w\n]*$",
    re.IGNORECASE | re.MULTILINE,
)
_HEADING = re.compile(
    r"^[^\w\n]*(?:\d+\. )?(?:Example|Sample|Demo|Case) ?#?\d+\b[^\n]{0,60}\s*\Z", re.IGNORECASE | re.MULTILINE
)
_LEAD_IN = re.compile(r"\n\s*\n(?:[^\n]*:\**|#{1,3} [^\n]*)\Z")
_FENCE = re.compile(r"^[ \t]*```.*$", re.MULTILINE)
_BREAK = re.compile(r"\n\s*?(?P<rule>[-=#*_]{3,})[ \t]*$|\n\s*\n|\n(?=#{1,3} )|\Z", re.MULTILINE)
_ANSWERS = re.compile(r"\banswer is\b|\\boxed|\n####|(?:\}|</[\w-]+>)[\s`]*\Z", re.IGNORECASE)
_CONCLUDES = re.compile(r"(?:^|\. )(?:So|Therefore|Thus)\b", re.MULTILINE)
_A_VALUE = re.compile(r"(?:\S+ ){0,2}\S*[^\s,:!]\s*")
_PLACEHOLDER = re.compile(r"<[^<>]*>|\[[A-Za-z_ ]*\]|\.\.\.|…|")
_MORE_OF_THE_QUESTION = re.compile(r"\A.*,\n|\?\s*\Z|^\W*\w[.)] ", re.MULTILINE)
_DESCRIBES = re.compile(r"(?:an?|the|one|some|your?)\b", re.IGNORECASE)
_ALIKE = 0.6
_DEEPEST = 5
_MOST_OPENERS = 20
_WORDS_OF_AN_ANSWER = 3


class Block(NamedTuple):
    """Where a demo stands: the `whole` of it with its heading or wrapper, its question, and its reply."""

    whole: Span
    asked: Span
    reply: Span
    parts: tuple[Section, ...] = ()


def blocks_in(text: str, asking: Asking, start: int, end: int) -> list[Block]:
    """The demos between two places of a text. Marks settle the matter."""
    marked = list(MARKED.finditer(text, start, end))
    if len(marked) != len(re.findall(_MARK % "demo", text[start:end])):
        raise BadInput(f"A demo's marks are not complete. Write each as {HOW_TO_MARK}.")
    if marked:
        return [Block(each.span(), trimmed(text, *each.span("asked")), each.span("reply")) for each in marked]
    finder = _Finder(text, asking)
    # Rules that stand before the examples may have the same labels as they do.
    introduced = INTRODUCTION.search(text, start, end) or _first_heading(text, start, end)
    found = finder.within(introduced.start(), end, are_examples=True) if introduced else []
    everywhere = finder.within(start, end)
    return everywhere if len(everywhere) > len(found) + bool(found) else found


def _first_heading(text: str, start: int, end: int) -> re.Match[str] | None:
    return re.compile(r"^[^\w\n]*Example ?#?1\b", re.IGNORECASE | re.MULTILINE).search(text, start, end)


@dataclass(frozen=True)
class _Finder:
    text: str
    asking: Asking

    def within(self, start: int, end: int, are_examples: bool = False, depth: int = 0) -> list[Block]:
        """The reading that finds the most demos. `are_examples` is whether a heading or a tag has said so."""
        found = sections(self.text, start, end)
        elements = [each for each in found if each.is_tag and not COUNTEREXAMPLE.search(each.name) and depth < _DEEPEST]
        readings = [self._wrapped(elements, are_examples)]
        openers = self._openers(found, are_examples)
        readings += [self._opened_by(name, found, start, end, are_examples) for name in openers]
        inner = (self.within(*each.inside, bool(EXAMPLE.fullmatch(each.name)), depth + 1) for each in elements)
        return max([*readings, [block for blocks in inner for block in blocks]], key=len)

    def _wrapped(self, elements: Sequence[Section], are_examples: bool) -> list[Block]:
        """Demos that each have a tag around them."""
        counts = Counter(each.name for each in elements)
        singular = {name for name in counts if EXAMPLE.fullmatch(name) and not name.endswith("s")}
        wrappers = [each for each in elements if each.name in singular or counts[each.name] > 1]
        groups = _usual([self._inside(each) for each in wrappers])
        blocks = (
            self._split(group, each.inside[1], are_examples or bool(EXAMPLE.fullmatch(each.name)))
            for each, group in zip(wrappers, groups, strict=True)
        )
        pairs = zip(wrappers, blocks, strict=True)
        return [block._replace(whole=self._with_heading(each.start, each.end)) for each, block in pairs if block]

    def _inside(self, wrapper: Section) -> list[Section]:
        start, end = wrapper.inside
        found = sections(self.text, start, end)
        loose = trimmed(self.text, start, found[0].start if found else end)
        is_the_question = loose[0] < loose[1] and not (found and self._asks(found[0].name))
        return [Section("", loose[0], loose, loose[1]), *found] if is_the_question else found

    def _openers(self, found: Sequence[Section], are_examples: bool) -> list[str]:
        """The names that a demo may begin with, the likeliest first."""
        counts = Counter(each.name for each in found if each.name != "step")
        repeated = {name for name, count in counts.items() if count > 1}
        # With nothing to say that it is a demo, a lone "Input" and "Output" may describe the task.
        has_a_demo = are_examples or any(REASONING.search(name) or name == "a" for name in counts)
        describing = {each.name for each in found if not has_a_demo and _DESCRIBES.match(self.text, each.inside[0])}
        lone = [name for name in counts if name in self.asking.names or (self._asks(name) and name not in describing)]
        names = [
            name for name in counts if (name in repeated or name in lone or are_examples) and not self._replies(name)
        ]
        names.sort(key=lambda name: (bool(EXAMPLE.fullmatch(name)), name not in {*repeated, *lone}, counts[name]))
        return names[:_MOST_OPENERS]

    def _opened_by(self, name: str, found: Sequence[Section], start: int, end: int, are_examples: bool) -> list[Block]:
        """Demos that each run from a section of this name to the next."""
        places = [at for at, each in enumerate(found) if each.name == name]
        groups = _usual([found[at:following] for at, following in pairwise([*places, len(found)])])
        if len(groups) == 1:
            groups = [self._of_one_demo(groups[0])]
        fences = [fence.start() for fence in _FENCE.finditer(self.text, start, end)]
        blocks: list[Block] = []
        endings: list[list[str]] = []
        for group, following in zip(groups, [*(each[0].start for each in groups[1:]), end], strict=True):
            first, last = group[0], group[-1]
            limit = first.start + len(
                _without_lead_in(self.text[first.start : enclosure_end(self.text, first.start, following)])
            )
            if not (block := self._split(group, limit, are_examples)):
                continue
            is_fenced = bisect(fences, first.start) % 2 == 1
            tail = last.end if last.is_tag else max(last.inside[0], block.reply[0])
            ends = list(self._ends(tail, max(limit, tail), is_fenced))[: 1 if last.is_tag else None]
            paragraphs = [self.text[a:b] for a, b in pairwise([tail, *(each.start() for each in ends)])]
            if last.start >= block.reply[0] and _A_VALUE.fullmatch(paragraphs[0]):
                count = 1  # What follows a labelled answer is more of the rules.
            else:
                count = _paragraphs_of_a_reply(paragraphs) if following < end else _of_the_last(paragraphs, endings)
            ending = ends[count - 1]
            endings.append(paragraphs[:count])
            reply = trimmed(self.text, block.reply[0], min(block.reply[1], ending.start()))
            whole = self._with_heading(first.start, ending.end() if ending["rule"] else max(reply[1], tail), is_fenced)
            blocks.append(block._replace(whole=whole, reply=reply))
        return blocks

    def _of_one_demo(self, group: Sequence[Section]) -> list[Section]:
        """With no other demo to compare it with, one ends at the first gap before a name that no demo would have."""
        for at, (before, each) in enumerate(pairwise(group), 1):
            is_known = self._asks(each.name) or self._replies(each.name) or REASONING.search(before.name)
            if not is_known and "\n\n" in self.text[before.start : each.start]:
                return list(group[:at])
        return list(group)

    def _ends(self, start: int, limit: int, is_fenced: bool) -> Iterator[re.Match[str]]:
        """Where a reply may end: after each paragraph or rule, up to the end of the fence that it is in."""
        fences = [fence.start() for fence in _FENCE.finditer(self.text, start, limit)]
        if is_fenced and fences:
            limit, fences = fences[0] - 1, []
        for found in _BREAK.finditer(self.text, start, max(start, limit)):
            if sum(fence < found.start() for fence in fences) % 2 == 0 or found.start() == limit:
                yield found
                if found.end() >= limit:
                    return

    def _split(self, group: Sequence[Section], end: int, are_examples: bool) -> Block | None:
        """The question and the reply among a demo's sections, if they have both."""
        if not group:
            return None
        at = self._reply_place(group, are_examples)
        parts = self._question_parts(group[:at])
        if not parts or _PLACEHOLDER.fullmatch(self.text[slice(*parts[-1].inside)]):
            return None
        if all(
            _DESCRIBES.match(self.text, each.inside[0]) and self.text[each.inside[0]].islower()
            for each in (group[0], group[-1])
        ):
            return None  # "Question: the input", "Answer: your answer"
        start = self._unlabelled_reply(parts[-1], group[at:], end)
        if start is not None:
            parts[-1] = parts[-1]._replace(inside=trimmed(self.text, parts[-1].inside[0], start), end=start)
            reply = trimmed(self.text, start, end)
        elif at == len(group):
            return None
        elif self._holds_the_reply(group[at:]):
            reply = group[at].inside if group[at].is_tag else trimmed(self.text, group[at].inside[0], end)
        else:
            reply = trimmed(self.text, group[at].start, end)
        if CUE.search(self.asking.template) and (cue := CUE.match(self.text[slice(*reply)])):
            reply = trimmed(self.text, reply[0] + cue.end(), reply[1])
        return Block(reply, (parts[0].start, parts[-1].end), reply, tuple(parts))

    def _reply_place(self, group: Sequence[Section], are_examples: bool) -> int:
        """How many of the sections are the question's."""
        # Beside a "B", an "A" is an option.
        names = [each.name for each in group]
        known = [
            at for at, name in enumerate(names) if at and self._replies(name) and (name != "a" or "b" not in names)
        ]
        is_a_question = are_examples or names[0] in self.asking.names
        at = known[0] if known else len(group)
        has_an_answer = not all(map(REASONING.search, names[at:]))
        return (
            at - 1
            if not has_an_answer and at > 1 and (known or is_a_question) and not self._asks(names[at - 1])
            else at
        )

    def _question_parts(self, group: Sequence[Section]) -> list[Section]:
        """A label that the template does not have, such as "Options:", is inside the value of its one variable."""
        parts: list[Section] = []
        for each in group:
            is_inside = parts and not parts[-1].is_tag and len(self.asking.variables) == 1
            if is_inside and each.name not in self.asking.names and not EXAMPLE.fullmatch(parts[-1].name):
                start = trimmed(self.text, parts[-1].inside[0], each.end)[0]
                parts[-1] = parts[-1]._replace(inside=(start, each.end), end=each.end)
            elif each.inside[0] < each.inside[1] or not parts:
                parts.append(each)
        return parts

    def _unlabelled_reply(self, asked: Section, rest: Sequence[Section], end: int) -> int | None:
        """Where the question's line ends, if the reply begins on the next with no label, as the model's will."""
        if self.asking.cue or asked.name not in self.asking.names:
            return None
        if rest and (WHOLE_REPLY.fullmatch(rest[0].name) or REASONING.search(rest[0].name)):
            return None
        limit = min(rest[0].start, end) if rest else end
        start = asked.end if asked.is_tag else self.text.find("\n", asked.inside[0], limit)
        is_a_reply = start >= 0 and re.search(r"\w", self.text[start:limit])
        return (
            start
            if is_a_reply
            and not _MORE_OF_THE_QUESTION.search(self.text[asked.inside[0] : limit][1:] if not asked.is_tag else "")
            else None
        )

    def _holds_the_reply(self, group: Sequence[Section]) -> bool:
        """Whether the first label or tag is the prompt's own, as "A:" is, and not one that the model writes."""
        first, *rest = group
        value = self.text[slice(*first.inside)]
        is_general = WHOLE_REPLY.fullmatch(first.name) or first.name == opening_name(self.asking.cue)
        if REASONING.search(first.name):
            return False
        if first.is_tag:
            is_spoken_of = re.search(rf"(?i)<{first.name.replace(' ', '.')}>(?:</[^<>]*>)? (?:XML )?tag", self.text)
            return bool(is_general and not is_spoken_of and not any(self._replies(each.name) for each in rest))
        if not (rest and value) or rest[0].is_tag:
            return bool(is_general or not rest)
        return bool(is_general and len(value.split()) > _WORDS_OF_AN_ANSWER and not REASONING.search(rest[-1].name))

    def _with_heading(self, start: int, end: int, is_fenced: bool = False) -> Span:
        """The span from the start of its line, with a fence that holds nothing else, and its numbered heading."""
        line = self.text.rfind("\n", 0, start) + 1
        start = start if self.text[line:start].strip(" \t>") else line
        above = self.text.rfind("\n", 0, max(start - 1, 0)) + 1
        if is_fenced and _FENCE.match(self.text, above) and (closing := _FENCE.match(self.text, end + 1)):
            start, end = above, closing.end()
        heading = _HEADING.search(self.text, max(start - 200, 0), start)
        is_own = _HEADING.match(self.text[start:end].partition("\n")[0])
        return heading.start() if heading and not is_own else start, end

    def _asks(self, name: str) -> bool:
        return name in self.asking.names or bool(QUESTION.fullmatch(name) and name != opening_name(self.asking.cue))

    def _replies(self, name: str) -> bool:
        return name not in self.asking.names and (_is_a_reply(name) or name == opening_name(self.asking.cue))


def _is_a_reply(name: str) -> bool:
    return bool(REASONING.search(name) or any(each.fullmatch(name) for each in (WHOLE_REPLY, ANSWER, SCORE)))


def _usual(groups: Sequence[Sequence[Section]]) -> list[list[Section]]:
    """Each demo's first section, and the first of each name that most have. Any other label is part of a text."""
    counts = Counter(name for group in groups for name in {each.name for each in group})
    kept = []
    for group in groups:
        firsts = {each.name: each for each in reversed(group)}
        # "Step 1:" opens the reasoning, unless it is inside a reply that has begun.
        step = firsts.pop("step") if "step" in firsts and group[0].name != "step" else None
        if step and not any(_is_a_reply(e.name) for e in group if e.start < step.start):
            firsts["steps"] = step._replace(name="steps")
        usual = [each for each in firsts.values() if 2 * counts[each.name] > len(groups) or each is group[0]]
        usual = [each for each in usual if each is group[0] or not EXAMPLE.fullmatch(each.name)]
        last = max((each.start for each in usual), default=0)
        usual += [each for each in firsts.values() if REASONING.search(each.name) and each.start < last]
        kept.append(_reaching(sorted({*usual}, key=lambda each: each.start), group))
    return kept


def _reaching(kept: Sequence[Section], group: Sequence[Section]) -> list[Section]:
    """The sections, with each label's text running on over those that were left out before the next."""
    found = []
    for each, following in pairwise(kept):
        end = max(other.end for other in group if other.start < following.start)
        found.append(each if each.is_tag or end == each.end else each._replace(inside=(each.inside[0], end), end=end))
    return [*found, *kept[-1:]]


def _without_lead_in(text: str) -> str:
    """A demo's text without what introduces the next."""
    text = text.rstrip(" \t>")
    if len(fences := list(_FENCE.finditer(text))) > 1 and not text[fences[-1].end() :].strip():
        between = text[fences[-2].end() : fences[-1].start()]
        text = text[: fences[-2].end()] if not _HEADING.sub("", between).strip() else text
    return _LEAD_IN.sub("", _HEADING.sub("", text).rstrip())


def _paragraphs_of_a_reply(paragraphs: Sequence[str]) -> int:
    """How many of the paragraphs before the next demo are a reply's: up to its last answer, or else all."""
    return max((count for count, each in enumerate(paragraphs, 1) if _ANSWERS.search(each)), default=len(paragraphs))


def _of_the_last(paragraphs: Sequence[str], others: Sequence[Sequence[str]]) -> int:
    """The same for the last demo, which more of the rules may follow, going by how the others end."""
    if not others:
        closes = (_ANSWERS.search(each) or _CONCLUDES.search(each) for each in paragraphs)
        return next((count for count, found in enumerate(closes, 1) if found), 1)
    most = max(map(len, others))
    if most == 1:
        return 1
    likeness = [
        max(SequenceMatcher(None, each[-80:], other[-1][-80:]).ratio() for other in others[-3:]) for each in paragraphs
    ]
    if max(likeness) > _ALIKE:
        return likeness.index(max(likeness)) + 1
    if len(paragraphs) > most:
        raise BadInput(f"It is not clear where the last demo ends. Mark each demo as {HOW_TO_MARK}.")
    return len(paragraphs)
