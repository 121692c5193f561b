"""Finding the demos inside a text: between marks, in tags, or under labels and headings."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from programs.prompt_file.demos.asking import Asking
from programs.prompt_file.demos.block_ends import (
    FENCE,
    HOW_TO_MARK,
    breaks,
    furthest_end,
    is_a_value,
    paragraphs_of_a_reply,
    paragraphs_of_the_last,
    with_heading,
)
from programs.prompt_file.demos.block_parts import Block, Splitter
from programs.prompt_file.demos.block_rules import with_asides, without_bad_examples
from programs.prompt_file.names import COUNTEREXAMPLE, EXAMPLE, REASONING, is_of_a_reply
from programs.prompt_file.sections import TextSection, sections, trimmed
from stepdial.errors import BadInput

_MARK = r"\{#-?\s*(?:%s)\s*-?#\}"
MARKED = re.compile(
    rf"{_MARK % 'demo'}(?P<asked>.*?){_MARK % 'reply'}\s*+(?P<reply>.*?)\s*+{_MARK % 'end ?(?:demo)?'}", re.DOTALL
)
# A line that only says that examples follow.
INTRODUCTION = re.compile(
    r"^[^\w\n<]*(?:(?:here|below|we|provide|these|are|is|see|consider|study|for|some|an?|few|the|following"
    r"|two|three|four|five|\d+|shot|good|worked|solved|labell?ed)[ -])*(?:examples?|demonstrations|demos)[^\w\n]*$",
    re.IGNORECASE | re.MULTILINE,
)
_FIRST_HEADING = re.compile(r"^[^\w\n]*Example ?#?1\b", re.IGNORECASE | re.MULTILINE)
_DEEPEST = 5
_MOST_OPENERS = 20


def blocks_in(text: str, asking: Asking, start: int, end: int) -> list[Block]:
    """The demos between two places of a text. Marks settle the matter."""
    marked = list(MARKED.finditer(text, start, end))
    if len(marked) != len(re.findall(_MARK % "demo", text[start:end])):
        raise BadInput(f"A demo's marks are not complete. Write each as {HOW_TO_MARK}.")
    if marked:
        return [Block(each.span(), trimmed(text, *each.span("asked")), each.span("reply")) for each in marked]
    finder = _Finder(text, asking)
    # Rules that stand before the examples may have the same labels as they do.
    introduced = INTRODUCTION.search(text, start, end) or _FIRST_HEADING.search(text, start, end)
    found = finder.within(introduced.start(), end, are_examples=True) if introduced else []
    everywhere = finder.within(start, end)
    return without_bad_examples(text, start, everywhere if len(everywhere) > len(found) + bool(found) else found)


class _Finder(Splitter):
    def within(self, start: int, end: int, are_examples: bool = False, depth: int = 0) -> list[Block]:
        """The reading that finds the most demos."""
        found = sections(self.text, start, end)
        elements = [each for each in found if each.is_tag and not COUNTEREXAMPLE.search(each.name) and depth < _DEEPEST]
        readings = [self._wrapped(elements, are_examples)]
        openers = self._openers(found, are_examples)
        readings += [self._opened_by(name, found, start, end, are_examples) for name in openers]
        inner = (self.within(*each.inside, bool(EXAMPLE.fullmatch(each.name)), depth + 1) for each in elements)
        return max([*readings, [block for blocks in inner for block in blocks]], key=len)

    def _wrapped(self, elements: Sequence[TextSection], are_examples: bool) -> list[Block]:
        """Demos that each have a tag around them."""
        counts = Counter(each.name for each in elements)
        singular = {name for name in counts if EXAMPLE.fullmatch(name) and not name.endswith("s")}
        wrappers = [each for each in elements if each.name in singular or counts[each.name] > 1]
        groups = _usual([self._inside(each) for each in wrappers])
        blocks = self.split(groups, [each.inside[1] for each in wrappers], are_examples or bool(singular))
        pairs = [(each, block) for each, block in zip(wrappers, blocks, strict=True) if block]
        whole = [block._replace(whole=with_heading(self.text, each.start, each.end)) for each, block in pairs]
        return with_asides(self.text, whole, [each.inside[1] for each, _ in pairs])

    def _inside(self, wrapper: TextSection) -> list[TextSection]:
        start, end = wrapper.inside
        found = sections(self.text, start, end)
        loose = trimmed(self.text, start, found[0].start if found else end)
        is_the_question = loose[0] < loose[1] and not (found and self.asks(found[0].name))
        return [TextSection("", loose[0], loose, loose[1]), *found] if is_the_question else found

    def _openers(self, found: Sequence[TextSection], are_examples: bool) -> list[str]:
        """The names that a demo may begin with, the likeliest first."""
        counts = Counter(each.name for each in found if each.name != "step")
        repeated = {name for name, count in counts.items() if count > 1}
        # With nothing to say that it is a demo, a lone "Input" and "Output" may describe the task.
        has_a_demo = are_examples or any(REASONING.search(name) or name == "a" for name in counts)
        describing = {each.name for each in found if not has_a_demo and self.describes(each)}
        lone = [name for name in counts if name in self.asking.names or (self.asks(name) and name not in describing)]
        names = [
            name for name in counts if (name in repeated or name in lone or are_examples) and not self.replies(name)
        ]
        names.sort(key=lambda name: (bool(EXAMPLE.fullmatch(name)), name not in {*repeated, *lone}, counts[name]))
        return names[:_MOST_OPENERS]

    def _opened_by(
        self, name: str, found: Sequence[TextSection], start: int, end: int, are_examples: bool
    ) -> list[Block]:
        """Demos that each run from a section of this name to the next."""
        places = [at for at, each in enumerate(found) if each.name == name]
        groups = _usual([found[at:following] for at, following in pairwise([*places, len(found)])])
        if len(groups) == 1:
            groups = [self._of_one_demo(groups[0])]
        fences = [fence.start() for fence in FENCE.finditer(self.text, start, end)]
        followings = [*(group[0].start for group in groups[1:]), end]
        ends = [furthest_end(self.text, group[0].start, at) for group, at in zip(groups, followings, strict=True)]
        blocks: list[Block] = []
        replies: list[list[str]] = []
        for group, limit, block in zip(groups, ends, self.split(groups, ends, are_examples), strict=True):
            if block is None:
                continue
            first, last = group[0], group[-1]
            is_fenced = bisect(fences, first.start) % 2 == 1
            tail = last.end if last.is_tag else max(last.inside[0], block.reply[0])
            stops = breaks(self.text, tail, limit, is_fenced)
            paragraphs = [self.text[a:b] for a, b in pairwise([tail, *(each.start() for each in stops)])]
            if last.is_tag or (last.start >= block.reply[0] and is_a_value(paragraphs[0])):
                count = 1  # What follows an answer in its place is more of the rules.
            elif group is groups[-1]:
                count = paragraphs_of_the_last(paragraphs, replies)
            else:
                count = paragraphs_of_a_reply(paragraphs)
            replies.append(paragraphs[:count])
            ending = stops[count - 1]
            reply = trimmed(self.text, block.reply[0], min(block.reply[1], ending.start()))
            closed = ending.end() if ending["rule"] else max(reply[1], tail)
            blocks.append(block._replace(whole=with_heading(self.text, first.start, closed, is_fenced), reply=reply))
        return with_asides(self.text, blocks, [block.reply[1] for block in blocks])

    def _of_one_demo(self, group: Sequence[TextSection]) -> list[TextSection]:
        """With no other demo to compare it with, one ends at the first gap before a name that no demo would have."""
        for at, (before, each) in enumerate(pairwise(group), 1):
            is_known = self.asks(each.name) or self.replies(each.name) or REASONING.search(before.name)
            if not is_known and "\n\n" in self.text[before.start : each.start]:
                return list(group[:at])
        return list(group)


def _usual(groups: Sequence[Sequence[TextSection]]) -> list[list[TextSection]]:
    """Each demo's first section, and the first of each name that most have. Any other label is part of a text."""
    counts = Counter(name for group in groups for name in {each.name for each in group})
    kept = []
    for group in groups:
        firsts = {each.name: each for each in reversed(group)}
        # "Step 1:" opens the reasoning, unless it is inside a reply that has begun.
        step = firsts.pop("step") if "step" in firsts and group[0].name != "step" else None
        if step and not any(is_of_a_reply(each.name) for each in group if each.start < step.start):
            firsts["steps"] = step._replace(name="steps")
        usual = [each for each in firsts.values() if 2 * counts[each.name] > len(groups) or each is group[0]]
        usual = [each for each in usual if each is group[0] or not EXAMPLE.fullmatch(each.name)]
        last = max((each.start for each in usual), default=0)
        usual += [each for each in firsts.values() if REASONING.search(each.name) and each.start < last]
        kept.append(_reaching(sorted({*usual}, key=lambda each: each.start), group))
    return kept


def _reaching(kept: Sequence[TextSection], group: Sequence[TextSection]) -> list[TextSection]:
    """The sections, with each label's text running on over those that were left out before the next."""
    found = []
    for each, following in pairwise(kept):
        end = max(other.end for other in group if other.start < following.start)
        found.append(each if each.is_tag or end == each.end else each._replace(inside=(each.inside[0], end), end=end))
    return [*found, *kept[-1:]]
