"""The format of a prompt's replies: where one has its reasoning and its answer."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from programs.prompt_file.nodes import Node, edited, json_nodes
from stepdial.tasks.sheets.options import ReplyFields
from stepdial.text.latex import formulas
from stepdial.text.objects import flat_fields, in_json_types, object_of, without, written
from stepdial.text.sentences import sentences

_LABEL = r"^[ \t*#]*(%s)\**:\**[ \t]*"
ANY_LABEL = re.compile(_LABEL % r"[^\W\d_][\w -]{0,30}", re.MULTILINE)
_OPENS_WITH_THE_ANSWER = re.compile(r"\s*(?:yes|no|true|false)[.!]\s+", re.IGNORECASE)


class ReplyParts(NamedTuple):
    """`span` is where the reasoning stands, if the reply has a place for any. `answer` is as it is written.

    `data` has all its fields but the reasoning.
    """

    answer: str
    reasoning: str = ""
    span: tuple[int, int] | None = None
    data: Mapping[str, Any] = {}


@dataclass(frozen=True)
class ReplyFormat(ReplyFields, ABC):
    """`has_room` is whether a reply may hold reasoning.

    If `is_whole`, the answer is one object of all a reply's fields, less the reasoning and the `free_text` ones.
    """

    has_room: bool = True
    is_whole: bool = False
    free_text: Sequence[str] = ()

    def parts(self, reply: str) -> ReplyParts | None:
        """None if the reply breaks the format."""
        data = self._data(reply)
        if not self.is_whole:
            parts = self._parts(reply, self.answer)
            return parts and parts._replace(data=data)
        whole = without(data, self.free_text)
        parts = self._parts(reply, next(iter(data))) if whole else None
        return parts and parts._replace(answer=written(whole), data=data)

    @abstractmethod
    def _data(self, reply: str) -> dict[str, Any]:
        """The fields that the reply has, but the reasoning."""

    @abstractmethod
    def _parts(self, reply: str, place: str | None) -> ReplyParts | None:
        """`place` names where the answer is, or where it begins."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def bare_reply(self, answer: str) -> str:
        """The least reply with a place for reasoning, for a forecast of demos that are not drafted yet."""

    def with_steps(self, reply: str, steps: Sequence[str]) -> str:
        """The reply with other reasoning. Reasoning that was on one line stays on one."""
        parts = self.parts(reply)
        if parts is None or parts.span is None:
            return reply
        text = edited(reply, [(*parts.span, self._written(steps, parts, reply))])
        return text if steps or not parts.reasoning else text.strip()

    def hint(self, hint: str) -> str:
        return f"{hint} Keep to the format of the reply."

    def _answer_is(self, where: str) -> str:
        but = "".join(f' but "{name}"' if not at else f' and "{name}"' for at, name in enumerate(self.free_text))
        return f"all its data fields{but} as the answer" if self.is_whole else f"the answer {where}"

    def _answer_fields(self, answer: str) -> dict[Any, Any]:
        return dict.fromkeys(self.fields, "") | object_of(answer) if self.is_whole else {self.answer: answer}

    def _written(self, steps: Sequence[str], parts: ReplyParts, reply: str) -> str:
        if "\n" in parts.reasoning.strip():
            return "\n".join(steps)
        ended = (step if re.search(r"[.!?:;。][\"')]?$", step) else f"{step};" for step in steps[:-1])
        return " ".join([*ended, *steps[-1:]])


