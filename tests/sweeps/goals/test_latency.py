"""The times of replies, and the limit on them. Times are planted, and nothing waits."""

import csv
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from stepdial.errors import BadInput
from sweeps.goals.accuracy import Accuracy
from sweeps.goals.cheapest import Cheapest
from sweeps.goals.goal import Shortlist
from sweeps.goals.latency import chance_to_be_quick, latency_of
from sweeps.goals.scorecard import PLAINLY_SLOW
from sweeps.optimizer import StepSweep
from sweeps.report.page import report_files
from sweeps.report.spreadsheets import table_files
from sweeps.runs.files import Run
from tests.clock import take
from tests.planted import added_steps, answers_of, peak_at, planted, result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_no_labels import erring, label, pens
from tests.sweeps.goals.test_accuracy import by_name, card
from tests.sweeps.goals.test_stopping import halfway

CHEAPEST = ("--goal", "cheapest", "--tolerance", 20, "--no-references", "--mixes", 0, "--price", "1,4")
SIZES = ("--steps=-2,0", "--styles", "answer", "--search", 8, "--holdout", 48)
ANSWER_ONLY = "answer-only demos"


def taking(seconds, respond=None):
    """A model that is always right. `seconds` is by the steps of the demos, with None for answer-only ones."""

    def timed(body):
        take(seconds[added_steps(body)])
        return (respond or planted(lambda steps: 1))(body)

    return timed


def test_the_95th_percentile_lets_one_reply_in_twenty_be_slower():
    assert latency_of([1.0] * 95 + [9.0] * 5) == (100, 1, 1)
    assert latency_of([1.0] * 94 + [9.0] * 6) == (100, 1, 9)
    assert latency_of([3.0, 1.0]) == (2, 2, 3)


def test_a_few_timed_replies_do_not_speak_for_many_untimed_ones():
    assert latency_of([]) is latency_of([1.0] * 19 + [None] * 50) is None
    assert latency_of([1.0] * 20 + [None] * 50) == (20, 1, 1)


@pytest.mark.parametrize(
    ("slow", "calls", "is_plain"),
    [(1, 1, False), (2, 2, False), (3, 8, False), (4, 8, True), (12, 200, False), (24, 200, True)],
)
def test_a_prompt_is_plainly_slow_only_beyond_chance(slow, calls, is_plain):
    assert (chance_to_be_quick([60.0] * slow + [1.0] * (calls - slow), 1.0) < PLAINLY_SLOW) == is_plain


@pytest.mark.parametrize(
    ("goal", "slow", "ship", "reason"),
    [
        (Cheapest(0.1), "", "terse", "holds"),
        (Cheapest(0.1), "terse", "short", "holds"),
        (Cheapest(0.1), "terse short", "base", "unbeaten"),
        (Cheapest(0.1), "terse short base", "long", "holds"),
        (Cheapest(0.1), "terse short base long", "base", "none_quick_enough"),
        (Cheapest(0.1, 0.6), "terse", "short", "meets_floor"),
        (Cheapest(0.1, 0.6), "terse short base", "long", "meets_floor"),
        (Cheapest(0.1, 0.6), "terse short base long", "base", "none_quick_enough"),
        (Accuracy(0.05), "", "long", "more_accurate"),
        (Accuracy(0.05), "long", "terse", "holds"),
        (Accuracy(0.05), "long terse short", "base", "unbeaten"),
        (Accuracy(0.05), "long terse short base", "base", "none_quick_enough"),
        (Accuracy(0.05, protects_baseline=False), "long terse short", "base", "unbeaten"),
        (Accuracy(0.05, protects_baseline=False), "long terse short base", "base", "none_quick_enough"),
    ],
)
def test_a_finalist_that_misses_the_limit_does_not_ship(goal, slow, ship, reason):
    cards = by_name(card("long", 180, 300), card("base", 150), card("short", 150, 50), card("terse", 150, 20))
    held_out = {name: replace(each, misses_limit=name in slow.split()) for name, each in cards.items()}
    shortlist = Shortlist("long", "base", tuple(cards), 200)
    decision = goal.with_best_bet(goal.decide(shortlist, held_out, 1), shortlist, cards, held_out, 1)
    assert (decision.ship, decision.reason) == (ship, reason)


