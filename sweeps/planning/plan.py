"""What a sweep will measure. The plan follows from the settings alone, so the same command has the same plan."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from stepdial.tasks import Splits
from sweeps.candidates.candidate import Candidate
from sweeps.candidates.dial_set import DialSet
from sweeps.candidates.dials.reference import reference
from sweeps.candidates.dials.steps import at_length
from sweeps.planning.forecast import Forecast, Load
from sweeps.settings import Settings

DEFAULT_QUESTIONS = 300
SEARCH_PART_OF_A_SHEET = 0.4
RACE_SHARE = 0.2
FEWEST_IN_A_RACE = 16
MOST_COMBINATIONS = 2


@dataclass(frozen=True)
class Plan:
    """`share` is the mean number of search questions that a length gets, `side_share` that of any other prompt.

    Each length is measured at `crossings` settings of the crossed dials. A variant turns one other dial, and a
    combination joins the variants that did best.
    """

    lengths: tuple[int, ...]
    crossings: int
    variants: tuple[Candidate, ...]
    combinations: int
    mixes: int
    references: tuple[str, ...]
    search: int
    share: int
    side_share: int
    holdout: int
    finalists: int
    exhaustive: bool

    @property
    def entrants(self) -> int:
        """The prompts of the first race."""
        return len(self.lengths) * self.crossings + len(self.variants)

    @property
    def search_cells(self) -> int:
        return self.share * self.entrants + self.side_share * (self.combinations + self.mixes + len(self.references))

    def with_share(self, share: int) -> Plan:
        search = share if self.exhaustive else self.search
        return replace(self, search=search, share=share, side_share=min(self.side_share, share))

    def search_load(self, forecast: Forecast) -> Load:
        load = forecast.drafting() + forecast.writing(max(self.lengths) - min(self.lengths))
        for length in self.lengths:
            load += forecast.asking(at_length(length), self.share) * self.crossings
        for variant in self.variants:
            load += forecast.rewriting(variant) + forecast.asking(variant, self.share)
        for name in self.references:
            load += forecast.asking(reference(name), self.side_share)
        if self.mixes:
            usual = fmean(length for length in self.lengths if length > 0)
            load += (forecast.writing(usual) + forecast.asking(at_length(usual), self.side_share)) * self.mixes
        return load + forecast.asking(Candidate(), self.side_share) * self.combinations

    def holdout_load(self, forecast: Forecast) -> Load:
        return forecast.asking(at_length(max(self.lengths) / 3), self.holdout, first_time=False) * self.finalists

    def load(self, forecast: Forecast) -> Load:
        return self.search_load(forecast) + self.holdout_load(forecast)


def wished_plan(settings: Settings, splits: Splits, dials: DialSet, references: Sequence[str], slow: bool) -> Plan:
    """The plan with no budget in the way. On a `slow` model one size given sets the scale of the other."""
    search = settings.search or (slow and settings.holdout) or DEFAULT_QUESTIONS
    holdout = settings.holdout or (slow and settings.search) or DEFAULT_QUESTIONS
    if settings.search is None:
        part = round(splits.capacity * SEARCH_PART_OF_A_SHEET) if splits.shared_pool else splits.max_search
        search = max(min(search, part, splits.capacity - (settings.holdout or 0)), 2)
    if settings.holdout is None:
        holdout = max(min(holdout, splits.max_holdout, splits.capacity - search), 2)
    splits.take(search, holdout)

    lengths, crossings, variants = settings.lengths, len(dials.controls), tuple(dials.variants)
    entrants = len(lengths) * crossings + len(variants)
    side_share = min(search, max(FEWEST_IN_A_RACE, math.ceil(RACE_SHARE * search)))
    # However few the prompts, the race can afford to take two of them through every search question.
    share = min(search, max(side_share, math.ceil(2 * search / entrants)))
    mixes = settings.mixes
    if mixes is None:
        mixes = 0 if settings.exhaustive or search < 24 else 4 if search < 100 else 8
    with_references = not settings.exhaustive if settings.references is None else settings.references
    finalists = settings.finalists or (4 if with_references and references else 3)
    return Plan(
        lengths=lengths,
        crossings=crossings,
        variants=variants,
        combinations=0 if settings.exhaustive else min(max(len(dials.uncrossed) - 1, 0), MOST_COMBINATIONS),
        mixes=mixes if len(dials.mix.strategies) > 1 and max(lengths) > 0 else 0,
        references=tuple(references) if with_references else (),
        search=search,
        share=search if settings.exhaustive else share,
        side_share=search if settings.exhaustive else side_share,
        holdout=holdout,
        finalists=min(finalists, entrants + 4 * with_references),
        exhaustive=settings.exhaustive,
    )
