"""Providers' prompt caches: their rules, the marks that some of them need, and what they hold of a request."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from stepdial.models.wire import WIRE_FORMATS, messages_of, wire_of

if TYPE_CHECKING:
    from dspy.lm15 import CacheConfig

Json = Mapping[str, Any]

CLAUDE_MARK = "cache_control"
OPENAI_MARK = "prompt_cache_breakpoint"
# What writing to a cache that goes by marks costs, in times the input rate.
WRITE_RATE, HOUR_WRITE_RATE = 1.25, 2.0
MINUTES_A_MONTH = 30 * 24 * 60
# The share of calls that must find the cache filled for it to count as warm.
WARM = 0.9


@dataclass(frozen=True)
class CacheRules:
    """How a provider caches. With no `mark`, it holds every prefix, in whole steps of tokens and at no surcharge."""

    least_tokens: int
    step: int = 1
    minutes: int = 5
    mark: str | None = None


# The first pattern that is found in a model's name counts.
_RULES = {
    r"claude.*opus-[5-9](?!\d)": CacheRules(512, mark=CLAUDE_MARK),
    r"claude.*(haiku-[4-9](?!\d)|opus-4[.-][5-9](?!\d))": CacheRules(4096, mark=CLAUDE_MARK),
    r"claude.*haiku": CacheRules(2048, mark=CLAUDE_MARK),
    r"claude": CacheRules(1024, mark=CLAUDE_MARK),
    r"gpt-(5\.([6-9]|\d\d)|[6-9](?!\d))": CacheRules(1024, minutes=30, mark=OPENAI_MARK),
    r"gemini-2": CacheRules(2048),
    r"gemini": CacheRules(4096),
}
_OPENAI = CacheRules(1024, step=128)
_ANY_PREFIX = CacheRules(0)


def cache_rules(model: str, *, self_hosted: bool = False) -> CacheRules:
    """The model's rules. An unknown one has OpenAI's, or vLLM's on the user's own server."""
    known = (rules for pattern, rules in _RULES.items() if re.search(pattern, model.lower()))
    return next(known, _ANY_PREFIX if self_hosted else _OPENAI)


def takes_marks(provider: str, model: str) -> bool:
    """Whether the model caches only what is marked, and this provider is known to pass the marks on."""
    providers = {CLAUDE_MARK: ("anthropic", "openrouter"), OPENAI_MARK: ("openai", "azure"), None: ()}
    return provider.endswith(providers[cache_rules(model).mark])


def blocks_of(message: Json) -> list[dict[str, Any]]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def has_marks(body: Json, *kinds: str) -> bool:
    return any(mark in block for block in _blocks(body) for mark in kinds or (CLAUDE_MARK, OPENAI_MARK))


def lasts_an_hour(body: Json) -> bool:
    return '"ttl": "1h"' in json.dumps(body)


def mark_for_claude(messages: list[dict[str, Any]], cache: "CacheConfig") -> None:
    """Put the marks where DSPy puts them in Anthropic's own API: on the system message, and at the prefix's end."""
    marked = [message for message in messages[:1] if message["role"] == "system"]
    turns = messages[len(marked) :]
    if cache.prefix == "history" or cache.prefix_until_index is not None:
        marked.append(turns[-1 if cache.prefix_until_index is None else min(cache.prefix_until_index, len(turns) - 1)])
    mark = {"type": "ephemeral", **({"ttl": "1h"} if cache.retention == "long" else {})}
    for message in marked if cache.mode != "off" else ():
        if blocks := blocks_of(message):
            message["content"] = [*blocks[:-1], blocks[-1] | {CLAUDE_MARK: mark}]


def request_text(body: Json) -> str:
    return "".join(block.get("text", "") for block in _blocks(body))


def _blocks(body: Json) -> Iterator[dict[str, Any]]:
    if wire_of(body) is WIRE_FORMATS["messages"]:
        # Claude reads the tools first, and each can carry a mark.
        yield from ({**tool, "text": json.dumps(tool)} for tool in body.get("tools") or ())
    for message in messages_of(body):
        yield from blocks_of(message)


class PromptCache:
    """What a provider caches of a request body whose first `shared` characters are the same for every question."""

    def __init__(self, rules: CacheRules, body: Json, shared: int) -> None:
        blocks = list(_blocks(body))
        ends = list(accumulate(len(block.get("text", "")) for block in blocks))
        marks = [end for end, block in zip(ends, blocks, strict=True) if rules.mark in block]
        is_explicit = (body.get("prompt_cache_options") or {}).get("mode") == "explicit"
        # Claude marks the end of a request when it is asked to, and OpenAI unless it is asked not to.
        if (rules.mark == CLAUDE_MARK and CLAUDE_MARK in body) or (rules.mark == OPENAI_MARK and not is_explicit):
            marks.append(ends[-1])
        self._rules = rules
        self._readable = max((end for end in marks if end <= shared), default=0) if rules.mark else shared
        # A mark beyond the shared text is counted from the end, as the question's length varies.
        self._after_last_mark = ends[-1] - marks[-1] if marks and marks[-1] > shared else None
        lasts_a_day = body.get("prompt_cache_retention") == "24h"
        self._minutes = 24 * 60 if lasts_a_day else 60 if rules.mark and lasts_an_hour(body) else rules.minutes

    def hit_rate(self, per_month: int | None) -> float:
        """The share of calls that come before the cache expires, if they come at random. 0 unless it stays warm."""
        rate = 1 - math.exp(-(per_month or 0) * self._minutes / MINUTES_A_MONTH)
        return rate if rate >= WARM else 0.0

    def tokens(self, prompt_tokens: int, characters: int, per_month: int | None) -> tuple[float, float]:
        """How many of a call's prompt tokens are read from the cache and how many are written to it, on average."""
        density = prompt_tokens / max(characters, self._readable, 1)
        readable = self._held(density * self._readable)
        read = self.hit_rate(per_month) * readable
        if self._after_last_mark is not None:
            return read, max(self._held(prompt_tokens - density * self._after_last_mark) - read, 0)
        return read, readable - read if self._rules.mark else 0

    def _held(self, tokens: float) -> float:
        return tokens - tokens % self._rules.step if tokens >= self._rules.least_tokens else 0
