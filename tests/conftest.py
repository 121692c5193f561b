import gc
import os

import pytest
from hypothesis import settings

from tests import clock

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_study: the test's sweeps write a real study.db, despite quick_study")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the imports make is never garbage, and searching it for garbage would take a third of their time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def fresh_home(tmp_path, monkeypatch):
    """Each test gets its own reply store, and none sees the developer's keys or datasets."""
    monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / "home"))
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name in ("STEPDIAL_DATA", "AZURE_OPENAI_ENDPOINT"):
            monkeypatch.delenv(name)
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(autouse=True)
def planted_times(monkeypatch):
    """Two runs that buy the same replies then have the same result, times and all."""
    monkeypatch.setattr("stepdial.models.timing.perf_counter", clock.now)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing it would take longer than most of these sweeps. The tests that start a process do draw it."""
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)


@pytest.fixture
def no_drawing(monkeypatch):
    from tests.sweeps.report.runs import blank_picture

    monkeypatch.setattr("sweeps.report.canvas.rendered", blank_picture)


@pytest.fixture
def no_figures(monkeypatch):
    """For a page whose text alone is read. `no_drawing` still builds each figure."""
    monkeypatch.setattr("sweeps.report.page.run_figures", lambda *_, **__: {})


@pytest.fixture
def quick_study(request, monkeypatch):
    """The test's sweeps keep their study in a journal, which `trials_of` and `study_in` read."""
    from tests.studies import open_journal

    if not request.node.get_closest_marker("real_study"):
        monkeypatch.setattr("sweeps.search.storage._open_sqlite", open_journal)
