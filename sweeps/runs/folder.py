"""A run folder while a sweep writes to it: its lock, and `run.json`, which says how to resume it."""

import json
import math
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stepdial import migration
from stepdial.errors import BadInput, StorageError, setting
from stepdial.files import DAMAGE, MANIFEST, as_json, inside, unshare, write_atomically, write_json, writing_to
from stepdial.models.ledger import Spent
from stepdial.models.store import ReplyStore
from stepdial.tasks import Splits
from sweeps.runs.files import FORMAT, read_json

STATE_FILE = "run.json"
_LOCK_FILE = ".lock"
_STUDY = ("study.db", "study.db-journal", "study.db-wal", "study.db-shm")
_RECORDS = ("result.json", "answers.jsonl", "prompts.jsonl", "replies.jsonl")
_WRITTEN = (*_RECORDS, *_STUDY, "report.html", "prompt", "figures")
_STORE_NAME = "name of this store"
_JOURNAL_NAMES_A_FILE = bytes.fromhex("d9d505f920a163d7")


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Hold the folder's lock. The operating system frees it when its process dies, so none is ever left behind."""
    unshare(folder, _LOCK_FILE)
    lock = FileLock(folder / _LOCK_FILE, blocking=wait)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise BadInput(
                f"Another process is running a sweep in {folder}. Wait for it, or choose another {setting('out')}."
            ) from None
    try:
        yield
    finally:
        lock.release()


def confine_study(folder: Path) -> None:
    """Keep SQLite, which writes `study.db` and its journals in place, from changing any file outside the folder."""
    for name in _STUDY:
        unshare(folder, name)
    # A journal with this ending names another file, which SQLite deletes when it opens the database.
    journal = folder / "study.db-journal"
    with suppress(OSError):
        if journal.read_bytes().endswith(_JOURNAL_NAMES_A_FILE):
            raise BadInput(f"{journal} names another file, which no journal of stepdial's does. Remove it.")


def keep_outdated_paper(folder: Path) -> None:
    """Copy an outdated paper folder's result before it is replaced. Each of its runs keeps its own."""
    if names := migration.outdated_paper_files(folder):
        _copy(folder, names, inside(folder, migration.EARLIER_PAPER))


def recorded_spending(row: Mapping[str, Any]) -> Spent:
    """Read the spending that a folder states. An amount under zero is refused, as it would raise the caps."""
    with suppress(TypeError, AttributeError):
        if all(amount is None or 0 <= amount < math.inf for amount in row.values()):
            return Spent(**row)
    raise StorageError(
        f"The folder's record of its spending is damaged: {row}. Choose another {setting('out')}: the stored replies "
        "are replayed for free."
    )


def _copy(folder: Path, names: Iterable[str], copy: Path) -> None:
    with writing_to(copy):
        for name in names:
            for file in filter(Path.is_file, [inside(folder, name), *folder.glob(f"{name}/**/*")]):
                write_atomically(copy / file.relative_to(folder), file.read_bytes())


