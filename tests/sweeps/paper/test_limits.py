from dataclasses import replace

import pytest

from stepdial.models.backends.base import Backend
from stepdial.models.embedded import Speed
from stepdial.models.model import Model
from sweeps.cli.progress import TerminalCallback
from tests.loopback import Fault
from tests.planted import result_of, run_here, served, write_sheet
from tests.scripted import Scripted
from tests.stepdial.models.asking import completion
from tests.sweeps.paper.scripted import as_the_paper_says, paper, scripted, table

SMALL = ("--steps=0,2", "--search", 10, "--holdout", 10)
TINY = ("--steps=0,2", "--holdout", 2)


@pytest.fixture
def sheets(tmp_path):
    def other(row):
        return row | {"question": row["question"].replace("shop", "stall")}

    (tmp_path / "other").mkdir()
    return write_sheet(tmp_path / "pens.csv", 80), write_sheet(tmp_path / "other" / "pens.csv", 80, change=other)


def test_caps_are_for_the_whole_command_and_raising_them_keeps_what_was_bought(sheets, out):
    with Scripted(scripted(as_the_paper_says)) as server:
        nothing = paper("filler", server, out, *sheets, "--steps=0,2", "--max-calls", 50)
        assert (nothing["stopped_by"], server.requests) == ("caps", [])
        small = paper("filler", server, out, *sheets, "--steps=0,2", "--max-calls", 110)
        assert len(server.requests) == 110
        larger = paper("filler", server, out, *sheets, "--steps=0,2", "--max-calls", 130)
        assert len(server.requests) == 130 == larger["spent"]["calls"]
    assert [[cell["holdout"] for cell in result["cells"]] for result in (small, larger)] == [[11, 11], [13, 13]]
    assert larger["complete"] and len({cell["name"] for cell in larger["cells"]}) == 2


def test_a_cap_on_dollars_holds_when_replies_cost_more_than_forecast(sheets, out):
    usual = scripted(as_the_paper_says)
    with Scripted(lambda body: "word " * 500 + usual(body)) as server:
        # One call at a time, as the order in which waiting calls get the last dollars is the scheduler's.
        flags = ("--price", "0,10", "--max-cost", 0.3, "--concurrency", 1)
        result = paper("filler", server, out, *sheets, *SMALL, *flags)
    assert (result["stopped_by"], result["complete"]) == ("cost", False)
    assert 0.2 < result["spent"]["cost"] <= 0.3
    # Each cell still compares its prompts, on fewer questions.
    assert all(0 < table(result, "filler", cell)["filler"]["comparisons"][0]["n"] < 10 for cell in (0, 1))
    assert "--search 10 --holdout 10" in result["notes"][-1]


def test_after_a_failure_the_same_command_buys_only_the_rest(stepdial, sheets, out):
    usual, quota = scripted(as_the_paper_says), [70]

    def respond(body):
        quota[0] -= 1
        if quota[0] < 0:
            raise Fault("quota")
        return usual(body)

    with Scripted(respond) as server:
        assert stepdial("paper", "filler", *sheets, *SMALL, *served(server, out), "--concurrency", 1).status == 1
        stopped = result_of(out)
        assert (stopped["stopped_by"], len(stopped["cells"]), stopped["spent"]["calls"]) == ("error", 1, 70)
        quota[0] = 30
        assert paper("filler", server, out, *sheets, *SMALL)["complete"]
        # A larger run that fails leaves the finished result in place.
        assert stepdial("paper", "filler", *sheets, "--steps=0,2", "--holdout", 20, *served(server, out)).status == 1
        assert result_of(out)["complete"]


@pytest.mark.parametrize(
    ("price", "spent"), [((), "10 calls so far"), (("--price", "0,0"), "10 calls and $0.00 so far")]
)
def test_a_resumed_plan_does_not_call_an_unknown_cost_nothing(stepdial, sheets, out, price, spent):
    with Scripted(scripted(as_the_paper_says)) as server:
        paper("filler", server, out, sheets[0], *TINY, *price)
        ran = stepdial("paper", "filler", sheets[0], *TINY, *price, *served(server, out), "--dry-run")
    assert spent in ran.out


