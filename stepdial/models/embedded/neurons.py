"""Counts the MLP neurons that fire while a model reads replies that are already written."""

from collections.abc import Callable, Sequence
from inspect import signature
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor
from transformers import DynamicCache


class Counts(NamedTuple):
    """Shares of a layer's neurons, as arrays of replies x layers."""

    per_token: Any
    per_window: Any
    neurons: int


@torch.inference_mode()
def count_active(
    model: Any,
    function: str,
    exchanges: Sequence[tuple[list[int], list[int]]],
    *,
    threshold: float,
    window: int,
    tick: Callable[[], None],
) -> Counts:
    """For each prompt and reply, the mean share of neurons above `threshold` on a reply token and within a window.

    `function` ends the name of each layer's activation function. Every reply must fill a window. The model is left
    with hooks, so it serves nothing else afterwards.
    """
    active: list[Tensor] = []
    functions = [module for name, module in model.named_modules() if name.endswith(f".{function}")]
    for module in functions:
        module.register_forward_hook(lambda module, inputs, outputs: active.append(outputs[0] > threshold))
    if getattr(model.config, "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")  # The fused kernel cannot cap scores, as Gemma 2 does.

    # transformers is renaming it.
    cache_argument = "cache" if "cache" in signature(model.base_model.forward).parameters else "past_key_values"
    cache, previous = DynamicCache(), list[int]()
    per_token, per_window = numpy.zeros((2, len(exchanges), len(functions)))
    # In this order each prompt starts as the last did, so its demos are in the cache already.
    for index in sorted(range(len(exchanges)), key=exchanges.__getitem__):
        prompt, reply = exchanges[index]
        shared = len(commonprefix([prompt, previous]))  # noqa: RUF071 - these are tokens, not paths
        cache.crop(shared - cache.get_seq_length())
        active.clear()
        tokens = torch.tensor([prompt[shared:] + reply], device=model.get_input_embeddings().weight.device)
        model.base_model(input_ids=tokens, use_cache=True, **{cache_argument: cache})
        layers = [layer[-len(reply) :] for layer in active]
        per_token[index] = [_share(layer) for layer in layers]
        per_window[index] = [_share(_any_in_windows(layer, window)) for layer in layers]
        previous = prompt
        tick()
    return Counts(per_token, per_window, active[0].shape[-1])


def _share(active: Tensor) -> float:
    return int(active.count_nonzero()) / active.numel()


def _any_in_windows(active: Tensor, window: int) -> Tensor:
    """One row for each run of `window` rows: whether a neuron is active anywhere in it."""
    covered = 1
    while covered < window:
        step = min(covered, window - covered)
        active, covered = active[:-step] | active[step:], covered + step
    return active
