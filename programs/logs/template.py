"""From a prompt's calls to the template of what they share, and from one call to the question that fills it in."""

import keyword
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from programs.logs.calls import LoggedCall
from programs.logs.shared_text import shared_pieces, values_between
from programs.prompt_file import jinja
from programs.prompt_file.file import PromptFile
from programs.prompt_file.passthrough import Passthrough
from programs.transcript import text_of
from stepdial.digest import digest
from stepdial.files import as_json
from stepdial.tasks import Question
from stepdial.tasks.task import variables_as_text
from stepdial.text.objects import with_strings

Message = dict[str, Any]

FILE_NAME = "request.json"
_LABEL = re.compile(r"""(?:<([a-z][\w-]{0,20})[^<>]*>|\b([a-z]{2,20})["*]*:)[\s"*`]*\Z""", re.IGNORECASE | re.ASCII)
# Names that mean something else to Jinja, or to a scorer.
_TAKEN = {"self", "loop", "none", "true", "false", "range", "dict", "cycler", "joiner", "namespace", "answer"}


def template_of(calls: Sequence[LoggedCall]) -> PromptFile:
    """The request that the calls share, in their own wire format, with a variable wherever their text differs."""
    first, names = calls[0], list[str]()
    head = [_merged(_messages_at(at, calls), names) for at in range(_head_length(calls))]
    asking = [call.messages[call.asking] for call in calls]
    if not _are_alike(asking):
        # Of the text beside an image, the first part or the last may hold the instructions.
        sides = ([{"role": "user", "content": (_texts(each) or [""])[at]} for each in asking] for at in (-1, 0))
        asking = max(sides, key=lambda side: sum(map(len, shared_pieces([each["content"] for each in side]))))
    tails = [call.messages[call.asking + 1 :] for call in calls]
    tail = [_merged([each], names) for each in tails[0]] if all(each == tails[0] for each in tails) else []

    differing = {name for name, value in first.settings.items() if any(c.settings.get(name) != value for c in calls)}
    body = {name: value for name, value in first.request.items() if name not in differing}
    if any(not isinstance(call.request[first.wire.turns], str) for call in calls):
        body[first.wire.turns] = []
    if not (head and all(call.request.get(first.wire.system) for call in calls)):
        body.pop(first.wire.system, None)
    body = first.wire.with_messages(body, [*head, _merged(asking, names), *tail])
    return PromptFile(FILE_NAME, as_json(body), api=first.wire.api)


def question_in(call: LoggedCall, template: PromptFile) -> Question | None:
    """The question with which the template gives this very call, or None if it is a call of another prompt."""
    at = max(place for place, message in enumerate(template.messages) if message["role"] == "user")
    *head, asking = template.messages[: at + 1]
    tail, own, after = template.messages[at + 1 :], call.messages[call.asking], call.messages[call.asking + 1 :]
    if call.asking < len(head) or (tail and len(after) != len(tail)):
        return None
    settings = {name: value for name, value in call.settings.items() if name not in template.settings}
    first, more = _cut_like(template.messages[0], call.messages[0])
    opening, before = [first, *call.messages[1:]][: len(head)], call.messages[len(head) : call.asking]
    passed = Passthrough(before, () if tail else after, more_system=more, settings=settings, tail=len(tail))
    if not _are_alike([asking, own]):
        own, parts = _text_apart(own, asking)
        passed = replace(passed, parts=parts)
    values: dict[str, str] = {}
    for shared, message in zip([*head, asking, *tail], [*opening, own, *after], strict=False):
        if (found := _values(shared, message)) is None:
            return None
        values |= found
    media = [part for part in passed.parts if part.get("text", "") is not None]
    others = [*({"content": [part]} for part in (*more, *media)), *passed.after]
    text = "\n".join([*map(_as_text, before), variables_as_text(values), *map(_as_text, others)])
    # The calls of one conversation open alike.
    conversation, fields = digest(call.messages[: len(head) + 1]), values | passed.as_cell()
    return Question(text.strip(), "", id=digest(call.messages), fields=fields, group=conversation)


def _head_length(calls: Sequence[LoggedCall]) -> int:
    """How many messages open every call: those that are the same, and instructions or context that differ in text."""
    for at in range(most := min(call.asking for call in calls)):
        messages = _messages_at(at, calls)
        is_context = messages[0]["role"] in ("system", "developer") or all(
            call.asking == most and all(each["role"] == "user" for each in call.messages[at:most]) for call in calls
        )
        if not (all(each == messages[0] for each in messages) or (is_context and _are_alike(messages))):
            # A user's turn that is the same, but is answered differently, opens a conversation.
            return at - (at > 0 and messages[0]["role"] == "assistant" and calls[0].messages[at - 1]["role"] == "user")
    return most


