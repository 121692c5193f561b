import json
import re
import zlib

import pytest
from optuna.trial import TrialState

from tests.loopback import Fault, Faults, Loopback, Raw, prompt_text
from tests.planted import added_steps, answers_of, peak_at, planted, result_of, served, trials_of
from tests.scripted import Scripted

SMALL = ("--steps=-1,3,6", "--search", 30, "--holdout", 30, "--mixes", 2, "--no-references")
TINY = (*SMALL, "--search", 6, "--holdout", 6)


def question_number(body):
    return zlib.crc32(body["messages"][-1]["content"].encode())


def test_fifteen_percent_of_calls_failing_changes_nothing(stepdial, sheet, tmp_path, monkeypatch):
    monkeypatch.setattr("stepdial.models.retry.back_off", lambda *_: 0.01)
    sizes = (*SMALL, "--search", 16, "--holdout", 16)
    with Loopback(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, tmp_path / "clean"), *sizes)
        monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / "another home"))
        server.faults = Faults(0.15, hang_seconds=0.3)
        ran = stepdial("sweep", sheet, *served(server, tmp_path / "faulty"), *sizes)
    assert ran.status == 0, ran.err
    assert server.injected.total() >= 10
    assert result_of(tmp_path / "faulty") == result_of(tmp_path / "clean")
    assert answers_of(tmp_path / "faulty") == answers_of(tmp_path / "clean")


@pytest.mark.parametrize(("fault", "fix"), [("bad_key", "key"), ("unknown_model", "--model"), ("quota", "quota")])
def test_a_fatal_fault_stops_the_run_with_the_fix(stepdial, sheet, out, fault, fix):
    def respond(body):
        raise Fault(fault)

    with Loopback(respond) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL, "--concurrency", 4)
    assert (ran.status, ran.out) == (1, "")
    assert fix in ran.err.splitlines()[-1]
    assert len(server.requests) <= 4
    assert (result_of(out)["verdict"], answers_of(out)) == ("incomplete", [])
    assert TrialState.RUNNING not in {trial.state for trial in trials_of(out)}


def test_a_length_past_the_context_window_is_ruled_out_visibly(stepdial, sheet, out):
    model = planted(peak_at(6))

    def respond(body):
        if added_steps(body) == 6:
            raise Fault("too_long")
        return model(body)

    with Scripted(respond) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *TINY)
    result = result_of(out)
    longest = result["curve"][-1]
    assert (longest["steps"], longest["accuracy"], longest["ruled_out"]) == (6, None, "past the context window")
    assert trials_of(out)[longest["trial"]].state == TrialState.FAIL
    assert result["best"]["steps"] != 6
    assert re.search(r"Ruled out: .*past the context window", ran.out)


def test_base_demos_past_the_context_window_stop_the_run(stepdial, sheet, out):
    def respond(body):
        raise Fault("too_long")

    with Loopback(respond) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL)
    assert ran.status == 2
    assert "context window" in ran.err


@pytest.mark.parametrize(("fault", "failure"), [("content_filter", "refused"), ("too_long", "too_long")])
def test_a_question_that_is_refused_is_recorded_and_never_wrong(stepdial, sheet, out, fault, failure):
    model = planted(lambda steps: 1.0)

    def respond(body):
        if question_number(body) % 8 == 0:
            raise Fault(fault)
        return model(body)

    with Scripted(respond) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL, "--search", 12, "--holdout", 24)
    result = result_of(out)
    assert {(row["outcome"], row["failure"]) for row in answers_of(out)} == {("right", None), ("failed", failure)}
    assert {(row["accuracy"], row["ruled_out"]) for row in result["curve"]} == {(1.0, None)}
    assert "not counted as wrong" in ran.out


def test_a_setting_that_the_model_rejects_is_not_exported_and_resuming_is_no_new_look(stepdial, sheet, out):
    model = planted(peak_at(3))
    error = {
        "message": "Unsupported parameter: 'temperature' is not supported with this model.",
        "param": "temperature",
    }

    with Scripted(lambda body: Raw({"error": error}, 400) if "temperature" in body else model(body)) as server:
        for _ in range(2):
            stepdial("sweep", sheet, *served(server, out), *TINY)
            assert "temperature" not in json.loads((out / "prompt/messages.json").read_text())
            assert result_of(out)["holdout"]["look"] == 1


def test_a_fleet_survives_losing_a_server(stepdial, sheet, out):
    model = planted(peak_at(3))
    with Loopback(model) as steady, Loopback(None) as doomed:

        def respond(body):
            if doomed.answered >= 10:
                doomed.stop()
            return model(body)

        doomed.respond = respond
        ran = stepdial("sweep", sheet, *served(steady, out), "--base-url", doomed.url, *SMALL, "--mixes", 0)
    assert ran.status == 0, ran.err
    assert doomed.answered >= 10
    assert (result_of(out)["best"]["steps"], result_of(out)["holdout"]["n"]) == (3, 30)
    assert "failed" not in {row["outcome"] for row in answers_of(out)}
    finished = result_of(out)["holdout"]
    assert stepdial("sweep", sheet, *served(steady, out), *SMALL, "--mixes", 0).status == 0
    assert result_of(out)["holdout"] == finished


def test_no_key_reaches_a_file_or_the_terminal(stepdial, sheet, tmp_path, monkeypatch):
    monkeypatch.setenv("STEPDIAL_API_KEY", "sk-very-secret")
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, tmp_path / "run"), *TINY)
    assert server.headers[0]["authorization"] == "Bearer sk-very-secret"
    assert "very-secret" not in ran.out + ran.err
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"very-secret" in file.read_bytes()]


def test_the_demos_are_a_stable_prefix(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, out), *TINY)
    prefixes = {prompt_text({"messages": body["messages"][:-1]}) for body in server.requests}
    assert len(prefixes) == len(result_of(out)["prompts"])
