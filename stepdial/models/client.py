"""Buying one reply: reserve its cost, try until it arrives, store it, and settle the bill."""

import math
import secrets
import threading
from collections import Counter
from contextlib import suppress
from functools import cached_property, partial

from dspy.lm15 import Request

from stepdial.errors import ModelError, StepdialError, StorageError
from stepdial.models.backends.base import Backend, Delivery
from stepdial.models.billing import Billing
from stepdial.models.deadline import within
from stepdial.models.dialect import Rejections, settings_of
from stepdial.models.failures import Aborted, Refused, Rejected, ThinkingRejected, Transient
from stepdial.models.ledger import Ledger, Reservation, Spent
from stepdial.models.overbilling import Overbilling
from stepdial.models.prices import Price
from stepdial.models.records import request_content
from stepdial.models.retry import RetryPolicy
from stepdial.models.served_names import ServedNames
from stepdial.models.store import Record, ReplyStore
from stepdial.models.thinking import asks_to_think
from stepdial.models.throttle import Throttle
from stepdial.models.window import Window

# Room for what a chat template adds that the request does not show, such as a default system prompt.
_TEMPLATE_TOKENS = 128
TIMEOUT = 180.0
REASONING_TIMEOUT = 600.0
# A call with a larger limit than this gets more time in proportion.
_TOKENS_IN_THAT_TIME = 16384
# Progress says that a reply is awaited once none has come for this long, and for three times the usual time.
SLOW_SECONDS = 20.0
_PROBE = "probe "


