from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps.planning.fitting import thinned
from tests.loopback import prompt_text
from tests.planted import peak_at, planted, result_of, served
from tests.scripted import Scripted

FEW_PROMPTS = ("--steps=-1,1,3", "--mixes", 1)


@pytest.mark.parametrize("cap", [12, 45, 400])
def test_max_calls_is_hard_and_leaves_enough_to_confirm(stepdial, sheet, out, cap):
    with Scripted(planted(peak_at(3)), latency=0.005) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--max-calls", cap, "--concurrency", 32)
    result = result_of(out)
    assert ran.status == 0
    assert 0.7 * cap <= len(server.requests) == result["spent"]["calls"] <= cap
    assert result["verdict"] != "incomplete"
    assert result["holdout"]["n"] >= 0.12 * cap


def test_a_cap_too_low_for_any_sweep_buys_nothing(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--max-calls", 5)
    assert (ran.status, server.requests, result_of(out)["verdict"]) == (0, [], "incomplete")
    assert "needs 12 calls" in ran.err


def test_max_cost_holds_when_replies_cost_far_more_than_forecast(stepdial, sheet, out):
    model = planted(peak_at(3))
    with Scripted(lambda body: "Hmm. " * 600 + model(body), latency=0.005) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--price", "1,10", "--max-cost", 1, "--concurrency", 32)
        billed = sum(len(prompt_text(body).split()) + 10 * (600 + len(model(body).split())) for body in server.requests)
        result, calls = result_of(out), server.answered
        stepdial("sweep", sheet, *served(server, out), "--price", "1,10", "--max-cost", 1, "--concurrency", 32)
        assert (server.answered, result_of(out)) == (calls, result)
    assert ran.status == 0
    assert 0.6 < billed / 1e6 == pytest.approx(result["spent"]["cost"])
    assert billed / 1e6 <= 1
    assert (result["stopped_by"], result["verdict"] != "incomplete") == ("cost", True)


def test_max_minutes_stops_the_calls_and_still_gives_a_verdict(stepdial, sheet, out, monkeypatch):
    with Scripted(planted(peak_at(3))) as server:
        # Each call takes a second, however quick the machine is.
        monkeypatch.setattr("stepdial.models.ledger.time", SimpleNamespace(monotonic=lambda: len(server.requests)))
        ran = stepdial("sweep", sheet, *served(server, out), *FEW_PROMPTS, "--max-minutes", 5, "--concurrency", 1)
    result = result_of(out)
    assert (ran.status, result["stopped_by"]) == (0, "minutes")
    assert 200 < len(server.requests) <= 300
    assert result["holdout"]["n"] >= 10


def test_the_writers_calls_count_toward_the_cap_and_the_progress(stepdial, sheet, out, monkeypatch):
    monkeypatch.setattr("sweeps.cli.progress.SECONDS_BETWEEN_LINES", 0)
    model, written = planted(peak_at(1)), []

    def respond(body):
        if "one short sentence" not in prompt_text(body):
            return model(body)
        written.append(body)
        return "The question asks how many pens the shop has in all."

    with Scripted(respond) as server:
        flags = ("--model", "planted", "--base-url", server.url, "--out", out, "--steps=1", "--max-calls", 100)
        ran = stepdial("sweep", sheet, *flags)
    assert ran.status == 0, ran.err
    assert len(written) >= 8
    counts = [line.split()[-1] for line in ran.err.splitlines() if "writer replies so far" in line]
    assert counts[: len(written)] == [str(count + 1) for count in range(len(written))]
    assert len(server.requests) == result_of(out)["spent"]["calls"] <= 100
    assert "The question asks how many pens the shop has in all." in (out / "prompt/prompt.txt").read_text()


def test_raising_a_cap_counts_what_the_run_already_spent(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, out), *FEW_PROMPTS, "--max-calls", 150)
        stepdial("sweep", sheet, *served(server, out), *FEW_PROMPTS, "--max-calls", 300)
    assert 150 < server.answered == result_of(out)["spent"]["calls"] <= 300
    assert result_of(out)["verdict"] != "incomplete"


def test_a_cap_raised_a_little_keeps_the_search_and_adds_held_out_questions(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        stepdial("sweep", sheet, *served(server, out), *FEW_PROMPTS, "--max-calls", 200)
        first = result_of(out)
        stepdial("sweep", sheet, *served(server, out), *FEW_PROMPTS, "--max-calls", 260)
    second = result_of(out)
    assert [(row["name"], row["n"]) for row in second["prompts"]] == [
        (row["name"], row["n"]) for row in first["prompts"]
    ]
    assert second["holdout"]["n"] >= first["holdout"]["n"] + 20
    assert (second["stopped_by"], server.answered <= 260) == (None, True)


def test_a_writer_whose_steps_are_mostly_rejected_leaves_calls_to_measure_with(stepdial, sheet, out):
    model = planted(peak_at(1))

    def respond(body):
        if "one short sentence" not in prompt_text(body):
            return model(body)
        first_step = "Steps so far" not in body["messages"][-1]["content"]
        return "The question asks how many pens the shop has in all." if first_step else "It has 987654 pens."

    with Scripted(respond) as server:
        flags = ("--model", "planted", "--base-url", server.url, "--out", out, "--steps=1,2", "--max-calls", 150)
        ran = stepdial("sweep", sheet, *flags)
    assert (result_of(out)["verdict"] != "incomplete", len(server.requests) <= 150) == (True, True)
    assert "Length +2 is left out: the writer has used its part" in ran.err


def test_a_cap_below_one_calls_worst_case_says_so(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        flags = ("--price", "2,8", "--max-tokens", 16000, "--max-cost", 0.12)
        ran = stepdial("sweep", sheet, *served(server, out), *flags)
    assert (server.requests, "--max-tokens" in ran.err) == ([], True)


def test_an_unpriced_writer_does_not_lift_the_default_cap(stepdial, sheet, out):
    with Scripted(None) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--price", "2,8", "--writer", "other", "--dry-run")
    assert "Caps       $5.00" in ran.out
    assert "price of other is unknown" in ran.out


def test_a_dry_run_makes_no_call_and_no_folder(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--dry-run")
    assert (ran.status, server.requests, out.exists()) == (0, [], False)
    assert "cost unknown" in ran.out
    assert "detect a gain of" in ran.out


def test_a_paid_model_is_planned_within_five_dollars_with_no_key(stepdial, sheet):
    ran = stepdial("sweep", sheet, "--model", "openai/gpt-4o", "--dry-run")
    lines = dict(line.split(None, 1) for line in ran.out.splitlines())
    assert lines["Caps"] == "$5.00"
    assert 3 < float(lines["Expected"].rpartition("$")[2]) <= 5


def test_a_dollar_cap_is_refused_when_the_price_is_unknown(stepdial, sheet, out):
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--max-cost", 1)
    assert (ran.status, server.requests) == (2, [])
    assert "--price" in ran.err


@given(st.sets(st.integers(-6, 12)), st.integers(2, 7))
def test_thinning_keeps_zero_and_something_to_compare_it_with(others, count):
    lengths = sorted(others | {0})
    kept = thinned(lengths, count)
    assert 0 in kept
    assert set(kept) <= set(lengths)
    assert min(2, len(lengths)) <= len(kept) <= count