class RunFolder:
    """The state of the run in a folder. Only `claimed` and the methods that record something change the disk.

    With `fresh`, a new run takes the place of the folder's own, unless that is a fresh one with no verdict yet.
    Where a run is replaced or migrated, `earlier_run` is where its files are kept, and `note` tells the user so.
    """

    def __init__(
        self, path: Path, identity: Mapping[str, Any], store: ReplyStore, run_id: str = "", *, fresh: bool = False
    ) -> None:
        self.path, self._store, self._new_id = path, store, run_id or secrets.token_hex(4)
        self._identity = json.loads(json.dumps(identity))
        self._wants_fresh = fresh
        self._open()

    @property
    def id(self) -> str:
        return str(self._state["id"])

    @property
    def is_fresh(self) -> bool:
        """Whether the run began with --fresh. It then has replies of its own for good, with the flag or without."""
        return "fresh" in self._state

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder for this run, and set aside the run that it replaces."""
        with locked(self.path):
            self._open()
            confine_study(self.path)
            if self.earlier_run:
                self._set_aside(self.earlier_run)
            self._save()
            yield

    def recalled(self, name: str) -> Any:
        return self._state.get(name)

    def remember(self, name: str, value: Any) -> Any:
        """Record the value unless the run has one of this name, and return the one that it now has."""
        if name not in self._state:
            self.record(name, value)
        return self._state[name]

    def record(self, name: str, value: Any) -> None:
        self._state[name] = value
        self._save()

    def store_name(self) -> str:
        """A random name that tells the user's reply store from others. The first use chooses it."""
        if not self._store.recall(_STORE_NAME):
            self._store.remember(_STORE_NAME, secrets.token_hex(8))
        return self._store.recall(_STORE_NAME)[0]

    def record_spending(self) -> None:
        """Each reply store has an account of the run. Bring the folder's copy of this store's up to date."""
        self._state["spent"] |= {self.store_name(): asdict(self._store.spent(self.id))}
        self._save()

    def spent(self, at_least: Mapping[str, Spent]) -> Spent:
        """This store's account, and the copies of all the others. `at_least` corrects a copy that is out of date."""
        by_store = {name: recorded_spending(row) for name, row in self._state["spent"].items()}
        for name, spent in at_least.items():
            if spent.calls > by_store.get(name, Spent()).calls:
                by_store[name] = spent
        names = self._store.recall(_STORE_NAME)
        return sum((spent for name, spent in by_store.items() if name not in names), self._store.spent(self.id))

    def check_questions(self, splits: Splits, search: int, holdout: int) -> None:
        """Refuse sizes at which the search and the held-out questions would meet, in this or an earlier invocation."""
        searched, held_out = max(self._state["searched"], search), max(self._state["held_out"], holdout)
        if splits.shared_pool and searched + held_out > splits.capacity:
            raise BadInput(
                f"The run in {self.path} has used {self._state['searched']} questions for the search and held out "
                f"{self._state['held_out']}, of {splits.capacity}. These sizes would mix the two sets. Ask for fewer, "
                f"or start afresh with another {setting('out')}."
            )

    def begin(self, plan: dict[str, Any], search: int, holdout: int) -> None:
        """Record a plan, and how many questions it uses."""
        self._state["plans"] = [*(old for old in self._state["plans"] if old["asked"] != plan["asked"]), plan]
        self._state["searched"] = max(self._state["searched"], search)
        self._state["held_out"] = max(self._state["held_out"], holdout)
        self._save()

    def look(self, test: str, *, record: bool = True) -> int:
        """Which look at the held-out questions this test is, counted from 1. The same test again is no new look."""
        test += f" {self.id}" * self.is_fresh
        if record and test not in self._state["looks"]:
            self._state["looks"].append(test)
            self._save()
        return [*self._state["looks"], test].index(test) + 1

    def record_verdict(self) -> None:
        if self.is_fresh:
            self._state["fresh"] = "finished"
            self._save()

    def _open(self) -> None:
        for name in (*_WRITTEN, STATE_FILE, MANIFEST, "predictors"):
            inside(self.path, name)
        self.earlier_run: Path | None = None
        self.note = ""
        self._state = self._read() if (self.path / STATE_FILE).is_file() else self._begun_here()
        if self._wants_fresh and self._state.get("fresh") != "unfinished":
            if (self.path / STATE_FILE).is_file():
                self.earlier_run = self.earlier_run or inside(self.path, f"earlier/{self.id}")
                self.note = f"This is a fresh run. The earlier one is kept in {self.earlier_run}."
            # It has its own account. It inherits the looks, as the held-out questions are the same.
            self._state |= {"id": self._new_id, "spent": {}, "fresh": "unfinished"}

    def _set_aside(self, copy: Path) -> None:
        """Copy the run, and remove its study. After a kill this is done again, as `run.json` changes only later."""
        _copy(self.path, (*_WRITTEN, MANIFEST, STATE_FILE), copy)
        with writing_to(self.path):
            for name in _STUDY:
                (self.path / name).unlink(missing_ok=True)

    def _save(self) -> None:
        write_json(self.path / STATE_FILE, self._state)

    def _blank(self, run_id: str) -> dict[str, Any]:
        state = {"format": FORMAT, "rules": migration.RULES, "id": run_id, "settings": self._identity}
        return state | {"searched": 0, "held_out": 0, "looks": [], "plans": [], "spent": {}}

    def _begun_here(self) -> dict[str, Any]:
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"{self.path} is a file. {setting('out')} names a folder.")
        if taken := [name for name in _WRITTEN if (self.path / name).exists()]:
            raise BadInput(
                f"{self.path} is not a run folder, and a sweep would overwrite its {taken[0]}. Change {setting('out')}."
            )
        return self._blank(self._new_id)

    def _read(self) -> dict[str, Any]:
        file = self.path / STATE_FILE
        try:
            state = read_json(file)
            if not re.fullmatch(r"[\w-]+", state["id"]):
                raise ValueError("The id is also the name of a folder.")
            calls_in_store = self._store.spent(state["id"]).calls
            if migration.is_outdated(state):
                state = migration.upgraded_run(state, self.path, calls_in_store)
                self.earlier_run = inside(self.path, migration.EARLIER.format(id=state["id"]))
                self.note = migration.NOTE.format(earlier=self.earlier_run)
            state |= {name: state[name] for name in self._blank("")}
            as_json(state)  # It refuses a number that is not finite.
            began_with = state["settings"]
            changed = [name for name in self._identity | began_with if began_with.get(name) != self._identity.get(name)]
            has_paid = calls_in_store or any(row["calls"] for row in state["spent"].values())
        except BadInput:
            raise
        except DAMAGE as error:
            raise StorageError(
                f"{file} is damaged or unreadable. Choose another {setting('out')}: the stored replies are replayed "
                "for free."
            ) from error
        if changed and (state["looks"] or has_paid):
            names = (setting(name[2:].replace("-", "_")) if name.startswith("--") else name for name in changed)
            model = f" Its model is {migration.masked(str(began_with.get('--model')))}." * ("--model" in changed)
            raise BadInput(
                f"{self.path} holds a run made with other settings ({', '.join(names)}; see {STATE_FILE} there)."
                f"{model} Use the same settings to go on with it, or choose another {setting('out')}."
            )
        # A run that never got a reply, as after a mistyped model name, has nothing to protect.
        return self._blank(state["id"]) if changed else state
