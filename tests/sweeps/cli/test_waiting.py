"""The shortcuts that keep a server busy change no request and no result."""

import threading
from functools import partial
from types import SimpleNamespace

import pytest
from optuna.trial import TrialState

from programs.slots import fill
from stepdial.models.choice import open_model
from stepdial.models.ledger import Ledger
from stepdial.models.parallel import run_all
from stepdial.models.store import open_store
from stepdial.tasks import Question, load_task
from sweeps.evaluate.task import few_shot_task
from sweeps.space.dial import Parts
from tests.planted import peak_at, planted, served, trials_of
from tests.scripted import Scripted
from tests.waiting import eventually

SMALL = ("--steps=3", "--search", 16, "--holdout", 10, "--mixes", 0)


@pytest.mark.parametrize("layout", ["chat", "text"])
def test_the_exported_request_is_the_one_that_the_scored_program_sends(sheet, layout):
    task = few_shot_task(load_task(sheet), layout=layout, instruction="Answer each {question}.")
    template = task.template
    with open_store() as store, Scripted(None) as server:
        model = open_model("planted", base_urls=[server.url], store=store, ledger=Ledger("run"))
        for name in (None, *template.references):
            program = template.program(Parts(task.splits.demos, {"max_tokens": 9}, reference=name), model)
            exported = model.request_body(model.preview(partial(template.rehearse, program)))
            for text in ("How many?", ' é "a" \\ {question} {b}\n\nQ: c '):
                sent = model.preview(partial(template.run, program, Question(text=text, answer="1")))
                assert fill(exported, {"question": text}) == model.request_body(sent)


def test_the_study_shows_its_trials_while_their_calls_are_in_flight(stepdial, sheet, out, monkeypatch):
    monkeypatch.setattr("stepdial.models.parallel.TICK_SECONDS", 0.01)
    model, seen = planted(peak_at(3)), []

    def respond(body):
        if len(server.requests) == 1 and eventually(lambda: len(trials_of(out)) == 2):
            seen.extend((trial.state, trial.params["steps"]) for trial in trials_of(out))
        return model(body)

    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), *SMALL, "--no-references", "--concurrency", 1)
    assert seen == [(TrialState.RUNNING, 0), (TrialState.RUNNING, 3)]
    for trial in trials_of(out):
        assert trial.datetime_start <= trial.datetime_complete
        assert (trial.state, trial.user_attrs["questions"]) == (TrialState.COMPLETE, 16)


def test_work_starts_before_the_last_job_is_made():
    started = threading.Event()

    def jobs():
        yield from (0, 1)
        assert started.is_set()
        yield from range(2, 9)

    def work(job):
        started.set()
        return job * job

    assert run_all(work, jobs(), SimpleNamespace(concurrency=2)) == [job * job for job in range(9)]
