"""The part of one logged request that no template holds, and that every candidate sends as it is."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from programs.transcript import text_of
from stepdial.models.caching import blocks_of

# The cell of a question that holds it, as JSON. No variable can have this name.
PASSED = "(passed through)"

Message = dict[str, Any]


@dataclass(frozen=True)
class Passthrough:
    """What goes `before` and `after` the message that asks, which is followed by `tail` of the template's own.

    `parts` is that message's content, if it has more than text. The part whose "text" is None takes the template's.
    `more_system` has the parts that follow the template's own in the system message.
    """

    before: Sequence[Message] = ()
    after: Sequence[Message] = ()
    parts: Sequence[Message] = ()
    more_system: Sequence[Message] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    tail: int = 0

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "Passthrough":
        return cls(**json.loads(values[PASSED])) if values.get(PASSED) else cls()

    @property
    def has_context(self) -> bool:
        """Whether the question makes no sense without it."""
        return bool(self.before or self.after or self.parts or self.more_system)

    def as_cell(self) -> dict[str, str]:
        held = {name: value for name, value in asdict(self).items() if value}
        return {PASSED: json.dumps(held, ensure_ascii=False)} if self.has_context or self.settings else {}

    def around(self, messages: list[Message]) -> list[Message]:
        if self.more_system:
            messages = [messages[0] | {"content": [*blocks_of(messages[0]), *self.more_system]}, *messages[1:]]
        at = len(messages) - self.tail - 1
        asking = messages[at]
        if self.parts:
            filled = {"text": text_of(asking)}
            asking = asking | {"content": [p | filled if p.get("text", "") is None else p for p in self.parts]}
        return [*messages[:at], *self.before, asking, *self.after, *messages[at + 1 :]]
