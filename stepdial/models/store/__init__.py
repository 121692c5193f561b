"""The reply store: every reply that was paid for, saved as it arrives and never changed."""

from stepdial.errors import BadInput
from stepdial.files import home
from stepdial.models.store.base import Record, ReplyStore
from stepdial.models.store.postgres import PostgresStore
from stepdial.models.store.sqlite import SqliteStore

__all__ = ["Record", "ReplyStore", "open_store"]


def open_store(url: str | None = None) -> ReplyStore:
    """The SQLite file in stepdial's home folder, or the PostgreSQL database at `url`."""
    if url is None:
        return SqliteStore(home() / "replies.db")
    scheme, separator, rest = url.partition("://")
    if not separator or scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise BadInput(
            "--storage takes a URL such as postgresql://user@host/database. "
            "To keep replies in another folder instead, set STEPDIAL_HOME."
        )
    return PostgresStore(f"postgresql://{rest}")
