import pytest

from strategies.guards import merge_fault, step_fault
from strategies.reading.calculations import calculations, written_in
from strategies.reading.equations import equations
from tests.strategies import samples
from tests.strategies.samples import COIN, FERRY, LETTERS, YES_NO


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is 7 pens/box * 6 boxes= 42 pens.", ["7 * 6 = 42"]),
        ("He pays $1,200 x 3 = $3,600", ["1,200 * 3 = 3,600"]),
        ("So 220 – 22 = 198 and 9 ÷ 3 = 3.", ["220 - 22 = 198", "9 / 3 = 3"]),
        ("25% of 80 is 20.", ["25% * 80 = 20"]),
        ("48 divided by 8 is 6.", ["48 / 8 = 6"]),
        ("10 / 1/2 = 20", ["10 / (1/2) = 20"]),
        ("2 * (3 + 4) = 2 * 7 = 14", ["2 * (3 + 4) = 14"]),
        ("6/6 - 1/6 = 5/6 is left", ["6/6 - 1/6 = 5/6"]),
        ("3 - 8 = -5", ["3 - 8 = -5"]),
        ("Total = 12 = 3 * 4", ["3 * 4 = 12"]),
    ],
)
def test_calculations_are_read_out_of_prose(text, expected):
    assert [str(each) for each in written_in(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "2y + 3 + 4 = 11",
        "10 / 3 = 3.33",
        "20 / 80 * 100 = 25%",
        "3 + 4 = 7 * 2 = 14",
        "5² + 3 = 28",
        "2^3 + 1 = 9",
        "1 1/2 + 1 = 2.5",
        "3,5 + 1 = 4,5",
        "3:30 + 1 = 4:30",
        "1 / 0 = 5",
        "9**9**9**9 = 1",
        "(" * 5000 + "1 + 1" + ")" * 5000,
        " * ".join(["9" * 400] * 500) + " = 1",
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_what_is_true_or_unreadable_is_not_called_false(text):
    assert not any(equation.false for equation in equations(text))


def test_an_unwritten_calculation_is_recovered_by_the_reading_that_uses_every_number():
    # 27 - 9 is 18 too, but would leave 45 unused.
    assert [str(each) for each in calculations(samples.UNWRITTEN)] == ["45 - 27 = 18", "18 / 9 = 2"]


@pytest.mark.parametrize(
    ("text", "demo", "position", "fault"),
    [
        ("", FERRY, 0, "empty"),
        ("The ferry is full. It sails.", FERRY, 0, "more than one sentence"),
        ("the ferry starts with 46 passengers", FERRY, 0, "repeats"),
        ("The ferry " + "really " * 70 + "sails.", FERRY, 0, "too long"),
        ("The ferry has 200 seats.", FERRY, 0, "brings in 200"),
        ("The ferry has seven decks.", FERRY, 0, "brings in 7"),
        ("So 46 - 19 = 27 stay aboard.", FERRY, 1, "gives 27 before"),
        ("There will be 39 passengers.", FERRY, 2, "gives 39 before"),
        ("To check, 39 - 12 = 19.", FERRY, 3, "39 - 12 = 19 is false"),
        ("On reflection the answer is 27.", FERRY, 3, "changes the answer"),
        ("The answer is 39.", FERRY, 3, "announces the answer"),
        ("Clearly the answer is no.", YES_NO, 0, "announces the answer"),
        ("On reflection the answer is yes.", YES_NO, 3, "changes the answer"),
        ('To check, "Edwin" ends in "m".', LETTERS, 4, 'ends in "n"'),
        ("There are 3 flips, which is even.", COIN, 5, "3 is not even"),
    ],
)
def test_a_bad_step_is_turned_down(text, demo, position, fault):
    assert fault in step_fault(text, demo, position)


@pytest.mark.parametrize(
    "text", ["To check, 19 - 12 = 7 fewer are aboard, and 46 - 7 = 39.", "As 39 - 12 = 27, the answer is correct."]
)
def test_a_derived_number_is_allowed(text):
    assert step_fault(text, FERRY, 3) is None


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Ann has 3 + 4 = 7 pens, then 7 - 2 = 5.", None),
        ("Ann ends with 5 pens.", "loses 2, 3, 4 and 7"),
        ("Ann has 3 + 4 = 7 pens, 7 - 2 = 5, 9 pins.", "brings in 9"),
        ("Ann has 3 + 4 = 5 pens, then 7 - 2.", "3 + 4 = 5 is false"),
        ("Ann has 3 + 4 = 7 pens. Then 7 - 2 = 5.", "more than one sentence"),
        ("Ann has 3 + 4 = 7 pens, and after that she has 7 - 2 = 5 pens left.", "longer"),
    ],
)
def test_merge_guard(text, fault):
    found = merge_fault(text, "Ann has 3 + 4 = 7 pens.", "Then she has 7 - 2 = 5 pens.")
    assert found is None if fault is None else fault in found
