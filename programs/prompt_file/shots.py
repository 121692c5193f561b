"""Finding a prompt's demos: turns of a chat, or blocks of text inside one message."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from programs.prompt_file import jinja
from programs.prompt_file.file import PromptFile
from programs.transcript import text_of
from stepdial.errors import BadInput

MARKS = ("{# demo #}", "{# reply #}", "{# end #}")
HOW_TO_MARK = "{}the question{}the reply{}".format(*MARKS)
_MARK = r"\{#-?\s*(?:%s)\s*-?#\}"
_MARKED = re.compile(
    rf"{_MARK % 'demo'}(?P<asked>.*?){_MARK % 'reply'}\s*+(?P<reply>.*?)\s*+{_MARK % 'end ?(?:demo)?'}", re.DOTALL
)
_USUAL_OPENERS = "Q|Question|Problem|Input|User|Human|Customer|Text"
_USUAL_CUES = "A|Output|Assistant|AI|Response|Reply|Solution"
_LABEL = re.compile(r"[ \t]*(?:[^\n:{}]{1,40}:|<[\w-]+>|#+ [^\n{}]{1,40}$)")
_OPENER = re.compile(r"[^\W\d_][\w ]{0,20}:\s+")
_HEADING = re.compile(r"^(?:[^\w\n]*Example ?\d+\W*|<example[^>\n]*>)\n\Z", re.IGNORECASE | re.MULTILINE)
_LEAD_IN = re.compile(r"\n\s*\n[^\n]*:\Z")
_REPLY_END = re.compile(r"\n(?:\s*\n|(?P<rule>[-=#*]{3,}|</example>)[ \t]*$)|\Z", re.MULTILINE)

Span = tuple[int, int]


@dataclass(frozen=True)
class Shot:
    """A demo as the model sees it, with its reply in this `message`.

    Only one inside a text has a `block`, which is the whole of it, and an `asked_span`.
    """

    asked: str
    reply: str
    message: int
    reply_span: Span
    block: Span | None = None
    asked_span: Span = (0, 0)


@dataclass(frozen=True)
class Asking:
    """The part of the prompt that asks one question: this `message` from `start` on."""

    message: int
    start: int
    template: str

    def values_in(self, asked: str) -> dict[str, str] | None:
        """The values that would give a demo's question. None if it is worded otherwise, or the template has logic."""
        pieces = jinja.PLAIN_VARIABLE.split(self.template.strip())
        fixed, names = pieces[::2], pieces[1::2]
        if not names or any(map(jinja.OPENER.search, fixed)):
            return None
        # A demo may leave out the instructions that stand around the question.
        for ends in ((fixed[0], fixed[-1]), (fixed[0].rpartition("\n")[2], fixed[-1].partition("\n")[0])):
            # The groups are atomic, or many variables would be tried in every combination.
            between = "".join(f"(?>(.*?){re.escape(text)})" for text in fixed[1:-1])
            pattern = f"{re.escape(ends[0])}{between}(.*?){re.escape(ends[1])}"
            if match := re.fullmatch(pattern, asked.strip(), re.DOTALL):
                return dict(zip(names, match.groups(), strict=True))
        return None

    def asked(self, values: Mapping[str, str], like: Shot | None) -> str:
        """The question of a new demo. Inside a text it has the labels of the demo that it is `like`."""
        asked = jinja.rendered(self.template, values)
        if like is None or like.block is None:
            return str(asked)
        asked, cue = asked.strip(), like.asked.partition("\n")[2].rpartition("\n")[2]
        if (opener := _OPENER.match(like.asked)) and not asked.startswith(opener[0].strip()):
            asked = opener[0] + (next(iter(values.values())) if len(values) == 1 else asked)
        return f"{asked}\n{cue}" if _LABEL.fullmatch(cue) and not asked.endswith(cue) else str(asked)


def has_an_unclear_end(reply: str) -> bool:
    """Whether a demo with this reply, inside a text, could not be told from what follows it without marks."""
    return len(_REPLY_END.findall(reply)) > 1


