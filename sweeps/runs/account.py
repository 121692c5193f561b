"""What a run has paid for. The reply store is the account, and a folder keeps copies for when it meets another."""

from __future__ import annotations

import math
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from stepdial.errors import StorageError
from stepdial.models.ledger import Spent
from stepdial.models.store import ReplyStore

# What the run spent in each store, by the store's name.
Copies = dict[str, dict[str, Any]]
_STORE_NAME = "name of this store"


def recorded_spending(row: Mapping[str, Any]) -> Spent:
    """The spending that a folder states. It counts toward the caps, which an amount under zero would raise."""
    with suppress(TypeError, AttributeError):
        if all(amount is None or 0 <= amount < math.inf for amount in row.values()):
            return Spent(**row)
    raise StorageError(
        f"The folder's record of its spending is damaged: {row}. Choose another --out: the stored replies are "
        "replayed for free."
    )


@dataclass(frozen=True)
class Account:
    store: ReplyStore
    run_id: str

    def spent(self, copies: Copies) -> Spent:
        """All that the run has paid for, whichever reply stores its invocations used."""
        names = self.store.recall(_STORE_NAME)
        elsewhere = (recorded_spending(row) for name, row in copies.items() if name not in names)
        return sum(elsewhere, self.store.spent(self.run_id))

    def copied(self, copies: Copies) -> Copies:
        """With this store's account as it stands."""
        if not self.store.recall(_STORE_NAME):
            self.store.remember(_STORE_NAME, secrets.token_hex(8))
        return copies | {self.store.recall(_STORE_NAME)[0]: asdict(self.store.spent(self.run_id))}

    def carried_over(self, last_result: Mapping[str, Any]) -> Copies:
        """Release 0.1 kept no copy of the account. Its last result has one, which matters if this store has less."""
        earlier = Spent(**last_result["spent"])
        return {"earlier": asdict(earlier)} if earlier.calls > self.store.spent(self.run_id).calls else {}
