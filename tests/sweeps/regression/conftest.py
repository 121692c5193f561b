import random
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.loopback import prompt_text
from tests.planted import planted, run_here, write_sheet
from tests.programs.prompt_file.conftest import example, rows, sorter, tickets  # noqa: F401
from tests.scripted import Scripted


class Changing:
    """A model that keeps its name. It is wrong on a share of the questions, whatever the prompt."""

    accuracy = 0.94

    def __call__(self, body):
        question = prompt_text(body).rpartition("A shop has")[2]
        return planted(lambda _: random.Random(question).random() < self.accuracy)(body)


@contextmanager
def serving(folder, size):
    model = Changing()
    with Scripted(model) as server:
        sheet, run = write_sheet(folder / "pens.csv", size), folder / "run"
        sweep = ["sweep", sheet, "--model", "planted", "--base-url", server.url, "--writer", "template", "--steps=0"]
        sweep += ["--no-references", "--search", 4, "--out", run]
        yield SimpleNamespace(model=model, server=server, sheet=sheet, run=run, sweep=sweep)


@pytest.fixture(autouse=True)
def _(no_report, quick_study):
    """The sweeps of this folder draw no report, and keep their study in a journal, but for `swept_once`."""


@pytest.fixture
def shop(tmp_path):
    with serving(tmp_path, 120) as running:
        yield running


@pytest.fixture(scope="module")
def swept_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    with serving(folder, 120) as running, pytest.MonkeyPatch.context() as patch:
        patch.setenv("STEPDIAL_HOME", str(folder / "home"))
        patch.setattr("sweeps.report.write_report", lambda run: None)
        assert run_here(*running.sweep, "--holdout", 50, "--price", "1,2") == 0
        running.measured = list(running.server.requests)
        yield running


@pytest.fixture
def swept(swept_once, tmp_path):
    """Copies of a finished run and of its prompt folder, and their server with nothing asked yet."""
    original = swept_once
    original.model.accuracy, original.server.respond = Changing.accuracy, original.model
    original.server.requests.clear()
    run, prompt = shutil.copytree(original.run, tmp_path / "run"), tmp_path / "committed"
    return SimpleNamespace(**vars(original) | {"run": run, "prompt": shutil.copytree(run / "prompt", prompt)})


@pytest.fixture
def stepdial(capsys):
    def run(*arguments):
        status = run_here(*arguments)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
