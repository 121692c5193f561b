"""A model as the rest of stepdial sees it: a DSPy engine that buys each reply once, within the run's caps."""

import json
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import dspy
from dspy.lm15 import Request, Response

from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import home, write_json
from stepdial.models.backends.base import Backend
from stepdial.models.client import Client
from stepdial.models.dialect import settings_of
from stepdial.models.dspy_compat import build_request, usage_dict
from stepdial.models.embedded import Speed
from stepdial.models.failures import NotStored, Refused, ThinkingRejected
from stepdial.models.ledger import Ledger
from stepdial.models.limits import MOST_TOKENS, OwnLimit, with_limit
from stepdial.models.lm import StoredLM
from stepdial.models.prices import Price
from stepdial.models.records import CHARACTERS_A_TOKEN, reply_key, request_content, to_response
from stepdial.models.room import Room
from stepdial.models.store import Record, ReplyStore
from stepdial.models.thinking import Control, thinking_asked, thinking_setting
from stepdial.models.trace import Call, Reply, running_trace
from stepdial.models.verbatim import LIMITS, body_in

log = logging.getLogger(__name__)

# For requests with no limit of their own, whose cost would otherwise have no ceiling.
MAX_TOKENS = 4096
REASONING_MAX_TOKENS = 16384
COMPLETIONS_MAX_TOKENS = 1024
_SAMPLING = ("temperature", "top_p", "top_k")

_previewing = ContextVar("stepdial_previewing", default=False)


class _Previewed(BaseException):
    """Not an Exception, so that it passes through the program's and DSPy's handlers."""


