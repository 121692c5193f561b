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

__all__ = ["HOW_TO_MARK", "Shot", "asking_in", "own_text", "rules_in", "shots_in"]

_ACKNOWLEDGES = re.compile(
    r"(?:(?:ok(?:ay)?|sure|yes)\W+)?(?:understood|got it|acknowledged|i understand[.,!]|i(?:'m| am) ready)"
    r"|ok(?:ay)?[.!]\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Shot:
    """A demo as the model sees it, with its reply in this `message`.

    One inside a text has a `block`, and its reply is without the `indent` of its lines there. Any other is made of
    `turns`, and its reply may be the arguments of a `call`. `rules` are those that stand before its question.
    """

    asked: str
    reply: str
    message: int
    turns: range = range(0)
    call: ToolCall | None = None
    block: Block | None = None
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


def own_text(message: Mapping[str, Any]) -> str:
    """The text of a message that can be edited: all of it, or its last part that is text."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else next((p["text"] for p in reversed(content) if "text" in p), "")


def asking_in(file: PromptFile) -> Asking:
    """With a system message or earlier turns, a question is a whole turn, unless its message has demos too."""
    index = max(index for index, message in enumerate(file.messages) if message["role"] == "user")
    text = own_text(file.messages[index])
    bare = MARKED.sub(lambda marked: "_" * len(marked[0]), text)
    start = question_start(bare)
    to_the_end = Asking(index, start, text[start:])
    if any(_in_text(file, to_the_end, index, 0, start)):
        return to_the_end
    # The demos may follow the question.
    end = text.find("\n\n", max((tag.start() for tag in VARIABLE.finditer(bare)), default=start))
    first = Asking(index, start, text[start:end])
    if end > 0 and jinja.is_whole(first.template) and any(_in_text(file, first, index, end, len(text))):
        return first
    return Asking(index, 0, text) if index > 0 else to_the_end


def shots_in(file: PromptFile, asking: Asking) -> list[Shot]:
    """Whatever looks like a demo: turns or, if they outnumber a lone turn, the blocks of the latest message."""
    turns = list(_turns(file.messages[: asking.message + 1], forces_a_tool(file.settings)))
    if len(turns) > 1:
        return [_apart_from_rules(*turns), *turns[1:]]
    texts = [own_text(message) for message in file.messages[: asking.message + 1]]
    places = [(index, 0, len(text)) for index, text in enumerate(texts[:-1])]
    places += [(asking.message, asking.start + len(asking.template), len(texts[-1])), (asking.message, 0, asking.start)]
    found = (list(_in_text(file, asking, index, start, end)) for index, start, end in reversed(places))
    blocks = next(filter(None, found), [])
    return blocks if len(blocks) > len(turns) else turns


def rules_in(file: PromptFile, shots: Sequence[Shot]) -> str:
    """All the text of the prompt but its demos."""
    texts = []
    for index, message in enumerate(file.messages):
        blocks = [(*shot.block.whole, "") for shot in shots if shot.block and shot.message == index]
        if not any(index in shot.turns for shot in shots) or VARIABLE.search(text_of(message)):
            texts.append(text_of(message).removesuffix(own_text(message)) + edited(own_text(message), blocks))
    return "\n".join([*(shot.rules for shot in shots if shot.rules), *texts])


def _apart_from_rules(first: Shot, *others: Shot) -> Shot:
    """With no system message, the rules are the paragraphs that the first question has more than any other."""
    paragraphs = first.asked.split("\n\n")
    more = len(paragraphs) - max(len(other.asked.split("\n\n")) for other in others)
    if first.turns[0] > 0 or more < 1:
        return first
    return replace(first, asked="\n\n".join(paragraphs[more:]), rules="\n\n".join(paragraphs[:more]))


def _turns(messages: Sequence[Mapping[str, Any]], calls_are_replies: bool) -> Iterator[Shot]:
    for index in range(1, len(messages) - 1):
        question, message, following = messages[index - 1 : index + 2]
        # Turns with variables are the history of the question, and no demo.
        if question["role"] != "user" or not text_of(question) or jinja.variables([question, message]):
            continue
        asked, calls, reply = jinja.rendered(text_of(question), {}), calls_in(message), own_text(message)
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


def _in_text(file: PromptFile, asking: Asking, message: int, start: int, end: int) -> Iterator[Shot]:
    text = own_text(file.messages[message])
    try:
        blocks = blocks_in(text, asking, start, end)
    except UnclearEnd:
        if file.api is None:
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
            yield Shot(asked, reply.replace(f"\n{indent}", "\n"), message, block=block, indent=indent)
