"""How many questions each cell gets, what that will take, and each cell's part of the caps."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from programs.references import ZERO_SHOT
from stepdial.models.ledger import Spent
from sweeps.candidates.dials.steps import at_length
from sweeps.models import Models
from sweeps.paper.cells import Cell, Order
from sweeps.paper.experiments import Condition
from sweeps.planning.budget import Caps
from sweeps.planning.fitting import largest
from sweeps.planning.forecast import ASSUMED_SPEED, Forecast, Load
from sweeps.planning.plan import DEFAULT_QUESTIONS
from sweeps.planning.whole_range import dials_of
from sweeps.settings import MOST_STEPS

EMBEDDED_QUESTIONS = 64
FEWEST_QUESTIONS = 10


@dataclass(frozen=True)
class Sized:
    """`stages` are the search, the sweep's held-out test, and all the other prompts.

    `reservation` is what one call must find free under a cap on dollars, and so can never be spent.
    """

    cell: Cell
    search: int
    holdout: int
    stages: tuple[Load, Load, Load]
    reservation: float

    @property
    def load(self) -> Load:
        return sum(self.stages, Load())


class Sizer:
    """Works from the settings alone, so that every worker and every resumption has the same plan."""

    def __init__(self, order: Order, cell: Cell, models: Models) -> None:
        self._order, self._cell = order, cell
        slow, settings = models.model.profile.slow, order.settings
        speed, dials = (models.model.known_speed() or ASSUMED_SPEED) if slow else None, dials_of(settings)
        self._forecasts = {
            each: Forecast(each.template, each.splits, dials, models, settings.repeats, speed, each.auto_cot)
            for each in dict.fromkeys(cell.subjects.values())
        }
        self.search, self.holdout = self._wished(slow)

    def at_most(self, questions: int) -> Sized:
        search, holdout = min(self.search, questions), min(self.holdout, questions)
        reservation = max(forecast.reservation for forecast in self._forecasts.values())
        return Sized(self._cell, search, holdout, self._stages(search, holdout), reservation)

    def _wished(self, slow: bool) -> tuple[int, int]:
        settings, splits = self._order.settings, self._cell.swept.splits
        usual = EMBEDDED_QUESTIONS if slow else splits.max_holdout if self._order.as_the_paper else DEFAULT_QUESTIONS
        holdout = min(settings.holdout or settings.search or usual, splits.max_holdout)
        if self._order.as_the_paper:
            return holdout, holdout
        search = min(settings.search or min(holdout, usual), splits.max_search)
        if search + holdout > splits.capacity:
            search = max(min(search, max(splits.capacity - holdout, round(0.4 * splits.capacity))), 2)
            holdout = splits.capacity - search
        return search, holdout

    def _stages(self, search: int, holdout: int) -> tuple[Load, Load, Load]:
        cell, lengths = self._cell, self._order.lengths
        swept = self._forecasts[cell.swept]
        searching, test, rest = swept.drafting(), Load(), Load()
        for subject in {cell.subjects[condition.demos] for condition in cell.conditions.values() if condition.demos} - {
            cell.swept
        }:
            rest += self._forecasts[subject].drafting()
        ends = swept.asking(at_length(0), search) + swept.asking(at_length(max(lengths)), search)
        if cell.needs_sweep:
            searching += swept.writing(max(lengths) - min(lengths))
            for length in lengths:
                searching += swept.asking(at_length(length), search)
            if not self._order.as_the_paper:
                test = swept.asking(at_length(0), holdout) + swept.asking(at_length(self._length("best")), holdout)
        elif "activations" in cell.experiments:
            rest += swept.writing(max(lengths)) + ends
        if "activations" in cell.experiments:
            rest += Load(seconds=ends.seconds)
        for name, condition in cell.conditions.items():
            if not self._is_in_the_sweep(condition):
                rest += self._condition_load(name, condition, holdout)
        return searching, test, rest

    def _is_in_the_sweep(self, condition: Condition) -> bool:
        cell = self._cell
        if not cell.needs_sweep or not condition.demos or condition.change or condition.length == "one step":
            return False
        return cell.subjects[condition.demos] is cell.swept

    def _condition_load(self, name: str, condition: Condition, holdout: int) -> Load:
        subject = self._cell.subjects[condition.demos or "manual"]
        forecast = self._forecasts[subject]
        if condition.demos is None and name != ZERO_SHOT:
            return forecast.asking_in_two_stages(holdout)
        length = self._length(condition.length)
        written = 0 if condition.change else forecast.base.steps - 1 if length < 0 else length
        return forecast.writing(written) + forecast.asking(condition.candidate(name, length), holdout)

    def _length(self, length: str) -> float:
        """The best length is not known yet, so it is taken to be a middling one."""
        return {"base": 0, "one step": -MOST_STEPS}.get(length, (1 + max(self._order.lengths)) / 2)


def fit(sizers: list[Sizer], caps: Caps, *, at_once: bool) -> list[Sized] | None:
    """The most questions that the caps on calls and dollars allow, or None if that is too few to learn from."""

    def affordable(questions: int) -> bool:
        sized = [sizer.at_most(questions) for sizer in sizers]
        left = replace(caps, minutes=None).less(Load(cost=reserved(sized, at_once=at_once)))
        return left.allow(total(sized))

    most = max(max(sizer.search, sizer.holdout) for sizer in sizers)
    least = min(FEWEST_QUESTIONS, most)
    if not affordable(least):
        return None
    questions = largest(least, most, affordable)
    return [sizer.at_most(questions) for sizer in sizers]


def total(sized: list[Sized]) -> Load:
    return sum((each.load for each in sized), Load())


def reserved(sized: list[Sized], *, at_once: bool) -> float:
    """Cells that run in turn hand their reservation on."""
    reservations = [each.reservation for each in sized]
    return sum(reservations) if at_once else max(reservations)


def allowance(place: int, sized: list[Sized], spent: list[Spent], caps: Caps, *, at_once: bool) -> Caps:
    """A cell's own caps: its part of the whole by the forecast, and what earlier cells left of theirs.

    Cells that run `at_once` each keep to their part, so that workers need not agree on a balance.
    """

    def part(cap: float, needs: list[float], used: list[float], extras: list[float]) -> float:
        to_share = max(cap - sum(extras), 0)
        shares = [to_share * (need / sum(needs) if sum(needs) else 1 / len(needs)) for need in needs]
        shares = [share + extra for share, extra in zip(shares, extras, strict=True)]
        if at_once:
            # An earlier plan may have let a cell pass the part that it has now.
            return max(shares[place] - sum(max(own - share, 0) for own, share in zip(used, shares, strict=True)), 0)
        return max(min(sum(shares[: place + 1]) - sum(used[:place]), cap - sum(used) + used[place]), 0)

    calls = cost = None
    nothing = [0.0] * len(sized)
    if caps.calls is not None:
        needs = [each.load.calls for each in sized]
        calls = math.floor(part(caps.calls, needs, [each.calls for each in spent], nothing) + 1e-9)
    if caps.cost is not None:
        extras = [each.reservation for each in sized] if at_once else [reserved(sized, at_once=False), *nothing[1:]]
        cost = part(caps.cost, [each.load.cost for each in sized], [each.known_cost for each in spent], extras)
    return Caps(calls, cost)
