"""Serving optuna-dashboard on loopback, for a study that a sweep may be writing or replacing."""

from __future__ import annotations

import errno
import json
import re
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

import optuna
import optuna_dashboard
import sqlalchemy
from optuna.storages import RDBStorage

from stepdial.errors import BadInput, StorageError
from stepdial.redaction import mask_secrets, secrets_in
from sweeps.report.dashboard_view import FinishedView, importances
from sweeps.runs.files import is_paper_folder, not_one_sweep
from sweeps.runs.folder import confine_study
from sweeps.search.storage import open_storage

HOST = "127.0.0.1"
FIRST_PORT = 8080
# A page elsewhere can point its own name at 127.0.0.1. Its requests then carry that name.
_LOCAL = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?", re.IGNORECASE)
_STUDY_PAGE = re.compile(r"/dashboard/studies/(\d+)")
_IMPORTANCES = re.compile(r"/api/studies/(\d+)/param_importances")
_WAITING = (
    "The sweep has not written its study yet. This page reloads by itself.\n"
    "A sweep with --storage writes it here when it ends: until then, give `stepdial dashboard` that URL."
)


def dashboard_server(place: str, port: int | None = None) -> WSGIServer:
    """`place` is a run folder or a PostgreSQL URL. With no `port`, 8080 or else any free one."""
    app = _Dashboard(_checked(place))
    try:
        server = _Server((HOST, FIRST_PORT if port is None else port), _QuietHandler)
    except OSError as error:
        if port is not None:
            cause = "is taken" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
            raise BadInput(f"Port {port} {cause}. Choose another --port, or leave it out to get a free one.") from None
        server = _Server((HOST, 0), _QuietHandler)
    server.set_app(app)
    return server


def _checked(place: str) -> Path | str:
    if "://" in place:
        if not place.startswith(("postgresql://", "postgres://")):
            raise BadInput("The dashboard takes a run folder or a postgresql:// URL.")
        return place
    folder = Path(place)
    if is_paper_folder(folder):
        raise not_one_sweep(folder)
    if not any((folder / name).is_file() for name in ("study.db", "run.json")):
        raise BadInput(f"{folder} has no study.db. Name a folder that `stepdial sweep` wrote or is writing.")
    confine_study(folder)
    return folder / "study.db"


class _Dashboard:
    def __init__(self, place: Path | str) -> None:
        self._place = place
        self._lock = threading.Lock()
        self._opened: RDBStorage | None = None
        self._file_id: int | None = None
        self._storage()

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if not _LOCAL.fullmatch(environ.get("HTTP_HOST", "")):
            return _plain(start, "403 Forbidden", f"Open the dashboard at {HOST} or localhost.")
        try:
            storage = self._storage()
        except StorageError as error:
            return _plain(start, "500 Internal Server Error", str(error))
        if storage is None:
            return _plain(start, "503 Service Unavailable", _WAITING, Refresh="2")
        if target := _redirection(environ["PATH_INFO"], storage):
            return _plain(start, "302 Found", "", Location=target)
        with suppress(KeyError):  # The study has been replaced, which the app reports.
            asked = _IMPORTANCES.fullmatch(environ["PATH_INFO"])
            if asked and (found := importances(storage.get_all_trials(int(asked[1])))):
                start("200 OK", [("Content-Type", "application/json")])
                return [json.dumps({"param_importances": [found]}).encode()]
        # An app caches trials by study id, and SQLite gives a resumed sweep's new study the id of the one it deleted.
        return optuna_dashboard.wsgi(storage)(environ, start)

    def _storage(self) -> RDBStorage | None:
        with self._lock:
            if isinstance(self._place, str):
                self._opened = self._opened or _open_shared(self._place)
                return self._opened
            try:
                if not _is_ready(self._place):
                    return None
                # The folder may have been deleted and swept again.
                if (file_id := self._place.stat().st_ino) != self._file_id:
                    self._opened, self._file_id = open_storage(self._place, FinishedView), file_id
            except (OSError, RuntimeError, sqlite3.Error, sqlalchemy.exc.SQLAlchemyError) as error:
                raise StorageError(
                    f"Cannot read {self._place}: {str(error).splitlines()[0]}. If it is damaged, move it away and run "
                    "the same sweep again: it is rebuilt at no cost."
                ) from error
            return self._opened


def _is_ready(file: Path) -> bool:
    """Optuna creates whatever tables it finds missing, which would collide with a sweep that is creating them."""
    if not file.is_file():
        return False
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
        has_table = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone()
        return bool(has_table and connection.execute("SELECT 1 FROM alembic_version").fetchone())


def _open_shared(url: str) -> RDBStorage:
    try:
        return open_storage(url, FinishedView)
    except ImportError:
        raise BadInput("A postgresql:// URL needs its driver: pip install 'stepdial[postgres]'.") from None
    except (ValueError, sqlalchemy.exc.ArgumentError):
        raise BadInput("That URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        cause = mask_secrets(str(getattr(error, "orig", error)), secrets_in(url)).splitlines()[0]
        raise StorageError(f"Cannot open the database: {cause}. Check the URL and that the server runs.") from None


def _redirection(path: str, storage: RDBStorage) -> str | None:
    """The front page goes straight to a lone study, and so does the page of a study that has been replaced."""
    page = _STUDY_PAGE.match(path)
    if path != "/" and not page:
        return None
    ids = []
    for name in optuna.get_all_study_names(storage):
        with suppress(KeyError):
            ids.append(storage.get_study_id_from_name(name))
    if page and int(page[1]) in ids:
        return None
    return f"/dashboard/studies/{ids[0]}" if len(ids) == 1 else "/dashboard"


def _plain(start: StartResponse, status: str, text: str, **headers: str) -> list[bytes]:
    start(status, [("Content-Type", "text/plain; charset=utf-8"), *headers.items()])
    return [text.encode(errors="backslashreplace")]


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """The page polls, so a line a request would bury the address."""
