"""The format of a prompt's replies: where one has its reasoning and its answer."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from programs.prompt_file.nodes import Node, edited, json_nodes
from programs.prompt_file.sections import trimmed
from programs.prompt_file.step_objects import are_step_objects, as_objects, text_key
from stepdial.answers.scores import scores_in
from stepdial.tasks.sheets.options import ReplyFields
from stepdial.text.latex import formulas
from stepdial.text.objects import flat_fields, in_json_types, object_of, without, written
from stepdial.text.sentences import sentences

_LABEL = r"^[ \t*#]*(%s)\**:\**[ \t]*"
# In markdown, a label may also be an item of a list, a heading, or a line in bold or in brackets.
_MARKDOWN_LABEL = r"^[ \t>]*(?:[-+•] |\d+\. )?(?:[ \t*#]*(?=[^\n:]+:)|#+ \**|\*\*|\[)(%s)[*\]]*(?::\**[ \t]*|[ \t]*$)"
_ANY_NAME = r"[^\W\d_][\w -]{0,30}"
_OPENS_WITH_THE_ANSWER = re.compile(r"\s*(?:yes|no|true|false)[.!]\s+", re.IGNORECASE)
_AFTER_A_FIRST_ANSWER = re.compile(
    r"(?:(?<=[.!])|(?<=[.!]\*\*))\s+|\s*\n\s*|(?<!\bis):\s+| [-–—] |,? (?=because |since )|[,;] "
)
_OPENS_AN_OBJECT = re.compile(r'\{\s*"(?:[^"\\]|\\.)*+"\s*:')
# What may stand between a reply's reasoning and its JSON, and around the reasoning.
_LEADS_TO_JSON = re.compile(r"(?:<[\w-]+>|```\w*|(?:^|(?<=[.!?] ))[^\n.:]{0,40}:\**|^#+ .*|\s)*+\Z", re.MULTILINE)
_TAGGED = re.compile(r"\s*<([\w-]+)>\s*+((?:.*\S)?)\s*</\1>\s*", re.DOTALL)
_CODE = re.compile(r"```\w*\n(.*)\n```|`([^`]*)`", re.DOTALL)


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
    With `out_of`, it is a score on a scale with that top. `cue` is the reply's first label or tag, if the prompt ends
    with it, and `stops` are the request's stop sequences.
    """

    has_room: bool = True
    is_whole: bool = False
    free_text: Sequence[str] = ()
    out_of: int | None = None
    cue: str = ""
    stops: Sequence[str] = ()

    def parts(self, reply: str) -> ReplyParts | None:
        """None if the reply breaks the format."""
        reply = self.completed(reply)
        data = {name: self._scored(value) for name, value in self._data(reply).items()}
        if not self.is_whole:
            parts = self._parts(reply, self.answer)
            return parts and parts._replace(answer=self._scored(parts.answer), data=data)
        whole = without(data, self.free_text)
        parts = self._parts(reply, next(iter(data))) if whole else None
        return parts and parts._replace(answer=written(whole), data=data)

    def completed(self, reply: str) -> str:
        """The reply with the cue that it goes on from, and with any closing tag or bracket that was its stop."""
        if self.cue and not self._has_cue(reply):
            reply = self.cue + (" " if ":" in self.cue else "\n") + reply.lstrip()
        for stop in filter(None, map(str.strip, self.stops)):
            if reply.rstrip().endswith(stop) and not _is_left_open(reply.rstrip().removesuffix(stop), stop):
                return reply.rstrip().removesuffix(stop).rstrip()  # A demo has the ending that no reply will have.
        return reply + next((stop.rstrip() for stop in self.stops if _is_left_open(reply, stop)), "")

    def _has_cue(self, reply: str) -> bool:
        return self.cue in reply

    def _scored(self, value: Any) -> Any:
        """In a place of its own, the score comes first. In prose, it is the last."""
        scores = scores_in(value, self.out_of) if self.out_of and isinstance(value, str) else []
        return scores[0 if self.answer or self.is_whole else -1] if scores else value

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
        if parts is None or parts.span is None or (self.cue and not self._has_cue(reply)):
            return reply
        text = edited(reply, [(*parts.span, self._written(steps, parts, reply))])
        return text if steps or not parts.reasoning else text.strip()

    def hint(self, hint: str) -> str:
        return f"{hint} Keep to the format of the reply."

    def _answer_is(self, where: str) -> str:
        but = "".join(f' but "{name}"' if not at else f' and "{name}"' for at, name in enumerate(self.free_text))
        answer = f"the score out of {self.out_of}" if self.out_of else "the answer"
        return f"all its data fields{but} as the answer" if self.is_whole else f"{answer} {where}"

    def _answer_fields(self, answer: str) -> dict[Any, Any]:
        return dict.fromkeys(self.fields, "") | object_of(answer) if self.is_whole else {self.answer: answer}

    def _written(self, steps: Sequence[str], parts: ReplyParts, reply: str) -> str:
        if "\n" in parts.reasoning.strip():
            assert parts.span
            line = reply[: parts.span[0]].rpartition("\n")[2]
            return ("\n" if line.strip() else f"\n{line}").join(steps)
        ended = (step if re.search(r"[.!?:;。][\"')]?$", step) else f"{step};" for step in steps[:-1])
        return " ".join([*ended, *steps[-1:]])


