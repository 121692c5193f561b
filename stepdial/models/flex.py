"""OpenAI's flex tier, which costs half as much, answers slowly, and turns calls away unbilled while it is full."""

import re

from dspy.lm15 import Request

from stepdial.errors import ModelError
from stepdial.models.failures import Transient
from stepdial.models.thinking import EXTRA
from stepdial.models.verbatim import body_in

# What OpenAI's own examples wait for one reply.
FLEX_TIMEOUT = 900.0
# The waits between them come to about an hour.
MOST_ATTEMPTS = 270
NO_CAPACITY = re.compile(r"resource[_ ]unavailable|flex.{0,80}(resources|capacity)")


def tier_of(request: Request) -> str | None:
    """The service tier that a request asks for."""
    settings = body_in(request) or (request.config.extensions or {}).get(EXTRA) or {}
    return settings.get("service_tier") or request.config.service_tier


def least_timeout(request: Request) -> float:
    return FLEX_TIMEOUT if tier_of(request) == "flex" else 0.0


def require_patience(fault: Transient, attempts: int) -> None:
    """Stop the run once the tier has turned one call away too often."""
    if attempts >= MOST_ATTEMPTS:
        raise ModelError(
            f"The flex tier has had no capacity in {attempts} attempts ({fault}). Run the same command again later, "
            "and it goes on from the replies so far."
        )
