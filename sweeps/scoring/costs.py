"""What a prompt costs to serve, which is a different thing from what the sweep spent on measuring it."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from stepdial.models.prices import Price
from sweeps.scoring.evaluation import Graded


def dollars_a_question(replies: Sequence[Graded], price: Price | None) -> float | None:
    """At list price with no cache discount, which depends on traffic and would differ from run to run."""
    if price is None or not replies:
        return None
    return fmean(price.cost(reply.prompt_tokens, reply.reply_tokens) for reply in replies)


def serving_cost(replies: Sequence[Graded], price: Price | None) -> float:
    """For telling which prompt is cheaper: dollars where the model has a price, and otherwise tokens."""
    return dollars_a_question(replies, price) or fmean(reply.prompt_tokens + reply.reply_tokens for reply in replies)