@dataclass(frozen=True)
class JsonFormat(ReplyFormat):
    """A field inside another is named with a dot. Unless `is_wrapped`, a reply is one object and nothing else.

    If it has room for reasoning and no field for it, that is the text before the object. A list of steps has at least
    `fewest_steps`, and `step_like` is one of them if they are objects.
    """

    required: Sequence[str] = ()
    is_wrapped: bool = False
    fewest_steps: int = 0
    step_like: Mapping[str, Any] | None = None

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
        if self.reasoning is None and self.has_room:
            return _ahead_of_json(node.start, answer, reply)
        if self.reasoning is None or not is_prose(reasoning):
            return ReplyParts(answer)
        if are_step_objects(reasoning):
            key = text_key(reasoning)
            reasoning = [step[key] for step in reasoning]
        node = node.at([self.reasoning] if self.reasoning in data else self.reasoning.split("."))
        return ReplyParts(answer, written(reasoning), (node.start, node.end))

    def describe(self) -> str:
        where = f'in "{self.reasoning}"' if self.reasoning else "before it"
        answer = self._answer_is(f'in "{self.answer}"')
        return f"JSON, with {answer} and " + (f"the reasoning {where}" if self.has_room else "no field for reasoning")

    def bare_reply(self, answer: str) -> str:
        reasoning = {self.reasoning: [] if self.step_like else ""} if self.reasoning else {}
        return json.dumps({**dict.fromkeys(self.required, ""), **reasoning, **self._answer_fields(answer)})

    def hint(self, hint: str) -> str:
        if not self.reasoning:
            return super().hint(hint)
        # A line break inside a string would not be JSON.
        hint = hint.replace(", one line a step", ", all on one line")
        return super().hint(f'In "{self.reasoning}", {hint[0].lower()}{hint[1:]}' if self.reasoning else hint)

    def _written(self, steps: Sequence[str], parts: ReplyParts, reply: str) -> str:
        assert parts.span
        if not self.reasoning:
            text = super()._written(steps, parts, reply)
            return f"{text}\n" if text and parts.span == (0, 0) else text
        old = reply[slice(*parts.span)]
        if not old.startswith("["):
            return json.dumps(super()._written(steps, parts._replace(span=(0, 0)), ""), ensure_ascii=False)
        items: list[Any] = [*steps, *[""] * (self.fewest_steps - len(steps))]
        if are_step_objects(objects := json.loads(old) or [self.step_like]):
            items = as_objects(items, objects)
        return _list_like(old, items)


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
    """Lines with labels, such as "Answer: 7". With no label for the answer, it is read as in any other sweep.

    An answer ends with its paragraph unless it `is_long`. One with no label is last, unless it `comes_first`.
    `choices` are those that a last sentence may name, where no gold answers say what they are.
    """

    # Saved prompts may have their `fields` under this name.
    labels: Sequence[str] = ()
    is_markdown: bool = False
    is_long: bool = False
    comes_first: bool = False
    choices: Sequence[str] = ()

    def _data(self, reply: str) -> dict[str, Any]:
        sections = {name: self._section(name, reply) for name in self.fields}
        return {name: self._value(reply[at[1] : at[2]]) for name, at in sections.items() if at}

    def _value(self, section: str) -> str:
        value = section if self.is_long else section.partition("\n\n")[0]
        code = _CODE.fullmatch(value) if self.is_markdown else None
        return (code[1] or code[2] or "") if code else value

    def _has_cue(self, reply: str) -> bool:
        return any(self._section(name, reply) for name in labelled(self.cue, self.is_markdown))

    def _parts(self, reply: str, place: str | None) -> ReplyParts | None:
        answer, reasoning = self._section(place, reply), self._section(self.reasoning, reply)
        if place and not answer:
            return None
        text = self._value(reply[answer[1] : answer[2]]) if answer else reply
        if reasoning and answer:
            return ReplyParts(text, reply[reasoning[1] : reasoning[2]], reasoning[1:])
        if self.is_long and answer:
            return _before(answer[0], text, reply)
        if self.answer and answer and not answer[0] and (rest := re.compile(r"\n\s*(?=\S)").search(reply, answer[1])):
            return ReplyParts(text.partition("\n")[0], reply[rest.end() :].rstrip(), (rest.end(), len(reply.rstrip())))
        if answer:
            return _before(answer[0], text, reply)
        if self.comes_first and reasoning:
            return ReplyParts(reply[: reasoning[0]].strip(), reply[reasoning[1] : reasoning[2]], reasoning[1:])
        if self.comes_first:
            head, start = first_clause(reply)
            return ReplyParts(head, reply[start:].rstrip(), (start, len(reply.rstrip())))
        if opening := _OPENS_WITH_THE_ANSWER.match(reply):
            return ReplyParts(text, reply[opening.end() :].rstrip(), (opening.end(), len(reply.rstrip())))
        start = closing_start(reply)
        named = {*self.choices} & {*re.findall(r"\w+", reply[start:].casefold())}
        return _before(start, named.pop() if len(named) == 1 else text, reply)

    def describe(self) -> str:
        answer = f'after "{self.answer}:"' if self.answer else "first" if self.comes_first else "that it commits to"
        reasoning = f'after "{self.reasoning}:"' if self.reasoning else "beside it"
        return f"text, with {self._answer_is(answer)} and " + (
            f"the reasoning {reasoning}" if self.has_room else "no reasoning"
        )

    def bare_reply(self, answer: str) -> str:
        return "\n".join(f"{label}: {text}" if label else text for label, text in self._answer_fields(answer).items())

    def with_steps(self, reply: str, steps: Sequence[str]) -> str:
        if self.comes_first and not (steps or self.reasoning):
            return first_clause(reply)[0]
        return super().with_steps(reply, steps)

    def _written(self, steps: Sequence[str], parts: ReplyParts, reply: str) -> str:
        assert parts.span
        text, following = super()._written(steps, parts, reply), reply[parts.span[1] :]
        if text and self.comes_first and not (parts.reasoning or self.reasoning):
            return f"\n{text}"
        if text and not parts.reasoning and following[:1] not in ("", "\n"):
            return f"{text}\n"
        return f"{text}." if text[-1:].isalnum() and following.startswith(" ") else text

    def _section(self, label: str | None, reply: str) -> tuple[int, int, int] | None:
        """Where the last line with the label starts, and the span of the text that it labels."""
        pattern = _MARKDOWN_LABEL if self.is_markdown else _LABEL
        found = list(re.finditer(pattern % re.escape(label), reply, re.MULTILINE | re.IGNORECASE)) if label else []
        if not found:
            return None
        known = "|".join(map(re.escape, filter(None, (self.answer, self.reasoning, *self.labels, *self.fields))))
        labels = re.compile(pattern % known, re.MULTILINE | re.IGNORECASE)
        following = labels.search(reply, found[-1].end())
        end, first = following.start() if following else len(reply), found.pop()
        # Each of several thoughts may have the label.
        while label == self.reasoning and found and not labels.search(reply, found[-1].end(), first.start()):
            first = found.pop()
        return first.start(), *trimmed(reply, first.end(), end)


