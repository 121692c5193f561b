"""One logged call, from a record in any of the shapes that logs have."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from programs.prompt_file.file import NOT_SENT, ROLES
from programs.transcript import text_of
from stepdial.models.wire import WIRE_FORMATS, WireFormat, value_at, wire_at, wire_of
from stepdial.tasks.sheets.names import candidates

Json = dict[str, Any]

_REQUEST = ("request", "requestbody", "body", "params")
_RESPONSE = ("response", "responsebody", "body", "result", "message")
# A client's own arguments, which some loggers keep beside the body.
_NOT_IN_A_BODY: tuple[str, ...] = ("api_key", "api_base", "base_url", "headers", "extra_headers", "timeout")
_NOT_IN_A_BODY += ("request_timeout", "max_retries", "streaming")
_OF_A_GENERATION = {"model", "modelparameters", "providedmodelname", "traceid"}
# What Langfuse records for a setting that was not sent.
_UNSET = {"top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}
_NO_LIMIT = ("inf", "infinity")


@dataclass(frozen=True, eq=False)
class LoggedCall:
    """A request, and the body of its response if the log has one. `url` is where it was posted, if that is known."""

    wire: WireFormat
    request: Json
    response: Json | None = None
    url: str | None = None
    seconds: float | None = None
    has_failed: bool = False

    @cached_property
    def messages(self) -> list[Json]:
        return self.wire.messages(self.request)

    @cached_property
    def settings(self) -> Json:
        return {key: value for key, value in self.wire.settings(self.request).items() if key not in NOT_SENT}

    @property
    def model(self) -> str | None:
        return model if isinstance(model := self.request.get("model"), str) else None

    @cached_property
    def asking(self) -> int:
        """The place of the last user's message that is more than a tool's result, or -1."""
        asks = (at for at, each in enumerate(self.messages) if each["role"] == "user" and not _is_a_result(each))
        return max(asks, default=-1)

    @property
    def is_well_formed(self) -> bool:
        with suppress(AttributeError, LookupError, TypeError):
            are_turns = all(each["role"] in ROLES and isinstance(text_of(each), str) for each in self.messages)
            return are_turns and self.asking >= 0
        return False


def call_in(record: Mapping[str, Any]) -> LoggedCall | None:
    """The call that a record tells of, or None if it holds no request for a model's reply."""
    named = _by_plain_names(record)
    kind = named.get("type") or ("generation" if "modelparameters" in named else "")
    if str(kind).lower() == "generation" and named.keys() & _OF_A_GENERATION:
        return _generation(named)
    outer = _by_plain_names(_first_object(named, _REQUEST))
    request = _first_object(outer, _REQUEST) or _first_object(named, _REQUEST) or _bare_request(record)
    url = next((each for each in (named.get("url"), outer.get("url")) if isinstance(each, str)), None)
    if not (wire := wire_of(request)) or (url and url.rstrip("/").endswith(("embeddings", "moderations"))):
        return None
    if (posted_as := url and wire_at(url)) and posted_as.turns == wire.turns:
        wire = posted_as
    response, has_failed = _response(named)
    if not (response or has_failed or "model" in request):
        return None
    body = {key: value for key, value in request.items() if key not in _NOT_IN_A_BODY}
    return LoggedCall(wire, body, response, url, _number(named.get("seconds")), has_failed)


def _response(named: Json) -> tuple[Json | None, bool]:
    """The body of a record's response, out of whatever wraps it, and whether the call failed."""
    has_failed, found = False, None
    inner, names = named, tuple(name for name in _RESPONSE if name not in _REQUEST)
    while inner:
        status = _number(inner.get("status", inner.get("statuscode")))
        has_failed |= bool(inner.get("error")) or not 200 <= (status or 200) < 300
        if body := _first_object(inner, names):
            found = body
        inner, names = _by_plain_names(body), _RESPONSE
    is_whole = found and found.keys() & {"choices", "output", "usage", "stop_reason"}
    said = found if found and "content" in found else _text(named.get("response"))
    return found if is_whole else _chat_response(said), has_failed


