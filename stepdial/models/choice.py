"""From a model's name to a Model. Nothing here makes a call."""

import math
from collections.abc import Sequence
from pathlib import Path

import dspy

from stepdial.errors import BadInput, setting
from stepdial.models.backends.base import Backend
from stepdial.models.backends.fleet import Fleet
from stepdial.models.backends.in_process import InProcess
from stepdial.models.backends.through_dspy import ThroughDspy
from stepdial.models.endpoints import (
    HOW_TO_NAME_A_SERVER,
    PROVIDERS,
    SERVER_KEY_VARIABLE,
    api_at,
    provider_endpoint,
    server_endpoint,
)
from stepdial.models.ledger import Ledger
from stepdial.models.model import Model
from stepdial.models.prices import Price
from stepdial.models.store import ReplyStore
from stepdial.models.wire import WIRE_FORMATS, Api


def open_model(
    model: str | dspy.LM | None,
    *,
    store: ReplyStore,
    ledger: Ledger,
    base_urls: Sequence[str] = (),
    api: Api = "chat",
    concurrency: int | None = None,
    price: Price | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
) -> Model:
    """Open a model by its name or its LM, or the in-process default for None. A `dry_run` needs no key.

    A model that lacks the Responses or the Messages `api` is opened for chat. `Model.api` says which it is.
    """
    if api not in WIRE_FORMATS:
        raise BadInput(f"{setting('api')} is one of {', '.join(WIRE_FORMATS)}, not {api!r}.")
    if concurrency is not None and concurrency < 1:
        raise BadInput(f"{setting('concurrency')} must be 1 or more, not {concurrency}.")
    if timeout is not None and not (math.isfinite(timeout) and timeout > 0):
        raise BadInput(f"{setting('timeout')} must be a number of seconds above 0, not {timeout}.")
    backend = _backend(model, base_urls, api, store, dry_run)
    return Model(backend, store=store, ledger=ledger, price=price, concurrency=concurrency, timeout=timeout)


def _backend(model: str | dspy.LM | None, urls: Sequence[str], api: Api, store: ReplyStore, dry_run: bool) -> Backend:
    if isinstance(model, str):
        model = model.strip()
        if not model or (model.endswith("/") and model.count("/") == 1):
            raise BadInput(f"{setting('model')} {model!r} names no model. Write PROVIDER/NAME, as openai/gpt-4o-mini.")
        if model.lower().startswith(("http://", "https://")):
            raise BadInput(f"{setting('model')} takes a model's name. Name the server {HOW_TO_NAME_A_SERVER}.")
    if urls:
        if not isinstance(model, str):
            raise BadInput("--base-url needs --model, with the name that the server knows the model by.")
        return Fleet(model, model, [server_endpoint(url) for url in urls], api, store, dry_run)
    if model is None or (isinstance(model, str) and model.startswith("hf/")):
        return InProcess(model and model.removeprefix("hf/"), api_at("hf", api))
    if isinstance(model, str):
        prefix, _, name = model.partition("/")
        if not name or Path(model).is_dir():
            raise BadInput(
                f'The name "{model}" does not say where the model runs. Write PROVIDER/NAME for a hosted '
                f"model (openai/{model}) or hf/REPO or hf/FOLDER to run it here, or name your own server "
                f"{HOW_TO_NAME_A_SERVER}."
            )
        if prefix in PROVIDERS:
            return Fleet(model, name, [provider_endpoint(PROVIDERS[prefix])], api, store, dry_run)
    elif not isinstance(model, dspy.BaseLM):
        raise BadInput(f"The model must be a name or a dspy.LM, not {type(model).__name__}.")
    if api == "completions":
        raise BadInput(
            "The completions API needs an OpenAI-compatible server. Give its address with --base-url, "
            f"and its key, if it has one, in {SERVER_KEY_VARIABLE}."
        )
    return ThroughDspy(dspy.LM(model) if isinstance(model, str) else model, api, dry_run)
