"""Running code that calls a model, where some failures of a call are to be expected."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stepdial.models.lm import CallTrace, recording


@contextmanager
def attempt(*excused: type[BaseException], **options: Any) -> Iterator[CallTrace]:
    """Record the block's calls, with the `options` of `recording`.

    If a call's failure ends the block, an `excused` one is left in the trace. Any other is raised as it was before
    DSPy wrapped it.
    """
    with recording(**options) as seen:
        try:
            yield seen
        except Exception:
            if seen.failure is None:
                raise
            if not isinstance(seen.failure, excused):
                raise seen.failure from None
