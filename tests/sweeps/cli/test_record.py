import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.planted import ROOT
from tests.stepdial.recording.provider import lines_of, provider

CALL = """
import json, os, signal, sys, time
from http.client import HTTPConnection

def call(route="chat/completions", **body):
    connection = HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    connection.request("POST", f"/v1/{route}", json.dumps({"model": "m"} | body), {"x-api-key": "key"})
    return connection.getresponse()
"""
COUNT_SIGNALS = """
received = []
for number in signal.SIGINT, signal.SIGTERM:
    signal.signal(number, lambda number, _: received.append(number))
print("ready", flush=True)
while not received:
    time.sleep(0.01)
call().read()
time.sleep(0.2)
sys.exit(40 + len(received))
"""
MAIN = "from sweeps.cli import main; main()"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "my calls.jsonl"


@pytest.fixture
def record(log):
    with provider() as server:
        yield "record", "--to", server.url, "--out", str(log)


def python(program):
    return "--", sys.executable, "-S", "-c", CALL + program


@contextmanager
def started(*arguments, main=MAIN, **options):
    command = [sys.executable, "-c", main, *arguments]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("program", "status", "said"),
    [
        ("call().read(); sys.exit(7)", 7, "Logged 1 call in {0}. Next: stepdial sweep '{0}' --goal cheapest"),
        ("call().read(); call(model='refused').read()", 0, "Logged 2 calls in {0}, of which 1 failed. Next"),
        ("call(model='refused').read()", 0, "none succeeded"),
        ("call('embeddings').read()", 0, "made 1 request, but none"),
        ("", 0, "have it read OPENAI_BASE_URL or ANTHROPIC_BASE_URL"),
        ("os.kill(os.getpid(), signal.SIGKILL)", 137, "ended with status 137"),
    ],
)
def test_it_exits_as_the_command_does_and_says_what_was_logged(stepdial, record, log, program, status, said):
    ran = stepdial(*record, *python(program))
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (status, "", 1)
    assert said.format(log) in ran.err


def test_the_command_keeps_its_own_flags_and_environment(stepdial, record, monkeypatch):
    monkeypatch.delenv("LITELLM_LOCAL_MODEL_COST_MAP", raising=False)
    program = "sys.exit(len(sys.argv) + 10 * ('LITELLM_LOCAL_MODEL_COST_MAP' in os.environ))"
    assert stepdial(*record, *python(program)[1:], "--help", "--out", "its own").status == 4


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--", "python app.py"), "Cannot run python app.py"),
        (("--to", "localhost:8080", "true"), "--to must be an address"),
        (("--out", ROOT / "tests", "true"), "is not a log"),
    ],
)
def test_bad_input_is_one_message(stepdial, record, arguments, said):
    ran = stepdial(*record, *arguments)
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert said in ran.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_passed_on_and_calls_are_served_until_the_command_ends(record, log, number):
    main = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {MAIN}"
    with started(*record, *python(COUNT_SIGNALS), main=main) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert (process.wait(30), len(lines_of(log))) == (41, 1)


def test_ctrl_c_at_a_terminal_reaches_the_command_once(record):
    keyboard, terminal = os.openpty()
    main = f"import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); {MAIN}"
    with started(*record, *python(COUNT_SIGNALS), main=main, stdin=terminal) as process:
        process.stdout.readline()
        os.write(keyboard, b"\x03")
        assert process.wait(30) == 41
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("last", ["call().read()", "next(line for line in call(stream=True) if b'[DONE]' in line)"])
def test_a_kill_as_the_reply_ends_loses_no_line_and_nothing_heavy_was_loaded(record, log, last):
    main = f"import sys; sys.modules.update(dspy=None, optuna=None, numpy=None); {MAIN}"
    with started(
        *record, *python(f"call().read(); {last}; os.kill(os.getppid(), signal.SIGKILL)"), main=main
    ) as process:
        assert process.wait(30) == -signal.SIGKILL
    assert [line["response"]["choices"][0]["message"]["content"] for line in lines_of(log)] == ["Hi there"] * 2
