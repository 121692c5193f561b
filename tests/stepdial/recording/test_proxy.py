import asyncio
import errno
import gzip
import json
import threading
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime
from http.client import HTTPConnection, IncompleteRead

import pytest

from stepdial.recording.log import LogWriter
from stepdial.recording.proxy import RecordingProxy
from stepdial.recording.upstream import Upstream
from tests.stepdial.recording.provider import EVENTS, WHOLE, as_a_provider, lines_of, provider, sse
from tests.waiting import eventually

CHAT = "chat/completions"
BODY = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


class Recording:
    """A proxy in a thread, in front of a provider."""

    def __init__(self, stack, path, reply, to):
        self.server, self.warnings, self._stack = stack.enter_context(provider(reply)), [], stack
        self.log = stack.enter_context(closing(LogWriter(path)))
        self.proxy = RecordingProxy(Upstream(to.format(self.server.server_port)), self.log, self.warnings.append)
        port, stop = Future(), Future()

        async def serve():
            async with self.proxy.serving() as number:
                port.set_result(number)
                await asyncio.wrap_future(stop)

        (thread := threading.Thread(target=asyncio.run, args=(serve(),))).start()
        stack.callback(thread.join)
        stack.callback(stop.set_result, None)
        self.port = port.result(30)

    def send(self, path=f"/v1/{CHAT}", body=BODY, headers=None, method="POST"):
        connection = self._stack.enter_context(closing(HTTPConnection("127.0.0.1", self.port, timeout=30)))
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        return connection

    def call(self, *arguments, **options):
        return self.send(*arguments, **options).getresponse()

    @property
    def lines(self):
        return lines_of(self.log.path)


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda reply=as_a_provider, to="http://127.0.0.1:{}": Recording(stack, tmp_path / "log", reply, to)


