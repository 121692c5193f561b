"""The limit on a reply's tokens. A user's own is part of the prompt, and ours is raised when it cuts a reply."""

import json
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

from dspy.lm15 import Request

from stepdial.digest import digest
from stepdial.errors import setting
from stepdial.models.dialect import Dialect
from stepdial.models.failures import NotStored, PromptTooLong
from stepdial.models.ledger import Ledger
from stepdial.models.records import request_content
from stepdial.models.store import Record, ReplyStore
from stepdial.models.verbatim import with_limit

# Takes a request, the labels that keep its reply apart in the store, and whether only a stored reply will do.
Fetch = Callable[[Request, tuple[str, ...], bool], tuple[Record, bool]]
Warn = Callable[[str], None]

_THINKS, _VARIES = "thinks unasked", "has other limits"
_ROOM_TO_THINK = 16000
# A limit is raised fourfold, twice at most. One that a server refuses is halved, but not below the least room.
_RAISE, _LEAST_ROOM = 4, 2000
# In characters, and in numbers.
_SHORTEST_LOOP, _SHORTEST_COUNT = 40, 20
MOST_TOKENS = 64000


class OwnLimit(int):
    """A limit that stepdial chose. It is an int, so that it passes through DSPy and is still told from a user's.

    It may be raised to `most`. `needed` is the largest limit that one of its replies has ended under, or 0.
    """

    most: int
    needed = 0

    def __new__(cls, tokens: int, most: int = MOST_TOKENS) -> Self:
        limit = super().__new__(cls, min(tokens, most))
        limit.most = most
        return limit

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def as_measured(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings to ship. Our own limit becomes a plain one that the replies so far fit under."""
    limit = config.get("max_tokens")
    return {**config, "max_tokens": limit.needed or int(limit)} if isinstance(limit, OwnLimit) else dict(config)


class Room:
    """Asks again for a reply that our own limit cut, or that our stop text ended inside its thinking.

    `identity` is the model's in the store, or None if it runs in process.
    """

    def __init__(
        self, name: str, identity: str | None, dialect: Dialect, store: ReplyStore, ledger: Ledger, warn: Warn
    ) -> None:
        self._name, self._dialect, self._is_served = name, dialect, identity is not None
        self._store, self._ledger, self._warn = store, ledger, warn
        self._subject = f"thinking of {identity or name}"
        facts = store.recall(self._subject)
        self._dialect.thinks_unasked, self._limits_vary = _THINKS in facts, _VARIES in facts
        self._has_thought = False
        self._lock = threading.Lock()

    def reply(self, request: Request, limit: int | None, fetch: Fetch, stored_only: bool) -> tuple[Record, bool]:
        """The request's final reply, and whether it needed no new call. `limit` is the request's or its default."""
        to_think = max(limit, min(_ROOM_TO_THINK, limit.most)) if isinstance(limit, OwnLimit) else limit
        may_need_room = self._is_served and (to_think != limit or bool(request.config.stop))
        needs_room = partial(self._ended_in_thinking, request, to_think != limit) if may_need_room else lambda _: False
        is_known, replayed = may_need_room and self._dialect.thinks_unasked, True
        try:
            record, replayed = self._climb(request, limit, limit, fetch, stored_only or is_known, needs_room)
            if not needs_room(record):
                return self._answer_in(record), replayed
        except NotStored:
            if not is_known:
                raise

        def fetch_thinking(sent: Request, labels: tuple[str, ...], stored_only: bool) -> tuple[Record, bool]:
            return fetch(sent, ("room to think", *labels), stored_only)

        self._learn_that_it_thinks()
        record, was_stored = self._climb(request, limit, to_think, fetch_thinking, stored_only)
        return self._answer_in(record), replayed and was_stored

    def _climb(
        self,
        request: Request,
        own: int | None,
        first: int | None,
        fetch: Fetch,
        stored_only: bool,
        gives_up: Callable[[Record], bool] = lambda record: False,
    ) -> tuple[Record, bool]:
        """Raise the limit from `first` until the reply fits, loops, or can have no more room."""
        if not isinstance(own, OwnLimit) or first is None:
            return fetch(request, (), stored_only)
        doublings = (min(int(first * 2.0**power), own.most) for power in range(-3, 5))
        limits = sorted({each for each in doublings if each >= min(first, _LEAST_ROOM)}, reverse=True)

        def widest(choices: list[int], stored_only: bool, skipped: type[BaseException]) -> tuple[int, Record, bool]:
            """The reply under the first of these limits that has one."""
            for limit in choices:
                if limit != first and not (stored_only or self._limits_vary):
                    self._store.remember(self._subject, _VARIES)
                    self._limits_vary = True
                sent = request if limit == own else with_limit(request, OwnLimit(limit, own.most))
                with suppress(*[skipped] * (limit != choices[-1])):
                    return limit, *fetch(sent, ("more room",) * (limit > first), stored_only)
            raise AssertionError("The last choice either returns or raises.")

        try:
            limit, record, replayed = widest(limits if self._limits_vary else [first], True, NotStored)
        except NotStored:
            # A server is not paid twice for every reply. In process, a looping reply would take the longer for it.
            start = own.needed if self._is_served and own.needed in limits else first
            limit, record, replayed = widest([each for each in limits if each <= start], stored_only, PromptTooLong)
        while record.finish == "length" and not gives_up(record) and not is_looping(record):
            wider = [each for each in limits if limit < each <= _RAISE * limit]
            is_the_servers_cut = limit > first and 2 * record.reply_tokens < limit
            full = f"no room in {self._ledger.run_id} for {digest([self._name, request_content(request), limit])}"
            if not wider or is_the_servers_cut or self._store.recall(full):
                break
            try:
                limit, record, was_stored = widest(wider, stored_only, PromptTooLong)
                replayed &= was_stored
            except PromptTooLong:
                self._store.remember(full, "refused")
        if record.finish != "length" or limit <= first:
            with self._lock:
                own.needed = max(own.needed, limit)
        return record, replayed

    def _ended_in_thinking(self, request: Request, can_widen: bool, record: Record) -> bool:
        # Where the chat template opens the block, only a reply that gets to its end shows that the model thinks.
        self._has_thought |= bool(record.reasoning_tokens)
        if record.finish == "length":
            return can_widen and (self._has_thought or not record.text.strip())
        is_whole = bool(record.text and record.reasoning_tokens)
        as_named = replace(self._dialect, rejections=None, thinks_unasked=False)
        return self._has_thought and not is_whole and bool(as_named.fit(request).config.stop)

    def _learn_that_it_thinks(self) -> None:
        if not self._dialect.thinks_unasked:
            self._dialect.thinks_unasked = True
            self._store.remember(self._subject, _THINKS)
        self._warn(
            f"{self._name} thinks before it answers, and a reply was cut off inside its thinking. It is asked with no "
            f"stop text and, where no limit was given, with room to think. {setting('thinking')} sets how much."
        )

    def _answer_in(self, record: Record) -> Record:
        """The record with its thinking as its text if it has nothing else, as under the wrong reasoning parser."""
        if record.text or record.finish != "stop" or not self._is_served:
            return record
        parts = _parts(record)
        written = "".join(part.get("text", "") for part in parts)
        if not written or any(part["type"] != "thinking" for part in parts):
            return record
        self._warn(
            f"{self._name} sent finished replies with nothing but thinking in them, so that text is graded. If it is "
            "your server, check its reasoning parser."
        )
        return record._replace(text=written, reasoning_tokens=0, extras=None)


def is_looping(record: Record) -> bool:
    """Whether the last third of what was written, thinking included, had been written before, or only counts on."""
    written = "".join(part.get("text", "") for part in _parts(record)) or record.text
    written = written.rstrip("\ufffd")  # The limit may have cut a character in two.
    tail = written[-max(len(written) // 3, _SHORTEST_LOOP) :]
    return bool(tail) and (tail in written[:-1] or _counts_on(tail))


def _counts_on(text: str) -> bool:
    """Whether the text is a long list of numbers with one gap, such as multiples. Its ends may be cut."""
    if not re.fullmatch(r"(?:[\s,;]|\d{1,18}\b)+", text):
        return False
    numbers = [int(number) for number in re.findall(r"\d+", text)[1:-1]]
    return len(numbers) >= _SHORTEST_COUNT and len({after - before for before, after in pairwise(numbers)}) == 1


def _parts(record: Record) -> list[dict[str, str]]:
    return list(json.loads(record.extras)["message"]["parts"]) if record.extras else []
