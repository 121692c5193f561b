"""The reply store in PostgreSQL, so that several machines share it."""

import re
import threading
import time
from collections.abc import Sequence
from typing import Any

from stepdial.errors import BadInput, StorageError
from stepdial.models.retry import back_off
from stepdial.models.store.base import SCHEMA, ReplyStore
from stepdial.redaction import mask_secrets, redact_url, redact_urls, secrets_in

_SCHEMA_LOCK = int.from_bytes(b"stepdial")
# A reply in hand is paid for, so a restart of the database is waited out.
_RECONNECTIONS = 5


class PostgresStore(ReplyStore):
    spans_machines = True

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError as error:
            raise BadInput("PostgreSQL storage needs psycopg. Run: pip install 'stepdial[postgres]'") from error
        if re.search("[@/?#]", url.removeprefix("postgresql://").rpartition("@")[0]):
            # libpq would take part of the password for the host, and print it.
            raise BadInput(
                "The --storage URL has an @, /, ? or # in its user name or password. Percent-encode it (@ is %40), "
                "or leave the password out and set PGPASSWORD."
            )
        super().__init__()
        self._psycopg = psycopg
        self._url = url
        self.location = redact_url(url)
        self._lock = threading.Lock()
        self._lost_until = 0.0
        try:
            self._connection = self._connect()
        except psycopg.Error as error:
            raise self._explain(error) from None
        try:
            with self._connection.transaction():
                self._connection.execute("SELECT pg_advisory_xact_lock(%s)", (_SCHEMA_LOCK,))
                exists = self._connection.execute(
                    "SELECT 1 FROM pg_tables WHERE tablename = 'stepdial_format' "
                    "AND schemaname = ANY(current_schemas(false))"
                ).fetchall()
                for statement in () if exists else SCHEMA:
                    self._connection.execute(statement)
        except psycopg.Error as error:
            self._connection.close()
            raise self._explain(error) from None
        self._check_format()

    def _connect(self) -> Any:
        settings: dict[str, Any] = {"connect_timeout": 5, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
        settings |= self._psycopg.conninfo.conninfo_to_dict(self._url)
        return self._psycopg.connect(autocommit=True, client_encoding="utf8", **settings)

    def _run(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            # Threads queued behind one that has just given up do not each wait all over again.
            waits = map(back_off, range(1, _RECONNECTIONS + 1) if time.monotonic() > self._lost_until else ())
            while True:
                try:
                    if self._connection.broken:
                        self._connection = self._connect()
                    cursor = self._connection.execute(statement.replace("?", "%s"), values)
                    return cursor.fetchall() if cursor.description else []
                except self._psycopg.Error as error:
                    wait = next(waits, None) if self._connection.broken else None
                    if wait is None:
                        self._lost_until = time.monotonic() + 5
                        raise self._explain(error) from None
                    time.sleep(wait)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _explain(self, error: Exception) -> StorageError:
        reason = mask_secrets(redact_urls(str(error), [self._url]), secrets_in(self._url))
        return StorageError(
            f"Cannot use the reply store {self.location}: {' '.join(reason.split()).rstrip('.')}. Check that the "
            "database exists, is running, has free space and accepts this user, then run the same command again. "
            "Replies that were already stored are not bought again."
        )
