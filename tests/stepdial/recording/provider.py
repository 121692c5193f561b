"""A server on loopback that replies as a test says, and one reply of each API, both whole and as a stream."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ARGUMENTS = {"team": "billing é"}
_JSON = json.dumps(ARGUMENTS)
_HEAD = {"id": "c1", "created": 1, "model": "m"}
_USAGE = {"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13}
_CALL = {"id": "t1", "type": "function", "function": {"name": "Ticket", "arguments": _JSON}}
_OUTPUT = {"type": "message", "id": "o1", "role": "assistant", "status": "completed"}
_OUTPUT["content"] = [{"type": "output_text", "text": "Hi there", "annotations": []}]
_MESSAGE = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "stop_sequence": None}
WHOLE = {
    "chat/completions": _HEAD
    | {
        "object": "chat.completion",
        "usage": _USAGE,
        "choices": [
            {
                "index": 0,
                "finish_reason": "tool_calls",
                "message": {"role": "assistant", "content": "Hi there", "tool_calls": [_CALL]},
            }
        ],
    },
    "completions": _HEAD
    | {"object": "text_completion", "choices": [{"index": 0, "text": "Hi there", "finish_reason": "stop"}]},
    "responses": {"id": "r1", "object": "response", "model": "m", "status": "completed", "output": [_OUTPUT]},
    "messages": _MESSAGE
    | {
        "content": [
            {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"},
            {"type": "text", "text": "Hi there"},
            {"type": "tool_use", "id": "t1", "name": "Ticket", "input": ARGUMENTS},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 9, "output_tokens": 4},
    },
}


def chunk(delta, finish_reason=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
    return _HEAD | {"object": "chat.completion.chunk", "choices": [choice], "usage": None}


def _block(index, start, kind, key, pieces, *more):
    deltas = [*({"type": kind, key: piece} for piece in pieces), *more]
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


_SIGNATURE = {"type": "signature_delta", "signature": "c2ln"}
_TOOL_USE = {"type": "tool_use", "id": "t1", "name": "Ticket", "input": {}}
EVENTS = {
    "chat/completions": [
        chunk({"role": "assistant", "content": ""}),
        chunk({"content": "Hi "}),
        chunk({"content": "there"}),
        chunk({"tool_calls": [_CALL | {"index": 0, "function": {"name": "Ticket", "arguments": ""}}]}),
        *(chunk({"tool_calls": [{"index": 0, "function": {"arguments": part}}]}) for part in (_JSON[:5], _JSON[5:])),
        chunk({}, "tool_calls"),
        chunk({}) | {"choices": [], "usage": _USAGE},
        "[DONE]",
    ],
    "completions": [
        WHOLE["completions"] | {"choices": [{"index": 0, "text": "Hi ", "finish_reason": None}]},
        WHOLE["completions"] | {"choices": [{"index": 0, "text": "there", "finish_reason": "stop"}]},
        "[DONE]",
    ],
    "responses": [
        {"type": "response.created", "response": WHOLE["responses"] | {"status": "in_progress", "output": []}},
        {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": "Hi there"},
        {"type": "response.output_item.done", "output_index": 0, "item": _OUTPUT},
        {"type": "response.completed", "response": WHOLE["responses"]},
    ],
    "messages": [
        {
            "type": "message_start",
            "message": _MESSAGE | {"content": [], "usage": {"input_tokens": 9, "output_tokens": 1}},
        },
        {"type": "ping"},
        *_block(0, {"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", ["Let me ", "see."], _SIGNATURE),
        *_block(1, {"type": "text", "text": ""}, "text_delta", "text", ["Hi ", "there"]),
        *_block(2, _TOOL_USE, "input_json_delta", "partial_json", ["", _JSON[:5], _JSON[5:]]),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use", "stop_sequence": None},
            "usage": {"input_tokens": None, "output_tokens": 4},
        },
        {"type": "message_stop"},
    ],
}


def sse(*events):
    def one(event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"

    return "".join(map(one, events)).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers, self.body))
        with suppress(ConnectionError):
            self.server.reply(self)

    do_GET = do_POST

    def send(self, body, status=200, headers=()):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, ("Content-Type", "application/json"), ("Content-Length", len(content)), *headers)
        self.wfile.write(content)

    def stream(self, pieces, headers=(), is_cut=False):
        self.begin(200, ("Content-Type", "text/event-stream"), ("Transfer-Encoding", "chunked"), *headers)
        for piece in pieces:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.close_connection = is_cut
        self.wfile.write(b"" if is_cut else b"0\r\n\r\n")

    def begin(self, status, *headers):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


def as_a_provider(handler):
    """The model "refused" gets an error that repeats its key, and "cut" half a stream."""
    route, body = handler.path.partition("?")[0].partition("/v1/")[2], json.loads(handler.body or "{}")
    if body.get("model") == "refused":
        key = handler.headers["x-api-key"] or handler.headers["Authorization"]
        handler.send({"error": {"message": f"Incorrect key: {key}"}}, 401)
    elif body.get("stream"):
        is_cut = body["model"] == "cut"
        handler.stream(map(sse, EVENTS[route][: 3 if is_cut else None]), is_cut=is_cut)
    else:
        handler.send(WHOLE.get(route, {"data": []}))


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def provider(reply=as_a_provider):
    with _Server(("127.0.0.1", 0), Handler) as server:
        server.reply, server.seen, server.url = reply, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def lines_of(log):
    return [json.loads(line) for line in log.read_text().splitlines()]