def test_a_dry_run_prices_every_run_with_no_key_no_call_and_no_folder(stepdial, out):
    ran = stepdial("paper", "all", "coin", "letters", "--model", "openai/gpt-4o-mini", "--dry-run", "--out", out)
    assert ran.status == 0 and "about $" in ran.out and "coin: " in ran.out and "letters: " in ran.out
    assert not out.exists()


def test_the_plan_says_which_source_a_note_is_about(stepdial, sheets):
    rows = sheets[0].read_text().splitlines()
    sheets[0].write_text("\n".join([*rows, rows[-1]]))
    ran = stepdial("paper", "steps", "coin", sheets[0], "--model", "openai/gpt-4o-mini", "--dry-run")
    assert "\npens: Skipped 1 row repeating" in ran.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("sizes", "coin"), "Repeat --model"),
        (("activations", "coin"), "not run in process"),
        (("steps", "coin", "--steps=-2..0"), "a length above 0"),
        (("steps", "coin", "cion"), "Did you mean coin?"),
        (("steps", "coin", "--reasoning-effort", "low,high"), "one --reasoning-effort"),
        (("steps", "--kind", "text"), "Name a SOURCE"),
        (("steps", "coin", "--protocol", "paper", "--search", 20, "--holdout", 30), "the same questions"),
        (("steps", "coin", "--max-cost", 1), "--price"),
    ],
)
def test_bad_input_is_refused_before_any_call(stepdial, out, arguments, message):
    with Scripted(lambda body: "yes") as server:
        ran = stepdial("paper", *arguments, *served(server, out))
    assert (ran.status, server.requests, out.exists()) == (2, [], False)
    assert message in " ".join(ran.err.split())


def test_a_folder_with_other_work_is_never_overwritten(stepdial, sheet, out):
    with Scripted(scripted(as_the_paper_says)) as server:
        before = paper("steps", server, out, sheet, *TINY)
        for arguments, folder in (
            (("paper", "wrong", sheet), out),
            (("paper", "steps", sheet, "--seed", 1), out),
            (("paper", "steps", sheet), out / "runs" / "pens-planted"),
            (("sweep", sheet), out),
        ):
            assert stepdial(*arguments, *TINY, *served(server, folder)).status == 2
    assert result_of(out) == before


def test_each_folder_has_its_own_account(sheet, out):
    with Scripted(scripted(as_the_paper_says)) as server:
        first = paper("steps", server, out / "a", sheet, "--steps=0,2", "--max-calls", 40)
        second = paper("steps", server, out / "b", sheet, "--steps=0,3", "--max-calls", 40)
    assert second["complete"] and (first["spent"]["calls"], second["spent"]["calls"]) == (40, 30)


def test_a_source_with_no_usable_demos_does_not_stop_the_others(stepdial, sheet, tmp_path, out):
    bare = write_sheet(tmp_path / "bare.csv", 40, columns=("question", "answer"))
    with Scripted(scripted(lambda cue=None, **_: 0 if cue else 1)) as server:
        ran = stepdial("paper", "steps", bare, sheet, *TINY, *served(server, out))
    assert ran.status == 1 and "too few to make demos from" in " ".join(ran.out.split())
    assert [(cell["stopped_by"], bool(cell["tables"])) for cell in result_of(out)["cells"]] == [
        ("error", False),
        (None, True),
    ]


@pytest.mark.parametrize(("rows", "padding"), [(20, ""), (60, "It is a very large shop. " * 10)])
def test_a_sheet_that_auto_cot_cannot_use_still_gets_the_other_prompts(tmp_path, out, rows, padding):
    sheet = write_sheet(tmp_path / "pens.csv", rows, change=lambda row: row | {"question": padding + row["question"]})
    with Scripted(scripted(as_the_paper_says)) as server:
        result = paper("compress", server, out, sheet, "--holdout", 3)
    assert list(table(result, "compress")) == ["zero-shot", "manual", "manual-compressed"]
    assert "Auto-CoT prompts are left out" in result["cells"][0]["notes"][-1]


@pytest.mark.parametrize("experiment", ["filler", "compress"])
def test_another_store_does_not_make_a_folder_forget_its_spending(sheet, out, tmp_path, monkeypatch, experiment):
    command = (sheet, *TINY, "--max-calls", 80 if experiment == "compress" else 10)
    with Scripted(scripted(as_the_paper_says)) as server:
        first = paper(experiment, server, out, *command)
        monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / "second"))
        paper(experiment, server, out, *command)
    assert first["complete"] and len(server.requests) <= command[-1]
    assert result_of(out)["cells"][0]["tables"] == first["cells"][0]["tables"]


