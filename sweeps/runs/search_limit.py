"""The limit on latency that a search steers by. It may be looser than the one that the prompt to ship must meet."""

import math
from contextlib import suppress

from sweeps.runs.folder import RunFolder
from sweeps.runs.result import Result, Row

_NAME = "last_search"


class _LastSearch(Row):
    """The last search that reached a verdict, the limit that it steered by, and the tightest that it also answers."""

    id: str
    limit: float | None
    tightest: float


def search_limit(folder: RunFolder, search_id: str, limit: float | None) -> float | None:
    """The limit itself, or the last search's if that was looser and what it shipped is quick enough all the same.

    A new limit would change the finalists, who would answer the held-out questions anew and face a stricter test.
    """
    with suppress(ValueError):
        last = _LastSearch.model_validate(folder.recalled(_NAME))
        if limit and last.id == f"{folder.id} {search_id}" and last.tightest <= limit <= (last.limit or math.inf):
            return last.limit
    return limit


def record_search_limit(folder: RunFolder, search_id: str, limit: float | None, result: Result) -> None:
    if (latency := result.latency) and latency.after:
        tightest = min(latency.after.p95, latency.limit or math.inf)
        folder.record(_NAME, _LastSearch(id=f"{folder.id} {search_id}", limit=limit, tightest=tightest).as_data())
