import errno
import json
import multiprocessing
import os
import random
import signal
import subprocess
import threading
import time

import pytest
from filelock import FileLock
from optuna.trial import TrialState

from tests.loopback import Loopback
from tests.planted import (
    ROOT,
    answers_of,
    command_with_no_report,
    peak_at,
    planted,
    result_of,
    served,
    sweep_with_no_report,
    trials_of,
    write_sheet,
)
from tests.scripted import Scripted

IN_FLIGHT = 4
SMALL = ("--steps=-1,3", "--search", 12, "--holdout", 10, "--mixes", 1, "--no-references", "--concurrency", IN_FLIGHT)


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def outcome(folder):
    """All but the times, which are those of each run's own calls."""

    def untimed(row):
        return {name: value for name, value in row.items() if not name.endswith(("seconds", "latency"))}

    result, answers = json.loads(json.dumps([result_of(folder), answers_of(folder)]), object_hook=untimed)
    return result, answers, [trial.state for trial in trials_of(folder)]


def wait_for(process, happened):
    """The seconds until it has happened, or the process has ended."""
    began = time.monotonic()
    while process.is_alive() and not happened():
        time.sleep(0.002)
    return time.monotonic() - began


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs kill -9")
@pytest.mark.real_study
def test_kill_9_at_random_moments(stepdial, tmp_path, monkeypatch):
    # Forked from a process that has the imports done, so that the kills fall in the sweep and not in its start-up.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.sweeps.preload"])
    moments, cut_short, sheet = random.Random(0), 0, write_sheet(tmp_path / "pens.csv", 40)
    model, arrivals = planted(peak_at(3)), []
    with Loopback(lambda body: arrivals.append(time.monotonic()) or model(body)) as server:

        def start(name):
            """Returns once the sweep has begun its folder."""
            monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / f"home {name}"))
            arguments = ["sweep", sheet, *served(server, tmp_path / name), *SMALL]
            process = processes.Process(target=sweep_with_no_report, args=(os.environ["STEPDIAL_HOME"], arguments))
            server.requests.clear()
            server.latency = 0.01
            process.start()
            wait_for(process, (tmp_path / name / "run.json").exists)
            return process, arguments

        process, _ = start("clean")
        opening = wait_for(process, lambda: server.requests)
        process.join()
        closing, calls, expected = time.monotonic() - arrivals[-1], len(server.requests), outcome(tmp_path / "clean")

        for attempt in range(8):
            process, arguments = start(str(attempt))
            # A quarter fall before the first call, a quarter after the last, and the rest in between.
            moment = min(max(round(calls * ((attempt + moments.random()) / 4 - 0.5)), 0), calls)
            wait_for(process, lambda moment=moment: len(server.requests) >= moment)
            time.sleep(moments.random() * {0: opening, calls: closing}.get(moment, 0.01))
            process.kill()
            process.join()
            cut_short += 0 < len(server.requests) < calls
            server.latency = 0
            ran = stepdial(*arguments)
            assert ran.status == 0, ran.err
            assert outcome(tmp_path / str(attempt)) == expected
            assert len(server.requests) <= calls + IN_FLIGHT
    assert cut_short >= 3
    assert TrialState.RUNNING not in expected[2]


@pytest.fixture
def children_hear_ctrl_c():
    # A shell's background job ignores SIGINT and passes that on, whereas a handler is reset in the child.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("children_hear_ctrl_c")
@pytest.mark.real_study
def test_ctrl_c_loses_no_reply_and_the_same_command_goes_on(stepdial, sheet, out):
    model, under_way = planted(peak_at(3)), threading.Event()

    def respond(body):
        if server.answered >= 20 and not under_way.is_set():
            under_way.set()
            time.sleep(0.5)
        return model(body)

    with Loopback(respond, latency=0.05) as server:
        arguments = ("sweep", sheet, *served(server, out), *SMALL)
        process = subprocess.Popen(command_with_no_report(*arguments), cwd=ROOT, stderr=subprocess.PIPE, text=True)
        assert under_way.wait(120)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=60)
        assert process.returncode == 130
        assert "same command" in said
        assert "Traceback" not in said
        assert (result_of(out)["verdict"], len(answers_of(out))) == ("incomplete", server.answered)
        server.latency = 0
        assert stepdial(*arguments).status == 0
    assert len(server.requests) == len(answers_of(out)) == result_of(out)["spent"]["calls"]


