from dataclasses import dataclass

import pytest

from tests.planted import run_here, write_sheet


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def no_report(monkeypatch):
    """Drawing it would take longer than most of these sweeps. The tests that start a process do draw it."""
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)


@pytest.fixture
def sheet(tmp_path):
    return write_sheet(tmp_path / "pens.csv")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def stepdial(capsys):
    def run(*arguments):
        status = run_here(*arguments)
        return Ran(status, *capsys.readouterr())

    return run
