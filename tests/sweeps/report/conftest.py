import shutil
from dataclasses import dataclass, field

import pytest

from tests.loopback import Loopback
from tests.sweeps.report.runs import OUTCOMES, blank_picture, respond, sweep, sweep_to


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """Shared, so read only."""
    place = tmp_path_factory.mktemp("swept")
    with pytest.MonkeyPatch.context() as patch, Loopback(respond) as server:
        patch.setenv("STEPDIAL_HOME", str(place / "home"))
        assert sweep(server, place / "run") == 0
    return place / "run"


@pytest.fixture(scope="session")
def outcomes(tmp_path_factory):
    """A run for each way that a sweep can end, with what it printed. Shared, so read only."""
    place = tmp_path_factory.mktemp("outcomes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweeps.report.canvas.rendered", blank_picture)
        return {name: sweep_to(name, place) for name in OUTCOMES}


@pytest.fixture
def folder(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "run")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on PATH (on Debian: apt-get install chromium)")
    playwright = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    with playwright.sync_playwright() as driver:
        # No name resolves, so neither a page nor Chromium itself can reach past loopback.
        yield driver.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@dataclass
class Visit:
    page: object
    requests: list = field(default_factory=list)
    complaints: list = field(default_factory=list)


@pytest.fixture
def visit(browser):
    contexts = []

    def open_page(url, width=1200, height=800, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        seen = Visit(contexts[-1].new_page())
        seen.page.set_default_timeout(120_000)
        seen.page.on("request", lambda request: seen.requests.append(request.url))
        seen.page.on("console", lambda line: line.type == "error" and seen.complaints.append(line.text))
        seen.page.on("pageerror", lambda error: seen.complaints.append(str(error)))
        seen.page.goto(url)
        return seen

    yield open_page
    for context in contexts:
        context.close()