class Client:
    def __init__(
        self,
        backend: Backend,
        store: ReplyStore,
        ledger: Ledger,
        price: Price | None,
        concurrency: int,
        timeout: float | None,
    ) -> None:
        self._backend = backend
        self._store = store
        self._ledger = ledger
        self._price = price
        self._timeout = timeout
        self._throttle = Throttle(concurrency)
        self._retries = RetryPolicy(backend.describe)
        self.names: ServedNames | None = None
        self.recall_facts()
        self._window = Window(lambda probe: self.buy(_PROBE + secrets.token_hex(), probe).prompt_tokens)
        self.billing = Billing(price, backend.dialect.model, store, None if backend.embedded else self._identity)
        self._overbilling = Overbilling(store, ledger, backend.name, price)
        # Paid attempts that were given up on. The provider may have finished and billed them.
        self.timeouts = 0
        self._stopped = threading.Event()
        self._stop_reason: StepdialError = Aborted("The run was stopped.")

    @cached_property
    def _identity(self) -> str:
        return self._backend.identities()[0]

    def recall_facts(self, suffix: str = "") -> None:
        """What is known of a served model. A `suffix` keeps that apart from what other runs have learned."""
        if not self._backend.embedded:
            self.names = ServedNames(self._store, self._identity + suffix, self._backend.dialect.model)
            self._backend.dialect.rejections = Rejections(self._store, self._identity + suffix)

    @property
    def waiting_for(self) -> str | None:
        slow = self._throttle.silent_seconds >= max(SLOW_SECONDS, 3 * self._throttle.usual_seconds)
        return self._retries.waiting_for or ("a slow reply" if slow and not self._backend.embedded else None)

    def stop(self, reason: StepdialError | None = None) -> None:
        """End every wait, and fail every later purchase. Calls already sent are still stored."""
        if reason is not None and not self._stopped.is_set():
            self._stop_reason = reason
        self._stopped.set()

    def note_reply(self, request: Request, replayed: bool) -> None:
        self._retries.note_reply(settings_of(request))
        if replayed and self.names:
            self.names.note_replay()

    def worst_cost(self, request: Request) -> float:
        if self._price is None or not self._price.most(1, 1):
            return 0.0
        # No tokenizer makes more tokens than there are bytes, and the JSON around a message outweighs its framing.
        prompt_tokens = len(request_content(request)) + _TEMPLATE_TOKENS
        return self.billing.most(request, prompt_tokens, request.config.max_tokens or 0)

    def buy(self, key: str, request: Request) -> Record:
        """A call keeps its reservation between attempts, so that faults do not change which calls fit under a cap."""
        worst, reservation = self.worst_cost(request), None
        surcharge = self._overbilling.surcharge()
        failures: Counter[str] = Counter()
        try:
            while True:
                reservation = reservation or self._ledger.reserve(worst, self._check_stop, surcharge)
                known_rejections = self._backend.dialect.rejected(request)
                try:
                    delivery = self._attempt(key, request)
                except Refused as refusal:
                    refused = Record(str(refusal), "refused", cost=0.0 if self._price else None)
                    return self._keep(key, self._bill(refused, worst, reservation))
                except Rejected as rejection:
                    rejections = self._backend.dialect.rejections
                    if not (rejections and rejection.setting) or rejection.setting in known_rejections:
                        raise self._retries.error_for(rejection, settings_of(request)) from None
                    rejections.learn(request, rejection.setting)
                except Transient as fault:
                    self.timeouts += fault.kind == "timeout" and bool(worst)
                    if fault.billed is not None:
                        wasted = self._bill(self.billing.record(request, fault.billed), worst, reservation, calls=0)
                        self._store.charge(self._ledger.run_id, wasted.spent(calls=0))
                        reservation = None
                    self._wait(self._retries.wait_after(fault, key, failures, self._throttle.in_flight > 0))
                else:
                    return self._accept(key, request, delivery, worst, reservation)
        except ThinkingRejected:  # Calls with other settings may go on.
            raise
        except (ModelError, StorageError) as error:
            self.stop(error)
            raise
        finally:
            self._retries.note_end(key)
            self._ledger.settle(reservation, Spent())

    def _attempt(self, key: str, request: Request) -> Delivery:
        with self._throttle.slot(self._check_stop):
            timeout = self._timeout_for(request)
            send = partial(self._backend.send, request, timeout)
            return send() if self._backend.embedded else within(timeout, send, partial(self._accept_late, key, request))

    def _timeout_for(self, request: Request) -> float:
        """Raises if the call would end too late to be worth starting."""
        backend, ledger = self._backend, self._ledger
        default = REASONING_TIMEOUT if backend.is_reasoning or asks_to_think(request) else TIMEOUT
        default = max(default, REASONING_TIMEOUT * (request.config.max_tokens or 0) / _TOKENS_IN_THAT_TIME)
        timeout = math.inf if backend.embedded else self._timeout or backend.default_timeout or default
        if ledger.max_minutes is None:
            return timeout
        usual = self._throttle.usual_seconds
        # In process, calls share the processor, so the first of a new batch beats the usual time.
        ledger.check_time(min(usual, self._throttle.queue_seconds) if backend.embedded else usual)
        # A hung call must not eat the time kept back, but one already paid for is worth a short wait.
        grace = 0.0 if backend.embedded else min(3 * usual, ledger.seconds_left)
        return min(timeout, max(ledger.usable_seconds, grace, 0.01))

    def _accept(
        self, key: str, request: Request, delivery: Delivery, worst: float, reservation: Reservation | None
    ) -> Record:
        record = self._bill(self.billing.record(request, delivery.response), worst, reservation)
        try:
            if self.names:
                self.names.check(delivery.server, delivery.response)
            if not key.startswith(_PROBE):
                self._window.require_whole_prompt(request, delivery.response)
        except StepdialError:
            self._store.charge(self._ledger.run_id, record.spent())
            raise
        return self._keep(key, record)

    def _accept_late(self, key: str, request: Request, delivery: Delivery) -> None:
        """A reply that comes after its deadline is still paid for. By then the store may be closed."""
        with suppress(StepdialError):
            self._accept(key, request, delivery, self.worst_cost(request), None)

    def _bill(self, record: Record, worst: float, reservation: Reservation | None, calls: int = 1) -> Record:
        """The bill is learned from before the calls that wait for it are let go."""
        try:
            self._overbilling.note_bill(record, worst)
        finally:
            self._ledger.settle(reservation, record.spent(calls))
        return record

    def _keep(self, key: str, record: Record) -> Record:
        self._retries.note_answer()
        return self._store.put(key, record, run_id=self._ledger.run_id, model=self._identity)

    def _wait(self, seconds: float) -> None:
        self._check_stop()
        self._ledger.check_time(seconds + self._throttle.usual_seconds)
        self._stopped.wait(seconds)

    def _check_stop(self) -> None:
        if self._stopped.is_set():
            # A new exception each time: threads cannot share one traceback.
            kind = ModelError if isinstance(self._stop_reason, ModelError) else type(self._stop_reason)
            raise kind(str(self._stop_reason))
