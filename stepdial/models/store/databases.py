"""Connections to the databases that can hold the reply store: a SQLite file, and PostgreSQL.

They use the drivers directly, as SQLAlchemy doubles the CPU time of a look-up, and every call makes one.
"""

import re
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stepdial.errors import BadInput, StorageError, setting
from stepdial.files import writing_to
from stepdial.models.retry import back_off
from stepdial.redaction import mask_secrets, redact_url, redact_urls, secrets_in

_BUSY_SECONDS = 60.0
# A reply in hand is paid for, so a restart of PostgreSQL is waited out.
_RECONNECTIONS = 5


class Database(ABC):
    """One connection, shared among threads. If the database has no store yet, the statements of `schema` make one."""

    _FIND_SCHEMA: str
    # Begins a transaction in which no other process is making the schema.
    _BEGIN_ALONE: str
    _connection: Any = None

    def __init__(self, location: str, driver_error: type[Exception], schema: Sequence[str]) -> None:
        self.location, self._driver_error = location, driver_error
        self._lock = threading.Lock()
        try:
            self._connect()
            execute = self._connection.execute
            if not execute(self._FIND_SCHEMA).fetchall():
                execute(self._BEGIN_ALONE)
                for statement in () if execute(self._FIND_SCHEMA).fetchall() else schema:
                    execute(statement)
                execute("COMMIT")
        except driver_error as error:
            self.close()
            raise self._explain(error) from None

    def run(self, statement: str, values: Sequence[Any] = ()) -> tuple[list[Any], int]:
        """Run and commit one statement with ? placeholders. Returns its rows, and how many rows it changed."""
        with self._lock:
            try:
                cursor = self._execute(statement, values)
                return cursor.fetchall() if cursor.description else [], cursor.rowcount
            except self._driver_error as error:
                raise self._explain(error) from None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()

    def _execute(self, statement: str, values: Sequence[Any]) -> Any:
        return self._connection.execute(statement, values)

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _explain(self, error: Exception) -> StorageError: ...

    def _unusable(self, reason: str, fix: str) -> StorageError:
        return StorageError(
            f"Cannot use the reply store {self.location}: {reason}. {fix}, then run the same command again. "
            "Replies that were already stored are not bought again."
        )


class Sqlite(Database):
    _FIND_SCHEMA = "SELECT 1 FROM sqlite_master WHERE name = 'stepdial_format'"
    _BEGIN_ALONE = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, schema: Sequence[str]) -> None:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(str(path), sqlite3.Error, schema)

    def _connect(self) -> None:
        self._connection = sqlite3.connect(
            self.location, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        give_up = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # This statement ignores the busy timeout when several processes create the file together.
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                    raise
                time.sleep(0.02)
        # Each commit reaches the operating system, so it outlives the process, without waiting for the disk.
        self._connection.execute("PRAGMA synchronous = NORMAL")

    def _explain(self, error: Exception) -> StorageError:
        kind = getattr(error, "sqlite_errorname", None) or ""
        if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "decode" in str(error):
            return StorageError(
                f"The reply store {self.location} is damaged ({str(error)[:80]}), and was left as it is. Restore it "
                "from a backup, or save what can be read with the sqlite3 program's .recover command. To start an "
                "empty store, move the file away or set STEPDIAL_HOME to another folder."
            )
        if kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return self._unusable(str(error), "Close the program that is holding it")
        return self._unusable(str(error), "Check that the disk has free space and that you can write to the folder")


class Postgres(Database):
    _FIND_SCHEMA = """SELECT 1 FROM pg_tables
        WHERE tablename = 'stepdial_format' AND schemaname = ANY(current_schemas(false))"""
    _BEGIN_ALONE = f"BEGIN; SELECT pg_advisory_xact_lock({int.from_bytes(b'stepdial')})"

    def __init__(self, url: str, schema: Sequence[str]) -> None:
        try:
            import psycopg
        except ImportError as error:
            raise BadInput("PostgreSQL storage needs psycopg. Run: pip install 'stepdial[postgres]'") from error
        if re.search("[@/?#]", url.removeprefix("postgresql://").rpartition("@")[0]):
            # libpq would take part of the password for the host, and print it.
            raise BadInput(
                f"The {setting('storage')} URL has an @, /, ? or # in its user name or password. Percent-encode it "
                "(@ is %40), or leave the password out and set PGPASSWORD."
            )
        self._psycopg, self._url, self._lost_until = psycopg, url, 0.0
        super().__init__(redact_url(url), psycopg.Error, schema)

    def _connect(self) -> None:
        settings: dict[str, Any] = {"connect_timeout": 5, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
        settings |= self._psycopg.conninfo.conninfo_to_dict(self._url)
        self._connection = self._psycopg.connect(autocommit=True, client_encoding="utf8", **settings)

    def _execute(self, statement: str, values: Sequence[Any]) -> Any:
        # Threads queued behind one that has just given up do not each wait all over again.
        waits = map(back_off, range(1, _RECONNECTIONS + 1) if time.monotonic() > self._lost_until else ())
        while True:
            try:
                if self._connection.broken:
                    self._connect()
                return self._connection.execute(statement.replace("?", "%s"), values)
            except self._driver_error:
                if not self._connection.broken or (wait := next(waits, None)) is None:
                    self._lost_until = time.monotonic() + 5
                    raise
                time.sleep(wait)

    def _explain(self, error: Exception) -> StorageError:
        reason = mask_secrets(redact_urls(str(error), [self._url]), secrets_in(self._url))
        fix = "Check that the database exists, is running, has free space and accepts this user"
        return self._unusable(" ".join(reason.split()).rstrip("."), fix)
