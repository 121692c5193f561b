"""Where an OpenAI-compatible model lives, and which key may be sent there."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from stepdial.errors import BadInput, setting
from stepdial.models.wire import Api
from stepdial.redaction import MASK, redact_url, secrets_in

SERVER_KEY_VARIABLE = "STEPDIAL_API_KEY"
HOW_TO_NAME_A_SERVER = "with --base-url, or with api_base on a dspy.LM"


@dataclass(frozen=True)
class Provider:
    name: str
    url: str | None
    url_variables: tuple[str, ...]
    key_variable: str
    own_hosts: str | None = None
    """A pattern for the provider's own hosts. Without one, people run the server themselves and it needs no key."""


_OLLAMA = Provider("ollama", "http://localhost:11434/v1", ("OLLAMA_API_BASE",), "OLLAMA_API_KEY")
PROVIDERS = {
    "openai": Provider(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        "OPENAI_API_KEY",
        r"(\w+\.)?api\.openai\.com",
    ),
    "azure": Provider(
        "azure",
        None,
        ("AZURE_OPENAI_ENDPOINT",),
        "AZURE_OPENAI_API_KEY",
        r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    ),
    "openrouter": Provider(
        "openrouter", "https://openrouter.ai/api/v1", ("OPENROUTER_API_BASE",), "OPENROUTER_API_KEY", r"openrouter\.ai"
    ),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
    "hosted_vllm": Provider("vllm", "http://localhost:8000/v1", ("HOSTED_VLLM_API_BASE",), "HOSTED_VLLM_API_KEY"),
}


@dataclass(frozen=True)
class Endpoint:
    """An address. `url` is safe to show and store: a key in its path is masked, and it has no login or query."""

    url: str
    provider: str = "server"
    key_variable: str = SERVER_KEY_VARIABLE
    hosted: bool = False
    login: tuple[str, str] | None = field(default=None, repr=False)
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    unmasked: str = field(default="", repr=False)

    @property
    def target(self) -> str:
        """The address with any key in its path, which is where requests go."""
        if MASK in self.unmasked:
            raise BadInput(
                f"{self.url} had a key in its path, which is never stored. Give it whole, with {setting('base_url')}."
            )
        return self.unmasked

    @property
    def key(self) -> str | None:
        return read_key(self.key_variable)


def api_at(provider: str, api: Api) -> Api:
    """The API in which a provider is asked, for requests that are written for `api`."""
    lacks = {"openai": ("messages",), "azure": ("messages",), "hf": ("messages", "responses")}
    return "chat" if api in lacks.get(provider, ()) else api


def read_key(variable: str) -> str | None:
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        # The HTTP client's own complaint would quote the key.
        raise BadInput(f"{variable} holds a space or a character that no key has. Set it to the key alone.")
    return key or None


def server_endpoint(url: str) -> Endpoint:
    """A server named by --base-url. It gets a provider's key only if it is that provider's own host, over HTTPS."""
    source = setting("base_url")
    endpoint = parse_endpoint(url, source)
    parts = urlsplit(endpoint.url)
    for provider in PROVIDERS.values():
        if provider.own_hosts and parts.scheme == "https" and re.fullmatch(provider.own_hosts, parts.netloc):
            return parse_endpoint(url, source, provider)
    return endpoint


def provider_endpoint(provider: Provider) -> Endpoint:
    variable = next((name for name in provider.url_variables if os.environ.get(name)), None)
    url = os.environ[variable] if variable else provider.url
    if url is None:
        raise BadInput(
            f"Set {provider.url_variables[0]} to your resource's address, such as https://NAME.openai.azure.com."
        )
    return parse_endpoint(url, variable or provider.name, provider)


def parse_endpoint(url: str, source: str, provider: Provider | None = None) -> Endpoint:
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port
        usable = host and parts.scheme in ("http", "https") and not re.search(r"\s|@", f"{host}{parts.path}")
    except ValueError:
        usable = False
    if not usable or not host:
        # The text is not repeated, because it may hold a password.
        raise BadInput(
            f"{source} must be an address that starts with http:// or https://, as http://localhost:8000/v1."
        )
    path = re.sub(r"/((chat/)?completions|responses|messages)$", "", parts.path.rstrip("/"))
    if provider and provider.name == "azure" and path in ("", "/openai"):
        path = "/openai/v1"
    address = f"[{host}]" if ":" in host else host
    if port not in (None, {"http": 80, "https": 443}[parts.scheme]):
        address += f":{port}"
    unmasked = f"{parts.scheme}://{address}{path or '/v1'}"
    return Endpoint(
        redact_url(unmasked),
        provider.name if provider else "server",
        provider.key_variable if provider else SERVER_KEY_VARIABLE,
        hosted=bool(provider and provider.own_hosts),
        login=(unquote(parts.username), unquote(parts.password or "")) if parts.username else None,
        query=tuple(parse_qsl(parts.query)),
        secrets=secrets_in(url),
        unmasked=unmasked,
    )


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
