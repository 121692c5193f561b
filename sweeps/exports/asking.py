"""Sending a measured prompt a new question."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from dspy.adapters import Prompt
from dspy.lm15 import CacheConfig, Message, Request

from programs.adapter import known_answers
from programs.prompt_file.jinja import rendered
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_folder import check_saved_settings
from programs.saving import DECODING
from programs.slots import fill
from programs.transcript import text_of
from stepdial.answers import KINDS, Kind, Reader, extract
from stepdial.errors import BadInput
from stepdial.models.caching import has_marks, takes_marks
from stepdial.models.choice import open_model
from stepdial.models.dspy_compat import build_request
from stepdial.models.endpoints import PROVIDERS, is_loopback, provider_endpoint, server_endpoint
from stepdial.models.ledger import Ledger
from stepdial.models.lm import Call, recording
from stepdial.models.model import Model
from stepdial.models.sending import request_for
from stepdial.models.store import open_store
from stepdial.models.thinking import EXTRA
from stepdial.models.wire import Api
from stepdial.redaction import redact_url
from sweeps.models import DEFAULT_DOLLARS, api_for
from sweeps.runs.consent import require_chosen
from sweeps.runs.files import reading
from sweeps.runs.result import ModelRow
from sweeps.runs.shipping import Shipment
from sweeps.wording import dollars

_SPEAKERS = {"user": Message.user, "assistant": Message.assistant, "developer": Message.developer}


@dataclass(frozen=True)
class Answered:
    """A reply and its answer. `changed` names the settings that were sent otherwise than they were measured."""

    call: Call
    answer: str | None
    reads_answers: bool
    model: str
    changed: tuple[str, ...]


def ask(shipment: Shipment, inputs: Mapping[str, str], model: str | None, base_url: str | None) -> Answered:
    shipment.require_slots()
    if sorted(inputs) != sorted(shipment.inputs):
        wanted = " ".join(f"--input {name}=TEXT" for name in shipment.inputs)
        raise BadInput(f"This prompt takes {wanted}." if len(shipment.inputs) > 1 else "Give one question, in quotes.")
    with reading(shipment.run):
        own = shipment.prompt_file
        body = _filled(shipment, inputs) if own else fill(shipment.request, inputs)
        name, urls = route(shipment.model, shipment.request["model"], model, base_url)
    kind, reader = shipment.run.result.task.kind, shipment.run.result.settings.reader
    api = api_to_ask(own, shipment.wire.api, model, urls)
    with open_store(None) as store, ExitStack() as closing:
        if model is None:
            require_chosen(name, urls, api, store)
        opened = closing.enter_context(open_model(name, store=store, ledger=Ledger("ask"), base_urls=urls, api=api))
        with reading(shipment.run):
            request = (
                request_for(opened.lm, *own.request(own.file.filled(inputs))) if own else request_from(body, opened)
            )
        check_request(opened, request, shipment.run.folder)
        if model is None and (most := opened.worst_cost(request)) > DEFAULT_DOLLARS:
            raise BadInput(f"This one call could cost {dollars(most)}. If you want it, name the model with --model.")
        with recording() as trace:
            opened.complete(request)
        sent, description = opened.request_body(request), opened.description
    changed = tuple(sorted(key for key in {*body, *sent} - {"model"} if body.get(key) != sent.get(key)))
    call, question = trace.calls[-1], inputs.get("question", "")
    if own:
        parts = own.parts(call.reply.text) if call.reply.finish == "stop" else None
        return Answered(
            call, own.answer_in(parts, own.choices_in("\n".join(inputs.values()))), True, description, changed
        )
    readable = kind in KINDS and call.reply.finish == "stop"
    choices = known_answers(kind, question, shipment.labels)
    answer = extract(call.reply.text, cast(Kind, kind), choices, reader=cast(Reader, reader)) if readable else None
    return Answered(call, answer, kind in KINDS, description, changed)


def check_request(model: Model, request: Request, folder: Path) -> None:
    """Refuse a folder's request whose body would go to another model than this, or buy several replies."""
    body = model.request_body(request)
    check_saved_settings(
        {key: value for key, value in body.items() if (key, value) != ("model", model.served_as)}, folder
    )


def _filled(shipment: Shipment, inputs: Mapping[str, str]) -> dict[str, Any]:
    texts = (shipment.wire.system, shipment.wire.turns)
    return {key: rendered(value, inputs) if key in texts else value for key, value in shipment.request.items()}


def api_to_ask(own: PromptFileProgram | None, measured: Api, model: object, urls: Sequence[str]) -> Api:
    """The API that a prompt was measured through, unless the user names a provider's `model` for their own file."""
    return api_for(own.file, model) if own and model and not urls and measured != "completions" else measured


def route(
    measured: ModelRow, served_as: str, model: str | None = None, base_url: str | None = None
) -> tuple[str, tuple[str, ...]]:
    """Choose the model's name and server. A folder's address is used only if it is local or a known provider's."""
    if base_url or model:
        return model or served_as, (base_url,) if base_url else ()
    name, url = measured.name, measured.client.base_url
    if measured.in_process:
        return name, ()
    if not url:
        raise BadInput(f"The run reached {name} through code. Name a model with --model, or a server with --base-url.")
    url = server_endpoint(url).url
    provider = PROVIDERS.get(name.partition("/")[0])
    if name != served_as:
        # These find their address in this machine's own settings.
        if provider and provider_endpoint(provider).url == url:
            return name, ()
        prefix = name.partition("/")[0].upper()
        own_address = redact_url(os.getenv(f"{prefix}_API_BASE") or os.getenv(f"{prefix}_BASE_URL", "")).rstrip("/")
        if not provider and (measured.description == name or (own_address and f"{url}/".startswith(f"{own_address}/"))):
            return name, ()
    if is_loopback(url) or any(url == known.url for known in PROVIDERS.values()):
        return served_as, (url,)
    raise BadInput(
        f"The run was measured at {url}. Asking would send your question, and {server_endpoint(url).key_variable} if "
        f"it is set, to that address. If you trust it, add: --base-url {shlex.quote(url)}"
    )


def _is_a_budget(key: str, value: Any) -> bool:
    """Whether this is OpenRouter's budget of thinking tokens, which DSPy would take for an effort."""
    return key == "reasoning" and isinstance(value, dict) and "effort" not in value


def request_from(body: Mapping[str, Any], model: Model) -> Request:
    """Turn a saved request body into a request to this model. Cache marks are set up to its last message."""
    turns = body["messages"] if "messages" in body else [{"role": "user", "content": body["prompt"]}]
    system = text_of(turns[0]) if turns[0]["role"] == "system" else None
    messages = [_SPEAKERS[turn["role"]](text_of(turn)) for turn in turns[system is not None :]]
    options = {
        key: value
        for key, value in body.items()
        if key not in ("model", "messages", "prompt") and not key.startswith("prompt_cache")
    }
    known = (DECODING | {"response_format"}) - {EXTRA} - (set() if model.inner_lm else {"thinking"})
    extra = {key: value for key, value in options.items() if key not in known or _is_a_budget(key, value)}
    if model.inner_lm:
        # DSPy sends no other key that it does not know.
        extra = {key: value for key, value in extra.items() if key == EXTRA}
    options = {key: value for key, value in options.items() if key in known and key not in extra}
    options |= {EXTRA: extra} if extra else {}
    if has_marks(body) and len(messages) > 1 and takes_marks(model.client_hint["provider"] or "", model.served_as):
        options["prompt_cache"] = CacheConfig(prefix_until_index=len(messages) - 2)
    return build_request(model.lm, Prompt(messages=tuple(messages), system=system), options)
