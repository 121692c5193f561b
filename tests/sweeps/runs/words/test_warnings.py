import pytest

from sweeps.runs.result import PromptRow
from sweeps.runs.words.warnings import lost_replies, no_room


def prompt(title, right, wrong, unreadable=0, holdout=None):
    n = right + wrong + unreadable
    measures = {"n": n, "replies": n, "accuracy": round(right / n, 6), "unreadable": unreadable}
    return PromptRow.model_construct(title=title, role="length", holdout=holdout, **measures)


@pytest.mark.parametrize(("ahead", "warnings"), [((6, 2), 0), ((30, 10), 1)])
def test_unreadable_replies_explain_a_gap_only_to_a_prompt_with_enough_replies(ahead, warnings):
    rows = [prompt("notes", 23, 8, 2), prompt("+1 step", *ahead)]
    assert len(list(lost_replies(rows, "unreadable", ""))) == warnings


def test_held_out_replies_count_with_those_of_the_search():
    (warning,) = lost_replies([prompt("notes", 10, 0, holdout=prompt("", 20, 0, 10))], "unreadable", "")
    assert warning.startswith("25% of all replies were unreadable")


@pytest.mark.parametrize(
    ("lengths", "said"),
    [
        ([(6, 0), (8, 0)], ""),
        ([(6, 0), (40, 0)], "at the ceiling"),
        ([(2, 1), (60, 0)], "at the ceiling"),
        ([(4, 2), (60, 0)], ""),
        ([(22, 18), (19, 21)], "above chance (about 50% here)"),
    ],
)
def test_lengths_that_cannot_be_told_apart(lengths, said):
    found = " ".join(no_room([prompt("a length", *counts) for counts in lengths], chance=0.5))
    assert said in found and bool(found) == bool(said)
