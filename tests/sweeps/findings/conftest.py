import pytest


@pytest.fixture(autouse=True)
def _(no_report, quick_study):
    """The sweeps of this folder draw no report, and keep their study in a journal."""
