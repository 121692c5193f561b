"""Which of several models answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from sweeps.space.dial import Dial, Parts, Size, Writers

if TYPE_CHECKING:
    from stepdial.models.model import Model


class ModelChoice(Dial[str]):
    """Chooses the model. `decodings` has each one's own settings, the baseline's first."""

    name = "model"
    order = -10
    crossed = True
    separator = " "

    def __init__(self, decodings: Mapping[Model, Mapping[str, Any]]) -> None:
        self._models, self._decodings = {model.name: model for model in decodings}, decodings
        super().__init__(self._models)

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        model = self._models[value]
        return replace(parts, model=model, config=self._decodings[model])

    def longest_first(self) -> Self:
        return self

    def label(self, value: str) -> str:
        short = [name.rstrip("/").rpartition("/")[2] for name in self.values]
        return f"on {short[self.values.index(value)] if len(set(short)) == len(short) else value}"

    def resize(self, value: str, size: Size) -> Size:
        return replace(size, model=self._models[value])
