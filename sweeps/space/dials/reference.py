"""The paper's references: prompts with no worked demos, which show whether the demos earn their cost."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from programs.references import ANSWER_ONLY, AS_GIVEN, TUNED, ZERO_SHOT
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial, Parts, Size, Writers

CLOSING_TOKENS = 8
FREE_REPLY_TOKENS = 220


def reference(name: str) -> Candidate:
    return Candidate(reference=name)


class Reference(Dial[str]):
    name = "reference"
    order = 90

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        bare = tuple(replace(demo, steps=()) for demo in parts.demos)
        return replace(parts, reference=value, demos=bare if value == ANSWER_ONLY else ())

    def label(self, value: str) -> str:
        return value

    def resize(self, value: str, size: Size) -> Size:
        if value in (AS_GIVEN, TUNED):
            return replace(size, reply=max(size.reply, FREE_REPLY_TOKENS))
        if value == ANSWER_ONLY:
            return replace(size, reasoning=0, reply=CLOSING_TOKENS)
        return replace(size, demos=0, reply=2 * CLOSING_TOKENS if value == ZERO_SHOT else FREE_REPLY_TOKENS)

    def choose(self, param: Callable[[str], Any], so_far: Candidate) -> str | None:
        """Choose a reference only if no other dial is turned. `so_far` has no crossed dial yet."""
        return None if so_far else super().choose(param, so_far)
