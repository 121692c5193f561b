"""What a prompt costs to serve, which is a different thing from what the sweep spent on measuring it."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cache
from statistics import fmean
from typing import Literal

from stepdial.models.model import Model
from stepdial.models.prices import Price
from sweeps.candidates.prompts import Prompt
from sweeps.scoring.scoreboard import Graded, Scoreboard

Unit = Literal["dollars", "tokens"]


def dollars_at_list_price(replies: Sequence[Graded], price: Price | None) -> float | None:
    if price is None or not replies:
        return None
    return fmean(price.cost(reply.prompt_tokens, reply.reply_tokens) for reply in replies)


class ServingCost:
    """Dollars as they were billed, where the model has a price. Otherwise the tokens that it had to work through.

    Those leave out what a server read from its cache. In process they leave out the demos, which are read only once,
    and a model that is half the size of the first counts half a token for each.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self._counters = {model: cache(model.count_tokens) for model in models}
        self._sizes = {model: (model.size or 1) / (models[0].size or 1) for model in models}
        self.unit: Unit = "dollars" if any(model.price and model.price.most(1, 1) for model in models) else "tokens"

    def __call__(self, prompt: Prompt, board: Scoreboard, among: Container[int] | None = None) -> list[float]:
        """Of each reply."""
        replies = board.answered(prompt, among)
        return [self._of(prompt.model, board.questions[place].text, graded) for place, graded in replies]

    def _of(self, model: Model, question: str, graded: Graded) -> float:
        if self.unit == "dollars":
            return graded.cost or dollars_at_list_price([graded], model.price) or 0.0
        if model.profile.batch > 1:
            return (self._counters[model](question) + graded.reply_tokens) * self._sizes[model]
        return graded.prompt_tokens - graded.cached_tokens + graded.reply_tokens


class ListCost(ServingCost):
    """With no cache allowed for. A run that 0.1 began chose its finalists by this, and must find the same ones."""

    def _of(self, model: Model, question: str, graded: Graded) -> float:
        return dollars_at_list_price([graded], model.price) or graded.prompt_tokens + graded.reply_tokens
