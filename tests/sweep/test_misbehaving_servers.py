"""Whole sweeps against servers that do not keep their side of a request."""

import pytest

from tests.loopback import Drip, Loopback, prompt_text
from tests.models.asking import completion
from tests.planted import peak_at, planted, result_of, served

SMALL = ("--steps=3", "--search", 30, "--holdout", 30, "--mixes", 0, "--no-references")


@pytest.mark.parametrize("writer", ["template", "planted"])
def test_a_dripping_server_keeps_neither_the_search_nor_the_writer_past_the_time_cap(stepdial, sheet, out, writer):
    with Loopback(lambda body: Drip()) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--writer", writer, *SMALL, "--max-minutes", 0.02)
    assert (ran.status, result_of(out)["stopped_by"], result_of(out)["verdict"]) == (0, "minutes", "incomplete")
    assert all(("one short sentence" in prompt_text(body)) == (writer != "template") for body in server.requests[:1])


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
