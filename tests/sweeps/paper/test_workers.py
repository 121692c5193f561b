import subprocess
import sys
import threading
from contextlib import closing

import optuna
import pytest
from optuna.trial import TrialState

from sweeps.paper import queue
from sweeps.search.storage import open_storage
from tests.loopback import Loopback
from tests.planted import ROOT, served
from tests.postgres import postgres_url  # noqa: F401
from tests.sweeps.paper.scripted import as_the_paper_says, paper, scripted

IN_FLIGHT = 2
GRID = ("--model", "second", "--steps=0,2", "--search", 6, "--holdout", 6, "--concurrency", IN_FLIGHT)


@pytest.mark.real_study
def test_a_killed_workers_cell_is_finished_by_another(postgres_url, sheet, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(queue, "HEARTBEAT_SECONDS", 1)
    monkeypatch.setattr(queue, "GRACE_SECONDS", 3)
    monkeypatch.setattr(queue, "POLL_SECONDS", 0.2)
    usual, first_is_busy, asked = scripted(as_the_paper_says), threading.Event(), []

    def respond(body):
        asked.append(body["model"])
        if body["model"] == "second":
            first.kill()  # Only now, so that the second worker has seen the first one's cell taken.
        elif asked.count("planted") > 8 and first.poll() is None:
            first_is_busy.set()
            first.wait()
        return usual(body)

    with Loopback(respond) as server:
        flags = [*served(server, tmp_path / "first"), sheet, *GRID, "--storage", postgres_url]
        command = [sys.executable, "-m", "tests.sweeps.paper.worker", "paper", "filler", *map(str, flags)]
        first = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL)
        try:
            assert first_is_busy.wait(90)
            shared = paper("filler", server, tmp_path / "second", sheet, *GRID, "--storage", postgres_url)
        finally:
            first.kill()
        assert 30 <= asked.count("planted") <= 30 + IN_FLIGHT and asked.count("second") == 30
        late = paper("filler", server, tmp_path / "late", sheet, *GRID, "--storage", postgres_url)
        assert len(asked) <= 60 + IN_FLIGHT
        alone = paper("filler", server, tmp_path / "alone", sheet, *GRID)

    assert shared["complete"] and shared == late and shared["findings"] == alone["findings"]
    assert [cell["tables"] for cell in shared["cells"]] == [cell["tables"] for cell in alone["cells"]]
    storage = open_storage(postgres_url)
    studies = [optuna.load_study(study_name=name, storage=storage) for name in optuna.get_all_study_names(storage)]
    [grid] = [study for study in studies if study.study_name.startswith("paper filler")]
    assert [(trial.user_attrs["cell"], trial.state) for trial in grid.trials] == [
        ("pens-planted", TrialState.FAIL),
        ("pens-second", TrialState.COMPLETE),
        ("pens-planted", TrialState.COMPLETE),
    ]
    assert len(studies) == 3 and all(trial.state.is_finished() for study in studies for trial in study.trials)


@pytest.mark.real_study
def test_the_queue_keeps_optunas_log_out_of_the_progress(postgres_url, caplog, monkeypatch):  # noqa: F811
    monkeypatch.setattr(optuna.logging.get_logger("optuna"), "propagate", True)
    with caplog.at_level("INFO", "optuna"), closing(queue.CellQueue(postgres_url, "grid", ["only"])) as cells:
        cells.work(lambda cell: {"spent": {"calls": 1}}, print, bool)
        assert list(cells.results()) == ["only"] and not caplog.records
        optuna.create_study()
        assert caplog.records
