"""What a model's bills show about a server that charges for more tokens than a request allows."""

import logging
import threading

from stepdial.models.ledger import Ledger, Surcharge
from stepdial.models.prices import Price
from stepdial.models.store import Record, ReplyStore

log = logging.getLogger(__name__)

# About the most that any model writes in one reply.
LONGEST_REPLY_TOKENS = 128_000
# A server that ignores the limit writes replies of any length, so the next may be dearer than any so far.
HEADROOM = 2


class Overbilling:
    """Keeps a Surcharge up to date. It fears the longest possible reply, and half as much after each bill."""

    def __init__(self, store: ReplyStore, ledger: Ledger, model: str, price: Price | None) -> None:
        self._store, self._ledger, self._model = store, ledger, model
        self._longest_reply = price.most(0, LONGEST_REPLY_TOKENS) if price else 0.0
        self._surcharge: Surcharge | None = None
        self._lock = threading.Lock()

    @property
    def _subject(self) -> str:
        return f"overbilled to {self._ledger.run_id} by {self._model}"

    def surcharge(self) -> Surcharge:
        """What earlier invocations saw is recalled at the first call, as a run gets its id after its models."""
        with self._lock:
            if self._surcharge is None:
                seen = max(map(float, self._store.recall(self._subject)), default=0.0)
                self._surcharge = Surcharge(seen, max(HEADROOM * seen, self._longest_reply))
            return self._surcharge

    def note_bill(self, record: Record, worst_cost: float) -> None:
        if not (record.cost and record.reply_tokens and self._longest_reply):
            return
        surcharge = self.surcharge()
        with self._lock:
            earlier = surcharge.seen
            if record.cost > max(worst_cost, earlier):
                surcharge.seen = record.cost
            # One short reply does not show that the limit is kept. An overbilled one shows what to expect.
            surcharge.feared = HEADROOM * surcharge.seen or surcharge.feared / 2
            if surcharge.seen == earlier:
                return
        if not earlier:
            log.warning(
                "%s billed %s prompt and %s reply tokens for one call, which is more than the request allows. "
                "Later calls reserve that much under the dollar cap.",
                self._model,
                f"{record.prompt_tokens:,}",
                f"{record.reply_tokens:,}",
            )
        self._store.remember(self._subject, repr(record.cost))
