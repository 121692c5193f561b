import http.client
import json
import socket
import threading
from contextlib import closing

import optuna
import pytest
from optuna.trial import TrialState
from optuna_dashboard import get_note, save_note

from sweeps.report.dashboard import dashboard_server
from sweeps.runs.files import Run
from sweeps.search.storage import open_storage
from tests.loopback import Loopback
from tests.planted import planted, result_of, run_here, trials_of
from tests.postgres import postgres_url  # noqa: F401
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
    assert all(word in shown for word in ("recipe", "ReadAgain", "prompt_tokens", "reply_tokens"))
    seen.page.click("a[href$='/note']")
    note = seen.page.locator("pre", has_text="Better").first.inner_text()
    assert " ".join(result["summary"].split()) in " ".join(note.split())
    assert seen.page.evaluate("window.ran") is None
    assert all(url.startswith((address, "data:", "blob:")) and "from-" not in url for url in seen.requests)


@pytest.mark.parametrize("outcome", ["proven", "unproven", "no_gain", "worse"])
def test_the_best_trial_is_the_prompt_to_ship(outcomes, serve, outcome):
    run = outcomes[outcome].run
    study = study_of(serve(run.folder))
    [best] = study["best_trials"]
    assert best["number"] == run.result.shipped.trial and {"key": "outcome", "value": "ship"} in best["user_attrs"]
    assert study["objective_names"] == ["search accuracy"]
    assert study["user_attrs"][0] == {"key": "summary", "value": run.summary}


def test_a_dial_that_never_turned_is_no_axis_of_the_plots(tmp_path, serve, no_drawing):
    dials = ("--steps=0", "--styles=notes", "--shots=2", "--search=10", "--holdout=10", "--no-references")
    with Loopback(respond) as model:
        assert sweep(model, tmp_path / "run", *dials) == 0
    assert {each["name"] for each in study_of(serve(tmp_path / "run"))["union_search_space"]} == {"shots", "style"}


def test_a_reference_that_ships_has_a_trial(tmp_path, serve, no_drawing):
    with Loopback(planted(lambda steps: 1 if steps is None else 0.2)) as model:
        assert sweep(model, tmp_path / "run", "--search=40") == 0
    shipped = Run(tmp_path / "run").result.shipped
    assert shipped.role == "reference"
    assert [best["number"] for best in study_of(serve(tmp_path / "run"))["best_trials"]] == [shipped.trial]


def test_the_plots_count_the_prompts_that_the_race_dropped(tmp_path, serve, no_drawing):
    with Loopback(respond) as model:
        assert sweep(model, tmp_path / "run", "--steps=-2..5", "--search=40", "--holdout=10", "--no-references") == 0
    server, stored = serve(tmp_path / "run"), trials_of(tmp_path / "run")
    assert TrialState.PRUNED in {trial.state for trial in stored}
    shown = [(trial["state"], trial["values"]) for trial in study_of(server)["trials"]]
    assert shown == [("Complete", [round(trial.value, 4)]) for trial in stored]
    [importances] = json.loads(get(server, "/api/studies/1/param_importances")[2])["param_importances"]
    assert importances[0]["name"] == "steps" and importances[0]["importance"] > 0.8


def notes_in(folder):
    study = optuna.load_study(study_name=None, storage=open_storage(folder / "study.db"))
    return {"": study} | {trial.user_attrs["name"]: optuna.Trial(study, trial._trial_id) for trial in study.trials}


def test_a_users_notes_outlast_a_resume_and_another_plan(tmp_path, no_drawing):
    folder, mine = tmp_path / "run", "Mine.\n```\ncode\n```"
    with Loopback(respond) as model:
        assert sweep(model, folder) == 0
        places = notes_in(folder)
        save_note(places[""], f"{mine}\n{get_note(places[''])}")
        save_note(places["+2"], f"{get_note(places['+2'])}Too long?")
        save_note(places["-1"], "Only mine.")
        for flags in (), ("--steps=0,2",), ("--steps=0,2",):
            assert sweep(model, folder, *flags) == 0
            notes = {name: get_note(place) for name, place in notes_in(folder).items()}
            assert notes[""].count(mine) == notes[""].count(result_of(folder)["summary"][:30]) == 1
            assert notes["+2"].count("Too long?") == notes["+2"].count("Prompt +2") == 1
            assert notes.get("-1", notes[""]).count("Only mine.") == 1


def test_it_follows_a_sweep_from_before_its_first_trial(tmp_path, serve, no_drawing):
    folder, midway = tmp_path / "run", []

    def look_midway(body):
        if model.answered >= 12 and not midway:
            # Trials are written in the background, while the sweep waits for this reply.
            running = eventually(lambda: "Running" in [trial["state"] for trial in study_of(server)["trials"]])
            midway.append({"running": running, "has_result": (folder / "result.json").exists()})
        return respond(body)

    with Loopback(look_midway) as model:
        assert sweep(model, folder, "--max-calls=2") == 0
        for name in ("study.db", "result.json"):
            (folder / name).unlink()
        server = serve(folder)
        assert get(server, "/")[0] == 503 and not (folder / "study.db").exists()
        assert sweep(model, folder, "--concurrency=1") == 0
    assert midway == [{"running": True, "has_result": False}]
    assert "Better" in study_of(server)["note"]["body"]


def test_a_study_written_anew_under_the_same_id_is_not_mixed_with_the_old(folder, serve):
    server = serve(folder)
    old = study_of(server)
    storage = open_storage(folder / "study.db")
    optuna.delete_study(study_name=old["name"], storage=storage)
    optuna.create_study(storage=storage, study_name=old["name"]).ask().suggest_int("new", 0, 9)
    assert storage.get_study_id_from_name(old["name"]) == 1
    new = study_of(server)
    assert len(new["trials"]) == 1 and [each["name"] for each in new["union_search_space"]] == ["new"]
    assert get(server, "/dashboard/studies/7/trials")[1]["Location"] == "/dashboard/studies/1"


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
    assert get(server, "/")[1]["Location"] == "/dashboard"
    studies = json.loads(get(server, "/api/studies")[2])["study_summaries"]
    assert [study["study_name"] for study in studies] == ["one", "two"]
