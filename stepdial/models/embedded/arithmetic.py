"""Choosing the device and the number format, without loading the model."""

import platform
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

Precision = Literal["auto", "float", "int8"]

# Families whose attention is a plain causal softmax, which the shared-prefix path can stand in for.
PLAIN_ATTENTION = frozenset({"gemma", "granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"})
# Families that only call their linear layers. Others may read a layer's weight, which an int8 layer lacks.
INT8_FAMILIES = PLAIN_ATTENTION | {"gemma2", "gemma3_text"}
_NEWEST_TORCH_KNOWN_TO_HAVE_INT8 = (2, 13)


@dataclass(frozen=True)
class Arithmetic:
    device: str
    format: str  # "int8" or the name of a torch dtype


def choose_arithmetic(precision: Precision, family: str) -> Arithmetic:
    wants_int8 = precision != "float" and family in INT8_FAMILIES
    if _is_known_cpu_build():
        return Arithmetic("cpu", "int8" if wants_int8 else "float32")

    import torch

    from stepdial.models.embedded.int8 import int8_works

    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if wants_int8 and (device == "cpu" or precision == "int8") and int8_works():
        return Arithmetic("cpu", "int8")
    if device == "cpu" or precision == "float":
        return Arithmetic(device, "float32")
    if device == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = torch.backends.mps.is_macos_or_newer(14, 0)
    return Arithmetic(device, "bfloat16" if has_bfloat16 else "float16")


def _is_known_cpu_build() -> bool:
    """Whether torch's version alone gives the answer, which spares a replayed run the import."""
    try:
        release, _, build = metadata.version("torch").partition("+")
    except metadata.PackageNotFoundError:
        return False
    return (
        build == "cpu"
        and platform.machine().lower() in ("x86_64", "amd64")
        and tuple(map(int, release.split(".")[:2])) <= _NEWEST_TORCH_KNOWN_TO_HAVE_INT8
    )
