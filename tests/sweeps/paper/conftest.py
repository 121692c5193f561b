import zlib

import numpy as np
import pytest

from stepdial import embeddings


@pytest.fixture(autouse=True)
def no_paper_report(monkeypatch):
    monkeypatch.setattr("sweeps.report.write_paper_report", lambda folder: None)


@pytest.fixture(autouse=True)
def hashed_embeddings(monkeypatch):
    """The real embedding model has its own tests, and takes seconds to load."""

    def embed(texts):
        return np.array([np.random.default_rng(zlib.crc32(text.encode())).random(4) for text in texts])

    monkeypatch.setattr(embeddings, "require", lambda: None)
    monkeypatch.setattr(embeddings, "embed", embed)


@pytest.fixture(autouse=True)
def _(no_report):
    """The sweeps of this folder draw no report."""


@pytest.fixture(autouse=True)
def journal(quick_study):
    """The runs of this folder keep their study in a journal."""
