"""Attention for many sequences packed into one row, each behind a prefix that is stored once.

A token attends to its prefix and to its own sequence separately. Each part comes with the log of its softmax's
denominator, which is enough to merge the parts exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AttentionInterface

ATTENTION = "stepdial_shared_prefix"
_ALIGNED_ROWS = 4
_flash_on_cpu = getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None)


class Attended(NamedTuple):
    outputs: Tensor  # rows, heads, head size
    log_mass: Tensor  # rows, heads


@dataclass
class Packed:
    """What each row of one forward pass attends to. Rows that continue a reply come first, then spans of new text."""

    check: Callable[[], None]
    store: Callable[[int, Tensor, Tensor], None]  # Keeps one layer's new keys and values.
    continuing: Callable[[int, Tensor, float], Attended] | None = None
    spans: list[slice] = field(default_factory=list)
    # Each prefix's keys and values (layers, 2, key heads, tokens, head size), with the rows behind it.
    prefixes: list[tuple[Tensor, slice | Tensor]] = field(default_factory=list)


def packed_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, packed: Packed, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """`attend`, as transformers calls it."""
    return attend(packed, module.layer_idx, query[0], key[0], value[0], scaling).to(query.dtype)[None], None


def attend(packed: Packed, layer: int, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
    """Takes (heads, rows, head size), and gives (rows, heads, head size)."""
    packed.check()
    packed.store(layer, keys, values)
    parts = [packed.continuing(layer, queries, scale)] if packed.continuing else []
    parts += [_attend_causally(queries[:, span], keys[:, span], values[:, span], scale) for span in packed.spans]
    outputs, log_mass = parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
    for cache, rows in packed.prefixes:
        shared = _attend_to_all(queries[:, rows], cache[layer, 0], cache[layer, 1], scale)
        # Not sigmoid, which rounds an element differently according to its place in the tensor.
        share = (log_mass[rows] - shared.log_mass).exp_().add_(1).reciprocal_()[..., None]
        own = outputs[rows]
        own += shared.outputs.sub_(own).mul_(share)
        if isinstance(rows, Tensor):  # A slice was changed where it lies.
            outputs[rows] = own
    return outputs


def _attend_causally(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Attended:
    if (group := len(queries) // len(keys)) > 1:
        keys, values = keys.repeat_interleave(group, 0), values.repeat_interleave(group, 0)
    outputs, log_mass = _attend(queries, keys, values, scale, causal=True)
    return Attended(outputs.transpose(0, 1), log_mass.T)


def _attend_to_all(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Attended:
    heads, rows, size = queries.shape
    # Query heads that share a key head become more rows of one product.
    queries = queries.reshape(len(keys), -1, size)
    count = queries.shape[1]
    if count % _ALIGNED_ROWS:
        # BLAS sums leftover rows in another order, which would make a row's last bits depend on the batch.
        queries = torch.nn.functional.pad(queries, (0, 0, 0, -count % _ALIGNED_ROWS))
    outputs, log_mass = _attend(queries, keys, values, scale, causal=False)
    return Attended(
        outputs[:, :count].reshape(heads, rows, size).transpose(0, 1), log_mass[:, :count].reshape(heads, -1).T
    )


def _attend(queries: Tensor, keys: Tensor, values: Tensor, scale: float, *, causal: bool) -> tuple[Tensor, Tensor]:
    if queries.is_cpu and _flash_on_cpu is not None:
        outputs, log_mass = _flash_on_cpu(queries[None], keys[None], values[None], is_causal=causal, scale=scale)
        return outputs[0].float(), log_mass[0]
    scores = (queries.float() * scale) @ keys.float().mT
    if causal:
        scores += torch.full_like(scores[0], -torch.inf).triu_(1)
    return scores.softmax(-1) @ values.float(), scores.logsumexp(-1)


AttentionInterface.register(ATTENTION, packed_attention)
