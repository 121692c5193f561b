import shutil
import tarfile

import pytest

from tests.compatibility import released


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """Shared, so read only."""
    place = tmp_path_factory.mktemp("released")
    for release in released.COMMANDS:
        with tarfile.open(released.archive_of(release)) as archive:
            archive.extractall(place / release, filter="data")
    return place


@pytest.fixture(params=released.COMMANDS)
def release(request):
    return request.param


@pytest.fixture
def server(release, unpacked, tmp_path, monkeypatch):
    """In a copy of the release's working directory, which has the reply store as `home`."""
    shutil.copytree(unpacked / release, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    with released.serving() as running:
        yield running
