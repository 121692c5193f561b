"""Forward passes over packed sequences, through the model's own layers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from stepdial.models.embedded import lean
from stepdial.models.embedded.arithmetic import Arithmetic
from stepdial.models.embedded.attention import ATTENTION, Packed
from stepdial.models.embedded.pages import PAGE, PagedAttention, Pages, Shape, pages_for
from stepdial.models.embedded.speed import rows_per_pass


@dataclass(eq=False)
class Sequence:
    """The model's memory of one question and its reply."""

    prefix: Tensor | None
    length: int = 0  # The tokens after the prefix whose keys and values are stored.
    pages: list[int] = field(default_factory=list)

    @property
    def position(self) -> int:
        return self.length + (0 if self.prefix is None else self.prefix.shape[3])


Feed = tuple[Sequence, list[int]]


def shape_of(config: Any, arithmetic: Arithmetic) -> Shape:
    return Shape(
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        key_heads=config.num_key_value_heads,
        head_size=getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads,
        dtype=torch.float16 if arithmetic.format == "int8" else getattr(torch, arithmetic.format),
        device=arithmetic.device,
    )


class Passes:
    def __init__(self, model: Any, arithmetic: Arithmetic, check: Callable[[], None]) -> None:
        config, int8 = model.config, arithmetic.format == "int8"
        model.set_attn_implementation(ATTENTION)
        self._model, self._check = model, check
        self._is_lean = int8 and lean.fits(config)
        self.dtype = torch.float32 if int8 else getattr(torch, arithmetic.format)
        self.shape = shape_of(config, arithmetic)
        self.pages = Pages(self.shape)
        self.tokens_per_pass = rows_per_pass(arithmetic.device)

    def read_prefix(
        self, tokens: tuple[int, ...], cache: Tensor, start: int = 0, on_read: Callable[[int], None] = lambda _: None
    ) -> None:
        """Fill `cache` with the keys and values of `tokens`, from `start` on. `on_read` is told how far it has got."""
        for first in range(start, len(tokens), self.tokens_per_pass):
            chunk = list(tokens[first : first + self.tokens_per_pass])
            end, rows = first + len(chunk), slice(0, len(chunk))
            packed = Packed(self._check, partial(self._store_prefix, cache[:, :, :, first:end]), spans=[rows])
            if first:
                packed.prefixes.append((cache[:, :, :, :first], rows))
            self._forward(chunk, list(range(first, end)), [], packed)
            on_read(end)

    def run(self, continuing: list[Feed], starting: list[Feed]) -> Tensor:
        """Logits after every token of `continuing`, then after the last token of each of `starting`.

        The sequences' lengths are left for the caller to advance, since it may reject guessed tokens.
        """
        feeds = continuing + starting
        ends = list(accumulate(len(tokens) for _, tokens in feeds))
        positions: list[int] = []
        places: list[tuple[int, int]] = []
        behind: dict[Tensor, list[int]] = {}
        for (sequence, tokens), end in zip(feeds, ends, strict=True):
            while len(sequence.pages) < pages_for(sequence.length + len(tokens)):
                sequence.pages.append(self.pages.take())
            positions += range(sequence.position, sequence.position + len(tokens))
            own = range(sequence.length, sequence.length + len(tokens))
            places += [(sequence.pages[index // PAGE], index % PAGE) for index in own]
            if sequence.prefix is not None:
                behind.setdefault(sequence.prefix, []).extend(range(end - len(tokens), end))
        seen = [(each.pages, each.length + index + 1) for each, tokens in continuing for index in range(len(tokens))]
        last = ends[len(continuing) :]
        packed = Packed(
            self._check,
            partial(self.pages.store, *self._tensor(places).T),
            PagedAttention(self.pages, seen) if seen else None,
            [slice(end - len(tokens), end) for (_, tokens), end in zip(starting, last, strict=True)],
            [(prefix, self._select(rows)) for prefix, rows in behind.items()],
        )
        wanted = [*range(len(seen)), *(end - 1 for end in last)]
        return self._forward([token for _, tokens in feeds for token in tokens], positions, wanted, packed)

    def _store_prefix(self, cache: Tensor, layer: int, keys: Tensor, values: Tensor) -> None:
        # Rounded now as a file would round them, so that a reply is the same whether or not its prefix was spilled.
        cache[layer, 0], cache[layer, 1] = keys.to(self.shape.dtype), values.to(self.shape.dtype)

    def _forward(self, tokens: list[int], positions: list[int], wanted: list[int], packed: Packed) -> Tensor:
        if self._is_lean:
            return lean.forward(
                self._model, self._tensor(tokens), self._tensor(positions), self._tensor(wanted), packed
            )
        return self._model(
            input_ids=self._tensor([tokens]),
            position_ids=self._tensor([positions]),
            logits_to_keep=self._tensor(wanted or [0]),
            use_cache=False,
            packed=packed,
        ).logits[0]

    def _select(self, rows: list[int]) -> slice | Tensor:
        return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else self._tensor(rows)

    def _tensor(self, numbers: list[Any]) -> Tensor:
        return torch.tensor(numbers, device=self.shape.device)
