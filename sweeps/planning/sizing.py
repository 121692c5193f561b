"""From the plan that was wished for to the one that will run, given the caps and what a run has spent already."""

import math
from dataclasses import asdict, replace
from typing import Any

from stepdial.digest import digest
from stepdial.models.ledger import Ledger, Spent
from stepdial.tasks import Splits
from sweeps.planning.budget import MARGIN, Budget, Caps
from sweeps.planning.fitting import FEWEST_OF_ANYTHING, fit, largest, smallest
from sweeps.planning.forecast import Forecast
from sweeps.planning.plan import Plan
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate

SHORT_RUN_MINUTES = 10.0
LOADING_MINUTES = 0.75
AN_HOUR = 60.0
# A new search cannot count on the old one's replies, so it must be this much larger to be worth starting.
WORTH_A_NEW_SEARCH = 1.5
EXTENSION_FACTOR = 4
# With under half the questions that a proof needs, a longer test would most likely be money lost.
OUT_OF_REACH = 2


class Sizing:
    """Chooses the `plan` that fits the caps, or `aimed_minutes`. If none is `affordable`, it is the smallest there is.

    `spent` and `records` are those of the run's earlier invocations, and `record` is this one's.
    """

    def __init__(
        self,
        wished: Plan,
        settings: Settings,
        forecast: Forecast,
        caps: Caps,
        aimed_minutes: float | None,
        spent: Spent,
        records: list[dict[str, Any]],
    ) -> None:
        self.wished, self.caps, self.aimed_minutes = wished, caps, aimed_minutes
        self._settings, self._forecast, self.reservation = settings, forecast, forecast.reservation
        aims = Caps() if settings.is_fixed else Caps(*settings.aims) if settings.aims else caps
        if aimed_minutes:
            aims = Caps(minutes=(aimed_minutes - LOADING_MINUTES) / MARGIN)
        search = [stored_form(replace(wished, holdout=0)), settings.crossed, settings.repeats, settings.goal]
        self._search = digest(search)
        self._asked = digest([search, wished.holdout, len(wished.bystanders), asdict(aims)])
        chosen = self._choose(aims.less(cost=self.reservation), spent, records)
        self.affordable = chosen is not None or aimed_minutes is not None
        self.plan = chosen or replace(smallest(wished).with_share(FEWEST_OF_ANYTHING), holdout=FEWEST_OF_ANYTHING)
        self.load = self.plan.load(forecast)
        self.drafts = forecast.drafting().calls > 0
        self.record = {"search": self._search, "asked": self._asked, "plan": stored_form(self.plan)}

    @property
    def was_cut(self) -> bool:
        return replace(self.plan, finalists=0) != replace(self.wished, finalists=0)

    def budget(self, ledger: Ledger) -> Budget:
        """What to hold back from the search for the held-out test."""
        holdout = self.plan.holdout_load(self._forecast)
        if not self._settings.is_fixed:
            return Budget(ledger, self.caps, holdout)
        # A fixed plan may have its held-out replies already, so it holds back only their part of the dollars left.
        left = Caps(cost=self.caps.cost).less(cost=ledger.spent.known_cost + self.reservation)
        return Budget(ledger, left, holdout, most=MARGIN * holdout.cost / (self.load.cost or 1))

    def larger_run(self, splits: Splits, stopped_by: str | None, needed: int | None, spent: float) -> dict[str, float]:
        """The flags that would extend the run most usefully: higher caps if they cut it, else more held-out questions.

        `needed` is how many questions would settle a saving, where that is known, and 0 if none would.
        """
        plan, caps, load, factor = self.plan, self.caps, self.load, EXTENSION_FACTOR
        if self.aimed_minutes and self.was_cut:
            return {"--max-minutes": AN_HOUR}
        flags: dict[str, float] = {}
        if not (self.was_cut or stopped_by):
            wanted = max(needed, plan.holdout + 1) if needed else factor * plan.holdout
            holdout = len(
                splits.take(plan.search, min(wanted, splits.max_holdout, splits.capacity - plan.search - plan.spare))[1]
            )
            is_futile = needed is not None and not 0 < needed <= OUT_OF_REACH * holdout
            if is_futile or holdout <= plan.holdout:
                return {}
            # The paper's protocol searches on the questions that it scores, and refuses two different counts.
            searched, held_out = splits.take(plan.search, plan.holdout)
            flags = {"--search": holdout if searched == held_out else plan.search, "--holdout": holdout}
        if caps.calls is not None:
            flags["--max-calls"] = factor * max(caps.calls, math.ceil(load.calls))
        if caps.cost is not None and (
            self._settings.max_cost is not None or stopped_by == "cost" or factor * load.cost > MARGIN * caps.cost
        ):
            flags["--max-cost"] = math.ceil(100 * factor * max(caps.cost, spent, load.cost + self.reservation)) / 100
        if caps.minutes is not None:
            flags["--max-minutes"] = math.ceil(factor * max(caps.minutes, load.seconds / 60, 0.25))
        return flags

    def _choose(self, caps: Caps, spent: Spent, records: list[dict[str, Any]]) -> Plan | None:
        """Give the same command its old plan, and higher caps a larger search or else more held-out questions."""
        wished, forecast = self.wished, self._forecast
        for record in records:
            if record["asked"] == self._asked and spent.calls:
                return self._recorded(record)
        fresh = fit(wished, self._settings, forecast, caps.less(spent.calls, spent.known_cost))
        earlier = next((self._recorded(each) for each in reversed(records) if each["search"] == self._search), None)
        if earlier is None or not spent.calls or fresh == wished:
            return fresh
        if fresh and fresh.search_load(forecast).calls >= WORTH_A_NEW_SEARCH * earlier.search_load(forecast).calls:
            return fresh
        planned = earlier.load(forecast)
        left = caps.less(max(spent.calls, planned.calls), max(spent.known_cost, planned.cost))

        def affordable(holdout: int) -> bool:
            return left.allow(replace(earlier, holdout=holdout - earlier.holdout).holdout_load(forecast))

        return replace(earlier, holdout=largest(min(earlier.holdout, wished.holdout), wished.holdout, affordable))

    def _recorded(self, record: dict[str, Any]) -> Plan:
        """The recorded plan, with nothing that the command does not ask for, as anyone may have written the record."""
        form = {**record["plan"], "variants": [Candidate(**variant) for variant in record["plan"]["variants"]]}
        most = {name: getattr(self.wished, name) for name in form}
        form |= {name: min(form[name], size) for name, size in most.items() if isinstance(size, int)}
        for name in ("lengths", "variants", "references"):
            form[name] = tuple(each for each in most[name] if each in form[name])
        return replace(self.wished, **form)


def stored_form(plan: Plan) -> dict[str, Any]:
    """The plan as `run.json` keeps it."""
    form = {name: value for name, value in vars(plan).items() if name != "bystanders_of"}
    return form | {"variants": [dict(variant) for variant in plan.variants]}
