"""Whether the thinking dial turned. Servers take a setting that they do not know, and ignore it without a word."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from stepdial.models.thinking import NONE
from sweeps.candidates.dials.thinking import Thinking
from sweeps.candidates.prompts import Prompt
from sweeps.scoring.scoreboard import Scoreboard

FEWEST_PAIRS = 4
# An empty block of thinking is still a few tokens.
NO_THINKING = 10
LEAST_CHANGE, PLAIN_CHANGE = 0.1, 0.33


class Stuck(NamedTuple):
    """The prompts at a setting that did not do what it says, and what was seen."""

    prompts: list[Prompt]
    seen: str


def stuck_settings(dial: Thinking, prompts: Sequence[Prompt], board: Scoreboard) -> Iterator[Stuck]:
    """Each setting is compared with the baseline's, on one model and on the same prompts and questions."""
    for model in dict.fromkeys(prompt.model for prompt in prompts):
        own = [prompt for prompt in prompts if prompt.model is model]
        at = {value: [prompt for prompt in own if prompt.candidate[dial.name] == value] for value in dial.values}
        # Some servers count thinking only as part of the reply.
        is_counted = any(reply.reasoning_tokens for prompt in own for reply in board.replies(prompt))
        kind = "thinking" if is_counted else "reply"
        tokens = {value: _tokens(at[value], dial.name, board, is_counted) for value in dial.values}
        first, *others = dial.values
        if is_counted and tokens.get(NONE) and (thought := fmean(tokens[NONE].values())) > NO_THINKING:
            seen = f'{model.name} thought for {thought:,.0f} tokens a reply at "{NONE}"'
            if first == NONE:
                yield Stuck([prompt for value in others for prompt in at[value]], seen)
                continue
            yield Stuck(at[NONE], seen)
            others.remove(NONE)
        for value in others:
            pairs = [(count, tokens[first][cell]) for cell, count in tokens[value].items() if cell in tokens[first]]
            if len(pairs) >= FEWEST_PAIRS and not differ(pairs):
                ours, theirs = (fmean(side) for side in zip(*pairs, strict=True))
                yield Stuck(
                    at[value],
                    f'{model.name} took {ours:,.0f} {kind} tokens at "{value}" and {theirs:,.0f} at "{first}", which '
                    "is no measurable difference",
                )


def differ(pairs: Sequence[tuple[float, float]]) -> bool:
    gaps = [ours - theirs for ours, theirs in pairs]
    gap, larger = abs(fmean(gaps)), max(fmean(side) for side in zip(*pairs, strict=True))
    is_beyond_chance = gap > 2 * stdev(gaps) / math.sqrt(len(gaps))
    return gap > larger * (LEAST_CHANGE if is_beyond_chance else PLAIN_CHANGE)


def _tokens(prompts: Sequence[Prompt], dial: str, board: Scoreboard, is_counted: bool) -> dict[object, float]:
    return {
        (prompt.candidate | {dial: None}, question): graded.reasoning_tokens if is_counted else graded.reply_tokens
        for prompt in prompts
        for question, graded in board.answered(prompt)
    }
