from dataclasses import replace

import pytest

from stepdial.tasks import load_task
from sweeps.batch import Batch, BatchRun, fair_shares
from sweeps.callback import Callback
from sweeps.evaluate.task import few_shot_task
from sweeps.settings import Settings
from tests.planted import peak_at, planted
from tests.scripted import Scripted

pytestmark = pytest.mark.usefixtures("no_report", "quick_study")


def swept(server, sheet, out, names, **settings):
    """Ordinary sweeps, which each fit their own plan to their share."""
    task = few_shot_task(load_task(str(sheet)))
    usual = Settings(base_urls=(server.url,), writer="template", steps=(0, 1), exhaustive=True, **settings)
    batch = Batch([BatchRun(name, task, replace(usual, model=name, out=out / name)) for name in names])
    batch.run(Callback(), lambda job: None)
    return batch


@pytest.mark.parametrize("spent_before", [None, "a", "c"])
def test_the_runs_together_never_pass_a_cap_whatever_they_spent_before(sheet, out, spent_before):
    with Scripted(planted(peak_at(1))) as server:
        if spent_before:
            swept(server, sheet, out, [spent_before], search=5, holdout=5)
        batch = swept(server, sheet, out, "abc", max_calls=48)
    assert 36 <= len(server.requests) == batch.spent.calls <= 48
    assert spent_before or {body["model"] for body in server.requests} == set("abc")


@pytest.mark.parametrize(
    ("wishes", "spent", "shares"),
    [
        ([10, 20, 15], [0, 0, 0], [20, 40, 30]),
        ([10, 500, 100], [0, 0, 0], [10, 40, 40]),
        ([100, 100, 100], [60, 0, 0], [60, 15, 15]),
    ],
)
def test_shares_are_equal_but_for_what_is_not_needed_or_is_spent(wishes, spent, shares):
    assert fair_shares(90, wishes, spent) == pytest.approx(shares)
