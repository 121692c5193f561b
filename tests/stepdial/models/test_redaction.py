import logging
import re

import pytest

from stepdial.models.endpoints import server_endpoint
from stepdial.redaction import mask_secrets, redact_url, secrets_in
from tests.loopback import Loopback, Raw
from tests.planted import answers_of, peak_at, planted, run_here, write_sheet
from tests.postgres import postgres_url  # noqa: F401

SMALL = ("--writer", "template", "--steps=3", "--search", 6, "--holdout", 6, "--mixes", 0, "--no-references")
LINK = "https://ann:pw@shop.example/pens?colour=red#stock"
IN_PATH = "hunter6Xq7Lp93Kd0V"


def address(server):
    return f"http://hunter1:hunter2@127.0.0.1:{server.port}/{IN_PATH}/v1?token=hunter3&sig=hunter4%2F+x#hunter5"


def files_with_a_secret(folder):
    return [file for file in folder.rglob("*") if file.is_file() and b"hunter" in file.read_bytes()]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://host:8000/v1", "http://host:8000/v1"),
        ("https://me:pw@host/v1?token=a&api-version=b#c", "https://***@host/v1?token=***&api-version=***#***"),
        ("https://token@[::1]:80/v1?bare&YWJj==", "https://***@[::1]:80/v1?***&***"),
        ("http://host:80?mail=a@b.example&sig=x", "http://host:80?mail=***&sig=***"),
        ("postgresql+psycopg://me:p@ss/w@host/db", "postgresql+psycopg://***@host/db"),
        ("postgresql://me:pa?s#s@host/db?sslpassword=x", "postgresql://***@host/db?sslpassword=***"),
        ("http://[broken/v1?key=x", "http://[broken/v1?key=***"),
        ("Is it me@home? #1", "Is it me@home? #1"),
    ],
)
def test_only_the_scheme_host_path_and_parameter_names_are_shown(url, shown):
    assert redact_url(url) == shown


def test_a_secret_is_masked_however_it_is_spelled():
    secrets = secrets_in("http://me:p%40ss@host/v1?sig=a/b+c&v=1")
    assert mask_secrets("p@ss, bWU6cEBzcw==, a/b c, a%2Fb+c, 1", secrets) == "***, ***, ***, ***, 1"


def test_no_output_log_or_file_has_a_secret_and_users_links_stay(tmp_path, capsys, caplog):
    caplog.set_level(logging.INFO)
    sheet = write_sheet(tmp_path / "pens.csv", 60, change=lambda row: row | {"question": f"{LINK} {row['question']}"})
    model, out = planted(peak_at(3)), tmp_path / "run"
    with Loopback(lambda body: f"See {LINK} first.\n{model(body)}") as server:
        assert run_here("sweep", sheet, "--model", "m", "--base-url", address(server), "--out", out, *SMALL) == 0
        assert run_here("export", out, "--out", tmp_path / "export") == 0
        question = "A shop has 1 red pens, 2 blue pens and 3 green pens."
        assert run_here("ask", out, question, "--base-url", address(server)) == 0
    shown = "".join(capsys.readouterr())
    assert re.search(rf"http://\*+@127.0.0.1:{server.port}/\*+\w{{6}}/v1\?token=\*+&sig=\*+#\*+", shown)
    assert all(path.startswith(f"/{IN_PATH}/v1/") for path in server.paths)
    assert "Put back the key" in shown
    assert "hunter" not in shown + caplog.text
    assert (out / "report.html").is_file()
    assert not files_with_a_secret(tmp_path)
    assert all(LINK in row["reply"] for row in answers_of(out))
    assert LINK in (out / "prompt/prompt.txt").read_text()
    assert LINK in shown


