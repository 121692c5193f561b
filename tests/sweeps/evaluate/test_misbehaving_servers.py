"""Whole sweeps against servers that do not keep their side of a request."""

import time
from types import SimpleNamespace

import pytest

from strategies import Expand
from tests.loopback import Drip, Loopback, prompt_text
from tests.planted import peak_at, planted, result_of, served
from tests.stepdial.models.asking import completion

SMALL = ("--steps=3", "--search", 30, "--holdout", 30, "--mixes", 0, "--no-references")


@pytest.mark.parametrize("writer", ["template", "planted"])
def test_a_dripping_server_keeps_neither_the_search_nor_the_writer_past_the_time_cap(
    stepdial, sheet, out, monkeypatch, writer
):
    arrivals = []
    # The clock starts at the first request, however long the machine takes to get there.
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() - arrivals[0] if arrivals else 0)
    monkeypatch.setattr("stepdial.models.ledger.time", clock)
    with Loopback(lambda body: arrivals.append(time.monotonic()) or Drip()) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--writer", writer, *SMALL, "--max-minutes", 0.01)
    assert (ran.status, result_of(out)["stopped_by"], result_of(out)["verdict"]) == (0, "minutes", "incomplete")
    assert ("one short sentence" in prompt_text(server.requests[0])) == (writer != "template")


def test_the_template_writer_stops_at_the_time_cap(stepdial, sheet, out, monkeypatch):
    written, forward = [], Expand.forward
    monkeypatch.setattr(Expand, "forward", lambda self, demos: written.append(demos) or forward(self, demos))
    # Each length takes a minute to write.
    monkeypatch.setattr("stepdial.models.ledger.time", SimpleNamespace(monotonic=lambda: 60 * len(written)))
    with Loopback(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, out), *SMALL, "--steps=1..8", "--max-minutes", 4)
    assert 1 < len(written) <= 4
    assert result_of(out)["stopped_by"] == "minutes"


def test_max_cost_holds_when_the_server_bills_past_max_tokens(stepdial, sheet, out):
    model, usage = planted(peak_at(3)), {"prompt_tokens": 100, "completion_tokens": 20_000}
    with Loopback(lambda body: completion({"content": model(body)}, usage=usage), latency=0.02) as server:
        for _ in range(2):
            stepdial("sweep", sheet, *served(server, out), "--price", "1,10", "--max-cost", 0.5, "--concurrency", 32)
    assert 0 < server.answered * 0.2001 == pytest.approx(result_of(out)["spent"]["cost"])
    assert result_of(out)["spent"]["cost"] <= 0.5


def test_a_model_that_is_swapped_in_mid_run_stops_the_sweep(stepdial, sheet, out):
    model = planted(peak_at(3))

    def respond(body):
        return completion({"content": model(body)}, model="planted" if server.answered < 50 else "swapped")

    with Loopback(respond) as server:
        runs = [stepdial("sweep", sheet, *served(server, out), *SMALL) for _ in range(2)]
    assert [(ran.status, "now answers as 'swapped'" in ran.err) for ran in runs] == [(1, True)] * 2
    assert result_of(out)["verdict"] == "incomplete"


def test_models_that_take_turns_are_named_in_the_result_of_every_invocation(stepdial, sheet, out):
    model = planted(peak_at(3))

    def respond(body):
        return completion({"content": model(body)}, model=f"planted-{len(server.requests) % 2}")

    flags = (*SMALL, "--search", 8, "--holdout", 8, "--concurrency", 1)
    with Loopback(respond) as server:
        for _ in range(2):
            assert stepdial("sweep", sheet, *served(server, out), *flags).status == 0
            assert "'planted-0', 'planted-1'" in " ".join(result_of(out)["warnings"])
