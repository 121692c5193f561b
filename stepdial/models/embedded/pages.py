"""The keys and values of each question and its reply, in pages that grow with the reply."""

import heapq
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from stepdial.models.embedded.attention import Part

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


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


class Pages:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._free: list[int] = []
        # Keys lie transposed, so that both of attention's products are weighted sums of contiguous rows.
        self.keys = [self._zeros(0, shape.head_size, PAGE) for _ in range(shape.layers)]
        self.values = [self._zeros(0, PAGE, shape.head_size) for _ in range(shape.layers)]

    def take(self) -> int:
        if not self._free:
            count = len(self.keys[0])
            for layers in (self.keys, self.values):
                for layer, old in enumerate(layers):
                    layers[layer] = torch.cat([old[:count], self._zeros(_PAGES_ADDED_AT_ONCE, *old.shape[2:])])
            self._free = list(range(count, count + _PAGES_ADDED_AT_ONCE))
        return heapq.heappop(self._free)

    def give_back(self, pages: list[int]) -> None:
        for page in pages:
            heapq.heappush(self._free, page)

    def store(self, pages: Tensor, slots: Tensor, layer: int, keys: Tensor, values: Tensor) -> None:
        self.keys[layer][pages, :, :, slots] = keys.transpose(0, 1).to(self.shape.dtype)
        self.values[layer][pages, :, slots] = values.transpose(0, 1).to(self.shape.dtype)

    def _zeros(self, count: int, *page_shape: int) -> Tensor:
        return torch.zeros(count, self.shape.key_heads, *page_shape, dtype=self.shape.dtype, device=self.shape.device)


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
        self._unseen = (torch.arange(PAGE, device=shape.device) >= filled[:, None])[:, None]
        self._bags: dict[int, tuple[Tensor, Tensor]] = {}

    def __call__(self, layer: int, queries: Tensor, scale: float) -> Part:
        queries = (queries[:, : self._count].transpose(0, 1) * scale).to(self._pages.shape.dtype)
        scores = self._weighted_sums(queries.index_select(0, self._row), self._pages.keys[layer])
        scores.masked_fill_(self._unseen, -torch.inf)
        peaks = scores.new_full(queries.shape[:2], -torch.inf)
        peaks.scatter_reduce_(0, self._row[:, None].expand(-1, peaks.shape[1]), scores.amax(-1), "amax")
        # exp is slow where it underflows, and such weights are nothing beside the peak's 1.
        weights = scores.sub_(peaks[self._row, :, None]).clamp_min_(-60).exp_().masked_fill_(self._unseen, 0)
        mass = torch.zeros_like(peaks).index_add_(0, self._row, weights.sum(-1))
        sums = self._weighted_sums(weights.to(queries.dtype), self._pages.values[layer])
        outputs = sums.new_zeros(queries.shape).index_add_(0, self._row, sums)
        return Part(outputs.div_(mass[..., None]), mass.log_().add_(peaks))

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
            indices = (blocks[..., None] * depth + torch.arange(depth)).flatten()
            self._bags[depth] = indices.int(), torch.arange(0, len(indices) + 1, depth, dtype=torch.int32)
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
