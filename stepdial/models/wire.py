"""Fitting a request to what a model accepts, and writing it as an OpenAI request body."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from dspy.lm15 import Config, Message, Request

from stepdial.errors import BadInput
from stepdial.models.caching import CLAUDE_MARK, cache_rules, mark_for_claude
from stepdial.models.dspy_compat import request_kwargs
from stepdial.models.records import sole_text
from stepdial.models.thinking import EXTRA, thinking_asked
from stepdial.models.verbatim import LIMITS, body_in

Api = Literal["chat", "completions"]

_OPENAI_REASONING = re.compile(r"(^|/)(o[1-9](-|$)|gpt-[5-9](?![\d.]*-chat)(?!\d))")
_OTHER_REASONING = re.compile(
    r"gpt-oss|deepseek-r1|qwq|qwen-?3(?!.*(instruct|coder))|magistral|gemini-(2\.5|[3-9])|grok-(3-mini|[4-9])"
    r"|thinking|reason(er|ing)"
)


def reasons(model: str) -> bool:
    """Whether the name is that of a model that thinks before it answers, even when not asked to."""
    name = model.lower()
    known = _OPENAI_REASONING.search(name) or _OTHER_REASONING.search(name)
    return bool(known) and "non-reasoning" not in name


def asks_to_think(request: Request) -> bool:
    return thinking_asked(request).thinks


@dataclass
class Dialect:
    """How one model at one provider wants its requests. `rejected` grows as the model turns settings down."""

    provider: str
    model: str
    api: Api = "chat"
    rejected: frozenset[str] = field(default_factory=frozenset)
    thinks_unasked: bool = False

    @property
    def is_reasoning(self) -> bool:
        return self.api == "chat" and reasons(self.model)

    def fit(self, request: Request) -> Request:
        """The request without the settings that this model refuses."""
        config, name = request.config, self.model.lower()
        thinks = asks_to_think(request)
        unwanted = set(self.rejected)
        # From GPT-5.1 on, OpenAI takes them while thinking is off. A model that does not says so, and goes without.
        is_off = config.reasoning is not None and config.reasoning.is_off
        if (_OPENAI_REASONING.search(name) and not is_off) or (thinks and "claude" in name):
            unwanted |= {"temperature", "top_p", "top_k"}
        if thinks or self.is_reasoning or self.thinks_unasked:
            unwanted.add("stop")  # Where it is accepted, it can fire inside the thinking.
        changes: dict[str, Any] = dict.fromkeys(unwanted & {"temperature", "top_p", "top_k"})
        stop = () if "stop" in unwanted else config.stop
        if "claude" in name:
            stop = tuple(text for text in stop if text.strip())
        if self.provider in ("openai", "azure"):
            stop = stop[:4]
        if changes or stop != config.stop:
            return replace(request, config=replace(config, stop=stop, **changes))
        return request

    def body(self, request: Request) -> dict[str, Any]:
        if (own := body_in(request)) is not None:
            return self._as_written(own, request.config)
        written = self._with_marks(self.fit(request))
        extra = {key: value for key, value in (written.pop(EXTRA, None) or {}).items() if key not in self.rejected}
        body = {"model": self.model, **written}
        limit = body.pop("max_completion_tokens", None) or body.pop("max_tokens", None)
        if limit:
            body[self._limit_name] = limit
        if request.config.top_k is not None and self.provider not in ("openai", "azure"):
            body["top_k"] = request.config.top_k
        if self.api == "completions":
            return {"model": self.model, "prompt": _prompt_text(body.pop("messages")), **body, **extra}
        if self.provider == "openrouter" and (effort := body.pop("reasoning_effort", None)):
            body["reasoning"] = {"effort": effort}
        return body | extra

    def _as_written(self, own: dict[str, Any], config: Config) -> dict[str, Any]:
        """It loses only what the server has rejected, and gains only a limit for the caps and a repeat's seed."""
        body = {"model": self.model, **{key: value for key, value in own.items() if key not in self.rejected}}
        if config.max_tokens and not any(map(body.get, LIMITS)):
            body[self._limit_name] = config.max_tokens
        if body.get("seed") is not None:
            body["seed"] = config.seed
        if self.api == "completions":
            body["prompt"] = _prompt_text(body.pop("messages"))
        return body

    @property
    def _limit_name(self) -> str:
        newer = self.provider in ("openai", "azure") or _OPENAI_REASONING.search(self.model.lower())
        use_newer = self.api == "chat" and self.provider != "openrouter" and (newer or "max_tokens" in self.rejected)
        return "max_completion_tokens" if use_newer else "max_tokens"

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
    """DSPy's writer is slow on many messages, so plain text turns, which are nearly all, are written here."""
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
    """A request that equals any other with the same settings. A Request itself may hold dictionaries."""

    request: Request = field(compare=False)
    text: str = field(init=False)

    def __post_init__(self) -> None:
        request = self.request
        self.text = repr((request.model, request.system, request.tools, request.config))


@lru_cache(maxsize=64)
def _body_without_turns(settings: _Settings) -> str:
    """As JSON, so that each caller gets a copy of its own."""
    body = request_kwargs(replace(settings.request, messages=(Message.user("?"),)), "chat")
    return json.dumps(body | {"messages": body["messages"][:-1]})


def _prompt_text(messages: list[dict[str, Any]]) -> str:
    contents = [message.get("content") for message in messages]
    if not all(isinstance(content, str) for content in contents):
        raise BadInput("The completions API takes plain text only. Use the chat API for images and tools.")
    return "\n\n".join(map(str, contents))