class Model:
    def __init__(
        self,
        backend: Backend,
        *,
        store: ReplyStore,
        ledger: Ledger,
        price: Price | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
    ) -> None:
        self.name = backend.name
        # Only the table's price has service tiers, and a run's record may give that same price.
        self.price = backend.price if price in (None, backend.price) else price
        self.paid = backend.hosted or (self.price is not None and self.price.most(1, 1) > 0)
        self.embedded = backend.embedded
        self.in_process = backend.embedded is not None
        self.profile = backend.profile
        self.inner_lm = backend.inner_lm
        self.client_hint = backend.client_hint
        self.concurrency = concurrency or backend.concurrency
        self._backend = backend
        self._store = store
        self._ledger = ledger
        self._client = Client(backend, store, ledger, self.price, self.concurrency, timeout)
        self.billing = self._client.billing
        self._in_flight: dict[str, Future[Record]] = {}
        self._lock = threading.Lock()
        self._key_suffix = ""
        self._room = Room(backend, store, ledger)
        self._default_limits: dict[int, OwnLimit] = {}
        self._previewed: set[str] = set()
        self._unsent: set[str] = set()
        self.lm = StoredLM(self.name, self, like=backend.inner_lm)

    @cached_property
    def _identities(self) -> list[str]:
        return self._backend.identities()

    @property
    def identity(self) -> str:
        return self._identities[0]

    @property
    def description(self) -> str:
        return self._backend.describe()

    @property
    def takes_text(self) -> bool:
        return self._backend.takes_text

    @property
    def takes_bodies(self) -> bool:
        """Whether a request body can be passed on as it was written."""
        return self.inner_lm is None

    @property
    def is_reasoning(self) -> bool:
        """Known from the model's name or settings, so it is the same before the first call as after."""
        return self._backend.is_reasoning

    @property
    def waiting_for(self) -> str | None:
        """What holds the calls up, in words that follow "waiting for". None while replies are coming."""
        return self._client.waiting_for

    @property
    def warnings(self) -> list[str]:
        """What the replies so far, bought or replayed, mean for a result. Each is also logged when first seen."""
        names = self._client.names
        found = [*([names.warning] if names and names.warning else ()), *self._room.warnings.values()]
        found += sorted(self._unsent)
        found += [
            f'{self.name} does not take the thinking setting "{setting}" ({said}), so that setting is ruled out.'
            for setting, said in sorted(self.ruled_out_thinking.items())
        ]
        if timeouts := self._client.timeouts:
            found.append(
                f"Attempts that timed out at {self.name}: {timeouts:,}. They may have been billed, and neither the "
                "spending nor the caps can count them. Raise --timeout if the model is merely slow."
            )
        return found

    @property
    def thinking(self) -> Control:
        return self._backend.thinking

    @property
    def ruled_out_thinking(self) -> dict[str, str]:
        """The settings of thinking that the model has rejected in this run, with its reasons."""
        return dict(map(json.loads, self._store.recall(self._ruled_out_subject)))

    def rule_out_thinking(self, rejection: ThinkingRejected) -> None:
        self._store.remember(self._ruled_out_subject, json.dumps([rejection.thinking, rejection.said]))

    @property
    def _ruled_out_subject(self) -> str:
        return f"thinking that {self.name} rejected in {self._ledger.run_id}"

    @property
    def size(self) -> float | None:
        """The weights that a token passes through, where they are at hand."""
        return self.embedded.size if self.embedded else None

    @property
    def served_as(self) -> str:
        return self._backend.dialect.model

    def check(self, options: dict[str, Any]) -> None:
        """Raise BadInput, with no call, if these options of a predictor cannot be sent."""
        self._backend.check(build_request(self.lm, "?", options))

    def own_limit(self, limit: int, most: int | None = None) -> OwnLimit:
        """A limit of stepdial's own choice, which is raised if it cuts a reply. It never passes `most` or the LM's."""
        return OwnLimit(limit, most or next(filter(None, map(self.lm.kwargs.get, LIMITS)), MOST_TOKENS))

    def limit_for(self, request: Request) -> int | None:
        """The request's limit, or else the one that it is given."""
        if request.config.max_tokens is not None:
            return request.config.max_tokens
        asked = thinking_asked(request)
        if self._backend.dialect.api == "completions" and not self.embedded:
            limit = COMPLETIONS_MAX_TOKENS  # That API's own default is 16 tokens.
        elif self.paid:
            limit = REASONING_MAX_TOKENS if self.is_reasoning or asked.thinks else MAX_TOKENS
        else:
            return None
        limit = max(limit, (asked.budget or 0) + self.profile.reply_limit)
        return self._default_limits.setdefault(limit, OwnLimit(limit))

    def tell_apart_from(self, rivals: Sequence["Model"]) -> None:
        """From here on, a reply that comes from one of these models stops the run."""
        if names := self._client.names:
            names.rivals = [rival._client.names for rival in rivals if rival._client.names and rival is not self]

    def keep_apart(self, run_id: str) -> None:
        """From here on, replay only what this run bought, and store new replies where no other run will find them."""
        self._key_suffix = f" in the fresh run {run_id}"
        self._client.recall_facts(self._key_suffix)

    # What DSPy's adapters ask of an engine.

    @property
    def supports_reasoning(self) -> bool:
        return self.inner_lm.supports_reasoning if self.inner_lm else self.is_reasoning

    @property
    def supports_function_calling(self) -> bool:
        return self.inner_lm.supports_function_calling if self.inner_lm else self._backend.hosted

    @property
    def supports_response_schema(self) -> bool:
        return self.inner_lm.supports_response_schema if self.inner_lm else not (self.embedded or self.takes_text)

    @property
    def supported_params(self) -> set[str]:
        if self.inner_lm:
            return self.inner_lm.supported_params
        plain = {"max_tokens", "temperature", "top_p", "stop", "seed"}
        return plain | {"response_format"} if self.supports_response_schema else plain

    def complete(self, request: Request, rollout_id: object = None) -> Response:
        if _previewing.get():
            raise _Previewed(request)
        trace = running_trace()
        if trace.scope and not self.embedded:
            rollout_id = [rollout_id, trace.scope]
        try:
            record, replayed = self._whole_record(request, trace.repeat, rollout_id, trace.stored_only)
            if record.finish == "refused":
                raise Refused(f"A content filter refused the prompt{f' ({record.text})' if record.text else ''}.")
        except Exception as error:
            if isinstance(error, ThinkingRejected):
                error.model, error.thinking = self.name, thinking_setting(request)
            trace.failure = error
            raise
        trace.calls.append(self._call(request, record, record.finish, replayed))
        response = to_response(record, request.model)
        if not replayed and (tracker := dspy.settings.usage_tracker):
            tracker.add_usage(self.lm.model, usage_dict(response))
        return response

    def preview(self, program_call: Callable[[], object]) -> Request:
        """The first request that `program_call` would send to this model. Nothing is sent."""
        token = _previewing.set(True)
        try:
            with dspy.context(lm=self.lm):
                program_call()
        except _Previewed as previewed:
            self._previewed.add(settings_of(self._bounded(previewed.args[0])))
            return previewed.args[0]
        finally:
            _previewing.reset(token)
        raise BadInput("The program made no call to the model, so it has no prompt to measure.")

    def request_body(self, request: Request) -> dict[str, Any]:
        """The JSON that an OpenAI-compatible server is sent, or would be if this model were behind one."""
        limit = self.limit_for(request)
        if isinstance(limit, OwnLimit) and limit.needed:
            request = with_limit(request, OwnLimit(limit.needed, limit.most))
        sent = self._bounded(request)
        return self._backend.dialect.body(sent)

    @property
    def exact_token_counter(self) -> Callable[[str], int] | None:
        return self.embedded.count_tokens if self.embedded else None

    def count_tokens(self, text: str) -> float:
        """Exact where the tokenizer is at hand, and otherwise an estimate."""
        return count(text) if (count := self.exact_token_counter) else len(text) / CHARACTERS_A_TOKEN

    def known_speed(self) -> Speed | None:
        """As last measured on this machine. Only a slow model has one."""
        with suppress(OSError, ValueError, TypeError):
            return Speed(**json.loads(self._speed_file().read_text())) if self.embedded else None
        return None

    def measure_speed(self) -> Speed:
        assert self.embedded is not None
        speed = self.embedded.measure_speed()
        write_json(self._speed_file(), asdict(speed))
        return speed

    def _speed_file(self) -> Path:
        return home() / "speeds" / f"{digest(self.identity)}.json"

    def drop_unpaid_work(self) -> None:
        """End the calls in flight if nothing is paid for them, as when their time is up. Later calls still work."""
        if self.embedded:
            self.embedded.abort()

    def worst_cost(self, request: Request) -> float:
        """The dollars that must be free under the cap before the request is sent. 0 if the price is unknown."""
        return self._client.worst_cost(self._bounded(request))

    def has_room_for(self, request: Request, calls: int) -> bool:
        """Whether the caps are far above this many calls of the request's size, even at their worst cost."""
        return self._ledger.is_far_above(calls, calls * self.worst_cost(request))

    def stored_call(self, request: Request, repeat: int = 0) -> Call | None:
        """The call as the store has it, with no trip through DSPy. None if there is no reply, or only a refusal."""
        try:
            record, _ = self._whole_record(request, repeat, None, stored_only=True)
        except NotStored:
            return None
        return None if record.finish == "refused" else self._call(request, record, record.finish, True)

    def abort(self) -> None:
        """End every wait and refuse new calls. Calls already sent to a server are stored when they return."""
        self._client.stop()
        self._backend.abort()

    def close(self) -> None:
        self._client.stop()
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _call(self, request: Request, record: Record, finish: Literal["stop", "length"], replayed: bool) -> Call:
        counts = (record.prompt_tokens, record.cached_tokens, record.reply_tokens, record.reasoning_tokens)
        return Call(request, Reply(record.text, finish, *counts), replayed, *self.billing.costs(request, record))

    def _keys(self, request: Request, repeat: int, rollout_id: object) -> list[str]:
        content = request_content(request)
        return [reply_key(identity + self._key_suffix, content, repeat, rollout_id) for identity in self._identities]

    def _look_up(self, keys: list[str]) -> Record | None:
        return next(filter(None, map(self._store.get, keys)), None)

    def _whole_record(self, request: Request, repeat: int, rollout: object, stored_only: bool) -> tuple[Record, bool]:
        def fetch(asked: Request, labels: tuple[str, ...], stored_only: bool) -> tuple[Record, bool]:
            sent = self._seeded(self._bounded(asked), request, repeat, rollout)
            keys = self._keys(asked, repeat, [rollout, *labels] if labels else rollout)
            record, replayed = self._record_for(sent, keys, stored_only)
            self._client.note_reply(sent, replayed)
            self._note_unsent(sent)
            return record, replayed

        return self._room.reply(request, self.limit_for(request), fetch, stored_only)

    def _note_unsent(self, request: Request) -> None:
        dialect = self._backend.dialect
        unsent = set(dialect.rejected(request) - {"max_tokens"})
        # Of what a model is known not to take, only a prompt's own settings are news. A temperature of 1 is its own.
        if body_in(request) is None and settings_of(request) in self._previewed:
            given, fitted = request.config, dialect.fit(request).config
            unsent |= {name for name in _SAMPLING if getattr(given, name) not in (getattr(fitted, name), 1)}
        for name in unsent:
            where = f' at the thinking setting "{setting}"' if (setting := thinking_setting(request)) else ""
            warning = f"{self.name} does not accept {name}{where}, so it was not sent."
            if warning not in self._unsent:
                self._unsent.add(warning)
                log.warning("%s", warning)

    def _record_for(self, request: Request, keys: list[str], stored_only: bool) -> tuple[Record, bool]:
        """The reply, and whether it came without a call of its own."""
        if stored_only:
            if (stored := self._look_up(keys)) is None:
                raise NotStored
            return stored, True
        key = keys[0]
        mine: Future[Record] = Future()
        with self._lock:
            shared = self._in_flight.setdefault(key, mine)
        if shared is not mine:
            return shared.result(), True
        try:
            stored = self._look_up(keys)
            record = stored or self._client.buy(key, request)
            mine.set_result(record)
            return record, stored is not None
        except BaseException as error:
            mine.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._in_flight[key]

    def _bounded(self, request: Request) -> Request:
        if request.config.max_tokens is None and (limit := self.limit_for(request)):
            request = replace(request, config=replace(request.config, max_tokens=limit))
        return self._backend.within_limit(request)

    def _seeded(self, request: Request, first: Request, repeat: int, rollout: object) -> Request:
        """Repeats must be independent samples. In process, more room for `first` continues the same sample."""
        if self.embedded:
            seed = int(self._keys(first, repeat, rollout)[0][:7], 16)
        elif repeat and request.config.seed is not None:
            seed = request.config.seed + repeat
        else:
            return request
        return replace(request, config=replace(request.config, seed=seed))
