"""Replies whose parts stand in tags."""

import re
from dataclasses import dataclass
from typing import Any

from programs.prompt_file.replies.base import ReplyFormat, ReplyParts, reasoning_before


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
            return reasoning_before(answer.start(), answer[1], reply)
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


def _last_tag(name: str | None, reply: str) -> re.Match[str] | None:
    start = reply.rfind(f"<{name}>", 0, max(reply.rfind(f"</{name}>"), 0)) if name else -1
    tag = re.escape(name or "")
    return re.compile(rf"<{tag}>\s*+((?:.*\S)?)\s*</{tag}>", re.DOTALL).match(reply, start) if start >= 0 else None