def test_a_slow_baseline_gives_way_to_a_dearer_prompt_that_is_no_more_accurate():
    cards = by_name(card("base", 150, misses_limit=True), card("dear", 150, 300))
    decision = Accuracy(0.05).decide(Shortlist("base", "base", tuple(cards), 200), cards, 1)
    assert (decision.ship, decision.reason) == ("dear", "holds")


@pytest.mark.parametrize(("doubted", "finalist"), [("", "terse"), ("terse", "short"), ("base terse short", "dear")])
def test_a_place_goes_to_a_dearer_prompt_where_the_cheaper_may_be_too_slow(doubted, finalist):
    cards = by_name(card("terse", 200, 20), card("short", 200, 50), card("base", 190), card("dear", 200, 150))
    search = {name: replace(each, chance_quick=0.1) if name in doubted else each for name, each in cards.items()}
    chosen = Cheapest(0.1).shortlist(list(cards), search, "base", 2, 200)
    assert set(chosen.finalists) == {"base", finalist}


@pytest.mark.parametrize("goal", [Accuracy(0.02), Cheapest(0.05)])
def test_a_test_does_not_stop_early_for_a_prompt_that_is_too_slow(goal):
    shortlist, cards = halfway(rival=(0.5, 30, 5))
    assert goal.clear_decision(shortlist, cards, 1).ship == "rival"
    assert goal.clear_decision(shortlist, cards | {"rival": replace(cards["rival"], misses_limit=True)}, 1) is None


def test_times_are_shown_and_replay_from_the_folder(stepdial, sheet, out, tmp_path, monkeypatch, no_figures):
    with Scripted(taking({0: 0.045, -2: 0.045, None: 1.2})) as server:
        ran, first = stepdial("sweep", sheet, *served(server, out), *CHEAPEST, *SIZES), result_of(out)
        tested, bought = stepdial("test", out), server.answered
        monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / "elsewhere"))
        copy = shutil.copytree(out, tmp_path / "copy")
        stepdial("sweep", sheet, *served(server, copy), *CHEAPEST, *SIZES)
        assert server.answered == bought
    assert result_of(copy) == first
    assert (first["latency"]["before"]["p95"], first["latency"]["after"]["median"]) == (0.045, 1.2)
    said = " ".join(ran.out.split())
    assert "Latency: median 45 ms to 1.2 s, 95th percentile 45 ms to 1.2 s." in said
    assert "slower than the base demos: its median reply takes 1.2 s, against 45 ms." in said
    assert "Latency: median 1.2 s" in tested.out
    assert {row["seconds"] for row in answers_of(out)} == {0.045, 1.2}
    tables = table_files(Run(out))
    for name, column in (("prompts", "p95_seconds"), ("answers", "seconds")):
        rows = csv.DictReader(tables[f"tables/{name}.csv"].decode("utf-8-sig").splitlines())
        assert {row[column] for row in rows} == {"0.045", "1.2"}
    assert b"Median time" in report_files(Run(out), redraw=False)["report.html"]


def test_a_limit_finds_the_dearer_prompt_and_buys_only_what_it_must(stepdial, sheet, out):
    def sweep(*limit):
        before = server.answered
        stepdial("sweep", sheet, *served(server, out), *CHEAPEST, *SIZES, *limit)
        return result_of(out), server.answered - before

    with Scripted(taking({0: 0.3, -2: 0.2, None: 1.2})) as server:
        assert sweep()[0]["recommendation"]["name"] == ANSWER_ONLY
        limited, _ = sweep("--max-latency", 1)
        assert (limited["recommendation"]["name"], limited["decision"]["too_slow"]) == ("-2", [ANSWER_ONLY])
        assert [row["name"] for row in limited["prompts"] if row["holdout"]] == ["-2", "0"]
        assert "The limit of 1 s on the 95th percentile rules out" in limited["summary"]
        assert sweep("--max-latency", 1) == (limited, 0)
        tighter, bought = sweep("--max-latency", 0.25)
        assert (tighter["recommendation"]["name"], bought) == ("-2", 0)
        assert "The baseline is too slow: its 95th percentile is 300 ms" in tighter["summary"]
        hopeless, _ = sweep("--max-latency", 0.1)
        assert hopeless["decision"]["reason"] == "none_quick_enough"
        assert hopeless["summary"].startswith("Keep the base demos")
        looser, bought = sweep("--max-latency", 2)
        assert (looser["recommendation"]["name"], bought) == (ANSWER_ONLY, 0)


