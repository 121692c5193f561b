"""Seeing the calls that a DSPy program makes, which its prediction does not show."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from dspy.lm15 import Request


@dataclass(frozen=True, slots=True)
class Reply:
    """`cached_tokens` are part of `prompt_tokens`, and hidden `reasoning_tokens` are part of `reply_tokens`."""

    text: str
    finish: Literal["stop", "length"]
    prompt_tokens: int
    cached_tokens: int
    reply_tokens: int
    reasoning_tokens: int


@dataclass(frozen=True, slots=True)
class Call:
    """`cost` is the reply's bill, whether it was bought now or replayed. `list_cost` leaves out any prompt cache."""

    request: "Request"
    reply: Reply
    replayed: bool
    cost: float | None
    list_cost: float | None = None


@dataclass
class CallTrace:
    """`failure` is the error of the last call that failed, as it was before DSPy wrapped it."""

    repeat: int = 0
    stored_only: bool = False
    scope: str = ""
    calls: list[Call] = field(default_factory=list)
    failure: BaseException | None = None


_running: ContextVar[CallTrace | None] = ContextVar("stepdial_trace", default=None)


@contextmanager
def recording(repeat: int = 0, *, stored_only: bool = False, scope: str = "") -> Iterator[CallTrace]:
    """Record this thread's calls. Each `repeat` number gets its own replies to the same requests.

    With `stored_only`, a call that would have to be bought raises `NotStored`. Within a `scope`, a served model
    replays only what was bought in that scope, as it may have changed since any other reply.
    """
    trace = CallTrace(repeat, stored_only, scope)
    token = _running.set(trace)
    try:
        yield trace
    finally:
        _running.reset(token)


def running_trace() -> CallTrace:
    """The trace being recorded, or a blank one that nobody will read."""
    return _running.get() or CallTrace()