def _generation(named: Json) -> LoggedCall | None:
    """A generation as Langfuse and tools like it export one, with the request and the reply taken apart."""
    given = _parsed(named.get("input"))
    if isinstance(given, str):
        given = [{"role": "user", "content": given}] if given else None
    request = _without_langchains(given) if isinstance(given, list) else given
    if not isinstance(request, dict) or not wire_of(request):
        return None
    parameters = {name: _parsed(value, scalars=True) for name, value in _object(named.get("modelparameters")).items()}
    sent = {
        name: value
        for name, value in parameters.items()
        if value not in (None, _UNSET.get(name)) and str(value).lower() not in _NO_LIMIT and name not in _NOT_IN_A_BODY
    }
    if schema := _object(_object(named.get("metadata")).get("response_format")):
        sent["response_format"] = schema
    model = named.get("model") or named.get("providedmodelname")
    request = ({"model": model} if model else {}) | request | sent

    counts = _by_plain_names(named | _object(named.get("usagedetails")) | _object(named.get("usage")))
    usage = {
        "prompt_tokens": _number(counts.get("input")) or _number(counts.get("prompttokens")),
        "completion_tokens": _number(counts.get("output")) or _number(counts.get("completiontokens")),
    }
    output = _parsed(named.get("output"))
    if isinstance(output, list) and len(output) == 1:
        output = output[0]
    if isinstance(output, dict) and "choices" in output:
        response: Json | None = output
    else:
        is_a_message = isinstance(output, dict) and "role" in output
        response = _chat_response(_as_sent(output) if is_a_message else _text(named.get("output")), usage)
    seconds = None
    with suppress(KeyError, TypeError, ValueError):
        start, end = (datetime.fromisoformat(named[name]) for name in ("starttime", "endtime"))
        seconds = (end - start).total_seconds()
    wire = wire_of(request) or WIRE_FORMATS["chat"]
    return LoggedCall(wire, request, response, None, seconds, str(named.get("level")).lower() == "error")


def _without_langchains(turns: list[Any]) -> Json:
    """The request for these turns. For LangChain, the tools are logged as further turns."""
    contents = (value_at(turn, "content") for turn in turns if value_at(turn, "role") == "tool")
    tools = [content for content in contents if isinstance(content, dict)]
    messages = [_as_sent(turn) for turn in turns if value_at(turn, "content") not in tools]
    return {"messages": messages} | ({"tools": tools} if tools else {})


def _as_sent(message: Any) -> Any:
    """A message without LangChain's `additional_kwargs`, which hold its tool calls as the API has them."""
    if not isinstance(message, dict):
        return message
    calls = value_at(message, "additional_kwargs", "tool_calls")
    own = {key: value for key, value in message.items() if key != "additional_kwargs"}
    return own | ({"tool_calls": calls} if calls else {})


def _bare_request(record: Mapping[str, Any]) -> Json:
    """A record that is a request body itself. One that has an answer beside it is a sheet's row."""
    body = {key: value for key, value in record.items() if key != "response" or not isinstance(value, dict)}
    turns = body.get("messages")
    asks = isinstance(turns, list) and turns and isinstance(turns[-1], dict) and turns[-1].get("role") == "user"
    return body if asks and "model" in body and not candidates(list(body), "answer") else {}


def _chat_response(said: Json | str | None, usage: Json | None = None) -> Json | None:
    if not said:
        return None
    message = said if isinstance(said, dict) else {"content": said}
    if isinstance(message.get("content"), list):
        message = message | {"content": text_of(message)}
    return {"choices": [{"message": message | {"role": "assistant"}, "finish_reason": "stop"}], "usage": usage}


def _is_a_result(message: Json) -> bool:
    content = message.get("content")
    return isinstance(content, list) and any(part.get("type") == "tool_result" for part in content)


def _by_plain_names(record: Mapping[str, Any]) -> Json:
    """The record with "modelParameters", "model_parameters" and "Model Parameters" under one name."""
    return {"".join(filter(str.isalnum, str(name))).lower(): value for name, value in record.items()}


def _first_object(named: Json, names: tuple[str, ...]) -> Json:
    return next(filter(None, (_object(named.get(name)) for name in names)), {})


def _object(value: Any) -> Json:
    return found if isinstance(found := _parsed(value), dict) else {}


def _parsed(value: Any, scalars: bool = False) -> Any:
    """The value that a text holds as JSON, as databases and CSV files store one. Any other stays as it is."""
    if isinstance(value, str) and (scalars or value.lstrip().startswith(("{", "["))):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < 2**31 else None
