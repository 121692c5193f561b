"""Telling a key from an ordinary setting or name: by what it is called, and by how it looks."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_KINDS = (
    "api|access|auth|authorization|bearer|private|subscription|master|virtual|license|client|app|account|service"
    "|session|refresh|security|hf|ad"
)
# These three are for names in lower case, with only their letters left.
_HOLDS_A_KEY = re.compile(
    rf"apikey|secret(?!ar)|passw|passphrase|credential|authorization|authentication|connectionstring"
    rf"|(?:(?:{_KINDS})(?:key|token|keyid)|headers|cookies?|auth|bearer|jwt|pwd|^token)$"
)
_MAY_HOLD_A_KEY = re.compile(r"(?<!cache)(?<!idempotency)(?:key|token|header)s?$")
_KEY_WORDS = {"sk", "key", "keys", "apikey", "tok", "token", "secret", "password"}
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_PROVIDERS_KEY = re.compile(r"\b(?:sk-|sk_live_|gsk_|hf_|xai-|pplx-|nvapi-|AIza)[\w-]{20,}")
_ASSIGNED_KEY = re.compile(
    rf"""(?:(?!license )(?:{_KINDS}|secret)[-_ ]?(?:key|token)|(?<!the )secret|authorization)"""
    r"""[\\"']{0,2} ?[:=][\\"' ]{0,4}"""
    r"(?:bearer |basic )?([\w+/.-]{12,})",
    re.IGNORECASE,
)
# What follows one of these in a path is a name, however it looks.
_COLLECTIONS = {"deployments", "models", "engines", "projects", "accounts", "endpoints", "serving-endpoints"}
_SAID = ("content", "tool_calls", "prompt", "system", "instructions", "input")
# It names where the key is kept, as in Prompty.
_REFERENCE = re.compile(r"\$\{(?:env:)?[A-Z][A-Z\d_]*\}")
_ADDRESS = re.compile(r"://(?:([^\s/?#]*)@)?[^\s/?#]*([^\s?#]*)(\S*)")


def key_among(settings: Any) -> str | None:
    """The place of the first key in a request's settings, at any depth, such as "litellm_params.api_key"."""
    return next((".".join(place) for place, text in _values(settings, ()) if _is_key(place, text)), None)


def key_in_text(text: str) -> int | None:
    """Where a key stands in free text. Prompts have IDs and links of their own, so only a plain case counts."""
    found = (*_PROVIDERS_KEY.finditer(text), *_ASSIGNED_KEY.finditer(text))
    return next(
        (each.start() for each in found if re.search(r"\d", key := each[each.re.groups]) and _is_random(key)), None
    )


def keys_in_path(path: str) -> list[str]:
    """The segments of an address's path that are keys."""
    segments = path.lower().split("/")
    return [
        segment
        for before, segment in zip(["", *segments], path.split("/"), strict=False)
        if _PROVIDERS_KEY.match(segment)
        or (before in _KEY_WORDS and not re.fullmatch(r"v\d+|", segment))
        or (before not in _COLLECTIONS and _looks_like_a_key(segment))
    ]


def _values(value: Any, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text and number with the names that lead to it, apart from schemas and what the messages say."""
    if isinstance(value, Mapping) and not _is_schema(value):
        if value.keys() == {"name", "value"}:
            value = {value["name"] if isinstance(value["name"], str) else "name": value["value"]}
        for name, item in value.items():
            if not (name in _SAID and (not place or "role" in value)):
                yield from _values(item, (*place, str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _values(item, place)
    elif type(value) in (str, int) and value:
        yield place, str(value)


def _is_schema(value: Mapping[str, Any]) -> bool:
    fields = value.get("properties") or value.get("$defs")
    has_fields = isinstance(fields, Mapping) and all(isinstance(each, Mapping | bool) for each in fields.values())
    return has_fields or value.get("type") == "object"


def _is_key(place: tuple[str, ...], text: str) -> bool:
    names = [re.sub("[^a-z]", "", name.lower()) for name in place]
    return not _REFERENCE.fullmatch(text) and (
        any(map(_HOLDS_A_KEY.search, names))
        or (any(map(_MAY_HOLD_A_KEY.search, names[-1:])) and _looks_like_a_key(text))
        or key_in_text(text) is not None
        or any(_address_has_a_key(*parts) for parts in _ADDRESS.findall(text))
    )


def _address_has_a_key(login: str, path: str, query: str) -> bool:
    parameters = dict(re.findall(r"(\w[\w-]{0,40})=([^&]*)", query))
    return bool(login or keys_in_path(path) or key_among(parameters) or any(map(_is_random, parameters.values())))


def _looks_like_a_key(text: str) -> bool:
    words = [run.lower() for run in _RUN.findall(text)]
    calls_itself_one = len(words) > 1 and not _KEY_WORDS.isdisjoint(words)
    return " " not in text and (calls_itself_one or "secret" in text.lower() or _is_random(text))


def _is_random(text: str) -> bool:
    """Whether it has a stretch of letters and digits that no word or model's name has."""
    # A key in base64 or in groups may have no long stretch, but changes between cases and digits all the time.
    is_choppy = len(text) >= 16 and re.fullmatch(r"[\w-]+", text) and len(_RUN.findall(text)) >= 0.45 * len(text)
    return bool(is_choppy) or any(
        (len(piece) >= 20 and len(set(piece)) > 1)
        or (len(piece) >= 12 and (piece.isupper() or sum(map(str.isdigit, piece)) > 2))
        or (len(piece) >= 8 and len(_RUN.findall(piece)) > 4)
        for piece in re.findall("[A-Za-z0-9]+", text)
    )
