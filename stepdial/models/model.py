"""A model as the rest of stepdial sees it: a DSPy engine that buys each reply once, within the run's caps."""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, Self

import dspy
from dspy.lm15 import Request, Response

from stepdial.digest import digest
from stepdial.errors import BadInput, setting
from stepdial.files import home, write_json
from stepdial.models.activity import Activity
from stepdial.models.backends.base import Backend
from stepdial.models.client import Client
from stepdial.models.dialect import SAMPLING, settings_of
from stepdial.models.dspy_compat import build_request, usage_dict
from stepdial.models.embedded import Speed
from stepdial.models.failures import NotStored, Refused, ThinkingRejected
from stepdial.models.ledger import Ledger
from stepdial.models.limits import MOST_TOKENS, OwnLimit, Room
from stepdial.models.lm import Call, Reply, StoredLM, running_trace
from stepdial.models.prices import Price
from stepdial.models.records import CHARACTERS_A_TOKEN, to_response
from stepdial.models.store import Record, ReplyStore
from stepdial.models.thinking import thinking_asked, thinking_setting
from stepdial.models.verbatim import LIMITS, body_in, with_limit

log = logging.getLogger(__name__)

# For requests with no limit of their own, whose cost would otherwise have no ceiling.
MAX_TOKENS = 4096
REASONING_MAX_TOKENS = 16384
COMPLETIONS_MAX_TOKENS = 1024

_previewing = ContextVar("stepdial_previewing", default=False)


class _Previewed(BaseException):
    """Carries a previewed request out. It is no Exception, so it passes the program's and DSPy's handlers."""


