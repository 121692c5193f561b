"""The forward pass of Llama-like models in int8, with as few walks over the activations as it needs.

It reads the layers of the transformers model and changes none. A row's scales (the norm's, and the rounding's) are
carried beside it as one number, and applied only where the result would otherwise differ.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

from stepdial.models.embedded.attention import Packed, attend
from stepdial.models.embedded.int8 import scale_rows

_FAMILIES = frozenset({"granite", "llama", "mistral", "qwen2", "smollm3"})


def fits(config: Any) -> bool:
    return config.model_type in _FAMILIES and config.hidden_act == "silu" and not getattr(config, "mlp_bias", False)


def forward(model: Any, tokens: Tensor, positions: Tensor, wanted: Tensor, packed: Packed) -> Tensor:
    """The logits of the `wanted` rows, which are given in order."""
    body, config = model.model, model.config
    # Granite scales the embeddings, each layer's additions to them, and the logits.
    embedding_scale, residual_scale, logit_divisor = (
        getattr(config, name, 1.0) for name in ("embedding_multiplier", "residual_multiplier", "logits_scaling")
    )
    hidden = body.embed_tokens(tokens).mul_(embedding_scale)
    cos, sin = (angles[0, :, None] for angles in body.rotary_emb(hidden, positions[None]))
    rotary = cos, sin.chunk(2, -1)[0]
    for index, layer in enumerate(body.layers):
        attention, is_last = layer.self_attn, index == len(body.layers) - 1
        rows, scales = _normalize(hidden, layer.input_layernorm)
        by_head = (len(rows), -1, attention.head_dim)
        angles = rotary if getattr(attention, "use_rope", True) else None  # Some of SmolLM3's layers have none.
        keys = _turn(attention.k_proj.project(rows, scales).view(by_head), angles)
        values = attention.v_proj.project(rows, scales).view(by_head).transpose(0, 1)
        if is_last and not len(wanted):
            packed.store(index, keys, values)
            return hidden.new_empty(0, config.vocab_size)
        queries = _turn(attention.q_proj.project(rows, scales).view(by_head), angles)
        attended = attend(packed, index, queries, keys, values, attention.scaling).flatten(1)
        if is_last:  # From here on, no row affects another.
            hidden, attended = hidden[wanted], attended[wanted]
        hidden.add_(attention.o_proj.project(*scale_rows(attended)), alpha=residual_scale)
        _add_mlp(hidden, layer, residual_scale)
    rows, scales = _normalize(hidden, body.norm)
    return model.lm_head.project(rows, scales.div_(logit_divisor))


def _normalize(hidden: Tensor, norm: Any) -> tuple[Tensor, Tensor]:
    rows, peaks = scale_rows(hidden * norm.weight)
    mean_square = torch.linalg.vector_norm(hidden, dim=1, keepdim=True).square_().div_(hidden.shape[1])
    return rows, peaks.div_(mean_square.add_(norm.variance_epsilon).sqrt_())


def _turn(vectors: Tensor, angles: tuple[Tensor, Tensor] | None) -> Tensor:
    """Rotary position encoding, by cosines and sines if there are any. Takes rows of heads, and gives heads of rows."""
    if angles is None:
        return vectors.transpose(0, 1)
    cos, sin = angles
    turned = vectors * cos
    (first, second), (turned_first, turned_second) = vectors.chunk(2, -1), turned.chunk(2, -1)
    turned_first.addcmul_(second, sin, value=-1)
    turned_second.addcmul_(first, sin)
    return turned.transpose(0, 1)


def _add_mlp(hidden: Tensor, layer: Any, residual_scale: float) -> None:
    mlp = layer.mlp
    rows, scales = _normalize(hidden, layer.post_attention_layernorm)
    gated = silu(mlp.gate_proj.project(rows, scales), inplace=True).mul_(mlp.up_proj.multiply(rows))
    rows, peaks = scale_rows(gated)
    hidden.addcmul_(mlp.down_proj.multiply(rows), peaks.mul_(scales), value=residual_scale)
