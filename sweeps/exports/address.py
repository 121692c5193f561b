"""Which server an export talks to, and which key it may send there.

A run folder may come from someone else, so the variable that it names is believed only for that provider's own hosts.
"""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import urlsplit

from stepdial.models.endpoints import PROVIDERS, SERVER_KEY_VARIABLE, is_loopback, server_endpoint
from stepdial.redaction import MASK
from sweeps.runs.result import ModelRow
from sweeps.runs.shipping import Shipment

LOCAL_SERVER = "http://localhost:8000/v1"


@dataclass(frozen=True)
class Address:
    """`advice` is for a model that was not measured behind a server, or whose address must be completed."""

    url: str
    key_variable: str
    advice: str | None = None


def address_of(shipment: Shipment) -> Address:
    model = shipment.model
    client = model.client
    if not client.base_url:
        return Address(LOCAL_SERVER, SERVER_KEY_VARIABLE, _advice(model, shipment.request["model"]))
    endpoint, named = server_endpoint(client.base_url), client.key_variable
    believed = named if _belongs(named, client.provider, endpoint.url) else None
    advice = f"The exports call {endpoint.url}. Put back the key that is masked in its path, without committing it."
    return Address(endpoint.url, believed or endpoint.key_variable, advice if MASK in endpoint.url else None)


def _advice(model: ModelRow, name: str) -> str:
    serve = f"Serve {name} behind an OpenAI-compatible server at {LOCAL_SERVER}"
    if not model.in_process:
        return f"The run reached its model through code, with no address. {serve}, or change the address."
    return (
        f"{serve}, for example with `vllm serve` or `transformers serve` and that name. The scores were measured on "
        f"{model.description}; a server with other arithmetic may answer some questions differently. Unless the "
        'request says otherwise, thinking was off, which such a server needs to be told: "chat_template_kwargs": '
        '{"enable_thinking": false}.'
    )


def _belongs(variable: str | None, provider: str | None, url: str) -> bool:
    from stepdial.models.dspy_compat import lookup_provider

    if not variable or not provider:
        return False
    if ours := PROVIDERS.get(provider):
        # For their own hosts, `server_endpoint` has already chosen the key.
        return variable == ours.key_variable and not ours.own_hosts and is_loopback(url)
    known = lookup_provider(provider)
    if not known or variable not in known.access.env_keys:
        return False
    home = known.access.base_url or _HOMES.get(provider, "")
    return urlsplit(url)[:2] == urlsplit(home)[:2]


# DSPy's registry leaves out the addresses of the providers that have an API of their own.
_HOMES = {"anthropic": "https://api.anthropic.com", "gemini": "https://generativelanguage.googleapis.com"}
