"""A run folder while a sweep writes to it: its lock, and `run.json`, which says how to resume it."""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stepdial.errors import BadInput, StorageError
from stepdial.files import MANIFEST, as_json, inside, unshare, write_atomically, write_json, writing_to
from stepdial.models.ledger import Spent
from stepdial.models.store import ReplyStore
from stepdial.tasks import Splits
from sweeps.runs.account import Account, Copies
from sweeps.runs.files import FORMAT, check_format

STATE_FILE = "run.json"
_LOCK_FILE = ".lock"
SINCE_THE_FIRST_RELEASE: dict[str, Any] = {"rules": 2, "spent": {}}
_WRITTEN = ("result.json", "answers.jsonl", "prompts.jsonl", "study.db", "report.html", "prompt", "figures")
_JOURNAL_NAMES_A_FILE = bytes.fromhex("d9d505f920a163d7")


def is_from_first_release(state: Mapping[str, Any]) -> bool:
    """Such a run goes on by the rules that it began with, or it would buy replies that it never planned."""
    return "rules" not in state


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """The operating system frees the lock when its process dies, so none is ever left behind."""
    unshare(folder, _LOCK_FILE)
    lock = FileLock(folder / _LOCK_FILE, blocking=wait)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise BadInput(
                f"Another process is running a sweep in {folder}. Wait for it, or choose another --out."
            ) from None
    try:
        yield
    finally:
        lock.release()


def confine_study(folder: Path) -> None:
    """Keep SQLite, which writes `study.db` and its journals in place, from changing any file outside the folder."""
    for name in ("study.db", "study.db-journal", "study.db-wal", "study.db-shm"):
        unshare(folder, name)
    # A journal with this ending names another file, which SQLite deletes when it opens the database.
    journal = folder / "study.db-journal"
    with suppress(OSError):
        if journal.read_bytes().endswith(_JOURNAL_NAMES_A_FILE):
            raise BadInput(f"{journal} names another file, which no journal of stepdial's does. Remove it.")


