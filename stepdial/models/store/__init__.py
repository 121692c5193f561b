"""The reply store: every reply that was paid for, saved as it arrives and never changed."""

import time
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple, Self

from stepdial.errors import BadInput, StorageError, setting
from stepdial.files import home
from stepdial.models.ledger import Spent
from stepdial.models.store.databases import Database, Postgres, Sqlite
from stepdial.models.store.replays import ReplayTally

FORMAT = 1


class Record(NamedTuple):
    """A stored reply. `extras` is JSON for what text cannot hold: tool calls, thinking, log-probabilities.

    `seconds` is how long the attempt that brought it took, if that is known.
    """

    text: str
    finish: Literal["stop", "length", "refused"]
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reply_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    extras: str | None = None
    seconds: float | None = None

    def spent(self, calls: int = 1) -> Spent:
        return Spent(calls, self.prompt_tokens, self.cached_tokens, self.reply_tokens, self.reasoning_tokens, self.cost)


_COUNTS = "prompt_tokens, cached_tokens, reply_tokens, reasoning_tokens, cost"
_COUNT_COLUMNS = """prompt_tokens BIGINT NOT NULL, cached_tokens BIGINT NOT NULL, reply_tokens BIGINT NOT NULL,
    reasoning_tokens BIGINT NOT NULL, cost DOUBLE PRECISION"""
_COLUMNS = Record._fields[:-1]
_FIELDS = ", ".join(_COLUMNS)
_PUT = f"""INSERT INTO stepdial_replies (key, run_id, model, {_FIELDS})
    VALUES (?, ?, ?{", ?" * len(_COLUMNS)}) ON CONFLICT DO NOTHING"""
# When a reply was stored and how long it took are facts about its key, each with its number under `learned`. A new
# column would need rights that not every user of a shared database has.
_STORED, _TOOK = "stored", "seconds"
_NUMBER = "(SELECT learned FROM stepdial_facts WHERE subject = key AND fact = '{}')"
_FIND = f"SELECT {_NUMBER.format(_STORED)}, {_FIELDS}, {_NUMBER.format(_TOOK)} FROM stepdial_replies WHERE key = ?"
_SCHEMA = (
    "CREATE TABLE stepdial_format (format INTEGER NOT NULL)",
    f"INSERT INTO stepdial_format VALUES ({FORMAT})",
    f"""CREATE TABLE stepdial_replies (key TEXT PRIMARY KEY, run_id TEXT NOT NULL, model TEXT NOT NULL,
        text TEXT NOT NULL, finish TEXT NOT NULL, extras TEXT, cache_write_tokens BIGINT NOT NULL, {_COUNT_COLUMNS})""",
    "CREATE INDEX stepdial_replies_by_run ON stepdial_replies (run_id)",
    f"CREATE TABLE stepdial_charges (run_id TEXT NOT NULL, calls INTEGER NOT NULL, {_COUNT_COLUMNS})",
    """CREATE TABLE stepdial_facts (subject TEXT NOT NULL, fact TEXT NOT NULL, learned DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (subject, fact))""",
)


