"""A server with OpenAI's APIs and Anthropic's on the loopback interface, with scripted replies and faults."""

import json
import math
import random
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests import apis
from tests.apis import Calls

TRANSIENT = ("rate_limit", "server_error", "unavailable", "drop", "hang", "half_json", "no_choices", "null_content")
# Gemini's route is there for a `respond` that returns Raw.
_ROUTES = ("/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", ":generateContent")
_CHECKS = {"responses": apis.faults_of_responses, "messages": apis.faults_of_messages}


def _error(message, code=None):
    return {"error": {"message": message, "type": "invalid_request_error", "code": code}}


ERRORS = {
    "rate_limit": (429, _error("Too many requests.", "rate_limit_exceeded")),
    "server_error": (500, _error("Something broke.")),
    "unavailable": (503, _error("Overloaded.")),
    "overloaded": (529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    "no_capacity": (429, _error("Resource Unavailable", "resource_unavailable")),
    "bad_key": (401, _error("The key is wrong.", "invalid_api_key")),
    "unknown_model": (404, _error("No such model.", "model_not_found")),
    "quota": (429, _error("The quota is used up.", "insufficient_quota")),
    "too_long": (400, _error("The maximum context length was exceeded.", "context_length_exceeded")),
    "content_filter": (400, _error("The prompt was filtered.", "content_filter")),
}


class Fault(Exception):
    """Raise this in `respond` to fail one request: with a kind from TRANSIENT or ERRORS, such as Fault("too_long")."""


@dataclass
class Raw:
    """Return this from `respond` to send an exact response. `body` is bytes, or anything that JSON can hold."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)

    def encoded(self):
        """The headers and the body as they are sent."""
        body = self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **self.headers}
        return [(name, str(value)) for name, value in headers.items()], body


@dataclass
class Drip:
    """Return this from `respond` to send a 200 and then a byte at a time: spaces, or a header that never ends.

    After `seconds` comes `then`, a Raw, or else nothing ever does.
    """

    every: float = 0.02
    in_headers: bool = False
    seconds: float = math.inf
    then: Raw | None = None


@dataclass
class Faults:
    """Fail a share of the attempts. Which ones depends on the seed and the request, not on the order of arrival.

    A hang ends after `hang_seconds` with a dropped connection, unless the client's timeout comes first.
    """

    rate: float = 0.15
    kinds: tuple = TRANSIENT
    seed: int = 0
    retry_after: float = 0.02
    hang_seconds: float = 1.0


def prompt_text(body):
    """All the text of a request, in any API."""
    turns = body.get("messages") or body.get("input") or body["prompt"]
    contents = [body[key] for key in ("system", "instructions") if key in body]
    contents += [turns] if isinstance(turns, str) else [turn.get("content") or "" for turn in turns]
    return "\n".join(each if isinstance(each, str) else "".join(p.get("text", "") for p in each) for each in contents)


class ScriptedApi:
    """What a model's API answers, apart from how a request gets there. Tests use `Loopback` or `Scripted`.

    `respond(body)` gives the reply's text, or `Calls`. A token is a word. `faults` is a Faults, or just its rate.
    With `capacity`, requests beyond that many at once get a 429.
    """

    def __init__(self, respond, latency=0.0, faults=None, *, capacity=None):
        self.respond = respond
        self.latency = latency
        self.faults = Faults(faults) if isinstance(faults, int | float) else faults
        self.capacity = capacity
        self.requests = []
        self.headers = []
        self.paths = []
        self.answered = 0
        self.injected = Counter()
        self.most_in_flight = 0
        self._in_flight = 0
        self._attempts = Counter()
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def serve(self, path, headers, raw):
        """The response, or None to drop the connection."""
        body = json.loads(raw)
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            self.paths.append(path)
            self._in_flight += 1
            overrun = self.capacity is not None and self._in_flight > self.capacity
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
            kind = "rate_limit" if overrun else self._draw_fault(raw)
        try:
            if not (route := path.partition("?")[0]).endswith(_ROUTES):
                return Raw(_error("No such route."), 404)
            api = route.rpartition("/")[2]
            if api in _CHECKS and (fault := next(_CHECKS[api](body, headers), None)):
                return Raw(_error(fault), 400)
            if kind:
                raise Fault(kind)
            if self._stopped.wait(self.latency):
                return None
            reply = self.respond(body)
            with self._lock:
                self.answered += 1
            return reply if isinstance(reply, Raw | Drip) else Raw(_answer(api, body, reply))
        except Fault as fault:
            return self._fail(fault.args[0], body)
        finally:
            with self._lock:
                self._in_flight -= 1

    def _draw_fault(self, raw):
        if not self.faults:
            return None
        self._attempts[raw] += 1
        draw = random.Random(f"{self.faults.seed} {self._attempts[raw]} ".encode() + raw)
        return draw.choice(self.faults.kinds) if draw.random() < self.faults.rate else None

    def _fail(self, kind, body):
        with self._lock:
            self.injected[kind] += 1
        faults = self.faults or Faults()
        if kind in ERRORS:
            status, error = ERRORS[kind]
            return Raw(error, status, {"Retry-After": str(faults.retry_after)} if kind == "rate_limit" else {})
        if kind in ("hang", "drop"):
            self._stopped.wait(faults.hang_seconds if kind == "hang" else 0)
            return None
        empty = {**_completion(body, ""), "usage": None}
        return {
            "half_json": Raw(json.dumps(empty).encode()[:40]),
            "no_choices": Raw({**empty, "choices": []}),
            "null_content": Raw({**empty, "choices": [_choice(body, None, "stop")]}),
        }[kind]


class Loopback(ScriptedApi):
    """A real HTTP server, for tests of HTTP and for other processes. `stop()` kills it, open connections too."""

    def __init__(self, *arguments, port=0, **options):
        super().__init__(*arguments, **options)
        self._connections = set()
        self._http = _Http(("127.0.0.1", port), _Handler)
        self._http.loopback = self
        self.port = self._http.server_address[1]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    @property
    def open_connections(self):
        return len(self._connections)

    def stop(self):
        if self._stopped.is_set():
            return
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def _choice(body, text, finish):
    content = {"text": text} if "prompt" in body else {"message": {"role": "assistant", "content": text}}
    if isinstance(text, Calls):
        call = {"name": text.name, "arguments": json.dumps(text.arguments)}
        content["message"] |= {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": call}]}
        finish = "tool_calls"
    return {"index": 0, "finish_reason": finish, **content}


def _answer(api, body, reply):
    """The response in the shape of the route's API, after the request's stop texts and limit."""
    is_cut = False
    if isinstance(reply, str):
        stops = body.get("stop") or body.get("stop_sequences") or []
        for stop in [stops] if isinstance(stops, str) else stops:
            reply = reply.partition(stop)[0]
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")
        if is_cut := bool(limit) and len(reply.split()) > limit:
            reply = reply.removesuffix(reply.split(None, limit)[-1]).rstrip()
    written = reply if isinstance(reply, str) else json.dumps(reply.arguments)
    shape = {"responses": apis.response, "messages": apis.message}.get(api, _completion)
    return shape(body, reply, is_cut, len(prompt_text(body).split()), len(written.split()))


def _completion(body, reply, is_cut=False, read=0, written=0):
    return {
        "id": "loopback",
        "object": "text_completion" if "prompt" in body else "chat.completion",
        "created": 0,
        "model": body.get("model"),
        "choices": [_choice(body, reply, "length" if is_cut else "stop")],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


class _Http(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        connections = self.server.loopback._connections
        connections.add(self.connection)
        try:
            with suppress(ConnectionError):
                super().handle()
        finally:
            connections.discard(self.connection)

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        raw = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.loopback.serve(self.path, headers, raw) if len(raw) == length else None
        if response is None:
            self.close_connection = True
            return
        if isinstance(response, Drip):
            self._drip(response)
            return
        headers, body = response.encoded()
        head = "".join(f"{name}: {value}\r\n" for name, value in headers)
        self.wfile.write(f"HTTP/1.1 {response.status} Status\r\n{head}\r\n".encode() + body)

    def _drip(self, drip):
        self.close_connection, end = True, time.monotonic() + drip.seconds
        head = "X-Wait: ." if drip.in_headers else "Content-Type: application/json\r\nConnection: close\r\n\r\n"
        self.wfile.write(f"HTTP/1.1 200 Status\r\n{head}".encode())
        while time.monotonic() < end:
            if self.server.loopback._stopped.wait(drip.every):
                return
            self.wfile.write(b" ")
        self.wfile.write(json.dumps(drip.then.body).encode())

    def log_message(self, *_):
        pass
