"""What a sweep will measure. The plan follows from the settings alone, so the same command has the same plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from statistics import fmean

from stepdial.tasks import Splits
from sweeps.planning.forecast import Forecast, Load
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial_set import DialSet
from sweeps.space.dials.reference import reference
from sweeps.space.dials.steps import at_length

RACE_SHARE = 0.2
FEWEST_IN_A_RACE = 16
# With fewer search questions there are half as many proposals, and with fewer still no strategy mixes.
FEWEST_FOR_ALL_PROPOSALS = 100
FEWEST_FOR_MIXES = 24
# Of the proposals. The others mostly combine demos that are written already.
NEW_MIX_SHARE = 2 / 3
# With no labels and a baseline that samples, a finalist answers this many held-out questions a second time.
ASKED_TWICE = 200


@dataclass(frozen=True)
class Plan:
    """The prompts to measure, and the questions for each.

    The first race has each length at `crossings` settings of the crossed dials, and the `variants`, which each turn
    one other dial. Each gets `share` search questions on average. The sampler's `proposals` and the references get
    `side_share`.
    """

    lengths: tuple[int, ...]
    crossings: int = 1
    variants: tuple[Candidate, ...] = ()
    proposals: int = 0
    tries_mixes: bool = False
    references: tuple[str, ...] = ()
    search: int = 0
    share: int = 0
    side_share: int = 0
    holdout: int = 0
    finalists: int = 2
    exhaustive: bool = False
    # From the search's ranking, those that answer the held-out questions with no part in the verdict.
    bystanders_of: Callable[[Sequence[Candidate]], Iterable[Candidate]] | None = field(default=None, compare=False)

    @property
    def entrants(self) -> int:
        """The number of prompts in the first race."""
        return len(self.lengths) * self.crossings + len(self.variants)

    @property
    def search_cells(self) -> int:
        return self.share * self.entrants + self.side_share * (self.proposals + len(self.references))

    @property
    def bystanders(self) -> list[Candidate]:
        """The likely bystanders, for the forecast. A middling length is assumed to lead, and finalists are left out."""
        if self.bystanders_of is None:
            return []
        lengths = sorted(self.lengths, key=lambda length: abs(length - (1 + max(self.lengths)) / 2))
        ranked = [*map(at_length, lengths), *self.variants, *map(reference, self.references)]
        # Of the other settings of the crossed dials, and of the proposals, only the number is known.
        unknown = len(lengths) * (self.crossings - 1) + self.proposals
        ranked += [ranked[0] | {"unknown": number} for number in range(unknown)]
        finalists = [Candidate(), *filter(None, ranked)][: self.finalists]
        return [each for each in dict.fromkeys(self.bystanders_of(ranked)) if each not in finalists]

    def with_share(self, share: int) -> Plan:
        search = share if self.exhaustive else self.search
        return replace(self, search=search, share=share, side_share=min(self.side_share, share))

    def search_load(self, forecast: Forecast) -> Load:
        load = (forecast.drafting() + forecast.writing(max(self.lengths) - min(self.lengths))).as_opening()
        load += forecast.trying_the_judge + forecast.answers_to_agree_with(min(self.search, self.search_cells))
        for length in self.lengths:
            load += forecast.asking_at_each_setting(at_length(length), self.share)
        if forecast.baseline:
            load += forecast.asking_at_each_setting(forecast.baseline, self.share)
        for variant in self.variants:
            load += forecast.rewriting(variant).as_opening() + forecast.asking(variant, self.share)
        for name in self.references:
            load += forecast.asking(reference(name), self.side_share)
        usual = fmean([length for length in self.lengths if length > 0 and self.tries_mixes] or [0])
        asking = forecast.asking_at_each_setting(at_length(usual), self.side_share / self.crossings)
        return load + (forecast.writing(usual) * NEW_MIX_SHARE + asking) * self.proposals

    def holdout_load(self, forecast: Forecast) -> Load:
        usual = at_length(max(self.lengths) / 3)
        finalist = forecast.asking_at_each_setting(usual, self.holdout, first_time=False) * (1 / self.crossings)
        twice = self.holdout + (self.finalists - 1) * min(self.holdout, ASKED_TWICE)
        likely = self.bystanders
        bystanders = sum((forecast.asking(each, self.holdout) for each in likely), Load())
        bystanders += sum((forecast.rewriting(each) for each in likely if each not in self.variants), Load())
        # Under the paper's protocol the search has bought the finalists' replies.
        finalists = self.finalists if forecast.holds_out or not self.search else 0
        return finalist * finalists + bystanders + forecast.answers_to_agree_with(twice)

    def load(self, forecast: Forecast) -> Load:
        return self.search_load(forecast) + self.holdout_load(forecast)


def wished_plan(settings: Settings, splits: Splits, dials: DialSet, references: Sequence[str], slow: bool) -> Plan:
    """The plan with no budget in the way."""
    defaults, bystanders_of = settings.policy.defaults, list if settings.hold_out_all else settings.bystanders
    if settings.contenders is not None:
        held_out = splits.take(0, settings.holdout or min(defaults.holdout, splits.max_holdout))[1]
        finalists = 1 + len(settings.contenders)
        return Plan(settings.lengths, holdout=len(held_out), finalists=finalists, bystanders_of=bystanders_of)
    search, holdout = _questions(settings, splits, slow)
    lengths, crossings, variants = settings.lengths, len(dials.controls), tuple(dials.variants)
    entrants = len(lengths) * crossings + len(variants)
    side_share = math.ceil(RACE_SHARE * search)
    if variants:
        side_share = min(side_share, defaults.race_rounds * search // entrants)
    side_share = min(search, max(FEWEST_IN_A_RACE, side_share))
    # However few the prompts, the race can afford to take two of them through every search question.
    share = min(search, max(side_share, math.ceil(2 * search / entrants)))
    with_references = not settings.exhaustive if settings.references is None else settings.references
    finalists = settings.finalists or 3 + defaults.places_for_references * bool(with_references and references)
    named = {dials.name(variant) for variant in variants}
    return Plan(
        lengths=lengths,
        crossings=crossings,
        variants=variants,
        proposals=_proposals(settings, dials, search, splits.wanted_demos),
        tries_mixes=settings.policy.tries_mixes,
        references=tuple(name for name in references if with_references and name not in named),
        search=search,
        share=search if settings.exhaustive else share,
        side_share=search if settings.exhaustive else side_share,
        holdout=holdout,
        finalists=min(finalists, entrants + 4 * with_references),
        exhaustive=settings.exhaustive,
        bystanders_of=bystanders_of,
    )


def _proposals(settings: Settings, dials: DialSet, search: int, demos: int) -> int:
    """How many prompts the sampler proposes: no more than there are beyond the first race."""
    goal, most = settings.policy, settings.mixes
    with_mixes = most is not None or settings.sampler is not None or (goal.tries_mixes and search >= FEWEST_FOR_MIXES)
    if most is None:
        most = 0 if settings.exhaustive else goal.defaults.proposals // (1 if search >= FEWEST_FOR_ALL_PROPOSALS else 2)
    if with_mixes and dials.mix.distributions() and max(settings.lengths) > 0:
        return most
    listed = [dial for dial in dials.searched if dial is not dials.mix]
    points = (
        dials.controls[0] | {dial.name: value for dial, value in zip(listed, values, strict=True)}
        for values in product(*(dial.choices for dial in listed))
    )
    ladder = {at_length(length) | control for length in settings.lengths for control in dials.controls}
    raced = ladder | {dials.controls[0] | variant for variant in dials.variants}
    return len(list(islice((each for each in points if each not in raced and dials.all_matter(each, demos)), most)))


def _questions(settings: Settings, splits: Splits, slow: bool) -> tuple[int, int]:
    """The numbers of search and held-out questions. On a `slow` model, one that is given scales the other."""
    defaults = settings.policy.defaults
    usual_search, usual_holdout = defaults.search, defaults.holdout
    ratio = usual_holdout / usual_search
    search = settings.search or (slow and math.ceil((settings.holdout or 0) / ratio)) or usual_search
    holdout = settings.holdout or (slow and round((settings.search or 0) * ratio)) or usual_holdout
    if settings.search is None:
        part = splits.capacity * defaults.search_part_of_a_sheet if splits.shared_pool else splits.max_search
        search = max(min(search, round(part), splits.capacity - min(settings.holdout or 0, splits.max_holdout)), 2)
    if settings.holdout is None:
        holdout = max(min(holdout, splits.max_holdout, splits.capacity - min(search, splits.max_search)), 2)
    searched, held_out = splits.take(search, holdout)
    return len(searched), len(held_out)
