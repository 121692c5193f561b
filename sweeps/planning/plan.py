"""Choosing the size of a sweep. The plan follows from the settings alone, so the same command has the same plan."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from programs.references import ANSWER_ONLY
from stepdial.tasks import Splits
from sweeps.planning.forecast import Forecast, Load
from sweeps.settings import Settings

DEFAULT_QUESTIONS = 300
SEARCH_PART_OF_A_SHEET = 0.4
RACE_SHARE = 0.2
FEWEST_IN_A_RACE = 16
# Below this many questions a prompt, a budget is better spent on fewer prompts.
ENOUGH_A_PROMPT = 20
# Below this, a race would drop lengths on a handful of questions and leave no curve worth drawing.
WORTH_RACING = 32
FEWEST_OF_ANYTHING = 3
HOLDOUT_PART_OF_A_BUDGET = 0.45
# Dollars and minutes are forecasts, so a plan leaves some of each cap unused.
MARGIN = 0.88


@dataclass(frozen=True)
class Caps:
    calls: int | None = None
    cost: float | None = None
    minutes: float | None = None

    def less(self, used: Load) -> Caps:
        """What is left. Minutes start again with each invocation."""
        calls = None if self.calls is None else max(self.calls - math.ceil(used.calls), 0)
        return Caps(calls, None if self.cost is None else max(self.cost - used.cost, 0), self.minutes)

    def allow(self, load: Load) -> bool:
        return (
            (self.calls is None or load.calls <= self.calls)
            and (self.cost is None or load.cost <= self.cost * MARGIN)
            and (self.minutes is None or load.seconds <= self.minutes * 60 * MARGIN)
        )


@dataclass(frozen=True)
class Plan:
    """`share` is the mean number of search questions a length gets, `side_share` that of a mix or a reference."""

    lengths: tuple[int, ...]
    efforts: int
    mixes: int
    references: tuple[str, ...]
    search: int
    share: int
    side_share: int
    holdout: int
    finalists: int
    exhaustive: bool

    def with_share(self, share: int) -> Plan:
        search = share if self.exhaustive else self.search
        return replace(self, search=search, share=share, side_share=min(self.side_share, share))

    def search_load(self, forecast: Forecast) -> Load:
        longest, shortest = max(self.lengths), min(self.lengths)
        load = forecast.drafting() + forecast.writing(longest - shortest)
        for length in self.lengths:
            load += forecast.asking(length, self.share) * self.efforts
        for name in self.references:
            load += forecast.asking(name, self.side_share)
        if self.mixes:
            usual = fmean(length for length in self.lengths if length > 0)
            load += (forecast.writing(usual) + forecast.asking(usual, self.side_share)) * self.mixes
        return load

    def holdout_load(self, forecast: Forecast) -> Load:
        return forecast.asking(max(self.lengths) / 3, self.holdout, first_time=False) * self.finalists

    def load(self, forecast: Forecast) -> Load:
        return self.search_load(forecast) + self.holdout_load(forecast)


def wished_plan(settings: Settings, splits: Splits, references: Sequence[str], strategies: int, slow: bool) -> Plan:
    """The plan with no budget in the way. On a `slow` model one size given sets the scale of the other."""
    search = settings.search or (slow and settings.holdout) or DEFAULT_QUESTIONS
    holdout = settings.holdout or (slow and settings.search) or DEFAULT_QUESTIONS
    if settings.search is None:
        part = round(splits.capacity * SEARCH_PART_OF_A_SHEET) if splits.shared_pool else splits.max_search
        search = max(min(search, part, splits.capacity - (settings.holdout or 0)), 2)
    if settings.holdout is None:
        holdout = max(min(holdout, splits.max_holdout, splits.capacity - search), 2)
    splits.take(search, holdout)

    lengths, efforts = settings.lengths, max(len(settings.efforts), 1)
    side_share = min(search, max(FEWEST_IN_A_RACE, math.ceil(RACE_SHARE * search)))
    # However few the lengths, the race can afford to take two of them through every search question.
    share = min(search, max(side_share, math.ceil(2 * search / (len(lengths) * efforts))))
    mixes = settings.mixes
    if mixes is None:
        mixes = 0 if settings.exhaustive or search < 24 else 4 if search < 100 else 8
    with_references = not settings.exhaustive if settings.references is None else settings.references
    finalists = settings.finalists or (4 if with_references and references else 3)
    return Plan(
        lengths=lengths,
        efforts=efforts,
        mixes=mixes if strategies > 1 and max(lengths) > 0 else 0,
        references=tuple(references) if with_references else (),
        search=search,
        share=search if settings.exhaustive else share,
        side_share=search if settings.exhaustive else side_share,
        holdout=holdout,
        finalists=min(finalists, len(lengths) * efforts + 4 * with_references),
        exhaustive=settings.exhaustive,
    )


def fit(wished: Plan, settings: Settings, forecast: Forecast, caps: Caps) -> Plan | None:
    """The richest plan within the caps, or None if they allow not even the smallest."""
    fitted = None
    for shape in _leaner_shapes(wished, settings):
        fitted = _sized(shape, forecast, caps)
        if fitted and fitted.share >= min(wished.share, ENOUGH_A_PROMPT):
            break
    if fitted is None:
        fitted = _sized(smallest(wished), forecast, caps)
    if fitted and settings.search is None and fitted.share < wished.share:
        search = fitted.share if fitted.share < WORTH_RACING else math.ceil(fitted.share / RACE_SHARE)
        fitted = replace(fitted, search=min(fitted.search, search))
    return fitted


def smallest(wished: Plan) -> Plan:
    """Two lengths, and no extras."""
    return replace(wished, lengths=thinned(wished.lengths, 2), mixes=0, references=(), finalists=2)


def thinned(lengths: Sequence[int], count: int) -> tuple[int, ...]:
    """`count` lengths spread over the range, 0 among them. The gaps widen, as an early step matters most."""
    if len(lengths) <= count:
        return tuple(lengths)
    shorter, longer = [n for n in lengths if n < 0], [n for n in lengths if n > 0]
    if not longer:
        return tuple(sorted(-n for n in thinned([-n for n in reversed(lengths)], count)))
    kept = {0, *shorter[:1]} if count > 2 else {0}
    wanted = count - len(kept)
    reach = len(longer) * min(1, (wanted + 1) / 4)
    kept |= {longer[max(round(reach * ((rank + 1) / wanted) ** 1.25), 1) - 1] for rank in range(wanted)}
    return tuple(sorted(kept))


def _leaner_shapes(wished: Plan, settings: Settings) -> Iterator[Plan]:
    """What a budget gives up, in order. Whatever the user asked for by name stays."""
    shape = wished
    yield shape
    shape = replace(shape, finalists=min(shape.finalists, 3))
    if settings.mixes is None:
        yield replace(shape, mixes=shape.mixes // 2)
        shape = replace(shape, mixes=0)
    yield shape
    for count, references in ((7, shape.references), (5, shape.references), (5, (ANSWER_ONLY,)), (4, (ANSWER_ONLY,))):
        kept = tuple(name for name in shape.references if settings.references or name in references)
        lengths = thinned(wished.lengths, count) if settings.steps is None else wished.lengths
        shape = replace(shape, lengths=lengths, references=kept, finalists=min(shape.finalists, 3 if count > 5 else 2))
        yield shape
    yield replace(shape, references=shape.references if settings.references else ())


def _sized(shape: Plan, forecast: Forecast, caps: Caps) -> Plan | None:
    """The held-out test is paid for first, up to its part of the budget; the search gets the rest."""
    if caps.allow(shape.load(forecast)):
        return shape
    least_share, least_holdout = min(shape.share, FEWEST_OF_ANYTHING), min(shape.holdout, FEWEST_OF_ANYTHING)

    def affordable(share: int, holdout: int) -> bool:
        return caps.allow(replace(shape.with_share(share), holdout=holdout).load(forecast))

    def within_its_part(holdout: int) -> bool:
        return caps.allow(replace(shape, holdout=holdout).holdout_load(forecast) * (1 / HOLDOUT_PART_OF_A_BUDGET))

    if not affordable(least_share, least_holdout):
        return None
    holdout = largest(least_holdout, shape.holdout, lambda n: within_its_part(n) and affordable(least_share, n))
    share = largest(least_share, shape.share, lambda n: affordable(n, holdout))
    holdout = largest(holdout, shape.holdout, lambda n: affordable(share, n))
    return replace(shape.with_share(share), holdout=holdout)


def largest(least: int, most: int, fits: Callable[[int], bool]) -> int:
    return least + bisect_left(range(least + 1, most + 1), True, key=lambda n: not fits(n))
