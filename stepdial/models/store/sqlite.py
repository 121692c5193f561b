"""The reply store in a SQLite file."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stepdial.errors import StorageError
from stepdial.files import writing_to
from stepdial.models.store.base import SCHEMA, ReplyStore


class SqliteStore(ReplyStore):
    _BUSY_SECONDS = 60.0

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.location = str(path)
        self._lock = threading.Lock()
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(path, timeout=self._BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._explain(error) from error
        try:
            self._prepare()
        except sqlite3.Error as error:
            self._db.close()
            raise self._explain(error) from error
        self._check_format()

    def _prepare(self) -> None:
        give_up = time.monotonic() + self._BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # This statement ignores the busy timeout when several processes create the file together.
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                    raise
                time.sleep(0.02)
        # Each commit reaches the operating system, so it outlives the process, without waiting for the disk.
        self._db.execute("PRAGMA synchronous = NORMAL")
        if not self._has_schema():
            self._db.execute("BEGIN IMMEDIATE")
            for statement in () if self._has_schema() else SCHEMA:
                self._db.execute(statement)
            self._db.execute("COMMIT")

    def _has_schema(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'stepdial_format'").fetchall())

    def _run(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        return self._execute(statement, values)[0]

    def _insert(self, statement: str, values: Sequence[Any]) -> bool:
        return self._execute(statement, values)[1] == 1

    def _execute(self, statement: str, values: Sequence[Any]) -> tuple[list[Any], int]:
        try:
            with self._lock:
                cursor = self._db.execute(statement, values)
                return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _explain(self, error: sqlite3.Error) -> StorageError:
        kind = getattr(error, "sqlite_errorname", None) or ""
        if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "decode" in str(error):
            return StorageError(
                f"The reply store {self.location} is damaged ({str(error)[:80]}), and was left as it is. Restore it "
                "from a backup, or save what can be read with the sqlite3 program's .recover command. To start an "
                "empty store, move the file away or set STEPDIAL_HOME to another folder."
            )
        if kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            fix = "Close the program that is holding it"
        else:
            fix = "Check that the disk has free space and that you can write to the folder"
        return StorageError(
            f"Cannot use the reply store {self.location}: {error}. {fix}, then run the same command again. "
            "Replies that were already stored are not bought again."
        )
