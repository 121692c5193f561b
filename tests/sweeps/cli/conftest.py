import pytest


@pytest.fixture(autouse=True)
def _(no_report):
    """The sweeps of this folder draw no report."""