@dataclass(frozen=True)
class FreeTextFormat(ReplyFormat):
    """Text for a person to read, all of which is the answer, but for a first paragraph labelled as `reasoning`."""

    def _data(self, reply: str) -> dict[str, Any]:
        return {}

    def _parts(self, reply: str, place: str | None) -> ReplyParts | None:
        label = _MARKDOWN_LABEL % re.escape(self.reasoning or "")
        pattern = re.compile(
            rf"\s*{label}(?:\n(?=.))?(?P<reasoning>(?s:.*?))\n\s*\n(?=\S)", re.MULTILINE | re.IGNORECASE
        )
        if self.reasoning and (found := pattern.match(reply)):
            return ReplyParts(reply[found.end() :].strip(), found["reasoning"], found.span("reasoning"))
        return ReplyParts(reply.strip())

    def describe(self) -> str:
        but = f' but the paragraph after "{self.reasoning}:"' if self.reasoning else ""
        return f"free text, with all of it{but} as the answer"

    def bare_reply(self, answer: str) -> str:
        return f"{self.reasoning}: \n\n{answer}" if self.reasoning else answer


FORMATS: dict[str, type[ReplyFormat]] = {
    "json": JsonFormat,
    "tags": TagFormat,
    "text": ProseFormat,
    "free text": FreeTextFormat,
}


