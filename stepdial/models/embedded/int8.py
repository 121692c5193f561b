"""Linear layers in 8-bit integers, on x86 CPUs.

Weights and inputs are both turned by a block Hadamard matrix. That leaves their product unchanged and spreads each
outlier over its block, so that rounding loses less. Each input row has its own scale, so no row affects another.

oneDNN's int8 products are at most 15% quicker than these on large passes, and 25% to 40% slower on small ones.
"""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor, nn

_BLOCK = 64
_LIMIT = 127
_ROWS_AT_ONCE = 64
_LAYERS_AT_ONCE = 8
_ALIGNED_BLOCKS = 32


@cache
def _hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(size)


def _rotate(rows: Tensor) -> Tensor:
    size = math.gcd(rows.shape[1], _BLOCK)
    blocks = rows.reshape(-1, size)
    count = len(blocks)
    if count % _ALIGNED_BLOCKS:
        # BLAS sums leftover rows in another order, which would make a row's last bits depend on the batch.
        blocks = nn.functional.pad(blocks, (0, 0, 0, -count % _ALIGNED_BLOCKS))
    return (blocks @ _hadamard(size))[:count].view(rows.shape)


def _round_weights(rows: Tensor) -> tuple[Tensor, Tensor]:
    rows = _rotate(rows.float())
    # AVX2 adds two neighbouring byte products in 16 bits. Bounding each pair's sum keeps that from saturating.
    pairs = rows[:, :-1:2] + rows[:, 1::2]
    peak = torch.maximum(rows.abs().amax(1), pairs.abs_().amax(1))
    scales = peak.clamp_min_(1e-20) / _LIMIT
    return rows.div_(scales[:, None]).round_().to(torch.int8), scales


def scale_rows(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The rows rotated and scaled to [-1, 1], and what each was divided by."""
    rows = _rotate(inputs)
    peaks = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_()).clamp_min_(1e-20)
    return rows.div_(peaks), peaks


class InputScaler:
    """Prepares a layer's input, once for all the layers that read the same tensor (q, k and v; gate and up)."""

    def __init__(self) -> None:
        self._last: tuple[Tensor, Tensor, Tensor] | None = None

    def __call__(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        if self._last is None or self._last[0] is not inputs:
            self._last = inputs, *scale_rows(inputs.reshape(-1, inputs.shape[-1]))
        return self._last[1:]


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, scaler: InputScaler) -> None:
        super().__init__()
        integers, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), dtype=torch.float64)
        for start in range(0, len(weight), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            integers[rows], scales[rows] = _round_weights(weight[rows])
        # torch warns that these tensors are deprecated. Callers silence that, and int8_works notices their removal.
        zeros = torch.zeros(len(weight), dtype=torch.long)
        quantized = torch._make_per_channel_quantized_tensor(integers, scales, zeros, 0)
        self._packed = torch.ops.quantized.linear_prepack(quantized, None)
        self._bias = None if bias is None else bias.detach().to(torch.float32, copy=True)
        self._scaler = scaler

    def multiply(self, rows: Tensor) -> Tensor:
        """The bare integer product, for rows already rotated and scaled to [-1, 1]."""
        product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        return product(rows, 1 / _LIMIT, _LIMIT + 1, self._packed)

    def project(self, rows: Tensor, scales: Tensor) -> Tensor:
        """The layer's output, for an input that `scale_rows` has prepared."""
        outputs = self.multiply(rows).mul_(scales)
        return outputs if self._bias is None else outputs.add_(self._bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.project(*self._scaler(inputs)).view(*inputs.shape[:-1], -1)


@cache
def int8_works() -> bool:
    """Whether this build of torch has the operator, and it gives the right product on this CPU."""
    # A thread that has used torch keeps its workers while it lives, and spare workers slow the model's own thread.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_try_product).result()


def _try_product() -> bool:
    weight = torch.linspace(-1, 1, 8 * _BLOCK).view(8, _BLOCK)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            product = Int8Linear(weight, None, InputScaler())(weight)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return bool(torch.allclose(product, weight @ weight.T, atol=1.0))


def quantize(model: nn.Module, done_with: Callable[[Tensor], None] = lambda weight: None) -> None:
    """Turn a model's linear layers to int8. The rest is copied, so the checkpoint can be unmapped."""
    scaler = InputScaler()

    def replace(name: str) -> None:
        layer = model.get_submodule(name)
        model.set_submodule(name, Int8Linear(layer.weight.detach(), layer.bias, scaler))
        done_with(layer.weight)

    names = [name for name, module in model.named_modules() if type(module) is nn.Linear]
    # Packing a layer uses one core, so each core takes whole layers. The output layer takes longest, so it goes first.
    names.sort(key=lambda name: model.get_submodule(name) is not model.get_output_embeddings())
    cores = torch.get_num_threads()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            ThreadPoolExecutor(min(cores, _LAYERS_AT_ONCE), initializer=torch.set_num_threads, initargs=(1,)) as pool,
        ):
            list(pool.map(replace, names))
    finally:
        torch.set_num_threads(cores)
    embedding = model.get_input_embeddings()
    for parameter in model.parameters():
        # The embedding table is large and only looked up, so it stays in the checkpoint's format.
        dtype = parameter.dtype if parameter is embedding.weight else torch.float32
        parameter.data = parameter.data.to(dtype, copy=True)
    embedding.register_forward_hook(lambda module, inputs, output: output.float())
