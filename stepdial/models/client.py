"""Buying one reply: reserve its cost, try until it arrives, store it, and settle the bill."""

import logging
import math
import threading
from collections import Counter

from dspy.lm15 import Request

from stepdial.errors import ModelError, StepdialError, StorageError
from stepdial.models import pacing
from stepdial.models.backend import Backend
from stepdial.models.failures import Aborted, CallFailed, Refused
from stepdial.models.faults import Rejected, Transient
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.prices import Price
from stepdial.models.records import request_content, to_record
from stepdial.models.store import Record, ReplyStore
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
        self._throttle = pacing.Throttle(concurrency)
        self._outage = pacing.Outage()
        self._working_settings: set[tuple[object, ...]] = set()
        self._learning = threading.Lock()
        self._stopped = threading.Event()
        self._stop_reason: StepdialError = Aborted("The run was stopped.")

    def stop(self, reason: StepdialError | None = None) -> None:
        """End every wait, and fail every later purchase. Calls already sent are still stored."""
        if reason is not None and not self._stopped.is_set():
            self._stop_reason = reason
        self._stopped.set()

    def note_reply(self, request: Request) -> None:
        """Learn from any reply, bought or replayed, that the model is of use."""
        self._working_settings.add(_settings(request))
        self._outage.note_progress()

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
        worst = self.worst_cost(request)
        failures: Counter[bool] = Counter()
        while True:
            self._ledger.reserve(worst, self._check_stop)
            billed = Spent()
            try:
                record, fault = self._try_until_billed(key, request, identity, failures)
                record = record._replace(cost=self.cost(record))
                billed = record.spent(calls=0 if fault else 1)
                if fault is None:
                    return self._store.put(key, record, run_id=self._ledger.run_id, model=identity)
                self._store.charge(self._ledger.run_id, billed)
            except (ModelError, StorageError) as error:
                self.stop(error)
                raise
            finally:
                self._ledger.settle(worst, billed)
            # The failed attempt used up the reservation, so the next needs one of its own.
            self._wait_to_retry(key, fault, failures)

    def _try_until_billed(
        self, key: str, request: Request, identity: str, failures: Counter[bool]
    ) -> tuple[Record, Transient | None]:
        self._backend.get_ready()
        while True:
            known_rejections = self._backend.dialect.rejected
            try:
                record = self._attempt(request)
            except Refused as refusal:
                record = Record(str(refusal), "refused")
            except Rejected as rejection:
                if rejection.setting and rejection.setting not in known_rejections:
                    self._do_without(rejection.setting, identity)
                    continue
                # If these settings have worked, the fault lies with this one prompt, which must not block the run.
                if _settings(request) in self._working_settings and not self._outage.gives_up_on_all():
                    raise CallFailed(str(rejection)) from None
                raise
            except Transient as fault:
                if fault.billed is not None:
                    return to_record(request, fault.billed), fault
                self._wait_to_retry(key, fault, failures)
                continue
            self._outage.end()
            return record, None

    def _attempt(self, request: Request) -> Record:
        with self._throttle.slot(self._check_stop):
            timeout = self._timeout_for(request)
            if self._ledger.max_minutes is not None:
                usual = self._throttle.usual_seconds
                # In process, calls share the processor, so the first of a new batch beats the usual time.
                self._ledger.check_time(min(usual, self._throttle.queue_seconds) if self._backend.embedded else usual)
                # A hung call must not eat the time kept back, but one already paid for is worth a short wait.
                grace = 0.0 if self._backend.embedded else min(3 * usual, self._ledger.seconds_left)
                timeout = min(timeout, max(self._ledger.usable_seconds, grace, 0.01))
            response = self._backend.send(request, timeout)
        return to_record(request, response)

    def _timeout_for(self, request: Request) -> float:
        if self._backend.embedded:
            return math.inf
        thinks = self._backend.is_reasoning or asks_to_think(request)
        return self._timeout or (REASONING_TIMEOUT if thinks else TIMEOUT)

    def _wait_to_retry(self, key: str, fault: Transient, failures: Counter[bool]) -> None:
        rate_limited = fault.kind == "rate_limit"
        failures[rate_limited] += 1
        wait = pacing.back_off(fault, failures[rate_limited])
        used_up = failures[rate_limited] >= (pacing.RATE_LIMITED_ATTEMPTS if rate_limited else pacing.ATTEMPTS)
        if self._outage.proves_dead(fault, key) or (used_up and self._outage.gives_up_on_all()):
            fixes = {"rate_limit": "Lower --concurrency or raise the account's limit", "timeout": "Raise --timeout"}
            fix = fixes.get(fault.kind, "Check that the server is running and that its address is right")
            self.stop(
                ModelError(
                    f"No replies are coming from {self._backend.describe()} ({fault}). "
                    f"{fix}, then run the same command again."
                )
            )
        self._check_stop()
        if used_up:
            raise CallFailed(f"No reply after {failures.total()} attempts. The last ended in {fault}.")
        self._ledger.check_time(wait + self._throttle.usual_seconds)
        self._stopped.wait(wait)
        self._check_stop()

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
