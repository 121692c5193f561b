"""One allowance of memory, shared by the prefixes and the replies' pages."""

from collections.abc import Collection

from stepdial.models.embedded.memory import can_reserve
from stepdial.models.embedded.pages import Pages, Shape, pages_for
from stepdial.models.embedded.prefixes import Prefix, Prefixes

_MOST_FOR_PREFIXES = 0.62
# This share of the pages is kept for the oldest replies. Without it, all would stop for a page at the same time.
_KEPT_FOR_THE_OLDEST = 0.15
_OLDEST = 16


class CacheBudget:
    def __init__(self, total_bytes: int, shape: Shape, prefixes: Prefixes) -> None:
        self._total, self._shape, self._prefixes = total_bytes, shape, prefixes
        self._for_prefixes = int(total_bytes * _MOST_FOR_PREFIXES)
        # Pages that cannot give their memory back must never grow into the prefixes' share.
        self._is_shared = can_reserve(shape.device)

    def new_pages(self, window: int) -> Pages:
        """Room for the whole budget, and for the oldest reply to run past it."""
        return Pages(self._shape, reserve=self._total // self._shape.page_bytes + pages_for(window))

    def holds(self, in_use: Collection[Prefix]) -> bool:
        """Whether these prefixes may be in memory together. One alone always may."""
        return sum(map(bool, in_use)) < 2 or self._prefixes.size(in_use) <= self._for_prefixes

    def page_limit(self, in_use: Collection[Prefix], older_jobs: int = _OLDEST) -> float:
        """How many pages may be in use once a job, with so many ahead of it, has taken its own."""
        for_prefixes = self._prefixes.size(in_use) if self._is_shared else self._for_prefixes
        pages = (self._total - min(for_prefixes, self._for_prefixes)) // self._shape.page_bytes
        return pages * (1 - _KEPT_FOR_THE_OLDEST * min(older_jobs / _OLDEST, 1))

    def make_room(self, in_use: Collection[Prefix], pages: Pages, pages_needed: int) -> None:
        """Free unused pages, then idle prefixes, until these prefixes and so many pages fit."""
        page_bytes = self._shape.page_bytes
        if not self._is_shared:
            self._prefixes.shrink(self._for_prefixes, in_use)
            return
        if pages.held > pages_needed and self._prefixes.size_with(in_use) + pages.held * page_bytes > self._total:
            pages.release()
        self._prefixes.shrink(self._total - max(pages.held, pages_needed) * page_bytes, in_use)
