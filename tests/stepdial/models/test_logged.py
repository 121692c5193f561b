import json

import pytest

from stepdial.models.logged import record_of

TURNS = [{"role": "user", "content": "Which tier?"}]
ASKED = {"chat": {"messages": TURNS}, "messages": {"messages": TURNS}, "responses": {"input": "Which tier?"}}
ASKED["completions"] = {"prompt": "Which tier?"}


def said(*parts):
    return {"type": "message", "role": "assistant", "content": list(parts)}


def calling(api, *calls, is_cut=False):
    if api == "messages":
        blocks = [{"type": "tool_use", "id": "t", "name": name, "input": json.loads(text)} for name, text in calls]
        content = [{"type": "text", "text": "Let me see."}, *blocks]
        return {"content": content, "stop_reason": "max_tokens" if is_cut else "tool_use"}
    if api == "responses":
        items = [{"type": "function_call", "call_id": "t", "name": name, "arguments": text} for name, text in calls]
        return {"output": items, "status": "incomplete" if is_cut else "completed"}
    made = [{"id": "t", "type": "function", "function": {"name": name, "arguments": text}} for name, text in calls]
    message = {"role": "assistant", "content": None, "tool_calls": made}
    return {"choices": [{"message": message, "finish_reason": "length" if is_cut else "tool_calls"}]}


def test_claudes_cached_tokens_are_added_to_the_others():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 30, "output_tokens": 40}
    content = [{"type": "thinking", "thinking": "Hm, hmm..", "signature": "s"}, {"type": "text", "text": "box"}]
    record = record_of("messages", ASKED["messages"], {"content": content, "stop_reason": "end_turn", "usage": usage})
    assert record[:7] == ("box", "stop", 240, 200, 30, 40, 30)


def test_the_reply_of_responses_is_its_final_message():
    usage = {"input_tokens": 50, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": 70}
    usage["output_tokens_details"] = {"reasoning_tokens": 64}
    output = [
        {"type": "reasoning", "id": "r", "summary": []},
        said({"type": "output_text", "text": "Looking."}) | {"phase": "commentary"},
        said({"type": "output_text", "text": "box"}),
    ]
    record = record_of("responses", ASKED["responses"], {"output": output, "error": None, "usage": usage})
    assert record[:7] == ("box", "stop", 50, 20, 0, 70, 64)


def test_missing_counts_are_estimated():
    record = record_of("completions", ASKED["completions"], {"choices": [{"text": " a box", "finish_reason": "stop"}]})
    assert (record.text, record.prompt_tokens, record.reply_tokens) == (" a box", 8, 2)


@pytest.mark.parametrize(
    ("api", "response", "finish"),
    [
        ("messages", {"content": [], "stop_reason": "max_tokens"}, "length"),
        ("messages", {"content": [], "stop_reason": "refusal"}, "refused"),
        ("responses", {"output": [{"type": "reasoning", "summary": []}], "status": "incomplete"}, "length"),
        ("responses", {"output": [said({"type": "refusal", "refusal": "No."})], "status": "completed"}, "refused"),
        ("responses", {"output": [], "incomplete_details": {"reason": "content_filter"}}, "refused"),
    ],
)
def test_a_reply_that_ended_early_says_why(api, response, finish):
    assert record_of(api, ASKED[api], response).finish == finish


@pytest.mark.parametrize("api", ASKED)
@pytest.mark.parametrize(
    "response", [{}, "Bad gateway", {"error": {"message": "No."}}, {"output": [], "status": "queued"}]
)
def test_what_is_no_reply_is_told_apart(api, response):
    with pytest.raises(ValueError, match="the response is"):
        record_of(api, ASKED[api], response)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_tool_call_is_the_json_of_its_arguments(api):
    one, two = (ASKED[api] | {"tools": [{"name": name} for name in names]} for names in (["ship"], ["ship", "hold"]))
    call = ("ship", '{"tier": "box"}')
    assert json.loads(record_of(api, one, calling(api, call)).text) == {"tool": "ship", "tier": "box"}
    one |= {"tool_choice": {"type": "any"} if api == "messages" else "required"}
    assert record_of(api, one, calling(api, call))[:2] == (call[1], "stop")
    assert record_of(api, two | {"tool_choice": {"name": "ship"}}, calling(api, call)).text == call[1]
    assert json.loads(record_of(api, two, calling(api, call)).text) == {"tool": "ship", "tier": "box"}
    assert json.loads(record_of(api, one, calling(api, call, call)).text) == [{"tier": "box"}] * 2
    assert record_of(api, one, calling(api, call, is_cut=True)).finish == "length"


def test_broken_arguments_are_not_mended():
    assert record_of("chat", ASKED["chat"], calling("chat", ("ship", '{"tier": box'))).text == '{"tier": box'
