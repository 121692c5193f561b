import io
import re
from types import SimpleNamespace

import pytest
from rich.console import Console

from stepdial.models.activity import Activity, TokensDone
from sweeps.callback import PlanSummary
from sweeps.cli import progress


@pytest.mark.parametrize(
    ("seconds_a_reply", "at_once", "replayed", "bought", "seconds", "line"),
    [
        (0, 0, 0, 1, 270, "1 of about 576 replies"),
        (0, 0, 0, 64, 600, "64 of about 576 replies, about 80 min left"),
        (0, 0, 556, 10, 60, "566 of about 576 replies, about 60 s left"),
        (0, 0, 576, 0, 60, "576 of about 576 replies"),
        (10, 0, 0, 1, 240, "1 of about 576 replies, about 92 min left"),
        (0, 64, 0, 64, 960, "64 of about 576 replies, about 80 min left, 64 calls under way"),
        (0, 40, 0, 536, 8340, "536 of about 576 replies, about 5 min left, 40 calls under way"),
    ],
)
def test_the_time_left_needs_a_forecast_or_enough_replies(
    monkeypatch, seconds_a_reply, at_once, replayed, bought, seconds, line
):
    clock, lines = [0.0], []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(progress, "err", Console(force_terminal=False))
    monkeypatch.setattr(progress, "note", lines.append)
    callback = progress.TerminalCallback()
    callback.planned(PlanSummary((), (), seconds_a_reply))
    callback.expect(576)
    for reply in range(replayed + bought):
        callback.advance(replayed=reply < replayed)
    clock[0] = seconds
    callback.tick(Activity(at_once))
    assert [each.strip() for each in lines] == [line]


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_long_stage_and_the_time_left_are_both_whole_in_80_columns(monkeypatch, term):
    terminal = Console(file=io.StringIO(), force_terminal=True, width=80, _environ={"TERM": term})
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(progress, "note", terminal.print)
    monkeypatch.setattr(progress, "err", terminal)
    stage = "multiarith-smollm2-1.7b-instruct: testing on held-out questions"
    with progress.TerminalCallback() as callback:
        callback.planned(PlanSummary((), (), 60))
        callback.stage(stage)
        callback.expect(43_097)
        callback.tick()
    shown = terminal.file.getvalue()
    assert stage in shown
    assert re.search(r"0 of about 43,097 replies, about \d+ min left", shown)


def test_a_wait_is_named_at_once_and_takes_the_place_of_the_time_left(monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "err", Console(force_terminal=False))
    monkeypatch.setattr(progress, "note", lines.append)
    callback = progress.TerminalCallback()
    callback.planned(PlanSummary((), (), 10))
    callback.expect(576)
    for cause in (None, "a rate limit to lift", None, "a rate limit to lift"):
        callback.tick(Activity(waiting_for=cause))
    assert lines == ["  0 of about 576 replies, waiting for a rate limit to lift"]


def test_a_log_shows_the_work_on_the_first_replies_within_seconds(monkeypatch):
    clock, lines = [0.0], []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(progress, "err", Console(force_terminal=False))
    monkeypatch.setattr(progress, "note", lambda text="": lines.append(text.strip()))
    callback = progress.TerminalCallback()
    callback.stage("Drafting")
    for clock[0] in (1, 6, 7):
        callback.drafting(Activity(8, clock[0]))
    callback.stage("Searching")
    callback.expect(104)
    clock[0] = 12
    callback.tick(Activity(64, 5, tokens=TokensDone(240, 0, 0.5)))
    clock[0] = 127
    callback.tick(Activity(64, 120, tokens=TokensDone(5000, 9000, 52)))
    assert lines[1:] == [
        "Drafting.",
        "8 calls under way, 6 s waited",
        "Searching.",
        "0 of about 104 replies, 64 calls under way, 240 tokens read and 0 written, 5 s waited",
        "0 of about 104 replies, about 2 min left, 64 calls under way, 5,000 tokens read and 9,000 written, "
        "120 s waited",
    ]
