"""Posting a request to one server, over the HTTP transport of DSPy's lm15."""

import json
import os
import time
from base64 import b64encode
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
from dspy.lm15 import LM15Error, Response

from stepdial.errors import ModelError
from stepdial.models.backends.faults import ErrorReader, read_error, read_retry_after, require_reply
from stepdial.models.dialect import Dialect
from stepdial.models.dspy_compat import transports
from stepdial.models.endpoints import Endpoint, is_loopback
from stepdial.models.failures import Transient
from stepdial.models.wire.messages import ANTHROPIC_VERSION

CONNECT_SECONDS = 4.0
# The throttle limits the calls in flight, so the pool need not.
_MOST_CONNECTIONS = 100_000


class Server:
    """The key and the whole address are read at the first call, so a run that only replays needs neither."""

    def __init__(self, endpoint: Endpoint, dialect: Dialect) -> None:
        self._endpoint = endpoint
        self._dialect = dialect
        self._transport = transports.StdlibTransport(
            max_connections=_MOST_CONNECTIONS,
            ca_bundle=certifi.where(),  # Beside the system's, which some builds of Python cannot find.
            user_agent="stepdial",
            trust_env=_is_proxied(endpoint.url),
        )

    def post(self, body: dict[str, Any], timeout: float) -> Response:
        """Raises `Transient` if another attempt may work, and a StepdialError if it will not."""
        deadline, content = time.monotonic() + timeout, b""
        sent = self._url, self._headers, json.dumps(body).encode()
        request = transports.TransportRequest("POST", *sent, min(timeout, CONNECT_SECONDS), timeout, timeout)
        try:
            with self._transport.stream(request) as answer:
                for chunk in answer:
                    # Hanging up lets a server that is still sending stop generating.
                    if time.monotonic() > deadline:
                        raise Transient("timeout", "a timeout")
                    content += chunk
        except transports.TransportError as error:
            raise self._connection_fault(error) from None
        except ValueError:  # Its message may quote a proxy's password.
            raise ModelError(
                f"Cannot connect to {self._endpoint.url}. Check its host name, and that any proxy in HTTPS_PROXY, "
                "HTTP_PROXY or ALL_PROXY has an http:// address."
            ) from None
        text = content.decode(errors="replace").strip()
        if not 200 <= answer.status < 300:
            raise self._errors.fault(answer.status, *read_error(_json_or_text(text)), read_retry_after(answer.headers))
        return self._read(_json_or_text(text))

    def close(self) -> None:
        self._transport.close()

    @cached_property
    def _url(self) -> str:
        parts = urlsplit(f"{self._endpoint.target}/{self._dialect.wire.route}")
        path = quote(parts.path, safe="/%:!$&'()*+,;=")
        return parts._replace(path=path, query=urlencode(self._endpoint.query)).geturl()

    @cached_property
    def _headers(self) -> list[tuple[str, str]]:
        login, key = self._endpoint.login, self._endpoint.key or "none"
        authorization = f"Basic {b64encode(':'.join(login).encode()).decode()}" if login else f"Bearer {key}"
        headers = {"Accept": "application/json", "Content-Type": "application/json", "Authorization": authorization}
        if self._dialect.api == "messages":
            # Anthropic reads the key here. Other servers with its API read it here or as a bearer's token.
            headers |= {"x-api-key": key, "anthropic-version": ANTHROPIC_VERSION}
        return list((headers | (_openai_headers() if self._endpoint.provider == "openai" else {})).items())

    @cached_property
    def _errors(self) -> ErrorReader:
        endpoint = self._endpoint
        secrets = (endpoint.key or "", *endpoint.secrets)
        return ErrorReader(endpoint.url, self._dialect.model, endpoint.key_variable, secrets, self._dialect.api)

    def _connection_fault(self, error: Exception) -> Exception:
        said = self._errors.quote(error)
        if "CERTIFICATE_VERIFY_FAILED" in said or "WRONG_VERSION_NUMBER" in said:
            return ModelError(
                f"Cannot make a secure connection to {self._endpoint.url} ({said}). If the server has no TLS, use "
                "http://. If it has a private certificate, set SSL_CERT_FILE to the file of its authority."
            )
        if isinstance(error, transports.ConnectError):
            return Transient("unreachable", f"no connection: {said}")
        if isinstance(error, transports.ReadTimeout | transports.WriteTimeout):
            return Transient("timeout", "a timeout")
        return Transient("unavailable", f"a dropped connection: {said}")

    def _read(self, body: Any) -> Response:
        if isinstance(body, str):
            if body.lower().startswith(("<!doctype", "<html")):
                raise Transient("unavailable", "a web page in place of JSON")
            raise Transient("garbled", "a response that is not whole JSON")
        try:
            if failure := self._dialect.error_in(body):
                code = failure.get("code") if isinstance(failure, dict) else None
                status = code if isinstance(code, int) and 400 <= code < 600 else 500
                raise self._errors.fault(status, *read_error(failure))
            return require_reply(self._dialect.read(body))
        except (AttributeError, LookupError, TypeError, ValueError, LM15Error):
            raise Transient("garbled", "a response that is not a completion") from None


def _is_proxied(url: str) -> bool:
    """The transport reads NO_PROXY too, but misses an entry that has a port."""
    return bool(getproxies()) and not is_loopback(url) and not proxy_bypass(urlsplit(url).netloc)


def _openai_headers() -> dict[str, str]:
    """The headers that OpenAI's own client takes from the environment. No other server may be sent them."""
    headers = {"OpenAI-Organization": os.getenv("OPENAI_ORG_ID"), "OpenAI-Project": os.getenv("OPENAI_PROJECT_ID")}
    for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines():
        name, _, given = line.partition(":")
        headers[name.strip()] = given.strip()
    return {name: value for name, value in headers.items() if value}


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
