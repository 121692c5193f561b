"""What a prompt costs to serve as it ships, which is a different thing from what the sweep spent on measuring it.

The cache hits that a server reported play no part: they depend on what else the sweep had just asked.
"""

import re
from collections.abc import Container, Mapping, Sequence
from functools import cache
from typing import Any, Literal

from programs.slots import placeholder
from stepdial.errors import BadInput
from stepdial.models.caching import CacheRules, PromptCache, cache_rules, request_text
from stepdial.models.model import Model
from stepdial.models.prices import Price
from sweeps.evaluate.scoreboard import Graded, Scoreboard
from sweeps.space.prompts import Prompt

Unit = Literal["dollars", "tokens"]

# Tokens as a price: each counts one, unless it is read from a cache.
_WORK = Price(1e6, 1e6, cached_input=0)


class ServingCost:
    """Prices a prompt's replies: in dollars where prices or bills are known, and otherwise in tokens.

    A prompt cache is cold unless `per_month` questions keep it warm. In process the demos are read only once, and a
    model that is half the size of the first counts half a token for each. `inputs` names the prompts' variables.
    """

    def __init__(self, models: Sequence[Model], inputs: Sequence[str] = (), per_month: int | None = None) -> None:
        self._first, self._inputs, self.per_month = models[0], inputs, per_month
        self._counters = {model: cache(model.count_tokens) for model in models}
        self._caches: dict[Prompt, PromptCache] = {}

    @property
    def unit(self) -> Unit:
        prices = [model.price or model.billing.billed_price for model in self._counters]
        return "dollars" if all(prices) and any(price and price.most(1, 1) for price in prices) else "tokens"

    def __call__(self, prompt: Prompt, board: Scoreboard, among: Container[int] | None = None) -> list[float]:
        """The cost of each reply. It is empty if the prompt's model cannot be compared with the first."""
        model, replies = prompt.model, board.answered(prompt, among) if self.knows(prompt.model) else []
        if model.in_process and self.unit == "tokens":
            size, count = (model.size or 1) / (self._first.size or 1), self._counters[model]
            return [size * (count(board.questions[place].text) + graded.reply_tokens) for place, graded in replies]
        price = (
            (model.billing.price_for(prompt.preview) or model.billing.billed_price) if self.unit == "dollars" else None
        )
        markup, cached = model.billing.markup, self._cache_of(prompt)
        return [markup * self.of_reply(graded, price, cached) for _, graded in replies]

    def of_reply(self, graded: Graded, price: Price | None, cached: PromptCache) -> float:
        """The cost of one reply, in tokens if there is no price."""
        rates, tokens = price or _WORK, (graded.prompt_tokens, graded.reply_tokens)
        cost = rates.cost(*tokens, *cached.tokens(graded.prompt_tokens, graded.prompt_characters, self.per_month))
        # A program's other predictors may call models with other prices.
        return cost * graded.list_cost / rates.cost(*tokens) if price and cost and graded.list_cost else cost

    def knows(self, model: Model) -> bool:
        """Whether the model's costs compare with the first's. Two served models' tokens do not."""
        return self.unit == "dollars" or model is self._first or (model.in_process and self._first.in_process)

    def dollars_a_month(self, cost: float) -> float | None:
        """The monthly bill at this cost a question, or None with no price or no traffic to go by."""
        return round(cost * self.per_month, 6) if self.per_month and self.unit == "dollars" else None

    def hit_rate(self, prompt: Prompt) -> float:
        return self._cache_of(prompt).hit_rate(self.per_month)

    def cache_for(self, model: Model, body: Mapping[str, Any]) -> PromptCache:
        """How the model's server would cache this request, whose variables are still to be filled."""
        provider, address = model.client_hint["provider"], model.client_hint["base_url"] or ""
        rules = cache_rules(model.served_as, self_hosted=self.unit == "tokens" or "vllm" in (provider or ""))
        if provider == "server" and "//api.anthropic.com/" in address and model.api != "messages":
            # Anthropic's OpenAI-compatible endpoint caches nothing.
            return PromptCache(CacheRules(0), body, shared=0)
        return PromptCache(rules, body, _shared_characters(body, self._inputs))

    def _cache_of(self, prompt: Prompt) -> PromptCache:
        if prompt not in self._caches:
            self._caches[prompt] = self.cache_for(prompt.model, prompt.request)
        return self._caches[prompt]


def require_comparable_costs(models: Sequence[Model]) -> None:
    if not all(map(ServingCost(models).knows, models)):
        raise BadInput(
            f"The cheapest of {' and '.join(model.name for model in models)} cannot be told without prices, as one "
            "model's tokens may cost many times another's. Give one --price IN,OUT for each --model, in the same "
            "order. For your own server, any figures in proportion to what the models cost you will do."
        )


def _shared_characters(body: Mapping[str, Any], inputs: Sequence[str]) -> int:
    """How much of a request's text comes before its first variable."""
    text = request_text(body)
    in_jinja = rf"\{{[{{%][^{{}}]*\b({'|'.join(map(re.escape, inputs))})\b"
    if inputs and (variable := re.search(in_jinja, text)):
        return variable.start()
    last = len(text) - len(request_text({**body, "messages": body.get("messages", [])[-1:]}))
    return max(last, min((text.rfind(placeholder(name)) for name in inputs), default=0))
