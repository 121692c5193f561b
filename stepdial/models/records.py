"""From DSPy's requests and responses to the store's keys and records, and back."""

import dataclasses
import hashlib
import json
import math
import re
from functools import lru_cache
from typing import Any

from dspy.lm15 import Message, RefusalPart, Request, Response, TextPart, ThinkingPart, Usage

from stepdial.models.dspy_compat import response_from_dict, response_text, response_to_dict
from stepdial.models.store import Record
from stepdial.models.tool_calls import with_calls_as_text
from stepdial.models.verbatim import body_in
from stepdial.text.thinking import split_thinking

# Settings for billing and tracing, which leave the reply as it is.
_NOT_IN_KEY = frozenset({"cache", "store", "user_id"})
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
CHARACTERS_A_TOKEN = 3.6


def request_content(request: Request) -> str:
    """Everything in a request that can change the reply, as text that is equal for equal requests."""
    messages = ",".join(
        _text_turn(message.role, text) if (text := sole_text(message)) else _as_json([message.role, message])
        for message in request.messages
    )
    settings = {name: value for name, value in _set_fields(request.config).items() if name not in _NOT_IN_KEY}
    return f"[{_as_json(request.system)},[{messages}],{_as_json([request.tools, sorted(settings.items())])[1:]}"


@lru_cache(maxsize=1024)
def _text_turn(role: str, text: str) -> str:
    """A plain turn as JSON. It is cached, as the demos are the same for every question."""
    return _as_json([role, text])


def reply_key(identity: str, content: str, repeat: int, rollout: object = None) -> str:
    return hashlib.sha256(f"{json.dumps([identity, repeat, rollout], default=str)}{content}".encode()).hexdigest()


def sole_text(message: Message) -> str | None:
    """The message's text, if it holds nothing else."""
    part = message.parts[0]
    plain = len(message.parts) == 1 and type(part) is TextPart and not (part.continuation or message.continuation)
    return part.text if plain else None


def _set_fields(value: Any) -> dict[str, Any]:
    """A dataclass's fields that are set. A field that a later DSPy adds then leaves the keys as they are."""
    found = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    return {name: item for name, item in found if item is not None and item != ()}


# Dictionaries keep their order: a model writes a schema's properties in the order given.
_as_json = json.JSONEncoder(default=_set_fields, separators=(",", ":")).encode


def estimate_tokens(text: str) -> int:
    """A rough count. It goes by bytes, as other scripts take more of both bytes and tokens."""
    return math.ceil(len(text.encode(errors="replace")) / CHARACTERS_A_TOKEN)


def prompt_text(request: Request) -> str:
    system = request.system if isinstance(request.system, str) else ""
    return system + "".join(getattr(part, "text", "") or "" for message in request.messages for part in message.parts)


def estimate_prompt_tokens(request: Request) -> int:
    return estimate_tokens(prompt_text(request)) + 4 * len(request.messages)


def to_record(request: Request, response: Response) -> Record:
    """The response as it is stored, with no cost yet. Counts that the server left out are estimated."""
    if (body := body_in(request)) is not None:
        response = with_calls_as_text(response, body)
    parts = response.message.parts
    written = storable(response_text(response) or "")
    thinking = "".join(part.text for part in parts if isinstance(part, ThinkingPart))
    finish = response.finish_reason
    # Servers with no reasoning parser leave the thinking in the text, where it would be graded as the answer.
    inline, text = split_thinking(written)
    thinking += inline
    hidden_share = len(thinking) / (len(thinking) + len(text)) if thinking else 0.0
    # Stop sequences are applied here too, for the models that do not accept them.
    if cuts := [text.index(stop) for stop in request.config.stop if stop in text]:
        text, finish = text[: min(cuts)], "stop"

    usage = response.usage
    prompt_tokens = usage.input_tokens or _anthropic_prompt_tokens(response) or estimate_prompt_tokens(request)
    reply_tokens = usage.output_tokens or estimate_tokens(written if inline else written + thinking)
    record = Record(
        text=text,
        finish="length" if finish == "length" else "stop",
        prompt_tokens=prompt_tokens,
        cached_tokens=min(usage.cache_read_tokens or 0, prompt_tokens),
        cache_write_tokens=usage.cache_write_tokens or 0,
        reply_tokens=reply_tokens,
        reasoning_tokens=min(usage.reasoning_tokens or round(reply_tokens * hidden_share), reply_tokens),
    )
    refusals = [part.text for part in parts if isinstance(part, RefusalPart)]
    if refusals or response.finish_reason == "content_filter":
        return record._replace(text=storable(" ".join(refusals)), finish="refused")
    others = [*([ThinkingPart(inline)] if inline else []), *(part for part in parts if type(part) is not TextPart)]
    if others or response.logprobs:
        # A finished reply with no content at all keeps no text part, which tells it from a block that never closed.
        has_text = bool(written) or finish == "length"
        return record._replace(extras=_extras(response, text if has_text else None, others))
    return record


def _anthropic_prompt_tokens(response: Response) -> int:
    """The sum of the fresh and cached tokens, which Anthropic counts apart. DSPy gives none if one is missing."""
    usage, reported = response.usage, (response.provider_data or {}).get("usage")
    if not (isinstance(reported, dict) and isinstance(rest := reported.get("input_tokens"), int)):
        return 0
    return max(rest, 0) + (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)


def _extras(response: Response, text: str | None, others: list[Any]) -> str:
    """The whole response as JSON, with its text as it was trimmed."""
    thinking = [part for part in others if part.type == "thinking"]
    rest = [part for part in others if part.type != "thinking"]
    needs_text = (text or not rest) and not any(part.type == "data" for part in rest)
    said = [TextPart(text or "")] if needs_text and (text is not None or not thinking) else []
    message = dataclasses.replace(response.message, parts=(*thinking, *said, *rest))
    return json.dumps(response_to_dict(dataclasses.replace(response, message=message)))


def to_response(record: Record, model: str) -> Response:
    usage = Usage(
        input_tokens=record.prompt_tokens,
        output_tokens=record.reply_tokens,
        cache_read_tokens=record.cached_tokens,
        reasoning_tokens=record.reasoning_tokens,
    )
    if record.extras:
        return dataclasses.replace(response_from_dict(json.loads(record.extras)), usage=usage)
    message = Message("assistant", (TextPart(record.text),))
    return Response(id=None, model=model, message=message, finish_reason=record.finish, usage=usage)


def storable(text: str) -> str:
    """The text without NUL, which PostgreSQL refuses, or half of a surrogate pair, which UTF-8 cannot hold."""
    return _UNSTORABLE.sub("\ufffd", text)
