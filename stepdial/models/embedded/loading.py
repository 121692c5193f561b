"""Loading a model's weights, after checking that they fit."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, GenerationConfig
from transformers.utils import logging as transformers_logging

from stepdial.errors import ModelError, StepdialError, first_line, setting
from stepdial.models.embedded import memory
from stepdial.models.embedded.arithmetic import FLOAT_COSTS, PLAIN_ATTENTION, Arithmetic
from stepdial.models.embedded.batcher import SharedPrefixBatcher
from stepdial.models.embedded.int8 import int8_works, quantize
from stepdial.models.embedded.passes import shape_of
from stepdial.models.embedded.plain import PlainBatcher
from stepdial.models.embedded.scheduler import Batcher
from stepdial.models.embedded.source import Source
from stepdial.models.endpoints import HOW_TO_NAME_A_SERVER

log = logging.getLogger(__name__)

# The most keys and values to hold, except on CUDA. The tokens keep the default model's whole run under 7 GB.
_CPU_CACHE_BYTES = int(2.9 * memory.GB)
_CPU_CACHE_TOKENS = 28_000
_SHARE_OF_FREE_MEMORY = 0.6


def load_batcher(source: Source, arithmetic: Arithmetic, window: int, check: Callable[[], None]) -> Batcher:
    """The model behind the quickest batcher that fits it. `check` raises if the work is no longer wanted."""
    model = load_model(source, arithmetic, check)
    cache_bytes = int(memory.free_bytes(arithmetic.device) * _SHARE_OF_FREE_MEMORY)
    is_capped = arithmetic.device != "cuda"
    if is_capped:
        cache_bytes = min(cache_bytes, _CPU_CACHE_BYTES)
    if not shares_prefixes(model.config, window):
        return PlainBatcher(model, window, cache_bytes, check)
    if is_capped:
        cache_bytes = min(cache_bytes, _CPU_CACHE_TOKENS * shape_of(model.config, arithmetic).token_bytes)
    return SharedPrefixBatcher(model, arithmetic, window, cache_bytes, check)


def shares_prefixes(config: Any, window: int) -> bool:
    """Whether every token attends to all before it, in a way that does not change with the sequence's length."""
    rope = str((getattr(config, "rope_parameters", None) or {}).get("rope_type"))
    return (
        config.model_type in PLAIN_ATTENTION
        and (getattr(config, "sliding_window", None) or window) >= window
        and rope not in ("dynamic", "longrope")
    )


def load_model(source: Source, arithmetic: Arithmetic, check: Callable[[], None] = lambda: None) -> Any:
    int8 = arithmetic.format == "int8"

    def done_with(weight: torch.Tensor) -> None:
        memory.unmap(weight)
        check()

    with _quietly(source.name):
        config = AutoConfig.from_pretrained(source.folder, trust_remote_code=False)
        _check_fit(source.name, config, arithmetic)
        source.fetch_weights()
        # In the checkpoint's own format ("auto") the weights are mapped from the file, not copied.
        dtype = "auto" if int8 else getattr(torch, arithmetic.format)
        model, report = AutoModelForCausalLM.from_pretrained(
            source.folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):
            raise ModelError(f"{source.name} lacks weights such as {missing[0]}. Name a causal language model.")
        model.eval().requires_grad_(False)
        # A request alone decides how to decode: a checkpoint's own penalties and sampling defaults do not apply.
        model.generation_config = GenerationConfig()
        if int8:
            quantize(model, done_with)
            memory.trim()
        return model.to(arithmetic.device)


def _check_fit(name: str, config: Any, arithmetic: Arithmetic) -> None:
    """Refuse a model that cannot run here, and warn of one that will run slowly, before its weights are fetched."""
    if getattr(config, "quantization_config", None):
        raise ModelError(
            f"{name} is already quantized. Name the original model, "
            f"or serve this one and name the server {HOW_TO_NAME_A_SERVER}."
        )
    if arithmetic.format == "int8" and not int8_works():
        raise ModelError(
            "The int8 operator of this torch does not work, though its release has one. "
            f"Install torch again, or choose a hosted or served model with {setting('model')}."
        )
    needed, free = _bytes_needed(config, arithmetic), memory.free_bytes(arithmetic.device)
    kind = "GPU memory" if arithmetic.device == "cuda" else "memory"
    needs = f"{name} needs about {needed / memory.GB:.1f} GB of {kind} in {arithmetic.format}"
    why = arithmetic.why_not_int8
    fallback = f" It runs in float32 because {why}. That takes {FLOAT_COSTS}." if why else ""
    if needed > free:
        raise ModelError(
            f"{needs}, and {free / memory.GB:.1f} GB is free.{fallback} "
            f"Close other programs, or choose a smaller or hosted model with {setting('model')}."
        )
    if fallback:
        log.warning("%s.%s", needs, fallback)


def _bytes_needed(config: Any, arithmetic: Arithmetic) -> float:
    with torch.device("meta"):
        empty = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    if arithmetic.format == "int8":
        weights = empty.num_parameters() + 2 * empty.get_input_embeddings().weight.numel()
    else:
        weights = empty.num_parameters() * getattr(torch, arithmetic.format).itemsize
    # The margin holds one prompt's keys and values, and the activations.
    return weights + min(0.6 * weights, 2 * memory.GB)


@contextmanager
def _quietly(name: str) -> Iterator[None]:
    """Silence transformers' advice and its loading bar, and turn its many kinds of error into one."""
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    hook = transformers_logging.set_tqdm_hook(
        lambda factory, args, kwargs: factory(*args, **{**kwargs, "disable": True})
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except StepdialError:
        raise
    except Exception as error:
        raise ModelError(
            f"Cannot load {name}: {first_line(error)}. It must be a whole causal language model that transformers runs "
            f"without the model's own code. Serve any other, and name the server {HOW_TO_NAME_A_SERVER}."
        ) from error
    finally:
        transformers_logging.set_tqdm_hook(hook)
        transformers_logging.set_verbosity(verbosity)
