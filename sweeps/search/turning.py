"""Checks that the thinking dial turned. Servers take a setting that they do not know, and ignore it without a word."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from stepdial.models.thinking import NONE
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.space.dials.thinking import Thinking
from sweeps.space.prompts import Prompt
from sweeps.statistics import verdict

FEWEST_PAIRS = 4
# While the search goes on, there is time for more evidence.
FEWEST_PAIRS_EARLY = 16
OVERRUN = 2
# An empty block of thinking is still a few tokens.
NO_THINKING = 10
LEAST_CHANGE, PLAIN_CHANGE = 0.1, 0.33


class Stuck(NamedTuple):
    """What was seen at a setting that did not do what it says, and the prompts that can get no verdict for it."""

    setting: tuple[str, str]
    prompts: list[Prompt]
    seen: str


def stuck_settings(dial: Thinking, prompts: Sequence[Prompt], board: Scoreboard, *, is_final: bool) -> Iterator[Stuck]:
    """The settings that did nothing. Each is compared with the earlier ones, on one model and the same cells."""
    fewest_pairs = FEWEST_PAIRS if is_final else FEWEST_PAIRS_EARLY
    for model in dict.fromkeys(prompt.model for prompt in prompts):
        own = [prompt for prompt in prompts if prompt.model is model]
        at = {value: [prompt for prompt in own if prompt.candidate[dial.name] == value] for value in dial.values}
        # Some servers count thinking only as part of the reply.
        is_counted = any(reply.reasoning_tokens for prompt in own for reply in board.replies(prompt))
        kind = "thinking" if is_counted else "reply"
        tokens = {value: _tokens(at[value], dial.name, board, is_counted) for value in dial.values}
        means = {value: fmean(own.values()) for value, own in tokens.items() if own and is_counted}
        first, *others = dial.values
        if means.get(NONE, 0) > NO_THINKING:
            seen = f'{model.name} thought for {means[NONE]:,.0f} tokens a reply at "{NONE}"'
            if first == NONE:
                yield Stuck((model.name, NONE), [prompt for value in others for prompt in at[value]], seen)
                continue
            yield Stuck((model.name, NONE), at[NONE], seen)
            others.remove(NONE)
        distinct = [first]
        for value in others:
            for earlier in distinct:
                pairs = [(own, tokens[earlier][cell]) for cell, own in tokens[value].items() if cell in tokens[earlier]]
                if len(pairs) < fewest_pairs or differ(pairs) or _cuts(pairs, value, earlier):
                    continue
                if is_counted or (is_final and not _scores_differ(at[value], at[earlier], dial.name, board)):
                    ours, theirs = (fmean(side) for side in zip(*pairs, strict=True))
                    seen = f'{model.name} took {ours:,.0f} {kind} tokens at "{value}" and {theirs:,.0f} at "{earlier}"'
                    yield Stuck((model.name, value), at[value], f"{seen}, which is no measurable difference")
                    break
            else:
                distinct.append(value)
        for value in distinct:
            if value.isdecimal() and means.get(value, 0) > OVERRUN * int(value) + NO_THINKING:
                seen = f"{model.name} thought for {means[value]:,.0f} tokens a reply at a budget of {value}"
                yield Stuck((model.name, value), [], seen)


def _cuts(pairs: Sequence[tuple[float, float]], *settings: str) -> bool:
    """Whether one side kept to its budget where the other went past it. That need not move the mean much."""
    for side, setting in enumerate(settings):
        if setting.isdecimal():
            most = int(setting) + NO_THINKING
            if max(pair[side] for pair in pairs) <= most < max(pair[1 - side] for pair in pairs) / (1 + LEAST_CHANGE):
                return True
    return False


def differ(pairs: Sequence[tuple[float, float]]) -> bool:
    gaps = [ours - theirs for ours, theirs in pairs]
    gap, larger = abs(fmean(gaps)), max(fmean(side) for side in zip(*pairs, strict=True))
    is_beyond_chance = gap > 2 * stdev(gaps) / math.sqrt(len(gaps))
    return gap > larger * (LEAST_CHANGE if is_beyond_chance else PLAIN_CHANGE)


def _scores_differ(ours: Sequence[Prompt], theirs: Sequence[Prompt], dial: str, board: Scoreboard) -> bool:
    """Whether a prompt scores differently beyond chance. A server may hide its thinking, and count none of it."""
    twins = [(a, b) for a in ours for b in theirs if a.candidate | {dial: None} == b.candidate | {dial: None}]
    return any(verdict(board.gain(*pair)) != "no_detectable_gain" for pair in twins)


def _tokens(prompts: Sequence[Prompt], dial: str, board: Scoreboard, is_counted: bool) -> dict[object, float]:
    return {
        (prompt.candidate | {dial: None}, question): graded.reasoning_tokens if is_counted else graded.reply_tokens
        for prompt in prompts
        for question, graded in board.answered(prompt)
    }
