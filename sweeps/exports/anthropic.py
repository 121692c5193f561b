"""Claude's own form of a request. Anthropic's OpenAI-compatible endpoint ignores the effort and the cache marks."""

from __future__ import annotations

import json
from typing import Any

from stepdial.models.caching import has_marks
from sweeps.runs.shipping import Shipment

_IGNORED = ("reasoning_effort", "thinking")


def needs_native_request(shipment: Shipment) -> bool:
    is_ignored = has_marks(shipment.request) or any(key in shipment.settings for key in _IGNORED)
    return shipment.model.client.provider == "anthropic" and is_ignored


def native_request(shipment: Shipment) -> dict[str, Any]:
    """The body of a call to the Messages API, written by the code that wrote the measured ones."""
    import dspy
    from dspy.lm15 import AnthropicLM

    from stepdial.models.verbatim import request_for

    name = shipment.request["model"]
    body = {"messages": shipment.request["messages"], **shipment.settings}
    request = request_for(dspy.LM(f"anthropic/{name}", cache=False), body)
    return dict(json.loads(AnthropicLM(api_key="none").build_request(request, stream=False).body)) | {"model": name}