def _messages_at(place: int, calls: Sequence[LoggedCall]) -> list[Message]:
    """Each call's message there. An opening system message has only as many parts as all of them have."""
    messages = [call.messages[place] for call in calls]
    shortest = min(messages, key=lambda message: len(message.get("content") or ""))
    return [_cut_like(shortest, message)[0] if place == 0 else message for message in messages]


def _cut_like(shared: Message, message: Message) -> tuple[Message, list[Message]]:
    """A system message with no more parts than the shared one, and the parts that it has beyond those."""
    theirs, ours = shared.get("content"), message.get("content")
    if message["role"] == "system" and isinstance(theirs, list) and isinstance(ours, list):
        return message | {"content": ours[: len(theirs)]}, ours[len(theirs) :]
    return message, []


def _merged(messages: Sequence[Message], names: list[str]) -> Message:
    """One template for messages that differ in text alone. The variables that it takes are added to `names`."""
    texts = []
    for alike in zip(*map(_texts, messages), strict=True):
        *pieces, last = shared_pieces(alike)
        text = ""
        for piece in pieces:
            names.append(_name_after(piece, names))
            text += _before(piece, names[-1])
        texts.append(text + _escaped(last))
    return _with_texts(with_strings(messages[0], _escaped), texts)


def _values(shared: Message, message: Message) -> dict[str, str] | None:
    if not _are_alike([shared, with_strings(message, _escaped)]):
        return None
    values: dict[str, str] = {}
    for template, text in zip(_texts(shared), _texts(message), strict=True):
        pieces, names = _pieces(template)
        if (found := values_between(pieces, text)) is None:
            return None
        values |= zip(names, found, strict=True)
    return values


def _text_apart(message: Message, shared: Message) -> tuple[Message, list[Message]]:
    """The text of a message that the template takes, and the message's parts with a gap in its place."""
    parts = message["content"] if isinstance(message["content"], list) else []
    for at, part in reversed(list(enumerate(parts))):
        if "text" in part and _values(shared, text := {"role": "user", "content": part["text"]}) is not None:
            return text, [*parts[:at], part | {"text": None}, *parts[at + 1 :]]
    return {"role": "user", "content": "" if parts else message["content"]}, parts


@lru_cache(maxsize=256)
def _pieces(template: str) -> tuple[list[str], list[str]]:
    """The fixed pieces of a text of the template, and the names of the variables between them."""
    split = jinja.PLAIN_VARIABLE.split(template)
    return jinja.rendered(split[::2], {}), split[1::2]


def _name_after(piece: str, names: Sequence[str]) -> str:
    """A new variable's name, from the label or the tag that stands before it."""
    label = _LABEL.search(piece[-200:])
    name = (label[1] or label[2]).lower().replace("-", "_") if label else "input"
    name = "input" if name in _TAKEN or keyword.iskeyword(name) else name
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(names) + 2))) if each not in names)


def _texts(message: Message) -> list[str]:
    content = message.get("content") or ""
    return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]


def _with_texts(message: Message, texts: Sequence[str]) -> Message:
    if not isinstance(content := message.get("content"), list):
        return message | {"content": texts[0]} if isinstance(content, str) else message
    given = iter(texts)
    return message | {"content": [part | {"text": next(given)} if "text" in part else part for part in content]}


def _are_alike(messages: Sequence[Message]) -> bool:
    """Whether the messages differ in nothing but their text."""
    first, *others = (_with_texts(each, [""] * len(_texts(each))) for each in messages)
    return all(each == first for each in others)


def _escaped(text: str) -> str:
    """A template that gives this text. Jinja would change a carriage return that stood in it as it is."""
    *lines, last = text.split("\r")
    return "".join(_before(line, "'\\r'") for line in lines) + jinja.escaped(last)


def _before(text: str, expression: str) -> str:
    """A template of the text and then the expression, which a brace at the text's end must not open too early."""
    return f"{_escaped(text + '{')[:-1]}{{{{ {expression} }}}}"


def _as_text(message: Message) -> str:
    """A passed message for a person to read. An image or a tool's call is known by a digest."""
    said = text_of(message) or f"[{digest(message, 4)}]"
    return f"{message['role']}: {said}" if "role" in message else said
