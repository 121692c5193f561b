"""Opens the database that holds Optuna studies: a run's `study.db`, or the PostgreSQL named by --storage."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage

from stepdial.files import writing_to

# Any number will do, so long as every stepdial uses the same.
_LOCK = 0x57E9D1A1
DATABASE_ERRORS = (sqlalchemy.exc.SQLAlchemyError, StorageInternalError)


def cause_of(error: Exception) -> str:
    """The database's own words, from under Optuna's and SQLAlchemy's."""
    failure = error.__cause__ or error
    return str(getattr(failure, "orig", failure)).splitlines()[0]


@contextmanager
def optuna_quiet(level: int = optuna.logging.WARNING) -> Iterator[None]:
    earlier = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(level)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(earlier)


def open_storage(place: Path | str, kind: type[RDBStorage] = RDBStorage, **options: Any) -> RDBStorage:
    """`options` are for PostgreSQL, where workers keep a heartbeat."""
    if isinstance(place, Path):
        if is_new := not place.exists():
            _create_sqlite(place)
        return _open_sqlite(place, kind, skip_table_creation=is_new, skip_compatibility_check=is_new)
    url = sqlalchemy.make_url(place).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, connect_args={"connect_timeout": 10})
    try:
        # Optuna creates its tables on first use, and fails if two processes do so at once.
        with one_at_a_time(engine):
            return kind(url.render_as_string(hide_password=False), {"pool_pre_ping": True}, **options)
    finally:
        engine.dispose()


@contextmanager
def one_at_a_time(engine: sqlalchemy.Engine) -> Iterator[None]:
    """A lock among all processes that use this PostgreSQL. It is freed if its holder dies."""
    with engine.begin() as connection:
        connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_xact_lock(_LOCK)))
        yield


def _create_sqlite(file: Path) -> None:
    """Optuna cannot open a file whose tables it was killed while creating, so they are made under another name."""
    draft = file.with_name(f".{file.name}.draft")
    with writing_to(file):
        for leftover in file.parent.glob(f"{draft.name}*"):
            leftover.unlink()
        storage = _open_sqlite(draft, RDBStorage, skip_compatibility_check=True)
        storage.remove_session()
        storage.engine.dispose()
        draft.replace(file)


def _open_sqlite(file: Path, kind: type[RDBStorage], **options: Any) -> RDBStorage:
    url = sqlalchemy.URL.create("sqlite", database=str(file.resolve())).render_as_string()
    return kind(url, engine_kwargs={"creator": lambda: _connect_sqlite(file)}, **options)


def _connect_sqlite(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=30, check_same_thread=False)
    # A flush to disk for each attribute would take most of a replay's time, and the study can always be rebuilt.
    connection.execute("PRAGMA synchronous=OFF")
    return connection
