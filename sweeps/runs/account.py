"""What a run has paid for. Each reply store has an account of it, and the folder keeps a copy of each account."""

import math
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from stepdial.errors import StorageError, setting
from stepdial.models.ledger import Spent
from stepdial.models.store import ReplyStore

# What the run spent in each store, by the store's name.
Copies = dict[str, dict[str, Any]]
_STORE_NAME = "name of this store"


def recorded_spending(row: Mapping[str, Any]) -> Spent:
    """Read the spending that a folder states. An amount under zero is refused, as it would raise the caps."""
    with suppress(TypeError, AttributeError):
        if all(amount is None or 0 <= amount < math.inf for amount in row.values()):
            return Spent(**row)
    raise StorageError(
        f"The folder's record of its spending is damaged: {row}. Choose another {setting('out')}: the stored replies "
        "are replayed for free."
    )


@dataclass(frozen=True)
class Account:
    store: ReplyStore
    run_id: str

    def spent(self, copies: Copies, at_least: Mapping[str, Spent] | None = None) -> Spent:
        """This store's account, and the copies of all the others. `at_least` corrects a copy that is out of date."""
        by_store = {name: recorded_spending(row) for name, row in copies.items()}
        for name, spent in (at_least or {}).items():
            if spent.calls > by_store.get(name, Spent()).calls:
                by_store[name] = spent
        names = self.store.recall(_STORE_NAME)
        return sum((spent for name, spent in by_store.items() if name not in names), self.store.spent(self.run_id))

    def copied(self, copies: Copies) -> Copies:
        """The copies, with that of this store's account brought up to date."""
        return copies | {self.store_name(): asdict(self.store.spent(self.run_id))}

    def store_name(self) -> str:
        """A random name that tells this store from others. The first use chooses it."""
        if not self.store.recall(_STORE_NAME):
            self.store.remember(_STORE_NAME, secrets.token_hex(8))
        return self.store.recall(_STORE_NAME)[0]
