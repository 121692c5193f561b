"""Getting one reply: from the store if it is there, and otherwise by buying it within the run's caps."""

import math
import secrets
import threading
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from dspy.lm15 import Request

from stepdial.errors import ModelError, StepdialError, StorageError
from stepdial.models.activity import Activity
from stepdial.models.backends.base import Backend, Delivery
from stepdial.models.billing import Billing, Overbilling
from stepdial.models.checks import ServedNames, Window
from stepdial.models.dialect import Rejections, settings_of
from stepdial.models.failures import Aborted, NotStored, Refused, Rejected, ThinkingRejected, Transient
from stepdial.models.flex import least_timeout
from stepdial.models.ledger import Ledger, Reservation, Spent
from stepdial.models.prices import Price
from stepdial.models.records import reply_key, request_content
from stepdial.models.retry import Deadlines, RetryPolicy, Throttle
from stepdial.models.store import Record, ReplyStore
from stepdial.models.thinking import asks_to_think
from stepdial.models.timing import timed

TIMEOUT = 180.0
REASONING_TIMEOUT = 600.0
# A call with a larger limit than this gets more time in proportion.
_TOKENS_IN_THAT_TIME = 16384
# Progress says that a reply is awaited once none has come for this long, and for three times the usual time.
SLOW_SECONDS = 20.0
_PROBE = "probe "
# A delivery, and the seconds that it took if those are a server's latency.
_Timed = tuple[Delivery, float | None]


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
        self._backend, self._store, self._ledger = backend, store, ledger
        self._price, self._timeout = price, timeout
        self.served_identity = None if backend.embedded else backend.identities[0]
        self.billing = Billing(price, backend.dialect.model, store, self.served_identity)
        self._overbilling = Overbilling(store, ledger, backend.name, price)
        self._throttle = Throttle(concurrency)
        self._retries = RetryPolicy(backend.describe)
        self._deadlines = Deadlines()
        self._window = Window(lambda probe: self._buy(_PROBE + secrets.token_hex(), probe).prompt_tokens)
        self._in_flight: dict[str, Future[Record]] = {}
        self._stopped = threading.Event()
        self._stop_reason: StepdialError = Aborted("The run was stopped.")
        # Paid attempts that were given up on. The provider may have finished and billed them.
        self.timeouts = 0
        self.names: ServedNames | None = None
        self.store_under("")

    def store_under(self, suffix: str) -> None:
        """Keep the replies, and what is learned of a served model, under its identity with this added."""
        self._suffix = suffix
        if identity := self.served_identity:
            self.names = ServedNames(self._store, identity + suffix, self._backend.dialect.model)
            self._backend.dialect.rejections = Rejections(self._store, identity + suffix)

    def keys(self, request: Request, repeat: int, rollout: object) -> list[str]:
        """Where the store may have the request's reply. A new one goes under the first."""
        contents = map(request_content, (request, *self._backend.same_requests(request)))
        names = [each + self._suffix for each in self._backend.identities]
        return [reply_key(name, content, repeat, rollout) for content in contents for name in names]

    def fetch(self, request: Request, keys: list[str], stored_only: bool) -> tuple[Record, bool]:
        """The reply, and whether it came without a call of its own."""
        record, replayed = (self._look_up(keys), True) if stored_only else self._look_up_or_buy(request, keys)
        if record is None:
            raise NotStored
        self._retries.note_reply(settings_of(request))
        if replayed and self.names:
            self.names.note_replay()
        return record, replayed

    @property
    def activity(self) -> Activity:
        calls, silent = self._throttle.in_flight, self._throttle.silent_seconds
        if engine := self._backend.embedded:
            return Activity(calls, silent, "the model to load" if engine.is_loading else None, engine.tokens_done)
        slow = silent >= max(SLOW_SECONDS, 3 * self._throttle.usual_seconds)
        return Activity(calls, silent, self._retries.waiting_for or ("a slow reply" if slow else None))

    def stop(self, reason: StepdialError | None = None) -> None:
        """End every wait, and fail every later purchase. Calls already sent are still stored."""
        if reason is not None and not self._stopped.is_set():
            self._stop_reason = reason
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        self._deadlines.close()
        self._backend.close()

    def _look_up(self, keys: list[str]) -> Record | None:
        return next(filter(None, map(self._store.get, keys)), None)

    def _look_up_or_buy(self, request: Request, keys: list[str]) -> tuple[Record, bool]:
        """Threads that want the same reply at the same time share one call."""
        mine: Future[Record] = Future()
        if (shared := self._in_flight.setdefault(keys[0], mine)) is not mine:
            return shared.result(), True
        try:
            stored = self._look_up(keys)
            record = stored or self._buy(keys[0], request)
            mine.set_result(record)
            return record, stored is not None
        except BaseException as error:
            mine.set_exception(error)
            raise
        finally:
            del self._in_flight[keys[0]]

    def _buy(self, key: str, request: Request) -> Record:
        """Reserve the cost, try until the reply arrives, settle the bill and store the reply.

        A call keeps its reservation between attempts, so that faults do not change which calls fit under a cap.
        """
        worst, reservation = self.billing.worst_cost(request), None
        surcharge = self._overbilling.surcharge()
        failures: Counter[str] = Counter()
        try:
            while True:
                reservation = reservation or self._ledger.reserve(worst, self._check_stop, surcharge)
                known_rejections = self._backend.dialect.rejected(request)
                try:
                    arrived = self._attempt(key, request)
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
                    return self._accept(key, request, arrived, worst, reservation)
        except ThinkingRejected:  # Calls with other settings may go on.
            raise
        except (ModelError, StorageError) as error:
            self.stop(error)
            raise
        finally:
            self._retries.note_end(key)
            self._ledger.settle(reservation, Spent())

    def _attempt(self, key: str, request: Request) -> _Timed:
        with self._throttle.slot(self._check_stop):
            timeout = self._timeout_for(request)
            send = partial(self._backend.send, request, timeout)
            if self._backend.embedded:
                # Calls are batched in process, so the time of one is mostly that of the others.
                return send(), None
            return self._deadlines.within(timeout, partial(timed, send), partial(self._accept_late, key, request))

    def _timeout_for(self, request: Request) -> float:
        """The seconds that an attempt may take. Raises if it would end too late to be worth starting."""
        backend, ledger = self._backend, self._ledger
        default = REASONING_TIMEOUT if backend.is_reasoning or asks_to_think(request) else TIMEOUT
        default = max(default, REASONING_TIMEOUT * (request.config.max_tokens or 0) / _TOKENS_IN_THAT_TIME)
        default = max(default, least_timeout(request))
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
        self, key: str, request: Request, arrived: _Timed, worst: float, reservation: Reservation | None
    ) -> Record:
        delivery, seconds = arrived
        record = self._bill(self.billing.record(request, delivery.response), worst, reservation)
        try:
            if self.names:
                self.names.check(delivery.server, delivery.response)
            if not key.startswith(_PROBE):
                self._window.require_whole_prompt(request, delivery.response)
        except StepdialError:
            self._store.charge(self._ledger.run_id, record.spent())
            raise
        return self._keep(key, record._replace(seconds=seconds))

    def _accept_late(self, key: str, request: Request, arrived: _Timed) -> None:
        """Keep a reply that came after its deadline, as it is paid for. By then the store may be closed."""
        with suppress(StepdialError):
            self._accept(key, request, arrived, self.billing.worst_cost(request), None)

    def _bill(self, record: Record, worst: float, reservation: Reservation | None, calls: int = 1) -> Record:
        """Settle a bill, after any surcharge has risen, so that the calls that wait for the money see that too."""
        try:
            self._overbilling.note_bill(record, worst)
        finally:
            self._ledger.settle(reservation, record.spent(calls))
        return record

    def _keep(self, key: str, record: Record) -> Record:
        self._retries.note_answer()
        return self._store.put(key, record, run_id=self._ledger.run_id, model=self._backend.identities[0])

    def _wait(self, seconds: float) -> None:
        self._check_stop()
        self._ledger.check_time(seconds + self._throttle.usual_seconds)
        self._stopped.wait(seconds)

    def _check_stop(self) -> None:
        if self._stopped.is_set():
            # A new exception each time: threads cannot share one traceback.
            kind = ModelError if isinstance(self._stop_reason, ModelError) else type(self._stop_reason)
            raise kind(str(self._stop_reason))
