"""Finding a prompt's demos: turns of a chat, or blocks of text inside one message."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from programs.prompt_file import jinja
from programs.prompt_file.demos.asking import VARIABLE, Asking, question_start
from programs.prompt_file.demos.block_ends import HOW_TO_MARK, UnclearEnd
from programs.prompt_file.demos.block_parts import Block
from programs.prompt_file.demos.blocks import MARKED, blocks_in
from programs.prompt_file.demos.tool_calls import ToolCall, calls_in, results_in
from programs.prompt_file.file import PromptFile
from programs.prompt_file.nodes import edited
from programs.prompt_file.schemas import forces_a_tool
from programs.prompt_file.sections import TextSection
from programs.transcript import text_of
from stepdial.errors import BadInput
from stepdial.models.caching import blocks_of

__all__ = ["HOW_TO_MARK", "Shot", "asking_in", "rules_in", "shots_in", "texts_of"]

_ACKNOWLEDGES = re.compile(
    r"(?:(?:ok(?:ay)?|sure|yes)\W+)?(?:understood|got it|acknowledged|i understand[.,!]|i(?:'m| am) ready)"
    r"|ok(?:ay)?[.!]\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Shot:
    """A demo as the model sees it, with its reply in this `message`.

    One inside a text has a `block` in the message's text number `part`, and its reply is without the `indent` of its
    lines there. Any other is made of `turns`, and its reply may be the arguments of a `call`. `rules` are those that
    stand before its question.
    """

    asked: str
    reply: str
    message: int
    turns: range = range(0)
    call: ToolCall | None = None
    block: Block | None = None
    part: int = 0
    indent: str = ""
    rules: str = ""

    @property
    def parts(self) -> list[TextSection]:
        """The sections of the question, with their places in `asked`."""
        if not self.block or len(self.asked) != self.block.asked[1] - (at := self.block.asked[0]):
            return []
        return [
            part._replace(start=part.start - at, inside=(part.inside[0] - at, part.inside[1] - at), end=part.end - at)
            for part in self.block.parts
        ]


def texts_of(message: Mapping[str, Any]) -> list[str]:
    """The text of a message, or that of each of its parts that is text."""
    return [part["text"] for part in blocks_of(message) if "text" in part] or [""]


def asking_in(file: PromptFile) -> Asking:
    """With a system message or earlier turns, a question is a whole text, unless that has demos too."""
    index = max((index for index, message in enumerate(file.messages) if message["role"] == "user"), default=0)
    texts = texts_of(file.messages[index])
    part = max(range(len(texts)), key=lambda part: (bool(VARIABLE.search(texts[part])), part))
    text = texts[part]
    bare = MARKED.sub(lambda marked: "_" * len(marked[0]), text)
    start = question_start(bare)
    to_the_end = Asking(index, start, text[start:], part)
    if any(_in_text(file, to_the_end, index, part, 0, start)):
        return to_the_end
    # The demos may follow the question.
    end = text.find("\n\n", max((tag.start() for tag in VARIABLE.finditer(bare)), default=start))
    first = Asking(index, start, text[start:end], part)
    if end > 0 and jinja.is_whole(first.template) and any(_in_text(file, first, index, part, end, len(text))):
        return first
    return Asking(index, 0, text, part) if index > 0 else to_the_end


def shots_in(file: PromptFile, asking: Asking) -> list[Shot]:
    """Whatever looks like a demo: turns or, if they outnumber a lone turn, the blocks of the latest message."""
    turns = list(_turns(file.messages[: asking.message + 1], forces_a_tool(file.settings)))
    if len(turns) < 2:
        found = (list(_in_message(file, asking, index)) for index in range(asking.message, -1, -1))
        if len(blocks := next(filter(None, found), [])) > len(turns):
            return blocks
    return [_apart_from_rules(file, asking, *turns), *turns[1:]] if turns else []


def rules_in(file: PromptFile, shots: Sequence[Shot]) -> str:
    """All the text of the prompt but its demos."""
    texts = [shot.rules for shot in shots if shot.rules]
    for index, message in enumerate(file.messages):
        if not any(index in shot.turns for shot in shots) or VARIABLE.search(text_of(message)):
            for part, text in enumerate(texts_of(message)):
                blocks = [shot.block for shot in shots if shot.block and (shot.message, shot.part) == (index, part)]
                texts.append(edited(text, [(*block.whole, text[slice(*block.aside)]) for block in blocks]))
    return "\n".join(texts)


def _apart_from_rules(file: PromptFile, asking: Asking, first: Shot, *others: Shot) -> Shot:
    asked = [other.asked for other in others]
    start = _lead_start(first.asked, asked, asking.template)
    if start is None:
        start = _surplus_end(file, first, asked)
    return replace(first, asked=first.asked[start:], rules=first.asked[:start])


def _lead_start(first: str, others: Sequence[str], template: str) -> int | None:
    """Where the first question has the words that open the others, and that lead to the template's variable."""
    lines = VARIABLE.split(template)[0].splitlines(keepends=True)
    for lead in filter(None, ("".join(lines[at:]).strip() for at in range(len(lines)))):
        if lead in first and all(other.lstrip().startswith(lead) for other in others):
            return len(first.rsplit(lead, max(each.count(lead) for each in (template, *others)))[0])
    return None


