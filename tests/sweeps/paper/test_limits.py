from dataclasses import replace

import pytest

from stepdial.models.backends.base import Backend
from stepdial.models.choice import open_model
from stepdial.models.embedded import Speed
from stepdial.models.ledger import Spent
from stepdial.models.model import Model
from sweeps.cli.progress import TerminalCallback
from sweeps.paper.sizing import Sized, allowance
from sweeps.planning.budget import Caps
from sweeps.planning.forecast import Load
from sweeps.runs import first_release
from tests.loopback import Fault
from tests.planted import result_of, run_here, served, write_sheet
from tests.scripted import Scripted
from tests.stepdial.models.asking import completion
from tests.sweeps.paper.scripted import as_the_paper_says, paper, scripted, table

SMALL = ("--steps=0,2", "--search", 10, "--holdout", 10)


@pytest.fixture
def sheets(tmp_path):
    def other(row):
        return row | {"question": row["question"].replace("shop", "stall")}

    (tmp_path / "other").mkdir()
    return write_sheet(tmp_path / "pens.csv", 80), write_sheet(tmp_path / "other" / "pens.csv", 80, change=other)


def test_caps_are_for_the_whole_grid_and_raising_them_keeps_what_was_bought(sheets, out):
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
        result = paper("filler", server, out, *sheets, *SMALL, "--price", "0,10", "--max-cost", 0.3)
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
    ("price", "spent"), [((), "50 calls so far"), (("--price", "0,0"), "50 calls and $0.00 so far")]
)
def test_a_resumed_plan_does_not_call_an_unknown_cost_nothing(stepdial, sheets, out, price, spent):
    with Scripted(scripted(as_the_paper_says)) as server:
        paper("filler", server, out, sheets[0], *SMALL, *price)
        ran = stepdial("paper", "filler", sheets[0], *SMALL, *price, *served(server, out), "--dry-run")
    assert spent in ran.out


def test_a_dry_run_prices_the_grid_with_no_key_no_call_and_no_folder(stepdial, out):
    ran = stepdial("paper", "all", "coin", "letters", "--model", "openai/gpt-4o-mini", "--dry-run", "--out", out)
    assert ran.status == 0 and "about $" in ran.out and "coin: " in ran.out and "letters: " in ran.out
    assert not out.exists()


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
        before = paper("steps", server, out, sheet, *SMALL)
        for arguments, folder in (
            (("paper", "wrong", sheet), out),
            (("paper", "steps", sheet, "--seed", 1), out),
            (("paper", "steps", sheet), out / "runs" / "pens-planted"),
            (("sweep", sheet), out),
        ):
            assert stepdial(*arguments, *SMALL, *served(server, folder)).status == 2
    assert result_of(out) == before


def test_each_folder_has_its_own_account(sheet, out):
    with Scripted(scripted(as_the_paper_says)) as server:
        first = paper("steps", server, out / "a", sheet, "--steps=0,2", "--max-calls", 40)
        second = paper("steps", server, out / "b", sheet, "--steps=0,3", "--max-calls", 40)
    assert second["complete"] and (first["spent"]["calls"], second["spent"]["calls"]) == (40, 30)


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("used", [(0, 0, 0), (180, 0, 0), (10, 150, 0), (0, 20, 170)])
def test_the_cells_together_never_pass_a_cap_whatever_they_spent_before(used, at_once):
    sized = [Sized(None, 10, 10, Load(calls=need, cost=need), Load(), 2.0) for need in (10, 20, 30)]
    spent = [Spent(calls, cost=calls) for calls in used]
    for place in range(3):
        own = allowance(place, sized, spent, Caps(200, 200), at_once=at_once)
        spent[place] = Spent(max(own.calls, used[place]), cost=max(own.cost, used[place]))
    assert sum(each.calls for each in spent) <= 200 and sum(each.cost for each in spent) <= 200 + 1e-6
    assert any(used) or sum(each.cost for each in spent) == pytest.approx(200)