class RunFolder:
    """Reading makes no change on disk. Only `claimed` and the methods that record something do.

    With `fresh`, a new run takes the place of the folder's own, unless that is a fresh one with no verdict yet.
    `earlier_run` is then where the old one is kept.
    """

    def __init__(
        self, path: Path, identity: Mapping[str, Any], store: ReplyStore, run_id: str = "", *, fresh: bool = False
    ) -> None:
        self.path, self._store, self._new_id = path, store, run_id or secrets.token_hex(4)
        self._identity = json.loads(json.dumps(identity))
        self._wants_fresh = fresh
        self._state, self.earlier_run = self._open()

    @property
    def id(self) -> str:
        return str(self._state["id"])

    @property
    def is_from_first_release(self) -> bool:
        return is_from_first_release(self._state)

    @property
    def is_fresh(self) -> bool:
        """Whether the run began with --fresh. It then has replies of its own for good, with the flag or without."""
        return "fresh" in self._state

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with locked(self.path):
            self._state, self.earlier_run = self._open()
            confine_study(self.path)
            if self.earlier_run:
                self._copy_to(self.earlier_run)
            self._save()
            yield

    def recalled(self, name: str) -> Any:
        return self._state.get(name)

    def remember(self, name: str, value: Any) -> Any:
        """The first value that the run was ever given under this name."""
        if name not in self._state:
            self._state[name] = value
            self._save()
        return self._state[name]

    def spent(self) -> Spent:
        return Account(self._store, self.id).spent(self._state["spent"])

    def record_spending(self) -> None:
        self._state["spent"] = Account(self._store, self.id).copied(self._state["spent"])
        self._save()

    def check_questions(self, splits: Splits, search: int, holdout: int) -> None:
        """In one pool the two sets grow toward each other, and must not meet even across resumptions."""
        searched, held_out = max(self._state["searched"], search), max(self._state["held_out"], holdout)
        if splits.shared_pool and searched + held_out > splits.capacity:
            raise BadInput(
                f"The run in {self.path} has used {self._state['searched']} questions for the search and held out "
                f"{self._state['held_out']}, of {splits.capacity}. These sizes would mix the two sets. Ask for fewer, "
                "or start afresh with another --out."
            )

    def begin(self, plan: dict[str, Any], search: int, holdout: int) -> None:
        self._state["plans"] = [*(old for old in self._state["plans"] if old["asked"] != plan["asked"]), plan]
        self._state["searched"] = max(self._state["searched"], search)
        self._state["held_out"] = max(self._state["held_out"], holdout)
        self._save()

    def look(self, test: str) -> int:
        """Which look at the held-out questions this test is, counted from 1. The same test again is no new look."""
        test += f" {self.id}" * self.is_fresh
        if test not in self._state["looks"]:
            self._state["looks"].append(test)
            self._save()
        return int(self._state["looks"].index(test)) + 1

    def record_verdict(self) -> None:
        if self.is_fresh:
            self._state["fresh"] = "finished"
            self._save()

    def _open(self) -> tuple[dict[str, Any], Path | None]:
        """A fresh run has its own account. It inherits the looks, as the held-out questions are the same."""
        for name in (*_WRITTEN, STATE_FILE, MANIFEST, "predictors"):
            inside(self.path, name)
        state = self._read()
        if not self._wants_fresh or state.get("fresh") == "unfinished":
            return state, None
        earlier = inside(self.path, f"earlier/{state['id']}") if (self.path / STATE_FILE).is_file() else None
        return state | {"id": self._new_id, "spent": {}, "fresh": "unfinished"}, earlier

    def _copy_to(self, copy: Path) -> None:
        with writing_to(copy):
            for name in (*_WRITTEN, MANIFEST, STATE_FILE):
                for file in filter(Path.is_file, [self.path / name, *self.path.glob(f"{name}/**/*")]):
                    write_atomically(copy / file.relative_to(self.path), file.read_bytes())
            # It holds the earlier run's studies, which the new run would not clear.
            (self.path / "study.db").unlink(missing_ok=True)

    def _carried_over(self, run_id: str) -> Copies:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return Account(self._store, run_id).carried_over(json.loads((self.path / "result.json").read_bytes()))
        return {}

    def _save(self) -> None:
        write_json(self.path / STATE_FILE, self._state)

    def _read(self) -> dict[str, Any]:
        file = self.path / STATE_FILE
        blank = {"format": FORMAT, "id": self._new_id, "settings": self._identity}
        blank |= {"searched": 0, "held_out": 0, "looks": [], "plans": []}
        if not file.is_file():
            self._check_unused()
            return blank | SINCE_THE_FIRST_RELEASE
        try:
            state = json.loads(file.read_text(encoding="utf-8"))
            check_format(state, file)
            began_with = state["settings"]
            changed = [name for name in self._identity | began_with if began_with.get(name) != self._identity.get(name)]
            state |= {name: state[name] for name in blank}
            if not re.fullmatch(r"[\w-]+", state["id"]):
                raise ValueError("The id is also the name of a folder.")
            as_json(state)  # It refuses a number that is not finite.
        except BadInput:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise StorageError(
                f"{file} is damaged or unreadable. Choose another --out: the stored replies are replayed for free."
            ) from error
        if "spent" not in state:
            state["spent"] = self._carried_over(state["id"])
        has_paid = self._store.spent(state["id"]).calls or any(row["calls"] for row in state["spent"].values())
        if changed and not state["looks"] and not has_paid:
            # It never got a reply, as after a mistyped --model, so there is nothing to protect.
            return blank | SINCE_THE_FIRST_RELEASE | {"id": state["id"]}
        if changed:
            raise BadInput(
                f"{self.path} holds a run made with other settings ({', '.join(changed)}; see {STATE_FILE} there). "
                "Use the same settings to go on with it, or choose another --out."
            )
        return dict(state)

    def _check_unused(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"{self.path} is a file. --out names a folder.")
        if taken := [name for name in _WRITTEN if (self.path / name).exists()]:
            raise BadInput(
                f"{self.path} is not a run folder, and a sweep would overwrite its {taken[0]}. Change --out."
            )
