"""Dataset files, pinned to a commit and a checksum."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from stepdial.errors import BadInput
from stepdial.files import home, writing_to

HOST = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class PinnedFile:
    name: str
    repo: str
    commit: str
    path: str
    sha256: str

    @property
    def url(self) -> str:
        return f"{HOST}/{self.repo}/{self.commit}/{self.path}"

    @property
    def downloaded(self) -> Path:
        return home() / "data" / self.name

    @property
    def supplied(self) -> Path | None:
        """The user's own copy, in the folder that STEPDIAL_DATA names."""
        folder = os.environ.get("STEPDIAL_DATA")
        path = Path(folder).expanduser() / self.name if folder else None
        return path if path and path.is_file() else None

    @property
    def on_disk(self) -> bool:
        return self.supplied is not None or self.downloaded.is_file()

    def read(self) -> str:
        if supplied := self.supplied:
            content = self._verified(supplied)
            if content is None:
                raise BadInput(
                    f"{supplied} is not the pinned file: its SHA-256 should be {self.sha256}. Replace it with "
                    f"{self.url}, or unset STEPDIAL_DATA. To sweep an edited copy, give its path as SOURCE."
                )
            return content
        return self._verified(self.downloaded) or self._download()

    def _verified(self, path: Path) -> str | None:
        try:
            content = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror}. Make it readable, or delete it.") from error
        return content.decode() if hashlib.sha256(content).hexdigest() == self.sha256 else None

    def _download(self) -> str:
        import pooch
        import requests

        pooch.get_logger().setLevel(logging.WARNING)
        target = self.downloaded
        with writing_to(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
                pooch.retrieve(self.url, f"sha256:{self.sha256}", target.name, target.parent, downloader=downloader)
            except requests.RequestException as error:
                if error.response is not None:
                    raise self._unavailable(f"the server answered {error.response.status_code}") from error
                raise self._unavailable("the connection failed") from error
            except ValueError as error:
                raise self._unavailable("what arrived has the wrong checksum") from error
        return target.read_text(encoding="utf-8")

    def _unavailable(self, cause: str) -> BadInput:
        return BadInput(
            f"Cannot download {self.name}: {cause}. Fetch {self.url} some other way and save it as "
            f"{self.downloaded}, or set STEPDIAL_DATA to a folder that holds {self.name}."
        )
