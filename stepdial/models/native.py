"""Sending a Messages or a Responses body through a dspy.LM's own connection, with none of its keys translated."""

import os
from dataclasses import replace

import dspy
from dspy.lm15 import Config, LM15Error, LMRouter, Request, Response, RouterConfig, ServerError

from stepdial.models.chat import ChatCompletions
from stepdial.models.dspy_compat import lookup_provider, select_backend, timeouts_for, use_payloads
from stepdial.models.wire import Api

_APIS: dict[str, Api] = {"anthropic": "messages", "openai-responses": "responses"}


def native_api(lm: dspy.BaseLM) -> Api:
    """The API whose bodies can reach this LM as they are. For any other, DSPy takes a chat body and translates it."""
    if not isinstance(lm.engine, str):
        return "chat"
    try:
        route = select_backend(lm)
    except (LM15Error, dspy.LMError):
        return "chat"
    known = route.native and lookup_provider(route.resolution.provider)
    return _APIS.get(known.dialect, "chat") if known else "chat"


def with_versioned_address(lm: dspy.BaseLM) -> dspy.BaseLM:
    """The LM with ANTHROPIC_BASE_URL read as Anthropic's own client reads it. That adds /v1, and DSPy does not."""
    url = os.getenv("ANTHROPIC_BASE_URL", "").rstrip("/")
    has_another = os.getenv("ANTHROPIC_API_BASE") or lm.kwargs.get("api_base") or lm.kwargs.get("base_url")
    if has_another or not (url and lm.model.startswith("anthropic/") and isinstance(lm.engine, str)):
        return lm
    return lm.copy(api_base=f"{url.removesuffix('/v1')}/v1")


class NativeEngine:
    """An engine that posts written bodies, with the address, the key and the errors that `like` has."""

    def __init__(self, like: dspy.BaseLM) -> None:
        route = select_backend(with_versioned_address(like))
        provider, clients = route.resolution.provider, route.clients
        url = clients.get("api_base") or clients.get("base_url")
        config = RouterConfig(
            api_keys={provider: clients["api_key"]} if "api_key" in clients else None,
            base_urls={provider: url} if url else None,
            timeouts=timeouts_for(clients.get("timeout")),
        )
        self._dialect = ChatCompletions(provider, route.resolution.model, native_api(like))
        self._router = LMRouter(config)
        self._provider = self._router.lm(f"{provider}:{route.resolution.model}")
        use_payloads(self._provider, self._dialect.body)
        self.lm = dspy.LM(
            like.model, engine=self, cache=like.cache, num_retries=like.num_retries, callbacks=like.callbacks
        )
        self.lm.history = like.history

    def complete(self, request: Request) -> Response:
        config = Config(max_tokens=request.config.max_tokens, extensions=request.config.extensions)
        response = self._provider.complete(replace(request, model=self._dialect.model, config=config))
        try:
            return self._dialect.read(response.provider_data)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ServerError("a response that is not a completion") from None

    def close(self) -> None:
        self._router.close()