def own_text(message: Mapping[str, Any]) -> str:
    """The text of a message that can be edited: all of it, or its last part that is text."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else next((p["text"] for p in reversed(content) if "text" in p), "")


def asking_in(file: PromptFile) -> Asking:
    """With a system message or earlier turns, a question is a whole turn. Otherwise it ends the one message."""
    index = max(index for index, message in enumerate(file.messages) if message["role"] == "user")
    text = own_text(file.messages[index])
    start = _question_start(text)
    is_a_turn = index > 0 and not any(_blocks(text[:start], text[start:], index))
    return Asking(index, 0, text) if is_a_turn else Asking(index, start, text[start:])


def shots_in(file: PromptFile, asking: Asking) -> list[Shot]:
    """Whatever looks like a demo: turns or, with none, blocks in the latest message that has any."""
    if turns := list(_turns(file.messages[: asking.message])):
        return turns
    texts = [*map(own_text, file.messages[: asking.message]), own_text(file.messages[asking.message])[: asking.start]]
    for index, text in reversed(list(enumerate(texts))):
        if blocks := list(_blocks(text, asking.template, index)):
            return blocks
    return []


def _turns(messages: list[dict[str, Any]]) -> Iterator[Shot]:
    for index in range(1, len(messages)):
        pair = messages[index - 1 : index + 1]
        reply = own_text(pair[1])
        # Turns with variables are the history of the question, and no demo.
        if (
            [m["role"] for m in pair] == ["user", "assistant"]
            and reply == text_of(pair[1])
            and not jinja.variables(pair)
        ):
            yield Shot(jinja.rendered(text_of(pair[0]), {}), jinja.rendered(reply, {}), index, (0, len(reply)))


def _question_start(text: str) -> int:
    """The first line of the last run of paragraphs that have variables, with any label on the line above."""
    bare = _MARKED.sub(lambda marked: "_" * len(marked[0]), text)
    tags = [tag.start() for tag in re.finditer(r"\{\{-?\s*[^\s'\"-]|\{%-?\s*(?!raw|endraw)\w", bare)]
    if not tags:
        return len(text)
    starts = [tag for before, tag in pairwise([-1, *tags]) if before < 0 or _are_apart(bare[before:tag])]
    for tag in reversed(starts):
        start = bare.rfind("\n", 0, tag) + 1
        above = bare.rfind("\n", 0, max(start - 1, 0)) + 1
        if not bare[start:tag].strip() and _LABEL.fullmatch(bare[above:start].rstrip()):
            start = above
        if jinja.is_whole(text[start:]):
            return start
    return 0


def _are_apart(between: str) -> bool:
    return len(re.findall(r"\n[ \t]*\n", between)) > 1 or between.count("\n") > 4


def _blocks(text: str, asking: str, message: int) -> Iterator[Shot]:
    marked = list(_MARKED.finditer(text))
    if len(marked) != len(re.findall(_MARK % "demo", text)):
        raise BadInput(f"A demo's marks are not complete. Write each as {HOW_TO_MARK}.")
    places = [(each.span(), each.span("asked"), each.span("reply")) for each in marked] or _labelled(text, asking)
    for block, asked, reply in places:
        # A block with a variable, or half of a condition, is no demo.
        with suppress(BadInput):
            question, answer = (jinja.rendered(text[start:end], {}) for start, end in (asked, reply))
            yield Shot(question.strip(), answer, message, reply, block, asked)


def _labelled(text: str, asking: str) -> list[tuple[Span, Span, Span]]:
    """Blocks with the labels of the question itself, as in "Q: {{ question }}" and "A:", or else with usual ones."""
    lines = [line for line in asking.splitlines() if line.strip()]
    labels = [re.escape(label[0].strip()) for line in lines if (label := _LABEL.match(line))]
    names = "".join(f"|{name}" for name in jinja.variables(asking))
    ways = [(rf"(?i:{_USUAL_OPENERS}{names}):", rf"(?i:{_USUAL_CUES}):")]
    if lines and _LABEL.match(lines[0]):
        ends_in_a_cue = len(lines) > 1 and _LABEL.fullmatch(lines[-1].rstrip())
        ways = [(labels[0], labels[-1] if ends_in_a_cue else ways[0][1]), (labels[0], rf"{labels[-1]}.*\n"), *ways]
    ways.append((ways[-1][0], "(?=(?i:Reasoning|Thought|Analysis|Explanation):)|(?i:Answer):"))
    return next(filter(None, (list(_between(text, opener, cue)) for opener, cue in ways)), [])


def _between(text: str, opener: str, cue: str) -> Iterator[tuple[Span, Span, Span]]:
    starts = [found.start() for found in re.finditer(rf"^[ \t]*{opener}", text, re.MULTILINE)]
    most_paragraphs = 1
    for start, following in pairwise([*starts, len(text)]):
        limit = start + len(_LEAD_IN.sub("", _HEADING.sub("", text[start:following]).rstrip()))
        if cued := re.compile(rf"^[ \t]*(?:{cue})\s*", re.MULTILINE).search(text, start, limit):
            ends = list(_REPLY_END.finditer(text, cued.end(), limit))
            paragraphs = next((place for place, end in enumerate(ends, 1) if end["rule"]), len(ends))
            if following < len(text):
                most_paragraphs = max(most_paragraphs, paragraphs)
            elif most_paragraphs == 1:
                paragraphs = 1  # What follows the last demo is more of the instruction.
            elif paragraphs > most_paragraphs:
                raise BadInput(f"It is not clear where the last demo ends. Mark each demo as {HOW_TO_MARK}.")
            end, heading = ends[paragraphs - 1], _HEADING.search(text[:start])
            block = (heading.start() if heading else start, end.end() if end["rule"] else end.start())
            yield block, (start, cued.end()), (cued.end(), end.start())
