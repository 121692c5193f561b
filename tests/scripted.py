"""A scripted model in the tests' own process, for every test whose subject is not HTTP.

It takes the place of the HTTP libraries' transports, so all of stepdial's own code runs as it does for a server.
"""

import socket
from unittest.mock import patch
from urllib.parse import urlsplit

import httpx2
from dspy._vendor.lm15 import transports

from tests.loopback import ScriptedApi

_running = {}


class Scripted(ScriptedApi):
    """Used as `Loopback` is, but with no connection. Another process, a timeout or a `Drip` needs a `Loopback`."""

    def __enter__(self):
        # Bound but never listening, so that no other server gets the address and nothing can connect to it.
        self._reserved = socket.socket()
        self._reserved.bind(("127.0.0.1", 0))
        self.port = self._reserved.getsockname()[1]
        _running["127.0.0.1", self.port] = self
        return self

    def stop(self):
        if not self._stopped.is_set():
            self._stopped.set()
            del _running["127.0.0.1", self.port]
            self._reserved.close()

    def also_at(self, url):
        """A context in which it answers for this address too, such as one that a stored run names."""
        return patch.dict(_running, {_address(url): self})

    def answer(self, url, headers, content, dropped):
        """The status, headers and body of the response. `dropped` is the transport's error for a lost connection."""
        parts = urlsplit(url)
        path = f"{parts.path}?{parts.query}" if parts.query else parts.path
        response = self.serve(path, {name.lower(): value for name, value in headers}, content)
        if response is None:
            raise dropped("the server closed the connection")
        return response.status, *response.encoded()


def _address(url):
    parts = urlsplit(url)
    return parts.hostname, parts.port


def _lm15_stream(transport, request, over_http=transports.StdlibTransport.stream):
    if not (model := _running.get(_address(request.url))):
        return over_http(transport, request)
    status, headers, body = model.answer(request.url, request.headers, request.body, transports.ReadError)
    return transports.TransportResponse(
        status=status, reason="", headers=headers, http_version="HTTP/1.1", chunks=iter([body]), release=lambda _: None
    )


def _httpx_request(transport, request, over_http=httpx2.HTTPTransport.handle_request):
    if not (model := _running.get(_address(url := str(request.url)))):
        return over_http(transport, request)
    status, headers, body = model.answer(url, request.headers.items(), request.read(), httpx2.ReadError)
    return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(body))


# DSPy's own transport, and the one under the openai package. Any other address is reached as before.
transports.StdlibTransport.stream = _lm15_stream
httpx2.HTTPTransport.handle_request = _httpx_request
