import json

import dspy
import pytest
from dspy.lm15 import AnthropicLM

from stepdial.errors import BadInput
from stepdial.models.caching import PromptCache, cache_rules
from stepdial.models.sending import request_for

MARK = {"cache_control": {"type": "ephemeral"}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
EXPLICIT = {"prompt_cache_options": {"mode": "explicit"}}
BUSY = 10**7


def cache_of(model, demos, on_demos=None, on_question=None, **settings):
    """A token is a character."""
    blocks = [{"text": "d" * demos, **(on_demos or {})}, {"text": "{question}", **(on_question or {})}]
    return PromptCache(cache_rules(model), {"messages": [{"role": "user", "content": blocks}], **settings}, demos)


@pytest.mark.parametrize(
    ("model", "demos", "request_has", "cold", "warm"),
    [
        ("gpt-4o", 1023, {}, (0, 0), (0, 0)),
        ("gpt-4o", 1200, {}, (0, 0), (1152, 0)),
        ("gemini-2.5-flash", 2000, {}, (0, 0), (0, 0)),
        ("gemini-2.5-flash", 3000, {}, (0, 0), (3000, 0)),
        ("gemini-3-pro", 3000, {}, (0, 0), (0, 0)),
        ("claude-sonnet-4-5", 3000, {}, (0, 0), (0, 0)),
        ("claude-sonnet-4-5", 3000, {"on_demos": MARK}, (0, 3000), (3000, 0)),
        ("claude-sonnet-4-5", 3000, {"on_question": MARK}, (0, 3100), (0, 3100)),
        ("claude-sonnet-4-5", 3000, {"on_demos": MARK, **MARK}, (0, 3100), (3000, 100)),
        ("claude-haiku-4-5", 3000, {"on_demos": MARK}, (0, 0), (0, 0)),
        ("claude-3-5-haiku-20241022", 3000, {"on_demos": MARK}, (0, 3000), (3000, 0)),
        ("anthropic/claude-opus-5", 600, {"on_demos": MARK}, (0, 600), (600, 0)),
        ("claude-3-opus-20240229", 600, {"on_demos": MARK}, (0, 0), (0, 0)),
        ("gpt-5.6-luna", 3000, {}, (0, 3100), (0, 3100)),
        ("gpt-5.6-luna", 3000, {"on_demos": BREAKPOINT, **EXPLICIT}, (0, 3000), (3000, 0)),
    ],
)
def test_each_provider_reads_and_writes_by_its_rules(model, demos, request_has, cold, warm):
    cache, size = cache_of(model, demos, **request_has), demos + 100
    assert (cache.tokens(size, size, None), cache.tokens(size, size, BUSY)) == (cold, warm)


def test_a_cache_is_warm_only_if_calls_come_before_it_expires():
    minutes, hour = (cache_of("claude-sonnet-4-5", 3000, mark) for mark in (MARK, HOUR))
    day = cache_of("gpt-4.1", 3000, prompt_cache_retention="24h")
    assert [cache.hit_rate(5000) > 0.9 for cache in (minutes, hour, day)] == [False, True, True]
    assert [cache.hit_rate(100) > 0.9 for cache in (minutes, hour, day)] == [False, False, True]
    assert minutes.hit_rate(5000) == 0


def text(words, **mark):
    return {"type": "text", "text": words, **mark}


def sent_to_claude(*messages):
    request = request_for(dspy.LM("anthropic/claude-sonnet-4-5"), {"messages": list(messages)})
    return json.loads(AnthropicLM(api_key="none").build_request(request, stream=False).body)


def test_a_users_marks_reach_claude_where_they_were_put():
    rules, asked = {"role": "system", "content": [text("Rules.", **MARK)]}, {"role": "user", "content": [text("Why?")]}
    body = sent_to_claude(rules, asked)
    assert (body["system"], body["messages"]) == (rules["content"], [asked])
    blocks = [text("Manual.", **HOUR), text("Why?")]
    body = sent_to_claude({"role": "user", "content": blocks})
    assert [block for turn in body["messages"] for block in turn["content"]] == blocks


@pytest.mark.parametrize(("role", "second"), [("system", {}), ("user", MARK)])
def test_marks_that_dspy_would_move_are_refused(role, second):
    marked = {"role": role, "content": [text("A", **MARK), text("B", **second)]}
    with pytest.raises(BadInput, match="carries one cache mark"):
        sent_to_claude(marked, {"role": "user", "content": "Why?"})
