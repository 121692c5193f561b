"""A model behind a dspy.LM: Anthropic, Gemini, DSPy's other providers, and any LM made in code."""

import json
import logging
import math
import os
import threading
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import dspy
from dspy.lm15 import AnthropicLM, Reasoning, Request, Response

from stepdial.errors import BadInput, ModelError, StepdialError
from stepdial.models.backends.base import Backend, Delivery
from stepdial.models.backends.faults import ErrorReader, read_error, require_reply
from stepdial.models.chat import ChatCompletions
from stepdial.models.dspy_compat import (
    EFFORT_THINKING_BUDGETS,
    anthropic_adaptive_class,
    build_request,
    error_body,
    lookup_provider,
    select_backend,
)
from stepdial.models.embedded import EmbeddedEngine
from stepdial.models.endpoints import HOW_TO_NAME_A_SERVER, is_loopback, parse_endpoint, read_key
from stepdial.models.failures import PromptTooLong, Transient, cause_of
from stepdial.models.limits import OwnLimit
from stepdial.models.native import NativeEngine, native_api, with_versioned_address
from stepdial.models.prices import listed_price
from stepdial.models.thinking import CONTROLS, EXTRA, Control, asks_to_think, thinking_asked
from stepdial.models.verbatim import body_in, translated_request, written_request
from stepdial.models.wire import Api

CONCURRENCY = 8
_LONGEST_CALL_SECONDS = 3600
# Where these providers also answer the openai package, for exported scripts.
_COMPATIBLE_URLS = {
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
}
_STATUS_OF = (
    (dspy.LMAuthError, 401),
    (dspy.LMBillingError, 402),
    (dspy.LMRateLimitError, 429),
    (dspy.LMUnsupportedModelError, 404),
)

_sending = ContextVar("stepdial_sending", default=False)
# A sweep counts truncated replies itself. DSPy's warning would come once for each.
logging.getLogger("dspy.clients.lm").addFilter(lambda line: not (_sending.get() and "truncated" in str(line.msg)))


