"""A dspy.LM for base models. DSPy's own `model_type="text"` appends "BEGIN RESPONSE:" to every prompt."""

import asyncio
from typing import Any, Self

import dspy
from dspy.lm15 import Request, Response

from stepdial.models.chat import ChatCompletions
from stepdial.models.endpoints import server_endpoint

TIMEOUT_SECONDS = 600.0


def completions_lm(model: str, base_url: str, **settings: Any) -> dspy.LM:
    """Posts the prompt as it is to `base_url`/completions, with the key that a sweep would send there."""
    engine = _Completions(model, base_url)
    # DSPy's cache does not tell two servers with the same model name apart.
    options = {"cache": False, **settings}
    return dspy.LM(f"completions/{model}", engine=engine, async_engine=_InThread(engine), **options)


class _Completions:
    def __init__(self, model: str, base_url: str) -> None:
        from stepdial.models.backends.server import Server

        endpoint = server_endpoint(base_url)
        self.identity = f"{endpoint.url}/completions"
        self._dialect = ChatCompletions(endpoint.provider, model, "completions")
        self._server = Server(endpoint, self._dialect)

    def complete(self, request: Request) -> Response:
        from stepdial.models.failures import Transient

        try:
            return self._server.post(self._dialect.body(request), TIMEOUT_SECONDS)
        except Transient as fault:
            # The kind of error that DSPy retries.
            raise dspy.lm15.ServerError(f"{self.identity} failed: {fault}") from None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class _InThread:
    def __init__(self, engine: _Completions) -> None:
        self._engine = engine

    async def complete(self, request: Request) -> Response:
        return await asyncio.to_thread(self._engine.complete, request)
