"""Keeping keys, and whatever else is private in an address, out of all that is shown or written."""

import re
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import quote_plus, unquote, unquote_plus

from stepdial.digest import digest
from stepdial.keys import keys_in_path

MASK = "***"
# Masking a value such as "1" wherever it stands would leave a message unreadable.
_SHORTEST_SECRET = 4
_SCHEME = re.compile(r"[a-z][\w+.-]*://", re.IGNORECASE)
# Not `urlsplit`, which raises on some mistyped addresses and takes part of the password for the host in others.
_PARTS = re.compile(r"(?:([^?#]*)@)?[^?#]*(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)
_PATH = re.compile(r"https?://(?:[^?#]*@)?[^/?#]*([^?#\s]*)", re.IGNORECASE)
_MARK_IN_PASSWORD = re.compile(r"([^/?#]*:(?!\d+[?#])[^/?#]*[?#].*)@[^?#]*(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)


def redact_url(url: str) -> str:
    """The address with its user, password, query values, fragment and any key in its path masked."""
    return redact_urls(url, [url])


def redact_urls(text: str, urls: Iterable[str]) -> str:
    """Redact the given addresses wherever the text quotes them. Any others, as in a user's question, stay."""
    for url in urls:
        login, query, fragment = _private_parts(url)
        if login:
            text = text.replace(f"{login}@", f"{MASK}@")
        if query:
            text = text.replace(f"?{query}", "?" + "&".join(name + MASK for name, _ in _parameters(query)))
        if fragment:
            text = text.replace(f"#{fragment}", f"#{MASK}")
        for key in _path_keys(url):
            # The digest tells two addresses apart, which may be two models.
            text = re.sub(rf"/{re.escape(key)}(?![\w-])", f"/{MASK}{digest(key, 6)}", text)
    return text


def secrets_in(url: str) -> tuple[str, ...]:
    """The private values of an address, in each spelling in which a server or a driver might repeat them."""
    login, query, fragment = _private_parts(url)
    user, _, password = login.partition(":")
    basic = b64encode(unquote(f"{user}:{password}").encode(errors="replace")).decode() if login else ""
    values = [user, basic, fragment, *_path_keys(url), *(value for _, value in _parameters(query))]
    secrets = [password, *(value for value in values if len(value) >= _SHORTEST_SECRET)]
    return tuple(spelling for secret in secrets for spelling in _spellings(secret))


def mask_secrets(text: str, secrets: Iterable[str]) -> str:
    """Mask the secrets wherever they stand, as a server or a driver may repeat one apart from its address."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    # Providers echo a wrong key with only its middle masked.
    return re.sub(r"\bsk-[\w*.-]{4,}", MASK, text)


def _private_parts(url: str) -> tuple[str, ...]:
    """The login, the query and the fragment, each empty if there is none."""
    if not (scheme := _SCHEME.search(url)):
        return "", "", ""
    rest = url[scheme.end() :].strip()
    parts = _MARK_IN_PASSWORD.fullmatch(rest) or _PARTS.fullmatch(rest)
    assert parts, "every part of the pattern is optional"
    return parts.groups("")


def _path_keys(url: str) -> list[str]:
    return [key for path in _PATH.findall(url) for key in keys_in_path(path) if not key.startswith(MASK)]


def _parameters(query: str) -> list[tuple[str, str]]:
    """Each name with its `=`, and the value. A parameter with no value may itself be the secret."""
    split = (parameter.partition("=") for parameter in query.split("&"))
    return [(f"{name}=", value) if value.strip("=") else ("", name + sign + value) for name, sign, value in split]


def _spellings(secret: str) -> set[str]:
    return {secret, unquote(secret), unquote_plus(secret), quote_plus(unquote_plus(secret), errors="replace")}
