"""Real processes that are told to stop, or that lose the readers of their output."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from tests.loopback import Loopback
from tests.planted import ROOT, answers_of, command_with_no_report, peak_at, planted, result_of, served

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")

SMALL = ("--steps=3", "--exhaustive", "--search", 12, "--holdout", 12, "--concurrency", 2)


@pytest.fixture(autouse=True)
def children_hear_signals(monkeypatch):
    """A signal that the tests' own process ignores would be ignored in its children, whereas a handler is reset."""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    inherited = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in inherited.items():
        signal.signal(number, handler)


@contextmanager
def paused_run(arguments, out, *, launcher=(), **streams):
    """A process whose sixth call is in flight until `go_on` is set."""
    model, paused, go_on = planted(peak_at(3)), threading.Event(), threading.Event()

    def respond(body):
        if server.answered >= 5:
            paused.set()
            go_on.wait(60)
        return model(body)

    with Loopback(respond) as server:
        command = [*launcher, *command_with_no_report(*arguments, *served(server, out), *SMALL)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        with subprocess.Popen(command, cwd=ROOT, text=True, **streams) as process:
            try:
                assert paused.wait(120)
                yield process, server, go_on
            finally:
                go_on.set()
                process.kill()


def signal_twice(process, number):
    """As `timeout` and a closing terminal do. The pauses let the process take each before its replies come."""
    for _ in range(2):
        process.send_signal(number)
        time.sleep(0.15)


def test_sigterm_keeps_the_calls_in_flight_and_the_same_command_goes_on(stepdial, sheet, out):
    with paused_run(("sweep", sheet), out) as (process, server, go_on):
        signal_twice(process, signal.SIGTERM)
        go_on.set()
        _, said = process.communicate(timeout=60)
        assert process.returncode == 143
        assert "same command" in said
        assert "Traceback" not in said
        assert (result_of(out)["stopped_by"], len(answers_of(out))) == ("interrupt", server.answered)
        assert stepdial("sweep", sheet, *served(server, out), *SMALL).status == 0
    assert len(server.requests) == result_of(out)["spent"]["calls"] == 48


def test_a_closed_terminal_ends_the_papers_run_in_good_order(sheet, out):
    window, terminal = os.openpty()
    with paused_run(("paper", "steps", sheet), out, stdout=terminal, stderr=terminal) as (process, server, go_on):
        os.close(terminal)
        os.close(window)
        signal_twice(process, signal.SIGHUP)
        go_on.set()
        assert process.wait(60) == 129
    assert (result_of(out)["stopped_by"], result_of(out)["spent"]["calls"]) == ("interrupt", len(server.requests))


def test_a_run_under_nohup_outlives_the_hangup_and_both_of_its_pipes(sheet, out):
    with paused_run(("sweep", sheet), out, launcher=["nohup"]) as (process, server, go_on):
        process.stdout.close()
        process.stderr.close()
        signal_twice(process, signal.SIGHUP)
        go_on.set()
        assert process.wait(60) == 0
    assert (result_of(out)["stopped_by"], result_of(out)["holdout"]["n"], server.answered) == (None, 12, 48)


@pytest.mark.parametrize(
    ("arguments", "closed", "status"),
    [
        (["--help"], "stdout", 0),
        (["datasets"], "stdout", 0),
        (["check", "coin", "--json"], "stdout", 0),
        (["check", "missing.csv"], "stderr", 2),
    ],
)
def test_a_closed_pipe_gives_no_traceback_and_keeps_the_exit_status(arguments, closed, status):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writer}
    ran = subprocess.run([sys.executable, "-c", "from sweeps.cli import main; main()", *arguments], cwd=ROOT, **streams)
    os.close(writer)
    assert (ran.returncode, ran.stdout or ran.stderr or b"") == (status, b"")