class ThroughDspy(Backend):
    inner_lm: dspy.BaseLM

    def __init__(self, lm: dspy.BaseLM, api: Api, dry_run: bool) -> None:
        # Otherwise DSPy downloads a price table at the first call.
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")
        self.inner_lm = with_versioned_address(lm).copy(cache=False, num_retries=0)
        self.name = lm.model
        self.concurrency = lm.engine.concurrency if isinstance(lm.engine, EmbeddedEngine) else CONCURRENCY
        prefix, _, model = lm.model.partition("/") if "/" in lm.model else ("", "", lm.model)
        self._has_own_engine = not isinstance(lm.engine, str)
        self._url: str | None = None
        self._adds_budget = isinstance(lm.engine, AnthropicLM)
        self._errors = ErrorReader(prefix or self.name, model, None)
        self.dialect = ChatCompletions(prefix, model, api if api != "chat" and api == native_api(lm) else "chat")
        self._native: NativeEngine | None = None
        self._connecting = threading.Lock()
        self.client_hint = {"base_url": None, "key_variable": None, "provider": prefix or None}
        if self._has_own_engine:
            self.default_timeout = math.inf  # The engine may be a slow model in this process.
        else:
            own_timeout = lm.kwargs.get("timeout")
            self.default_timeout = own_timeout if isinstance(own_timeout, int | float) else None
            self._read_route(prefix, model, check_key=not dry_run)
        self.identities = [self._identity()]

    def _read_route(self, prefix: str, model: str, check_key: bool) -> None:
        """Learn the provider, its address, its price and its key from the route that DSPy would take."""
        try:
            route = select_backend(self.inner_lm)
        except Exception as error:
            raise BadInput(f"DSPy cannot reach {self.name}: {error}") from error
        if not route.native and find_spec("litellm") is None:
            raise BadInput(
                f"DSPy has no built-in route to {self.name}. For a model on the Hugging Face hub, write "
                f"hf/{self.name}. Name an OpenAI-compatible server {HOW_TO_NAME_A_SERVER}. For another provider, "
                "run: pip install 'dspy[litellm]'"
            )
        provider = route.resolution.provider if route.resolution else prefix
        known = lookup_provider(provider)
        variables = known.access.env_keys if known else ()
        variable = next((name for name in variables if read_key(name)), None)
        given_key = route.clients.get("api_key")
        if check_key and route.native and known and variables and not (variable or given_key or known.hosted):
            raise BadInput(f"{self.name} needs a key. Set {variables[0]}.")

        address = route.clients.get("api_base") or route.clients.get("base_url")
        endpoint = parse_endpoint(address, "api_base") if address else None
        self._url = endpoint.url if endpoint else None
        self.hosted = not (known and known.placeholder_key) and not (self._url and is_loopback(self._url))
        self._adds_budget = bool(route.native and known and known.dialect == "anthropic")
        table_name = prefix or provider.removesuffix("-chat")
        self.price = listed_price(model, provider=table_name) if self.hosted else None
        self.dialect.provider = table_name
        variable = variable or next(iter(variables), None)
        headers = {**(route.clients.get("headers") or {}), **(route.clients.get("extra_headers") or {})}
        secrets = (
            given_key,
            variable and read_key(variable),
            *headers.values(),
            *(endpoint.secrets if endpoint else ()),
        )
        self._errors = ErrorReader(
            self._url or table_name,
            model,
            None if given_key else variable,
            tuple(secret for secret in secrets if isinstance(secret, str)),
        )
        compatible_url = self._url or _COMPATIBLE_URLS.get(provider) or (known.access.base_url if known else None)
        self.client_hint = {"base_url": compatible_url, "key_variable": variable, "provider": table_name}

    def _identity(self) -> str:
        lm = self.inner_lm
        if self._has_own_engine:
            engine = getattr(lm.engine, "identity", None) or type(lm.engine).__qualname__
            return f"{lm.model} through {engine}"
        settings = {name: lm.kwargs[name] for name in ("api_version", "custom_llm_provider") if lm.kwargs.get(name)}
        if lm.model_type != "auto":
            settings["model_type"] = lm.model_type
        return f"{self.describe()} {json.dumps(settings)}" if settings else self.describe()

    def describe(self) -> str:
        return f"{self.name} at {self._url}" if self._url else self.name

    @cached_property
    def is_reasoning(self) -> bool:
        return self.dialect.is_reasoning or asks_to_think(build_request(self.inner_lm, "?"))

    @property
    def thinking(self) -> Control:
        return CONTROLS["hf"] if isinstance(self.inner_lm.engine, EmbeddedEngine) else super().thinking

    def check(self, request: Request) -> None:
        extra = (self._natively(request).config.extensions or {}).get(EXTRA)
        if extra and self.dialect.api == "chat" and not self._has_own_engine and find_spec("litellm") is None:
            raise BadInput(
                f"DSPy sends {', '.join(extra)} to {self.name} only through LiteLLM. Run: pip install 'dspy[litellm]'"
            )

    def _natively(self, request: Request) -> Request:
        """The request with Gemini's thinking budget in DSPy's own field for it, which no option fills."""
        config, budget = request.config, thinking_asked(request).budget
        if self.dialect.provider != "gemini" or not budget or not config.extensions:
            return request
        rest = {key: value for key, value in config.extensions.get(EXTRA, {}).items() if key != EXTRA}
        extensions = {key: value for key, value in (config.extensions | {EXTRA: rest}).items() if value}
        reasoning = Reasoning(thinking_budget=budget)
        return replace(request, config=replace(config, reasoning=reasoning, extensions=extensions or None))

    def same_requests(self, request: Request) -> list[Request]:
        if (body := body_in(request)) is not None:
            with suppress(BadInput):
                wire = self.dialect.wire
                return [translated_request(self.inner_lm, {"messages": wire.messages(body), **wire.settings(body)})]
        return []

    def within_limit(self, request: Request) -> Request:
        """Keep an older Claude's thinking inside the limit. DSPy would turn an effort into a budget and add that."""
        config, name = request.config, self.name.lower()
        limit, reasoning = config.max_tokens, config.reasoning
        has_budgets = self._adds_budget and "claude" in name and not anthropic_adaptive_class(name)
        if body_in(request) or not (has_budgets and limit and reasoning) or reasoning.is_off:
            return request
        budget = reasoning.thinking_budget or EFFORT_THINKING_BUDGETS[reasoning.effort]
        if isinstance(limit, OwnLimit):
            limit = min(limit + budget, limit.most)
        least = CONTROLS["anthropic"].least_budget
        thinking = CONTROLS["anthropic"].options(str(max(least, min(budget, limit - least))))
        extensions = thinking | dict(config.extensions or {})
        return replace(request, config=replace(config, max_tokens=limit, reasoning=None, extensions=extensions))

    def send(self, request: Request, timeout: float) -> Delivery:
        token = _sending.set(True)
        try:
            with dspy.context(disable_history=True, usage_tracker=None, callbacks=[], send_stream=None):
                response = self._ask(request, timeout)
        except dspy.LMError as error:
            if isinstance(ours := cause_of(error), StepdialError):
                raise ours from None
            raise self._fault(error) from None
        except ImportError as error:
            raise ModelError(f"{self.name} needs a package that is missing: {error}") from None
        finally:
            _sending.reset(token)
        return Delivery(require_reply(response), self.describe())

    def close(self) -> None:
        if self._native:
            self._native.close()

    def _ask(self, request: Request, timeout: float) -> Response:
        lm, api = self.inner_lm, self.dialect.api
        if api == "chat" or not (body_in(request) or EXTRA in (request.config.extensions or {})):
            request = replace(self._natively(self.dialect.fit(request)), model=lm.model)
            return lm(request, **self._timeout_option(timeout))
        with self._connecting:
            # The client ends a call at its own deadline, so the connection need not.
            self._native = self._native or NativeEngine(lm.copy(timeout=_LONGEST_CALL_SECONDS))
        return self._native.lm(written_request(lm.model, self.dialect.body(request), api))

    def _timeout_option(self, timeout: float) -> dict[str, Any]:
        if self._has_own_engine or self.inner_lm.kwargs.get("timeout"):
            return {}
        # DSPy keeps a connection pool for each value, so the countdown to a deadline is rounded.
        return {"timeout": timeout if timeout == int(timeout) else 2 ** (math.floor(2 * math.log2(timeout)) / 2)}

    def _fault(self, error: dspy.LMError) -> Exception:
        # DSPy adds advice of its own, which may contradict ours.
        message = str(getattr(error, "message", None) or error).partition("To fix:")[0]
        said = self._errors.quote(message)
        if isinstance(error, dspy.ContextWindowExceededError):
            return PromptTooLong(f"The prompt does not fit the context window of {self.name} ({said}).")
        if isinstance(error, dspy.LMTimeoutError | dspy.LMLockTimeoutError):
            return Transient("timeout", "a timeout")
        if isinstance(error, dspy.LMTransportError):
            clues = said.lower()
            if any(clue in clues for clue in ("refused", "connect to", "connect failed", "name or service", "resol")):
                return Transient("unreachable", f"no connection: {said}")
            timed_out = "timed out" in clues or "timeout" in clues
            return Transient("timeout" if timed_out else "unavailable", said)
        if not isinstance(error, dspy.LMProviderError):
            return ModelError(f"{self.name} failed: {said}.")
        status = next((status for kind, status in _STATUS_OF if isinstance(error, kind)), error.status or 0)
        if status < 400:
            status = 400 if isinstance(error, dspy.LMInvalidRequestError) else 500
        # Gemini tells a daily quota from one for each minute only in the body's details.
        codes = f"{error.provider_code or ''} {read_error(error_body(error))[1]}"
        return self._errors.fault(status, message, codes, error.retry_after)
