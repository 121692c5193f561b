"""Taking the keys out of a logged call, while leaving its prompt and its reply as they were."""

import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

from stepdial.keys import key_among, key_in_text
from stepdial.models.wire import Json, WireFormat
from stepdial.redaction import MASK, mask_secrets
from stepdial.text.objects import with_strings

# Local servers take any key, so people send "test" or "not-needed", which a prompt may have as ordinary words.
_NO_WORD = re.compile(r"(?=.*\d).{8,}|.{16,}")
_SHORTEST_IN_AN_ERROR = 4
_LONG_RUN = re.compile(r"[\w+/.-]{11,}[\w+/-]", re.ASCII)
_LONGEST_NAME = 32
# A longer run is a file in base64, of which any part may look like a key by chance.
_LONGEST_KEY = 4000


def keys_among(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The keys in headers or query parameters, without a scheme such as Bearer."""
    return [_bare(value) for name, value in pairs if key_among({name: value})]


def without_keys(line: Json, wire: WireFormat, keys: Iterable[str], private: Iterable[str]) -> dict[str, Any]:
    """The line with `keys` and those in its own settings masked. What is only `private` is masked in errors alone."""
    found, request, response = list(keys), line["request"], line["response"]
    settings = wire.settings(request)
    request = request | _masked_settings(settings, (), found)
    if wire.api == "responses" and isinstance(response, dict):
        # This API repeats the request's settings, with any tool's address and headers.
        response = response | _masked_settings(
            {name: response[name] for name in settings if name in response}, (), found
        )
    plain = sorted(filter(_NO_WORD.fullmatch, found), key=len, reverse=True)
    masked = with_strings({**line, "request": request, "response": response}, lambda text: _masked_text(text, plain))
    secrets = [secret for secret in (*found, *private) if len(secret) >= _SHORTEST_IN_AN_ERROR]
    errors = [(masked, "error"), (masked, "response") if line["status"] >= 300 else (masked["response"], "error")]
    for holder, name in errors:
        if isinstance(holder, dict) and name in holder:
            holder[name] = with_strings(holder[name], lambda text: mask_secrets(text, secrets))
    return masked


def _masked_settings(value: Any, place: tuple[str, ...], found: list[str]) -> Any:
    """The value at this place in a request's settings, with its keys masked and added to `found`."""
    # Prose, such as a tool's description, is part of the prompt unless its name says that it is a key.
    judged = "some prose" if isinstance(value, str) and " " in value else value
    if key_among(reduce(lambda inner, name: {name: inner}, reversed(place), judged)) is None:
        return value
    if isinstance(value, list):
        return [_masked_settings(item, place, found) for item in value]
    if not isinstance(value, dict):
        found.append(_bare(str(value)))
        return MASK
    if value.keys() == {"name", "value"}:
        return value | {"value": _masked_settings(value["value"], (*place, str(value["name"])), found)}
    return {name: _masked_settings(item, (*place, name), found) for name, item in value.items()}


def _bare(credential: str) -> str:
    return re.sub(r"^(?i:bearer|basic|token|key) +", "", credential.strip())


def _masked_text(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        text = text.replace(key, MASK)
    return _LONG_RUN.sub(_unless_a_key, text)


def _unless_a_key(run: re.Match[str]) -> str:
    """Only the long runs are judged, each with the name before it, as judging all of a prompt would delay its reply."""
    named = run.string[max(run.start() - _LONGEST_NAME, 0) : run.end()]
    return MASK if len(run[0]) <= _LONGEST_KEY and key_in_text(named) is not None else run[0]
