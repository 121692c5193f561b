"""Requests that are sent as a user wrote them. DSPy's own would rename, reorder or refuse some of their keys."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import CacheConfig, Config, LM15Error, Message, Reasoning, Request, request_from_openai_chat

from stepdial.errors import BadInput
from stepdial.models.caching import CLAUDE_MARK, blocks_of, has_marks, lasts_an_hour
from stepdial.models.dspy_compat import build_request
from stepdial.models.wire import WIRE_FORMATS, Api, WireFormat

LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
# The extensions that carry the body, and its API unless it is a chat body. They are part of a reply's key in the store.
_BODY, _API = "stepdial_body", "stepdial_api"
_SAMPLING = ("temperature", "top_p", "top_k", "seed", "stop")


def written_request(model: str, body: Mapping[str, Any], api: Api = "chat", *, must_be_text: bool = False) -> Request:
    """The request that carries this body. The rest of it is for counting, and for a model in process."""
    wire = WIRE_FORMATS[api]
    turns = tuple(_text_turn(each, must_be_text) for each in wire.messages(body))
    extensions = {_BODY: dict(body)} | ({} if api == "chat" else {_API: api})
    # Claude reads the tools first, and a cache mark may end with them.
    tools = "".join(map(json.dumps, body.get("tools") or ())) if api == "messages" else ""
    return Request(model, turns, system=tools or None, config=replace(_config(body), extensions=extensions))


def translated_request(lm: dspy.BaseLM, chat: Mapping[str, Any]) -> Request:
    """DSPy's own request for a chat body, which DSPy then writes in the provider's API."""
    messages, settings = chat["messages"], {key: value for key, value in chat.items() if key != "messages"}
    try:
        if lm.model.startswith("anthropic/") and has_marks(chat, CLAUDE_MARK):
            messages, settings["prompt_cache"] = _with_cache_config(messages)
        read = request_from_openai_chat({"model": lm.model, "messages": list(map(_without_claudes_marks, messages))})
        return build_request(lm, Prompt(read.messages, read.system), settings)
    except (LM15Error, dspy.LMError, ValueError, TypeError) as error:
        raise BadInput(
            f"DSPy cannot send this prompt to {lm.model}: {error}. An OpenAI-compatible server, named with "
            "--base-url on the command line, is sent it as it is."
        ) from None


def wire_in(request: Request) -> WireFormat:
    """The format of the body that the user wrote."""
    return WIRE_FORMATS[(request.config.extensions or {}).get(_API, "chat")]


def body_in(request: Request) -> dict[str, Any] | None:
    """The body that the user wrote, or None if DSPy made the request."""
    return (request.config.extensions or {}).get(_BODY)


def with_limit(request: Request, limit: int) -> Request:
    """The request with another limit on its reply, in its written body too."""
    body = body_in(request) or {}
    limited = with_body_keys(request, {name: limit for name in LIMITS if name in body})
    return replace(limited, config=replace(limited.config, max_tokens=limit))


def with_body_keys(request: Request, keys: Mapping[str, Any]) -> Request:
    """The request with these keys set in its written body. One with no such body stays as it is."""
    if (body := body_in(request)) is None:
        return request
    extensions = {name: {**body, **keys} if each is body else each for name, each in request.config.extensions.items()}
    return replace(request, config=replace(request.config, extensions=extensions))


def _with_cache_config(messages: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], CacheConfig]:
    """Claude's cache marks as DSPy takes them: at the end of the system message, and at the end of one turn.

    A turn with a mark inside it is cut in two there, and Anthropic joins the two again.
    """
    first, blocks = int(messages[0]["role"] == "system"), list(map(blocks_of, messages))
    marks = [(turn, at) for turn, own in enumerate(blocks) for at, block in enumerate(own) if CLAUDE_MARK in block]
    turn, at = marks[-1]
    end_of_system = (0, len(blocks[0]) - 1) if first else None
    if any(mark != end_of_system for mark in (marks[:-1] if turn >= first else marks)):
        raise ValueError("it carries one cache mark at the end of the system message, and one in the other messages")
    halves = [messages[turn] | {"content": half} for half in (blocks[turn][: at + 1], blocks[turn][at + 1 :]) if half]
    retention = "long" if lasts_an_hour(blocks[turn][at]) else None
    cache = CacheConfig(prefix_until_index=turn - first if turn >= first else None, retention=retention)
    return [*messages[:turn], *halves, *messages[turn + 1 :]], cache


def _without_claudes_marks(message: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(blocks := message.get("content"), list):
        return message
    return message | {"content": [{key: block[key] for key in block if key != CLAUDE_MARK} for block in blocks]}


def check_settings(settings: Mapping[str, Any]) -> None:
    try:
        _config(settings)
    except (TypeError, ValueError) as error:
        raise BadInput(f"One of its settings cannot be sent: {error}.") from None


def _config(settings: Mapping[str, Any]) -> Config:
    """The settings of a body that the caps and the in-process model read."""
    sampling = {name: settings[name] for name in _SAMPLING if settings.get(name) is not None}
    # Some servers take 0 or -1 for no limit.
    if isinstance(sampling.get("top_k"), int) and sampling["top_k"] < 1:
        del sampling["top_k"]
    thinks = settings.get("reasoning_effort") not in (None, "none")
    limit = next((settings[name] for name in LIMITS if settings.get(name) is not None), None)
    return Config(max_tokens=limit, reasoning=Reasoning(effort="medium") if thinks else None, **sampling)


def _text_turn(message: Mapping[str, Any], must_be_text: bool) -> Message:
    content = message.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    if must_be_text and (message["role"] == "tool" or not all("text" in part for part in parts)):
        raise BadInput("The in-process model reads only text. Use a hosted model for images, audio or tool calls.")
    speaker = {"system": Message.developer, "developer": Message.developer, "assistant": Message.assistant}
    return speaker.get(message["role"], Message.user)("".join(part.get("text", "") for part in parts))
