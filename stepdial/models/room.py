"""Room for a model that turns out to think although nothing asked it to. No list of names could know them all."""

import json
import logging
from dataclasses import replace

from dspy.lm15 import Request

from stepdial.models.store import Record, ReplyStore
from stepdial.models.verbatim import body_in
from stepdial.models.wire import Dialect

log = logging.getLogger(__name__)

_THINKS = "thinks unasked"


class RoomToThink:
    """Only a limit that stepdial chose is raised, and only up to `most`. A user's own limit is part of the prompt."""

    def __init__(self, name: str, subject: str, dialect: Dialect, store: ReplyStore) -> None:
        self._name, self._subject, self._dialect, self._store = name, f"thinking of {subject}", dialect, store
        self._own_limits: set[int] = set()
        self._most = 0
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
        if not record.reasoning_tokens:
            return False
        if record.finish == "length":
            return self.widened(request) is not request
        return not record.text and bool(request.config.stop) and not self._dialect.is_reasoning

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

    def narrow(self, refused: Request) -> None:
        """A server refuses a limit that its context window cannot hold."""
        self._most = min(self._most, (refused.config.max_tokens or 0) // 2)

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
