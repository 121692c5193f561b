"""What one model's calls are billed: at the price of their service tier, or as the provider itself reports."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dspy.lm15 import Request, Response

from stepdial.models.caching import HOUR_WRITE_RATE, WRITE_RATE, cache_rules, lasts_an_hour
from stepdial.models.prices import Price
from stepdial.models.records import to_record
from stepdial.models.store import Record, ReplyStore
from stepdial.models.thinking import EXTRA
from stepdial.models.verbatim import body_in


def reported_cost(body: Mapping[str, Any]) -> float | None:
    """OpenRouter's `usage.cost`. With the user's own key that is only a fee, and the provider bills the rest."""
    try:
        usage = body["usage"]
        upstream = usage["cost_details"]["upstream_inference_cost"] if usage.get("is_byok") else 0
        cost = usage["cost"] + (upstream or 0)
    except (AttributeError, LookupError, TypeError):
        return None
    return float(cost) if math.isfinite(cost) and cost >= 0 else None


class Billing:
    """`identity` is the model's in the store, or None if it runs in process."""

    def __init__(self, price: Price | None, model: str, store: ReplyStore, identity: str | None) -> None:
        self._price, self._rules, self._store = price, cache_rules(model), store
        self._subject = f"bills reported by {identity}"
        self._reports_bills = bool(identity and store.recall(self._subject))
        # Of the calls that no cache had a part in: what each was billed, and what the price says.
        self._uncached: set[tuple[float, float]] = set()
        # With no price: each bill, after its fresh, cached and reply tokens.
        self._unpriced: set[tuple[float, ...]] = set()

    @property
    def billed_price(self) -> Price | None:
        """For a model with no price, the one that best explains the bills that its provider has reported."""
        return _fitted(frozenset(self._unpriced)) if self._unpriced else None

    @property
    def markup(self) -> float:
        """The provider's own bills, in times the price. OpenRouter may route to a host that the table lacks."""
        bills = list(self._uncached)
        listed = math.fsum(listed for _, listed in bills)
        return round(math.fsum(billed for billed, _ in bills) / listed, 6) if listed else 1.0

    def price_for(self, request: Request, served_tier: str | None = None) -> Price | None:
        """At the tier that the request asks for, and with the surcharge for writing to its cache."""
        if self._price is None:
            return None
        config = request.config
        settings = body_in(request) or (config.extensions or {}).get(EXTRA) or {}
        price = self._price.at(served_tier or settings.get("service_tier") or config.service_tier)
        if not self._rules.mark:
            return price
        if lasts_an_hour(settings) or (config.cache and config.cache.retention == "long"):
            return replace(price, cache_write=HOUR_WRITE_RATE * price.input)
        return replace(price, cache_write=price.cache_write or WRITE_RATE * price.input)

    def serving_price(self, request: Request) -> Price | None:
        return price.times(self.markup) if (price := self.price_for(request)) else self.billed_price

    def most(self, request: Request, prompt_tokens: int, reply_tokens: int) -> float:
        """The dearest that a call can be. A provider may serve it at the standard tier, whichever was asked for."""
        prices = (self.price_for(request), self.price_for(request, "default"))
        return max(self.markup, 1) * max(price.most(prompt_tokens, reply_tokens) if price else 0 for price in prices)

    def record(self, request: Request, response: Response) -> Record:
        """The response as it is stored, with its bill."""
        record, body = to_record(request, response), response.provider_data or {}
        if (cost := reported_cost(body)) is None:
            return record._replace(cost=_cost(record, self.price_for(request, body.get("service_tier"))))
        if not self._reports_bills:
            self._store.remember(self._subject, "yes")
            self._reports_bills = True
        return record._replace(cost=cost)

    def costs(self, request: Request, record: Record) -> tuple[float | None, float | None]:
        """A reply's bill, whether it was bought now or replayed, and its cost at the price with no cache."""
        price = self.price_for(request)
        listed = price.cost(record.prompt_tokens, record.reply_tokens) if price else None
        if not self._reports_bills or record.cost is None:
            return _cost(record, price), listed
        if listed and not (record.cached_tokens or record.cache_write_tokens):
            self._uncached.add((record.cost, listed))
        if price is None and record.prompt_tokens:
            fresh = record.prompt_tokens - record.cached_tokens
            self._unpriced.add((fresh, record.cached_tokens, record.reply_tokens, record.cost))
        return record.cost, listed


@lru_cache(maxsize=8)
def _fitted(bills: frozenset[tuple[float, ...]]) -> Price:
    from scipy.optimize import nnls

    rows = sorted(bills)
    rates, _ = nnls([row[:-1] for row in rows], [1e6 * row[-1] for row in rows])
    fresh, cached, reply = (round(float(rate), 6) for rate in rates)
    return Price(fresh, reply, cached if any(row[1] for row in rows) else None)


def _cost(record: Record, price: Price | None) -> float | None:
    counts = record.prompt_tokens, record.reply_tokens, record.cached_tokens, record.cache_write_tokens
    return price.cost(*counts) if price else None