def test_a_storage_address_is_redacted_too(tmp_path, capsys, monkeypatch, postgres_url):  # noqa: F811
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)
    storage = f"{postgres_url}{'&' if '?' in postgres_url else '?'}application_name=hunter2"
    with Loopback(planted(peak_at(3))) as server:
        flags = ("--model", "m", "--base-url", server.url, "--out", tmp_path / "run", "--storage", storage)
        assert run_here("sweep", write_sheet(tmp_path / "pens.csv", 60), *flags, *SMALL) == 0
    shown = "".join(capsys.readouterr())
    assert "application_name=***" in shown
    assert "hunter" not in shown
    assert not files_with_a_secret(tmp_path)


@pytest.mark.parametrize(
    "mistake",
    [
        ("--model", "m", "--base-url", "URL"),
        ("--model", "m", "--base-url", "URL", "URL"),
        ("--model", "URL"),
        ("--model", "m", "--base-url", "URL", "--seed", "URL"),
        ("--model", "m", "--base-url", "URL", "--demos", "URL"),
    ],
)
def test_no_error_has_a_secret(tmp_path, capsys, monkeypatch, mistake):
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)
    with Loopback(lambda body: Raw({"error": f"No: {server.paths[0]} {server.headers[0]} hunter2"}, 403)) as server:
        flags = [address(server) if each == "URL" else each for each in mistake]
        assert run_here("sweep", write_sheet(tmp_path / "pens.csv", 60), *flags, "--out", tmp_path / "run", *SMALL)
    shown = "".join(capsys.readouterr())
    assert "Error" in shown
    assert "hunter" not in shown
    assert not files_with_a_secret(tmp_path)


@pytest.mark.parametrize(
    "key",
    [
        "sk-live-abc",
        "key/hunter2",
        "MYSECRET",
        "0f8fad5bd9cb469fa16570867728950e",
        "0f8fad5b-d9cb-469f-a165-70867728950e",
        "aB3dE6gH9j",
        "models/sk-0f8fad5bd9cb469fa165708",
    ],
)
def test_a_key_in_a_path_is_masked_and_still_tells_two_servers_apart(key):
    one, other = (server_endpoint(f"https://host/proxy/{key}{end}/v1") for end in ("", "0"))
    assert key.rpartition("/")[2] not in one.url + repr(one)
    assert one.url != other.url
    assert (one.target, server_endpoint(one.url).url) == (f"https://host/proxy/{key}/v1", one.url)


@pytest.mark.parametrize(
    "path",
    [
        "/v1",
        "/api/v1",
        "/v1beta/openai",
        "/engines/llama.cpp/v1",
        "/compatible-mode/v1",
        "/portkey/keystone/v1",
        "/openai/deployments/gpt35turbo16k0613",
        "/meta-llama/Meta-Llama-3.1-8B-Instruct/v1",
        "/gpt-4o-mini-2024-07-18/v1",
        "/v1/projects/123456789012/locations/us-central1/endpoints/openapi",
    ],
)
def test_an_ordinary_path_keeps_its_stored_name(path):
    assert server_endpoint(f"https://host{path}").url == f"https://host{path}"


@pytest.mark.parametrize(("model", "variable"), [("openai/m", "OPENAI_BASE_URL"), ("groq/m", "GROQ_API_BASE")])
def test_a_key_in_the_path_of_a_variable_is_never_stored(tmp_path, capsys, monkeypatch, model, variable):
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)
    monkeypatch.setenv(f"{variable.partition('_')[0]}_API_KEY", "not-a-real-one")
    out, question = tmp_path / "run", "A shop has 1 red pens, 2 blue pens and 3 green pens."
    with Loopback(planted(peak_at(3))) as server:
        monkeypatch.setenv(variable, f"http://127.0.0.1:{server.port}/{IN_PATH}/v1")
        sheet = write_sheet(tmp_path / "pens.csv", 60)
        assert run_here("sweep", sheet, "--model", model, "--price", "0.1,0.1", "--out", out, *SMALL) == 0
        assert run_here("ask", out, question) == 0
        monkeypatch.setenv(variable, server.url)
        assert run_here("ask", out, f"Now: {question}") == 2
    shown = "".join(capsys.readouterr())
    assert "Give it whole, with --base-url" in shown
    assert "hunter" not in shown
    assert not files_with_a_secret(tmp_path)