class ReplyStore:
    """Replies, bills and facts in one database. Safe to share among threads, and among processes that each open it."""

    def __init__(self, database: Database) -> None:
        self.database, self.spans_machines = database, isinstance(database, Postgres)
        self.replays = ReplayTally()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def find(self, key: str) -> tuple[Record, float | None] | None:
        """A reply and the time when it was stored, if that is known."""
        rows = self._run(_FIND, (key,))
        return (Record(*rows[0][1:]), rows[0][0]) if rows else None

    def get(self, key: str) -> Record | None:
        """A reply, which is counted as replayed."""
        if not (found := self.find(key)):
            return None
        record, stored_at = found
        self.replays.note_read(key, stored_at)
        return record

    def put(self, key: str, record: Record, *, run_id: str, model: str) -> Record:
        """Save a reply and return it, or return the one that another run saved first. Either way this run paid."""
        self.replays.note_bought(key)
        row = (run_id, model, *record[: len(_COLUMNS)])
        _, inserted = self.database.run(_PUT, (key, *row))
        # After a lost connection the statement is run again, and may meet its own row.
        if inserted or self._run(f"SELECT run_id, model, {_FIELDS} FROM stepdial_replies WHERE key = ?", (key,)) == [
            row
        ]:
            took = [] if record.seconds is None else [(key, _TOOK, record.seconds)]
            self._add_facts((key, _STORED, time.time()), *took)
        else:
            self.charge(run_id, record.spent())
        return record if inserted else Record(*self._run(_FIND, (key,))[0][1:])

    def charge(self, run_id: str, spent: Spent) -> None:
        """Note a bill that left no reply of its own."""
        counts = (spent.prompt_tokens, spent.cached_tokens, spent.reply_tokens, spent.reasoning_tokens, spent.cost)
        self._run(
            f"INSERT INTO stepdial_charges (run_id, calls, {_COUNTS}) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (run_id, spent.calls, *counts),
        )

    def spent(self, run_id: str) -> Spent:
        """All that a run has paid for in this store, over every invocation."""
        [(*counts, known_cost, unpriced)] = self._run(
            f"""SELECT SUM(calls), SUM(prompt_tokens), SUM(cached_tokens), SUM(reply_tokens), SUM(reasoning_tokens),
                SUM(cost), COUNT(*) - COUNT(cost)
            FROM (SELECT 1 AS calls, {_COUNTS} FROM stepdial_replies WHERE run_id = ?
                UNION ALL SELECT calls, {_COUNTS} FROM stepdial_charges WHERE run_id = ?) AS bills""",
            (run_id, run_id),
        )
        calls, prompt, cached, reply, reasoning = (int(count or 0) for count in counts)
        known = float(known_cost or 0.0)
        return Spent(calls, prompt, cached, reply, reasoning, None if unpriced else known, known)

    def has_replies_of(self, model: str) -> bool:
        return bool(self._run("SELECT 1 FROM stepdial_replies WHERE model = ? LIMIT 1", (model,)))

    def remember(self, subject: str, fact: str) -> None:
        """Keep something learned about a model, a server or a reply for later runs."""
        self._add_facts((subject, fact, time.time()))

    def recall(self, *subjects: str) -> list[str]:
        """The facts about any of the subjects, oldest first."""
        marks = ", ".join("?" * len(subjects))
        rows = self._run(
            f"SELECT fact FROM stepdial_facts WHERE subject IN ({marks}) GROUP BY fact ORDER BY MIN(learned), fact",
            subjects,
        )
        return [fact for (fact,) in rows]

    def _add_facts(self, *facts: tuple[str, str, float]) -> None:
        rows = ", ".join(["(?, ?, ?)"] * len(facts))
        self._run(f"INSERT INTO stepdial_facts VALUES {rows} ON CONFLICT DO NOTHING", [*chain(*facts)])

    def _run(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        return self.database.run(statement, values)[0]


def open_store(url: str | None = None) -> ReplyStore:
    """The SQLite file in stepdial's home folder, or the PostgreSQL database at `url`."""
    scheme, separator, rest = (url or "").partition("://")
    if url is None:
        database: Database = Sqlite(home() / "replies.db", _SCHEMA)
    elif separator and scheme.partition("+")[0] in ("postgresql", "postgres"):
        database = Postgres(f"postgresql://{rest}", _SCHEMA)
    else:
        raise BadInput(
            f"{setting('storage')} takes a URL such as postgresql://user@host/database. "
            "To keep replies in another folder instead, set STEPDIAL_HOME."
        )
    found = [number for (number,) in database.run("SELECT format FROM stepdial_format")[0]]
    if found != [FORMAT]:
        database.close()
        raise StorageError(
            f"The reply store {database.location} has format {', '.join(map(str, found)) or 'unknown'}, and this "
            f"stepdial reads format {FORMAT}. Upgrade stepdial or use another store. Nothing was changed."
        )
    return ReplyStore(database)