def test_a_passed_cap_is_reported_once_for_the_whole(stepdial, sheets, out):
    usual, bill = scripted(as_the_paper_says), {"prompt_tokens": 100, "completion_tokens": 50_000}
    with Scripted(lambda body: completion({"content": usual(body)}, usage=bill)) as server:
        command = ("paper", "steps", *sheets, *SMALL, "--price", "0,10", "--max-cost", 0.1, *served(server, out))
        ran = stepdial(*command)
        [warning] = result_of(out)["warnings"]
        assert "past its cap of $0.10" in warning and " ".join(ran.out.split()).count("past its cap") == 1
        assert "past its cap" not in " ".join(stepdial(*command).out.split())


@pytest.mark.parametrize(("experiment", "replies"), [("methods", 60), ("compress", 30)])
def test_progress_expects_only_the_replies_that_take_time(monkeypatch, sheets, out, experiment, replies):
    """A later run's drafts and second stages are no graded replies."""
    done, totals = [], []
    monkeypatch.setattr(TerminalCallback, "advance", lambda _, replayed: done.append(replayed))
    monkeypatch.setattr(TerminalCallback, "expect", lambda _, left: totals.append(len(done) + left))
    with Scripted(scripted(as_the_paper_says)) as server:
        paper(experiment, server, out, *sheets, "--steps=0,1,2", "--holdout", 3, "--writer", "template")
    assert (set(totals), done) == ({replies}, [False] * replies)


@pytest.mark.parametrize("command", [("sweep",), ("paper", "steps")])
def test_the_time_left_leaves_out_the_writing_that_is_done_before_it_is_shown(monkeypatch, sheet, out, command):
    paces = []
    monkeypatch.setattr(Backend, "profile", replace(Backend.profile, slow=True))
    monkeypatch.setattr(Model, "known_speed", lambda _: Speed(50, 40))
    monkeypatch.setattr(TerminalCallback, "planned", lambda _, summary: paces.append(summary.seconds_a_reply))
    with Scripted(scripted(as_the_paper_says)) as server:
        for writer in ("template", "planted"):
            assert run_here(*command, sheet, *served(server, out), *SMALL, "--writer", writer, "--dry-run") == 0
    assert paces[1] == pytest.approx(paces[0]) and paces[0] > 0


@pytest.mark.parametrize("known", [None, Speed(50, 40)])
def test_the_time_left_goes_by_the_measured_speed_where_the_plan_had_to_assume_one(monkeypatch, sheet, out, known):
    paces = []
    monkeypatch.setattr(Backend, "profile", replace(Backend.profile, slow=True))
    monkeypatch.setattr(Model, "known_speed", lambda _: known)
    monkeypatch.setattr(Model, "measure_speed", lambda _: Speed(12, 9))
    monkeypatch.setattr(TerminalCallback, "planned", lambda _, summary: paces.append(summary.seconds_a_reply))
    with Scripted(scripted(as_the_paper_says)) as server:
        paper("steps", server, out, sheet, *TINY, "--writer", "template")
    assert [pace > 0 for pace in paces] == ([True] if known else [False, True])


def test_a_higher_cap_on_dollars_is_not_held_back_for_replies_that_are_already_bought(sheet, out):
    usual = scripted(as_the_paper_says)
    with Scripted(lambda body: "word " * 70 + usual(body)) as server:
        command = (sheet, "--steps=0,1", "--writer", "template", "--price", "0,10", "--max-tokens", 200, "--max-cost")
        small, larger = (paper("filler", server, out, *command, cap) for cap in (0.07, 0.09))
    assert larger["complete"] and larger["cells"][0]["holdout"] > small["cells"][0]["holdout"]


def test_a_model_that_gets_nearly_all_wrong_is_a_result_and_no_reason_to_stop(sheet, out):
    with Scripted(lambda body: "The answer is 0.") as server:
        result = paper("steps", server, out, sheet, "--steps=0,1", "--search", 25, "--holdout", 2)
    assert result["complete"] and table(result, "steps")["base"]["accuracy"] == 0