def test_a_call_and_its_reply_pass_unchanged_and_make_one_line(start):
    content = gzip.compress(json.dumps(WHOLE[CHAT]).encode())
    headers = [("Content-Encoding", "gzip"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("x-ratelimit", "r")]
    recording = start(lambda handler: handler.send(content, headers=headers))
    body = json.dumps(BODY, indent=1).encode()
    sent = {"Authorization": "Bearer " + "k" * 9000, "Accept-Encoding": "gzip,deflate", "X-Trace": "t"}
    for _ in range(2):
        reply = recording.call(f"/v1/{CHAT}?b=%2f&a=1", body, sent | {"Connection": "X-Hop", "X-Hop": "1"})
        assert reply.read() == content
        assert set(headers) < set(reply.getheaders())
    path, seen, received = recording.server.seen[1]
    assert (path, received) == (f"/v1/{CHAT}?b=%2f&a=1", body)
    assert dict(seen) == sent | {"Host": recording.server.url.removeprefix("http://"), "Content-Length": str(len(body))}
    line = recording.lines[1]
    assert datetime.fromisoformat(line.pop("time")).tzinfo
    assert 0 < line.pop("seconds") < 30
    assert line == {"url": f"{recording.server.url}/v1/{CHAT}", "status": 200, "request": BODY, "response": WHOLE[CHAT]}


def test_a_large_compressed_and_chunked_request_is_logged_and_only_readable_replies_are_asked_for(start):
    recording = start(lambda handler: handler.send({}))
    body = BODY | {"messages": [{"role": "user", "content": "QUJD" * 500_000}]}
    content = gzip.compress(json.dumps(body).encode(), 0)
    headers = {"Content-Encoding": "gzip", "Accept-Encoding": "br, gzip;q=0.5, zstd", "Expect": "100-continue"}
    recording.call(body=iter([content[:99], content[99:]]), headers=headers).read()
    _, seen, received = recording.server.seen[0]
    assert (received, seen["Accept-Encoding"], recording.lines[0]["request"]) == (content, "gzip;q=0.5", body)


@pytest.mark.parametrize("route", EVENTS)
@pytest.mark.parametrize("is_compressed", [False, True])
def test_each_event_is_passed_on_at_once_and_the_line_is_there_before_the_last(start, route, is_compressed):
    pieces, taken = [sse(event) for event in EVENTS[route]], threading.Semaphore(0)
    if is_compressed:
        packer = zlib.compressobj(wbits=31)
        pieces = [packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces]

    def in_step():
        for piece in pieces:
            yield piece
            taken.acquire(timeout=60)

    recording = start(lambda handler: handler.stream(in_step(), [("Content-Encoding", "gzip")] * is_compressed))
    reply = recording.call(f"/v1/{route}")
    for piece in pieces:
        assert reply.read(len(piece)) == piece
        assert [line["response"] for line in recording.lines] == [WHOLE[route]] * (piece is pieces[-1])
        taken.release()
    assert (reply.read(), len(recording.lines)) == (b"", 1)


def test_a_stream_that_the_server_cuts_is_cut_for_the_client_too(start):
    recording = start()
    with pytest.raises(IncompleteRead) as cut:
        recording.call(body=BODY | {"model": "cut", "stream": True}).read()
    assert cut.value.partial == sse(*EVENTS[CHAT][:3])
    (line,) = recording.lines
    assert line["error"].startswith("The server hung up")
    assert line["response"]["choices"][0]["message"]["content"] == "Hi there"


@pytest.mark.parametrize(("has_begun", "status"), [(True, 200), (False, 499)])
def test_when_the_program_hangs_up_so_does_the_proxy(start, has_begun, status):
    hung_up = threading.Event()

    def stall(handler):
        if has_begun:
            handler.stream([sse(EVENTS[CHAT][1])], is_cut=True)
        handler.rfile.read()
        hung_up.set()

    recording = start(stall)
    connection = recording.send()
    assert connection.getresponse().read(5) if has_begun else eventually(lambda: recording.server.seen)
    connection.close()
    assert hung_up.wait(30)
    (line,) = eventually(lambda: recording.lines)
    assert (line["status"], line["error"]) == (status, "The program hung up before the reply had ended.")


def test_many_calls_are_served_at_once(start):
    everyone = threading.Barrier(120)

    def echo(handler):
        everyone.wait(30)
        handler.send(handler.body)

    recording = start(echo)
    with ThreadPoolExecutor(120) as pool:
        seeds = pool.map(lambda seed: json.load(recording.call(body=BODY | {"seed": seed}))["seed"], range(120))
    assert list(seeds) == sorted(line["request"]["seed"] for line in recording.lines) == list(range(120))
    assert all(line["request"] == line["response"] for line in recording.lines)


def test_an_error_reaches_the_program_whole_and_the_log_without_any_secret(start):
    def echo(handler):
        handler.send({"error": [handler.path, handler.headers["Authorization"], handler.headers["api-key"]]}, 429)

    recording = start(echo, "http://someone:hunter@127.0.0.1:{}/key/in-path/v1?code=in-to")
    reply = recording.call(f"/key/in-path/v1/{CHAT}?sig=in-call", headers={"api-key": "in-header"})
    echoed = [f"/key/in-path/v1/{CHAT}?sig=in-call&code=in-to", "Basic c29tZW9uZTpodW50ZXI=", "in-header"]
    assert (reply.status, json.load(reply), recording.lines[0]["status"]) == (429, {"error": echoed}, 429)
    logged = recording.log.path.read_text()
    assert [secret for secret in ("in-", "someone", "hunter", "c29tZW9u") if secret in logged] == []


def test_the_user_is_told_when_a_request_is_not_logged_as_it_was_sent(start):
    recording = start()
    body = BODY | {"mcp_servers": [{"name": "crm", "authorization_token": "abc"}]}
    recording.call("/v1/messages", body).read()
    assert json.loads(recording.server.seen[0][2]) == body
    assert recording.lines[0]["request"] == body | {"mcp_servers": [{"name": "crm", "authorization_token": "***"}]}
    assert "has *** in its place" in recording.warnings[0]


def test_a_server_that_is_down_is_an_error_for_the_program_and_in_the_log(start):
    recording = start()
    recording.server.shutdown()
    recording.server.server_close()
    reply = recording.call()
    assert (reply.status, recording.lines[0]["status"]) == (502, 502)
    assert recording.warnings == [recording.lines[0]["error"]]
    assert "Check --to" in json.load(reply)["error"]["message"]


def test_other_requests_are_forwarded_and_not_logged(start):
    recording = start()
    assert recording.call("/v1/models", None, method="GET").status == 200
    for path, body in [("embeddings", BODY), ("messages/count_tokens", BODY), ("threads/t/messages", {"role": "user"})]:
        assert recording.call(f"/v1/{path}", body).status == 200
    assert (len(recording.server.seen), recording.lines) == (4, [])


def test_nothing_goes_anywhere_but_under_the_address(start):
    with provider() as other:
        recording = start(lambda handler: handler.send({}, 307, [("Location", other.url)]))
        host = other.url.removeprefix("http://")
        paths = ["/admin", "/v10", "/v1/../admin", "/v1/%2e%2E/admin", "/v1/..%2fadmin", "/v1/..;/admin"]
        for path in [*paths, f"{other.url}/v1/{CHAT}", f"//{host}/v1/{CHAT}"]:
            assert recording.call(path).status == 403, path
        assert recording.call(host, None, method="CONNECT").status == 403
        assert recording.call(headers={"Upgrade": "websocket"}, method="GET").status == 403
        assert recording.server.seen == []
        reply = recording.call(headers={"Host": host})
        assert (reply.status, reply.headers["Location"], other.seen) == (307, other.url, [])
        assert recording.server.seen[0][1]["Host"] != host


def test_a_full_disk_costs_the_program_no_reply(start, monkeypatch):
    def append(line):
        raise OSError(errno.ENOSPC, "No space left on device")

    recording = start()
    monkeypatch.setattr(recording.log, "append", append)
    assert json.load(recording.call()) == WHOLE[CHAT]
    assert recording.proxy.lost == 1
    assert "No space left" in recording.warnings[0]