def json_in(reply: str) -> tuple[dict[str, Any], Node] | None:
    """The object that the reply's first brace with a key opens. Those of LaTeX have none."""
    if opens := _OPENS_AN_OBJECT.search(reply):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(reply, opens.start())[0], json_nodes(reply, opens.start())
    return None


def labelled(reply: str, is_markdown: bool) -> dict[str, str]:
    """The text after each label."""
    pieces = re.split((_MARKDOWN_LABEL if is_markdown else _LABEL) % _ANY_NAME, reply, flags=re.MULTILINE)
    return {name.strip(): text.strip() for name, text in zip(pieces[1::2], pieces[2::2], strict=True)}


def is_prose(value: Any) -> bool:
    if are_step_objects(value):
        return text_key(value) is not None
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))


def first_clause(reply: str) -> tuple[str, int]:
    """The words that a reply opens with, and where the rest begins."""
    gap = _AFTER_A_FIRST_ANSWER.search(reply.rstrip(), len(reply) - len(reply.lstrip()))
    return (reply[: gap.start()].strip(), gap.end()) if gap else (reply.strip(), len(reply.rstrip()))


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


def _ahead_of_json(end: int, answer: str, reply: str) -> ReplyParts:
    """With the reasoning that stands before the object, and without any tag or label that it has."""
    near = max(end - 200, 0)
    leads = _LEADS_TO_JSON.search(reply[:end], near)
    assert leads
    if tagged := _TAGGED.fullmatch(reply, 0, leads.start()):
        return ReplyParts(answer, tagged[2], tagged.span(2))
    label = re.match(_MARKDOWN_LABEL % r"(?!Step)[^\W\d_]+", reply[:end], re.MULTILINE)
    start = label.end() if label and "\n" in reply[label.end() : end].rstrip() else 0
    reasoning = reply[start : leads.start()].strip()
    start = reply.index(reasoning, start)
    return ReplyParts(answer, reasoning, (start, start + len(reasoning)))


def _list_like(old: str, items: Sequence[Any]) -> str:
    """The items as JSON, with the spacing and the lines of an old list."""
    lines = old.split("\n")
    if len(lines) == 1 or not items:
        is_compact = re.search(r'"[,:]["\d]', old) is not None
        return json.dumps(items, ensure_ascii=False, separators=(",", ":") if is_compact else (", ", ": "))
    outer, inner = (line.removesuffix(line.lstrip()) for line in (lines[-1], lines[1]))
    indent = inner.removeprefix(outer) if lines[1].strip() == "{" else None
    written = (json.dumps(item, ensure_ascii=False, indent=indent).replace("\n", f"\n{inner}") for item in items)
    return f"[\n{inner}" + f",\n{inner}".join(written) + f"\n{outer}]"


def _is_left_open(reply: str, stop: str) -> bool:
    """Whether the stop sequence closes a tag, a bracket or a fence that is still open in the reply."""
    if tag := re.search(r"</([\w-]+)>", stop):
        return reply.count(f"<{tag[1]}>") > reply.count(tag[0])
    if "```" in stop:
        return reply.count("```") % 2 == 1
    return any(closes in stop and reply.count(opens) > reply.count(closes) for opens, closes in ("{}", "[]"))


def _last_tag(name: str | None, reply: str) -> re.Match[str] | None:
    start = reply.rfind(f"<{name}>", 0, max(reply.rfind(f"</{name}>"), 0)) if name else -1
    tag = re.escape(name or "")
    return re.compile(rf"<{tag}>\s*+((?:.*\S)?)\s*</{tag}>", re.DOTALL).match(reply, start) if start >= 0 else None
