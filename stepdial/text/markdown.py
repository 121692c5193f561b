"""Finding the steps in a model's reply while keeping all that stands around them: headings, bullets, blank lines."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stepdial.text.sentences import sentences, without_closing

_BOLD = r"\*\*[^*=\n]+\*\*:?"
# One with an equation in it is working, and no heading.
_HEADING = re.compile(
    rf"""^[ \t]*(?:\#{{1,6}}[ ][^=\n]*$
    |(?:[-*][ ]+|\d+[.)][ ]+)?{_BOLD}[ \t]*$
    |(?:\d+[.)][ ]+|(?=\*\*Step[ ]\d)){_BOLD}(?:(?<=:)|(?<=[:.]\*\*))  # the title of a step on its first line
    )""",
    re.MULTILINE | re.VERBOSE,
)
# A last sentence with no working in it, which leads up to the answer or has it in a box.
_CONCLUDES = re.compile(r"(?!.*=).*(?::|\\boxed.*)")
_NUMBER = re.compile(r"^([ \t#*]*(?:Step )?)(\d{1,2})\b", re.MULTILINE | re.IGNORECASE)


class Span(NamedTuple):
    """Where a step stands in a reply, and its `text` on one line, with no list marker or emphasis."""

    start: int
    end: int
    text: str


def step_spans(reply: str) -> list[Span]:
    """The steps of a reply. A heading, a line that opens a list and a closing "The answer is ..." are none."""
    spans: list[Span] = []
    for span in _sentence_spans(reply):
        if spans and _leads_into(last := spans[-1], span):
            if not reply[last.end : span.start].strip():
                span = Span(spans.pop().start, span.end, f"{last.text} {span.text}")
            elif "=" not in last.text:
                spans.pop()
        spans.append(span)
    spans = [span for span in spans if re.search(r"\w", span.text)]
    del spans[len(without_closing([span.text for span in spans])) :]
    return spans[:-1] if spans and _CONCLUDES.fullmatch(spans[-1].text) else spans


def renumbered(dropped: str, leads: Iterable[str]) -> Iterator[str]:
    """What stands before each later step, once the heading or marker `dropped` is gone from a numbered list."""
    gap = _NUMBER.search(dropped)
    for lead in leads:
        if gap and (item := _NUMBER.search(lead)) and (item[1], int(item[2])) == (gap[1], int(gap[2]) + 1):
            lead, gap = lead[: item.start(2)] + gap[2] + lead[item.end(2) :], item
        yield lead


def _leads_into(first: Span, second: Span) -> bool:
    """Whether nothing may come between the two: the first ends in a colon, or both are rows of a table."""
    return first.text.endswith((":", "：")) or (first.text.endswith("|") and second.text.startswith("|"))


def _sentence_spans(reply: str) -> Iterator[Span]:
    edges = [0, *(edge for heading in _HEADING.finditer(reply) for edge in heading.span()), len(reply)]
    for end, limit in zip(edges[::2], edges[1::2], strict=True):
        for sentence in sentences(reply[end:limit]):
            # The start is found backwards from the end, as a list's marker may look like the first word.
            for word in sentence.split():
                end = reply.index(word, end) + len(word)
            start = end
            for word in reversed(sentence.split()):
                start = reply.rindex(word, 0, start)
            yield Span(start, end, sentence.replace("**", ""))
