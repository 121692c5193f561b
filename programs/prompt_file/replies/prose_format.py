"""Replies that are labelled lines, prose or free text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from programs.prompt_file.replies.base import MARKDOWN_LABEL, ReplyFormat, ReplyParts, reasoning_before
from programs.prompt_file.replies.json_format import closing_object
from programs.prompt_file.sections import trimmed
from stepdial.text.latex import formulas
from stepdial.text.sentences import sentences

_LABEL = r"^[ \t*#]*(%s)\**:\**[ \t]*"
_ANY_NAME = r"[^\W\d_][\w -]{0,30}"
_OPENS_WITH_THE_ANSWER = re.compile(r"\s*(?:yes|no|true|false)[.!]\s+", re.IGNORECASE)
_AFTER_A_FIRST_ANSWER = re.compile(
    r"(?:(?<=[.!])|(?<=[.!]\*\*))\s+|\s*\n\s*|(?<!\bis):\s+| [-–—] |,? (?=because |since )|[,;] "
)
_CODE = re.compile(r"```\w*\n(.*)\n```|`([^`]*)`", re.DOTALL)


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
            return reasoning_before(answer[0], text, reply)
        if self.answer and answer and not answer[0] and (rest := re.compile(r"\n\s*(?=\S)").search(reply, answer[1])):
            return ReplyParts(text.partition("\n")[0], reply[rest.end() :].rstrip(), (rest.end(), len(reply.rstrip())))
        if answer:
            return reasoning_before(answer[0], text, reply)
        if closing := closing_object(reply):
            return closing
        if self.comes_first and reasoning:
            return ReplyParts(reply[: reasoning[0]].strip(), reply[reasoning[1] : reasoning[2]], reasoning[1:])
        if self.comes_first:
            head, start = first_clause(reply)
            return ReplyParts(head, reply[start:].rstrip(), (start, len(reply.rstrip())))
        if opening := _OPENS_WITH_THE_ANSWER.match(reply):
            return ReplyParts(text, reply[opening.end() :].rstrip(), (opening.end(), len(reply.rstrip())))
        start = closing_start(reply)
        named = {*self.choices} & {*re.findall(r"\w+", reply[start:].casefold())}
        return reasoning_before(start, named.pop() if len(named) == 1 else text, reply)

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
        # A step such as "Total: 20 + 36 = 56" would pass for the reply's own line with that label.
        if own := "|".join(map(re.escape, filter(None, (self.answer, *self.fields)))):
            steps = [re.sub(rf"(?i)^({own}):\s+", r"\1 ", step) for step in steps]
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
        pattern = MARKDOWN_LABEL if self.is_markdown else _LABEL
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
        label = MARKDOWN_LABEL % re.escape(self.reasoning or "")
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


def labelled(reply: str, is_markdown: bool) -> dict[str, str]:
    """The text after each label."""
    pieces = re.split((MARKDOWN_LABEL if is_markdown else _LABEL) % _ANY_NAME, reply, flags=re.MULTILINE)
    return {name.strip(): text.strip() for name, text in zip(pieces[1::2], pieces[2::2], strict=True)}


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
