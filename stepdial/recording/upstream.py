"""The one address that the proxy forwards to: which clients are pointed there, and which requests may go."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

from stepdial.models.endpoints import is_loopback, parse_endpoint
from stepdial.models.wire import wire_at
from stepdial.recording.masking import keys_among
from stepdial.redaction import secrets_in

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Sdk:
    """A provider's client library. `variables` give its address, to it or to frameworks that are built on it."""

    name: str
    variables: tuple[str, ...]
    own_hosts: str
    own_keys: str
    route: str
    appends: str = ""


OPENAI = Sdk(
    "OpenAI",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    own_hosts=r"(\w+\.)?api\.openai\.com",
    own_keys=r"\bsk-(proj-|svcacct-|admin-|\w+T3BlbkFJ)",
    route="/chat/completions",
)
ANTHROPIC = Sdk(
    "Anthropic",
    ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    own_hosts=r"api\.anthropic\.com",
    own_keys=r"\bsk-ant-",
    route="/v1/messages",
    appends="/v1",
)
SDKS = (OPENAI, ANTHROPIC)


class Upstream:
    """The address of `--to`. The proxy has the same paths as it, so a request's path is never rewritten."""

    def __init__(self, url: str) -> None:
        self.endpoint = parse_endpoint(url, "--to")
        parts = urlsplit(_without_route(self.endpoint.target))
        self.origin, self.path = f"{parts.scheme}://{parts.netloc}", parts.path or "/v1"
        # Not every value in a query is a key: an API's version is a date, which a prompt may have too.
        self.keys = [*secrets_in(url.partition("?")[0]), *keys_among(self.endpoint.query)]
        self._owners = [sdk for sdk in SDKS if re.fullmatch(sdk.own_hosts, parts.netloc)]
        if wire := wire_at(url):
            self._chosen = [ANTHROPIC if wire.api == "messages" else OPENAI]
        else:
            self._chosen = [sdk for sdk in SDKS if sdk in self._owners or self._is_set_for(sdk)]
        # If the address is known to be one client's, the other goes on calling its own provider with its own key.
        self.sdks = self._chosen or list(SDKS)

    def environment(self, port: int) -> dict[str, str]:
        """The variables that send a program's calls to a proxy on this port."""
        variables = {
            name: f"http://{HOST}:{port}{self.path.removesuffix(sdk.appends)}"
            for sdk in self.sdks
            for name in sdk.variables
        }
        proxies = getproxies_environment()
        if proxies.keys() & {"http", "https", "all"} and proxies.get("no") != "*":
            # Or the program would hand its calls, unencrypted, to a proxy that cannot reach ours.
            variables["NO_PROXY"] = variables["no_proxy"] = f"{proxies.get('no', '')},{HOST}".lstrip(",")
        return variables

    def refusal(self, target: str, header_values: Iterable[str]) -> str | None:
        """Why a request for this target, as its first line spells it, is not forwarded. None if it is."""
        path = target.partition("?")[0]
        if not f"{path}/".startswith(f"{self.path}/") or _climbs(path):
            return f"Only paths under {_without_route(self.endpoint.url)} are forwarded. Name another with --to."
        sent = " ".join(header_values)
        for sdk in SDKS:
            is_trusted = sdk in (*self._chosen, *self._owners) or is_loopback(self.origin)
            if not is_trusted and re.search(sdk.own_keys, sent):
                other = OPENAI if sdk is ANTHROPIC else ANTHROPIC
                return (
                    f"A call with a key of {sdk.name}'s was not sent to {self.origin}. If that host is meant to have "
                    f"the key, end --to with {sdk.route}. To record only {other.name}'s client, end it with "
                    f"{other.route}."
                )
        return None

    def _is_set_for(self, sdk: Sdk) -> bool:
        addresses = {_without_route(os.environ.get(name, "")).removesuffix("/v1") for name in sdk.variables}
        return f"{self.origin}{self.path}".removesuffix("/v1") in addresses


def _without_route(url: str) -> str:
    url = url.rstrip("/")
    return url.removesuffix(f"/{wire.route}") if (wire := wire_at(url)) else url


def _climbs(path: str) -> bool:
    """Whether any server might find a dot segment in it. Some decode twice, and some split at other marks."""
    return ".." in re.split(r"[/\\;#]", unquote(unquote(path)))
