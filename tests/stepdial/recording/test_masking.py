import json

from stepdial.models.wire import WIRE_FORMATS
from stepdial.recording.masking import keys_among, without_keys

KEY = "sk-proj-" + "aB3dE6gH9" * 4


def masked(request, response=None, status=200, api="chat", keys=()):
    return without_keys({"status": status, "request": request, "response": response}, WIRE_FORMATS[api], keys, ())


def test_only_the_headers_that_hold_a_key_give_one():
    headers = {"Authorization": "Bearer one", "X-Api-Key": "two", "api-key": "three", "anthropic-version": "2023-06-01"}
    assert keys_among(headers.items()) == ["one", "two", "three"]


def test_a_tools_keys_are_masked_in_the_request_and_wherever_the_reply_repeats_them():
    tool = {"type": "mcp", "server_label": "crm", "server_url": "https://crm.example/mcp"}
    keyed = tool | {"headers": {"X-Tenant": "acme", "Authorization": "Bearer tenant-42-pass"}, "authorization": "abc"}
    request = {"model": "m", "input": "Ask acme.", "tools": [keyed], "max_output_tokens": 9}
    line = masked(request, {"tools": [keyed], "output": [{"error": "tenant-42-pass expired"}]}, api="responses")
    safe = tool | {"headers": {"X-Tenant": "***", "Authorization": "***"}, "authorization": "***"}
    assert line["request"] == request | {"tools": [safe]}
    assert line["response"] == {"tools": [safe], "output": [{"error": "*** expired"}]}


def test_a_prompt_is_kept_whole_though_it_has_words_and_data_that_look_like_keys():
    text = "Run the test with sk-learn. See https://example.com/d/1aB3dE6gH9jK2mN5pQ8?id=77x81k2j9d"
    image = {"type": "image", "source": {"data": "QUJD" * 2000 + "/AIza" + "aB3dE6gH9" * 4}}
    tool = {"description": text, "input_schema": {"type": "object", "properties": {"password": {"type": "string"}}}}
    request = {"system": text, "messages": [{"role": "user", "content": [image]}], "tools": [tool]}
    line = masked(request, {"content": text}, api="messages", keys=["test"])
    assert (line["request"], line["response"]) == (request, {"content": text})


def test_a_key_in_a_prompt_or_a_reply_is_masked():
    line = masked(
        {"messages": [{"role": "user", "content": f"Is {KEY} or hunter2222 valid?"}]}, KEY, keys=["hunter2222"]
    )
    assert (line["request"]["messages"][0]["content"], line["response"]) == ("Is *** or *** valid?", "***")


def test_a_key_that_only_its_name_gives_away_is_masked():
    assert masked({"messages": []}, "Set api_key = 'x7Kp2mQ9vL4nR8sT'.")["response"] == "Set api_key = '***'."


def test_an_error_loses_even_a_short_or_half_hidden_key():
    for status in (200, 401):
        line = masked({"messages": []}, {"error": {"message": "Bad: test, sk-ab****wxyz"}}, status, keys=["test"])
        assert json.dumps(line["response"]) == '{"error": {"message": "Bad: ***, ***"}}'