def test_a_source_with_no_usable_demos_does_not_stop_the_others(stepdial, sheet, tmp_path, out):
    bare = write_sheet(tmp_path / "bare.csv", 40, columns=("question", "answer"))
    with Scripted(scripted(lambda cue=None, **_: 0 if cue else 1)) as server:
        ran = stepdial("paper", "steps", bare, sheet, *SMALL, *served(server, out))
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
@pytest.mark.parametrize("from_the_release", [False, True])
def test_another_store_does_not_make_a_folder_forget_its_spending(
    sheet, out, tmp_path, monkeypatch, experiment, from_the_release
):
    command = (sheet, *SMALL, "--max-calls", 120 if experiment == "compress" else 50)
    with Scripted(scripted(as_the_paper_says)) as server:
        first = paper(experiment, server, out, *command)
        if from_the_release:
            (out / "paper.json").unlink()
        for home in ("second", "third"):
            monkeypatch.setenv("STEPDIAL_HOME", str(tmp_path / home))
            paper(experiment, server, out, *command)
    assert first["complete"] and len(server.requests) == command[-1]
    assert result_of(out)["cells"][0]["tables"] == first["cells"][0]["tables"]


def test_a_passed_cap_is_reported_once_for_the_whole(stepdial, sheets, out):
    usual, bill = scripted(as_the_paper_says), {"prompt_tokens": 100, "completion_tokens": 50_000}
    with Scripted(lambda body: completion({"content": usual(body)}, usage=bill)) as server:
        command = ("paper", "steps", *sheets, *SMALL, "--price", "0,10", "--max-cost", 0.1, *served(server, out))
        ran = stepdial(*command)
        [warning] = result_of(out)["warnings"]
        assert "past its cap of $0.10" in warning and " ".join(ran.out.split()).count("past its cap") == 1
        assert "past its cap" not in " ".join(stepdial(*command).out.split())


@pytest.mark.parametrize("names_the_folder", [False, True])
def test_a_folder_of_the_release_goes_on_with_its_default_model(
    stepdial, sheet, tmp_path, monkeypatch, names_the_folder
):
    def opening(name, **options):
        served_here = {"base_urls": (server.url,)}
        return open_model((name or default).rpartition("/")[2], **options | served_here)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sweeps.models.open_model", opening)
    command = ("paper", "steps", sheet, *SMALL, "--writer", "template", *("--out", "runs/ours") * names_the_folder)
    with Scripted(scripted(as_the_paper_says)) as server:
        default = first_release.DEFAULT_MODEL
        assert stepdial(*command).status == 0
        [folder], bought = (tmp_path / "runs").iterdir(), len(server.requests)
        before, default = result_of(folder), "newer"
        assert "earlier default model" not in " ".join(stepdial(*command, "--dry-run").out.split())
        (folder / "paper.json").unlink()
        assert [stepdial(*command).status for _ in range(2)] == [0, 0]
        assert "earlier default model" not in " ".join(stepdial(*command, "--seed", 1, "--dry-run").out.split())
    after = result_of(folder)
    assert len(server.requests) == bought and after["cells"] == before["cells"]
    assert after["notes"] == [first_release.OLD_DEFAULT_NOTE]


@pytest.mark.parametrize(
    ("experiment", "options", "replies"),
    [("methods", (), 200), ("compress", (), 100), ("steps", ("--protocol", "paper", "--repeats", 1), 60)],
)
def test_progress_expects_only_the_replies_that_take_time(monkeypatch, sheets, out, experiment, options, replies):
    """It once counted later cells' drafts and second stages, and replies that were only graded again."""
    done, totals = [], []
    monkeypatch.setattr(TerminalCallback, "advance", lambda _, replayed: done.append(replayed))
    monkeypatch.setattr(TerminalCallback, "expect", lambda _, left: totals.append(len(done) + left))
    with Scripted(scripted(as_the_paper_says)) as server:
        paper(experiment, server, out, *sheets, *SMALL, "--steps=0,1,2", "--writer", "template", *options)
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
        paper("steps", server, out, sheet, *SMALL, "--writer", "template")
    assert [pace > 0 for pace in paces] == ([True] if known else [False, True])