@pytest.mark.real_study
def test_other_settings_and_a_second_process_are_refused_and_change_nothing(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        arguments = ("sweep", sheet, *served(server, out), *SMALL)
        stepdial(*arguments)
        before, calls = files_in(out), server.answered
        reseeded = stepdial(*arguments, "--seed", 1)
        with FileLock(out / ".lock"):
            second = stepdial(*arguments)
    assert (reseeded.status, second.status, server.answered) == (2, 2, calls)
    assert "other settings" in reseeded.err
    assert "--seed" in reseeded.err
    assert "Another process" in second.err
    assert files_in(out) == before


def test_a_run_that_never_got_a_reply_can_be_corrected_in_place(stepdial, sheet, out):
    with Scripted(None) as stopped:
        mistyped = served(stopped, out)
    assert stepdial("sweep", sheet, *mistyped, *SMALL).status == 1
    with Scripted(planted(peak_at(3))) as server:
        assert stepdial("sweep", sheet, *served(server, out), *SMALL).status == 0
    assert len(trials_of(out)) == 4


def test_a_folder_of_someone_elses_files_is_not_overwritten(stepdial, sheet, out):
    out.mkdir()
    (out / "result.json").write_text("mine")
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL)
    assert (ran.status, files_in(out)) == (2, {out / "result.json": b"mine"})


def test_held_out_questions_never_become_search_questions(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, out), *SMALL)
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL, "--search", 388, "--holdout", 4)
    assert ran.status == 2
    assert "mix the two sets" in ran.err


def test_a_failed_extension_leaves_the_finished_result(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        arguments = ("sweep", sheet, *served(server, out), *SMALL)
        stepdial(*arguments)
    finished = result_of(out)
    ran = stepdial(*arguments, "--holdout", 50)
    assert (ran.status, result_of(out)) == (1, finished)
    assert "server" in ran.err


@pytest.mark.real_study
def test_a_full_disk_keeps_the_old_files_and_the_replies(stepdial, sheet, out, monkeypatch):
    def fsync(descriptor):
        if server.answered > calls:
            raise OSError(errno.ENOSPC, "No space left on device")

    with Scripted(planted(peak_at(3))) as server:
        arguments = ("sweep", sheet, *served(server, out), *SMALL)
        stepdial(*arguments)
        finished, calls = result_of(out), server.answered
        with monkeypatch.context() as patched:
            patched.setattr(os, "fsync", fsync)
            ran = stepdial(*arguments, "--holdout", 20)
        assert (ran.status, result_of(out)) == (1, finished)
        assert "No space left" in ran.err
        bought = server.answered
        assert stepdial(*arguments, "--holdout", 20).status == 0
    assert (server.answered, result_of(out)["holdout"]["n"]) == (bought, 20)


@pytest.mark.parametrize("damaged", ["run/study.db", "run/run.json", "home/*.db"])
@pytest.mark.real_study
def test_a_damaged_file_is_named_and_left_alone(stepdial, sheet, out, tmp_path, damaged):
    with Scripted(planted(peak_at(3))) as server:
        arguments = ("sweep", sheet, *served(server, out), *SMALL, "--search", 2, "--holdout", 2)
        stepdial(*arguments)
        (file,) = tmp_path.glob(damaged)
        file.write_bytes(b"not what it was " * 100)
        ran = stepdial(*arguments)
    assert ran.status == 1
    assert str(file) in ran.err
    assert file.read_bytes() == b"not what it was " * 100
