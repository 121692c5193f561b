import subprocess
import sys
import threading

from sweeps.runs.files import Run
from tests.loopback import Loopback
from tests.planted import ROOT, served
from tests.postgres import postgres_url  # noqa: F401
from tests.sweeps.paper.scripted import as_the_paper_says, paper, scripted, table

IN_FLIGHT = 2
TWO_RUNS = ("--model", "second", "--steps=0,2", "--holdout", 6, "--max-calls", 70, "--concurrency", IN_FLIGHT)


def test_a_killed_workers_run_is_finished_by_another(postgres_url, sheet, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sweeps.batch.POLL_SECONDS", 0.2)
    usual, first_is_busy, asked = scripted(as_the_paper_says), threading.Event(), []

    def respond(body):
        asked.append(body["model"])
        if body["model"] == "second":
            first.kill()  # Only now, so that the second worker has seen the first one's run taken.
        elif asked.count("planted") > 8 and first.poll() is None:
            first_is_busy.set()
            first.wait()
        return usual(body)

    with Loopback(respond) as server:
        flags = [*served(server, tmp_path / "first"), sheet, *TWO_RUNS, "--storage", postgres_url]
        command = [sys.executable, "-m", "tests.sweeps.paper.worker", "paper", "filler", *map(str, flags)]
        first = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL)
        try:
            assert first_is_busy.wait(90)
            shared = paper("filler", server, tmp_path / "second", sheet, *TWO_RUNS, "--storage", postgres_url)
        finally:
            first.kill()
        assert 30 <= asked.count("planted") <= 30 + IN_FLIGHT and asked.count("second") == 30
        late = paper("filler", server, tmp_path / "late", sheet, *TWO_RUNS, "--storage", postgres_url)
        assert len(asked) <= 60 + IN_FLIGHT

    assert shared["complete"] and shared == late
    assert [table(shared, "filler", run)["filler"]["n"] for run in (0, 1)] == [6, 6]
    assert all(Run(tmp_path / "late/runs" / name).result.test for name in ("pens-planted", "pens-second"))
