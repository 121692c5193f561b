"""The keys and values of each question and its reply, in pages that grow with the reply."""

import heapq
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from stepdial.models.embedded.attention import Attended
from stepdial.models.embedded.memory import AddressSpace, can_reserve

PAGE = 64
_PAGES_ADDED_AT_ONCE = 16


@dataclass(frozen=True)
class Shape:
    """The size of a model's keys and values, and their format at rest."""

    layers: int
    heads: int
    key_heads: int
    head_size: int
    dtype: torch.dtype
    device: str

    @property
    def numbers_per_token(self) -> int:
        return 2 * self.layers * self.key_heads * self.head_size

    @property
    def token_bytes(self) -> int:
        return self.numbers_per_token * self.dtype.itemsize

    @property
    def page_bytes(self) -> int:
        return PAGE * self.token_bytes


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


class Pages:
    def __init__(self, shape: Shape, reserve: int = 0) -> None:
        """Where the system allows, `reserve` pages are laid out at once, and take memory only while they are used."""
        self.shape = shape
        count = reserve if can_reserve(shape.device) else 0
        self._free = list(range(count))
        self._touched: set[int] = set()
        self._reservations = [AddressSpace(count * self._layer_bytes) for _ in range(2 * shape.layers) if count]
        tables = [each.tensor(shape.dtype) for each in self._reservations] or [self._zeros(0)] * 2 * shape.layers
        # Keys lie transposed, so that both of attention's products are weighted sums of contiguous rows.
        self.keys = [table.view(count, shape.key_heads, shape.head_size, PAGE) for table in tables[::2]]
        self.values = [table.view(count, shape.key_heads, PAGE, shape.head_size) for table in tables[1::2]]

    @property
    def held(self) -> int:
        """The pages that take memory, in use or not."""
        return len(self._touched)

    def take(self) -> int:
        if not self._free:
            self._grow()
        page = heapq.heappop(self._free)
        self._touched.add(page)
        return page

    def give_back(self, pages: list[int]) -> None:
        for page in pages:
            heapq.heappush(self._free, page)

    def release(self) -> None:
        """Hand the memory of unused pages back to the system, if they were reserved."""
        if not self._reservations:
            return
        self._touched.difference_update(self._free)
        # Whole runs, since the system may have filled the untouched pages next to a touched one.
        for before, after in pairwise([-1, *sorted(self._touched), len(self.keys[0])]):
            for reservation in self._reservations:
                reservation.discard((before + 1) * self._layer_bytes, after * self._layer_bytes)

    def store(self, pages: Tensor, slots: Tensor, layer: int, keys: Tensor, values: Tensor) -> None:
        self.keys[layer][pages, :, :, slots] = keys.transpose(0, 1).to(self.shape.dtype)
        self.values[layer][pages, :, slots] = values.transpose(0, 1).to(self.shape.dtype)

    @property
    def _layer_bytes(self) -> int:
        """The size of one layer's keys, or values, in a page."""
        return self.shape.page_bytes // (2 * self.shape.layers)

    def _grow(self) -> None:
        count, self._reservations = len(self.keys[0]), []
        for layers in (self.keys, self.values):
            for layer, old in enumerate(layers):
                layers[layer] = torch.cat([old[:count], self._zeros(_PAGES_ADDED_AT_ONCE, *old.shape[1:])])
        self._free = list(range(count, count + _PAGES_ADDED_AT_ONCE))

    def _zeros(self, *size: int) -> Tensor:
        return torch.zeros(size, dtype=self.shape.dtype, device=self.shape.device)


class PagedAttention:
    """Attention of the first rows of a pass to their own pages. Built once a pass, called once a layer."""

    def __init__(self, pages: Pages, rows: list[tuple[list[int], int]]) -> None:
        """Each row is its sequence's pages and the number of tokens that it sees."""
        self._pages, self._count, shape = pages, len(rows), pages.shape
        visits = [
            (row, owned[index], seen - index * PAGE)
            for row, (owned, seen) in enumerate(rows)
            for index in range(pages_for(seen))
        ]
        self._row, self._page, filled = torch.tensor(visits, device=shape.device).T.contiguous()
        # Adding and multiplying by a mask are several times quicker than masked_fill.
        self._seen = (torch.arange(PAGE, device=shape.device) < filled[:, None])[:, None].float()
        self._bias = self._seen.log()
        self._bags: dict[int, tuple[Tensor, Tensor]] = {}

    def __call__(self, layer: int, queries: Tensor, scale: float) -> Attended:
        queries = (queries[:, : self._count].transpose(0, 1) * scale).to(self._pages.shape.dtype)
        scores = self._weighted_sums(queries.index_select(0, self._row), self._pages.keys[layer])
        scores += self._bias
        peaks = scores.new_full(queries.shape[:2], -torch.inf)
        peaks.scatter_reduce_(0, self._row[:, None].expand(-1, peaks.shape[1]), scores.amax(-1), "amax")
        # exp is slow where it underflows, and such weights are nothing beside the peak's 1.
        weights = scores.sub_(peaks[self._row, :, None]).clamp_min_(-60).exp_().mul_(self._seen)
        mass = torch.zeros_like(peaks).index_add_(0, self._row, weights.sum(-1))
        sums = self._weighted_sums(weights.to(queries.dtype), self._pages.values[layer])
        outputs = sums.new_zeros(queries.shape).index_add_(0, self._row, sums)
        return Attended(outputs.div_(mass[..., None]), mass.log_().add_(peaks))

    def _weighted_sums(self, weights: Tensor, table: Tensor) -> Tensor:
        """For each visit and head, the weighted sum of the rows of that head's page."""
        visits, heads, depth = weights.shape
        _, key_heads, _, width = table.shape
        if not table.is_cpu:
            grouped = weights.view(visits, key_heads, -1, depth)
            return (grouped.float() @ table[self._page].float()).view(visits, heads, width)
        # embedding_bag reads half-precision rows where they lie; a matrix product would copy and convert them first.
        if depth not in self._bags:
            blocks = self._page[:, None] * key_heads + torch.arange(heads) // (heads // key_heads)
            indices = (blocks[..., None].int() * depth + torch.arange(depth, dtype=torch.int32)).flatten()
            self._bags[depth] = indices, torch.arange(0, len(indices) + 1, depth, dtype=torch.int32)
        indices, offsets = self._bags[depth]
        sums = embedding_bag(
            indices,
            table.view(-1, width),
            offsets,
            mode="sum",
            per_sample_weights=weights.flatten(),
            include_last_offset=True,
        )
        return sums.view(visits, heads, width).float()