def _surplus_end(file: PromptFile, first: Shot, others: Sequence[str]) -> int:
    """Where the parts, paragraphs or lines end that the first question has more than any other."""
    own, *later = (texts_of(message) for message in file.messages[first.turns[0] :])
    if (more := len(own) - max(map(len, later))) > 0:
        return len(jinja.rendered("".join(own[:more]), {}))
    if first.turns[0] > 0 and not others:
        return 0
    # After a system message, less than a question's length is more of the question.
    least = max(map(len, others)) if first.turns[0] > 0 else 0
    for gap in ("\n\n", "\n") if others else ("\n\n",):
        most = max((other.strip().count(gap) for other in others), default=0) + 1
        surplus, *question = first.asked.rstrip().rsplit(gap, most)
        if len(question) == most and len(surplus) > least:
            return len(surplus + gap)
    return 0


def _turns(messages: Sequence[Mapping[str, Any]], calls_are_replies: bool) -> Iterator[Shot]:
    for index in range(1, len(messages) - 1):
        question, message, following = messages[index - 1 : index + 2]
        # Turns with variables are the history of the question, and no demo.
        if question["role"] != "user" or not text_of(question) or jinja.variables([question, message]):
            continue
        asked, calls, reply = jinja.rendered(text_of(question), {}), calls_in(message), texts_of(message)[-1]
        if len(calls) == 1 and calls_are_replies and results_in(following) == [calls[0].id]:
            # Some frameworks have the assistant say a last word after the result.
            is_alone = following["role"] != "user" or not text_of(following)
            has_a_last_word = is_alone and index + 2 < len(messages) and messages[index + 2]["role"] == "assistant"
            arguments = calls_in(jinja.rendered(message, {}))[0].arguments
            yield Shot(asked, arguments, index, range(index - 1, index + 2 + has_a_last_word), calls[0])
        elif message["role"] == "assistant" and reply == text_of(message) and not (calls or results_in(question)):
            only_agrees = _ACKNOWLEDGES.match(reply) and len(reply) < len(asked)
            if not only_agrees:
                yield Shot(asked, jinja.rendered(reply, {}), index, range(index - 1, index + 1))


def _in_message(file: PromptFile, asking: Asking, message: int) -> Iterator[Shot]:
    for part, text in enumerate(texts_of(file.messages[message])):
        if (message, part) == (asking.message, asking.part):
            after = _in_text(file, asking, message, part, asking.start + len(asking.template), len(text))
            yield from list(_in_text(file, asking, message, part, 0, asking.start)) or after
        else:
            yield from _in_text(file, asking, message, part, 0, len(text))


def _in_text(file: PromptFile, asking: Asking, message: int, part: int, start: int, end: int) -> Iterator[Shot]:
    text = texts_of(file.messages[message])[part]
    try:
        blocks = blocks_in(text, asking, start, end)
    except UnclearEnd:
        if not file.is_from_a_log:
            raise
        return  # Nobody can mark the demos of a log, so they stay as they are.
    for block in blocks:
        # A block with a variable, or half of a condition, is no demo.
        with suppress(BadInput):
            asked, reply = (jinja.rendered(text[slice(*span)], {}) for span in (block.asked, block.reply))
            line = text[text.rfind("\n", 0, block.reply[0]) + 1 : block.reply[0]]
            indent = line.removesuffix(line.lstrip(" \t>"))
            if not all(each.startswith(indent) or not each for each in reply.split("\n")[1:]):
                indent = ""
            yield Shot(asked, reply.replace(f"\n{indent}", "\n"), message, block=block, part=part, indent=indent)
