"""Opening the database that holds Optuna studies: a run's `study.db`, or the PostgreSQL named by --storage."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import sqlalchemy
from optuna.storages import RDBStorage

# Any number will do, so long as every stepdial uses the same.
_SCHEMA_LOCK = 0x57E9D1A1


def open_storage(place: Path | str) -> RDBStorage:
    if isinstance(place, Path):
        url = sqlalchemy.URL.create("sqlite", database=str(place.resolve()))
        return RDBStorage(url.render_as_string(), engine_kwargs={"creator": lambda: _connect_sqlite(place)})
    url = sqlalchemy.make_url(place).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, connect_args={"connect_timeout": 10})
    try:
        # Optuna creates its tables on first use, and fails if two processes do so at once.
        with engine.begin() as connection:
            connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            return RDBStorage(url.render_as_string(hide_password=False), engine_kwargs={"pool_pre_ping": True})
    finally:
        engine.dispose()


def _connect_sqlite(file: Path) -> Any:
    import sqlite3

    connection = sqlite3.connect(file, timeout=30, check_same_thread=False)
    # A flush to disk for each attribute would take most of a replay's time, and the study can always be rebuilt.
    connection.execute("PRAGMA synchronous=OFF")
    return connection
