"""The dial of the paper's ablations: one wrong step, an altered question, or filler in place of the added steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from stepdial.demos import Demo
from strategies import AlterQuestion, Filler, WrongStep
from strategies.corruptions.change import Change
from strategies.writing import NothingWritten
from sweeps.space.dial import Dial, Parts, Writers


class Ablation(Dial[str]):
    """It offers the search no values: the experiments name theirs. `changes` has what was done to each set of demos."""

    name = "ablation"

    def __init__(self, count_tokens: Callable[[str], int] | None = None) -> None:
        super().__init__(())
        self._count_tokens = count_tokens
        self.changes: dict[tuple[Demo, ...], Sequence[Change]] = {}

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        if value == "filler":
            changed = Filler(self._count_tokens)(demos=parts.demos)
        else:
            changed = (WrongStep if value == "wrong" else AlterQuestion)(seed=writers.seed)(demos=parts.demos)
        if not any(change.kind for change in changed.changes):
            raise NothingWritten("None of the demos could be changed in this way.")
        self.changes[tuple(changed.demos)] = changed.changes
        return replace(parts, demos=tuple(changed.demos))
