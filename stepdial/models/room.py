"""Room for a model that turns out to think although nothing asked it to. No list of names could know them all."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace

from dspy.lm15 import Request

from stepdial.models.store import Record, ReplyStore
from stepdial.models.verbatim import body_in
from stepdial.models.wire import Dialect

log = logging.getLogger(__name__)

_THINKS = "thinks unasked"
_LEAST_ROOM = 2000


class RoomToThink:
    """Only a limit that stepdial chose is raised, and only up to `most`. A user's own limit is part of the prompt."""

    def __init__(self, name: str, subject: str, dialect: Dialect, store: ReplyStore) -> None:
        self._name, self._subject, self._dialect, self._store = name, f"thinking of {subject}", dialect, store
        self._own_limits: set[int] = set()
        self._most = self._accepted = 0
        self._has_thought = False
        self.warnings: dict[str, str] = {}
        dialect.thinks_unasked = _THINKS in store.recall(self._subject)

    @property
    def is_needed(self) -> bool:
        return self._dialect.thinks_unasked

    def allow(self, limit: int, most: int) -> None:
        self._own_limits.add(limit)
        self._most = self._most or most

    def widened(self, request: Request) -> Request:
        limit = request.config.max_tokens
        if limit not in self._own_limits or limit >= self._most or body_in(request) is not None:
            return request
        return replace(request, config=replace(request.config, max_tokens=self._most))

    def would_help(self, request: Request, record: Record) -> bool:
        """Whether our limit, or our stop text, ended the reply inside its thinking."""
        # Where the chat template opens the block, only a reply that gets to its end shows that the model thinks.
        self._has_thought |= bool(record.reasoning_tokens)
        if record.finish == "length":
            return (self._has_thought or not record.text.strip()) and self.widened(request) is not request
        is_whole = bool(record.text and record.reasoning_tokens)
        return self._has_thought and not is_whole and bool(self._dialect_as_named.fit(request).config.stop)

    @property
    def _dialect_as_named(self) -> Dialect:
        return replace(self._dialect, thinks_unasked=False)

    def learn(self) -> None:
        if not self.is_needed:
            self._dialect.thinks_unasked = True
            self._store.remember(self._subject, _THINKS)
        self._warn(
            "room",
            f"{self._name} thinks before it answers, and a reply was cut off inside its thinking. It is asked with no "
            f"stop text and, where no limit was given, with up to {self._most:,} tokens. --thinking sets how much it "
            "thinks.",
        )

    def fitting(self, request: Request) -> Iterator[Request]:
        """The request, and then with half the limit each time, for a server whose window cannot hold our largest."""
        if not self._is_our_largest(request):
            yield request
            return
        limit = self._accepted or self._most
        while limit >= min(_LEAST_ROOM, self._most):
            yield request if limit == self._most else replace(request, config=replace(request.config, max_tokens=limit))
            limit //= 2

    def accepted(self, request: Request, fitted: Request) -> None:
        if self._is_our_largest(request):
            self._accepted = max(self._accepted, fitted.config.max_tokens or 0)

    def _is_our_largest(self, request: Request) -> bool:
        return request.config.max_tokens == self._most and self._most in self._own_limits and body_in(request) is None

    def answer_in(self, record: Record) -> Record:
        """A server whose reasoning parser does not suit the model files every finished reply under thinking."""
        if record.text or record.finish != "stop" or not record.extras:
            return record
        parts = json.loads(record.extras)["message"]["parts"]
        written = "".join(part.get("text", "") for part in parts)
        if not written or any(part["type"] != "thinking" for part in parts):
            return record
        self._warn(
            "parser",
            f"{self._name} sent finished replies with nothing but thinking in them, so that text is graded. If it is "
            "your server, check its reasoning parser.",
        )
        return record._replace(text=written, reasoning_tokens=0, extras=None)

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self.warnings:
            log.warning("%s", text)
        self.warnings[kind] = text
