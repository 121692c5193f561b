"""What tokens cost, from the table that ships with genai-prices. Nothing here uses the network."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from stepdial.errors import BadInput

# Where the table's name for a provider differs from the prefix of a model name.
_TABLE_NAMES = {
    "gemini": "google",
    "vertex_ai": "google",
    "xai": "x-ai",
    "together_ai": "together",
    "fireworks_ai": "fireworks",
    "moonshot": "moonshotai",
    "bedrock": "aws",
}
# In times the standard price, for a model whose priority tier the table lacks.
PRIORITY_RATE = 2.0


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens. Tokens read from or written to a prompt cache cost `input` unless a rate is given.

    `tiers` has the prices of the service tiers that differ from this one.
    """

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    tiers: Mapping[str, "Price"] = field(default_factory=dict, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        for rate in self._rates:
            if rate is not None and not (math.isfinite(rate) and rate >= 0):
                raise BadInput(f"A price is a number of dollars per million tokens, zero or more, not {rate}.")

    @property
    def _rates(self) -> tuple[Any, ...]:
        return self.input, self.output, self.cached_input, self.cache_write

    def at(self, tier: object) -> "Price":
        return self.tiers.get(str(tier), self)

    def times(self, factor: float) -> "Price":
        return Price(*(rate and rate * factor for rate in self._rates))

    def cost(
        self, prompt_tokens: float, reply_tokens: float, cached_tokens: float = 0, cache_write_tokens: float = 0
    ) -> float:
        """Dollars for a call. Cache tokens are part of `prompt_tokens`, and hidden reasoning of `reply_tokens`."""
        read = min(cached_tokens, prompt_tokens)
        written = min(cache_write_tokens, prompt_tokens - read)
        return (
            (prompt_tokens - read - written) * self.input
            + read * (self.input if self.cached_input is None else self.cached_input)
            + written * (self.input if self.cache_write is None else self.cache_write)
            + reply_tokens * self.output
        ) / 1e6

    def most(self, prompt_tokens: int, reply_tokens: int) -> float:
        """The cost if every prompt token is billed at the dearest of the input rates."""
        dearest = max(self.input, self.cached_input or 0.0, self.cache_write or 0.0)
        return (prompt_tokens * dearest + reply_tokens * self.output) / 1e6


FREE = Price(0.0, 0.0)


def parse_price(text: str) -> Price:
    try:
        rates = [float(part.strip().removeprefix("$")) for part in text.split(",")]
    except ValueError:
        rates = []
    if len(rates) not in (2, 3):
        raise BadInput(
            f"Cannot read the price {text!r}. Give dollars per million tokens as IN,OUT or IN,OUT,CACHED, "
            "such as 0.15,0.60."
        )
    return Price(*rates)


def listed_price(model: str, *, provider: str | None = None, url: str | None = None) -> Price | None:
    """The table's price for a model at a named provider, or at the provider that owns `url`. None if unlisted."""
    from genai_prices.data_snapshot import get_snapshot

    if not (provider or url):
        return None
    provider_id = _TABLE_NAMES.get(provider, provider) if provider else None
    try:
        _, entry = get_snapshot().find_provider_model(model, None, provider_id, None if provider else url)
    except LookupError:
        return None
    if (standard := _price_of(entry)) is None:
        return None
    names = {variant.when.get("service_tier") for variant in entry.price_variants or ()} - {None}
    tiers = {str(name): _price_of(entry, service_tier=name) or standard for name in names}
    return replace(standard, tiers={"priority": standard.times(PRIORITY_RATE)} | tiers)


def _price_of(entry: Any, **context: Any) -> Price | None:
    # A run can outlast an off-peak discount, so each rate is the day's highest.
    today = datetime.now(UTC)
    hourly = [entry.get_prices(today.replace(hour=hour), context) for hour in range(24)]
    input_rate, output_rate, cached, written = (
        _highest(hourly, name) for name in ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
    )
    if input_rate is None or output_rate is None:
        return None
    return Price(input_rate, output_rate, cached, written)


def _highest(prices: list[Any], name: str) -> float | None:
    rates = [getattr(price, name) for price in prices]
    # A tiered rate's base holds up to a prompt of 100,000 tokens or more, far past any few-shot prompt.
    return max((float(getattr(rate, "base", rate)) for rate in rates if rate is not None), default=None)
