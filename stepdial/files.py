"""Where stepdial keeps its files, and writing them so that no crash, clash of names or link loses one."""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from stepdial.errors import BadInput, StorageError
from stepdial.migration import was_left_untouched

# What reading a file raises if it was edited, cut short or written by something else.
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError)
MANIFEST = ".written.json"
_DIGESTS = "written"
# Each file's content by its path in a folder. None stands for a file that should no longer be there.
Contents = Mapping[str, bytes | None]
IfForeign = Literal["refuse", "keep", "replace"]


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


def inside(folder: Path, name: str | Path) -> Path:
    """`folder / name`, refused if it or anything under it leads out of the folder, which may come from anyone.

    The folder itself is the user's choice, and may be a link.
    """
    path = folder / name
    if not _is_in(folder, path):
        raise _leads_out(path)
    with suppress(OSError):  # Whoever opens it next says what is wrong.
        kind = path.lstat().st_mode
        if stat.S_ISDIR(kind):
            for child in path.iterdir():
                inside(folder, Path(name, child.name))
        elif not stat.S_ISREG(kind) and not path.is_file():
            raise BadInput(f"{path} is neither a plain file nor a plain folder. Remove it, or put a copy in its place.")
    return path


def _is_in(folder: Path, path: Path) -> bool:
    with suppress(OSError, RuntimeError, ValueError):
        return path.resolve().is_relative_to(folder.resolve())
    return False


def _leads_out(path: Path) -> BadInput:
    return BadInput(
        f"{path} leads out of its folder. stepdial does not follow it, as a folder may come from someone else. "
        "Remove it, or put a copy in its place."
    )


def unshare(folder: Path, name: str) -> None:
    """Make a file that is written in place the folder's own, so that writing it changes no other link to it."""
    file = inside(folder, name)
    with writing_to(file), suppress(FileNotFoundError):
        if file.is_file() and (file.is_symlink() or file.stat().st_nlink > 1):
            write_atomically(file, file.read_bytes())


def write_atomically(path: Path, content: str | bytes | Iterable[str]) -> None:
    """Replace the file whole. A link in its place, or in that of its draft, is replaced and never written through."""
    draft = path.with_name(f".{path.name}.draft")
    chunks = [content] if isinstance(content, str | bytes) else content
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            with draft.open("xb") as file:
                for chunk in chunks:
                    file.write(chunk if isinstance(chunk, bytes) else chunk.encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, as_json(value))


@dataclass(frozen=True)
class OutputFolder:
    """A folder that stepdial shares with its user, whose own and edited files are foreign to it.

    `manifest` is a JSON file with a digest of each file as it was written, and may be one of those files.
    `is_ours` may vouch for a file that it does not list, by name and content, as a manifest can be lost in copying.
    """

    path: Path
    is_ours: Callable[[str, bytes], bool] = lambda name, content: False
    manifest: str = MANIFEST

    def write(self, contents: Contents, if_foreign: IfForeign, advice: str = "Move it, or add --force.") -> None:
        """Write the files and record them. A refusal comes before any write, and no foreign file is deleted."""
        if outside := [name for name in contents if not self._holds(name)]:
            raise _leads_out((self.path / outside[0]).parent)
        earlier = self._digests()
        with writing_to(self.path):
            foreign = [name for name, content in contents.items() if self._is_foreign(name, content, earlier)]
        files = {name: content for name, content in contents.items() if content is not None}
        clashes = [name for name in foreign if name in files]
        if clashes and if_foreign == "refuse":
            name, others = clashes[0], f" So would {', '.join(clashes[1:])}." if clashes[1:] else ""
            why = "was edited after stepdial wrote it" if name in earlier else "is not as stepdial would have left it"
            raise BadInput(f"{self.path / name} {why}, and would be overwritten.{others} {advice}")
        kept = clashes if if_foreign == "keep" else []
        digests = {name: known for name, known in earlier.items() if name not in contents or name in foreign}
        digests |= {name: [self._digest(name, content)] for name, content in files.items()}
        # Until every file is in place, either version of each is ours.
        either = earlier | {name: sorted({*known, *earlier.get(name, ())}) for name, known in digests.items()}
        self._record(either, files)
        for name, content in contents.items():
            if content is not None and name not in (*kept, self.manifest):
                write_atomically(self.path / name, content)
            elif content is None and name not in foreign:
                with writing_to(self.path / name):
                    (self.path / name).unlink(missing_ok=True)
        if either != digests:
            self._record(digests, files)

    def written(self) -> list[str]:
        """The files that stepdial has written there, edited since or not."""
        return list(self._digests())

    def edited(self) -> list[str]:
        """The files that are there, and do not hold what stepdial last had for them."""
        digests = self._digests()
        return [name for name in digests if self._is_foreign(name, None, digests)]

    def _holds(self, name: str) -> bool:
        return _is_in(self.path, (self.path / name).parent)

    def _read(self, name: str) -> bytes:
        if not stat.S_ISREG((self.path / name).lstat().st_mode):
            raise OSError(f"{name} is not a plain file")
        return (self.path / name).read_bytes()

    def _is_foreign(self, name: str, new: bytes | None, digests: Mapping[str, list[str]]) -> bool:
        try:
            content = self._read(name)
        except FileNotFoundError:
            return False
        except OSError:
            return True
        if content == new:
            return False
        if name in digests:
            return self._digest(name, content) not in digests[name]
        return not (was_left_untouched(self.path / name, content, new or b"") or self.is_ours(name, content))

    def _digest(self, name: str, content: bytes) -> str:
        if name == self.manifest:
            with suppress(ValueError, AttributeError):
                content = as_json({key: part for key, part in json.loads(content).items() if key != _DIGESTS}).encode()
        return hashlib.sha256(content).hexdigest()[:16]

    def _digests(self) -> dict[str, list[str]]:
        with suppress(*DAMAGE):
            listed = json.loads(self._read(self.manifest))[_DIGESTS]
            return {name: known.split() for name, known in listed.items() if self._holds(name)}
        return {}

    def _record(self, digests: Mapping[str, list[str]], files: Mapping[str, bytes]) -> None:
        listed = {name: " ".join(known) for name, known in sorted(digests.items())}
        write_json(self.path / self.manifest, json.loads(files.get(self.manifest, "{}")) | {_DIGESTS: listed})
