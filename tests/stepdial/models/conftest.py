import pytest

from stepdial.models import retry
from stepdial.models.choice import open_model
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.002)
    monkeypatch.setattr(retry, "NEVER_REACHED_SECONDS", 0.01)


@pytest.fixture
def store():
    with open_store(None) as opened:
        yield opened


@pytest.fixture
def ledger():
    return Ledger("run")


@pytest.fixture
def connect(store, ledger):
    """Opens a model on the given loopback servers, or by its name alone."""
    opened = []

    def connect(*servers, name="tiny", **options):
        defaults = {"store": store, "ledger": ledger, "base_urls": [server.url for server in servers]}
        opened.append(open_model(name, **defaults | options))
        return opened[-1]

    yield connect
    for model in opened:
        model.close()
