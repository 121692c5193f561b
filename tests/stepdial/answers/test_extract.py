import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepdial.answers import KINDS, READERS, canonical, extract, same_answer
from stepdial.errors import BadInput

# Model-written and model-labelled. Each stands for a kind of fault.
CASES = [json.loads(line) for line in Path(__file__).with_name("extraction.jsonl").read_text("utf-8").splitlines()]
PIECES = [
    *("The answer is ", "Answer:", "####", "\\boxed{", "\\frac{", "\\overline{3}", "<think>", "</think>", "\nQ: "),
    *(" or ", "Wait, ", "Sorry, that should be ", "Check: ", ", which matches", "So ", "not ", " but ", "(A)", "B"),
    *("yes", "no", "one", " point ", " and a half", "0", "12", "9" * 250, "e999", " million", "½", "²", "٣", "İ"),
    *("...", ". ", "**", "\ud800", "\x00", "\u2028", "a kettle", *"{}()$\\/.,=-?\"' \n"),
]
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join)
options = st.sampled_from([None, {}, {"A": "12", "B": "a kettle"}, {"1": "", "2": "(["}])


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}-{case['why']}")
def test_case(case):
    assert extract(case["output"], case["kind"], case.get("choices")) == case["expected"]


@settings(max_examples=400)
@given(replies, options)
def test_no_reply_raises_and_every_answer_matches_itself(reply, choices):
    for kind in KINDS:
        for reader in READERS:
            answer = extract(reply, kind, choices, reader=reader)
            assert answer is None or same_answer(answer, answer, kind)
            assert answer is None or kind != "choice" or not choices or answer in choices


@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from(["{}", "{:,}", "**{:,}**", "$\\boxed{{{}}}$"]))
def test_a_written_number_is_read_back(value, style):
    answer = extract(f"3 + 4 = 7. The answer is {style.format(value)}. Check: 7 - 4 = 3.", "number")
    assert Fraction(answer) == value
    assert answer == canonical(str(value), "number")


def test_an_answer_survives_a_long_ramble():
    assert extract("The answer is 5. " + "The answer is " * 5000, "number") == "5"
    assert extract("9" * 100_000, "number") is None


def test_unknown_kind_or_reader_names_the_known_ones():
    with pytest.raises(BadInput, match="yes_no"):
        extract("5", "integer")
    with pytest.raises(BadInput, match="commit, paper"):
        extract("5", "number", reader="last")
    with pytest.raises(BadInput):
        canonical("5", "integer")
    with pytest.raises(BadInput):
        same_answer(None, "5", "integer")


@pytest.mark.parametrize(
    ("reply", "kind", "expected"),
    [
        ("3 + 4 = 7. The answer is 1,200. Check: 9.", "number", "1200"),
        ("The answer is 15 + 28 = 43.", "number", "15"),
        ("The answer is 5. The answer is 6.", "number", "6"),
        ("So the answer is 8. Check: 8 * 25 = 200.", "number", "200"),
        ("The answer is seven.", "number", None),
        ("The answer is (C), not (B).", "choice", "C"),
        ("So the answer is (c).", "choice", None),
        ("The answer is Definitely (B).", "choice", "D"),
        ("The answer is yes. No one flips it.", "yes_no", "yes"),
        ("So the answer is yes. No one flips it.", "yes_no", "no"),
        ('The answer is "nela".', "letters", "nela"),
        ("The answer is nela. Done", "letters", "nelaDone"),
        ("The answer is billing question.\nThanks", "text", "billing question"),
    ],
)
def test_the_papers_reader_keeps_its_faults(reply, kind, expected):
    assert extract(reply, kind, reader="paper") == expected
