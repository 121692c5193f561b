"""Every name that stepdial takes from DSPy's private modules. When DSPy moves one, only this file changes."""

# ruff: noqa: F401

import json
from collections.abc import Callable
from traceback import walk_tb
from typing import Any

from dspy._vendor.lm15 import transports
from dspy._vendor.lm15.providers.anthropic import anthropic_adaptive_class
from dspy._vendor.lm15.providers.base import HttpResponse
from dspy._vendor.lm15.providers.base import _retry_after_seconds as retry_after_seconds
from dspy._vendor.lm15.rate_limits import milliseconds_seconds
from dspy._vendor.lm15.registry import lookup as lookup_provider
from dspy._vendor.lm15.serde import response_from_dict, response_to_dict
from dspy._vendor.lm15.types import EFFORT_THINKING_BUDGETS
from dspy.clients.backend_selection import select_backend
from dspy.clients.call_result import convenience_output, response_text, usage_dict
from dspy.clients.engines.lm15_engine import timeouts_for
from dspy.clients.lm15_boundary import repair_tool_arguments, request_kwargs, snapshot_request
from dspy.clients.requests import CLIENT_KEYS, build_request, generation_options
from dspy.utils.callback import BaseCallback, with_callbacks
from dspy.utils.saving import get_dependency_versions


def use_payloads(provider: Any, payload_of: Callable[[Any], dict[str, Any]]) -> None:
    """Make one of lm15's providers post these bodies, in place of those that it would write for its requests."""
    provider._payload = lambda request, stream: payload_of(request)


def error_body(error: BaseException) -> Any:
    """The JSON behind a provider's error, or None. DSPy keeps only its message, so it is found where that was read."""
    frames = walk_tb((error.__cause__ or error).__traceback__)
    values = (value for frame, _ in frames for value in frame.f_locals.values())
    response = next((value for value in values if isinstance(value, HttpResponse)), None)
    try:
        return json.loads(response.text()) if response else None
    except ValueError:
        return None
