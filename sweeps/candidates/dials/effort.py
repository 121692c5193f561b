"""How hard a reasoning model is told to think."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from stepdial.errors import BadInput
from sweeps.candidates.dial import Dial, Parts, Writers

if TYPE_CHECKING:
    from stepdial.models.model import Model

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh")


class Effort(Dial[str]):
    name = "reasoning_effort"
    crossed = thinks = True
    separator = " "

    def __init__(self, values: Iterable[str]) -> None:
        super().__init__(values)
        if unknown := [effort for effort in self.values if effort not in EFFORTS]:
            raise BadInput(f"--reasoning-effort takes a list of {', '.join(EFFORTS)}, not {unknown[0]!r}.")

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        return replace(parts, config={**parts.config, "reasoning_effort": value})

    def check(self, model: Model, writers: Writers) -> None:
        if not model.profile.takes_effort:
            raise BadInput("--reasoning-effort needs a hosted or served reasoning model. Drop it, or change --model.")

    def longest_first(self) -> Self:
        return type(self)(sorted(self.values, key=EFFORTS.index, reverse=True))

    def label(self, value: str) -> str:
        return f"effort={value}" if len(self.values) > 1 else ""
