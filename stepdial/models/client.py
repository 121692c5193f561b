"""Buying one reply: reserve its cost, try until it arrives, store it, and settle the bill."""

import logging
import math
import threading
from collections import Counter

from dspy.lm15 import Request

from stepdial.errors import ModelError, StepdialError, StorageError
from stepdial.models.backends.base import Backend
from stepdial.models.failures import Aborted, Refused, Rejected, Transient
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.prices import Price
from stepdial.models.records import request_content, to_record
from stepdial.models.retry import RetryPolicy
from stepdial.models.store import Record, ReplyStore
from stepdial.models.throttle import Throttle
from stepdial.models.wire import asks_to_think

log = logging.getLogger(__name__)

# Room for what a chat template adds that the request does not show, such as a default system prompt.
_TEMPLATE_TOKENS = 128
TIMEOUT = 180.0
REASONING_TIMEOUT = 600.0


def _settings(request: Request) -> tuple[object, ...]:
    config = request.config
    return (config.temperature, config.stop, config.reasoning, bool(config.response_format), bool(request.tools))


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
        self._learning = threading.Lock()
        self._stopped = threading.Event()
        self._stop_reason: StepdialError = Aborted("The run was stopped.")

    def stop(self, reason: StepdialError | None = None) -> None:
        """End every wait, and fail every later purchase. Calls already sent are still stored."""
        if reason is not None and not self._stopped.is_set():
            self._stop_reason = reason
        self._stopped.set()

    def note_reply(self, request: Request) -> None:
        self._retries.note_reply(_settings(request))

    def cost(self, record: Record) -> float | None:
        if self._price is None:
            return None
        return self._price.cost(
            record.prompt_tokens, record.reply_tokens, record.cached_tokens, record.cache_write_tokens
        )

    def worst_cost(self, request: Request) -> float:
        if self._price is None or not self._price.most(1, 1):
            return 0.0
        # No tokenizer makes more tokens than there are bytes, and the JSON around a message outweighs its framing.
        prompt_tokens = len(request_content(request)) + _TEMPLATE_TOKENS
        return self._price.most(prompt_tokens, self._backend.most_reply_tokens(request))

    def buy(self, key: str, request: Request, identity: str) -> Record:
        """A call keeps its reservation between attempts, so that faults do not change which calls fit under a cap."""
        worst, reserved, billed = self.worst_cost(request), False, Spent()
        failures: Counter[str] = Counter()
        try:
            while True:
                if not reserved:
                    self._ledger.reserve(worst, self._check_stop)
                    reserved = True
                known_rejections = self._backend.dialect.rejected
                try:
                    record = self._attempt(request)
                except Rejected as rejection:
                    if not rejection.setting or rejection.setting in known_rejections:
                        raise self._retries.error_for(rejection, _settings(request)) from None
                    self._do_without(rejection.setting, identity)
                except Transient as fault:
                    if fault.billed is not None:
                        wasted, reserved = self._priced(to_record(request, fault.billed)).spent(calls=0), False
                        self._ledger.settle(worst, wasted)
                        self._store.charge(self._ledger.run_id, wasted)
                    self._wait(self._retries.wait_after(fault, key, failures))
                else:
                    self._retries.note_answer()
                    billed = record.spent()
                    return self._store.put(key, record, run_id=self._ledger.run_id, model=identity)
        except (ModelError, StorageError) as error:
            self.stop(error)
            raise
        finally:
            if reserved:
                self._ledger.settle(worst, billed)

    def _priced(self, record: Record) -> Record:
        return record._replace(cost=self.cost(record))

    def _attempt(self, request: Request) -> Record:
        self._backend.get_ready()
        with self._throttle.slot(self._check_stop):
            timeout = self._timeout_for(request)
            if self._ledger.max_minutes is not None:
                usual = self._throttle.usual_seconds
                # In process, calls share the processor, so the first of a new batch beats the usual time.
                self._ledger.check_time(min(usual, self._throttle.queue_seconds) if self._backend.embedded else usual)
                # A hung call must not eat the time kept back, but one already paid for is worth a short wait.
                grace = 0.0 if self._backend.embedded else min(3 * usual, self._ledger.seconds_left)
                timeout = min(timeout, max(self._ledger.usable_seconds, grace, 0.01))
            try:
                response = self._backend.send(request, timeout)
            except Refused as refusal:
                return self._priced(Record(str(refusal), "refused"))
        return self._priced(to_record(request, response))

    def _timeout_for(self, request: Request) -> float:
        if self._backend.embedded:
            return math.inf
        thinks = self._backend.is_reasoning or asks_to_think(request)
        return self._timeout or (REASONING_TIMEOUT if thinks else TIMEOUT)

    def _wait(self, seconds: float) -> None:
        self._check_stop()
        self._ledger.check_time(seconds + self._throttle.usual_seconds)
        self._stopped.wait(seconds)

    def _do_without(self, setting: str, identity: str) -> None:
        dialect = self._backend.dialect
        with self._learning:
            if setting not in dialect.rejected:
                dialect.rejected |= {setting}
                self._store.remember(f"rejected by {identity}", setting)
                if setting in ("temperature", "top_p"):
                    log.warning("%s does not accept %s, so it uses its own.", self._backend.name, setting)

    def _check_stop(self) -> None:
        if self._stopped.is_set():
            # A new exception each time: threads cannot share one traceback.
            kind = ModelError if isinstance(self._stop_reason, ModelError) else type(self._stop_reason)
            raise kind(str(self._stop_reason))
