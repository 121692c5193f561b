"""From a model's name to a Model. Nothing here makes a call."""

import math
from collections.abc import Sequence
from pathlib import Path

import dspy

from stepdial.errors import BadInput
from stepdial.models.backends.base import Backend
from stepdial.models.dialect import Api
from stepdial.models.endpoints import PROVIDERS, SERVER_KEY_VARIABLE, Endpoint, provider_endpoint, server_endpoint
from stepdial.models.ledger import Ledger
from stepdial.models.model import Model
from stepdial.models.prices import Price
from stepdial.models.store import ReplyStore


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
    """None is the embedded default. With `dry_run`, no key is needed and nothing is written to the store."""
    if api not in ("chat", "completions"):
        raise BadInput(f"--api is chat or completions, not {api!r}.")
    if concurrency is not None and concurrency < 1:
        raise BadInput(f"--concurrency must be 1 or more, not {concurrency}.")
    if timeout is not None and not (math.isfinite(timeout) and timeout > 0):
        raise BadInput(f"--timeout must be a number of seconds above 0, not {timeout}.")
    urls = [base_urls] if isinstance(base_urls, str) else list(base_urls)
    backend = _backend(model, urls, api, store, dry_run)
    return Model(backend, store=store, ledger=ledger, price=price, concurrency=concurrency, timeout=timeout)


def _backend(model: str | dspy.LM | None, urls: list[str], api: Api, store: ReplyStore, dry_run: bool) -> Backend:
    if isinstance(model, str):
        model = model.strip()
        if not model or (model.endswith("/") and model.count("/") == 1):
            raise BadInput(f"--model {model!r} names no model. Write PROVIDER/NAME, such as openai/gpt-4o-mini.")
        if model.lower().startswith(("http://", "https://")):
            raise BadInput("--model takes a model's name. Give the server's address with --base-url.")
    if urls:
        if not isinstance(model, str):
            raise BadInput("--base-url needs --model, with the name that the server knows the model by.")
        return _served(model, model, [server_endpoint(url) for url in urls], api, store, dry_run)
    if model is None or (isinstance(model, str) and model.startswith("hf/")):
        from stepdial.models.backends.in_process import InProcess

        return InProcess(model and model.removeprefix("hf/"), api)
    if isinstance(model, str):
        prefix, _, name = model.partition("/")
        if not name or Path(model).is_dir():
            raise BadInput(
                f"--model {model} does not say where the model runs. Write PROVIDER/NAME for a hosted model "
                f"(openai/{model}), hf/REPO or hf/FOLDER to run it here, or add --base-url for your own server."
            )
        if prefix in PROVIDERS:
            return _served(model, name, [provider_endpoint(PROVIDERS[prefix])], api, store, dry_run)
    return _through_dspy(model, api, dry_run)


def _served(name: str, model: str, endpoints: list[Endpoint], api: Api, store: ReplyStore, dry_run: bool) -> Backend:
    for endpoint in endpoints:
        if endpoint.hosted and not (dry_run or endpoint.key):
            raise BadInput(f"{name} needs a key. Set {endpoint.key_variable}.")

    from stepdial.models.backends.fleet import Fleet

    return Fleet(name, model, endpoints, api, store, enrol=not dry_run)


def _through_dspy(model: str | dspy.LM, api: Api, dry_run: bool) -> Backend:
    from stepdial.models.backends.through_dspy import ThroughDspy

    if not isinstance(model, str | dspy.BaseLM):
        raise BadInput(f"The model must be a name or a dspy.LM, not {type(model).__name__}.")
    if api == "completions":
        raise BadInput(
            "The completions API needs an OpenAI-compatible server. Give its address with --base-url, "
            f"and its key, if it has one, in {SERVER_KEY_VARIABLE}."
        )
    return ThroughDspy(dspy.LM(model) if isinstance(model, str) else model, check_key=not dry_run)