def test_a_limit_that_the_shipped_prompt_meets_keeps_the_finished_search(stepdial, sheet, out):
    flags = ("--steps=0,1,2,3", "--no-references", "--mixes", 0, "--search", 24, "--holdout", 40)
    with Scripted(taking({None: 1, 0: 1, 1: 1, 2: 5, 3: 5}, planted(peak_at(1)))) as server:
        stepdial("sweep", sheet, *served(server, out), *flags)
        first, bought = result_of(out), server.answered
        stepdial("sweep", sheet, *served(server, out), *flags, "--max-latency", 2)
        assert server.answered == bought
    assert first["recommendation"]["name"] == result_of(out)["recommendation"]["name"] == "+1"
    assert result_of(out)["holdout"] == first["holdout"]


def test_the_most_accurate_length_that_is_quick_enough_ships(stepdial, sheet, out):
    flags = ("--steps=0,1,2,3", "--no-references", "--mixes", 2, "--search", 48, "--holdout", 40, "--max-latency", 2)
    seconds = dict.fromkeys(range(2, 9), 5) | {None: 1, 0: 1, 1: 1}
    with Scripted(taking(seconds, planted(lambda steps: {0: 0.3, 1: 0.8}.get(steps, 1)))) as server:
        stepdial("sweep", sheet, *served(server, out), *flags)
    result = result_of(out)
    assert result["recommendation"]["steps"] == 1
    assert {row["steps"] for row in result["prompts"] if row["holdout"]} == {0, 1}


def test_replies_with_no_times_do_not_pass_as_quick(stepdial, sheet, out, fresh_home):
    with Scripted(taking({0: 0.3, -2: 0.2, None: 0.1})) as server:
        stepdial("sweep", sheet, *served(server, out), *CHEAPEST, *SIZES)
        (out / "replies.jsonl").unlink()
        with closing(sqlite3.connect(fresh_home / "replies.db")) as store, store:
            store.execute("DELETE FROM stepdial_facts WHERE fact = 'seconds'")
        stepdial("sweep", sheet, *served(server, out), *CHEAPEST, *SIZES, "--max-latency", 1)
    result = result_of(out)
    assert (result["recommendation"]["basis"], result["latency"]["after"]) == ("unchanged", None)
    assert ANSWER_ONLY in result["decision"]["untimed"]
    assert "--fresh buys timed replies" in result["summary"]


def test_later_labels_do_not_ship_a_prompt_that_is_too_slow(stepdial, tmp_path, out):
    def respond(body):
        red = pens(body["messages"][-1]["content"])[0]
        take(9 if added_steps(body) is None and server.answered > 16 and red % 4 == 0 else 0.1)
        return erring(baseline=lambda red: red % 11 == 0)(body)

    logs = write_sheet(tmp_path / "logs.csv", 100, columns=("question",))
    flags = (logs, "--no-labels", "--kind", "number", *CHEAPEST, "--steps=0", *SIZES[1:])
    with Scripted(respond) as server:
        stepdial("sweep", *flags, *served(server, out), "--max-latency", 1)
        label(out / "disagreements.csv")
        stepdial("sweep", *flags, *served(server, out), "--max-latency", 1)
        limited = result_of(out)
        stepdial("sweep", *flags, *served(server, out))
    assert limited["agreement"]["labels_decide"]
    assert (limited["recommendation"]["basis"], result_of(out)["recommendation"]["basis"]) == ("unchanged", "proven")


def test_a_prompt_that_slows_after_an_early_stop_does_not_ship(stepdial, tmp_path, out):
    def respond(body):
        take(9 if server.answered > 216 else 0.1)
        return planted(lambda steps: 1)(body)

    flags = (*CHEAPEST, "--steps=0", *SIZES[1:-1], 136, "--max-latency", 1)
    with Scripted(respond) as server:
        stepdial("sweep", write_sheet(tmp_path / "pens.csv", 200), *served(server, out), *flags)
    result = result_of(out)
    assert (result["holdout"]["planned"], result["decision"]["too_slow"]) == (136, [ANSWER_ONLY])
    assert result["recommendation"]["basis"] == "unchanged"


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf"), "2s"])
def test_a_limit_that_is_no_time_is_refused(limit):
    with pytest.raises(BadInput, match="max_latency` is in seconds"):
        StepSweep(lambda example, prediction: True, max_latency=limit)
