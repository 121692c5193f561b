import importlib.util

import pytest

if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Makes the folder of a small random model, once for each family and settings."""
    from tests.stepdial.models.embedded.tiny import save_tiny_model

    folders = {}

    def make(family="llama", **settings):
        key = repr((family, settings))
        if key not in folders:
            folders[key] = str(save_tiny_model(tmp_path_factory.mktemp(family), family, **settings))
        return folders[key]

    return make


@pytest.fixture
def start():
    """Makes engines, and closes them after the test."""
    from stepdial.models.embedded import EmbeddedEngine

    engines = []

    def make(name, **options):
        engines.append(EmbeddedEngine(name, **options))
        return engines[-1]

    yield make
    for engine in engines:
        engine.close()


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    """Tiny models gain nothing from threads, and lose much on a busy machine."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
