import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stepdial import BadInput, StorageError
from stepdial.tasks import downloads

CONTENT = "Zoë's rows\n"
FILE = downloads.PinnedFile("set/test.json", "o/r", "c0ffee", "d/t.json", hashlib.sha256(CONTENT.encode()).hexdigest())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.server.status:
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.server.body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.status, server.body = [], 200, CONTENT
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_downloads_once_and_again_if_the_copy_is_damaged(server, fresh_home):
    assert FILE.read() == FILE.read() == CONTENT
    assert server.paths == ["/o/r/c0ffee/d/t.json"]
    (fresh_home / "data/set/test.json").write_text("cut sh")
    assert FILE.read() == CONTENT and len(server.paths) == 2


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(404, "", "answered 404"), (200, "Log in to the wifi", "wrong checksum"), (None, "", "connection failed")],
)
def test_a_failure_names_the_url_and_where_to_put_the_file(server, status, body, cause):
    server.status, server.body = status, body
    with pytest.raises(BadInput, match=cause) as caught:
        FILE.read()
    assert all(part in str(caught.value) for part in (FILE.url, str(FILE.downloaded), "STEPDIAL_DATA"))
    assert not list(FILE.downloaded.parent.iterdir())


def test_stepdial_data_is_looked_in_first_and_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STEPDIAL_DATA", str(tmp_path))
    (tmp_path / "set").mkdir()
    (tmp_path / FILE.name).write_bytes(CONTENT.encode())
    assert FILE.read() == CONTENT
    (tmp_path / FILE.name).write_text("edited")
    with pytest.raises(BadInput, match="not the pinned file"):
        FILE.read()
    assert server.paths == []


def test_a_home_that_cannot_be_written_is_a_storage_error(fresh_home):
    fresh_home.write_text("a file")
    with pytest.raises(StorageError):
        FILE.read()
