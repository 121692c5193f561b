from dataclasses import dataclass

import pytest

from tests.planted import run_here, write_sheet
from tests.studies import read_migrations_once

read_migrations_once()


@dataclass
class Ran:
    status: int
    out: str
    err: str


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
