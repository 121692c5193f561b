"""What a sweep will measure. The plan follows from the settings alone, so the same command has the same plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from statistics import fmean

from programs.references import ZERO_SHOT_COT
from stepdial.tasks import Splits
from sweeps.evaluate.task import EvalTask
from sweeps.planning.drafts import DRAFTS, FEWEST_DRAFTS, spare_rows
from sweeps.planning.forecast import Forecast, Load
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial_set import DialSet
from sweeps.space.dials.reference import reference
from sweeps.space.dials.steps import at_length

RACE_SHARE = 0.2
# Search questions a prompt. A best bet and a best length rest on them, where a proof does not.
FEWEST_IN_A_RACE, FEWEST_FOR_A_BET = 16, 32
# With fewer search questions there are half as many proposals, and with fewer still no strategy mixes.
FEWEST_FOR_ALL_PROPOSALS = 100
FEWEST_FOR_MIXES = 24
# Of the proposals. The others mostly combine demos that are written already.
NEW_MIX_SHARE = 2 / 3
# With no labels and a baseline that samples, a finalist answers this many held-out questions a second time.
ASKED_TWICE = 200
# A best bet on a sheet of few rows needs them all, so more prompts go on to the held-out ones.
SMALL_SHEET, CALLS_ON_A_SMALL_SHEET, MOST_FINALISTS = 250, 1500, 18


@dataclass(frozen=True)
class Plan:
    """The prompts to measure, and the questions for each.

    The first race has the base demos at `crossings` settings of the crossed dials, the lengths, the `variants`, which
    each turn one other dial, and the references. With `crosses_lengths` each length is at every setting, and otherwise
    at the one that leads. Each prompt gets `share` search questions on average, and the sampler's `proposals` get
    `side_share`. The model's own demos come from its replies to `drafts` questions, `spare` of which could have been
    scored. With `picks_baseline`, "step by step" is the baseline if it beats the base demos.
    """

    lengths: tuple[int, ...]
    crossings: int = 1
    crosses_lengths: bool = True
    picks_baseline: bool = False
    drafts: int = 0
    spare: int = 0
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
        lengths = (len(self.lengths) - 1) * (self.crossings if self.crosses_lengths else 1)
        return self.crossings + lengths + len(self.variants) + len(self.references)

    @property
    def search_cells(self) -> int:
        return self.share * self.entrants + self.side_share * self.proposals

    @property
    def bystanders(self) -> list[Candidate]:
        """The likely bystanders, for the forecast. A middling length is assumed to lead, and finalists are left out."""
        if self.bystanders_of is None:
            return []
        lengths = sorted(self.lengths, key=lambda length: abs(length - (1 + max(self.lengths)) / 2))
        ranked = [*map(at_length, lengths), *self.variants, *map(reference, self.references)]
        # Of the other settings of the crossed dials, and of the proposals, only the number is known.
        unknown = self.entrants - len(ranked) + self.proposals
        ranked += [ranked[0] | {"unknown": number} for number in range(unknown)]
        finalists = [Candidate(), *filter(None, ranked)][: self.finalists]
        return [each for each in dict.fromkeys(self.bystanders_of(ranked)) if each not in finalists]

    def with_share(self, share: int) -> Plan:
        search = share if self.exhaustive else self.search
        drafts = min(self.drafts, max(share, FEWEST_DRAFTS))
        return replace(self, search=search, share=share, side_share=min(self.side_share, share), drafts=drafts)

    def search_load(self, forecast: Forecast) -> Load:
        load = (forecast.drafting() + forecast.writing(max(self.lengths) - min(self.lengths))).as_opening()
        load += forecast.trying_the_judge + forecast.references(min(self.search, self.search_cells))
        load += forecast.logged(self.share) * -1
        load += forecast.own_replies(self.drafts).as_opening()
        for length in self.lengths:
            # Any one setting may lead.
            settings = 1 if self.crosses_lengths or not length else 1 / self.crossings
            load += forecast.asking_at_each_setting(at_length(length), self.share) * settings
        if forecast.baseline:
            load += forecast.asking_at_each_setting(forecast.baseline, self.share)
        for variant in self.variants:
            load += forecast.rewriting(variant).as_opening() + forecast.asking(variant, self.share)
        for name in self.references:
            load += forecast.asking(reference(name), self.share)
        usual = fmean([length for length in self.lengths if length > 0 and self.tries_mixes] or [0])
        asking = forecast.asking_at_each_setting(at_length(usual), self.side_share / self.crossings)
        return load + (forecast.writing(usual) * NEW_MIX_SHARE + asking) * self.proposals

    def holdout_load(self, forecast: Forecast) -> Load:
        usual = at_length(max(self.lengths) / 3)
        finalist = forecast.asking_at_each_setting(usual, self.holdout, first_time=False) * (1 / self.crossings)
        twice = forecast.second_replies((self.finalists - 1) * min(self.holdout, ASKED_TWICE))
        likely = self.bystanders
        bystanders = sum((forecast.asking(each, self.holdout) for each in likely), Load())
        bystanders += sum((forecast.rewriting(each) for each in likely if each not in self.variants), Load())
        # Under the paper's protocol the search has bought the finalists' replies.
        finalists = self.finalists if forecast.holds_out or not self.search else 0
        return finalist * finalists + bystanders + forecast.references(self.holdout) + twice

    def load(self, forecast: Forecast) -> Load:
        return self.search_load(forecast) + self.holdout_load(forecast)


def wished_plan(settings: Settings, task: EvalTask, dials: DialSet, slow: bool) -> Plan:
    """The plan with no budget in the way."""
    splits, goal, defaults = task.splits, settings.policy, settings.policy.defaults
    bystanders_of = list if settings.hold_out_all else settings.bystanders
    if settings.contenders is not None:
        held_out = splits.take(0, settings.holdout or min(defaults.holdout, splits.max_holdout))[1]
        finalists = 1 + len(settings.contenders)
        return Plan(settings.lengths, holdout=len(held_out), finalists=finalists, bystanders_of=bystanders_of)
    drafts = 0 if task.logged else DRAFTS * any(map(dials.needs_own_replies, dials.variants))
    spare = spare_rows(task, drafts)
    search, holdout = _questions(settings, splits, spare, slow)
    spare = min(spare, splits.max_search - search, splits.capacity - search - holdout)

    is_whole_range = settings.steps is None
    picks_baseline = is_whole_range and task.gold != "reference" and not task.template.is_users_own
    picks_baseline &= settings.references is not False and ZERO_SHOT_COT in task.template.references
    with_references = not settings.exhaustive if settings.references is None else settings.references
    references = task.template.references if with_references else [ZERO_SHOT_COT] * picks_baseline
    named = {dials.name(variant) for variant in dials.variants}
    plan = Plan(
        lengths=settings.lengths,
        crossings=len(dials.controls),
        crosses_lengths=settings.exhaustive or not is_whole_range,
        picks_baseline=picks_baseline,
        drafts=min(drafts, max(spare, 0) + len(task.unscored_questions)),
        spare=max(spare, 0),
        variants=tuple(dials.variants),
        proposals=_proposals(settings, dials, search, splits.wanted_demos),
        tries_mixes=goal.tries_mixes,
        references=tuple(name for name in references if name not in named),
        search=search,
        holdout=holdout,
        exhaustive=settings.exhaustive,
        bystanders_of=bystanders_of,
    )
    side_share = math.ceil(RACE_SHARE * search)
    if plan.variants:
        side_share = min(side_share, int(defaults.race_rounds * search / plan.entrants))
    finalists, is_small = defaults.finalists, goal.bets and splits.capacity <= SMALL_SHEET
    if is_small:
        finalists = min(max(CALLS_ON_A_SMALL_SHEET // splits.capacity, finalists), MOST_FINALISTS)
    is_open = goal.bets and is_whole_range and settings.search is None
    least = FEWEST_FOR_A_BET if is_small or is_open else FEWEST_IN_A_RACE
    side_share = search if settings.exhaustive else min(search, max(least, side_share))
    # However few the prompts, the race can afford to take two of them through every search question.
    share = min(search, max(side_share, math.ceil(2 * search / plan.entrants)))
    finalists = min(settings.finalists or finalists, plan.entrants + plan.proposals + bool(task.template.baseline))
    return replace(plan, share=share, side_share=side_share, finalists=finalists)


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
    crossed = dials.controls if settings.steps is not None else dials.controls[:1]
    ladder = {at_length(length) | control for length in settings.lengths for control in crossed}
    raced = {*dials.controls, *ladder} | {dials.controls[0] | variant for variant in dials.variants}
    return len(list(islice((each for each in points if each not in raced and dials.all_matter(each, demos)), most)))


def _questions(settings: Settings, splits: Splits, spare: int, slow: bool) -> tuple[int, int]:
    """The numbers of search and held-out questions. One that is not given leaves `spare` rows for the drafts.

    On a `slow` model, one that is given scales the other.
    """
    capacity = splits.capacity - spare
    defaults = settings.policy.defaults
    usual_search, usual_holdout = defaults.search, defaults.holdout
    ratio = usual_holdout / usual_search
    search = settings.search or (slow and math.ceil((settings.holdout or 0) / ratio)) or usual_search
    holdout = settings.holdout or (slow and round((settings.search or 0) * ratio)) or usual_holdout
    if settings.search is None:
        part = capacity * defaults.search_part_of_a_sheet if splits.shared_pool else splits.max_search - spare
        search = max(min(search, round(part), capacity - min(settings.holdout or 0, splits.max_holdout)), 2)
    if settings.holdout is None:
        holdout = max(min(holdout, splits.max_holdout, capacity - min(search, splits.max_search)), 2)
    searched, held_out = splits.take(search, holdout)
    return len(searched), len(held_out)
