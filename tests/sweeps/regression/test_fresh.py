import json
import logging
import time

import dspy
import pytest

from stepdial.models.store import Record, open_store
from stepdial.models.store.replays import Replays
from sweeps import StepSweep
from tests.loopback import Fault, Raw, _completion
from tests.planted import problem, result_of, trials_of
from tests.postgres import postgres_url  # noqa: F401

DAY = 86400


def accuracy(folder):
    return result_of(folder)["prompts"][0]["holdout"]["accuracy"]


def test_a_fresh_run_sees_the_fall_and_both_runs_replay(shop, stepdial):
    sweep = [*shop.sweep, "--holdout", 40, "--max-calls", 50]
    assert "none of the 44 replies" in stepdial(*sweep).out
    first, shop.model.accuracy = result_of(shop.run), 0.71
    stale = stepdial(*sweep)
    assert "44 of the 44 replies, under a minute old" in stale.out and "--fresh" in stale.out
    assert result_of(shop.run) == first

    assert stepdial(*sweep, "--fresh", "--dry-run").status == 0
    assert not (shop.run / "earlier").exists()
    fresh = stepdial(*sweep, "--fresh")
    second, [earlier] = result_of(shop.run), (shop.run / "earlier").iterdir()
    assert "none of the 44 replies" in fresh.out and "--fresh" not in fresh.out and str(earlier) in fresh.err
    assert accuracy(shop.run) < 0.8 < 0.9 < accuracy(earlier)
    assert (second["holdout"]["look"], second["spent"]["calls"]) == (1, 44)
    assert len(trials_of(shop.run)) == len(trials_of(earlier)) == 1

    for folder, result in ((shop.run, second), (earlier, first)):
        (folder / "result.json").unlink()
        assert stepdial(*sweep, "--out", folder).status == 0
        assert result_of(folder) == result
    assert shop.server.answered == 88


def test_an_unfinished_fresh_run_resumes_and_a_finished_one_is_followed_by_another(shop, stepdial):
    sweep = [*shop.sweep, "--holdout", 12, "--concurrency", 1, "--fresh"]

    def runs_dry(body):
        if shop.server.answered >= 9:
            raise Fault("quota")
        return shop.model(body)

    shop.server.respond = runs_dry
    assert stepdial(*sweep).status == 1
    shop.server.respond = shop.model
    assert "9 of the 16 replies" in stepdial(*sweep).out
    assert shop.server.answered == 16 and not (shop.run / "earlier").exists()
    assert stepdial(*sweep).status == 0
    assert shop.server.answered == 32


def test_a_new_served_name_is_no_mix_for_either_run(shop, stepdial):
    sweep = [*shop.sweep, "--holdout", 10]
    stepdial(*sweep)
    shop.server.respond = lambda body: Raw(_completion(body, shop.model(body)) | {"model": "other"})
    assert stepdial(*sweep, "--fresh").status == 0
    for folder in (shop.run, *(shop.run / "earlier").iterdir()):
        assert "several names" not in stepdial(*sweep, "--out", folder).out


def test_the_optimizer_says_what_it_replayed_and_takes_fresh(shop, caplog, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    monkeypatch.setattr(logging.getLogger("dspy"), "propagate", True)
    shop.server.respond = lambda body: json.dumps({"reasoning": "Add them.", "answer": "1"})
    examples = [dspy.Example(**problem(number)).with_inputs("question") for number in range(30)]
    student = dspy.ChainOfThought("question -> answer")
    student.predict.demos = [dspy.Example(reasoning=each.rationale, **each) for each in examples[:2]]
    student.set_lm(dspy.LM("hosted_vllm/planted", api_base=shop.server.url))

    def compile_it(**options):
        sizes = {"steps": [0], "references": False, "search": 2, "holdout": 4, "writer": "template"}
        caplog.clear()
        with dspy.context(adapter=dspy.JSONAdapter()), caplog.at_level(logging.INFO, "dspy"):
            StepSweep(lambda gold, given: True, out=shop.run, **sizes, **options).compile(
                student, trainset=examples[2:]
            )
        return caplog.text

    compile_it()
    assert "12 of the 12 replies, under a minute old" in compile_it()
    assert "none of the 12 replies" in compile_it(fresh=True)
    assert shop.server.answered == 24


@pytest.mark.real_study
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_store_dates_new_replies_and_admits_that_old_ones_have_no_date(database, request, monkeypatch):
    url, now = request.getfixturevalue("postgres_url") if database == "postgres" else None, time.time()
    with open_store(url) as store, monkeypatch.context() as patch:
        for key, days in (("new", 2), ("old", 40), ("released", 0)):
            patch.setattr(time, "time", lambda days=days: now - days * DAY - 60)
            store.put(key, Record("4", "stop"), run_id="a", model="m")
        store._run("DELETE FROM stepdial_facts WHERE subject = 'released'")
    with open_store(url) as store:
        store.put("mine", Record("4", "stop"), run_id="b", model="m")
        assert all(store.get(key) == Record("4", "stop") for key in ("new", "old", "old", "released", "mine"))
        assert str(store.replays.so_far()).startswith("3 of the 4 replies, 2 days to 40 days old, except 1 of unknown")


def test_replies_that_all_lack_a_time_get_no_age():
    assert str(Replays(0, (None, None))).startswith("2 of the 2 replies, all of unknown age")
