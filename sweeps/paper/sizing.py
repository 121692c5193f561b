"""How many questions each cell gets, what that will take, and each cell's part of the caps."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from programs.references import ZERO_SHOT
from stepdial.models.ledger import Ledger, Spent
from sweeps.models import Models
from sweeps.paper.cells import Cell, Order
from sweeps.paper.experiments import Condition
from sweeps.planning.budget import Budget, Caps
from sweeps.planning.fitting import largest
from sweeps.planning.forecast import ASSUMED_SPEED, Forecast, Load
from sweeps.planning.plan import DEFAULT_QUESTIONS, wished_plan
from sweeps.planning.whole_range import dials_of
from sweeps.settings import MOST_STEPS
from sweeps.space.dials.steps import at_length

EMBEDDED_QUESTIONS = 64
FEWEST_QUESTIONS = 10
# The search may take this much of the held-out questions' money, as their forecast is as likely to be too high.
SLACK = 0.15


@dataclass(frozen=True)
class Sized:
    """`reservation` is what one call must find free under a cap on dollars, and so can never be spent."""

    cell: Cell
    search: int
    holdout: int
    search_load: Load
    holdout_load: Load
    reservation: float

    @property
    def load(self) -> Load:
        return self.search_load + self.holdout_load

    def budget(self, ledger: Ledger) -> Budget:
        """It holds back dollars alone, and no more of those left than the held-out questions' part by the forecast."""
        left = max((ledger.max_cost or 0) - ledger.spent.known_cost - self.reservation, 0)
        part = self.holdout_load.cost / self.load.cost if self.load.cost else 0
        return Budget(ledger, Caps(cost=left), self.holdout_load, most=(1 - SLACK) * part)


class Sizer:
    """Works from the settings alone, so that every worker and every resumption has the same plan."""

    def __init__(self, order: Order, cell: Cell, models: Models) -> None:
        self._order, self._cell, self._dials = order, cell, dials_of(order.settings)
        self._slow = models.model.profile.slow
        speed = (models.model.known_speed() or ASSUMED_SPEED) if self._slow else None
        self._forecasts = {
            each: Forecast(
                each.template, each.splits, self._dials, models, order.settings.repeats, speed, each.auto_cot
            )
            for each in dict.fromkeys(cell.subjects.values())
        }
        self.search, self.holdout = self._wished(self._slow)

    def at_most(self, questions: int) -> Sized:
        search, holdout = min(self.search, questions), min(self.holdout, questions)
        reservation = max(forecast.reservation for forecast in self._forecasts.values())
        loads = self._search_load(search, holdout), self._holdout_load(holdout)
        return Sized(self._cell, search, holdout, *loads, reservation)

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

    def _search_load(self, search: int, holdout: int) -> Load:
        """Active neurons are counted on the search questions, by reading the replies at both ends again."""
        cell, longest = self._cell, max(self._order.lengths)
        swept, looks_inside = self._forecasts[cell.swept], "activations" in cell.experiments
        ends = (swept.asking(at_length(0), search) + swept.asking(at_length(longest), search)) * looks_inside
        if cell.needs_sweep:
            settings = self._order.sweep_of(cell.model, search, holdout)
            load = wished_plan(settings, cell.swept.splits, self._dials, (), self._slow).search_load(swept)
        else:
            load = swept.drafting().as_opening() + swept.writing(longest * looks_inside) + ends
        return load + Load(seconds=ends.seconds, graded=ends.graded)

    def _holdout_load(self, holdout: int) -> Load:
        """Under the paper's protocol, the search has already bought the replies of the sweep's own prompts."""
        cell, load = self._cell, Load()
        if cell.needs_sweep and not self._order.as_the_paper:
            for length in ("base", "best"):
                load += self._forecasts[cell.swept].asking(at_length(self._length(length)), holdout)
        for task in {cell.subjects[each.demos] for each in cell.conditions.values() if each.demos} - {cell.swept}:
            load += self._forecasts[task].drafting()
        for name, condition in cell.conditions.items():
            if not self._is_in_the_sweep(condition):
                load += self._condition_load(name, condition, holdout)
        return load

    def _is_in_the_sweep(self, condition: Condition) -> bool:
        cell = self._cell
        if not cell.needs_sweep or not condition.demos or condition.change or condition.length == "one step":
            return False
        return cell.subjects[condition.demos] is cell.swept

    def _condition_load(self, name: str, condition: Condition, holdout: int) -> Load:
        task = self._cell.subjects[condition.demos or "manual"]
        forecast = self._forecasts[task]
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
