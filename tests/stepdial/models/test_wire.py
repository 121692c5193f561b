import pytest

from stepdial.errors import BadInput
from stepdial.models.wire import WIRE_FORMATS, wire_at, wire_of
from tests import apis

ASKED = {"role": "user", "content": "Which tier?"}
SCHEMA = {"type": "object", "properties": {"tier": {"type": "string"}}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CALL = {"id": "c1", "type": "function", "function": {"name": "weigh", "arguments": '{"item": "lamp"}'}}
CHAT = {
    "messages": [
        {"role": "system", "content": "Rules."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "3 kg"},
        ASKED,
    ],
    "max_tokens": 50,
    "temperature": 0,
    "reasoning_effort": "low",
    "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": SCHEMA}},
    "tools": [{"type": "function", "function": {"name": "weigh", "strict": True, "parameters": SCHEMA}}],
    "tool_choice": {"type": "function", "function": {"name": "weigh"}},
    "parallel_tool_calls": False,
}


@pytest.mark.parametrize(
    ("keys", "api"),
    [
        ({"max_tokens": 5, "top_k": 3}, "chat"),
        ({"tools": CHAT["tools"], "tool_choice": CHAT["tool_choice"]}, "chat"),
        ({"messages": [{"role": "system", "content": "Rules."}, ASKED], "stop_sequences": ["Q:"]}, "chat"),
        ({"messages": [7, {"content": 7}], "tools": 7}, "chat"),
        ({"system": "Rules."}, "messages"),
        ({"stop_sequences": ["Q:"]}, "messages"),
        ({"output_config": {"effort": "low"}}, "messages"),
        ({"tools": [{"name": "weigh", "input_schema": SCHEMA}]}, "messages"),
        ({"tool_choice": {"type": "any"}}, "messages"),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "messages"),
        ({"messages": None, "input": "Which tier?", "prompt": {"id": "p"}}, "responses"),
        ({"messages": None, "prompt": "Which tier?"}, "completions"),
    ],
)
def test_a_body_is_known_by_its_keys(keys, api):
    assert wire_of({"messages": [ASKED], **keys}).api == api


def test_a_route_is_known_by_its_end():
    routes = ("/v1/chat/completions", "/v1/completions", "https://a.example/v1/responses/", "/v1/messages?beta=true")
    assert [wire_at(route).api for route in routes] == list(WIRE_FORMATS)


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_translation_is_valid_and_loses_nothing(api):
    body = WIRE_FORMATS[api].from_chat(CHAT)
    assert not list(getattr(apis, f"faults_of_{api}")({"model": "m", **body}, ("x-api-key", "anthropic-version")))
    back = WIRE_FORMATS[api].as_chat(body)
    back["messages"][1]["content"][0]["image_url"].pop("detail", None)
    assert back == CHAT


@pytest.mark.parametrize(
    "body",
    [
        {"input": "Why?", "previous_response_id": "resp_1"},
        {"input": "Why?", "tools": [{"type": "web_search"}]},
        {"input": [{"type": "item_reference", "id": "i"}, ASKED]},
        {"messages": [ASKED], "tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"messages": [{"role": "user", "content": [{**IMAGE, "type": "document"}]}]},
    ],
)
def test_what_chat_has_no_place_for_is_refused(body):
    with pytest.raises(BadInput, match="cannot be translated"):
        wire_of(body).as_chat(body)
