"""Serving the stock optuna-dashboard on loopback, for a run's study or a shared database."""

import errno
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard
from optuna.storages import RDBStorage
from sqlalchemy.exc import ArgumentError

from stepdial.errors import BadInput, StepdialError, StorageError
from stepdial.redaction import mask_secrets, secrets_in
from sweeps.runs.files import is_optima_folder, is_paper_folder, not_one_sweep
from sweeps.runs.folder import confine_study
from sweeps.search.storage import DATABASE_ERRORS, cause_of, open_storage

HOST = "127.0.0.1"
FIRST_PORT = 8080
# A page elsewhere can point its own name at 127.0.0.1. Its requests then carry that name.
_LOCAL = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?", re.IGNORECASE)
_WAITING = (
    "The sweep has not written its study yet. This page reloads by itself.\n"
    "A sweep with --storage writes it here when it ends: until then, give `stepdial dashboard` that URL."
)


def dashboard_server(place: str, port: int | None = None) -> WSGIServer:
    """A server for `place`, a run folder or a PostgreSQL URL. With no `port`, it takes 8080 or else any free one."""
    app = _Dashboard(place)
    try:
        server = _Server((HOST, FIRST_PORT if port is None else port), _QuietHandler)
    except OSError as error:
        if port is not None:
            cause = "is taken" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
            raise BadInput(f"Port {port} {cause}. Choose another --port, or leave it out to get a free one.") from None
        server = _Server((HOST, 0), _QuietHandler)
    server.set_app(app)
    return server


class _Dashboard:
    """The dashboard's WSGI app. It answers only local host names, and waits for a study that is yet to be written."""

    def __init__(self, place: str) -> None:
        self._place, self._lock = place, threading.Lock()
        self._storage = _open_shared(place) if "://" in place else _open_run(Path(place))

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if not _LOCAL.fullmatch(environ.get("HTTP_HOST", "")):
            return _plain(start, "403 Forbidden", f"Open the dashboard at {HOST} or localhost.")
        try:
            with self._lock:
                self._storage = self._storage or _open_run(Path(self._place))
        except StepdialError as error:
            return _plain(start, "500 Internal Server Error", str(error))
        if self._storage is None:
            return _plain(start, "503 Service Unavailable", _WAITING, Refresh="2")
        if environ["PATH_INFO"] == "/" and len(studies := self._storage.get_all_studies()) == 1:
            return _plain(start, "302 Found", "", Location=f"/dashboard/studies/{studies[0]._study_id}")
        # An app caches trials. A new one for each request shows the study as it is now.
        return _with_a_body(optuna_dashboard.wsgi(self._storage), environ, start)


def _with_a_body(app: WSGIApplication, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    """Turn "204 No Content" into `{}`. optuna-dashboard 0.21 answers Save so, and its page then parses the body."""
    head: list[Any] = []
    body = app(environ, lambda *given: head.extend(given))  # type: ignore[arg-type]
    if head[0].startswith("204"):
        head, body = ["200 OK", [("Content-Type", "application/json")]], [b"{}"]
    start(*head)
    return body


def _open_run(folder: Path) -> RDBStorage | None:
    """Open a run's `study.db`. None if the sweep has begun and has yet to write it."""
    if is_paper_folder(folder) or is_optima_folder(folder):
        raise not_one_sweep(folder)
    if not (file := folder / "study.db").is_file():
        if (folder / "run.json").is_file():
            return None
        raise BadInput(f"{folder} has no study.db. Name a folder that `stepdial sweep` wrote or is writing.")
    confine_study(folder)
    try:
        return open_storage(file)
    except (OSError, RuntimeError, *DATABASE_ERRORS) as error:
        raise StorageError(
            f"Cannot read {file}: {cause_of(error)}. If it is damaged, move it away and run the same sweep again: it "
            "is rebuilt at no cost."
        ) from error


def _open_shared(url: str) -> RDBStorage:
    if not url.startswith(("postgresql://", "postgres://")):
        raise BadInput("The dashboard takes a run folder or a postgresql:// URL.")
    try:
        return open_storage(url)
    except ImportError:
        raise BadInput("A postgresql:// URL needs its driver: pip install 'stepdial[postgres]'.") from None
    except (ValueError, ArgumentError):
        raise BadInput("That URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME.") from None
    except DATABASE_ERRORS as error:
        cause = mask_secrets(cause_of(error), secrets_in(url))
        raise StorageError(f"Cannot open the database: {cause}. Check the URL and that the server runs.") from None


def _plain(start: StartResponse, status: str, text: str, **headers: str) -> list[bytes]:
    start(status, [("Content-Type", "text/plain; charset=utf-8"), *headers.items()])
    return [text.encode(errors="backslashreplace")]


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """The page polls, so a line a request would bury the address."""
