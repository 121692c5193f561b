"""The file that calls are appended to, one line of JSON each."""

import json
import os
from contextlib import suppress
from pathlib import Path

from stepdial.errors import BadInput
from stepdial.models.wire import Json

_OPENING = b'{"time": "'


class LogWriter:
    """Appends to a log, or starts one that only its owner can read. It counts the calls that it writes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.calls = self.failed = 0
        try:
            if path.exists() and not (path.is_file() and _is_log(path)):
                raise BadInput(f"{path} is not a log of calls, so nothing is added to it. Give --out another name.")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}. Give --out a place you can write to.") from None

    def append(self, line: Json) -> None:
        """Hand the line to the system in one write, which neither a kill nor a second recorder can come between."""
        # In ASCII, so that a torn line cannot end within a character and spoil the file's encoding.
        content = b"\n" * self._is_torn() + json.dumps(line).encode() + b"\n"
        while content:
            content = content[self._file.write(content) :]
        self.calls += 1
        self.failed += "error" in line or line["status"] >= 300

    def close(self) -> None:
        self._file.close()

    def _is_torn(self) -> bool:
        self._file.seek(max(self._file.seek(0, os.SEEK_END) - 1, 0))
        return self._file.read(1) not in (b"", b"\n")


def _is_log(path: Path) -> bool:
    """Whether its first whole line is a call. The lines before that may only be ours, and torn."""
    with path.open("rb") as file:
        for line in filter(None, map(bytes.strip, file)):
            with suppress(ValueError):
                return isinstance(call := json.loads(line), dict) and "request" in call
            if not _OPENING.startswith(line[: len(_OPENING)]):
                return False
    return True
