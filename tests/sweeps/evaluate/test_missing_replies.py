"""Missing replies never help the prompt that misses them, and an outage changes nothing."""

import pytest

from stepdial.tasks import Question
from sweeps.evaluate.scoreboard import Graded, Scoreboard
from tests.loopback import Fault
from tests.planted import demo_replies, result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_no_labels import erring, pens

TWO_PROMPTS = ("--no-references", "--steps=0", "--styles", "answer", "--price", "1,4", "--search", 8, "--holdout", 90)
REPLIES = {
    "1": Graded("right", 1.0),
    "0": Graded("wrong", 0.0),
    "r": Graded("failed", failure="refused"),
    "t": Graded("failed", failure="no_reply", may_pass=True),
}


def scored(baseline, rival, **options):
    """One letter a question in, and one out: a score, or a dot where the question is left out."""
    board = Scoreboard("holdout", [Question(str(place), "1") for place in range(len(baseline))], **options)
    board.baseline = "baseline"
    for prompt, replies in {"baseline": baseline, "rival": rival}.items():
        for place, letter in enumerate(replies):
            board.add(prompt, place, 0, REPLIES[letter])
    scores = (board.scores(prompt) for prompt in ("baseline", "rival"))
    return tuple("".join(f"{own[q]:.0f}" if q in own else "." for q in range(len(baseline))) for own in scores)


@pytest.mark.parametrize(
    ("baseline", "rival", "expected"),
    [
        ("1110", "1rr0", ("1110", "1000")),
        ("1rr0", "1110", ("1000", "1110")),
        ("1110", "1ttt", ("1110", "1000")),
        ("1tt0", "1110", ("1..0", "1110")),
        ("1rt0", "1rt0", ("1..0", "1..0")),
        ("1t11", "11t1", ("1.11", "11.1")),
        ("1t11", "11tt", ("1.11", "11..")),
        ("t" + "1" * 19, "1" + "t" * 12 + "1" * 7, ("." + "1" * 19, "1." + "0" * 11 + "1" * 7)),
    ],
)
def test_which_failed_calls_count_as_wrong(baseline, rival, expected):
    assert scored(baseline, rival) == expected


def test_against_a_floor_only_an_outage_that_hit_several_prompts_is_left_out():
    assert scored("1rt1", "1r1t", has_floor=True) == ("10.1", "101.")
    assert scored("1tt1", "1111", has_floor=True) == ("1001", "1111")
    assert scored("1tt1", "", has_floor=True)[0] == "1001"


def failing(fault, fails, respond):
    def unreliable(body):
        demos = demo_replies(body)
        if demos and fails(pens(body["messages"][-1]["content"])[0], "\n" not in demos[0]):
            raise Fault(fault)
        return respond(body)

    return unreliable


@pytest.mark.parametrize(
    "goal", [("--tolerance", 10), ("--min-accuracy", 80), ("--tolerance", 10, "--no-labels", "--kind", "number")]
)
def test_a_prompt_that_is_refused_on_a_third_of_the_questions_is_no_saving(stepdial, tmp_path, out, goal):
    sheet = write_sheet(tmp_path / "pens.csv", 130)
    with Scripted(failing("content_filter", lambda red, is_short: is_short and red % 3 == 0, erring())) as server:
        ran = stepdial("sweep", sheet, *served(server, out), *TWO_PROMPTS, "--goal", "cheapest", *goal)
    assert (result_of(out)["recommendation"]["name"], result_of(out)["saving"]["proven"]) == ("0", False)
    assert "count as wrong" in " ".join(ran.out.split())


def test_a_prompt_that_gets_no_reply_to_the_hard_questions_is_not_better(stepdial, tmp_path, out, monkeypatch):
    monkeypatch.setattr("stepdial.models.client.Client._wait", lambda *_: None)
    respond = failing("server_error", lambda red, is_short: is_short and red % 3 == 0, erring(lambda red: red % 6 == 1))
    with Scripted(respond) as server:
        sheet = write_sheet(tmp_path / "pens.csv", 130)
        stepdial("sweep", sheet, *served(server, out), *TWO_PROMPTS, "--hold-out-all")
    result = result_of(out)
    held_out = {row["name"]: row["holdout"] for row in result["prompts"]}
    base, short = held_out.pop("0"), *held_out.values()
    assert result["verdict"] != "better" and result["recommendation"]["name"] == "0"
    assert short["accuracy"] == pytest.approx(1 - short["failed"] / 90) and short["accuracy"] < base["accuracy"]


def test_questions_that_are_refused_under_every_prompt_change_nothing(stepdial, tmp_path, out):
    with Scripted(failing("content_filter", lambda red, _: red % 3 == 0, erring())) as server:
        sheet = write_sheet(tmp_path / "pens.csv", 130)
        stepdial("sweep", sheet, *served(server, out), *TWO_PROMPTS, "--goal", "cheapest", "--tolerance", 10)
    saving = result_of(out)["saving"]
    assert (saving["proven"], saving["before"]["accuracy"], saving["after"]["accuracy"]) == (True, 1, 1)


@pytest.mark.parametrize("goal", [("--tolerance", 5), ("--min-accuracy", 90), ("--tolerance", 5, "--no-labels")])
def test_calls_that_fail_at_one_rate_under_every_prompt_change_nothing(stepdial, tmp_path, out, monkeypatch, goal):
    monkeypatch.setattr("stepdial.models.client.Client._wait", lambda *_: None)
    with Scripted(failing("server_error", lambda red, is_short: red % 15 == 3 + is_short, erring())) as server:
        sheet = write_sheet(tmp_path / "pens.csv", 140)
        stepdial("sweep", sheet, *served(server, out), *TWO_PROMPTS, "--goal", "cheapest", "--kind", "number", *goal)
    saving = result_of(out)["saving"]
    assert (saving["proven"], saving["before"]["accuracy"], saving["after"]["accuracy"]) == (True, 1, 1)
