"""Limits on a reply's tokens. Only one that stepdial chose may change, and a user's own is part of the prompt."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from dspy.lm15 import Request

from stepdial.models.verbatim import LIMITS, body_in

MOST_TOKENS = 64000


class OwnLimit(int):
    """A limit that stepdial chose. It travels through DSPy as the number that it is, and no user's is mistaken for it.

    It may be raised to `most`. `needed` is the largest limit that one of its replies has ended under, or 0.
    """

    most: int
    needed = 0

    def __new__(cls, tokens: int, most: int = MOST_TOKENS) -> Self:
        limit = super().__new__(cls, min(tokens, most))
        limit.most = most
        return limit

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def as_measured(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings to hand over: our own limit becomes a plain one that the replies so far fit under."""
    limit = config.get("max_tokens")
    return {**config, "max_tokens": limit.needed or int(limit)} if isinstance(limit, OwnLimit) else dict(config)


def with_limit(request: Request, limit: int) -> Request:
    body = body_in(request) or {}
    limited = with_body_keys(request, {name: limit for name in LIMITS if name in body})
    return replace(limited, config=replace(limited.config, max_tokens=limit))


def with_body_keys(request: Request, keys: Mapping[str, Any]) -> Request:
    """Change a request that is sent as its user wrote it. Any other stays as it is."""
    if (body := body_in(request)) is None:
        return request
    extensions = {name: {**body, **keys} if each is body else each for name, each in request.config.extensions.items()}
    return replace(request, config=replace(request.config, extensions=extensions))