@dataclass(frozen=True)
class JsonFormat(ReplyFormat):
    """A field inside another is named with a dot. Unless `is_wrapped`, a reply is one object and nothing else."""

    required: Sequence[str] = ()
    is_wrapped: bool = False

    def _data(self, reply: str) -> dict[str, Any]:
        return without(in_json_types(found[0]), [self.reasoning]) if (found := json_in(reply)) else {}

    def _parts(self, reply: str, place: str | None) -> ReplyParts | None:
        if not (found := json_in(reply)):
            return None
        data, node = found
        if set(self.required) - data.keys() or (not self.is_wrapped and reply.strip() != reply[node.start : node.end]):
            return None
        fields = flat_fields(data)
        if fields.get(place or "") is None and not self.is_whole:
            return None
        answer, reasoning = written(fields.get(place or "")), fields.get(self.reasoning or "")
        if self.reasoning is None or not is_prose(reasoning):
            return ReplyParts(answer)
        node = node.at([self.reasoning] if self.reasoning in data else self.reasoning.split("."))
        return ReplyParts(answer, written(reasoning), (node.start, node.end))

    def describe(self) -> str:
        reasoning = f'the reasoning in "{self.reasoning}"' if self.has_room else "no field for reasoning"
        answer = self._answer_is(f'in "{self.answer}"')
        return f"JSON, with {answer} and {reasoning}"

    def bare_reply(self, answer: str) -> str:
        return json.dumps({**dict.fromkeys(self.required, ""), self.reasoning: "", **self._answer_fields(answer)})

    def hint(self, hint: str) -> str:
        # A line break inside a string would not be JSON.
        hint = hint.replace(", one line a step", ", all on one line")
        return super().hint(f'In "{self.reasoning}", {hint[0].lower()}{hint[1:]}' if self.reasoning else hint)

    def _written(self, steps: Sequence[str], parts: ReplyParts, reply: str) -> str:
        assert parts.span
        value = list(steps) if reply[parts.span[0]] == "[" else super()._written(steps, parts, reply)
        is_compact = '","' in reply[slice(*parts.span)]
        return json.dumps(value, ensure_ascii=False, separators=("," if is_compact else ", ", ": "))


@dataclass(frozen=True)
class TagFormat(ReplyFormat):
    """With no tag for one of the two, it is whatever stands outside the other's."""

    def _data(self, reply: str) -> dict[str, Any]:
        if reasoning := _last_tag(self.reasoning, reply):
            reply = reply[: reasoning.start()] + reply[reasoning.end() :]
        return {name: tag[1] for name in self.fields if (tag := _last_tag(name, reply))}

    def _parts(self, reply: str, place: str | None) -> ReplyParts | None:
        answer, reasoning = _last_tag(place, reply), _last_tag(self.reasoning, reply)
        if place and not answer:
            return None
        if reasoning:
            outside = (reply[: reasoning.start()] + reply[reasoning.end() :]).strip()
            return ReplyParts(answer[1] if answer else outside, reasoning[1], reasoning.span(1))
        if answer and not self.reasoning:
            return _before(answer.start(), answer[1], reply)
        # The thinking between <think> tags has been taken out of a reply before it is read.
        return ReplyParts(answer[1] if answer else reply.strip()) if self.reasoning == "think" else None

    def describe(self) -> str:
        reasoning = f"in <{self.reasoning}>" if self.reasoning else "before it"
        answer = f"in <{self.answer}>" if self.answer else "outside the tags"
        return f"tags, with {self._answer_is(answer)} and " + (
            f"the reasoning {reasoning}" if self.has_room else "no reasoning"
        )

    def bare_reply(self, answer: str) -> str:
        tagged = ((self.reasoning, ""), *self._answer_fields(answer).items())
        return "\n".join(f"<{tag}>{text}</{tag}>" if tag else text for tag, text in tagged)

    def hint(self, hint: str) -> str:
        return super().hint(f"In <{self.reasoning}>, {hint[0].lower()}{hint[1:]}" if self.reasoning else hint)


