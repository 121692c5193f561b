import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def fresh_home(tmp_path, monkeypatch):
    """Each test gets its own reply store, and none sees the developer's keys or datasets."""
    monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / "home"))
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name in ("STEPDIAL_DATA", "AZURE_OPENAI_ENDPOINT"):
            monkeypatch.delenv(name)
    return tmp_path / "home"
