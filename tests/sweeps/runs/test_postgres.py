import optuna
import pytest

from sweeps.search.storage import open_storage
from tests.loopback import Loopback
from tests.planted import peak_at, planted, result_of, served, trials_of
from tests.postgres import postgres_url  # noqa: F401

SMALL = ("--steps=-1,3", "--search", 20, "--holdout", 20, "--mixes", 0, "--no-references")


@pytest.mark.real_study
def test_two_machines_share_replies_and_studies(stepdial, sheet, tmp_path, monkeypatch, postgres_url):  # noqa: F811
    with Loopback(planted(peak_at(3))) as server:
        for machine in ("one", "two", "two"):
            monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / f"home {machine}"))
            ran = stepdial("sweep", sheet, *served(server, tmp_path / machine), *SMALL, "--storage", postgres_url)
            assert ran.status == 0, ran.err
    one, two = result_of(tmp_path / "one"), result_of(tmp_path / "two")
    # The second machine replays the search, and buys only its own held-out pairs.
    pairs = 2 * two["holdout"]["n"]
    assert (one["spent"]["calls"], two["spent"]["calls"]) == (server.answered - pairs, pairs)
    assert one["holdout"] == two["holdout"]
    assert not list(tmp_path.glob("home */*.db"))

    storage = open_storage(postgres_url)
    studies = optuna.get_all_study_summaries(storage)
    storage.engine.dispose()
    assert [study.n_trials for study in studies] == [3, 3]
    assert len(trials_of(tmp_path / "two")) == 3


@pytest.mark.real_study
def test_a_database_that_is_not_there_is_a_clear_error_with_no_password(stepdial, sheet, out):
    with Loopback(planted(peak_at(3))) as server:
        with Loopback(None) as closed:
            url = f"postgresql://me:hunter2@127.0.0.1:{closed.port}/runs"
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL, "--storage", url)
    assert ran.status in (1, 2)
    assert (server.requests, "hunter2" in ran.err, "Error" in ran.err) == ([], False, True)
