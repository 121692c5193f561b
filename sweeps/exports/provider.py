"""How an export reaches its model: the server, the key that it may send there, and the form of the request.

A run folder may come from someone else, so the variable that it names is believed only for that provider's own hosts.
"""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from stepdial.models.caching import has_marks
from stepdial.models.endpoints import PROVIDERS, SERVER_KEY_VARIABLE, is_loopback, server_endpoint
from stepdial.models.wire import WIRE_FORMATS, WireFormat
from stepdial.redaction import MASK
from sweeps.runs.result import ModelRow
from sweeps.runs.shipping import Shipment

LOCAL_SERVER = "http://localhost:8000/v1"
# DSPy's registry leaves out the addresses of the providers that have an API of their own.
_HOMES = {"anthropic": "https://api.anthropic.com", "gemini": "https://generativelanguage.googleapis.com"}


@dataclass(frozen=True)
class Address:
    """Where an export calls. `advice` says how to serve a model that had no server, or to complete the address."""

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


def needs_native_request(shipment: Shipment) -> bool:
    """Whether a chat body has an effort or cache marks for Claude, which its OpenAI-compatible endpoint ignores."""
    is_ignored = has_marks(shipment.request) or bool(shipment.settings.keys() & {"reasoning_effort", "thinking"})
    return shipment.model.client.provider == "anthropic" and shipment.wire.api == "chat" and is_ignored


def request_to_send(shipment: Shipment) -> tuple[dict[str, Any], WireFormat]:
    """The body that a script or a config posts, and its format."""
    if needs_native_request(shipment):
        return native_request(shipment), WIRE_FORMATS["messages"]
    return shipment.request, shipment.wire


def native_request(shipment: Shipment) -> dict[str, Any]:
    """The prompt as a request body for Anthropic's Messages API, built as the measured requests were."""
    import dspy
    from dspy.lm15 import AnthropicLM

    from stepdial.models.verbatim import translated_request

    name = shipment.request["model"]
    body = {"messages": shipment.request["messages"], **shipment.settings}
    request = translated_request(dspy.LM(f"anthropic/{name}", cache=False), body)
    return dict(json.loads(AnthropicLM(api_key="none").build_request(request, stream=False).body)) | {"model": name}