class Model:
    """Programs call it through `lm`. The `Client` gets each reply, and `Room` asks again for one that was cut."""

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
        self.served_as = backend.dialect.model
        # Only the table's price has service tiers, and a run's record may give that same price.
        self.price = backend.price if price in (None, backend.price) else price
        self.paid = backend.hosted or (self.price is not None and self.price.most(1, 1) > 0)
        self.embedded = backend.embedded
        self.in_process = backend.embedded is not None
        self.profile = backend.profile
        self.inner_lm = backend.inner_lm
        self.api = backend.dialect.api
        self.client_hint = backend.client_hint
        self.thinking = backend.thinking
        self.concurrency = concurrency or backend.concurrency
        self._backend, self._store, self._ledger = backend, store, ledger
        self._client = Client(backend, store, ledger, self.price, self.concurrency, timeout)
        self.billing = self._client.billing
        self._room = Room(self.name, self._client.served_identity, backend.dialect, store, ledger, self._warn)
        self._default_limits: dict[int, OwnLimit] = {}
        self._previewed: set[str] = set()
        self._warned: set[str] = set()
        self.lm = StoredLM(self.name, self, like=backend.inner_lm)

    # What the model is. In process, these read its files, so they wait until they are asked for.

    @property
    def identity(self) -> str:
        return self._backend.identities[0]

    @property
    def description(self) -> str:
        return self._backend.describe()

    @property
    def takes_text(self) -> bool:
        return self._backend.takes_text

    @property
    def is_reasoning(self) -> bool:
        """Whether it thinks before it answers, as its name or its settings show before any call."""
        return self._backend.is_reasoning

    @property
    def size(self) -> float | None:
        """The weights that a token passes through, if the model runs in process."""
        return self.embedded.size if self.embedded else None

    @property
    def exact_token_counter(self) -> Callable[[str], int] | None:
        return self.embedded.count_tokens if self.embedded else None

    def count_tokens(self, text: str) -> float:
        """The text's tokens: exact in process, and otherwise an estimate."""
        return count(text) if (count := self.exact_token_counter) else len(text) / CHARACTERS_A_TOKEN

    def known_speed(self) -> Speed | None:
        """The speed of a model that runs in process, if it has been measured on this machine."""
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

    # Requests, before any is sent.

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
        elif self.paid or self.api == "messages":  # That API takes no request without one.
            limit = REASONING_MAX_TOKENS if self.is_reasoning or asked.thinks else MAX_TOKENS
        else:
            return None
        limit = max(limit, (asked.budget or 0) + self.profile.reply_limit)
        return self._default_limits.setdefault(limit, OwnLimit(limit))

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

    def worst_cost(self, request: Request) -> float:
        """The dollars that must be free under the cap before the request is sent. 0 if the price is unknown."""
        return self.billing.worst_cost(self._bounded(request))

    # Replies.

    def complete(self, request: Request, rollout_id: object = None) -> Response:
        """Answer a request, as DSPy asks of an engine, and add the call to the running trace."""
        if _previewing.get():
            raise _Previewed(request)
        trace = running_trace()
        if trace.scope and not self.embedded:
            rollout_id = [rollout_id, trace.scope]
        try:
            if trace.logged:
                record, replayed = trace.logged, True
            else:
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

    def stored_call(self, request: Request, repeat: int = 0) -> Call | None:
        """The call as the store has it, with no trip through DSPy. None if there is no reply, or only a refusal."""
        try:
            record, _ = self._whole_record(request, repeat, None, stored_only=True)
        except NotStored:
            return None
        return None if record.finish == "refused" else self._call(request, record, record.finish, True)

    def tell_apart_from(self, rivals: Sequence["Model"]) -> None:
        """From here on, a reply that comes from one of these models stops the run."""
        if names := self._client.names:
            names.rivals = [rival._client.names for rival in rivals if rival._client.names and rival is not self]

    def keep_apart(self, run_id: str) -> None:
        """From here on, replay only what this run bought, and store new replies where no other run will find them."""
        self._client.store_under(f" in the fresh run {run_id}")

    @property
    def activity(self) -> Activity:
        return self._client.activity

    @property
    def warnings(self) -> list[str]:
        """What the replies so far, bought or replayed, mean for a result. Each is also logged when first seen."""
        names = self._client.names
        found = [*([names.warning] if names and names.warning else ()), *sorted(self._warned)]
        found += [
            f'{self.name} does not take the thinking setting "{thinking}" ({said}), so that setting is ruled out.'
            for thinking, said in sorted(self.ruled_out_thinking.items())
        ]
        if timeouts := self._client.timeouts:
            found.append(
                f"Attempts that timed out at {self.name}: {timeouts:,}. They may have been billed, and neither the "
                f"spending nor the caps can count them. Raise {setting('timeout')} if the model is merely slow."
            )
        return found

    @property
    def ruled_out_thinking(self) -> dict[str, str]:
        """The settings of thinking that the model has rejected in this run, with its reasons."""
        return dict(map(json.loads, self._store.recall(self._ruled_out_subject)))

    def rule_out_thinking(self, rejection: ThinkingRejected) -> None:
        self._store.remember(self._ruled_out_subject, json.dumps([rejection.thinking, rejection.said]))

    @property
    def _ruled_out_subject(self) -> str:
        return f"thinking that {self.name} rejected in {self._ledger.run_id}"

    def drop_unpaid_work(self) -> None:
        """End the calls in flight if nothing is paid for them, as when their time is up. Later calls still work."""
        if self.embedded:
            self.embedded.abort()

    def abort(self) -> None:
        """End every wait and refuse new calls. Calls already sent to a server are stored when they return."""
        self._client.stop()
        self._backend.abort()

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _call(self, request: Request, record: Record, finish: Literal["stop", "length"], replayed: bool) -> Call:
        counts = (record.prompt_tokens, record.cached_tokens, record.reply_tokens, record.reasoning_tokens)
        reply = Reply(record.text, finish, *counts)
        return Call(request, reply, replayed, *self.billing.costs(request, record), record.seconds)

    def _whole_record(self, request: Request, repeat: int, rollout: object, stored_only: bool) -> tuple[Record, bool]:
        """The reply with all the room that it needs, and whether it took no new call."""

        def fetch(asked: Request, labels: tuple[str, ...], stored_only: bool) -> tuple[Record, bool]:
            sent = self._seeded(self._bounded(asked), request, repeat, rollout)
            keys = self._client.keys(asked, repeat, [rollout, *labels] if labels else rollout)
            fetched = self._client.fetch(sent, keys, stored_only)
            self._warn_of_unsent(sent)
            return fetched

        return self._room.reply(request, self.limit_for(request), fetch, stored_only)

    def _bounded(self, request: Request) -> Request:
        """The request with the limit on its reply that it is sent with."""
        if request.config.max_tokens is None and (limit := self.limit_for(request)):
            request = replace(request, config=replace(request.config, max_tokens=limit))
        return self._backend.within_limit(request)

    def _seeded(self, request: Request, first: Request, repeat: int, rollout: object) -> Request:
        """The request with a seed of its repeat's own. In process, more room for `first` continues the same sample."""
        if self.embedded:
            seed = int(self._client.keys(first, repeat, rollout)[0][:7], 16)
        elif repeat and request.config.seed is not None:
            seed = request.config.seed + repeat
        else:
            return request
        return replace(request, config=replace(request.config, seed=seed))

    def _warn_of_unsent(self, request: Request) -> None:
        dialect = self._backend.dialect
        unsent = dialect.rejected(request) - {"max_tokens"}
        # Only a measured prompt's own settings are worth a warning, and a value of 1 is the default anyway.
        if body_in(request) is None and settings_of(request) in self._previewed:
            given, fitted = request.config, dialect.fit(request).config
            unsent |= {name for name in SAMPLING if getattr(given, name) not in (getattr(fitted, name), 1)}
        for name in unsent:
            where = f' at the thinking setting "{thinking}"' if (thinking := thinking_setting(request)) else ""
            self._warn(f"{self.name} does not accept {name}{where}, so it was not sent.")

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            log.warning("%s", warning)
