"""Choosing the device and the number format, without loading the model."""

import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

Precision = Literal["auto", "float", "int8"]

# Families whose attention is a plain causal softmax, which the shared-prefix path can stand in for.
PLAIN_ATTENTION = frozenset({"gemma", "granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"})
# Families that only call their linear layers. Others may read a layer's weight, which an int8 layer lacks.
INT8_FAMILIES = PLAIN_ATTENTION | {"gemma2", "gemma3_text"}
_NEWEST_TORCH_KNOWN_TO_HAVE_INT8 = (2, 13)
_CPU_FEATURES = Path("/proc/cpuinfo")

FLOAT_COSTS = "about three times the memory, at half the speed or less"


@dataclass(frozen=True)
class Arithmetic:
    device: str
    format: str  # "int8" or the name of a torch dtype
    why_not_int8: str | None = None  # Set where a CPU falls back to float32 unasked.


def choose_arithmetic(precision: Precision, family: str) -> Arithmetic:
    wants_int8 = precision != "float" and family in INT8_FAMILIES
    if _is_known_cpu_build():
        return Arithmetic("cpu", "int8") if wants_int8 else _float_on_cpu(precision, family)

    import torch

    from stepdial.models.embedded.int8 import int8_works

    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if wants_int8 and (device == "cpu" or precision == "int8") and int8_works():
        return Arithmetic("cpu", "int8")
    if device == "cpu":
        return _float_on_cpu(precision, family)
    if precision == "float":
        return Arithmetic(device, "float32")
    if device == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = torch.backends.mps.is_macos_or_newer(14, 0)
    return Arithmetic(device, "bfloat16" if has_bfloat16 else "float16")


def _float_on_cpu(precision: Precision, family: str) -> Arithmetic:
    if precision == "float":
        return Arithmetic("cpu", "float32")
    if family not in INT8_FAMILIES:
        return Arithmetic("cpu", "float32", f"int8 does not cover models of the type '{family}'")
    newest = ".".join(map(str, _NEWEST_TORCH_KNOWN_TO_HAVE_INT8))
    return Arithmetic(
        "cpu", "float32", f"torch has no int8 operator here (torch {newest} has one, for x86 CPUs with AVX2)"
    )


def _is_known_cpu_build() -> bool:
    """Whether torch's version and the CPU's features give the answer, which spares a replayed run the import."""
    if "torch" in sys.modules:  # Trying the operator is then quick, and surer.
        return False
    try:
        release, _, build = metadata.version("torch").partition("+")
        features = _CPU_FEATURES.read_text().split()
    except (metadata.PackageNotFoundError, OSError):
        return False
    return (
        build == "cpu"
        and "avx2" in features
        and tuple(map(int, release.split(".")[:2])) <= _NEWEST_TORCH_KNOWN_TO_HAVE_INT8
    )
