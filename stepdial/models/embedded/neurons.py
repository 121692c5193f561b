"""Counting the MLP neurons that fire while a model reads replies that are already written.

The sequences are sorted and laid end to end, each without the start that it shares with the one before, and that
stream is cut into passes of equal size. One buffer holds keys and values by position, so a sequence overwrites only
what it does not share. Demos are thus read once and never copied.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from stepdial.models.embedded.speed import rows_per_pass

_ATTENTION = "stepdial_overwriting"


class Counts(NamedTuple):
    """Shares of a layer's neurons, as arrays of replies x layers."""

    per_token: Any
    per_window: Any
    neurons: int


@dataclass(frozen=True)
class _Span:
    """The part of one sequence that is in a pass."""

    index: int
    tokens: list[int]
    position: int
    rows: slice
    reply_rows: slice
    is_last: bool

    @property
    def end(self) -> int:
        return self.position + len(self.tokens)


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
    with hooks and an attention of this module's, so it serves nothing else afterwards.
    """
    functions = [module for name, module in model.named_modules() if name.endswith(f".{function}")]
    tally = _Tally(len(exchanges), len(functions), threshold, window)
    for layer, module in enumerate(functions):
        module.register_forward_hook(partial(tally.add, layer))
    model.set_attn_implementation(_ATTENTION)
    memory = _Memory(max(len(prompt) + len(reply) for prompt, reply in exchanges))
    device = model.get_input_embeddings().weight.device

    for spans in _passes(exchanges, rows_per_pass(device.type)):
        tally.spans = memory.spans = spans
        model.base_model(
            input_ids=torch.tensor([[token for span in spans for token in span.tokens]], device=device),
            position_ids=torch.cat([torch.arange(span.position, span.end) for span in spans])[None].to(device),
            use_cache=False,
            memory=memory,
        )
        for span in spans:
            if span.is_last:
                tick()

    lengths = torch.tensor([[len(reply)] for _, reply in exchanges], dtype=torch.float64)
    per_token = tally.on_tokens / (lengths * tally.neurons)
    per_window = tally.in_windows / ((lengths - window + 1) * tally.neurons)
    return Counts(per_token.numpy(), per_window.numpy(), tally.neurons)


def _passes(exchanges: Sequence[tuple[list[int], list[int]]], size: int) -> Iterator[list[_Span]]:
    spans: list[_Span] = []
    row = 0
    previous: list[int] = []
    for index in sorted(range(len(exchanges)), key=exchanges.__getitem__):
        prompt, reply = exchanges[index]
        sequence, position = prompt + reply, 0
        while position < min(len(prompt), len(previous)) and prompt[position] == previous[position]:
            position += 1
        while tokens := sequence[position : position + size - row]:
            rows = slice(row, row + len(tokens))
            reply_rows = slice(min(row + max(len(prompt) - position, 0), rows.stop), rows.stop)
            spans.append(_Span(index, tokens, position, rows, reply_rows, position + len(tokens) == len(sequence)))
            position, row = position + len(tokens), rows.stop
            if row == size:
                yield spans
                spans, row = [], 0
        previous = prompt
    if spans:
        yield spans


class _Tally:
    """Sums of active neurons, by reply and layer, over its tokens and over its windows."""

    def __init__(self, replies: int, layers: int, threshold: float, window: int) -> None:
        self.on_tokens = torch.zeros(replies, layers, dtype=torch.long)
        self.in_windows = torch.zeros(replies, layers, dtype=torch.long)
        self.neurons = 0
        self.spans: list[_Span] = []
        self._threshold, self._window = threshold, window
        # By layer, the last rows of a reply that goes on in the next pass.
        self._carried: dict[int, Tensor] = {}

    def add(self, layer: int, module: Any, inputs: Any, outputs: Tensor) -> None:
        self.neurons = outputs.shape[-1]
        for span in self.spans:
            active = outputs[0, span.reply_rows] > self._threshold
            self.on_tokens[span.index, layer] += int(active.count_nonzero())
            if layer in self._carried:
                active = torch.cat([self._carried.pop(layer), active])
            self.in_windows[span.index, layer] += int(_any_in_windows(active, self._window).count_nonzero())
            if not span.is_last:
                self._carried[layer] = active[max(len(active) - self._window + 1, 0) :]


def _any_in_windows(active: Tensor, window: int) -> Tensor:
    """One row for each run of `window` rows: whether a neuron is active anywhere in it."""
    covered = 1
    while covered < window:
        step = min(covered, window - covered)
        active, covered = active[:-step] | active[step:], covered + step
    return active


class _Memory:
    """Each layer's keys and values for the sequence being read."""

    def __init__(self, length: int) -> None:
        self.spans: list[_Span] = []
        self._length = length
        self._layers: dict[int, Tensor] = {}

    def write(self, layer: int, span: _Span, keys: Tensor, values: Tensor) -> Tensor:
        """Store a span's rows, and return the keys and the values from position zero to its end."""
        if layer not in self._layers:
            self._layers[layer] = keys.new_empty(2, 1, keys.shape[1], self._length, keys.shape[3])
        stored = self._layers[layer][..., : span.end, :]
        stored[0, ..., span.position :, :] = keys[:, :, span.rows]
        stored[1, ..., span.position :, :] = values[:, :, span.rows]
        return stored


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    memory: _Memory,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    outputs = []
    for span in memory.spans:
        keys, values = memory.write(module.layer_idx, span, key, value)
        queries = query[:, :, span.rows]
        visible = torch.ones(len(span.tokens), span.end, dtype=torch.bool, device=query.device).tril_(span.position)
        if sliding_window:
            visible.triu_(span.position - sliding_window + 1)
        if softcap:  # The fused kernel cannot cap scores, as Gemma 2 does.
            keys, values = (each.repeat_interleave(query.shape[1] // key.shape[1], 1) for each in (keys, values))
            scores = (queries @ keys.mT * (scaling / softcap)).tanh_().mul_(softcap).masked_fill_(~visible, -torch.inf)
            output = scores.softmax(-1, dtype=torch.float32).to(values.dtype) @ values
        else:
            output = scaled_dot_product_attention(queries, keys, values, visible, scale=scaling, enable_gqa=True)
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, 1), None


AttentionInterface.register(_ATTENTION, _attention)
