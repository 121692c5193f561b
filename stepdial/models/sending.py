"""Sending a user's own request body to an LM: on its own endpoint if the LM has one, and otherwise translated."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import dspy
from dspy.lm15 import Request

from stepdial.errors import BadInput, setting
from stepdial.models.dspy_compat import response_text
from stepdial.models.endpoints import PROVIDERS, api_at
from stepdial.models.model import MAX_TOKENS, Model
from stepdial.models.native import NativeEngine, native_api
from stepdial.models.tool_calls import with_calls_as_text
from stepdial.models.verbatim import body_in, translated_request, written_request
from stepdial.models.wire import WIRE_FORMATS, Api, fits_messages

# The providers that are known to reject Claude's own way of asking for thinking.
_NOT_CLAUDE = ("openai/", "azure/", "gemini/")


def reply_to(lm: dspy.BaseLM, body: Mapping[str, Any], api: Api = "chat") -> str:
    """The text of the LM's reply to a body that is written for `api`."""
    request = request_for(lm, body, api)
    if isinstance(lm.engine, Model) or body_in(request) is None:
        response = lm(request)
    else:
        with closing(NativeEngine(lm)) as engine:
            response = engine.lm(request)
    return response_text(with_calls_as_text(response, body)) or ""


def request_for(lm: dspy.BaseLM, body: Mapping[str, Any], api: Api = "chat") -> Request:
    """The request that sends the body to `lm`. Raises BadInput if it would not ask there what it asks as written."""
    WIRE_FORMATS[api].check(body)
    if not isinstance(model := lm.engine, Model):
        return _through_dspy(lm, body, api)
    # A body for the completions API is a chat body until it is posted.
    spoken: Api = "chat" if model.api == "completions" else model.api
    sent = _translated(body, api, spoken, lm.model)
    if model.inner_lm and spoken == "chat":
        return translated_request(lm, sent)
    return written_request(lm.model, sent, spoken, must_be_text=model.in_process)


def check_sendable(model: str | None, body: Mapping[str, Any], api: Api) -> None:
    """Raise what `request_for` would for the model of this name. Nothing is opened, and no key is needed."""
    WIRE_FORMATS[api].check(body)
    provider = (model or "").partition("/")[0]
    if model and provider in ("hf", *PROVIDERS):
        spoken = api_at(provider, api)
        written_request(model, _translated(body, api, spoken, model), spoken, must_be_text=provider == "hf")
    elif provider in ("anthropic", "gemini"):
        _through_dspy(dspy.LM(model), body, api)


def _through_dspy(lm: dspy.BaseLM, body: Mapping[str, Any], api: Api) -> Request:
    spoken = native_api(lm)
    if spoken == "messages" and (api == spoken or (api == "chat" and fits_messages(body))):
        limit = body.get("max_tokens") or lm.kwargs.get("max_tokens") or MAX_TOKENS
        return written_request(lm.model, {**body, "max_tokens": limit}, spoken)
    if api == spoken == "responses":
        return written_request(lm.model, body, api)
    return translated_request(lm, _translated(body, api, "chat", lm.model))


def _translated(body: Mapping[str, Any], api: Api, spoken: Api, model: str) -> Mapping[str, Any]:
    if api == spoken:
        return body
    try:
        chat = WIRE_FORMATS[api].as_chat(body)
        is_foreign = api == "messages" and model.startswith(_NOT_CLAUDE)
        if is_foreign and chat.pop("thinking", {}).get("type", "disabled") != "disabled":
            raise BadInput('Only Claude takes its "thinking"')
        return WIRE_FORMATS[spoken].from_chat(chat)
    except (BadInput, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = error if isinstance(error, BadInput) else "A part of it does not have the shape that its API gives it"
        raise BadInput(
            f"This is a {WIRE_FORMATS[api].title} request, and {model} is asked through {WIRE_FORMATS[spoken].title}. "
            f"{cause}. Take that out, or choose a {setting('model')} or a server that takes the request as it is."
        ) from None
