import random
from types import SimpleNamespace

import pytest

from sweeps.paper.claims import judge, status
from sweeps.paper.optimism import chosen_elsewhere
from sweeps.statistics import Estimate


def run(source, base_on_search=0.1, kind="number", **scores):
    about = dict.fromkeys(("name", "source", "dataset", "questions"), source)
    about |= {"kind": kind, "stopped_by": None, "chance": 0.1, "groups": dict.fromkeys(range(100), "")}
    scores = {name: dict(enumerate(own)) for name, own in {"0": [base_on_search] * 100, **scores}.items()}
    return SimpleNamespace(**about, model=SimpleNamespace(name="m"), scores=scores)


def right(count):
    return [1.0] * count + [0.0] * (100 - count)


def findings(experiment, *runs):
    return {finding.name: finding.as_data() for finding in judge([experiment], runs)}


@pytest.mark.parametrize(
    ("expects", "low", "high", "expected"),
    [
        ("gain", 0.001, 0.01, "supported"),
        ("gain", -0.01, 0.019, "contradicted"),
        ("gain", -0.01, 0.021, "undecided"),
        ("loss", -0.2, -0.001, "supported"),
        ("loss", -0.019, 0.1, "contradicted"),
        ("loss", -0.2, 0.01, "undecided"),
        ("little loss", -0.049, -0.01, "supported"),
        ("little loss", -0.2, -0.051, "contradicted"),
        ("little loss", -0.06, 0.2, "undecided"),
    ],
)
def test_the_stated_rules(expects, low, high, expected):
    assert status(expects, Estimate(100, (low + high) / 2, low, high)) == expected


def test_sources_are_pooled_by_question_and_harder_ones_told_by_the_search():
    hard = run("gsm8k", 0.2, base=right(60), added=right(90))
    easy = run("svamp", 0.8, base=right(50)[:-1], added=right(50))
    found = findings("steps", easy, hard)
    assert (found["added-steps"]["n"], found["added-steps"]["gain"]) == (199, pytest.approx(30 / 199, abs=1e-6))
    assert (found["harder-tasks"]["gain"], found["harder-tasks"]["status"]) == (pytest.approx(0.3), "supported")
    assert found["harder-tasks"]["sources"] == ["gsm8k", "svamp"]
    for name in ("added-steps", "harder-tasks"):
        parts = {part["cell"]: (part["n"], part["gain"]) for part in found[name]["parts"]}
        assert parts == {"gsm8k": (100, pytest.approx(0.3)), "svamp": (99, 0)}


def test_two_prompts_on_one_question_do_not_count_as_two_questions():
    scores = {"manual": right(50), "manual+steps": right(60), "auto": right(50), "auto+steps": right(80)}
    found = findings("methods", run("gsm8k", **scores))["added-steps"]
    assert (found["n"], found["gain"]) == (100, pytest.approx(0.2))


def test_each_kind_of_task_answers_its_own_claim_about_errors():
    coin = run("coin", kind="yes_no", best=right(90), wrong=right(50))
    found = findings("wrong", run("gsm8k", best=right(70), wrong=right(70)), coin)
    assert [(each["sources"], each["status"]) for each in found.values()] == [
        (["gsm8k"], "supported"),
        (["coin"], "supported"),
    ]


def test_a_curve_that_rises_and_falls_back_is_no_upward_trend():
    curve = {"0": right(50), "2": right(80), "4": right(80), "6": right(50), "8": right(100)}
    found = findings("steps", run("gsm8k", **curve))["linear"]
    assert (found["gain"], found["status"]) == (pytest.approx(0), "undecided")


def test_choosing_on_other_questions_removes_the_luck_of_picking_the_best():
    draws, best, elsewhere = random.Random(0), 0, 0
    for _ in range(200):
        lengths = [{q: float(draws.random() < 0.5) for q in range(50)} for _ in range(6)]
        best += max(sum(scores.values()) for scores in lengths) / 10_000
        elsewhere += sum(chosen_elsewhere(lengths, {}).values()) / 10_000
    assert best > 0.57 and elsewhere == pytest.approx(0.5, abs=0.02)


def test_no_difference_decides_nothing_where_none_could_show():
    at_chance = findings("wrong", run("gsm8k", best=right(12), wrong=right(12)))["wrong-arithmetic"]
    at_the_ceiling = findings("filler", *[run("gsm8k", base=right(99), filler=right(99))] * 3)["length-alone"]
    with_room = findings("filler", *[run("gsm8k", base=right(60), filler=right(60))] * 3)["length-alone"]
    assert [each["status"] for each in (at_chance, at_the_ceiling, with_room)] == [*["undecided"] * 2, "contradicted"]
    assert "chance" in at_chance["reason"] and "95%" in at_the_ceiling["reason"]


def test_related_questions_do_not_choose_the_length_for_one_another():
    groups = {q: f"group {q // 5}" for q in range(50)}
    lengths = [dict.fromkeys(groups, 0.0), {q: float(groups[q] == "group 0") for q in groups}]
    assert sum(chosen_elsewhere(lengths, {}).values()) == 5
    assert sum(chosen_elsewhere(lengths, groups).values()) == 0
