import random
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.loopback import Loopback, prompt_text
from tests.planted import planted, run_here, write_sheet


class Changing:
    """A model that keeps its name. It is wrong on a share of the questions, whatever the prompt."""

    accuracy = 0.94

    def __call__(self, body):
        question = prompt_text(body).rpartition("A shop has")[2]
        return planted(lambda _: random.Random(question).random() < self.accuracy)(body)


@contextmanager
def serving(folder, rows):
    model = Changing()
    with Loopback(model) as server:
        sheet, run = write_sheet(folder / "pens.csv", rows), folder / "run"
        sweep = ["sweep", sheet, "--model", "planted", "--base-url", server.url, "--writer", "template", "--steps=0"]
        sweep += ["--no-references", "--search", 4, "--out", run]
        yield SimpleNamespace(model=model, server=server, sheet=sheet, run=run, sweep=sweep)


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)


@pytest.fixture
def shop(tmp_path):
    with serving(tmp_path, 120) as running:
        yield running


@pytest.fixture
def stepdial(capsys):
    def run(*arguments):
        status = run_here(*arguments)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
