import http.client
import json
import socket
import threading
from contextlib import closing

import optuna
import pytest
from optuna.trial import TrialState

from sweeps.report.dashboard import dashboard_server
from sweeps.search.storage import open_storage
from tests.planted import result_of, run_here, trials_of
from tests.postgres import postgres_url  # noqa: F401
from tests.scripted import Scripted
from tests.sweeps.report.runs import QUESTION_HTML, respond, sweep
from tests.waiting import eventually


@pytest.fixture
def serve():
    servers = []

    def start(place, port=0):
        servers.append(dashboard_server(str(place), port))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def get(server, path, **headers):
    with closing(http.client.HTTPConnection(*server.server_address, timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def study_of(server):
    return json.loads(get(server, get(server, "/")[1]["Location"].replace("dashboard", "api"))[2])


def test_trials_and_the_verdict_show_and_html_stays_text(swept, serve, visit):
    result, address = result_of(swept), f"http://127.0.0.1:{serve(swept).server_port}"
    seen = visit(f"{address}/dashboard/studies/1/trials?numbers={result['best']['trial']}")
    assert QUESTION_HTML in seen.page.locator("pre", has_text="### user").first.inner_text()
    shown = seen.page.inner_text("body")
    assert all(word in shown for word in ("questions", "ReadAgain", "accuracy", "reply_tokens"))
    seen.page.click("a[href$='/note']")
    note = seen.page.locator("pre", has_text="Better").first.inner_text()
    assert " ".join(result["summary"].split()) in " ".join(note.split())
    assert seen.page.evaluate("window.ran") is None
    assert all(url.startswith((address, "data:", "blob:")) and "from-" not in url for url in seen.requests)


def test_the_trials_are_served_as_they_are_stored(swept, serve):
    shown, stored = study_of(serve(swept)), trials_of(swept)
    assert shown["directions"] == ["maximize", "minimize"] and "accuracy" in shown["objective_names"][0]
    assert [(trial["state"].upper(), trial.get("values")) for trial in shown["trials"]] == [
        (trial.state.name, trial.values) for trial in stored
    ]


def test_the_pareto_front_is_drawn_and_a_saved_note_outlasts_a_reload_and_an_extension(
    tmp_path, serve, visit, no_report
):
    folder = tmp_path / "run"
    with Scripted(respond) as model:
        assert sweep(model, folder, "--holdout=10") == 0
        seen = visit(f"http://127.0.0.1:{serve(folder).server_port}/")
        page = seen.page
        page.locator("#graph-pareto-front .point").first.wait_for()
        completed = [trial for trial in trials_of(folder) if trial.state == TrialState.COMPLETE]
        assert page.locator("#graph-pareto-front .scatterlayer .point").count() == len(completed) > 0

        page.click("a[href$='/note']")
        page.get_by_test_id("EditIcon").click()
        editor = page.get_by_role("textbox")
        editor.fill(f"{editor.input_value()}\n\nAsk Dana about +2.")
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Success to save the note").wait_for(timeout=30_000)
        assert sweep(model, folder, "--holdout=20") == 0
    page.reload()
    page.get_by_text("Ask Dana about +2.").wait_for()
    assert not seen.complaints


def test_it_follows_a_sweep_from_before_its_first_trial(tmp_path, serve, no_report):
    folder, midway = tmp_path / "run", []
    small = ("--steps=0,2", "--search=8", "--mixes=1", "--no-references")

    def look_midway(body):
        if model.answered >= 12 and not midway:
            # Trials are written in the background, while the sweep waits for this reply.
            running = eventually(lambda: "Running" in [trial["state"] for trial in study_of(server)["trials"]])
            midway.append({"running": running, "has_result": (folder / "result.json").exists()})
        return respond(body)

    with Scripted(look_midway) as model:
        assert sweep(model, folder, *small, "--max-calls=2") == 0
        for name in ("study.db", "result.json"):
            (folder / name).unlink()
        server = serve(folder)
        assert get(server, "/")[0] == 503 and not (folder / "study.db").exists()
        assert sweep(model, folder, *small, "--concurrency=1") == 0
    assert midway == [{"running": True, "has_result": False}]
    assert "Better" in study_of(server)["note"]["body"]


def test_it_answers_on_loopback_and_to_local_names_only(swept, serve):
    server = serve(swept)
    assert server.server_address[0] == "127.0.0.1"
    assert get(server, "/api/studies", Host="localhost:9000")[0] == 200
    assert get(server, "/api/studies", Host="localhost.example")[0] == 403


def test_a_taken_port(swept, serve, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert run_here("dashboard", swept, "--port", port) == 2
        assert f"Port {port} is taken" in capsys.readouterr().err
        monkeypatch.setattr("sweeps.report.dashboard.FIRST_PORT", port)
        assert serve(swept, None).server_port != port


def test_the_command_prints_its_address_and_stops_on_ctrl_c(swept, monkeypatch, capsys):
    def interrupt(server):
        raise KeyboardInterrupt

    monkeypatch.setattr("socketserver.BaseServer.serve_forever", interrupt)
    assert run_here("dashboard", swept, "--port=0") == 0
    out, err = capsys.readouterr()
    assert out.startswith("http://127.0.0.1:") and "no login" in err


def test_bad_places_get_one_message(folder, tmp_path, capsys):
    (folder / "study.db").write_text("not a database, though long enough to be taken for one")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for place, status, message in [
            (tmp_path, 2, "has no study.db"),
            (folder, 1, "Cannot read"),
            ("mysql://me:hunter2@127.0.0.1/db", 2, "postgresql://"),
            ("postgresql://me:hunter2@127.0.0.1:port/db", 2, "cannot be read"),
            (f"postgresql://me:hunter2@127.0.0.1:{refusing.getsockname()[1]}/db", 1, "Cannot open"),
        ]:
            ended, err = run_here("dashboard", place, "--port=0"), capsys.readouterr().err
            assert "hunter2" not in err
            assert (ended == status and message in err) or "stepdial[postgres]" in err


def test_a_shared_database_shows_all_its_studies(postgres_url, serve):  # noqa: F811
    for name in ("one", "two"):
        optuna.create_study(storage=open_storage(postgres_url), study_name=name)
    server = serve(postgres_url)
    assert get(server, "/")[1]["Location"].endswith("/dashboard")
    studies = json.loads(get(server, "/api/studies")[2])["study_summaries"]
    assert [study["study_name"] for study in studies] == ["one", "two"]
