"""What every format of a reply has: a place for the reasoning, and one for the answer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from programs.prompt_file.nodes import edited
from stepdial.answers.scores import scores_in
from stepdial.tasks.sheets.options import ReplyFields
from stepdial.text.objects import object_of, without, written

# In markdown, a label may also be an item of a list, a heading, or a line in bold or in brackets.
MARKDOWN_LABEL = r"^[ \t>]*(?:[-+•] |\d+\. )?(?:[ \t*#]*(?=[^\n:]+:)|#+ \**|\*\*|\[)(%s)[*\]]*(?::\**[ \t]*|[ \t]*$)"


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


def reasoning_before(end: int, answer: str, reply: str) -> ReplyParts:
    reasoning = reply[:end].strip()
    start = reply.index(reasoning)
    return ReplyParts(answer, reasoning, (start, start + len(reasoning)))


def _is_left_open(reply: str, stop: str) -> bool:
    """Whether the stop sequence closes a tag, a bracket or a fence that is still open in the reply."""
    if tag := re.search(r"</([\w-]+)>", stop):
        return reply.count(f"<{tag[1]}>") > reply.count(tag[0])
    if "```" in stop:
        return reply.count("```") % 2 == 1
    return any(closes in stop and reply.count(opens) > reply.count(closes) for opens, closes in ("{}", "[]"))
