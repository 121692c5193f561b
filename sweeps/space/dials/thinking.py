"""How much a model thinks before it answers: an effort, a budget of tokens, none, or as much as it likes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from stepdial.errors import BadInput, setting
from stepdial.models.limits import OwnLimit
from stepdial.models.thinking import EFFORTS, FULL, NONE, with_options
from sweeps.space.candidate import Candidate
from sweeps.space.dial import THINKING_LIMIT, Dial, Parts, Size, Writers

if TYPE_CHECKING:
    from stepdial.models.failures import ThinkingRejected
    from stepdial.models.model import Model

# For the plan, until replies have been measured. These also put efforts and budgets in one order.
USUAL_TOKENS = dict(zip(EFFORTS, (0, 100, 400, 1000, 2500, 5000, 8000), strict=True)) | {FULL: 1500}
FULL_IN_PROCESS = 4096
_ALIASES = {"0": NONE, "off": NONE}


class Thinking(Dial[str]):
    name = "thinking"
    crossed = thinks = True
    separator = " "
    _keeps_first = False

    def __init__(self, values: Iterable[int | str]) -> None:
        words = (str(value).strip().lower() for value in values)
        super().__init__(_ALIASES.get(word, word) for word in words)
        if bad := [word for word in self.values if word not in USUAL_TOKENS and not (word.isdecimal() and int(word))]:
            raise BadInput(
                f"{setting('thinking')} takes efforts ({', '.join(EFFORTS)}), budgets of tokens such as 256,1024, or "
                f"{FULL}, not {bad[0]!r}."
            )

    @property
    def largest_budget(self) -> int:
        return max((int(value) for value in self.values if value.isdecimal()), default=0)

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        assert parts.model is not None
        config, profile = with_options(parts.config, parts.model.thinking.options(value)), parts.model.profile
        if isinstance(own := config.get("max_tokens"), OwnLimit):
            budget = int(value) if value.isdecimal() else 0 if value == NONE else FULL_IN_PROCESS
            # A server may ignore the budget, and must not be cut off for it. In process, a runaway reply costs minutes.
            limit = max(budget + profile.reply_limit, 0 if profile.slow else THINKING_LIMIT)
            config["max_tokens"] = OwnLimit(limit, own.most)
        is_rejected = value in parts.model.ruled_out_thinking
        return replace(parts, config=config, ruled_out="the model rejects this thinking" if is_rejected else None)

    def check(self, model: Model, writers: Writers) -> None:
        if model.takes_text:
            raise BadInput(f"{setting('thinking')} needs a chat model. Drop it, or drop --api completions.")
        for value in self.values:
            model.check(model.thinking.options(value))

    def for_writing(self, config: Mapping[str, Any], model: Model) -> Mapping[str, Any]:
        """Demos are written with the least thinking that is listed, not with the model's own default."""
        least = min(self._taken_by(model), key=_amount)
        return self.apply(least, Parts((), config, model=model), Writers()).config

    def can_do_without(self, rejection: ThinkingRejected, model: Model, *, is_baselines: bool) -> bool:
        """Whether the model has another setting left, and the rejected one is not what the user runs today."""
        taken = self._taken_by(model)
        is_todays = is_baselines and self._keeps_first and rejection.thinking == self.values[0]
        return rejection.thinking in taken and len(taken) > 1 and not is_todays

    def longest_first(self) -> Thinking:
        return self if self._keeps_first else Thinking(sorted(self.values, key=_amount, reverse=True))

    def starting_at(self, value: str) -> Thinking:
        """A copy whose baseline is `value`, the setting that the user runs today, under either goal."""
        dial = Thinking(dict.fromkeys([value, *self.values]))
        dial._keeps_first = True
        return dial

    def label(self, value: str) -> str:
        return f"thinking={value}" if len(self.values) > 1 else ""

    def resize(self, value: str, size: Size) -> Size:
        return replace(size, thinking=min(int(value), USUAL_TOKENS[FULL]) if value.isdecimal() else USUAL_TOKENS[value])

    def _taken_by(self, model: Model) -> list[str]:
        return [value for value in self.values if value not in model.ruled_out_thinking]


def thinking_family(candidate: Candidate) -> Candidate | None:
    """What candidates that differ only in how long they think have in common. None if this one does not think."""
    return None if candidate.get(Thinking.name, NONE) == NONE else candidate | {Thinking.name: "any"}


def _amount(value: str) -> float:
    return math.inf if value == FULL else int(value) if value.isdecimal() else USUAL_TOKENS[value]
