import os

import pytest

from stepdial.recording.upstream import Upstream

LOCAL = "http://127.0.0.1:1"


@pytest.fixture(autouse=True)
def no_addresses(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_api_base", "_api_url")):
            monkeypatch.delenv(name)


def bases(url):
    variables = Upstream(url).environment(1)
    paths = (variables.get(name) for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"))
    return tuple(path and path.removeprefix(LOCAL) for path in paths)


@pytest.mark.parametrize(
    ("url", "paths"),
    [
        ("http://localhost:8080", ("/v1", "")),
        ("http://localhost:8080/v1/", ("/v1", "")),
        ("https://gateway.example/team/v1?api-version=1", ("/team/v1", "/team")),
        ("https://gateway.example/v1beta/openai", ("/v1beta/openai", "/v1beta/openai")),
        ("https://api.openai.com", ("/v1", None)),
        ("https://api.anthropic.com/v1", (None, "")),
        ("https://api.anthropic.com/v1/chat/completions", ("/v1", None)),
        ("https://gateway.example/v1/responses", ("/v1", None)),
        ("https://gateway.example/claude/v1/messages", (None, "/claude")),
    ],
)
def test_which_clients_are_pointed_at_the_proxy_and_where(url, paths):
    assert bases(url) == paths


def test_a_client_that_is_already_set_to_the_address_is_the_only_one_pointed_there(monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", "https://gateway.example/openai/v1/")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.example/anthropic")
    assert bases("https://gateway.example/openai/v1") == ("/openai/v1", None)
    assert bases("https://gateway.example/anthropic/v1") == (None, "/anthropic")


@pytest.mark.parametrize(
    ("url", "key", "fix"),
    [
        ("https://api.openai.com", "sk-ant-api03-x", "/v1/messages"),
        ("https://api.anthropic.com", "Bearer sk-proj-x", "/chat/completions"),
        ("https://gateway.example/v1", "sk-ant-api03-x", "/v1/messages"),
        ("https://gateway.example/v1", "Bearer sk-proj-x", "/chat/completions"),
        ("https://gateway.example/v1", "Bearer gsk_x", None),
        ("https://gateway.example/v1/messages", "sk-ant-api03-x", None),
        ("https://api.anthropic.com/v1/chat/completions", "Bearer sk-ant-api03-x", None),
        ("https://api.openai.com", "Bearer sk-proj-x", None),
        ("http://localhost:8080", "sk-ant-api03-x", None),
    ],
)
def test_a_providers_key_goes_only_where_it_is_known_to_belong(url, key, fix):
    refusal = Upstream(url).refusal("/v1/anything", [key])
    assert f"end --to with {fix}" in refusal if fix else refusal is None


def test_the_programs_own_proxy_is_told_to_leave_loopback_alone(monkeypatch):
    assert "NO_PROXY" not in Upstream(LOCAL).environment(1)
    monkeypatch.setenv("HTTP_PROXY", LOCAL)
    monkeypatch.setenv("NO_PROXY", "intranet")
    assert Upstream(LOCAL).environment(1)["no_proxy"] == "intranet,127.0.0.1"
