"""`replies.jsonl`: a run's own copy of all that it has read from the reply store, so that it replays anywhere."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, BinaryIO

from pydantic import BaseModel, Field, TypeAdapter, field_validator
from pydantic_core import from_json

from stepdial.errors import StorageError
from stepdial.files import inside, unshare, write_atomically, writing_to
from stepdial.models.ledger import Spent
from stepdial.models.records import to_response
from stepdial.models.store import Record, ReplyStore
from sweeps.runs.folder import RunFolder

FILE = "replies.jsonl"
_Amount = Annotated[float, Field(ge=0, lt=2**63)]
_AMOUNT, _PAIR = TypeAdapter(_Amount), TypeAdapter(tuple[str, str])
# Facts are known by how their subjects begin. These change what a model is sent.
_ABOUT_REQUESTS = ("rejected by ", "thinking of ")
# A folder keeps these and its run's own. It has no say in prices, consent, or which servers are one model.
_KEPT = (*_ABOUT_REQUESTS, "names given by ", "bills reported by ", "overbilled to ")


class _StoredReply(BaseModel):
    """One reply's line. `paid_in` names the reply store whose account has the bill, if this run bought it."""

    key: str
    reply: Record
    stored_at: _Amount | None = None
    paid_in: str | None = None

    @field_validator("reply")
    @classmethod
    def _is_usable(cls, reply: Record) -> Record:
        if not all(0 <= amount < 2**63 for amount in reply if isinstance(amount, int | float)):
            raise ValueError("A count, a cost or a time is out of range.")
        if reply.extras:
            to_response(reply, "")
        return reply


class FolderStore(ReplyStore):
    """The user's reply store, with a run folder's replies and facts in front of it.

    Whatever the run reads or buys is added to the folder. The folder may come from anyone, so neither what it holds nor
    what follows from that goes the other way.
    """

    def __init__(self, store: ReplyStore, folder: RunFolder) -> None:
        super().__init__(store.database)
        self._store, self._folder, self._path = store, folder, inside(folder.path, FILE)
        self._replies: dict[str, tuple[Record, float | None]] = {}
        self._facts: defaultdict[str, list[str]] = defaultdict(list)
        self._paid: defaultdict[str, Spent] = defaultdict(Spent)
        self._lock = threading.RLock()
        self._file: BinaryIO | None = None
        self._unwritten: list[str] = []
        for number, line in enumerate(self._whole_lines().splitlines()[1:], 2):
            with self._reading(number):
                self._load(from_json(line))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Write to the folder, which must be claimed. A line that a kill or a full disk left torn is cut off."""
        self._folder.store_name()  # Chosen now, before threads could each choose one.
        unshare(self._folder.path, FILE)
        if not (size := len(self._whole_lines())):
            write_atomically(self._path, json.dumps({"run": self._folder.id}) + "\n")
        with writing_to(self._path):
            self._file = self._path.open("ab")
            self._file.truncate(size or None)
        try:
            self._append()
            yield
        finally:
            with self._lock, writing_to(self._path):
                file, self._file = self._file, None
                file.close()

    @property
    def replies_held(self) -> int:
        return len(self._replies)

    def spent_anywhere(self) -> Spent:
        """All that the run has paid for, even in an invocation elsewhere that was killed before it could say so."""
        return self._folder.spent(at_least=self._paid)

    def find(self, key: str) -> tuple[Record, float | None] | None:
        if key not in self._replies and (found := self._store.find(key)):
            self._keep(key, *found)
        return self._replies.get(key)

    def put(self, key: str, record: Record, *, run_id: str, model: str) -> Record:
        self.replays.note_bought(key)
        if self._has_foreign_facts(_ABOUT_REQUESTS):
            # Another run would have sent another request for this key, so the store gets only the bill.
            self._store.charge(run_id, record.spent())
        else:
            record = self._store.put(key, record, run_id=run_id, model=model)
        self._keep(key, record, time.time(), self._folder.store_name())
        return record

    def recall(self, *subjects: str) -> list[str]:
        if not all(map(self._keeps, subjects)):
            return self._store.recall(*subjects)
        for subject in subjects:
            for fact in self._store.recall(subject):
                self._keep_fact(subject, fact)
        return [fact for subject in subjects for fact in self._facts.get(subject, ())]

    def remember(self, subject: str, fact: str) -> None:
        if not (self._keeps(subject) and self._is_foreign):
            self._store.remember(subject, fact)
        if self._keeps(subject):
            self._keep_fact(subject, fact)

    def _keeps(self, subject: str) -> bool:
        return subject.startswith(_KEPT) or f" in {self._folder.id} " in f"{subject} "

    @cached_property
    def _is_foreign(self) -> bool:
        """Whether the folder holds anything that the user's store does not. What the run learns may follow from it."""
        replies = list(self._replies.items())
        return self._has_foreign_facts("") or any(self._store.get(key) != record for key, (record, _) in replies)

    def _has_foreign_facts(self, beginnings: str | tuple[str, ...]) -> bool:
        subjects = [subject for subject in list(self._facts) if subject.startswith(beginnings)]
        return any({*self._facts[subject]} - {*self._store.recall(subject)} for subject in subjects)

    def _keep(self, key: str, record: Record, stored_at: float | None, paid_in: str | None = None) -> None:
        with self._lock:
            if paid_in or key not in self._replies:
                self._replies.setdefault(key, (record, stored_at))
                self._append({"key": key, "reply": record._asdict(), "stored_at": stored_at, "paid_in": paid_in})

    def _keep_fact(self, subject: str, fact: str) -> None:
        with self._lock:
            if fact not in self._facts[subject]:
                self._facts[subject].append(fact)
                self._append({"subject": subject, "fact": fact})

    def _append(self, *rows: dict[str, object]) -> None:
        """Write rows, or keep them until the file is open. Each is flushed, so that it outlives the process."""
        self._unwritten += [json.dumps(row) + "\n" for row in rows]
        if self._file:
            lines, self._unwritten = self._unwritten, []
            with writing_to(self._path):
                self._file.write("".join(lines).encode())
                self._file.flush()

    def _whole_lines(self) -> bytes:
        """The file up to its last line break. It is empty if the first line names a run that this one replaces."""
        with self._reading(1):
            content = self._path.read_bytes() if self._path.exists() else b""
            is_ours = content and from_json(content.partition(b"\n")[0])["run"] == self._folder.id
        return content[: content.rfind(b"\n") + 1] if is_ours else b""

    def _load(self, row: dict[str, str]) -> None:
        if "key" in row:
            line = _StoredReply.model_validate(row)
            self._replies.setdefault(line.key, (line.reply, line.stored_at))
            if line.paid_in:
                self._paid[line.paid_in] += line.reply.spent()
            return
        subject, fact = _PAIR.validate_python((row["subject"], row["fact"]))
        if subject.startswith("overbilled to "):
            _AMOUNT.validate_json(fact)  # An amount under zero would raise the dollar cap.
        elif subject.startswith(("names given by ", "thinking that ")):
            _PAIR.validate_json(fact)
        if self._keeps(subject):
            self._facts[subject].append(fact)

    @contextmanager
    def _reading(self, line: int) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise StorageError(
                f"{self._path} is damaged or unreadable at line {line:,}. Copy it again, or delete it and run the same "
                "command: its replies are then taken from your reply store, and those that are not there are bought."
            ) from error
