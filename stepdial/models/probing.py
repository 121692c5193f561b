"""Looking inside a model, which only one that runs in process allows."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from dspy.lm15 import Request

from stepdial.models.embedded import activations
from stepdial.models.model import Model
from stepdial.models.store import ReplyStore

Exchanges = Sequence[tuple[Request, str]]


def why_not_measurable(model: Model) -> str | None:
    if model.embedded is None:
        return f"`activations` looks inside the model, and {model.name} is not run in process: use --model hf/REPO."
    return activations.supports_activations(model.embedded)


def active_neurons(
    model: Model, short: Exchanges, long: Exchanges, tick: Callable[[], None], store: ReplyStore, key: str
) -> dict[str, Any]:
    """The share of neurons that the replies engage. Measuring takes minutes, so it is stored under `key`."""
    assert model.embedded is not None
    if not store.recall(key):
        store.remember(key, json.dumps(activations.measure_activations(model.embedded, short, long, tick)))
    return dict(json.loads(store.recall(key)[0]))
