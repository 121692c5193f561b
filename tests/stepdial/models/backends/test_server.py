import gzip
import json

import pytest

from stepdial.errors import ModelError
from tests.loopback import Loopback, Raw
from tests.stepdial.models.asking import ask, ask_all, completion, echo


@pytest.fixture
def proxy(monkeypatch):
    """Names a proxy, and has it used for loopback addresses too."""
    monkeypatch.setattr("stepdial.models.backends.server.is_loopback", lambda url: False)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return lambda url: monkeypatch.setenv("http_proxy", url)


def test_openai_gets_the_headers_that_its_own_client_would_send(connect, monkeypatch):
    variables = {"API_KEY": "key", "ORG_ID": "org", "PROJECT_ID": "project", "CUSTOM_HEADERS": "X-A: 1:2\nX-B: 3\n"}
    with Loopback(echo) as server:
        for name, value in {**variables, "BASE_URL": server.url}.items():
            monkeypatch.setenv(f"OPENAI_{name}", value)
        ask(connect(name="openai/tiny"))
    sent = [server.headers[0][name] for name in ("openai-organization", "openai-project", "x-a", "x-b")]
    assert sent == ["org", "project", "1:2", "3"]


def test_a_proxy_is_used(connect, proxy):
    with Loopback(echo) as server, Loopback(lambda body: "by proxy") as between:
        proxy(f"http://127.0.0.1:{between.port}")
        assert ask(connect(server)).reply.text == "by proxy"
    assert between.paths == [f"{server.url}/chat/completions"]


def test_no_proxy_may_name_a_port(connect, proxy, monkeypatch):
    with Loopback(lambda body: "direct") as server, Loopback(echo) as between:
        proxy(f"http://127.0.0.1:{between.port}")
        monkeypatch.setenv("no_proxy", f"127.0.0.1:{server.port}")
        assert (ask(connect(server)).reply.text, between.requests) == ("direct", [])


def test_a_redirect_is_named(connect):
    with Loopback(lambda body: Raw(b"", 308)) as server, pytest.raises(ModelError, match="redirects the request"):
        ask(connect(server))


def test_a_proxy_of_another_kind_is_refused_without_its_password(connect, proxy):
    with Loopback(echo) as server, pytest.raises(ModelError, match="has an http:// address") as raised:
        proxy(f"socks5://me:hunter2@127.0.0.1:{server.port}")
        ask(connect(server))
    assert "hunter2" not in str(raised.value)


def test_a_compressed_reply_and_a_path_in_another_script_work(connect):
    packed = gzip.compress(json.dumps(completion({"content": "4"}).body).encode())
    with Loopback(lambda body: Raw(packed, headers={"Content-Encoding": "gzip"})) as server:
        assert ask(connect(base_urls=[f"http://127.0.0.1:{server.port}/模型/v1"])).reply.text == "4"
    assert server.paths == ["/%E6%A8%A1%E5%9E%8B/v1/chat/completions"]


def test_connections_are_kept_open_between_calls(connect):
    with Loopback(echo) as server:
        ask_all(connect(server), range(5), threads=1)
        assert server.open_connections == 1
