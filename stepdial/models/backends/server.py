"""One OpenAI-compatible server, reached through the openai package."""

import json
import logging
import ssl
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import httpx2
import openai
from dspy.lm15 import LM15Error, Response, response_from_openai_chat

from stepdial.errors import ModelError
from stepdial.models.backends.faults import Speaker, read_error, read_retry_after, require_reply
from stepdial.models.billing import reported_cost
from stepdial.models.dspy_compat import repair_tool_arguments
from stepdial.models.endpoints import Endpoint, is_loopback
from stepdial.models.failures import Transient
from stepdial.redaction import redact_url

CONNECT_SECONDS = 4.0


def _redact_logged_address(line: logging.LogRecord) -> bool:
    """The HTTP client logs each request's whole address, and any program that logs at INFO would show it."""
    if isinstance(line.args, tuple):
        line.args = tuple(redact_url(str(each)) if isinstance(each, httpx2.URL) else each for each in line.args)
    return True


logging.getLogger("httpx2").addFilter(_redact_logged_address)


class _Stranger(openai.OpenAI):
    """A client that leaves out the organization, project and custom headers that OPENAI_ variables would add."""

    @property
    def default_headers(self) -> dict[str, Any]:
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "stepdial"}


class _BodyWithDeadline(httpx2.SyncByteStream):
    """Hangs up on a server that is still sending at the deadline, so that it can stop generating."""

    def __init__(self, body: Any, deadline: float) -> None:
        self._body, self._deadline = body, deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._body:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("past the deadline")
            yield chunk

    def close(self) -> None:
        self._body.close()


def _start_deadline(request: httpx2.Request) -> None:
    request.extensions["deadline"] = time.monotonic() + request.extensions["timeout"]["read"]


def _keep_deadline(response: httpx2.Response) -> None:
    response.stream = _BodyWithDeadline(response.stream, response.request.extensions["deadline"])


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class Server:
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self.endpoint = endpoint
        self._model = model
        self._key = endpoint.key
        self._speaker = Speaker(endpoint.url, model, endpoint.key_variable, (self._key or "", *endpoint.secrets))
        # A client for each call in flight. One shared pool scans all its connections for every request.
        self._idle: deque[openai.OpenAI] = deque([self._new_client()])
        self._closed = False
        # Whole, as the client would otherwise join and parse them for every call.
        self._urls = [f"{self._idle[0].base_url}{route}" for route in ("chat/completions", "completions")]

    def post(self, body: dict[str, Any], timeout: float) -> Response:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            # The typed `create` methods spend milliseconds a call checking a long list of messages.
            answer = client.post(
                self._urls["prompt" in body],
                cast_to=httpx2.Response,
                content=json.dumps(body).encode(),
                options={"timeout": httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))},
            )
        except openai.APIStatusError as error:
            retry_after = read_retry_after(error.response.headers)
            raise self._speaker.fault(error.status_code, *read_error(error.body), retry_after) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise self._connection_fault(error.__cause__ if isinstance(error, openai.APIError) else error) from None
        finally:
            self._idle.append(client)
            if self._closed:
                self.close()
        return self._read(answer)

    def close(self) -> None:
        """Close the idle connections. Those in use finish their calls first."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _new_client(self) -> openai.OpenAI:
        endpoint = self.endpoint
        http_client = httpx2.Client(verify=_tls(), trust_env=not is_loopback(endpoint.url), auth=endpoint.login)
        http_client.event_hooks = {"request": [_start_deadline], "response": [_keep_deadline]}
        return (openai.OpenAI if endpoint.provider == "openai" else _Stranger)(
            base_url=endpoint.target,
            # Left unset, the key would default to OPENAI_API_KEY whatever the host.
            api_key=self._key or "none",
            default_query=dict(endpoint.query) or None,
            max_retries=0,
            http_client=http_client,
        )

    def _connection_fault(self, cause: BaseException | None) -> Exception:
        said = self._speaker.quote(cause or "the connection failed")
        if "CERTIFICATE_VERIFY_FAILED" in said or "WRONG_VERSION_NUMBER" in said:
            return ModelError(
                f"Cannot make a secure connection to {self.endpoint.url} ({said}). If the server has no TLS, use "
                "http://. If it has a private certificate, set SSL_CERT_FILE to the file of its authority."
            )
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return Transient("unreachable", f"no connection: {said}")
        if isinstance(cause, httpx2.TimeoutException):
            return Transient("timeout", "a timeout")
        return Transient("unavailable", f"a dropped connection: {said}")

    def _read(self, answer: httpx2.Response) -> Response:
        try:
            body = json.loads(answer.content.decode(errors="replace"))
        except ValueError:
            if answer.content.lstrip().lower().startswith((b"<!doctype", b"<html")):
                raise Transient("unavailable", "a web page in place of JSON") from None
            raise Transient("garbled", "a response that is not whole JSON") from None
        try:
            choices = body.get("choices") or []
            # OpenRouter reports a failure that comes after generation has begun inside a 200 response.
            if failure := body.get("error") or (choices and choices[0].get("error")):
                code = failure.get("code") if isinstance(failure, dict) else None
                status = code if isinstance(code, int) and 400 <= code < 600 else 500
                raise self._speaker.fault(status, *read_error(failure))
            body["choices"] = [_as_chat_choice(choice) for choice in choices[:1]]
            body["usage"] = _as_openai_usage(body)
            return require_reply(repair_tool_arguments(response_from_openai_chat(body, model=self._model)))
        except (AttributeError, LookupError, TypeError, ValueError, LM15Error):
            raise Transient("garbled", "a response that is not a completion") from None


def _as_chat_choice(choice: dict[str, Any]) -> dict[str, Any]:
    return choice if "message" in choice else {**choice, "message": {"content": choice.get("text")}}


def _as_openai_usage(body: dict[str, Any]) -> dict[str, Any]:
    """The counts with OpenAI's meanings. A reply is never thrown away over counts that make no sense."""

    def count(*path: str) -> int:
        value: Any = body
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return int(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0

    prompt = count("usage", "prompt_tokens")
    reasoning = count("usage", "completion_tokens_details", "reasoning_tokens") or count("usage", "reasoning_tokens")
    # Some servers count hidden reasoning in the total but not in the completion.
    visible = count("usage", "completion_tokens")
    reply = max(visible, count("usage", "total_tokens") - prompt if prompt else 0, reasoning)
    cached = min(
        prompt,
        count("usage", "prompt_tokens_details", "cached_tokens")
        or count("usage", "prompt_cache_hit_tokens")
        or count("timings", "cache_n"),
    )
    written = min(prompt - cached, count("usage", "prompt_tokens_details", "cache_write_tokens"))
    return {
        "cost": reported_cost(body),
        "prompt_tokens": prompt,
        "completion_tokens": reply,
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        "completion_tokens_details": {"reasoning_tokens": reasoning or (reply - visible if visible else 0)},
    }
