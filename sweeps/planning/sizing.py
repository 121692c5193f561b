"""From the plan that was wished for to the one that will run, given the caps and what a run has spent already."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from stepdial.digest import digest
from stepdial.models.ledger import Ledger, Spent
from sweeps.planning.budget import MARGIN, Budget, Caps
from sweeps.planning.fitting import FEWEST_OF_ANYTHING, fit, largest, smallest
from sweeps.planning.forecast import Forecast, Load
from sweeps.planning.plan import Plan
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate

SHORT_RUN_MINUTES = 10.0
LOADING_MINUTES = 0.75


@dataclass(frozen=True)
class Sizing:
    """Where the caps allow no sweep, `plan` is the smallest there is. `record` is how a run folder remembers it."""

    wished: Plan
    plan: Plan
    caps: Caps
    affordable: bool
    aimed_minutes: float | None
    load: Load
    holdout_load: Load
    reservation: float
    writes_with_the_model: bool
    record: dict[str, Any]

    @property
    def was_cut(self) -> bool:
        return replace(self.plan, finalists=0) != replace(self.wished, finalists=0)

    def budget(self, ledger: Ledger, is_fixed: bool) -> Budget:
        """A fixed plan may have its held-out replies already, so it holds back only their part of the dollars left."""
        if not is_fixed:
            return Budget(ledger, self.caps, self.holdout_load)
        left = Caps(cost=self.caps.cost).less(Load(cost=ledger.spent.known_cost + self.reservation))
        return Budget(ledger, left, self.holdout_load, most=MARGIN * self.holdout_load.cost / (self.load.cost or 1))


def aims_at_a_short_run(settings: Settings, caps: Caps, slow: bool) -> bool:
    """A slow model's sweep that was given no size and no cap."""
    return slow and caps == Caps() and not (settings.search or settings.holdout)


def size_up(
    wished: Plan,
    settings: Settings,
    forecast: Forecast,
    caps: Caps,
    minutes: float | None,
    spent: Spent,
    records: list[dict[str, Any]],
) -> Sizing:
    """A short run aims at `minutes`. `spent` and `records` are those of the run's earlier invocations."""
    aims = Caps(minutes=(minutes - LOADING_MINUTES) / MARGIN) if minutes else Caps() if settings.is_fixed else caps
    chosen = choose_plan(wished, settings, forecast, aims, spent, records)
    plan = chosen or replace(smallest(wished).with_share(FEWEST_OF_ANYTHING), holdout=FEWEST_OF_ANYTHING)
    return Sizing(
        wished=wished,
        plan=plan,
        caps=caps,
        affordable=chosen is not None or minutes is not None,
        aimed_minutes=minutes,
        load=plan.load(forecast),
        holdout_load=plan.holdout_load(forecast),
        reservation=forecast.reservation,
        writes_with_the_model=forecast.drafting().calls > 0,
        record=plan_record(plan, wished, settings, aims),
    )


# A new search cannot count on the old one's replies, so it must be this much larger to be worth starting.
WORTH_A_NEW_SEARCH = 1.5


def plan_record(plan: Plan, wished: Plan, settings: Settings, caps: Caps) -> dict[str, Any]:
    search = [stored_form(replace(wished, holdout=0)), settings.crossed, settings.repeats, settings.goal]
    asked = digest([search, wished.holdout, len(wished.bystanders), asdict(caps)])
    return {"search": digest(search), "asked": asked, "plan": stored_form(plan)}


def stored_form(plan: Plan) -> dict[str, Any]:
    """The plan as `run.json` keeps it."""
    form = {name: value for name, value in vars(plan).items() if name != "bystanders_of"}
    return form | {"variants": [dict(variant) for variant in plan.variants]}


def choose_plan(
    wished: Plan, settings: Settings, forecast: Forecast, caps: Caps, spent: Spent, records: list[dict[str, Any]]
) -> Plan | None:
    """The same command gets its old plan. Higher caps get a larger search or, failing that, more held-out questions."""
    ours = plan_record(wished, wished, settings, caps)
    for record in records:
        if record["asked"] == ours["asked"] and spent.calls:
            return _plan(record, wished)
    caps = replace(caps, cost=None if caps.cost is None else max(caps.cost - forecast.reservation, 0))
    used = Load(calls=spent.calls, cost=spent.known_cost)
    fresh = fit(wished, settings, forecast, caps.less(used))
    earlier = next((_plan(record, wished) for record in reversed(records) if record["search"] == ours["search"]), None)
    if earlier is None or not spent.calls or fresh == wished:
        return fresh
    if fresh and fresh.search_load(forecast).calls >= WORTH_A_NEW_SEARCH * earlier.search_load(forecast).calls:
        return fresh
    planned = earlier.load(forecast)
    committed = Load(calls=max(used.calls, planned.calls), cost=max(used.cost, planned.cost))

    def affordable(holdout: int) -> bool:
        return caps.less(committed).allow(replace(earlier, holdout=holdout - earlier.holdout).holdout_load(forecast))

    return replace(earlier, holdout=largest(min(earlier.holdout, wished.holdout), wished.holdout, affordable))


def _plan(record: dict[str, Any], wished: Plan) -> Plan:
    """The recorded plan, with nothing that the command does not ask for, as anyone may have written the record."""
    form = {**record["plan"], "variants": [Candidate(**variant) for variant in record["plan"]["variants"]]}
    most = {name: getattr(wished, name) for name in form}
    form |= {name: min(form[name], size) for name, size in most.items() if isinstance(size, int)}
    for name in ("lengths", "variants", "references"):
        form[name] = tuple(each for each in most[name] if each in form[name])
    return replace(wished, **form)
