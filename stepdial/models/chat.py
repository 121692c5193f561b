"""Writing requests as chat bodies and reading chat completions. Any other API is translated to and from those."""

import json
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from dspy.lm15 import Config, Message, Request, Response, response_from_openai_chat

from stepdial.models.billing import reported_cost
from stepdial.models.caching import CLAUDE_MARK, cache_rules, mark_for_claude
from stepdial.models.dialect import Dialect
from stepdial.models.dspy_compat import repair_tool_arguments, request_kwargs
from stepdial.models.records import sole_text
from stepdial.models.thinking import EXTRA
from stepdial.models.verbatim import LIMITS, body_in
from stepdial.models.wire import value_at


class ChatCompletions(Dialect):
    def body(self, request: Request) -> dict[str, Any]:
        rejected = self.rejected(request)
        if (own := body_in(request)) is not None:
            return self._as_written(own, request.config, rejected)
        written = self._with_marks(self.fit(request))
        extra = {key: value for key, value in (written.pop(EXTRA, None) or {}).items() if key not in rejected}
        body = {"model": self.model, **written}
        limit = body.pop("max_completion_tokens", None) or body.pop("max_tokens", None)
        if limit:
            body[self._limit_name(rejected)] = limit
        if request.config.top_k is not None and self.provider not in ("openai", "azure"):
            body["top_k"] = request.config.top_k
        if self.api != "chat":
            return {"model": self.model, **self.wire.from_chat(body | extra)}
        if self.provider == "openrouter" and (effort := body.pop("reasoning_effort", None)):
            body["reasoning"] = {"effort": effort}
        return body | extra

    def error_in(self, body: dict[str, Any]) -> Any:
        # OpenRouter reports a failure that comes after generation has begun inside a 200 response.
        return body.get("error") or (body.get("choices") and body["choices"][0].get("error"))

    def read(self, body: dict[str, Any]) -> Response:
        body = self.wire.reply_as_chat(body)
        choices = [_as_chat_choice(choice) for choice in (body.get("choices") or [])[:1]]
        chat = body | {"choices": choices, "usage": _as_openai_usage(body)}
        return repair_tool_arguments(response_from_openai_chat(chat, model=self.model))

    def _as_written(self, own: dict[str, Any], config: Config, rejected: frozenset[str]) -> dict[str, Any]:
        """The user's own body. It loses only rejected settings, and gains only a missing limit and a repeat's seed."""
        body = {"model": self.model, **{key: value for key, value in own.items() if key not in rejected}}
        if config.max_tokens and not any(map(body.get, LIMITS)):
            body[self._limit_name(rejected)] = config.max_tokens
        if body.get("seed") is not None:
            body["seed"] = config.seed
        return {"model": self.model, **self.wire.from_chat(body)} if self.api == "completions" else body

    def _limit_name(self, rejected: frozenset[str]) -> str:
        newer = self.provider in ("openai", "azure") or self.is_openai_reasoning
        use_newer = self.api == "chat" and self.provider != "openrouter" and (newer or "max_tokens" in rejected)
        return "max_completion_tokens" if use_newer else self.wire.limit

    def _with_marks(self, request: Request) -> dict[str, Any]:
        """The chat body, with the request's own cache marks as this model spells them. None is ever added."""
        config = request.config
        if config.cache is None:
            return _chat_body(request)
        if cache_rules(self.model).mark != CLAUDE_MARK:
            return _chat_body(replace(request, model=self.model))
        body = _chat_body(replace(request, config=replace(config, cache=None)))
        mark_for_claude(body["messages"], config.cache)
        return body


def _chat_body(request: Request) -> dict[str, Any]:
    """The body as DSPy writes it. DSPy is slow on many messages, so plain text turns are added here."""
    texts = [sole_text(message) if message.role in ("user", "assistant") else None for message in request.messages]
    if request.config.cache is not None or not all(texts) or not isinstance(request.system, str | None):
        return request_kwargs(request, "chat")
    body = json.loads(_body_without_turns(_Settings(request)))
    body["messages"] += [
        {"role": message.role, "content": text} for message, text in zip(request.messages, texts, strict=True)
    ]
    return body


@dataclass(unsafe_hash=True)
class _Settings:
    """A cache key for a request's settings. A Request itself may hold dictionaries, and so cannot be one."""

    request: Request = field(compare=False)
    text: str = field(init=False)

    def __post_init__(self) -> None:
        request = self.request
        self.text = repr((request.model, request.system, request.tools, request.config))


@lru_cache(maxsize=64)
def _body_without_turns(settings: _Settings) -> str:
    """The rest of the body, as JSON, so that each caller gets a copy of its own."""
    body = request_kwargs(replace(settings.request, messages=(Message.user("?"),)), "chat")
    return json.dumps(body | {"messages": body["messages"][:-1]})


def _as_chat_choice(choice: dict[str, Any]) -> dict[str, Any]:
    return choice if "message" in choice else {**choice, "message": {"content": choice.get("text")}}


def _as_openai_usage(body: dict[str, Any]) -> dict[str, Any]:
    """The token counts with OpenAI's meanings. One that makes no sense is 0, so that the reply is still kept."""

    def count(*path: str) -> int:
        value = value_at(body, *path)
        return int(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0

    prompt = count("usage", "prompt_tokens")
    reasoning = count("usage", "completion_tokens_details", "reasoning_tokens") or count("usage", "reasoning_tokens")
    # Some servers count hidden reasoning in the total but not in the completion.
    visible = count("usage", "completion_tokens")
    reply = max(visible, count("usage", "total_tokens") - prompt if prompt else 0, reasoning)
    cached = min(
        prompt,
        count("usage", "prompt_tokens_details", "cached_tokens")
        or count("usage", "prompt_cache_hit_tokens")
        or count("timings", "cache_n"),
    )
    written = min(prompt - cached, count("usage", "prompt_tokens_details", "cache_write_tokens"))
    return {
        "cost": reported_cost(body),
        "prompt_tokens": prompt,
        "completion_tokens": reply,
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        "completion_tokens_details": {"reasoning_tokens": reasoning or (reply - visible if visible else 0)},
    }
