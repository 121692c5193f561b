"""The embedded engine as a backend."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from dspy.lm15 import Request

from stepdial.models.backends.base import Backend, Delivery, Profile
from stepdial.models.chat import ChatCompletions
from stepdial.models.dialect import Api
from stepdial.models.embedded import DEFAULT_MODEL, EmbeddedEngine
from stepdial.models.failures import Aborted, BudgetSpent
from stepdial.models.prices import FREE

_kept: dict[tuple[str, Api], EmbeddedEngine] | None = None


@contextmanager
def kept_loaded() -> Iterator[None]:
    """Load each model once, however often it is opened and closed, and free it at the end."""
    global _kept
    before, _kept = _kept, {}
    try:
        yield
    finally:
        engines, _kept = _kept, before
        for engine in engines.values():
            engine.close()


class InProcess(Backend):
    embedded: EmbeddedEngine
    price = FREE
    # Questions that share a prefix are far quicker together, and a small model writes poor steps slowly.
    profile = Profile(batch=64, slow=True, reply_limit=512, writes_steps=False, shares_thinking=True)

    def __init__(self, model: str | None, api: Api) -> None:
        model = model or DEFAULT_MODEL
        self.embedded = EmbeddedEngine(model, raw_text=api == "completions")
        self._is_kept = _kept is not None
        if _kept is not None:
            self.embedded = _kept.setdefault((model, api), self.embedded)
        self.name = f"hf/{model}"
        self.dialect = ChatCompletions("hf", model, api)
        self.concurrency = self.embedded.concurrency
        self.client_hint = {"base_url": None, "key_variable": None, "provider": "hf"}
        self._cut_offs = 0

    @cached_property
    def identities(self) -> list[str]:  # type: ignore[override]
        return [self.embedded.identity]

    def describe(self) -> str:
        return f"{self.dialect.model}, {self.embedded.describe()}"

    @property
    def takes_text(self) -> bool:
        return super().takes_text or not self.embedded.has_chat_template

    def check(self, request: Request) -> None:
        self.embedded.check(request)

    def send(self, request: Request, timeout: float) -> Delivery:
        """The timeout is the run's deadline. Nothing is paid for here, so generation stops when it comes."""
        cut_offs = self._cut_offs
        alarm = threading.Timer(timeout, self._cut_off)
        alarm.daemon = True
        if math.isfinite(timeout):
            alarm.start()
        try:
            return Delivery(self.embedded.complete(self.dialect.fit(request)), self.name)
        except Aborted:
            if self._cut_offs != cut_offs:
                raise BudgetSpent("minutes") from None
            raise
        finally:
            alarm.cancel()

    def _cut_off(self) -> None:
        self._cut_offs += 1
        self.embedded.abort()

    def abort(self) -> None:
        self.embedded.abort()

    def close(self) -> None:
        if self._is_kept:
            self.embedded.abort()
        else:
            self.embedded.close()
