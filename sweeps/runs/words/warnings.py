"""Warnings about figures that may not mean what they seem to."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations
from statistics import NormalDist
from typing import NamedTuple

from stepdial.errors import setting
from sweeps.runs.result import PromptRow, Result

CEILING, FEWEST_AT_THE_CEILING = 0.95, 20
NOTABLE_GAP = 0.05
FEWEST_LOST = 2
COMMON_LOSS = 0.15


class Share(NamedTuple):
    part: float
    whole: int

    @property
    def rate(self) -> float:
        return self.part / self.whole if self.whole else 0.0


def warnings(result: Result) -> Iterator[str]:
    yield from repeated_look(result)
    yield from _weakened_test(result)
    if measured := [row for row in result.prompts if row.n]:
        with_demos = [row for row in measured if row.role != "reference"]
        more_room = (
            f". Unless they repeat themselves, raise {setting('max_tokens')} if you set it, or else the server's "
            f"context window, with a new {setting('out')}"
        )
        yield from lost_replies(with_demos, "truncated", more_room)
        # A DSPy metric reads its own answers.
        yield from lost_replies(with_demos, "unreadable", "" if result.task.kind == "metric" else ", and check --kind")
        yield from _shortfalls(measured)
        if result.task.chance is not None:
            yield from no_room(measured, result.task.chance, result.incumbent)
    yield from _broken_format(result)


def repeated_look(result: Result) -> Iterator[str]:
    if result.test and result.test.look > 1:
        yield (
            f"This run has looked at held-out questions before: this is look {result.test.look}. The interval is "
            "widened, so that all looks together risk a false claim at most 5% of the time."
        )


def _weakened_test(result: Result) -> Iterator[str]:
    test, settings = result.test, result.settings
    if test and not settings.held_out:
        yield (
            "Nothing was held out: as in the paper, the winner was chosen on the questions that it is scored on, "
            "which flatters its gain."
        )
    if test and test.name and result.stopped_by in ("calls", "cost", "minutes") and not result.is_whole:
        searched = result.prompt(test.name).replies // settings.repeats
        chosen = f"chosen on {searched} of its {settings.search} search questions, and " * bool(settings.search)
        yield (
            f"{setting(f'max_{result.stopped_by}')} cut the plan short. The winner was {chosen}tested on {test.n} of "
            f"{settings.holdout} held out."
        )


def lost_replies(rows: Sequence[PromptRow], outcome: str, advice: str) -> Iterator[str]:
    """Warn where truncated or unreadable replies, which score nothing, are many or explain a gap between prompts."""
    fix = f"Read them in answers.jsonl{advice}."

    def explained(behind: PromptRow, ahead: PromptRow) -> float:
        ours, theirs, gap = _lost(behind, outcome), _lost(ahead, outcome), _right(ahead).rate - _right(behind).rate
        # A prompt with few replies may have lost none by luck.
        is_sure = min(ours.part, ours.rate * theirs.whole) >= FEWEST_LOST
        extra = ours.rate - theirs.rate
        return extra if is_sure and gap > 0 and extra >= max(NOTABLE_GAP, gap / 2) else 0

    overall = _pooled([_lost(row, outcome) for row in rows])
    if pairs := [pair for pair in permutations(rows, 2) if explained(*pair)]:
        behind, ahead = max(pairs, key=lambda pair: explained(*pair))
        yield (
            f"{_lost(behind, outcome).rate:.0%} of the replies to {behind.title} were {outcome}, against "
            f"{_lost(ahead, outcome).rate:.0%} for {ahead.title}: enough to explain much of the gap between them. {fix}"
        )
    elif overall.rate >= COMMON_LOSS:
        yield f"{overall.rate:.0%} of all replies were {outcome}, and scored nothing. {fix}"


def _shortfalls(rows: Sequence[PromptRow]) -> Iterator[str]:
    short = [
        f"{row.name} has {row.steps_reached:+.1f}"
        for row in rows
        if row.steps and row.steps_reached is not None and abs(row.steps_reached - row.steps) >= 0.5
    ]
    if short:
        yield (
            f"Some prompts fell short of their length, on average over the demos: {'; '.join(short)}. "
            "`stepdial demos` shows why."
        )


def no_room(rows: Sequence[PromptRow], chance: float, baseline: PromptRow | None = None) -> Iterator[str]:
    """Warn where every prompt is at chance, or the baseline and every length at the ceiling."""
    # With many prompts one is likely to clear a plain 5% bar by luck.
    bar = NormalDist().inv_cdf(1 - 0.025 / len(rows)) * math.sqrt(chance * (1 - chance))
    lengths = [_right(row) for row in rows if row.has_length or row is baseline]
    # A length with few questions is allowed one miss.
    each_is_high = all(own.rate >= CEILING or own.part >= own.whole - 1 for own in lengths)
    is_measured = any(own.whole >= FEWEST_AT_THE_CEILING for own in lengths)
    if all((own.rate - chance) * math.sqrt(own.whole) <= bar for own in map(_right, rows)):
        yield (
            f"No prompt is clearly above chance (about {chance:.0%} here), so the lengths cannot be told apart. "
            "Use more questions or a stronger model, and check that the answers are read as you expect."
        )
    elif each_is_high and is_measured and _pooled(lengths).rate >= CEILING:
        yield (
            f"Every length is at the ceiling (about {CEILING:.0%} or more), so there is little left to gain. "
            "Use harder questions, or try a cheaper model."
        )


def _broken_format(result: Result) -> Iterator[str]:
    ship, base = result.shipped, result.incumbent
    if result.task.has_prompt_file and ship and base and (ours := _lost(ship, "unreadable")).part:
        theirs = _lost(base, "unreadable")
        against = "" if ship is base else f", against {theirs.part} of {theirs.whole} for {base.title}"
        yield (
            f"{ours.part} of {ours.whole} replies to {ship.title} broke the format or held no answer{against}. "
            "They are counted as unreadable, and score nothing."
        )


def _lost(row: PromptRow, outcome: str) -> Share:
    """The replies with that outcome, in the search and the held-out test together."""
    return _pooled([Share(getattr(got, outcome), got.replies) for got in (row, row.holdout) if got])


def _right(row: PromptRow) -> Share:
    """The questions that the prompt got right, in the search and the held-out test together."""
    return _pooled([Share(round(got.n * (got.accuracy or 0), 2), got.n) for got in (row, row.holdout) if got])


def _pooled(shares: Sequence[Share]) -> Share:
    return Share(sum(share.part for share in shares), sum(share.whole for share in shares))
