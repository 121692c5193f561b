"""The proxy: it passes each request to the upstream and each reply back unchanged, and logs the calls to a model."""

import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from logging import NullHandler, getLogger
from urllib.parse import urlencode
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
from aiohttp import web
from yarl import URL

from stepdial.errors import first_line
from stepdial.models.endpoints import is_loopback
from stepdial.models.wire import wire_at
from stepdial.recording.exchange import READABLE_ENCODINGS, Exchange, model_request
from stepdial.recording.log import LogWriter
from stepdial.recording.masking import keys_among, without_keys
from stepdial.recording.upstream import HOST, Upstream
from stepdial.redaction import mask_secrets, redact_url, secrets_in

# These are about one connection, and the proxy has two.
_HOP_BY_HOP = "connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding upgrade"
# Less than the 5 seconds after which many servers close an idle connection, as a call is never sent twice.
_KEEP_ALIVE_SECONDS = 4
# A cloud's bearer token can be longer than the 8 KB that aiohttp allows.
_LONGEST_HEADER = 65_536


class RecordingProxy:
    """Forwards requests and logs them. `warn` is told of each that is not sent, or is not logged as it was sent."""

    def __init__(self, upstream: Upstream, log: LogWriter, warn: Callable[[str], None]) -> None:
        self.upstream, self.log, self._warn = upstream, log, warn
        self.requests = self.lost = 0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[int]:
        """Listen on a free port of loopback, which is yielded."""
        # aiohttp would print a malformed request, with any key in it, among the program's own output.
        getLogger("aiohttp").addHandler(NullHandler())
        # When the program hangs up, so does the proxy, or the model would write on at the user's cost.
        server = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            max_field_size=_LONGEST_HEADER,
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.5)
        async with _session(self.upstream.origin) as self._session:
            await runner.setup()
            try:
                await web.TCPSite(runner, HOST, 0, backlog=1024).start()
                yield runner.addresses[0][1]
            finally:
                await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.requests += 1
        if refusal := self._refusal(request):
            return self._error_reply(403, refusal)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        content = await request.content.read()
        path, exchange = request.raw_path.partition("?")[0], None
        if request.method == "POST" and (wire := wire_at(path)) and (body := model_request(content, request.headers)):
            exchange = Exchange(redact_url(self.upstream.origin + path), wire, body)
            if "anthropic-beta" in request.headers:
                self._warn("The log keeps no header, so a sweep sends these calls without their anthropic-beta.")
        try:
            return await self._forward(request, content, exchange)
        finally:
            self._record(request, exchange, "The program hung up before the reply had ended.")

    def _refusal(self, request: web.BaseRequest) -> str | None:
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return "A WebSocket cannot be recorded. Have the program make its calls over HTTP."
        return self.upstream.refusal(request.raw_path, request.headers.values())

    async def _forward(self, request: web.BaseRequest, content: bytes, exchange: Exchange | None) -> web.StreamResponse:
        headers = self._headers(request, is_logged=exchange is not None)
        try:
            source = await self._session.request(
                request.method, self._url(request), headers=headers, data=content or None, allow_redirects=False
            )
        except aiohttp.ClientError as error:
            said = mask_secrets(first_line(error), self._private(request))
            fix = "Check --to, and that the server is up."
            if isinstance(error, aiohttp.ClientConnectorCertificateError):
                fix = "If it has a private certificate, set SSL_CERT_FILE to the file of its authority."
            message = f"No reply came from {self.upstream.origin}: {said}. {fix}"
            if exchange:
                exchange.status = 502
            self._record(request, exchange, message)
            return self._error_reply(502, message)
        reply = web.StreamResponse(status=source.status, reason=source.reason, headers=_end_to_end(source.headers))
        # If this raises, the program has hung up.
        with suppress(ConnectionError):
            async with source:
                await self._relay(request, source, reply, exchange)
        return reply

    async def _relay(
        self,
        request: web.BaseRequest,
        source: aiohttp.ClientResponse,
        reply: web.StreamResponse,
        exchange: Exchange | None,
    ) -> None:
        """Pass each piece on as it comes. The line is written before the piece that ends the reply."""
        if exchange:
            exchange.begin(source.status, source.headers, source.content_length)
            if exchange.has_ended:
                self._record(request, exchange)
        await reply.prepare(request)
        while True:
            try:
                chunk = await source.content.readany()
            except aiohttp.ClientError:
                self._record(request, exchange, "The server hung up before the reply had ended.")
                # Ending the reply in good order would pass a part of it off as the whole.
                if request.transport:
                    request.transport.close()
                return
            if exchange:
                exchange.read(chunk)
                if exchange.has_ended or not chunk:
                    self._record(request, exchange)
            if not chunk:
                return
            await reply.write(chunk)

    def _url(self, request: web.BaseRequest) -> URL:
        url = self.upstream.origin + request.raw_path
        if more := [(name, value) for name, value in self.upstream.endpoint.query if name not in request.query]:
            url += ("&" if "?" in url else "?") + urlencode(more)
        return URL(url, encoded=True)

    def _headers(self, request: web.BaseRequest, is_logged: bool) -> list[tuple[str, str]]:
        changed = {}
        if login := self.upstream.endpoint.login:
            changed["Authorization"] = "Basic " + b64encode(":".join(login).encode()).decode()
        offered = [each.strip() for each in request.headers.get("Accept-Encoding", "identity").split(",")]
        readable = [each for each in offered if each.partition(";")[0].strip().lower() in READABLE_ENCODINGS]
        if is_logged and readable != offered:
            changed["Accept-Encoding"] = ", ".join(readable) or "identity"
        return [*_end_to_end(request.headers, "host", "expect", *changed), *changed.items()]

    def _private(self, request: web.BaseRequest) -> tuple[str, ...]:
        return (*self.upstream.endpoint.secrets, *secrets_in(self.upstream.origin + request.raw_path))

    def _record(self, request: web.BaseRequest, exchange: Exchange | None, interruption: str | None = None) -> None:
        """Write the call's line, the first time that it is asked to."""
        if exchange is None or exchange.is_logged:
            return
        exchange.is_logged = True
        keys = [*self.upstream.keys, *keys_among([*request.headers.items(), *request.query.items()])]
        try:
            line = without_keys(exchange.line(interruption), exchange.wire, keys, self._private(request))
            self.log.append(line)
            if line["request"] != exchange.request:
                self._warn("A request had a key in its body. It was sent as it was, and the log has *** in its place.")
        except Exception as error:  # Whatever befalls the log, the program gets the reply that it paid for.
            self.lost += 1
            why = getattr(error, "strerror", None) or type(error).__name__
            self._warn(f"Cannot add a call to {self.log.path}: {why}. The program's calls still go through.")

    def _error_reply(self, status: int, message: str) -> web.Response:
        """An error in a shape that both providers' clients show. It is said here too, as programs swallow errors."""
        self._warn(message)
        error = {"type": "recorder_error", "message": f"stepdial record: {message}"}
        return web.json_response({"type": "error", "error": error}, status=status)


def _session(origin: str) -> aiohttp.ClientSession:
    """A client that adds nothing to a request, keeps nothing from a reply, and waits as long as the program does."""
    url, proxies = URL(origin), getproxies()
    is_direct = is_loopback(origin) or proxy_bypass(url.authority)
    proxy = None if is_direct else proxies.get(url.scheme) or proxies.get("all")
    tls = ssl.create_default_context()
    tls.load_verify_locations(certifi.where())  # Beside the system's, which some builds of Python cannot find.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls, keepalive_timeout=_KEEP_ALIVE_SECONDS),
        proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        max_field_size=_LONGEST_HEADER,
    )


def _end_to_end(headers: Mapping[str, str], *dropped: str) -> list[tuple[str, str]]:
    names = " ".join([_HOP_BY_HOP, headers.get("Connection", "").replace(",", " "), *dropped]).lower().split()
    return [(name, value) for name, value in headers.items() if name.lower() not in names]
