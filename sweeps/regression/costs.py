"""What a tested prompt costs to serve, as a sweep works it out."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from stepdial.models.prices import Price
from sweeps.evaluate.costs import ServingCost
from sweeps.evaluate.scoreboard import Graded
from sweeps.regression.run import Retest
from sweeps.runs.holdout_record import RecordedScore


def dollars_for_1000(test: Retest, recorded: Mapping[int, RecordedScore]) -> tuple[float | None, float | None]:
    """The cost of 1,000 questions with the recorded tokens and price, and with today's. None if a price is unknown."""
    shipped, model, own = test.shipped, test.prompt.model, test.shipped.prompt_file
    cost_of = ServingCost([model], own.file.variables if own else ("question",), shipped.record.per_month)
    cached = cost_of.cache_for(model, shipped.request | (own.settings if own else {}))

    def dollars(replies: list[Graded], price: Price | None) -> float | None:
        costs = (cost_of.of_reply(replace(graded, list_cost=0), price, cached) for graded in replies)
        return 1000 * fmean(costs) if price else None

    now = test.board.answered(test.prompt, recorded)
    then = [
        replace(graded, **recorded[place].model_dump(include={"prompt_tokens", "reply_tokens"}))
        for place, graded in now
    ]
    measured = shipped.record.model
    paid = Price(**measured.price.as_data()) if measured and measured.price else None
    # The caps may count a dearer price than the sweep's, which is no change in what the prompt costs.
    is_same = measured and measured.identity == model.identity and not (test.given_price or any(shipped.notes()))
    pays = paid if is_same and paid else model.billing.serving_price(test.prompt.preview)
    return dollars(then, paid), dollars([graded for _, graded in now], pays)
