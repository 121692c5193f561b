import dspy
import pytest

from sweeps import StepSweep
from tests.scripted import Scripted
from tests.sweeps.optimizer.scripted import respond, right, served


@pytest.fixture
def server(tmp_path, monkeypatch, no_report, quick_study):
    """The configured LM's server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    with Scripted(respond) as running, dspy.context(lm=served(running)):
        yield running


@pytest.fixture
def small():
    def optimizer(metric=right, **options):
        sizes = {"steps": [0, 2], "search": 4, "holdout": 12, "references": False, "writer": "template"}
        return StepSweep(metric, **{"concurrency": 2, **sizes, **options})

    return optimizer
