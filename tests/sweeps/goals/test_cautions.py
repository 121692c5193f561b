from types import SimpleNamespace

import pytest

from sweeps.goals.cautions import _at_the_ceiling, _lost_replies


class Prompt:
    def __init__(self, title, right, wrong, unreadable):
        outcomes = {"right": right, "wrong": wrong, "unreadable": unreadable}
        self.title = title
        self.replies = [
            SimpleNamespace(outcome=name, score=float(name == "right"))
            for name, n in outcomes.items()
            for _ in range(n)
        ]


@pytest.mark.parametrize(("ahead", "warnings"), [((6, 2, 0), 0), ((30, 10, 0), 1)])
def test_unreadable_replies_explain_a_gap_only_to_a_prompt_with_enough_replies(ahead, warnings):
    prompts = [Prompt("notes", 23, 8, 2), Prompt("+1 step", *ahead)]
    search, holdout = SimpleNamespace(replies=lambda p: p.replies), SimpleNamespace(replies=lambda p: [])
    assert len(list(_lost_replies("unreadable", prompts, search, holdout))) == warnings


def test_a_few_right_answers_are_not_a_ceiling():
    assert [_at_the_ceiling([[1.0] * 6, [1.0] * count]) for count in (8, 40)] == [False, True]
