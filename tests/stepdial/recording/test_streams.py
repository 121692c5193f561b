import json

import pytest

from stepdial.models.wire import wire_at
from stepdial.recording.exchange import Exchange
from tests.stepdial.recording.provider import EVENTS, WHOLE, chunk, sse

CHAT = "chat/completions"


def line_for(route, *pieces):
    exchange = Exchange(route, wire_at(route), {})
    exchange.begin(200, {}, None)
    for piece in pieces:
        exchange.read(piece)
    return exchange.line(None)


def message_of(*deltas):
    return line_for(CHAT, sse(*map(chunk, deltas), "[DONE]"))["response"]["choices"][0]["message"]


@pytest.mark.parametrize("route", EVENTS)
def test_a_stream_adds_up_to_the_whole_response_however_its_bytes_arrive(route):
    content = b": keep-alive\n\n" + sse(*EVENTS[route]).replace(b"\n", b"\r\n")
    line = line_for(route, *(bytes([byte]) for byte in content))
    assert (line["response"], line.get("error")) == (WHOLE[route], None)


@pytest.mark.parametrize("route", EVENTS)
def test_a_stream_that_stops_early_is_an_error(route):
    assert "stopped before its end" in line_for(route, sse(*EVENTS[route][:1]))["error"]


def test_a_finished_completion_needs_no_done_nor_a_last_line_break():
    line = line_for(CHAT, sse(*EVENTS[CHAT][:-1]).rstrip())
    assert (line["response"], line.get("error")) == (WHOLE[CHAT], None)


@pytest.mark.parametrize(
    ("route", "event"),
    [
        (CHAT, {"error": {"message": "Overloaded"}}),
        (CHAT, {"error": "Overloaded"}),
        ("messages", {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        ("responses", {"type": "error", "code": "busy", "message": "Overloaded"}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}),
    ],
)
def test_an_error_within_a_stream_is_the_lines_error(route, event):
    assert line_for(route, sse(EVENTS[route][0], event))["error"] == "Overloaded"


def test_choices_are_kept_apart_with_their_reasoning_and_logprobs():
    def piece(index, text, finish_reason=None):
        event = chunk({"role": "assistant", "content": text, "reasoning_content": text.upper()}, finish_reason, index)
        event["choices"][0]["logprobs"] = {"content": [{"token": text}]}
        return event

    azures_first = {"id": "", "model": "", "choices": []}
    events = azures_first, piece(1, "x"), piece(0, "a"), piece(1, "y", "stop"), piece(0, "b", "length")
    response = line_for(CHAT, sse(*events))["response"]
    first, second = response["choices"]
    assert first["message"] == {"role": "assistant", "content": "ab", "reasoning_content": "AB"}
    assert (first["finish_reason"], second["message"]["content"], response["model"]) == ("length", "xy", "m")
    assert second["logprobs"] == {"content": [{"token": "x"}, {"token": "y"}]}


@pytest.mark.parametrize("indexes", [({"index": 0}, {"index": 1}), ({"index": 0}, {"index": 0}), ({}, {})])
def test_tool_calls_are_kept_apart_however_the_server_numbers_them(indexes):
    pieces = [
        piece | index
        for name, index in zip("ab", indexes, strict=True)
        for piece in (
            {"id": name, "function": {"name": name, "arguments": "{"}},
            {"id": "", "function": {"name": name, "arguments": "}"}},
        )
    ]
    message = message_of(*({"content": "", "tool_calls": [piece]} for piece in pieces))
    assert message["tool_calls"] == [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    assert message["content"] is None


def test_a_message_keeps_its_citations_and_a_tool_call_with_no_arguments():
    call, text = {"type": "tool_use", "id": "t", "name": "now", "input": {}}, {"type": "text", "text": "A"}
    events = [
        EVENTS["messages"][0],
        {"type": "content_block_start", "index": 0, "content_block": text},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "citations_delta", "citation": {"page": 2}}},
        {"type": "content_block_start", "index": 1, "content_block": call},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": ""}},
    ]
    assert line_for("messages", sse(*events))["response"]["content"] == [text | {"citations": [{"page": 2}]}, call]


@pytest.mark.parametrize(
    "content",
    [b"<html>", b"", sse({"choices": [3]}), sse({"other": 1}, "[DONE]"), json.dumps({"error": "Busy"}).encode()],
)
def test_a_success_that_holds_no_reply_is_an_error(content):
    assert line_for(CHAT, content)["error"]