@dataclass(frozen=True)
class ProseFormat(ReplyFormat):
    """Lines with labels, such as "Answer: 7". With no label for the answer, it is read as in any other sweep."""

    # Saved prompts may have their `fields` under this name.
    labels: Sequence[str] = ()

    def _data(self, reply: str) -> dict[str, Any]:
        sections = {name: self._section(name, reply) for name in self.fields}
        return {name: reply[at[1] : at[2]].partition("\n\n")[0] for name, at in sections.items() if at}

    def _parts(self, reply: str, place: str | None) -> ReplyParts | None:
        answer, reasoning = self._section(place, reply), self._section(self.reasoning, reply)
        if place and not answer:
            return None
        text = reply[answer[1] : answer[2]].partition("\n\n")[0] if answer else reply
        if reasoning and answer:
            return ReplyParts(text, reply[reasoning[1] : reasoning[2]], reasoning[1:])
        if self.answer and answer and not answer[0] and (rest := re.compile(r"\n\s*(?=\S)").search(reply, answer[1])):
            return ReplyParts(text.partition("\n")[0], reply[rest.end() :].rstrip(), (rest.end(), len(reply.rstrip())))
        if answer:
            return _before(answer[0], text, reply)
        if opening := _OPENS_WITH_THE_ANSWER.match(reply):
            return ReplyParts(text, reply[opening.end() :].rstrip(), (opening.end(), len(reply.rstrip())))
        return _before(closing_start(reply), text, reply)

    def describe(self) -> str:
        answer = f'after "{self.answer}:"' if self.answer else "that it commits to"
        reasoning = f'after "{self.reasoning}:"' if self.reasoning else "beside it"
        return f"text, with {self._answer_is(answer)} and " + (
            f"the reasoning {reasoning}" if self.has_room else "no reasoning"
        )

    def bare_reply(self, answer: str) -> str:
        return "\n".join(f"{label}: {text}" if label else text for label, text in self._answer_fields(answer).items())

    def _written(self, steps: Sequence[str], parts: ReplyParts, reply: str) -> str:
        assert parts.span
        text, following = super()._written(steps, parts, reply), reply[parts.span[1] :]
        if text and not parts.reasoning and following[:1] not in ("", "\n"):
            return f"{text}\n"
        return f"{text}." if text[-1:].isalnum() and following.startswith(" ") else text

    def _section(self, label: str | None, reply: str) -> tuple[int, int, int] | None:
        """Where the last line with the label starts, and the span of the text that it labels."""
        found = list(re.finditer(_LABEL % re.escape(label), reply, re.MULTILINE | re.IGNORECASE)) if label else []
        if not found:
            return None
        known = "|".join(map(re.escape, filter(None, (self.answer, self.reasoning, *self.labels, *self.fields))))
        following = re.compile(_LABEL % known, re.MULTILINE | re.IGNORECASE).search(reply, found[-1].end())
        text = reply[found[-1].end() : following.start() if following else None]
        start = found[-1].end() + (len(text) - len(text.lstrip()) if text.strip() else 0)
        return found[-1].start(), start, start + len(text.strip())


FORMATS: dict[str, type[ReplyFormat]] = {"json": JsonFormat, "tags": TagFormat, "text": ProseFormat}


def json_in(reply: str) -> tuple[dict[str, Any], Node] | None:
    """The object that the reply's first brace opens."""
    with suppress(ValueError, RecursionError):
        start = reply.index("{")
        return json.JSONDecoder().raw_decode(reply, start)[0], json_nodes(reply, start)
    return None


def is_prose(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))


def closing_start(reply: str) -> int:
    """Where the last sentence begins. A formula over several lines is not cut."""
    start = _last_sentence_start(reply)
    return next((each.start() for each in formulas(reply) if each.start() < start < each.end()), start)


def _last_sentence_start(reply: str) -> int:
    last_line = reply.rstrip().rpartition("\n")[2]
    found = sentences(last_line)
    if len(found) < 2:
        return len(reply.rstrip()) - len(last_line)
    closing = list(re.finditer(r"\s+".join(map(re.escape, found[-1].split())), reply))
    return closing[-1].start() if closing else 0


def _before(end: int, answer: str, reply: str) -> ReplyParts:
    reasoning = reply[:end].strip()
    start = reply.index(reasoning)
    return ReplyParts(answer, reasoning, (start, start + len(reasoning)))


def _last_tag(name: str | None, reply: str) -> re.Match[str] | None:
    start = reply.rfind(f"<{name}>", 0, max(reply.rfind(f"</{name}>"), 0)) if name else -1
    tag = re.escape(name or "")
    return re.compile(rf"<{tag}>\s*+((?:.*\S)?)\s*</{tag}>", re.DOTALL).match(reply, start) if start >= 0 else None
