"""Answers, sheets and guards read a number alike."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepdial.answers import canonical, extract
from stepdial.demos import Demo
from stepdial.text.numbers import spelled
from strategies.guards import step_fault
from strategies.reading.numbers import stated


def in_words(number, joint):
    for scale, name in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= scale:
            count, rest = divmod(number, scale)
            tail = (joint if rest < 100 else " ") + in_words(rest, joint) if rest else ""
            return f"{in_words(count, joint)} {name}{tail}"
    return spelled(number)


@given(st.integers(2, 10**9 - 1), st.sampled_from([" ", " and "]))
def test_a_number_in_words_is_one_number_everywhere(number, joint):
    words = in_words(number, joint)
    assert canonical(words, "number") == extract(f"The answer is {words} pens.", "number") == str(number)
    assert stated(f"She has {words} pens.") == {number}


def test_numbers_side_by_side_stay_apart():
    assert stated("between one hundred and two hundred, in two three-day trips") == {100, 200, 2, 3}


@pytest.mark.parametrize(
    ("asked", "repeated"),
    [
        ("200", "two hundred"),
        ("two hundred", "200"),
        ("250", "two hundred and fifty"),
        ("120000", "1,20,000"),
        ("1,20,000", "120,000"),
        ("1.2 million", "1,200,000"),
        ("1,200,000", "1.2 million"),
        ("12k", "12,000"),
        ("two dozen", "24"),
        ("1 200", "1200"),
    ],
)
def test_a_guard_accepts_a_number_written_another_way(asked, repeated):
    question = f"A shop has {asked} pens and gets 7 boxes. How many things are there?"
    demo = Demo.from_text(question, "We add the pens and the boxes.", "many")
    assert step_fault(f"The shop starts with {repeated} pens.", demo, 0) is None
    assert "brings in 900" in step_fault("The shop starts with nine hundred pens.", demo, 0)


def test_a_guard_checks_sums_in_lakhs():
    demo = Demo.from_text("A flat costs 1,20,000 and its roof 30,000. What is the total?", "We add them.", "150000")
    assert step_fault("Together they are 1,20,000 + 30,000 = 1,50,000.", demo, 1) is None
    assert "is false" in step_fault("Together they are 1,20,000 + 30,000 = 1,60,000.", demo, 1)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("7,5", "7.5"), ("0,125", "0.125"), ("3,1416", "3.1416"), ("1.250,75", "1250.75"), ("1 200,5", "1200.5")],
        *[("$7{,}5$", "7.5"), ("2.400.000", "2400000"), ("1,200", "1200"), ("1.200", "1.2"), ("-2,25", "-2.25")],
        *[("12k", "12000"), ("1.5K", "1500"), ("$3m", "3000000"), ("2.5M", "2500000"), ("4bn", "4000000000")],
        *[("12km", "12"), ("12kg", "12"), ("300 K", "300"), ("5m", "5"), ("0.5M", "0.5"), ("$0.5M", "500000")],
    ],
)
@pytest.mark.parametrize("frame", ["The answer is %s.", "Il en reste donc %s.", "Das macht **%s** insgesamt.", "%s"])
def test_a_number_reads_the_same_stated_or_concluded(frame, written, value):
    assert extract(frame % written, "number") == value
