"""The dspy.LM through which programs reach a Model, and the trace of the calls that they make through it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import dspy
from dspy.lm15 import Request, Response

from stepdial.errors import BadInput
from stepdial.keys import key_among
from stepdial.models.dspy_compat import (
    CLIENT_KEYS,
    build_request,
    convenience_output,
    generation_options,
    snapshot_request,
    with_callbacks,
)
from stepdial.models.store import Record
from stepdial.models.verbatim import body_in


@dataclass(frozen=True, slots=True)
class Reply:
    """A reply's text and size. The cached tokens are part of the prompt's, and the reasoning ones of the reply's."""

    text: str
    finish: Literal["stop", "length"]
    prompt_tokens: int
    cached_tokens: int
    reply_tokens: int
    reasoning_tokens: int


@dataclass(frozen=True, slots=True)
class Call:
    """One call. `cost` is its bill, even if it was replayed, and `list_cost` leaves out any prompt cache."""

    request: Request
    reply: Reply
    replayed: bool
    cost: float | None
    list_cost: float | None = None
    # How long the reply took when it was bought, if that is known.
    seconds: float | None = None


@dataclass
class CallTrace:
    """The calls made under `recording`. `failure` is the last one's error, as it was before DSPy wrapped it."""

    repeat: int = 0
    stored_only: bool = False
    scope: str = ""
    logged: Record | None = None
    calls: list[Call] = field(default_factory=list)
    failure: BaseException | None = None


_running: ContextVar[CallTrace | None] = ContextVar("stepdial_trace", default=None)


@contextmanager
def recording(
    repeat: int = 0, *, stored_only: bool = False, scope: str = "", logged: Record | None = None
) -> Iterator[CallTrace]:
    """Record this thread's calls. Each `repeat` number gets its own replies to the same requests.

    With `stored_only`, a call that would have to be bought raises `NotStored`. Within a `scope`, a served model
    replays only what was bought in that scope, as it may have changed since any other reply. A `logged` reply is
    given in place of any that would be replayed or bought.
    """
    trace = CallTrace(repeat, stored_only, scope, logged)
    token = _running.set(trace)
    try:
        yield trace
    finally:
        _running.reset(token)


def running_trace() -> CallTrace:
    """The trace being recorded, or a blank one that nobody will read."""
    return _running.get() or CallTrace()


class StoredLM(dspy.LM):
    """An LM that calls its engine directly, without DSPy's cache, retries, history, pricing or truncation warnings.

    Errors arrive as stepdial's own. With `like`, it has that LM's settings and builds requests as that LM would.
    """

    def __init__(self, name: str, engine: Any, like: dspy.BaseLM | None = None) -> None:
        super().__init__(like.model if like else name, engine=engine, cache=False, num_retries=0)
        if like is not None:
            self.kwargs = {key: value for key, value in like.kwargs.items() if key not in CLIENT_KEYS}

    @property
    def _build_adapter_request(self) -> Any:
        """DSPy's hook for LMs that stand in for another. Provider options such as `thinking` need the real one."""
        like = self.engine.inner_lm
        if like is None:
            return None
        unset = dict.fromkeys(like.kwargs.keys() - CLIENT_KEYS)
        return lambda prompt, options: build_request(like, prompt, unset | generation_options(self, options))

    @with_callbacks
    def __call__(self, prompt: Any = None, *, cache: bool | None = None, rollout_id: Any = None, **options: Any) -> Any:
        if rollout_id is None:
            rollout_id = self.kwargs.get("rollout_id")
        prompt = options.pop("request", prompt)
        if isinstance(prompt, Request):
            return self._ask(prompt, rollout_id)
        if not isinstance(prompt, str):
            raise TypeError("An LM call takes a dspy.lm15.Request or a prompt string")
        count = options.get("n") or self.kwargs.get("n") or 1
        request = build_request(self, prompt, options)
        rollouts = [rollout_id] if count == 1 else [[rollout_id, index] for index in range(count)]
        responses = [self._ask(request, rollout) for rollout in rollouts]
        outputs = [convenience_output(each, logprobs=request.config.logprobs is not None) for each in responses]
        return [output["text"] if len(output) == 1 else output for output in outputs]

    async def acall(self, prompt: Any = None, **options: Any) -> Any:
        return await asyncio.to_thread(self, prompt, **options)

    def _ask(self, request: Request, rollout_id: Any) -> Response:
        # A prompt file's body was checked when it was read.
        if not body_in(request) and (place := key_among(request.config.extensions)):
            raise BadInput(
                f'Take "{place}" out of the options of the LM or the predictor, as they are saved with the prompt. '
                "Give a key to dspy.LM as api_key or in extra_headers, or set it in the environment."
            )
        if any(part.type != "text" for message in request.messages for part in message.parts):
            request = snapshot_request(request)  # So that the key covers a file's bytes, and not its path.
        return self.engine.complete(request, rollout_id)
