"""What one model's calls are billed: at the price of their service tier, or as the provider itself reports."""

import logging
import math
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dspy.lm15 import Request, Response

from stepdial.models.caching import HOUR_WRITE_RATE, WRITE_RATE, cache_rules, lasts_an_hour
from stepdial.models.flex import tier_of
from stepdial.models.ledger import Ledger, Surcharge
from stepdial.models.prices import Price
from stepdial.models.records import request_content, to_record
from stepdial.models.store import Record, ReplyStore
from stepdial.models.thinking import EXTRA
from stepdial.models.verbatim import body_in

log = logging.getLogger(__name__)

# Room for what a chat template adds that the request does not show, such as a default system prompt.
_TEMPLATE_TOKENS = 128
# About the most that any model writes in one reply.
LONGEST_REPLY_TOKENS = 128_000
# A server that ignores the limit writes replies of any length, so the next may be dearer than any so far.
HEADROOM = 2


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
    """Prices one model's calls. `identity` is the model's in the store, or None if it runs in process."""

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
        """The price at the request's service tier, with the rate for writing to its cache."""
        if self._price is None:
            return None
        config = request.config
        settings = body_in(request) or (config.extensions or {}).get(EXTRA) or {}
        price = self._price.at(served_tier or tier_of(request))
        if not self._rules.mark:
            return price
        if lasts_an_hour(settings) or (config.cache and config.cache.retention == "long"):
            return replace(price, cache_write=HOUR_WRITE_RATE * price.input)
        return replace(price, cache_write=price.cache_write or WRITE_RATE * price.input)

    def serving_price(self, request: Request) -> Price | None:
        """The price that the user would pay for the request, as the provider's own bills correct it."""
        return price.times(self.markup) if (price := self.price_for(request)) else self.billed_price

    def worst_cost(self, request: Request) -> float:
        """The most that a call can cost, at the tier that it asks for or the standard one. 0 with no price."""
        if self._price is None or not self._price.most(1, 1):
            return 0.0
        # No tokenizer makes more tokens than there are bytes, and the JSON around a message outweighs its framing.
        tokens = len(request_content(request)) + _TEMPLATE_TOKENS, request.config.max_tokens or 0
        prices = (self.price_for(request), self.price_for(request, "default"))
        return max(self.markup, 1) * max(price.most(*tokens) for price in prices if price)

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


class Overbilling:
    """Keeps the dollar cap against a server that bills more tokens than a request allows, through a Surcharge.

    The surcharge starts at the cost of the longest possible reply, and halves with each honest bill.
    """

    def __init__(self, store: ReplyStore, ledger: Ledger, model: str, price: Price | None) -> None:
        self._store, self._ledger, self._model = store, ledger, model
        self._longest_reply = price.most(0, LONGEST_REPLY_TOKENS) if price else 0.0
        self._surcharge: Surcharge | None = None
        self._lock = threading.Lock()

    @property
    def _subject(self) -> str:
        return f"overbilled to {self._ledger.run_id} by {self._model}"

    def surcharge(self) -> Surcharge:
        """The run's surcharge. It is read from the store at the first call, as a run gets its id after its models."""
        with self._lock:
            if self._surcharge is None:
                seen = max(map(float, self._store.recall(self._subject)), default=0.0)
                self._surcharge = Surcharge(seen, max(HEADROOM * seen, self._longest_reply))
            return self._surcharge

    def note_bill(self, record: Record, worst_cost: float) -> None:
        if not (record.cost and record.reply_tokens and self._longest_reply):
            return
        surcharge = self.surcharge()
        with self._lock:
            earlier = surcharge.seen
            if record.cost > max(worst_cost, earlier):
                surcharge.seen = record.cost
            # One short reply does not show that the limit is kept. An overbilled one shows what to expect.
            surcharge.feared = HEADROOM * surcharge.seen or surcharge.feared / 2
            if surcharge.seen == earlier:
                return
        if not earlier:
            log.warning(
                "%s billed %s prompt and %s reply tokens for one call, which is more than the request allows. "
                "Later calls reserve that much under the dollar cap.",
                self._model,
                f"{record.prompt_tokens:,}",
                f"{record.reply_tokens:,}",
            )
        self._store.remember(self._subject, repr(record.cost))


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
