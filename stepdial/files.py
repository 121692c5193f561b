"""Where stepdial keeps its files, and writing them so that a crash leaves the old version whole."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stepdial.errors import StorageError


def home() -> Path:
    """The folder of the reply store and the downloads. It is not a cache folder: replies were paid for."""
    from platformdirs import user_data_path

    return Path(os.environ.get("STEPDIAL_HOME") or user_data_path("stepdial")).expanduser()


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn a failed write into a message that names the place and the fix."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose a folder you can write to, "
            "then run the same command again. Replies that were already stored are not bought again."
        ) from error


def write_atomically(path: Path, content: str | bytes | Iterable[str]) -> None:
    draft = path.with_name(f".{path.name}.draft")
    chunks = [content] if isinstance(content, str | bytes) else content
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                for chunk in chunks:
                    file.write(chunk if isinstance(chunk, bytes) else chunk.encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
