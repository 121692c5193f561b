"""The shortcuts that the other tests take change no request and no result."""

import socket
from unittest.mock import Mock

import dspy
import pytest

from tests.loopback import Loopback
from tests.planted import answers_of, peak_at, planted, run_here, served, trials_of, write_sheet
from tests.scripted import Scripted


def test_a_sweep_in_process_with_a_journal_equals_one_over_http_with_a_database(
    tmp_path, monkeypatch, request, no_report
):
    sheet = write_sheet(tmp_path / "pens.csv", 40)

    def sweep(kind):
        out = tmp_path / kind.__name__
        monkeypatch.setenv("STEPDIAL_HOME", f"{out} home")
        with kind(planted(peak_at(2))) as server:
            sizes = ("--steps=2", "--search", 8, "--holdout", 8, "--no-references", "--concurrency", 1)
            assert run_here("sweep", sheet, *served(server, out), *sizes) == 0
        trials = [(trial.state, trial.params, trial.values, trial.user_attrs) for trial in trials_of(out)]
        return server.requests, server.paths, answers_of(out), trials

    expected = sweep(Loopback)
    request.getfixturevalue("quick_study")
    monkeypatch.setattr(socket.socket, "connect", Mock(side_effect=AssertionError("a connection was made")))
    assert sweep(Scripted) == expected
    assert (tmp_path / "Loopback/study.db").read_bytes().startswith(b"SQLite")
    assert (tmp_path / "Scripted/study.db").read_bytes().startswith(b"{")


def test_a_dspy_lm_reaches_a_scripted_model_until_it_stops(monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    monkeypatch.setattr(socket.socket, "connect", connect := Mock(side_effect=ConnectionRefusedError))
    with Scripted(lambda body: body["messages"][-1]["content"].upper()) as server:
        lm = dspy.LM("hosted_vllm/scripted", api_base=server.url, cache=False, num_retries=0)
        assert lm("hello") == ["HELLO"]
    connect.assert_not_called()
    with pytest.raises(dspy.LMTransportError):
        lm("hello")
